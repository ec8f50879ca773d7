//! What has been seen, and when. Adding to it does not depend on the order of events.

use std::collections::BTreeMap;

use firstfault_catalog::{Catalog, Cause, fact, registry_of_image, split_port};
use firstfault_model::{Event, Kind};
use serde::{Deserialize, Serialize};

use crate::nodes::{Node, is_loopback};
use crate::time::{Millis, Stretch, Times};
use crate::track::{Key, Track};

/// The subject of the sightings of a cause that came after its limit of subjects.
const MANY_SUBJECTS: &str = "(many)";
/// After a registry, the name of its images that came after its limit of tracks.
pub(crate) const MANY_IMAGES: &str = "/(many)";
/// The catalog's name for a line that shows a node's own address.
const LISTENING: &str = "listening";

const MOST_CAUSES: usize = 1000;
const MOST_NODES: usize = 20_000;
const SUBJECTS_PER_CAUSE: usize = 200;
const TRACKS_PER_CAUSE_AND_NODE: usize = 400;
const DETAILED_TRACKS_PER_SUBJECT: usize = 40;
/// Past this, a registry's images share a track on each node, so an outage costs nodes + images.
const TRACKS_PER_REGISTRY: usize = 500;
const SUBJECTS_PER_SUCCESS: usize = 5000;
const MOST_IMAGES: usize = 4000;
const MOST_SUCCESS_NAMES: usize = 200;
const CHANGES_PER_NODE: usize = 100;
const NAMES_PER_NODE: usize = 64;

/// When each node saw one thing.
pub(crate) type ByNode = BTreeMap<String, Times>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    /// By cause.
    pub(crate) faults: BTreeMap<String, Faults>,
    /// Successes, and components starting and stopping: by name, then subject.
    marks: BTreeMap<String, BTreeMap<String, ByNode>>,
    pub(crate) nodes: BTreeMap<String, Node>,
    /// How many separate stretches of time are kept of each thing.
    most_stretches: usize,
    tracks_made: u64,
}

/// The tracks of one cause.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<(Key, Track)>")]
pub(crate) struct Faults {
    pub(crate) tracks: BTreeMap<Key, Track>,
    census: Census,
}

/// How many tracks of a cause each subject and each node has.
#[derive(Debug, Default)]
struct Census {
    by_subject: BTreeMap<String, usize>,
    by_node: BTreeMap<String, usize>,
}

impl Memory {
    pub(crate) fn new(most_stretches: usize) -> Self {
        Self { most_stretches, ..Self::default() }
    }

    pub(crate) fn add(&mut self, event: &Event) {
        let when = match (event.first.or(event.last), event.last.or(event.first)) {
            (Some(first), Some(last)) => {
                let (first, last) = (first.as_millisecond(), last.as_millisecond());
                Stretch { first: first.min(last), last, count: event.count }
            }
            _ => Stretch::untimed(event.count),
        };
        let most_stretches = self.most_stretches;
        let Some(node) = self.node(&event.node) else { return };
        if node.components.len() < NAMES_PER_NODE && !node.components.contains(&event.component) {
            node.components.insert(event.component.clone());
        }
        let signal = &event.signal;
        match signal.kind {
            Kind::Fault => self.add_fault(event, when),
            Kind::Success if signal.name == LISTENING => {
                if node.addresses.len() < NAMES_PER_NODE && !is_loopback(&signal.subject) {
                    node.addresses.insert(split_port(&signal.subject).0.to_owned());
                }
            }
            Kind::Success | Kind::Change if !when.is_timed() => {}
            Kind::Success => {
                let aliases = [fact::ENDPOINT, fact::IMAGE].map(|name| signal.facts.get(name));
                let aliases =
                    aliases.into_iter().flatten().filter(|alias| **alias != signal.subject);
                for subject in aliases.chain([&signal.subject]) {
                    self.mark(&signal.name, subject, &event.node, when);
                }
            }
            Kind::Change => {
                if let Some(times) = entry(&mut node.changes, &event.text, CHANGES_PER_NODE) {
                    times.add(when, most_stretches);
                }
                self.mark(&signal.name, &signal.subject, &event.node, when);
            }
            Kind::Activity => {}
        }
    }

    pub(crate) fn node(&mut self, name: &str) -> Option<&mut Node> {
        entry(&mut self.nodes, name, MOST_NODES)
    }

    pub(crate) fn mark(&mut self, name: &str, subject: &str, node: &str, when: Stretch) {
        // Images come without end, and must leave room for their registries.
        let most_subjects = if is_image(subject) { MOST_IMAGES } else { SUBJECTS_PER_SUCCESS };
        let times = entry(&mut self.marks, name, MOST_SUCCESS_NAMES)
            .and_then(|subjects| entry(subjects, subject, most_subjects))
            .and_then(|nodes| entry(nodes, node, MOST_NODES));
        if let Some(times) = times {
            times.add(when, self.most_stretches);
        }
    }

    /// When each node saw the success or change `name` about `subject`.
    pub(crate) fn marks(&self, name: &str, subject: &str) -> Option<&ByNode> {
        self.marks.get(name)?.get(subject)
    }

    /// The same, for each subject.
    pub(crate) fn marks_by_subject(&self, name: &str) -> impl Iterator<Item = (&String, &ByNode)> {
        self.marks.get(name).into_iter().flatten()
    }

    /// Stand-ins for the causes that were seen and that `catalog` lacks.
    pub(crate) fn unlisted_causes(&self, catalog: &Catalog) -> Vec<Cause> {
        let unlisted = self.faults.keys().filter(|id| catalog.cause(id).is_none());
        unlisted.map(|id| Cause::unlisted(id)).collect()
    }

    fn add_fault(&mut self, event: &Event, when: Stretch) {
        let Some(Faults { tracks, census }) =
            entry(&mut self.faults, &event.signal.name, MOST_CAUSES)
        else {
            return;
        };
        let mut key = Key::of(event);
        if let Some(track) = tracks.get_mut(&key) {
            return track.add(event, when, self.most_stretches);
        }
        if let Some((image, _)) = &mut key.pull
            && *image != key.subject
            && census.by_subject.get(&key.subject) >= Some(&TRACKS_PER_REGISTRY)
        {
            *image = [registry_of_image(image), MANY_IMAGES].concat();
            if let Some(track) = tracks.get_mut(&key) {
                return track.add(event, when, self.most_stretches);
            }
        }
        if !census.has_room_for(&key) {
            // Only the details go. The sighting still counts.
            key = Key { peer: None, lies_on: None, pull: None, component: String::new(), ..key };
            if !census.by_subject.contains_key(&key.subject) {
                key.subject = MANY_SUBJECTS.to_owned();
            }
        }
        let track = tracks.entry(key).or_insert_with_key(|key| {
            self.tracks_made += 1;
            let is_detailed = census.count(key) <= DETAILED_TRACKS_PER_SUBJECT;
            Track { number: self.tracks_made, is_detailed, ..Track::default() }
        });
        track.add(event, when, self.most_stretches);
    }

    /// Forgets each track's sightings up to the moment that `cutoff` gives for its number.
    pub(crate) fn forget_sightings(&mut self, cutoff: impl Fn(u64) -> Option<Millis>) {
        for track in self.faults.values_mut().flat_map(|faults| faults.tracks.values_mut()) {
            if let Some(moment) = cutoff(track.number) {
                track.times.forget_until(moment);
                track.untimed = 0;
                track
                    .samples
                    .retain(|sample| sample.time.is_some_and(|t| t.as_millisecond() > moment));
            }
        }
        self.retain_tracks(|_, track| track.times.last().is_some() || track.untimed > 0);
    }

    /// Forgets successes and changes up to `moment`, but for each success's last since `expiry`.
    pub(crate) fn forget_marks(&mut self, moment: Millis, expiry: Millis) {
        let keeps = |times: &mut Times, expiry: Millis| {
            times
                .forget_until(times.last().map_or(moment, |last| moment.min(last - 1)).max(expiry));
            times.last().is_some()
        };
        for subjects in self.marks.values_mut() {
            let is_crowded = subjects.len() > MOST_IMAGES * 3 / 4;
            subjects.retain(|subject, nodes| {
                let expiry = if is_crowded && is_image(subject) { moment } else { expiry };
                nodes.retain(|_, times| keeps(times, expiry));
                !nodes.is_empty()
            });
        }
        for node in self.nodes.values_mut() {
            node.losses.forget_until(moment);
            node.changes.retain(|_, times| {
                times.forget_until(moment);
                times.last().is_some()
            });
        }
    }

    pub(crate) fn forget_node(&mut self, name: &str) -> bool {
        self.retain_tracks(|key, _| key.node != name);
        for nodes in self.marks.values_mut().flat_map(BTreeMap::values_mut) {
            nodes.remove(name);
        }
        self.nodes.remove(name).is_some()
    }

    fn retain_tracks(&mut self, keep: impl Fn(&Key, &Track) -> bool) {
        for faults in self.faults.values_mut() {
            if !faults.tracks.iter().all(|(key, track)| keep(key, track)) {
                let tracks = std::mem::take(&mut faults.tracks).into_iter();
                *faults = tracks.filter(|(key, track)| keep(key, track)).collect::<Vec<_>>().into();
            }
        }
        self.faults.retain(|_, faults| !faults.tracks.is_empty());
    }
}

impl Census {
    fn has_room_for(&self, key: &Key) -> bool {
        (self.by_subject.len() < SUBJECTS_PER_CAUSE || self.by_subject.contains_key(&key.subject))
            && self.by_node.get(&key.node).is_none_or(|count| *count < TRACKS_PER_CAUSE_AND_NODE)
    }

    /// Counts a new track, and says how many its subject now has.
    fn count(&mut self, key: &Key) -> usize {
        *self.by_node.entry(key.node.clone()).or_default() += 1;
        let of_subject = self.by_subject.entry(key.subject.clone()).or_default();
        *of_subject += 1;
        *of_subject
    }
}

impl From<Vec<(Key, Track)>> for Faults {
    fn from(tracks: Vec<(Key, Track)>) -> Self {
        let mut census = Census::default();
        for (key, _) in &tracks {
            census.count(key);
        }
        Self { tracks: tracks.into_iter().collect(), census }
    }
}

impl Serialize for Faults {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_seq(&self.tracks)
    }
}

fn is_image(subject: &str) -> bool {
    subject.contains('/')
}

/// The entry for `name`, made if there is room for it.
fn entry<'m, T: Default>(
    map: &'m mut BTreeMap<String, T>,
    name: &str,
    limit: usize,
) -> Option<&'m mut T> {
    if map.len() < limit && !map.contains_key(name) {
        map.insert(name.to_owned(), T::default());
    }
    map.get_mut(name)
}
