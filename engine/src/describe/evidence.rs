//! Picks the lines that an incident shows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use firstfault_catalog::{Depth, is_boilerplate};
use firstfault_model::{Evidence, Grade, LineTemplate, Severity, Source, Strength, Trust};

use crate::fault::Fault;
use crate::graph::Tree;
use crate::memory::{Memory, Run};
use crate::time::{MINUTE, Millis};

const MOST_SAMPLES: usize = 8;
/// Of the lines that no rule explains, beside those of a known cause.
const MOST_UNEXPLAINED: usize = 4;
/// Whole logs have more components, each of which may hold the deeper cause.
const MOST_LEADS: usize = 6;
/// A line that began this long before a fault may still be its cause.
const LEAD: Millis = MINUTE;
/// In a wide fault, more nodes would only repeat the lines of these.
const MOST_NODES: usize = 16;

/// The most telling first. The less the root itself says, the further forward come the lines that
/// no rule explains.
pub(super) fn evidence(memory: &Memory, tree: &Tree<'_>, nodes: &BTreeSet<&str>) -> Vec<Evidence> {
    let (root, mut samples) = (&tree.root, samples(tree));
    let (place, most) = match root.cause.depth {
        _ if root.cause.is_unknown() => (0, MOST_SAMPLES),
        _ if root.cause.is_generic() => (1, MOST_UNEXPLAINED),
        _ if !root.is_in_whole_logs => (3, MOST_UNEXPLAINED),
        _ => (2, MOST_LEADS),
    };
    let mut lines = unexplained(memory, tree, nodes);
    if !root.cause.is_unknown() {
        lines.retain(|line| samples.iter().all(|sample| sample.text != line.text));
    }
    lines.truncate(most);
    if root.is_novel() && !lines.is_empty() {
        // They only repeat one of those templates. The last shows that it goes on.
        samples = Vec::from_iter(samples.into_iter().max());
    }
    samples.retain(|sample| lines.iter().all(|line| line.text != sample.text));
    let place = place.min(samples.len());
    samples.splice(place..place, lines.into_iter().cloned());
    if root.cause.is_generic() {
        if !root.is_in_whole_logs {
            samples.extend(other_causes_lines(memory, root));
        }
        if samples.iter().any(|it| it.source != Source::State && !is_boilerplate(&it.text)) {
            samples.retain(|sample| !is_boilerplate(&sample.text));
        }
    }
    samples.truncate(MOST_SAMPLES + MOST_UNEXPLAINED);
    samples
}

/// A line of each known cause in an excerpt. One that seemed to pass may yet be why `root` fails.
fn other_causes_lines(memory: &Memory, root: &Fault<'_>) -> BTreeSet<Evidence> {
    let sites = memory.nodes.values().filter(|node| !node.is_whole).flat_map(|node| &node.faults);
    let others = sites.filter(|(cause, _)| ***cause != *root.cause.id);
    let first_lines = others.filter_map(|(_, tracks)| {
        let mut tracks = tracks.iter().filter(|(key, _)| key.attributes.strength > Strength::Hint);
        tracks.next()?.1.samples.first().cloned()
    });
    first_lines.collect()
}

/// One line for each template that may bear on `root`, the most telling first.
fn unexplained<'m>(
    memory: &'m Memory,
    tree: &Tree<'_>,
    nodes: &BTreeSet<&str>,
) -> Vec<&'m Evidence> {
    let (root, is_excerpt) = (&tree.root, !tree.root.is_in_whole_logs);
    let components: BTreeSet<_> =
        root.episodes.iter().map(|it| it.key.component.as_str()).collect();
    // A paste often names no node.
    let mut names: BTreeSet<&str> = nodes.iter().copied().take(MOST_NODES).chain([""]).collect();
    names.extend(memory.nodes.keys().take_while(|_| is_excerpt).map(|name| &**name));
    let is_healthy =
        |node: &str| !nodes.contains(node) && tree.faults().all(|it| !it.witnesses.contains(node));
    // Beside a known cause, the one thing to look for is what came before it.
    let seeks_origin = !is_excerpt && !root.cause.is_generic();

    let mut ranked = Vec::new();
    for runs in
        names.iter().filter_map(|it| memory.nodes.get(*it)).flat_map(|it| it.templates.values())
    {
        let onset = root.seen.first - LEAD;
        let is_meanwhile = |run: &&Run| is_excerpt || run.seen.overlaps(onset, root.until);
        let Some(run) = runs.iter().find(is_meanwhile) else { continue };
        let LineTemplate { id, grade, depth } = run.template;
        let is_own = components.contains(run.component.as_str());
        let is_new = is_excerpt || runs.iter().all(|run| run.seen.first >= onset);
        let is_believed = run.trust > Trust::Tenant || root.weight.is_tenants || is_excerpt;
        // A cause that is named needs no more lines, unless they show that vital work fails too.
        let is_needed =
            is_excerpt || root.cause.depth < Depth::Root || run.severity == Severity::Critical;
        if is_believed && is_needed && (is_new || is_own && root.cause.is_generic()) {
            let is_unique = is_excerpt || !memory.loggers_of(id).any(is_healthy);
            let worth = match seeks_origin {
                true => (grade.min(Grade::Minor), run.seen.last >= root.seen.first, 0),
                false => (grade, is_own, depth),
            };
            ranked.push(((Reverse((is_new, is_unique, worth)), run.seen.first, run.place), run));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut shown = BTreeSet::new();
    ranked.retain(|(_, run)| shown.insert(run.template.id));
    if seeks_origin {
        // It may be in any component's log, so each has its turn.
        let mut turns = BTreeMap::new();
        ranked.sort_by_cached_key(|(_, run)| {
            *turns.entry(&run.component).and_modify(|turn| *turn += 1).or_insert(0)
        });
    }
    ranked.into_iter().map(|(_, run)| &run.line).collect()
}

/// A sample that shows every source and as many nodes as fit, the most telling first.
fn samples(tree: &Tree<'_>) -> Vec<Evidence> {
    // Where the root says only that a component fails, the errors before its exits say more.
    let has_errors = |it: &&Fault<'_>| tree.root.cause.is_generic() && it.cause.is_unknown();
    let errors = tree.symptoms().filter(has_errors).flat_map(Fault::all_episodes);
    let mut turns: BTreeMap<_, usize> = BTreeMap::new();
    let mut ranked: Vec<_> = Vec::new();
    for episode in tree.root.all_episodes().chain(errors) {
        let (seen, end) = (episode.course.seen, episode.course.end);
        let is_its = |sample: &&Evidence| match sample.time.map(|time| time.as_millisecond()) {
            Some(time) => seen.overlaps(time, time) || end.is_none() && time >= seen.first,
            None => true,
        };
        // A line that came again in a later episode has moved there, and still stands for this one.
        let samples = &episode.track.samples;
        let own: Vec<_> = samples.iter().filter(is_its).collect();
        let own = if own.is_empty() { samples.iter().take(1).collect() } else { own };
        ranked
            .extend(own.into_iter().map(|sample| (Reverse(episode.attributes().strength), sample)));
    }
    ranked.sort();
    ranked.dedup_by_key(|(_, sample)| (&sample.node, &sample.text));
    ranked.sort_by_cached_key(|(strength, sample)| {
        let mut turn = |key| {
            let turn = turns.entry(key).or_default();
            *turn += 1;
            *turn
        };
        (*strength, turn((sample.source, Some(&sample.node))), turn((sample.source, None)))
    });
    ranked.into_iter().take(MOST_SAMPLES).map(|(_, sample)| sample.clone()).collect()
}
