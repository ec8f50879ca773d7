//! Two chores: following what other replicas commit, and keeping the tables bounded.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::rules::Rules;
use crate::shared::Shared;
use crate::store::{Result, Retention};

const MONITOR_INTERVAL: Duration = Duration::from_millis(500);
const PRUNE_INTERVAL: Duration = Duration::from_secs(600);

pub(crate) async fn monitor(shared: Arc<Shared>) {
    loop {
        if let Err(error) = refresh(&shared).await {
            shared.store_failed(&error);
        }
        let _ = tokio::time::timeout(MONITOR_INTERVAL, shared.store_changed.notified()).await;
        // However many clusters commit, the store is asked at most 20 times a second.
        tokio::time::sleep(MONITOR_INTERVAL / 10).await;
    }
}

/// Publishes the stored rules and every cluster's progress.
pub(crate) async fn refresh(shared: &Shared) -> Result<()> {
    let current = shared.rules.borrow().clone();
    if let Some(stored) = shared.store.rules_unless(&current.stored.version).await? {
        let rules = current.clone().with_stored(stored.clone()).await.unwrap_or_else(|error| {
            tracing::error!(
                "keeping the old rules, as the stored ones are not valid here: {error}"
            );
            let mut rules = Rules::clone(&current);
            rules.stored = stored;
            rules
        });
        shared.rules.send_replace(Arc::new(rules));
    }
    let progress = shared.store.progress().await?;
    if **shared.progress.borrow() != progress {
        shared.progress.send_replace(Arc::new(progress));
    }
    shared.readiness.answered();
    Ok(())
}

pub(crate) async fn prune(shared: Arc<Shared>, retention: Retention) {
    loop {
        match shared.store.prune(retention, Timestamp::now()).await {
            Ok(0) => {}
            Ok(removed) => {
                shared.counters.pruned_incidents.add(removed);
                tracing::info!("removed the {removed} oldest resolved incidents");
            }
            Err(error) => shared.store_failed(&error),
        }
        // Jitter keeps replicas from pruning at once, each for the same excess.
        tokio::time::sleep(PRUNE_INTERVAL.mul_f64(0.5 + fastrand::f64())).await;
    }
}
