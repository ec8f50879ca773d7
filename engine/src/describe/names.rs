//! The values that fill a cause's templates.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use firstfault_catalog::{Names, SAMPLED, VARIANT, list};

use crate::address::{ip_of, is_loopback};
use crate::fault::{Fault, other_end};
use crate::memory::Memory;

const MOST_VALUES: usize = 200;

/// The values for the templates of `faults`, which have one cause. The most telling come first.
pub(super) fn names(faults: &[&Fault<'_>], nodes: &BTreeSet<&str>) -> Names {
    let fault = faults[0];
    let mut episodes: Vec<_> = faults.iter().flat_map(|fault| &fault.episodes).collect();
    let mut weights: BTreeMap<&str, u64> = BTreeMap::new();
    for episode in &episodes {
        let weight = weights.entry(&episode.key.subject).or_default();
        *weight = weight.saturating_add(episode.course.seen.count);
    }
    episodes.sort_by_cached_key(|episode| {
        let subject = episode.key.subject.as_str();
        // What the others cannot reach says more than what the node at fault cannot.
        let is_inside_view = fault.blame.is_on_server && nodes.contains(episode.witness());
        let is_milder =
            episode.attributes().severity.is_some_and(|severity| severity < fault.cause.severity);
        let vagueness = (
            subject.is_empty(),
            is_loopback(subject) && !subject.starts_with('/'),
            ip_of(subject).is_some(),
        );
        let was_blip = episode.course.end.is_some() && !episode.course.has_lasted;
        (
            Reverse(episode.course.trust),
            was_blip,
            vagueness,
            is_inside_view,
            is_milder && !fault.blame.has_spare,
            Reverse(weights[subject]),
            subject,
        )
    });

    let mut names = Names::new();
    let mut add = |name: &str, value: &str| {
        let values = names.entry(name.to_owned()).or_default();
        if !value.is_empty()
            && values.len() < MOST_VALUES
            && !values.iter().any(|known| known == value)
        {
            values.push(value.to_owned());
        }
    };
    add("cause", &fault.cause.id);
    add("nodes", &phrase(nodes));
    add("node", nodes.iter().find(|node| !node.is_empty()).unwrap_or(&"the node"));
    add("witnesses", &phrase(&faults.iter().flat_map(|fault| &fault.witnesses).copied().collect()));
    if let [only] = &named(nodes)[..] {
        add("only_node", only);
    }
    let others = &fault.witnesses - nodes;
    if !others.is_empty() {
        add("others", &phrase(&others));
    }
    if fault.blame.is_on_server && nodes.iter().any(|node| !node.is_empty()) {
        add("servers", &phrase(nodes));
    }
    let worst = episodes.iter().map(|it| it.severity(fault.cause)).max();
    for episode in &episodes {
        add("subject", &episode.key.subject);
        add("component", &episode.key.component);
        // A mild form of the cause does not speak for a fault that has a worse one too.
        let may_speak =
            |name: &str| name != VARIANT || Some(episode.severity(fault.cause)) == worst;
        for (name, values) in episode.track.facts.iter().filter(|(name, _)| may_speak(name)) {
            values.iter().for_each(|value| add(name, value));
        }
    }
    // What a check measured meanwhile may say why, though it alone would be no fault.
    let readings = faults.iter().flat_map(|fault| &fault.support).filter(|it| it.is_read());
    for (name, values) in readings.flat_map(|episode| &episode.track.facts) {
        values.iter().for_each(|value| add(name, value));
    }
    let facts: BTreeSet<_> = episodes.iter().flat_map(|it| it.track.facts.keys()).collect();
    let sampled = names.iter().filter(|(name, values)| {
        let may_lack = || episodes.iter().any(|it| it.track.may_lack_values_of(name));
        values.len() == MOST_VALUES || (values.len() > 1 && facts.contains(name) && may_lack())
    });
    let sampled = sampled.map(|(name, _)| name.clone()).collect();
    names.insert(SAMPLED.to_owned(), sampled);
    names
}

/// Adds the node that holds the subject of `root`. A symptom has no such name, so its title cannot
/// say what became of its packets there: whatever explains it knows better.
pub(super) fn add_far_end(memory: &Memory, root: &Fault<'_>, names: &mut Names) {
    let subject = names.get("subject").and_then(|all| all.first());
    let episode = root.episodes.iter().find(|it| Some(&it.key.subject) == subject);
    if let Some(node) = episode.and_then(|episode| other_end(memory, episode)) {
        names.insert("far_end".to_owned(), vec![node.to_owned()]);
    }
}

/// "node-1", "node-1 and node-2", "7 nodes".
fn phrase(nodes: &BTreeSet<&str>) -> String {
    match named(nodes) {
        nodes if nodes.is_empty() => "this node".to_owned(),
        nodes if nodes.len() <= 2 => list(&nodes, 2),
        nodes => format!("{} nodes", nodes.len()),
    }
}

pub(super) fn named(nodes: &BTreeSet<&str>) -> Vec<String> {
    nodes.iter().filter(|node| !node.is_empty()).map(|node| (*node).to_owned()).collect()
}
