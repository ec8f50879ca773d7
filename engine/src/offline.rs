//! The same correlation, once, over an input that has an end.

use std::cmp::Reverse;
use std::sync::Arc;

use firstfault_catalog::{Catalog, Depth, Lasts, UNKNOWN, fact};
use firstfault_model::{Event, Incident, Severity, State};
use jiff::Timestamp;

use crate::candidate::Candidate;
use crate::describe;
use crate::edges::Edges;
use crate::episode::{Context, Episode, SETTLE};
use crate::graph::{self, Tree};
use crate::memory::Memory;
use crate::time::FOREVER;

/// One input may cover weeks, and nothing in it is forgotten on the way.
const MOST_STRETCHES: usize = 1024;
/// A log with fewer records was picked by a person, so a gap in it is no silence.
const FEWEST_IN_WHOLE_LOG: u64 = 150;
/// This many sightings at the very end of a log are no passing blip, however brief.
const FLOOD: u64 = 10;
const CLUSTER: &str = "default";

/// Finds the incidents in logs that were saved.
#[derive(Debug)]
pub struct Diagnosis {
    catalog: Arc<Catalog>,
    memory: Memory,
}

impl Diagnosis {
    /// A diagnosis that has seen nothing.
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, memory: Memory::new(MOST_STRETCHES) }
    }

    /// Takes in an event. Their order does not matter.
    pub fn observe(&mut self, event: &Event) {
        self.memory.add(event);
    }

    /// Says where the log of `node` ends, and how many records it has, of any kind.
    pub fn log_ends(&mut self, node: &str, end: Timestamp, records: u64) {
        if let Some(node) = self.memory.node(node) {
            node.seen_until = Some(end.as_millisecond());
            node.is_whole = records >= FEWEST_IN_WHOLE_LOG;
        }
    }

    /// What a collector would have opened, and what still fails at the end; the most important first.
    pub fn incidents(self) -> Vec<Incident> {
        let unlisted = self.memory.unlisted_causes(&self.catalog);
        let context = Context { catalog: &self.catalog, memory: &self.memory, is_final: true };
        let mut candidates = graph::all_candidates(context, &unlisted);
        for candidate in &mut candidates {
            candidate.is_weak |= !candidate.has_lasted() && !is_still_failing(candidate);
        }
        if candidates.iter().all(|candidate| candidate.is_weak) {
            let failures = candidates.iter_mut().filter(|candidate| is_clear_failure(candidate));
            if let Some(failure) = failures.min_by_key(|failure| !stands_alone(failure)) {
                let unknown = self.catalog.cause(UNKNOWN).filter(|_| !stands_alone(failure));
                (failure.cause, failure.is_weak) = (unknown.unwrap_or(failure.cause), false);
            }
        }
        let trees = graph::trees(&Edges::new(&self.catalog), candidates, |_| false);

        let mut found: Vec<_> =
            trees.iter().map(|tree| (tree, describe::incident(&self.memory, tree))).collect();
        found.sort_by_cached_key(|(tree, incident)| {
            (Reverse(importance(tree, incident)), incident.title.clone())
        });
        let finished = |(serial, (_, mut incident)): (u64, (_, Incident))| {
            incident.id = describe::id(CLUSTER, &incident, serial);
            // The input has ended, so there is nothing left to wait for.
            let state = if incident.state == State::Pending { State::Open } else { incident.state };
            Incident { revision: 1, cluster: CLUSTER.to_owned(), state, ..incident }
        };
        (0..).zip(found).map(finished).collect()
    }
}

/// Whether a fault that has not lasted its hold time is going on as the input ends.
fn is_still_failing(candidate: &Candidate<'_>) -> bool {
    let goes_on = |episode: &Episode<'_>| {
        let is_sticky = episode.is_fatal || candidate.cause.lasts == Lasts::UntilRecovery;
        let is_fresh = episode.seen.last + SETTLE >= episode.node.seen_until.unwrap_or(FOREVER);
        let is_grave =
            candidate.cause.depth == Depth::Root && candidate.cause.severity == Severity::Critical;
        let is_telling = is_grave
            || episode.seen.count >= FLOOD
            || episode.seen.last - episode.seen.first >= SETTLE;
        episode.end.is_none() && (!episode.node.is_whole || is_sticky || (is_fresh && is_telling))
    };
    candidate.end.is_none() && candidate.episodes.iter().any(goes_on)
}

/// Whether weak lines in an excerpt show that something fails, though not what. A person who
/// picked them out must not be told that nothing is wrong.
fn is_clear_failure(candidate: &Candidate<'_>) -> bool {
    let shows = |episode: &Episode<'_>| {
        let lines_needed = episode.track.facts.get(fact::LAST_RESORT).into_iter().flatten();
        let mut lines_needed = lines_needed.filter_map(|count| count.parse::<usize>().ok());
        !episode.node.is_whole && lines_needed.any(|count| episode.track.samples.len() >= count)
    };
    candidate.end.is_none() && candidate.episodes.iter().any(shows)
}

fn stands_alone(candidate: &Candidate<'_>) -> bool {
    candidate.episodes.iter().any(|episode| episode.track.facts.contains_key(fact::STANDS_ALONE))
}

fn importance(tree: &Tree<'_>, incident: &Incident) -> impl Ord + use<> {
    let root = &tree.root;
    let names_a_cause = root.cause.id != UNKNOWN && root.cause.depth > Depth::Symptom;
    let is_serious = incident.severity > Severity::Info;
    (
        incident.state != State::Resolved,
        (names_a_cause && is_serious, incident.severity),
        (root.is_fatal(), root.cause.depth, incident.symptoms.len(), incident.nodes.len()),
        Reverse(root.seen.first),
    )
}
