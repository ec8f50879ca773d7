//! Decides who hears of an incident.

use firstfault_catalog::{SAME_IMAGE_PULLED, registry_of_image};
use firstfault_model::Severity;

use crate::candidate::Candidate;
use crate::episode::IMAGE_PULLED;
use crate::graph::Tree;
use crate::memory::Memory;
use crate::time::Times;
use crate::track::Need;

/// The root's own severity, or that of a symptom which shows that it hurts more.
pub(crate) fn of_tree(memory: &Memory, tree: &Tree<'_>) -> Severity {
    // An etcd member that is cut off lacks a quorum, and that is no news of the cluster.
    let is_harm = |symptom: &&Candidate<'_>| {
        symptom.has_lasted()
            && !(tree.root.blame.has_spare && symptom.cause.family() == tree.root.cause.family())
    };
    let symptoms = tree.symptoms.iter().map(|(symptom, _)| symptom).filter(is_harm);
    symptoms.map(|symptom| of(memory, symptom)).fold(of(memory, &tree.root), Severity::max)
}

fn of(memory: &Memory, candidate: &Candidate<'_>) -> Severity {
    let stated = candidate.stated_severity();
    if !candidate.is_about_images() {
        return stated;
    }
    match candidate.need() {
        Some(Need::Cluster) if !candidate.has_fallback() => Severity::Critical,
        Some(Need::Workload) if !used_to_work(memory, candidate) => {
            // Anyone who can make a pod can name a registry that is not there.
            let is_excerpt = candidate.episodes.iter().all(|episode| !episode.node.is_whole);
            stated.min(if is_excerpt { Severity::Warning } else { Severity::Info })
        }
        _ => stated,
    }
}

/// Whether what cannot be pulled now could be before.
fn used_to_work(memory: &Memory, candidate: &Candidate<'_>) -> bool {
    let is_about_one_image = candidate.cause.recovers.iter().any(|name| name == SAME_IMAGE_PULLED);
    let worked_before = |times: &Times| times.last_until(candidate.seen.first).is_some();
    let mut images = candidate.episodes.iter().filter_map(|episode| episode.key.pull.as_ref());
    images.any(|(image, _)| {
        let subject = if is_about_one_image { image } else { registry_of_image(image) };
        memory.marks(IMAGE_PULLED, subject).is_some_and(|nodes| nodes.values().any(worked_before))
    })
}
