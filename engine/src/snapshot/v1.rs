//! Version 1 of the snapshot, and its migration.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use firstfault_catalog::signal::SILENT;
use firstfault_catalog::{Catalog, Cause};
use firstfault_model::{
    Attributes, Entity, Form, Image, ImageUser, Incident, Role, Severity, Strength, Target, Trust,
};
use serde::Deserialize;

use crate::ledger::{self, Told};
use crate::memory::{self, Held, Presence, Site, Track};
use crate::time::{Interval, Millis, Times};

#[derive(Deserialize)]
pub(super) struct Snapshot {
    cluster: String,
    memory: Memory,
    ledger: Ledger,
    listening_since: Millis,
}

#[derive(Deserialize)]
struct Memory {
    faults: BTreeMap<String, Vec<(Key, Track)>>,
    /// By name, subject and node.
    marks: BTreeMap<String, BTreeMap<String, BTreeMap<Arc<str>, Times>>>,
    nodes: BTreeMap<Arc<str>, Node>,
    tracks_made: u64,
}

#[derive(Deserialize)]
struct Key {
    subject: String,
    node: Arc<str>,
    component: String,
    grade: Grade,
    is_fatal: bool,
    is_vague: bool,
    severity: Option<Severity>,
    peer: Option<Peer>,
    lies_on: Option<String>,
    pull: Option<(String, Need)>,
}

#[derive(Deserialize)]
enum Grade {
    Strong,
    Echo,
    Weak,
}

#[derive(Deserialize)]
enum Peer {
    Server { role: String, address: String, is_at_fault: bool },
    Client(String),
}

#[derive(Clone, Copy, Deserialize)]
enum Need {
    Workload,
    Likely,
    NamedWorkload,
    Cluster,
}

#[derive(Deserialize)]
struct Node {
    heard: Millis,
    presence: Presence,
    silent_since: Option<Millis>,
    seen_until: Option<Millis>,
    is_whole: bool,
    blind_until: Millis,
    addresses: BTreeSet<String>,
    components: BTreeSet<String>,
    changes: BTreeMap<String, Times>,
    losses: Times,
}

#[derive(Deserialize)]
struct Ledger {
    entries: Vec<Entry>,
    made: u64,
}

#[derive(Deserialize)]
struct Entry {
    incident: Incident,
    tracks: BTreeSet<u64>,
    seen: Interval,
    #[serde(default)]
    symptom_tracks: BTreeSet<u64>,
    earlier: Option<Interval>,
}

impl Snapshot {
    pub(super) fn migrate(self, catalog: &Catalog) -> super::Snapshot {
        let mut new = super::Snapshot::new(&self.cluster);
        (new.listening_since, new.ledger.made) = (self.listening_since, self.ledger.made);
        let (Memory { faults, marks, nodes, tracks_made }, memory) = (self.memory, &mut new.memory);
        memory.tracks_made = tracks_made;
        memory.nodes = nodes.into_iter().map(|(name, node)| (name, node.migrate())).collect();
        for (name, subjects) in &marks {
            for (subject, nodes) in subjects {
                for (node, times) in nodes {
                    times
                        .stretches()
                        .iter()
                        .for_each(|when| memory.mark(name, subject, node, *when));
                }
            }
        }
        // The site of each track, and its number if it was joined to another.
        let mut places = BTreeMap::new();
        for (cause, tracks) in faults {
            let (meaning, cause) = (catalog.cause(&cause), Arc::<str>::from(cause));
            for (key, track) in tracks {
                let site = Site { cause: Arc::clone(&cause), node: Arc::clone(&key.node) };
                let Some(node) = memory.nodes.get_mut(&site.node) else { continue };
                let last_clear = track.times.last().filter(|_| !key.is_vague);
                let (number, key) = (track.number, key.migrate(meaning));
                let is_tenants = key.attributes.trust == Trust::Tenant;
                let tracks = node.faults.entry(Arc::clone(&cause)).or_default();
                let kept = tracks.entry(Box::new(key)).and_modify(|kept| {
                    let stretches = track.times.stretches().iter();
                    stretches.for_each(|when| kept.times.add(*when, memory.most_stretches));
                    kept.last_clear = kept.last_clear.max(last_clear);
                });
                let kept = kept.or_insert(Box::new(Track { is_tenants, last_clear, ..track }));
                places.insert(number, (site, kept.number));
            }
        }
        let place = |tracks: &BTreeSet<u64>| {
            tracks.iter().filter_map(|number| places.get(number)).cloned().unzip()
        };
        for Entry { incident, tracks, seen, symptom_tracks, earlier } in self.ledger.entries {
            let ((sites, tracks), (symptom_sites, symptom_tracks)) =
                (place(&tracks), place(&symptom_tracks));
            let (told, earlier_nodes) = (Told::of_stored(&incident), BTreeSet::new());
            let entry = ledger::Entry {
                incident: incident.into(),
                sites,
                tracks,
                seen,
                symptom_sites,
                symptom_tracks,
                earlier,
                earlier_nodes,
                told,
            };
            if !entry.sites.is_empty() {
                new.ledger.insert(entry);
            }
        }
        new
    }
}

impl Key {
    fn migrate(self, cause: Option<&Cause>) -> memory::Key {
        let peer = self.peer.and_then(|peer| match peer {
            Peer::Client(address) => Some(Entity::Client(address)),
            Peer::Server { role, address, is_at_fault } => {
                let target = Target { role: Role::named(&role)?, address };
                Some(if is_at_fault { Entity::Endpoint(target) } else { Entity::Path(target) })
            }
        });
        let resource =
            cause.and_then(Cause::resource).map(|name| Entity::Resource(name.to_owned()));
        let image = self.pull.map(|(reference, need)| {
            let user = match need {
                Need::Workload => ImageUser::Unstated,
                Need::Likely => ImageUser::Lookalike,
                Need::NamedWorkload => ImageUser::Workload,
                Need::Cluster => ImageUser::Cluster,
            };
            Image { reference, user }
        });
        let is_tenants = cause.is_some_and(|cause| cause.traits.about_images)
            && image.as_ref().is_some_and(|image| image.user != ImageUser::Cluster)
            && self.severity != Some(Severity::Warning);
        let is_state = cause.is_some_and(|cause| cause.id == SILENT.cause);
        let attributes = Attributes {
            entity: self.lies_on.map(Entity::Node).or(resource).or(peer).unwrap_or_default(),
            form: if is_state { Form::State } else { Form::Sighting },
            trust: if is_tenants { Trust::Tenant } else { Trust::Host },
            strength: match self.grade {
                Grade::Strong => Strength::Evidence,
                Grade::Echo => Strength::Echo,
                Grade::Weak => Strength::Hint,
            },
            severity: self.severity,
            is_fatal: self.is_fatal,
            image,
            ..Attributes::default()
        };
        memory::Key { subject: self.subject, component: self.component, attributes }
    }
}

impl Node {
    fn migrate(self) -> memory::Node {
        memory::Node {
            heard: self.heard,
            presence: self.presence,
            is_silent: self.silent_since == Some(self.heard),
            seen_until: self.seen_until,
            is_whole: self.is_whole,
            blind_until: self.blind_until,
            addresses: self
                .addresses
                .into_iter()
                .map(|address| (address, vec![Held::ALWAYS]))
                .collect(),
            servers: self.components,
            changes: self.changes,
            losses: self.losses,
            ..memory::Node::default()
        }
    }
}
