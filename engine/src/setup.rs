//! Finds, in saved logs, the restarts of a component that was only waiting to be set up.
//!
//! A live node's own files show that. In a saved log the sign is that the wait ended with the
//! component's first working start.

use firstfault_anatomy::{FirstStart, anatomy};
use firstfault_catalog::{UNKNOWN, signal};

use crate::memory::{Memory, Node, Site};
use crate::time::Millis;

/// Forgets the sightings of every such wait.
pub(crate) fn forget_waits(memory: &mut Memory) {
    let waits: Vec<_> = memory.nodes.values().flat_map(|node| waits(memory, node)).collect();
    for Wait { site, track, until } in waits {
        memory.forget_sightings(&site, |number| (number == track).then_some(until));
    }
}

/// A track that shows nothing but a wait, up to some moment.
struct Wait {
    site: Site,
    track: u64,
    until: Millis,
}

fn waits(memory: &Memory, node: &Node) -> Vec<Wait> {
    let mut waits = Vec::new();
    for (name, component) in &anatomy().components {
        let Some(setup) = &component.first_start else { continue };
        let Some(until) = end_of_wait(memory, node, setup) else { continue };
        for (site, tracks) in node.sites().zip(node.faults.values()) {
            let restarts = tracks.iter().filter(|(key, _)| {
                key.component == *name && (key.subject == setup.awaits || *site.cause == *UNKNOWN)
            });
            let wait = |track| Wait { site: site.clone(), track, until };
            waits.extend(restarts.map(|(_, track)| wait(track.number)));
        }
    }
    waits
}

/// When the awaited file was first read, if it was missed before that and the node had not worked.
fn end_of_wait(memory: &Memory, node: &Node, setup: &FirstStart) -> Option<Millis> {
    let first = |name, subject| memory.marks.on_node(name, subject, &node.name)?.first_from(0);
    let read = first(&setup.ends_with, &setup.awaits)?;
    let mut tracks = node.faults.values().flatten().filter(|(key, _)| key.subject == setup.awaits);
    let was_missed = tracks.any(|(_, track)| track.times.last_until(read).is_some());
    let had_worked = signal::NODE_IS_UP.iter().filter_map(|it| first(it, "")).any(|at| at < read);
    (was_missed && !had_worked).then_some(read)
}
