//! Tests the VXLAN overlay to a few other nodes, with one packet of its full size for each, and
//! one that it must forward.

mod network;
mod peers;
mod ring;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use std::{io, thread};

use firstfault_model::{Role, Severity, Target};
use firstfault_state::{CannotTell, Check, Condition, Machine, Mode};
use jiff::Timestamp;

use self::network::Network;
use self::peers::{Overlap, Peer, Peers};
use self::watch::{Finding, Watch};
use super::{PERIOD, SUSPICIOUS_PERIOD, is_in_cluster};
use crate::netlink::{Link, Prefix};

const PEER: &str = "peer";
const GATEWAY: &str = "gateway";
const PODS: &str = "pods";

#[derive(Default)]
pub(super) struct Overlay {
    peers: Option<Peers>,
    /// The peer that had no route before the agent restarted, until the tables are opened.
    unrouted_earlier: Option<Peer>,
    watches: Watches,
    was_node: bool,
    is_suspicious: bool,
}

impl Check for Overlay {
    fn name(&self) -> &'static str {
        "overlay"
    }

    fn period(&self) -> Duration {
        if self.is_suspicious { SUSPICIOUS_PERIOD } else { PERIOD }
    }

    fn resume(&mut self, earlier: &[Condition]) {
        let peers = earlier.iter().filter_map(|it| it.facts.get(PEER)?.parse().ok());
        self.watches.failed_earlier = peers.collect();
        self.unrouted_earlier = earlier.iter().find_map(unrouted_peer);
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        let found = self
            .look(machine, now)
            .map_err(|error| CannotTell::Blind(format!("cannot test the pod network: {error}")))?;
        self.is_suspicious = !found.is_empty();
        Ok(found)
    }
}

impl Overlay {
    fn look(&mut self, machine: &Machine, now: Timestamp) -> io::Result<Vec<Condition>> {
        if !machine.may_connect {
            return Ok(Vec::new());
        }
        let peers = match &mut self.peers {
            Some(peers) => peers,
            none => none.insert(Peers::open(self.unrouted_earlier.take())?),
        };
        let watched = peers.watched()?.to_vec();
        if let Some(peer) = peers.unrouted().filter(|_| is_in_cluster(machine)) {
            return Ok(vec![routes_lost(peer, now)]);
        }
        if let Some(overlap) = peers.overlap.as_ref().filter(|_| is_in_cluster(machine)) {
            return Ok(vec![overlapped(overlap, now)]);
        }
        // `kubeadm reset` leaves the link and its routes.
        self.was_node = !watched.is_empty() && (self.was_node || is_in_cluster(machine));
        let mut found =
            self.watches.look(machine, if self.was_node { &watched } else { &[] }, now)?;
        self.was_node &= found.is_empty() || is_in_cluster(machine);
        if machine.mode == Mode::Once && self.watches.all.values().all(Watch::is_in_doubt) {
            // One look cannot rule out that every peer filters probes, or is starting.
            let doubtful =
                |peer| condition(peer, Finding::Blocked, now).with_severity(Severity::Warning);
            return Ok(watched.iter().filter(|_| self.was_node).map(doubtful).collect());
        }
        found.retain(|(peer, _)| self.was_node && peers.still_has(peer));
        Ok(found.into_iter().map(|(peer, finding)| condition(peer, finding, now)).collect())
    }
}

#[derive(Default)]
struct Watches {
    /// By each peer's end of the tunnel.
    all: BTreeMap<IpAddr, Watch>,
    /// The nodes that were not reached before the agent restarted, until they are watched again.
    failed_earlier: BTreeSet<IpAddr>,
}

impl Watches {
    fn look<'p>(
        &mut self,
        network: &impl Network,
        peers: &'p [Peer],
        now: Timestamp,
    ) -> io::Result<Vec<(&'p Peer, Finding)>> {
        let mut known = std::mem::take(&mut self.all);
        let mut watch = |peer: &Peer| match self.failed_earlier.remove(&peer.node) {
            true => Watch::proven(),
            false => known.remove(&peer.gateway).unwrap_or_default(),
        };
        let mut watches: Vec<_> = peers.iter().map(|it| (it, watch(it))).collect();
        let due = watches.iter_mut().filter(|it| it.1.is_due(now)).collect();
        let outcome = test(network, due, now).and_then(|()| test_forwarding(network, &mut watches));
        let found = watches.iter().filter_map(|(peer, it)| Some((*peer, it.finding()?))).collect();
        self.all.extend(watches.into_iter().map(|(peer, watch)| (peer.gateway, watch)));
        outcome.map(|()| found)
    }
}

fn test(network: &impl Network, due: Vec<&mut (&Peer, Watch)>, now: Timestamp) -> io::Result<()> {
    let packets: Vec<_> = due.iter().map(|(peer, it)| (*peer, it.echo, peer.link.mtu)).collect();
    let answers = network.echo(&packets)?;
    // Side by side, so that one dead peer delays no other's finding.
    thread::scope(|scope| {
        let mut examiners = Vec::new();
        for ((peer, watch), is_answered) in due.into_iter().zip(answers) {
            if is_answered {
                watch.note_answer();
            } else {
                let examine = move || watch.examine(network, peer, now);
                examiners.push(thread::Builder::new().spawn_scoped(scope, examine)?);
            }
        }
        examiners.into_iter().try_for_each(|examiner| {
            examiner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

fn test_forwarding(network: &impl Network, watches: &mut [(&Peer, Watch)]) -> io::Result<()> {
    let peers: Vec<_> = watches.iter().map(|(peer, _)| *peer).collect();
    let answers = network.prohibits_forwarding(&peers)?;
    let mut answered = watches.iter_mut().zip(answers);
    answered.try_for_each(|((peer, watch), answer)| watch.note_forwarding(network, peer, answer))
}

/// The peer of an `earlier` [`routes_lost`], whose link is not known yet.
fn unrouted_peer(earlier: &Condition) -> Option<Peer> {
    let fact = |name| earlier.facts.get(name).map(String::as_str);
    let (ip, length) = fact(PODS)?.split_once('/')?;
    Some(Peer {
        node: fact(PEER)?.parse().ok()?,
        gateway: fact(GATEWAY)?.parse().ok()?,
        pods: Prefix { ip: ip.parse().ok()?, length: length.parse().ok()? },
        link: Link { name: earlier.subject.clone(), ..Link::default() },
    })
}

fn routes_lost(Peer { node, gateway, pods, link }: &Peer, since: Timestamp) -> Condition {
    let text = format!("{} has no routes left, such as the one to {pods} on {node}", link.name);
    let condition = Condition::new("net.overlay-routes-lost", &link.name, text);
    let condition = condition.with(PEER, node).with(GATEWAY, gateway).with(PODS, pods);
    Condition { since: Some(since), ..condition }
}

fn overlapped(Overlap { link, network, node, pods }: &Overlap, since: Timestamp) -> Condition {
    let text = format!("The route to {network} on {link} hides part of {pods} on {node}");
    let condition = Condition::new("net.pod-range-overlap", link, text).with("network", network);
    Condition { since: Some(since), ..condition.with(PODS, pods).with(PEER, node) }
}

fn condition(peer: &Peer, finding: Finding, since: Timestamp) -> Condition {
    let Peer { node, pods, link, .. } = peer;
    let (name, mtu, port) = (&link.name, link.mtu, link.vxlan.map_or(0, |vxlan| vxlan.port));
    let target = Target { role: Role::Kubelet, address: SocketAddr::new(*node, port).to_string() };
    let condition = match finding {
        Finding::Blocked => {
            let text = format!("{node} answers directly, but not through {name} (UDP port {port})");
            Condition::new("net.overlay-blocked", name, text).with("port", port).on_path_to(target)
        }
        Finding::TooLarge { largest } => {
            let text =
                format!("Through {name}, {node} answers small packets, but none of {mtu} bytes");
            let condition = Condition::new("net.overlay-mtu", name, text).with("port", port);
            condition.with("mtu", mtu).with_some("largest", largest).on_path_to(target)
        }
        Finding::NotForwarded => {
            let text = format!("{node} answers a packet for its pods in {pods}: prohibited");
            Condition::new("net.forwarding-rejected", name, text).at_server(target)
        }
    };
    Condition { since: Some(since), ..condition.with(PEER, node) }
}
