//! What is known of the overlay to one peer, and why a packet to it went unanswered.

use std::io;
use std::iter::repeat_n;

use jiff::{SignedDuration, Timestamp};

use super::network::{Echo, Network, SMALL};
use super::peers::Peer;
use crate::size::largest_passing;

/// A node that has joined or booted may take this long to start its network add-on.
const STARTING: SignedDuration = SignedDuration::from_mins(2);
/// A peer that answers only TCP logs each connect, so it is tested only this often.
const TCP_ONLY_PAUSE: SignedDuration = SignedDuration::from_mins(1);
/// So many full packets must be lost in a row. Loss that spares small ones is then no chance.
const LARGE_TRIES: usize = 3;
/// A peer sends only so many ICMP errors, so a prohibition is over after this many looks with none.
const LOOKS_TO_CLEAR: u8 = 3;
/// The precision of the search for the largest packet, in bytes.
const STEP: u32 = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Finding {
    /// Nothing passes, though the peer is a live node.
    Blocked,
    /// Small packets pass, and those of the overlay's MTU do not. `largest` passes.
    TooLarge { largest: Option<u32> },
    /// Packets reach the peer, and its firewall will not forward them to its pods.
    NotForwarded,
}

#[derive(Debug, Clone, Copy, Default)]
enum PeerState {
    /// It has not answered since it was found, or since it was last down.
    #[default]
    Unproven,
    /// The same, though it is up. The tunnel's count of `received` packets has stood `since` then.
    Silent {
        since: Timestamp,
        received: Option<u64>,
        has_risen: bool,
    },
    Proven,
}

#[derive(Debug, Default)]
pub(super) struct Watch {
    /// The way that it last answered.
    pub(super) echo: Echo,
    finding: Option<Finding>,
    /// For how many more looks the last prohibition counts.
    prohibited_for: u8,
    standing: PeerState,
    paused_until: Option<Timestamp>,
}

impl Watch {
    /// Of a peer whose silence is known to be a fault.
    pub(super) fn proven() -> Self {
        Self { standing: PeerState::Proven, ..Self::default() }
    }

    pub(super) fn finding(&self) -> Option<Finding> {
        self.finding.or((self.prohibited_for > 0).then_some(Finding::NotForwarded))
    }

    /// A node that runs no pods, as a control plane may not, need forward nothing.
    pub(super) fn note_forwarding(
        &mut self,
        network: &impl Network,
        peer: &Peer,
        is_prohibited: bool,
    ) -> io::Result<()> {
        let is_fault =
            is_prohibited && (self.prohibited_for > 0 || network.has_pod_bridge(peer)?);
        self.prohibited_for =
            if is_fault { LOOKS_TO_CLEAR } else { self.prohibited_for.saturating_sub(1) };
        Ok(())
    }

    pub(super) fn is_due(&self, now: Timestamp) -> bool {
        self.paused_until.is_none_or(|until| now >= until)
    }

    /// Whether it is too early to say why it is silent.
    pub(super) fn is_in_doubt(&self) -> bool {
        matches!(self.standing, PeerState::Silent { received: Some(_), has_risen: false, .. })
    }

    pub(super) fn note_answer(&mut self) {
        (self.standing, self.finding) = (PeerState::Proven, None);
    }

    /// Finds out why a packet of the overlay's MTU was not answered.
    pub(super) fn examine(
        &mut self,
        network: &impl Network,
        peer: &Peer,
        now: Timestamp,
    ) -> io::Result<()> {
        let echoes = [Echo::ClosedPort, Echo::Expiry];
        let answers = network.echo(&echoes.map(|echo| (peer, echo, SMALL)))?;
        if let Some((echo, _)) = echoes.into_iter().zip(answers).find(|(_, answer)| *answer) {
            (self.echo, self.standing) = (echo, PeerState::Proven);
            self.finding = self.test_size(network, peer)?;
        } else if network.has_tcp(peer)? {
            self.note_answer();
            self.paused_until = Some(now + TCP_ONLY_PAUSE);
        } else if network.is_live_node(peer)? {
            self.finding = self.is_blocked(network.received(peer), now).then_some(Finding::Blocked);
        } else {
            (self.standing, self.finding) = (PeerState::Unproven, None);
        }
        Ok(())
    }

    fn test_size(&self, network: &impl Network, peer: &Peer) -> io::Result<Option<Finding>> {
        let passes = |size| Ok::<_, io::Error>(network.echo(&[(peer, self.echo, size)])? == [true]);
        // A peer sends only so many ICMP errors in a second, and the first packets get them. So an
        // answer to the last, small one shows that the full ones did not arrive.
        let sizes = repeat_n(peer.link.mtu, LARGE_TRIES).chain([SMALL]);
        let answers = network.echo(&Vec::from_iter(sizes.map(|size| (peer, self.echo, size))))?;
        match answers.iter().position(|is_answered| *is_answered) {
            Some(LARGE_TRIES) => {}
            Some(_) => return Ok(None),
            None => return Ok(self.finding.filter(|it| *it != Finding::Blocked)),
        }
        Ok(Some(match self.finding {
            Some(known @ Finding::TooLarge { .. }) => known,
            _ => Finding::TooLarge { largest: search(peer.link.mtu, |size| passes(size).ok()) },
        }))
    }

    /// A peer that never answered may only filter our probes. Then others' packets still arrive.
    fn is_blocked(&mut self, count: Option<u64>, now: Timestamp) -> bool {
        let has_risen = match self.standing {
            PeerState::Proven => return true,
            PeerState::Silent { since, received, .. } if received == count => {
                return count.is_some() && now >= since + STARTING;
            }
            PeerState::Silent { .. } => true,
            PeerState::Unproven => false,
        };
        self.standing = PeerState::Silent { since: now, received: count, has_risen };
        false
    }
}

/// A peer sends only about six ICMP errors at a time. So the search is coarse, and asks nothing
/// that has been answered.
fn search(mtu: u32, passes: impl Fn(u32) -> Option<bool>) -> Option<u32> {
    let (size, full) = (|step| mtu % STEP + step * STEP, mtu / STEP);
    let mut good = 0;
    let step = largest_passing(good, full, |step| {
        if good < step && step < full && passes(size(step))? {
            good = step;
        }
        Some(step <= good)
    });
    step.map(size).filter(|size| *size > SMALL)
}
