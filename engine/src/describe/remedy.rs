//! Narrows what a cause says of a new node by what its incident shows. Machines are deleted on
//! this answer, so any doubt makes it "not known".

use std::collections::BTreeSet;

use firstfault_anatomy::{Quorum, anatomy};
use firstfault_model::{Remedy, RemedyAction};

use crate::fault::Fault;
use crate::memory::{Memory, Node};

/// The remedy for `root`, which lies on `nodes`, where its cause has `stated` one.
pub(super) fn remedy(
    memory: &Memory,
    root: &Fault<'_>,
    nodes: &BTreeSet<&str>,
    stated: Remedy,
) -> Remedy {
    if root.cause.remedy.if_on_every_node && !is_every_node(memory, nodes) {
        return Remedy::default();
    }
    if matches!(stated.action, RemedyAction::None | RemedyAction::Unknown) {
        return stated;
    }
    match doubt(root, nodes, stated.action) {
        Some(reason) => Remedy { action: RemedyAction::Unknown, reason },
        None => stated,
    }
}

/// Saved logs do not say how many nodes their cluster has.
fn is_every_node(memory: &Memory, nodes: &BTreeSet<&str>) -> bool {
    nodes.len() > 1
        && nodes.len() == memory.nodes.len()
        && memory.nodes.values().all(|node| node.heard > 0 && nodes.contains(&*node.name))
}

/// Why `action` may not cure it, or may do harm.
fn doubt(root: &Fault<'_>, nodes: &BTreeSet<&str>, action: RemedyAction) -> Option<String> {
    // Nodes that are over it count too: they had it at the same time.
    let count = nodes.len().max(root.blame.nodes.len());
    if count > 1 {
        return Some(format!(
            "{count} nodes have had it at once, so they may share a cause that a new node would have too."
        ));
    }
    let on_node = nodes.first().map_or(&[][..], |node| root.episodes_on(node));
    let proof = on_node.iter().find(|episode| episode.is_read() && episode.track.is_proven);
    let Some(proof) = proof.filter(|_| !root.weight.is_tenants) else {
        return Some("No check of the node's own state has confirmed it.".to_owned());
    };
    let service = quorum_served_by(proof.node).filter(|_| action != RemedyAction::Restart);
    service.map(|service| {
        format!("The node is a member of {service}, which may lose its quorum or data without it.")
    })
}

fn quorum_served_by(node: &Node) -> Option<&'static str> {
    let components = node.servers.iter().filter_map(|name| anatomy().components.get(name.as_str()));
    let mut services = components.flat_map(|component| component.hosted());
    services.find(|service| anatomy().quorum_of(service) == Some(Quorum::Majority))
}
