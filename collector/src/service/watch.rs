//! Follows incidents as they change. Each watcher reads the store at its own pace, so nothing is
//! buffered for a slow one, it misses no incident's last state, and any replica can serve it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use firstfault_model::{Incident, State};
use tokio::sync::mpsc;

use super::{Paging, Refusal, Result, Service};
use crate::access::{Caller, Clusters, Role};
use crate::filter::Filter;
use crate::{limits, store};

const RECHECK: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Update {
    Incident(Box<Incident>),
    /// The id of an incident that cleared within its hold time, or left the filter.
    Withdrawn(String),
    /// All that was unresolved at the start has been sent.
    Synced,
}

impl Service {
    /// The unresolved incidents, then [`Update::Synced`], then each change. An error ends it.
    pub(crate) fn watch(
        self: &Arc<Self>,
        caller: Caller,
        filter: Filter,
    ) -> Result<mpsc::Receiver<Result<Update>>> {
        let clusters = caller.scope(Role::Reader, filter.cluster.as_deref())?;
        let place = self.watchers.clone().try_acquire_owned().map_err(|_| {
            Refusal::Exhausted(format!(
                "there are {} watchers already; close one",
                limits::WATCHERS
            ))
        })?;
        let (updates, receiver) = mpsc::channel(1);
        let watcher = Watcher {
            service: self.clone(),
            caller,
            clusters,
            filter: Filter { states: Vec::new(), ..filter },
            shown: HashMap::new(),
            updates: updates.clone(),
        };
        let stop = self.shared.stop.clone();
        tokio::spawn(async move {
            let refusal = tokio::select! {
                Err(refusal) = watcher.run() => refusal,
                () = stop.cancelled() => store::Error::Stopped.into(),
                () = updates.closed() => return,
            };
            drop(place);
            let _ = updates.send(Err(refusal)).await;
        });
        Ok(receiver)
    }
}

struct Watcher {
    service: Arc<Service>,
    caller: Caller,
    clusters: Clusters,
    filter: Filter,
    /// For each cluster, the unresolved incidents that were sent, and their revisions.
    shown: HashMap<String, BTreeMap<String, u64>>,
    updates: mpsc::Sender<Result<Update>>,
}

impl Watcher {
    async fn run(mut self) -> Result<()> {
        let mut progress = self.service.shared.progress.subscribe();
        // Read before the listing, so that what changes during it is sent afterwards.
        let mut seen = self.service.shared.store.progress().await?;
        let mut token = Some(String::new());
        while let Some(next) = token {
            let paging = Paging { size: 0, token: next };
            let page = self.service.incidents(&self.caller, &self.filter, &paging).await?;
            for incident in page.items {
                self.show(incident).await;
            }
            token = page.next;
        }
        self.send(Update::Synced).await;

        loop {
            let latest = progress.borrow_and_update().clone();
            for (cluster, latest) in latest.iter() {
                let seen = &mut seen.entry(cluster.clone()).or_default().version;
                while *seen < latest.version && self.clusters.contains(cluster) {
                    self.service.recheck(&self.caller)?;
                    *seen = self.catch_up(cluster, *seen).await?.unwrap_or(latest.version);
                }
            }
            let _ = tokio::time::timeout(RECHECK, progress.changed()).await;
            self.service.recheck(&self.caller)?;
        }
    }

    /// Sends what changed after `version`, and returns the version reached if there is more.
    async fn catch_up(&mut self, cluster: &str, version: u64) -> Result<Option<u64>> {
        let changes = self.service.shared.store.changes(cluster, version).await?;
        let shown = self.shown.entry(cluster.to_owned()).or_default();
        let is_gone = |id: &String, _: &mut u64| {
            changes.stopped_at.is_none()
                && !changes.unresolved.contains(id)
                && !changes.changed.iter().any(|incident| incident.id == *id)
        };
        let withdrawn: Vec<_> = shown.extract_if(.., is_gone).collect();
        for incident in changes.changed {
            self.show(incident).await;
        }
        for (id, _) in withdrawn {
            self.send(Update::Withdrawn(id)).await;
        }
        Ok(changes.stopped_at)
    }

    async fn show(&mut self, incident: Incident) {
        let shown = self.shown.entry(incident.cluster.clone()).or_default();
        let before = shown.remove(&incident.id);
        let is_wanted = self.filter.concerns(&incident);
        if is_wanted && incident.state != State::Resolved {
            shown.insert(incident.id.clone(), incident.revision);
        }
        if is_wanted && before != Some(incident.revision) {
            self.send(Update::Incident(Box::new(incident))).await;
        } else if !is_wanted && before.is_some() {
            self.send(Update::Withdrawn(incident.id)).await;
        }
    }

    async fn send(&self, update: Update) {
        // If the receiver has gone, this task is about to be dropped.
        let _ = self.updates.send(Ok(update)).await;
    }
}
