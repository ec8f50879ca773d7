//! Many nodes with profiles, of which some fail.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use firstfault_catalog::signal::FILE_CHANGED;
use firstfault_engine::{Engine, Heard, Presence, Update};
use firstfault_model::{Event, Incident, Kind, Profile, Signal};

use crate::cluster::{CATALOG, at};

pub(crate) const CONFIG: &str = "/etc/containerd/config.toml";

pub(crate) fn profile(pairs: &[(&str, &str)]) -> Profile {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

pub(crate) struct Fleet {
    pub(crate) engine: Engine,
    size: usize,
    now: i64,
    /// These log the fault every five seconds.
    pub(crate) failing: Vec<usize>,
    pub(crate) incidents: BTreeMap<String, Incident>,
    /// Each incident that was news, as it then was.
    pub(crate) told: Vec<Incident>,
}

impl Fleet {
    pub(crate) fn new(profiles: impl IntoIterator<Item = Profile>) -> Self {
        let engine = Engine::new("default", Arc::clone(&CATALOG));
        let (failing, incidents, told) = Default::default();
        let mut fleet = Self { engine, size: 0, now: 0, failing, incidents, told };
        for profile in profiles {
            fleet.set_profile(fleet.size, profile);
            fleet.size += 1;
        }
        fleet
    }

    /// Workers that are all alike, and were set up a while ago.
    pub(crate) fn of_workers(size: usize) -> Self {
        let mut fleet = Self::new(vec![Self::worker("2.0.5"); size]);
        fleet.change(0..size, FILE_CHANGED, CONFIG);
        fleet.wait(900);
        fleet
    }

    pub(crate) fn worker(containerd: &str) -> Profile {
        profile(&[("role", "worker"), ("kernel", "6.1"), ("containerd", containerd)])
    }

    fn observe(&mut self, node: usize, signal: Signal, component: &str, text: &str) {
        let (node, time) = (format!("n{node}"), Some(at(self.now)));
        let (component, text) = (component.to_owned(), text.to_owned());
        let event = Event { node, component, signal, text, count: 1, ..Event::default() };
        self.engine.observe(&Event { first: time, last: time, ..event });
    }

    pub(crate) fn set_profile(&mut self, node: usize, facts: Profile) {
        self.observe(node, Signal { kind: Kind::Profile, facts, ..Signal::default() }, "", "");
    }

    pub(crate) fn change(&mut self, nodes: Range<usize>, name: &str, subject: &str) {
        let signal = Signal {
            kind: Kind::Change,
            name: name.into(),
            subject: subject.into(),
            ..Signal::default()
        };
        for node in nodes {
            self.observe(node, signal.clone(), "", &format!("{subject} was changed"));
        }
    }

    pub(crate) fn fail_once(&mut self, node: usize) {
        let (name, subject) = ("runtime.shim-crashed".to_owned(), "v1".to_owned());
        self.observe(node, Signal { name, subject, ..Signal::default() }, "containerd", "it fails");
    }

    pub(crate) fn wait(&mut self, seconds: i64) {
        for _ in 0..seconds / 5 {
            self.failing.clone().into_iter().for_each(|node| self.fail_once(node));
            self.now += 5;
            for node in (0..self.size).map(|number| format!("n{number}")) {
                let (at, presence) = (at(self.now), Presence::Current);
                self.engine.heard(&Heard { node: &node, at, presence, dropped: 0, addresses: &[] });
            }
            self.tick();
        }
    }

    /// Ends every incident by hand, and forgets them.
    pub(crate) fn start_again(&mut self) {
        self.incidents.keys().for_each(|id| _ = self.engine.resolve(id, at(self.now)));
        self.tick();
        self.incidents.clear();
    }

    pub(crate) fn tick(&mut self) {
        for update in self.engine.tick(at(self.now)) {
            match update {
                Update::Withdrawn { id } => drop(self.incidents.remove(&id)),
                Update::Changed { incident, notable } => {
                    self.told.extend(notable.then(|| (*incident).clone()));
                    self.incidents.insert(incident.id.clone(), (*incident).clone());
                }
            }
        }
    }

    /// The incident that began last.
    pub(crate) fn latest(&self) -> &Incident {
        self.incidents.values().max_by_key(|it| it.first_seen).expect("an incident")
    }
}
