//! A node's agent, played from its recording.
//!
//! The recorded reports say when it could reach the collector. Its events wait in a spool until
//! then, and otherwise go as soon as a live agent's would.

use std::sync::Arc;

use firstfault_catalog::Catalog;
use firstfault_model::Event;
use firstfault_node::Presence;
use firstfault_node::recording::{Player, Reading};
use jiff::{SignedDuration, Timestamp};

use crate::recording::Node;

const HEARTBEAT_INTERVAL: SignedDuration = SignedDuration::from_secs(5);

/// What an agent sends: events, and then a sign of life.
pub(crate) struct Message {
    pub(crate) node: String,
    pub(crate) at: Timestamp,
    pub(crate) events: Vec<Event>,
    pub(crate) presence: Presence,
    /// Records lost since the last message.
    pub(crate) lost: u64,
    pub(crate) addresses: Vec<String>,
}

pub(crate) struct Agent<'a> {
    name: &'a str,
    pub(crate) player: Player<'a>,
    spool: Vec<Event>,
    addresses: Vec<String>,
    /// The last report on a stream that is still open.
    reported: Option<(Timestamp, Presence)>,
    lost: u64,
}

impl<'a> Agent<'a> {
    pub(crate) fn new(node: &'a Node, catalog: &Arc<Catalog>) -> Self {
        Self {
            name: &node.name,
            player: Player::new(&node.name, Arc::clone(catalog), &node.readings),
            spool: Vec::new(),
            addresses: Vec::new(),
            reported: None,
            lost: 0,
        }
    }

    /// When it next reads or reports something.
    pub(crate) fn next_time(&self) -> Option<Timestamp> {
        self.player.next_time()
    }

    /// The collector has gone, so it sends nothing until its next recorded report.
    pub(crate) fn disconnect(&mut self) {
        self.reported = None;
    }

    /// Plays up to the time `now`, and gives what it sends. Nothing is sent unless `can_send`.
    pub(crate) fn play_until(&mut self, now: Timestamp, can_send: bool) -> Vec<Message> {
        let mut sent = Vec::new();
        while let Some(at) = self.next_time().filter(|at| *at <= now) {
            for recorded in self.player.play_turn() {
                match &recorded.reading {
                    Reading::Start => self.disconnect(),
                    Reading::Addresses(addresses) => self.addresses.clone_from(addresses),
                    Reading::Report { presence, losses } if can_send => {
                        sent.push(self.report(at, *presence, losses.values().sum()));
                    }
                    _ => {}
                }
            }
            sent.extend(self.send_if_due(at));
        }
        sent.extend(self.send_if_due(now));
        sent
    }

    /// Once the recording is over, an agent that was alive at its `end` goes on with heartbeats.
    pub(crate) fn heartbeat(&mut self, end: Timestamp, now: Timestamp) -> Option<Message> {
        let (last, presence) = self.reported?;
        let is_alive = presence != Presence::Goodbye && last >= end - HEARTBEAT_INTERVAL * 2;
        (is_alive && now >= last + HEARTBEAT_INTERVAL).then(|| {
            self.reported = Some((now, presence));
            self.message(now, presence)
        })
    }

    fn report(&mut self, at: Timestamp, presence: Presence, total_lost: u64) -> Message {
        self.flush(at);
        self.reported = Some((at, presence));
        let lost = total_lost.saturating_sub(std::mem::replace(&mut self.lost, total_lost));
        Message { lost, ..self.message(at, presence) }
    }

    fn send_if_due(&mut self, now: Timestamp) -> Option<Message> {
        if self.player.should_flush(now) {
            self.flush(now);
        }
        let (_, presence) = self.reported.filter(|_| !self.spool.is_empty())?;
        Some(self.message(now, presence))
    }

    fn flush(&mut self, now: Timestamp) {
        self.spool.extend(self.player.flush(now));
    }

    fn message(&mut self, at: Timestamp, presence: Presence) -> Message {
        let (node, events) = (self.name.to_owned(), std::mem::take(&mut self.spool));
        Message { node, at, events, presence, lost: 0, addresses: self.addresses.clone() }
    }
}
