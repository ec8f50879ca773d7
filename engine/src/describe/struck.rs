//! The nodes that a fault has struck, and when it began on each.

use std::collections::{BTreeMap, BTreeSet};

use crate::fault::Fault;
use crate::time::Interval;

/// By the node's name. Those that are over it count too, since they show as much of its cause.
pub(super) type FailingNodes<'m> = BTreeMap<&'m str, NodeFailure>;

#[derive(Debug, Clone, Copy)]
pub(super) struct NodeFailure {
    pub(super) seen: Interval,
    /// It is more than a blip there.
    pub(super) has_lasted: bool,
}

/// The nodes that `root` lies on, which are `nodes` now.
pub(super) fn struck<'m>(root: &Fault<'m>, nodes: &BTreeSet<&'m str>) -> FailingNodes<'m> {
    let strike = |node: &&'m str| {
        let episodes = root.episodes_on(node);
        let seen = episodes.iter().map(|episode| episode.course.seen).reduce(Interval::joined);
        let has_lasted = episodes.iter().any(|episode| episode.course.has_lasted);
        // A server that others cannot reach may see nothing itself.
        let of_all = NodeFailure { seen: root.seen, has_lasted: root.has_lasted };
        let own =
            seen.filter(|_| !root.blame.is_on_server).map(|seen| NodeFailure { seen, has_lasted });
        (*node, own.unwrap_or(of_all))
    };
    // Where only a symptom says where it lies, the root's own nodes are mere witnesses.
    let lies_on_own_nodes = nodes.is_subset(&root.blame.nodes);
    let earlier = root.blame.nodes.iter().filter(|_| lies_on_own_nodes);
    let earlier = earlier.map(strike).filter(|(_, strike)| strike.has_lasted);
    nodes.iter().map(strike).chain(earlier).collect()
}
