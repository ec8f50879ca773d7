//! Gives incidents ids that last while their roots change, and says what people must be told.
//!
//! `docs/architecture.md` lists the laws that it keeps, and `tests/it/laws.rs` holds it to them.

mod assign;
mod entry;

use std::collections::BTreeSet;
use std::sync::Arc;

use firstfault_model::{Incident, ResolutionReason, State};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::assign::{Assignment, RegionEntries};
pub(crate) use self::entry::{Entry, Told};
use crate::describe;
use crate::graph::Tree;
use crate::index::MultiMap;
use crate::memory::{Memory, Site};
use crate::time::{MINUTE, Millis};

/// A fault that comes back within this time is the same incident. It must then stay away for as
/// long to be resolved again, so that one that flaps is not told over and over.
pub(crate) const FLAP_WINDOW: Millis = 10 * MINUTE;

/// What a tick changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Update {
    /// An incident is new or different. One that flaps goes from resolved back to open.
    Changed {
        /// As it is now.
        incident: Arc<Incident>,
        /// A person who knows of it must hear: it has a new root, is worse, lies on new nodes,
        /// or turns out to follow a rollout.
        notable: bool,
    },
    /// A pending incident cleared within its hold time, or turned out to be a symptom.
    Withdrawn {
        /// Its id.
        id: String,
    },
}

/// The incidents that are live, or whose faults are still remembered.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ledger {
    /// By id. None while it is [taken out](Self::take_entries).
    entries: HashMap<String, Option<Box<Entry>>>,
    /// How many ids have been given out.
    pub(crate) made: u64,
    /// The ids of the entries whose root or symptoms have each site.
    #[serde(skip)]
    by_site: MultiMap<Site, String>,
}

/// What came of bringing a region's entries up to date.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) updates: Vec<Update>,
    /// When sites must be looked at again.
    pub(crate) deadlines: Vec<(Millis, Site)>,
}

impl Ledger {
    /// Builds what is not saved. Gives the sites of all its entries.
    pub(crate) fn open(&mut self) -> Vec<Site> {
        let entries = std::mem::take(&mut self.entries).into_values().flatten();
        entries.for_each(|entry| self.insert(*entry));
        self.entries.values().flatten().flat_map(|entry| &entry.sites).cloned().collect()
    }

    pub(crate) fn insert(&mut self, entry: Entry) {
        self.index(&entry);
        self.put_back(Box::new(entry));
    }

    fn index(&mut self, entry: &Entry) {
        for site in entry.all_sites() {
            self.by_site.insert(site.clone(), entry.incident.id.clone());
        }
    }

    fn unindex(&mut self, entry: &Entry) {
        entry.all_sites().for_each(|site| self.by_site.remove(site, &entry.incident.id));
    }

    fn put_back(&mut self, entry: Box<Entry>) {
        match self.entries.get_mut(&entry.incident.id) {
            Some(place) => *place = Some(entry),
            None => _ = self.entries.insert(entry.incident.id.clone(), Some(entry)),
        }
    }

    /// Forgets an entry that was taken out.
    fn remove(&mut self, entry: &Entry) {
        self.unindex(entry);
        self.entries.remove(&entry.incident.id);
    }

    /// Resolves the live incident `id` by hand, and forgets the sightings behind it.
    pub(crate) fn resolve(&mut self, id: &str, memory: &mut Memory, now: Millis) -> Option<Update> {
        let entry = self.entries.get_mut(id)?.take_if(|it| it.incident.state != State::Resolved)?;
        self.remove(&entry);
        let is_its = |track| entry.tracks.contains(&track) || entry.symptom_tracks.contains(&track);
        for site in entry.all_sites() {
            memory.forget_sightings(site, |track| is_its(track).then_some(Millis::MAX));
        }
        entry.close(ResolutionReason::Manual, None, now)
    }

    /// The entries whose root or symptoms are at `site`.
    pub(crate) fn entries_at(&self, site: &Site) -> impl Iterator<Item = &Entry> {
        self.by_site.get(site).filter_map(|id| self.entries.get(id)?.as_deref())
    }

    /// Takes out the entries of `region`, until they are [reconciled](Self::reconcile).
    pub(crate) fn take_entries(&mut self, region: &[Site]) -> RegionEntries {
        let ids = region.iter().flat_map(|site| self.by_site.get(site));
        let mut taken: Vec<_> = ids.filter_map(|id| self.entries.get_mut(id)?.take()).collect();
        taken.sort_by(|a, b| a.incident.id.cmp(&b.incident.id));
        RegionEntries::new(taken)
    }

    /// Brings the incidents of `taken` into line with the `trees` of its region.
    pub(crate) fn reconcile(
        &mut self,
        cluster: &str,
        memory: &Memory,
        taken: RegionEntries,
        trees: &[Tree<'_>],
        now: Millis,
    ) -> Outcome {
        let (assignments, unclaimed) = taken.assign(memory, trees);
        let mut outcome = Outcome::default();
        for Assignment { tree, incident, entries } in assignments {
            let mut entries = entries.into_iter();
            let mut survivor = entries.next().unwrap_or_else(|| self.new_entry(cluster, &incident));
            let has_absorbed =
                entries.as_slice().iter().any(|other| other.incident.state == State::Open);
            self.move_to(&mut survivor, tree);
            // The survivor is told first, so that no one hears of a merge into what they don't know.
            outcome.updates.extend(survivor.advance(memory, tree, incident, has_absorbed, now));
            for other in entries {
                self.remove(&other);
                let into = Some(survivor.incident.id.clone());
                outcome.updates.extend(other.end(ResolutionReason::Merged, into, now));
            }
            let site = tree.root.episodes[0].site;
            outcome.deadlines.extend(survivor.deadlines(&tree.root).map(|at| (at, site.clone())));
            self.put_back(survivor);
        }
        for entry in unclaimed {
            let may_return_until = entry.seen.last + FLAP_WINDOW;
            if entry.incident.state == State::Resolved && now < may_return_until {
                outcome
                    .deadlines
                    .extend(entry.sites.first().map(|site| (may_return_until, site.clone())));
                self.put_back(entry);
                continue;
            }
            self.remove(&entry);
            if entry.sites.iter().all(|site| memory.nodes.contains_key(&site.node)) {
                // Late news shows that it had cleared before it lasted.
                outcome.updates.extend(entry.end(ResolutionReason::Quiet, None, now));
            } else {
                outcome.updates.extend(entry.end(ResolutionReason::Forgotten, None, now));
            }
        }
        outcome
    }

    /// Gives `entry` the sites of `tree`, which are most often those that it has.
    fn move_to(&mut self, entry: &mut Entry, tree: &Tree<'_>) {
        let sites = tree.root.episodes.iter().map(|episode| episode.site).collect();
        let symptom_sites = tree.lesser_episodes().map(|episode| episode.site).collect();
        let is_same =
            |old: &BTreeSet<Site>, new: &BTreeSet<&Site>| old.iter().eq(new.iter().copied());
        if !is_same(&entry.sites, &sites) || !is_same(&entry.symptom_sites, &symptom_sites) {
            self.unindex(entry);
            entry.sites = sites.into_iter().cloned().collect();
            entry.symptom_sites = symptom_sites.into_iter().cloned().collect();
            self.index(entry);
        }
    }

    fn new_entry(&mut self, cluster: &str, incident: &Incident) -> Box<Entry> {
        self.made += 1;
        let id = describe::id(cluster, incident, self.made);
        Box::new(Entry {
            incident: Incident { id, cluster: cluster.to_owned(), ..Incident::default() }.into(),
            ..Entry::default()
        })
    }
}
