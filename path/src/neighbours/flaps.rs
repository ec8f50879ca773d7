//! Tells two machines that take turns to answer for an address from one that has taken it over.

use std::collections::VecDeque;
use std::net::IpAddr;

use firstfault_state::Condition;
use jiff::{SignedDuration, Timestamp};

use super::duplicates::duplicate;
use crate::netlink::Mac;

/// A planned move there and back is two changes, and one more round makes four.
const CHANGES: usize = 5;
const WITHIN: SignedDuration = SignedDuration::from_mins(2);
/// With no change for this long, one machine has won.
const CALM: SignedDuration = SignedDuration::from_secs(45);

#[derive(Default)]
pub(super) struct Flaps {
    current: Option<Mac>,
    /// When it last changed, and from what.
    changes: VecDeque<(Timestamp, Mac)>,
}

impl Flaps {
    pub(super) fn note(&mut self, mac: Option<Mac>, now: Timestamp) {
        let Some(mac) = mac else { return };
        if let Some(before) = self.current.replace(mac).filter(|before| *before != mac) {
            self.changes.drain(..self.changes.len().saturating_sub(CHANGES - 1));
            self.changes.push_back((now, before));
        }
    }

    pub(super) fn has_answered(&self) -> bool {
        self.current.is_some()
    }

    pub(super) fn is_recent(&self, now: Timestamp) -> bool {
        self.changes.back().is_some_and(|(time, _)| now.duration_since(*time) < CALM)
    }

    pub(super) fn condition(&self, ip: IpAddr, link: &str, now: Timestamp) -> Option<Condition> {
        let (&(first, _), &(last, other)) = (self.changes.front()?, self.changes.back()?);
        if self.changes.len() < CHANGES
            || last.duration_since(first) > WITHIN
            || !self.is_recent(now)
        {
            return None;
        }
        let macs = format!("{} and {}", other.min(self.current?), other.max(self.current?));
        let text = format!("the neighbour {ip} on {link} keeps changing between {macs}");
        Some(duplicate(ip, text).with("macs", macs))
    }
}
