//! Sends what the store's outbox holds: at least once, and in order for each incident and receiver.
//!
//! Each receiver has a task of its own, so a dead one delays no other. All state that matters is
//! in the store, so a restart or another replica carries on where this one stopped.

mod heartbeat;
mod retry;
mod sender;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use firstfault_notify::Config;
use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::sender::Sender;
use crate::shared::Shared;

/// How long attempts under way may take at a stop. One that is cut off is made again.
const DRAIN: Duration = Duration::from_secs(2);
/// How long a row waits for a receiver that is not configured here: another replica may know it.
const ORPHAN_AGE: Duration = Duration::from_secs(3600);
const ORPHAN_CHECK: Duration = Duration::from_secs(300);

/// Sends notifications and heartbeats until the collector stops.
pub(crate) async fn run(shared: Arc<Shared>) {
    let (mut config, stop) = (shared.notify.clone(), &shared.stop);
    let mut tasks = JoinSet::new();
    let beats = heartbeat::run(shared.clone());
    tasks.spawn(stop.clone().run_until_cancelled_owned(beats).map(drop));
    // A sender outlives its receiver's removal, so that a name never has two.
    let mut started = HashSet::new();
    while !stop.is_cancelled() {
        let current = config.borrow_and_update().clone();
        let names: Vec<_> = current.receivers().iter().map(|r| r.name().to_owned()).collect();
        for name in names.iter().filter(|&name| started.insert(name.clone())) {
            tasks.spawn(Sender::new(shared.clone(), name).run());
        }
        let rest = async {
            fail_orphans(&shared, names).await;
            pause(&mut config, ORPHAN_CHECK).await;
        };
        stop.run_until_cancelled(rest).await;
    }
    let _ = tokio::time::timeout(DRAIN, tasks.join_all()).await;
}

async fn fail_orphans(shared: &Shared, known: Vec<String>) {
    let before = Timestamp::now().checked_sub(ORPHAN_AGE).unwrap_or(Timestamp::MIN);
    match shared.store.fail_orphans(known, before).await {
        Ok(0) => {}
        Ok(count) => {
            shared.counters.notifications_failed.add(count);
            tracing::warn!(count, "gave up on notifications to removed receivers");
        }
        Err(error) => shared.store_failed(&error),
    }
}

/// Sleeps for `time`, or until the configuration changes.
async fn pause(config: &mut watch::Receiver<Arc<Config>>, time: Duration) {
    tokio::select! {
        () = tokio::time::sleep(time) => {}
        Ok(()) = config.changed() => {}
    }
}
