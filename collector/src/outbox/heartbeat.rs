//! Tells a dead man's switch that the collector is alive.

use std::sync::Arc;
use std::time::Duration;

use firstfault_notify::{Heartbeat, Verdict};

use super::pause;
use crate::shared::Shared;

/// A missed beat is made up for soon, so that one lost packet pages no one.
const RETRY: Duration = Duration::from_secs(5);

pub(super) async fn run(shared: Arc<Shared>) {
    let (mut config, mut was_well) = (shared.notify.clone(), true);
    loop {
        let current = config.borrow_and_update().clone();
        let Some(heartbeat) = current.heartbeat() else {
            pause(&mut config, Duration::MAX).await;
            continue;
        };
        let outcome = beat(&shared, heartbeat).await;
        match &outcome {
            Err(reason) if was_well => tracing::warn!(%reason, "the heartbeat is not being sent"),
            Ok(()) if !was_well => tracing::info!("the heartbeat is being sent again"),
            _ => {}
        }
        was_well = outcome.is_ok();
        let wait = if was_well { heartbeat.interval() } else { heartbeat.interval().min(RETRY) };
        pause(&mut config, wait).await;
    }
}

async fn beat(shared: &Shared, heartbeat: &Heartbeat) -> Result<(), String> {
    // Without its database a collector can report nothing, which is as bad as being dead.
    if let Some(problem) = shared.readiness.problem() {
        return Err(problem);
    }
    let attempt = heartbeat.beat().await;
    if attempt.verdict == Verdict::Delivered { Ok(()) } else { Err(attempt.answer) }
}
