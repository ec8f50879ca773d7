//! Everything seen of one fault by one component on one node.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_model::{Attributes, Event, Evidence, State, Strength};
use serde::{Deserialize, Serialize};

use crate::time::{Interval, Millis, Times};

const SAMPLES: usize = 6;
const MOST_FACTS: usize = 32;
const VALUES_PER_FACT: usize = 64;

/// The tracks of one cause on one node. They are boxed since there is usually one, and a tree makes
/// room for eleven.
pub(crate) type Tracks = BTreeMap<Box<Key>, Box<Track>>;

/// Sightings with the same key differ only in their times and details.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Key {
    pub(crate) subject: String,
    pub(crate) component: String,
    pub(crate) attributes: Attributes,
}

impl Key {
    pub(crate) fn of(event: &Event) -> Self {
        let mut attributes = event.signal.attributes.clone();
        // A probe's proof and a line's evidence are sightings of the same thing.
        attributes.strength = attributes.strength.min(Strength::Evidence);
        // So are a vague line and a clear one, which a component may log in turn.
        attributes.is_vague = false;
        let (subject, component) = (event.signal.subject.clone(), event.component.clone());
        Self { subject, component, attributes }
    }

    /// What was dialled, if anything.
    pub(crate) fn address(&self) -> Option<&str> {
        self.attributes.entity.target().map(|target| target.address.as_str())
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Track {
    /// Unique within the cluster, so that an incident can point at its tracks.
    pub(crate) number: u64,
    pub(crate) times: Times,
    /// Sightings with no time.
    pub(crate) untimed: u64,
    /// Whether it counts against the tenants' quota.
    pub(crate) is_tenants: bool,
    /// Whether its cause keeps its component from working.
    pub(crate) stops: bool,
    /// Whether any of its sightings was proof.
    pub(crate) is_proven: bool,
    /// The time of its last sighting that was not vague.
    pub(crate) last_clear: Option<Millis>,
    /// If it was made from a stored incident and not from sightings, the state that this had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rebuilt_from: Option<State>,
    /// Whether it keeps samples and facts.
    pub(crate) is_detailed: bool,
    /// The earliest and the latest lines.
    pub(crate) samples: Vec<Evidence>,
    pub(crate) facts: BTreeMap<String, BTreeSet<String>>,
}

impl Track {
    pub(crate) fn add(&mut self, event: &Event, when: Interval, most_stretches: usize) {
        if when.is_timed() {
            self.times.add(when, most_stretches);
        } else {
            self.untimed = self.untimed.saturating_add(event.count.max(1));
        }
        self.is_proven |= event.signal.attributes.strength == Strength::Proof;
        if !event.signal.attributes.is_vague {
            self.last_clear = self.last_clear.max(Some(when.last));
        }
        self.rebuilt_from = None;
        if self.is_detailed {
            self.add_sample(event);
            self.add_facts(event);
        }
    }

    pub(crate) fn forget_until(&mut self, moment: Millis) {
        self.times.forget_until(moment);
        self.untimed = 0;
        self.samples
            .retain(|sample| sample.time.is_some_and(|time| time.as_millisecond() > moment));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.times.last().is_none() && self.untimed == 0
    }

    /// Whether it may have seen values of this fact that it did not keep.
    pub(crate) fn may_lack_values_of(&self, fact: &str) -> bool {
        let mut full = self.facts.iter().filter(|(_, values)| values.len() == VALUES_PER_FACT);
        !self.is_detailed || full.any(|(name, _)| name == fact)
    }

    fn add_sample(&mut self, event: &Event) {
        let is_same = |kept: &&mut Evidence| kept.source == event.source && kept.text == event.text;
        if let Some(kept) = self.samples.iter_mut().find(is_same) {
            kept.time = kept.time.max(event.last);
            return;
        }
        let (node, text) = (event.node.clone(), event.text.clone());
        self.samples.push(Evidence { time: event.last, node, source: event.source, text });
        self.samples.sort();
        if self.samples.len() > SAMPLES {
            // From the middle, and never the only word of the kernel or a probe.
            let is_spare = |index: &usize| {
                self.samples.iter().filter(|s| s.source == self.samples[*index].source).count() > 1
            };
            let spare = (SAMPLES / 3..=SAMPLES).find(is_spare);
            self.samples.remove(spare.unwrap_or(0));
        }
    }

    fn add_facts(&mut self, event: &Event) {
        for (name, value) in &event.signal.facts {
            if let Some(values) = self.facts.get_mut(name) {
                if values.len() < VALUES_PER_FACT && !values.contains(value) {
                    values.insert(value.clone());
                }
            } else if self.facts.len() < MOST_FACTS {
                self.facts.insert(name.clone(), BTreeSet::from([value.clone()]));
            }
        }
    }
}
