//! The share of packets to each peer that must be sent again.
//!
//! A peer that is down makes TCP retransmit too. So a segment counts only once the connection has
//! got further, and a peer that goes quiet starts again from nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::net::IpAddr;

use firstfault_model::Severity;
use firstfault_sockets::Traffic;
use firstfault_state::Condition;
use jiff::{SignedDuration, Timestamp};

use super::sample::Connection;
use super::watched::{Flow, Watched};

const WINDOW: SignedDuration = SignedDuration::from_secs(30);
/// A peer that acknowledges nothing for this long, while data waits, has an outage.
const OUTAGE_AFTER: SignedDuration = SignedDuration::from_secs(1);
/// And after this long it is down.
const DOWN_AFTER: SignedDuration = SignedDuration::from_secs(8);
/// Loss is over when nothing has been sent again for this long.
const OVER_AFTER: SignedDuration = SignedDuration::from_secs(6);
const FEWEST_SENT: u32 = 20;
const FEWEST_LOST: u32 = 6;
/// One short outage shows in fewer looks than this.
const FEWEST_LOOKS: usize = 3;
const LOSSY_PERCENT: u32 = 10;
const CLEAN_PERCENT: u32 = 3;
/// A server sends a stranger less than this: a handshake, and a refusal.
const STRANGERS_BYTES: u64 = 6000;

#[derive(Debug, Default)]
pub(super) struct Loss {
    /// By the flow to its server in each role, so that a port that is well hides none that is not.
    peers: BTreeMap<Flow, Peer>,
    /// Each socket's counters when it last got further, by its cookie. None if it has waited
    /// through an outage since: its repeats are then no loss.
    counted: HashMap<u64, Option<Traffic>>,
}

#[derive(Debug, Default)]
struct Peer {
    looks: VecDeque<(Timestamp, Count)>,
    /// Since when data has waited, with none acknowledged.
    quiet_since: Option<Timestamp>,
    /// When a socket was last seen to send something again.
    troubled_at: Option<Timestamp>,
    /// What is reported, which stays the same while the loss lasts.
    reported: Option<Condition>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Count {
    sent: u32,
    repeated: u32,
    needless: u32,
    /// The repeats of components' own connections. A client can make a server repeat at will.
    vouched: u32,
}

impl Count {
    fn between(before: Traffic, connection: &Connection) -> Self {
        let now = connection.socket.traffic;
        let repeated = now.segments_repeated.wrapping_sub(before.segments_repeated);
        let is_vouched = !connection.flow.is_own_port || now.bytes_acknowledged > STRANGERS_BYTES;
        Self {
            sent: now.segments_sent.wrapping_sub(before.segments_sent),
            repeated,
            needless: now.needless_repeats.wrapping_sub(before.needless_repeats),
            vouched: if is_vouched { repeated } else { 0 },
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            sent: self.sent.saturating_add(other.sent),
            repeated: self.repeated.saturating_add(other.repeated),
            needless: self.needless.saturating_add(other.needless),
            vouched: self.vouched.saturating_add(other.vouched),
        }
    }

    fn lost(self) -> u32 {
        self.repeated.saturating_sub(self.needless)
    }

    fn percent(self, part: u32) -> u32 {
        (u64::from(part) * 100 / u64::from(self.sent.max(1))).min(99) as u32
    }
}

impl Loss {
    /// Whether packets to `peer` are lost.
    pub(super) fn has(&self, peer: IpAddr) -> bool {
        self.peers.iter().any(|(flow, it)| flow.peer == peer && it.reported.is_some())
    }

    /// Whether a few more looks may show loss.
    pub(super) fn is_suspicious(&self) -> bool {
        self.peers
            .values()
            .map(Peer::total)
            .any(|total| total.percent(total.lost()) >= LOSSY_PERCENT)
    }

    pub(super) fn look(
        &mut self,
        watched: &Watched,
        connections: &[Connection],
        now: Timestamp,
    ) -> Vec<Condition> {
        let mut by_peer: BTreeMap<Flow, Vec<&Connection>> = BTreeMap::new();
        for connection in connections.iter().filter(|it| it.is_remote()) {
            let Flow { peer, role, .. } = connection.flow;
            if let Some(server) = watched.server_on(peer, role).filter(|it| it.role == role) {
                by_peer.entry(server).or_default().push(connection);
            }
        }
        let counted = std::mem::take(&mut self.counted);
        self.peers.retain(|peer, _| by_peer.contains_key(peer));
        for (server, connections) in &by_peer {
            let peer = self.peers.entry(*server).or_default();
            let has_outage = peer.note_quiet(connections, now);
            let mut count = Count::default();
            for connection in connections {
                let (cookie, traffic) = (connection.socket.cookie, connection.socket.traffic);
                let known = |before| counted.get(&cookie).copied().unwrap_or(Some(before));
                let mut start = connection.before.map_or(Some(traffic), known);
                if connection.has_progressed() {
                    let counts = start.replace(traffic).map(|it| Count::between(it, connection));
                    count = count.plus(counts.unwrap_or_default());
                } else if has_outage && traffic.timeouts > 0 {
                    start = None;
                }
                self.counted.insert(cookie, start);
            }
            peer.add(count, connections, now);
        }
        let clean = self.peers.iter().filter(|(_, peer)| peer.is_clean());
        let clean_roles: BTreeSet<_> = clean.map(|(flow, _)| flow.role).collect();
        let report = |(flow, peer): (&Flow, &mut Peer)| {
            peer.report(watched, *flow, clean_roles.contains(&flow.role), now)
        };
        self.peers.iter_mut().filter_map(report).collect()
    }
}

impl Peer {
    /// Says whether it has an outage. Once it is down, all that it has shown is forgotten.
    fn note_quiet(&mut self, connections: &[&Connection], now: Timestamp) -> bool {
        let is_quiet = connections.iter().any(|it| it.socket.traffic.timeouts > 0)
            && !connections.iter().any(|it| it.has_progressed());
        self.quiet_since = is_quiet.then(|| self.quiet_since.unwrap_or(now));
        let is_quiet_for = |time| self.quiet_since.is_some_and(|at| now.duration_since(at) >= time);
        if is_quiet_for(DOWN_AFTER) {
            self.looks.clear();
        }
        is_quiet_for(OUTAGE_AFTER)
    }

    fn add(&mut self, count: Count, connections: &[&Connection], now: Timestamp) {
        self.looks.retain(|(at, _)| now.duration_since(*at).abs() < WINDOW);
        self.looks.push_back((now, count));
        let is_waiting = connections.iter().any(|it| it.socket.traffic.timeouts > 0);
        if count.repeated > 0 || is_waiting && self.reported.is_some() {
            self.troubled_at = Some(now);
        }
    }

    /// The looks since the first loss in the window, so that what went well before does not dilute it.
    fn total(&self) -> Count {
        let counts = || self.looks.iter().map(|(_, count)| *count);
        let start = counts().position(|count| count.repeated > 0).unwrap_or(0);
        counts().skip(start).fold(Count::default(), Count::plus)
    }

    fn is_clean(&self) -> bool {
        let total = self.total();
        total.sent >= FEWEST_SENT && total.percent(total.repeated) < CLEAN_PERCENT
    }

    fn is_lossy(&self, now: Timestamp) -> bool {
        let total = self.total();
        let looks = self.looks.iter().filter(|(_, count)| count.vouched > 0).count();
        let has_shown =
            total.sent >= FEWEST_SENT && total.lost() >= FEWEST_LOST && looks >= FEWEST_LOOKS;
        (has_shown || self.reported.is_some())
            && total.percent(total.lost()) >= LOSSY_PERCENT
            && self.troubled_at.is_some_and(|at| now.duration_since(at).abs() < OVER_AFTER)
    }

    /// With a clean way to another peer, the fault is not at this node.
    fn report(
        &mut self,
        watched: &Watched,
        flow: Flow,
        has_clean_peer: bool,
        now: Timestamp,
    ) -> Option<Condition> {
        if !self.is_lossy(now) {
            self.reported = None;
            return None;
        }
        let total = self.total();
        let (lost, share) = (total.lost(), total.percent(total.lost()));
        let new = || {
            let cuts = watched.cuts_to(flow);
            let condition =
                Condition { cuts, ..Condition::new("net.packet-loss", flow.peer.to_string(), "") }
                    .with_severity(Severity::Critical)
                    .with("share", format!("{share}%"));
            match has_clean_peer {
                true => condition.at_server(flow.target()),
                false => condition.on_path_to(flow.target()),
            }
        };
        let text = format!(
            "{lost} of the last {} TCP segments to {} were lost ({share}%)",
            total.sent,
            flow.address()
        );
        Some(Condition { text, ..self.reported.get_or_insert_with(new).clone() })
    }
}
