//! The questions that the test of the overlay puts to the network. None needs a pod's answer.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::{Duration, Instant};

use firstfault_state::Machine;

use super::peers::Peer;
use crate::netlink::Prefix;
use crate::services::datagram::{Datagram, Reply, Sending};
use crate::services::tcp::{self, Connect};
use crate::services::{KUBELET_PORT, timeout};

/// traceroute's, on which nothing listens.
const CLOSED_PORT: u16 = 33434;
const TIMEOUT: Duration = Duration::from_millis(500);
/// A healthy peer gives no answer, so each look waits this long.
const PROHIBITION_TIMEOUT: Duration = Duration::from_millis(200);
/// A packet that any path carries.
pub(super) const SMALL: u32 = 64;

/// A way to make a peer's kernel answer through the overlay.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Echo {
    /// To a closed port at its end of the tunnel.
    #[default]
    ClosedPort,
    /// To a pod's address, with one hop to live. It expires before any filter or policy sees it.
    Expiry,
}

/// An error is one of this process, and says nothing of the path.
pub(super) trait Network: Sync {
    /// Sends a packet of each size to its peer, all at once, and says which were answered.
    fn echo(&self, packets: &[(&Peer, Echo, u32)]) -> io::Result<Vec<bool>>;
    /// Sends a packet that each peer must forward, and says whose firewall prohibits that.
    fn prohibits_forwarding(&self, peers: &[&Peer]) -> io::Result<Vec<bool>>;
    /// Whether a peer that prohibits forwarding has a bridge for pods, as it does once one has run.
    fn has_pod_bridge(&self, peer: &Peer) -> io::Result<bool>;
    /// Whether the peer's kubelet's port answers through the overlay. No limit on ICMP holds for it.
    fn has_tcp(&self, peer: &Peer) -> io::Result<bool>;
    /// Whether the peer answers outside the overlay, and is still a node.
    fn is_live_node(&self, peer: &Peer) -> io::Result<bool>;
    /// How many packets our end of the tunnel has received, from anyone.
    fn received(&self, peer: &Peer) -> Option<u64>;
}

impl Network for Machine {
    fn echo(&self, packets: &[(&Peer, Echo, u32)]) -> io::Result<Vec<bool>> {
        let send = |&(peer, echo, size): &(&Peer, Echo, u32)| match echo {
            Echo::ClosedPort => send(peer.gateway, size, Sending::Plain),
            Echo::Expiry => send(pod_of(peer), size, Sending::Hops(1)),
        };
        let sent = packets.iter().map(send).collect::<io::Result<Vec<_>>>()?;
        let deadline = Instant::now() + timeout(self, TIMEOUT);
        Ok(sent.into_iter().map(|it| it.wait(deadline).reply.is_refusal()).collect())
    }

    fn prohibits_forwarding(&self, peers: &[&Peer]) -> io::Result<Vec<bool>> {
        // A peer with no pods yet may pass it on to its gateway, where it then ends.
        let send = |peer: &&Peer| send(last_pod_of(peer), SMALL, Sending::Hops(2));
        let sent = peers.iter().map(send).collect::<io::Result<Vec<_>>>()?;
        let deadline = Instant::now() + timeout(self, PROHIBITION_TIMEOUT);
        let is_prohibited =
            |(sent, peer): (Datagram, &&Peer)| is_prohibition_of(peer, &sent.wait(deadline).reply);
        Ok(sent.into_iter().zip(peers).map(is_prohibited).collect())
    }

    fn has_pod_bridge(&self, peer: &Peer) -> io::Result<bool> {
        // The bridge answers as itself. Without one, this packet too would have to be forwarded.
        let sent = send(address_in(peer.pods, 1), SMALL, Sending::Hops(2))?;
        let reply = sent.wait(Instant::now() + timeout(self, TIMEOUT)).reply;
        Ok(reply.is_refusal() && !is_prohibition_of(peer, &reply))
    }

    fn has_tcp(&self, peer: &Peer) -> io::Result<bool> {
        let kubelet = (peer.gateway, KUBELET_PORT).into();
        Ok(tcp::connect(kubelet, timeout(self, TIMEOUT))? != Connect::Unanswered)
    }

    fn is_live_node(&self, peer: &Peer) -> io::Result<bool> {
        Ok(match tcp::connect((peer.node, KUBELET_PORT).into(), timeout(self, TIMEOUT))? {
            Connect::Accepted => true,
            Connect::Refused => false,
            // Many firewalls open that port only to the control plane.
            Connect::Unanswered => {
                let deadline = Instant::now() + timeout(self, TIMEOUT);
                send(peer.node, SMALL, Sending::Plain)?.wait(deadline).reply.is_refusal()
            }
        })
    }

    fn received(&self, peer: &Peer) -> Option<u64> {
        let counter = format!("/sys/class/net/{}/statistics/rx_packets", peer.link.name);
        self.kernel.text(counter)?.trim().parse().ok()
    }
}

/// `size` is that of the IP packet.
fn send(to: IpAddr, size: u32, how: Sending) -> io::Result<Datagram> {
    let headers = if to.is_ipv4() { 28 } else { 48 };
    let payload = vec![0; size.saturating_sub(headers) as usize];
    Datagram::send((to, CLOSED_PORT).into(), payload, how)
}

fn is_prohibition_of(peer: &Peer, reply: &Reply) -> bool {
    [peer.node, peer.gateway].into_iter().any(|ip| *reply == Reply::Prohibited(Some(ip)))
}

/// An address among the peer's pods. The first two are often the node's own.
fn pod_of(peer: &Peer) -> IpAddr {
    address_in(peer.pods, 2)
}

/// The address that the peer gives to a pod last, and so is nearly always free.
fn last_pod_of(peer: &Peer) -> IpAddr {
    address_in(peer.pods, !1)
}

/// The address in `range` that ends in as many bits of `host` as fit.
fn address_in(range: Prefix, host: u128) -> IpAddr {
    let length = range.length.into();
    match range.ip {
        IpAddr::V4(first) => {
            Ipv4Addr::from_bits(first.to_bits() | host as u32 & u32::MAX.unbounded_shr(length))
                .into()
        }
        IpAddr::V6(first) => {
            Ipv6Addr::from_bits(first.to_bits() | host & u128::MAX.unbounded_shr(length)).into()
        }
    }
}
