//! A cluster's unresolved incidents as they are stored, with what the engine does not know of
//! them: their pages, who has acknowledged them, and who has been told.

use std::collections::BTreeMap;
use std::sync::Arc;

use firstfault_engine::Update;
use firstfault_model::{Acknowledgement, Incident, State};
use firstfault_notify::{Config, Due, Kind, Silence, Situation};
use jiff::Timestamp;

use crate::shared::Shared;
use crate::store::{Change, Commit, Outgoing, Result, Store};

pub(super) struct Tracker(BTreeMap<String, Tracked>);

/// How much must have changed for a tick to be committed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Threshold {
    Nothing,
    /// Even an incident's count.
    Anything,
    /// An incident's state, cause, severity or nodes, or who has been told.
    News,
}

#[derive(Default)]
struct Tracked {
    incident: Incident,
    told: Vec<String>,
    /// Since the last commit.
    is_changed: bool,
    is_notable: bool,
    has_new_nodes: bool,
    has_new_state: bool,
}

impl Tracker {
    pub(super) async fn load(store: &Store, cluster: &str) -> Result<Self> {
        let mut tracker = BTreeMap::new();
        for incident in store.unresolved(cluster).await? {
            tracker.insert(incident.id.clone(), Tracked::stored(store, incident).await?);
        }
        Ok(Self(tracker))
    }

    /// What to commit for one tick, if it reaches `threshold`; lesser changes go with a later one.
    /// If a commit fails, the tracker must be loaded afresh.
    pub(super) async fn record(
        &mut self,
        shared: &Shared,
        updates: Vec<Update>,
        acknowledged: Vec<(String, Acknowledgement)>,
        threshold: Threshold,
    ) -> Result<Option<Commit>> {
        let mut commit = Commit::default();
        for update in updates {
            match update {
                Update::Changed { incident, notable } => {
                    self.change(shared, Arc::unwrap_or_clone(incident), notable).await?
                }
                Update::Withdrawn { id } => commit.withdrawn.extend(self.0.remove(&id).map(|_| id)),
            }
        }
        for (id, acknowledgement) in acknowledged {
            if let Some(tracked) = self.0.get_mut(&id) {
                tracked.incident.acknowledged = Some(acknowledgement);
                tracked.incident.revision += 1;
                tracked.is_changed = true;
            }
        }
        commit.outgoing = self.notify(shared).await?;
        let is_due = match threshold {
            Threshold::Nothing => true,
            Threshold::Anything => self.0.values().any(|tracked| tracked.is_changed),
            Threshold::News => self.0.values().any(Tracked::has_news),
        };
        if !is_due && commit.withdrawn.is_empty() && commit.outgoing.is_empty() {
            return Ok(None);
        }
        for tracked in self.0.values_mut().filter(|tracked| tracked.is_changed) {
            let Tracked { incident, told, has_new_nodes, .. } = std::mem::take(tracked);
            commit.changed.push(Change { incident: incident.clone(), has_new_nodes });
            *tracked = Tracked { incident, told, ..Tracked::default() };
        }
        self.0.retain(|_, tracked| tracked.incident.state != State::Resolved);
        Ok(Some(commit))
    }

    async fn change(
        &mut self,
        shared: &Shared,
        mut incident: Incident,
        notable: bool,
    ) -> Result<()> {
        let before = match self.0.remove(&incident.id) {
            Some(tracked) => tracked,
            // A resolved incident can come back.
            None => match shared.store.incident(&incident.id).await? {
                Some(stored) => Tracked::stored(&shared.store, stored).await?,
                None => Tracked::default(),
            },
        };
        incident.url = Some(format!("{}/incidents/{}", shared.page_url, incident.id));
        incident.revision = incident.revision.max(before.incident.revision + 1);
        incident.acknowledged = before.incident.acknowledged.clone();
        let has_new_state = incident.state != before.incident.state;
        if has_new_state {
            let Incident { id, cluster, cause, state, .. } = &incident;
            let title = firstfault_model::printable(&incident.title);
            tracing::info!(incident = id, cluster, cause, "{state}: {title}");
        }
        let is_different = (&incident.cause, incident.severity)
            != (&before.incident.cause, before.incident.severity);
        let tracked = Tracked {
            told: before.told,
            is_changed: true,
            is_notable: notable || is_different || before.is_notable,
            has_new_nodes: before.has_new_nodes || incident.nodes != before.incident.nodes,
            has_new_state: before.has_new_state || has_new_state,
            incident,
        };
        self.0.insert(tracked.incident.id.clone(), tracked);
        Ok(())
    }

    /// Asks about every incident, changed or not, so that an ended silence and a new receiver
    /// need no signal of their own.
    async fn notify(&mut self, shared: &Shared) -> Result<Vec<Outgoing>> {
        let (config, now) = (shared.notify.borrow().clone(), Timestamp::now());
        if self.0.values().all(|tracked| tracked.due(&config, &[], now).is_empty()) {
            return Ok(Vec::new());
        }
        let (silences, mut outgoing) = (shared.store.silences(now).await?, Vec::new());
        for tracked in self.0.values_mut() {
            let due = tracked.due(&config, &silences, now);
            for Due { receiver, kind } in due {
                if kind == Kind::Opened {
                    tracked.told.push(receiver.clone());
                }
                outgoing.push(Outgoing { receiver, kind, incident: tracked.incident.clone() });
            }
        }
        Ok(outgoing)
    }
}

impl Tracked {
    async fn stored(store: &Store, incident: Incident) -> Result<Self> {
        Ok(Self { told: store.told(&incident.id).await?, incident, ..Self::default() })
    }

    fn has_news(&self) -> bool {
        self.is_notable || self.has_new_nodes || self.has_new_state
    }

    fn due(&self, config: &Config, silences: &[Silence], now: Timestamp) -> Vec<Due> {
        let Self { incident, told, is_notable: notable, .. } = self;
        config.due(Situation { incident, notable: *notable, told, silences, now })
    }
}
