//! Everything seen of one fault by one component on one node.

use std::collections::{BTreeMap, BTreeSet};

use firstfault_catalog::fact;
use firstfault_model::{Event, Evidence, Severity};
use serde::{Deserialize, Serialize};

use crate::time::{Stretch, Times};

const SAMPLES: usize = 6;
const MOST_FACTS: usize = 32;
const VALUES_PER_FACT: usize = 64;

/// Sightings with the same key differ only in their times and details.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Key {
    pub(crate) subject: String,
    /// The node that saw it.
    pub(crate) node: String,
    pub(crate) component: String,
    pub(crate) grade: Grade,
    /// The component exited.
    pub(crate) is_fatal: bool,
    /// Other causes of its family produce the same words.
    pub(crate) is_vague: bool,
    /// The severity that the sighting itself states.
    pub(crate) severity: Option<Severity>,
    /// The other end of the connection, if the fault is one of talking to another machine.
    pub(crate) peer: Option<Peer>,
    /// The node on which the line itself says that the cause lies.
    pub(crate) lies_on: Option<String>,
    /// The image that could not be pulled, and who needs it.
    pub(crate) pull: Option<(String, Need)>,
}

/// How much a sighting proves.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Grade {
    #[default]
    Strong,
    /// It repeats an earlier failure, so it proves nothing where that one was seen.
    Echo,
    /// Healthy clusters log it too.
    Weak,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Peer {
    /// What was dialled.
    Server {
        role: String,
        address: String,
        /// The error shows the server's own state, such as a closed port, not the path's.
        is_at_fault: bool,
    },
    /// Who a server complains of; empty if it does not say.
    Client(String),
}

/// Who needs an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Need {
    Workload,
    /// It has the name of a cluster component's image.
    Likely,
    /// Whatever its name, the line says that a workload's pod wants it.
    NamedWorkload,
    /// The line says that a sandbox, a system pod or kubeadm needs it.
    Cluster,
}

impl Key {
    pub(crate) fn of(event: &Event) -> Self {
        let facts = &event.signal.facts;
        let has = |name| facts.contains_key(name);
        let grade = match (has(fact::WEAK), has(fact::ECHO)) {
            (true, _) => Grade::Weak,
            (false, true) => Grade::Echo,
            (false, false) => Grade::Strong,
        };
        let severity = match facts.get(fact::SEVERITY).map(String::as_str) {
            Some("info") => Some(Severity::Info),
            _ if has(fact::FALLBACK) || has(fact::TOLERATED) => Some(Severity::Warning),
            Some("warning") => Some(Severity::Warning),
            Some("critical") => Some(Severity::Critical),
            _ => None,
        };
        let server = || {
            let address = facts.get(fact::ADDRESS).or_else(|| facts.get(fact::ENDPOINT))?.clone();
            let role = facts.get(fact::ROLE)?.clone();
            Some(Peer::Server { role, address, is_at_fault: has(fact::SERVER_AT_FAULT) })
        };
        let client =
            facts.get(fact::CLIENT).cloned().or(has(fact::CLIENT_AT_FAULT).then(String::new));
        let need = match () {
            () if has(fact::CLUSTER_NEEDS_IMAGE) || event.component == "kubeadm" => Need::Cluster,
            () if has(fact::NAMES_POD) => Need::NamedWorkload,
            () if has(fact::CLUSTER_IMAGE) => Need::Likely,
            () => Need::Workload,
        };
        Self {
            subject: event.signal.subject.clone(),
            node: event.node.clone(),
            component: event.component.clone(),
            grade,
            is_fatal: has(fact::FATAL),
            is_vague: has(fact::VAGUE),
            severity,
            peer: client.map(Peer::Client).or_else(server),
            lies_on: facts.get(fact::NODE).cloned(),
            pull: facts.get(fact::IMAGE).map(|image| (image.clone(), need)),
        }
    }

    /// What was dialled, if anything.
    pub(crate) fn address(&self) -> Option<&str> {
        match &self.peer {
            Some(Peer::Server { address, .. }) => Some(address),
            _ => None,
        }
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
    /// Whether it keeps samples and facts. In a large cluster most tracks would only repeat them.
    pub(crate) is_detailed: bool,
    /// The earliest and the latest lines.
    pub(crate) samples: Vec<Evidence>,
    pub(crate) facts: BTreeMap<String, BTreeSet<String>>,
}

impl Track {
    pub(crate) fn add(&mut self, event: &Event, when: Stretch, most_stretches: usize) {
        if when.is_timed() {
            self.times.add(when, most_stretches);
        } else {
            self.untimed = self.untimed.saturating_add(event.count.max(1));
        }
        if self.is_detailed {
            self.add_sample(event);
            self.add_facts(event);
        }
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
