//! Gives incidents ids that last while their roots change, and says what changed.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_model::{Incident, Resolution, ResolutionReason, State};
use serde::{Deserialize, Serialize};

use crate::candidate::Candidate;
use crate::describe;
use crate::episode::SETTLE;
use crate::graph::Tree;
use crate::memory::Memory;
use crate::time::{MINUTE, Millis, Stretch, timestamp};

/// A fault that comes back within this time is the same incident. It must then stay away for as
/// long to be resolved again, so that one that flaps is not told over and over.
pub(crate) const FLAP_WINDOW: Millis = 10 * MINUTE;

/// What a tick changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Update {
    /// An incident is new or different. One that flaps goes from resolved back to open.
    Changed {
        /// As it is now.
        incident: Box<Incident>,
        /// A person who knows of it would want to hear: a new root, or a much wider scope.
        notable: bool,
    },
    /// A pending incident cleared within its hold time, or turned out to be a symptom.
    Withdrawn {
        /// Its id.
        id: String,
    },
}

/// The incidents that are live, or were lately.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ledger {
    entries: Vec<Entry>,
    made: u64,
    /// Made between ticks, by people.
    #[serde(skip)]
    updates: Vec<Update>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Entry {
    incident: Incident,
    /// The tracks of its root, and when they showed it: how it is found again at the next tick.
    tracks: BTreeSet<u64>,
    seen: Stretch,
    /// The tracks of its symptoms, which end with it when a person ends it.
    #[serde(default)]
    symptom_tracks: BTreeSet<u64>,
    /// How many nodes it had when people were last told.
    nodes_told: usize,
    /// What it counted before it came back, if it has.
    earlier: Option<Stretch>,
}

impl Entry {
    fn claims(&self, candidate: &Candidate<'_>) -> bool {
        let is_own = |number| self.tracks.contains(&number);
        candidate.cause.id == self.incident.cause
            && candidate
                .episodes
                .iter()
                .any(|e| is_own(e.track.number) && e.seen.overlaps(self.seen.first, self.seen.last))
    }

    /// Whether this one has recovered, and `candidate` was a symptom that stopped with it.
    fn took_with_it(&self, candidate: &Candidate<'_>) -> bool {
        let end = self.incident.resolution.as_ref().map(|end| end.reason);
        end == Some(ResolutionReason::Recovered)
            && (self.seen.first..=self.seen.last + SETTLE).contains(&candidate.seen.last)
            && candidate.episodes.iter().all(|e| self.symptom_tracks.contains(&e.track.number))
    }

    /// Whether `incident` is this one's fault, back again.
    fn is_back_as(&self, incident: &Incident, root: &Candidate<'_>) -> bool {
        let old = &self.incident;
        let by_itself = |end: &Resolution| {
            matches!(end.reason, ResolutionReason::Recovered | ResolutionReason::Quiet)
        };
        (old.state == State::Open || old.resolution.as_ref().is_some_and(by_itself))
            && (&old.cause, &old.subject) == (&incident.cause, &incident.subject)
            && (old.nodes.is_empty() || old.nodes.iter().any(|node| incident.nodes.contains(node)))
            && (self.seen.last..=self.seen.last + FLAP_WINDOW).contains(&root.seen.first)
    }

    /// Replaces the incident, and says so if that changes it.
    fn publish(&mut self, mut new: Incident) -> Option<Update> {
        let old = &self.incident;
        (new.id, new.cluster, new.revision) = (old.id.clone(), old.cluster.clone(), old.revision);
        if new == *old {
            return None;
        }
        let has_spread = new.nodes.len() >= (self.nodes_told * 2).max(self.nodes_told + 3);
        let stays_open = old.state == State::Open && new.state == State::Open;
        let notable =
            stays_open && (new.cause != old.cause || new.severity > old.severity || has_spread);
        if notable || !stays_open {
            self.nodes_told = new.nodes.len();
        }
        new.revision += 1;
        self.incident = new;
        Some(Update::Changed { incident: Box::new(self.incident.clone()), notable })
    }

    fn close(
        &mut self,
        now: Millis,
        reason: ResolutionReason,
        merged_into: Option<String>,
    ) -> Option<Update> {
        let resolution = Some(Resolution { time: timestamp(now), reason, merged_into });
        self.tracks.clear();
        self.publish(Incident { state: State::Resolved, resolution, ..self.incident.clone() })
    }
}

impl Ledger {
    /// Whether people already know `candidate` as the root of an open incident.
    pub(crate) fn is_open(&self, candidate: &Candidate<'_>) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.incident.state == State::Open && entry.claims(candidate))
    }

    /// Resolves the live incident `id` by hand. Gives its tracks, whose sightings are to be forgotten.
    pub(crate) fn resolve(&mut self, id: &str, now: Millis) -> Option<BTreeSet<u64>> {
        let is_live =
            |entry: &&mut Entry| entry.incident.id == id && entry.incident.state != State::Resolved;
        let entry = self.entries.iter_mut().find(is_live)?;
        let tracks = &entry.tracks | &entry.symptom_tracks;
        self.updates.extend(entry.close(now, ResolutionReason::Manual, None));
        Some(tracks)
    }

    /// Brings the incidents into line with `trees`.
    pub(crate) fn reconcile(
        &mut self,
        cluster: &str,
        memory: &Memory,
        trees: &[Tree<'_>],
        now: Millis,
    ) -> Vec<Update> {
        let mut updates = std::mem::take(&mut self.updates);
        let mut unclaimed: BTreeMap<usize, Entry> = self.entries.drain(..).enumerate().collect();
        // The latest first, so that an incident that came back follows its newest episode.
        let mut trees: Vec<_> =
            trees.iter().filter(|tree| tree.root.end.is_none() || tree.root.has_lasted()).collect();
        trees.sort_by_key(|tree| std::cmp::Reverse(tree.root.seen.first));
        let mut told = Vec::new();
        for tree in trees {
            let is_its = |entry: &Entry| match entry.incident.state {
                State::Resolved => entry.claims(&tree.root),
                _ => tree.candidates().any(|candidate| entry.claims(candidate)),
            };
            let mut own: Vec<_> = unclaimed
                .extract_if(.., |_, entry| is_its(entry))
                .map(|(_, entry)| entry)
                .collect();
            let was_told = |entry: &Entry| {
                let came_earlier = entry.incident.cause == tree.root.cause.id
                    && entry.earlier.is_some_and(|earlier| {
                        earlier.overlaps(tree.root.seen.first, tree.root.seen.last)
                    });
                came_earlier || entry.took_with_it(&tree.root)
            };
            if own.is_empty() && told.iter().chain(unclaimed.values()).any(was_told) {
                continue;
            }
            let incident = describe::incident(memory, tree);
            if incident.state != State::Pending
                && own.iter().all(|entry| entry.incident.state == State::Pending)
            {
                let before = unclaimed
                    .extract_if(.., |_, entry| entry.is_back_as(&incident, &tree.root))
                    .next();
                own.extend(before.map(|(_, mut entry)| {
                    entry.earlier = Some(
                        entry.earlier.map_or(entry.seen, |earlier| earlier.joined(entry.seen)),
                    );
                    entry
                }));
            }
            own.sort_by_key(|entry| {
                (entry.incident.state == State::Pending, entry.incident.first_seen)
            });
            let mut own = own.into_iter();
            let mut survivor = own.next().unwrap_or_else(|| self.open_entry(cluster, &incident));
            for mut other in own {
                updates.extend(match other.incident.state {
                    State::Pending => Some(Update::Withdrawn { id: other.incident.id }),
                    State::Open => other.close(
                        now,
                        ResolutionReason::Merged,
                        Some(survivor.incident.id.clone()),
                    ),
                    State::Resolved => None,
                });
            }
            updates.extend(advance(&mut survivor, tree, incident, now));
            told.push(survivor);
        }
        self.entries = told;
        for mut entry in unclaimed.into_values() {
            match entry.incident.state {
                State::Pending => updates.push(Update::Withdrawn { id: entry.incident.id }),
                // Its nodes were forgotten, or late events show that it had cleared.
                State::Open => updates.extend(entry.close(now, ResolutionReason::Quiet, None)),
                State::Resolved if entry.seen.last + FLAP_WINDOW > now => self.entries.push(entry),
                State::Resolved => {}
            }
        }
        updates
    }

    fn open_entry(&mut self, cluster: &str, incident: &Incident) -> Entry {
        self.made += 1;
        let id = describe::id(cluster, incident, self.made);
        let incident = Incident { id, cluster: cluster.to_owned(), ..Incident::default() };
        Entry {
            incident,
            tracks: BTreeSet::new(),
            symptom_tracks: BTreeSet::new(),
            seen: Stretch::untimed(0),
            nodes_told: 0,
            earlier: None,
        }
    }
}

/// Moves `entry` on to what its `tree` now shows.
fn advance(
    entry: &mut Entry,
    tree: &Tree<'_>,
    mut incident: Incident,
    now: Millis,
) -> Option<Update> {
    let (root, old) = (&tree.root, &entry.incident);
    let is_same_episode = entry.claims(root);
    entry.tracks = root.episodes.iter().map(|episode| episode.track.number).collect();
    let symptoms = tree.candidates().skip(1).flat_map(|symptom| &symptom.episodes);
    entry.symptom_tracks =
        symptoms.chain(&root.support).map(|episode| episode.track.number).collect();
    entry.seen = Stretch { count: root.count(), ..root.seen };
    if old.state == State::Resolved && incident.state != State::Open && is_same_episode {
        return None;
    }
    if let Some(earlier) = entry.earlier {
        incident.first_seen = timestamp(earlier.first);
        incident.count = incident.count.saturating_add(earlier.count);
        incident.findings.push(
            "It cleared and came back, so it stays open until it has been clear for 10 minutes."
                .to_owned(),
        );
    }
    let may_flap =
        entry.earlier.is_some() && root.end.is_some_and(|end| now < end.at + FLAP_WINDOW);
    if old.state == State::Open && (incident.state == State::Pending || may_flap) {
        (incident.state, incident.resolution) = (State::Open, None);
    }
    if old.state == State::Open && old.cause == incident.cause {
        // People were told, and what they were told of does not fade with the symptoms.
        incident.severity = incident.severity.max(old.severity);
        if incident.changes.len() < old.changes.len() {
            incident.changes.clone_from(&old.changes);
        }
    }
    entry.publish(incident)
}
