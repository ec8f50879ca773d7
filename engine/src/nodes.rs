//! What is known of each node: whether it is heard, its addresses, and what it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use firstfault_catalog::split_port;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::time::{Millis, Times};

/// A sign of life from a node's agent.
#[derive(Debug, Clone, Copy)]
pub struct Heard<'a> {
    /// The node.
    pub node: &'a str,
    /// When, by the engine's clock.
    pub at: Timestamp,
    /// How far its silence about faults can be trusted.
    pub presence: Presence,
    /// The records that it has lost since it was last heard.
    pub dropped: u64,
    /// Its own IP addresses. Empty leaves them as they were.
    pub addresses: &'a [String],
}

/// How an agent stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Presence {
    /// It has reported all that it has seen.
    #[default]
    Current,
    /// It is still sending history, which may hold the recovery from what it has sent so far.
    CatchingUp,
    /// A source cannot be read, so quiet means nothing.
    Blind,
    /// It was stopped on purpose.
    Goodbye,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Node {
    /// When its agent was last heard.
    pub(crate) heard: Millis,
    pub(crate) presence: Presence,
    /// The value of `heard` for which its silence has been made a fault.
    pub(crate) silent_since: Option<Millis>,
    /// All that it logged up to this moment has been seen.
    pub(crate) seen_until: Option<Millis>,
    /// Its log is all there, so that a gap in it is silence.
    pub(crate) is_whole: bool,
    /// Silence before this moment proves nothing, since it was blind or lost records.
    pub(crate) blind_until: Millis,
    pub(crate) addresses: BTreeSet<String>,
    /// The components that it has been seen to run.
    pub(crate) components: BTreeSet<String>,
    /// What was changed on it, by the sentence that tells it.
    pub(crate) changes: BTreeMap<String, Times>,
    pub(crate) losses: Times,
}

/// Finds the node behind an address or a role.
#[derive(Debug)]
pub(crate) struct Directory<'a> {
    /// An address that several nodes have, such as a bridge's, names none.
    by_address: BTreeMap<&'a str, Option<&'a str>>,
    apiservers: Vec<&'a str>,
    etcd_members: Vec<&'a str>,
}

impl<'a> Directory<'a> {
    pub(crate) fn new(nodes: &'a BTreeMap<String, Node>) -> Self {
        let mut by_address = BTreeMap::new();
        for (name, node) in nodes {
            for address in node.addresses.iter().chain([name]) {
                let owner = by_address.entry(address.as_str()).or_insert(Some(name.as_str()));
                *owner = owner.filter(|owner| owner == name);
            }
        }
        let running = |component: &str| {
            let hosts = nodes.iter().filter(|(_, node)| node.components.contains(component));
            hosts.map(|(name, _)| name.as_str()).collect()
        };
        Self { by_address, apiservers: running("kube-apiserver"), etcd_members: running("etcd") }
    }

    /// The nodes that serve `role`.
    pub(crate) fn hosts(&self, role: &str) -> &[&'a str] {
        match role {
            "apiserver" => &self.apiservers,
            "etcd" | "etcd-peer" => &self.etcd_members,
            _ => &[],
        }
    }

    /// The node that `address` is, to the node `from`.
    pub(crate) fn owner(&self, address: &str, from: &'a str) -> Option<&'a str> {
        if is_loopback(address) {
            return Some(from);
        }
        self.by_address.get(split_port(address).0).copied().flatten()
    }

    /// The node that serves `role` at `address`, to the node `from`.
    pub(crate) fn server(&self, role: &str, address: &str, from: &'a str) -> Option<&'a str> {
        match (role, self.hosts(role)) {
            _ if is_service_address(address) => None,
            // Behind any name or balancer there is only that one. The same does not hold for
            // etcd, whose other members are often machines that we see nothing of.
            ("apiserver", [only]) => self.owner(address, from).or(Some(only)),
            ("apiserver" | "etcd" | "etcd-peer", _) => self.owner(address, from),
            _ => None,
        }
    }
}

pub(crate) fn ip_of(address: &str) -> Option<IpAddr> {
    split_port(address).0.parse().ok()
}

pub(crate) fn is_loopback(address: &str) -> bool {
    address.starts_with('/')
        || split_port(address).0 == "localhost"
        || ip_of(address).is_some_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

/// Whether it is the first address of a Service range, which each node translates for itself.
pub(crate) fn is_service_address(address: &str) -> bool {
    address.ends_with(".0.1:443") || address.ends_with("::1]:443")
}
