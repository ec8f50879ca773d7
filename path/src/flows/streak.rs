//! The drops of one flow since it last worked, and what they amount to.

use firstfault_ebpf::{DropCount, DropReason};
use firstfault_state::Condition;
use jiff::{SignedDuration, Timestamp};

use super::watched::Flow;

pub(super) const FIREWALL: &str = "net.firewall";
/// Components dial again within this time.
const LINGER: SignedDuration = SignedDuration::from_secs(20);
/// The reverse-path filter also drops the peer's ARP requests, after which nothing arrives to drop.
const REVERSE_PATH_LINGER: SignedDuration = SignedDuration::from_mins(10);
/// A stray packet, or a share of packets that is lost, makes no longer streak than this.
const FEWEST_LOOKS: u32 = 2;
const FEWEST_PACKETS: u64 = 3;

/// Packets of one flow that are dropped in one way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Dropped {
    pub(super) flow: Flow,
    pub(super) reason: DropReason,
    pub(super) is_outgoing: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Streak {
    /// All drops since the flow last got further.
    stalled: Run,
    /// The drops since the last that was no SYN. A rule for new connections spares the open ones.
    of_syns: Run,
    last: Timestamp,
    /// Something waited to be sent while it lasted.
    pub(super) has_waited: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct Run {
    looks: u32,
    packets: u64,
}

impl Run {
    fn add(&mut self, packets: u64) {
        self.looks = self.looks.saturating_add(1);
        self.packets = self.packets.saturating_add(packets);
    }

    fn is_long(self) -> bool {
        self.looks >= FEWEST_LOOKS && self.packets >= FEWEST_PACKETS
    }
}

impl Streak {
    /// Adds the drops of one look. Where only large packets are dropped, their size is the fault.
    pub(super) fn add(&mut self, count: DropCount, now: Timestamp) {
        self.last = now;
        self.has_waited |= count.syns > 0;
        if count.small > 0 || self.stalled.looks > 0 {
            self.stalled.add(count.packets);
        }
        match count.syns == count.packets {
            true => self.of_syns.add(count.packets),
            false => self.of_syns = Run::default(),
        }
    }

    /// Notes that the flow has got further, and whether that was on a connection that `is_new`.
    pub(super) fn note_progress(&mut self, is_new: bool) {
        (self.stalled, self.has_waited) = (Run::default(), false);
        if is_new {
            self.of_syns = Run::default();
        }
    }

    pub(super) fn is_over(&self, reason: DropReason, now: Timestamp) -> bool {
        let is_lasting = reason == DropReason::ReversePath && self.is_long();
        self.stalled.looks + self.of_syns.looks == 0
            || now.duration_since(self.last).abs()
                >= if is_lasting { REVERSE_PATH_LINGER } else { LINGER }
    }

    pub(super) fn is_long(&self) -> bool {
        self.stalled.is_long() || self.of_syns.is_long()
    }

    /// Whether nothing of the flow passes, though something waits.
    pub(super) fn is_total(&self) -> bool {
        self.stalled.is_long() && self.has_waited
    }

    pub(super) fn packets(&self) -> u64 {
        self.stalled.packets.max(self.of_syns.packets)
    }
}

impl Dropped {
    /// What `packets` of these drops show. It is a hint, unless they are plainly a component's own:
    /// sent by one to the control plane, with nothing getting through, which `is_total` says.
    pub(super) fn condition(self, packets: u64, is_total: bool) -> Condition {
        let Self { flow, reason, is_outgoing } = self;
        let (peer, port, server) = (flow.peer, flow.port, flow.address());
        let (cause, by) = match reason {
            DropReason::Netfilter => (FIREWALL, "netfilter"),
            DropReason::TrafficFilter => (FIREWALL, "a tc or cgroup filter"),
            DropReason::ReversePath => ("net.reverse-path", "the reverse-path filter"),
            DropReason::NoRoute => ("net.unroutable", "the routing table"),
        };
        let (fact, value, which) = match (flow.is_own_port, is_outgoing) {
            (false, true) => {
                ("outgoing", server.to_string(), format!("to {server} before they left"))
            }
            (false, false) => {
                ("replies_from", server.to_string(), format!("from {server} after they arrived"))
            }
            (true, false) => (
                "incoming",
                port.to_string(),
                format!("from {peer} to port {port} after they arrived"),
            ),
            (true, true) => (
                "replies_on",
                port.to_string(),
                format!("from port {port} to {peer} before they left"),
            ),
        };
        let subject = if flow.is_own_port { format!("port {port}") } else { server.to_string() };
        let text = format!("{by} dropped {packets} packets {which}");
        let is_proof = is_total
            && fact == "outgoing"
            && flow.is_control_plane()
            && reason != DropReason::NoRoute;
        Condition { is_hint: !is_proof, ..Condition::new(cause, subject, text) }
            .of(flow.component)
            .cutting(flow.cut())
            .with(fact, value)
            .with("peer", peer)
            .with_some("tc", (reason == DropReason::TrafficFilter).then_some(by))
    }
}
