//! Whether the collector can do its job.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// How long a failure counts, and how long a success does.
const MEMORY: Duration = Duration::from_secs(5);
const LOG_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Readiness(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    answered: Option<Instant>,
    failure: Option<(Instant, String)>,
    logged: Option<Instant>,
}

impl Readiness {
    /// The database answered. It may still refuse writes, so a recent failure stands.
    pub(crate) fn answered(&self) {
        let mut recent = self.recent();
        recent.answered = Some(Instant::now());
        if recent.failure.take_if(|(at, _)| at.elapsed() >= MEMORY).is_some() {
            recent.logged = None;
            tracing::info!("the database works again");
        }
    }

    pub(crate) fn failed(&self, reason: String) {
        let mut recent = self.recent();
        if recent.logged.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            recent.logged = Some(Instant::now());
            tracing::error!("{reason} (agents keep their events meanwhile)");
        }
        recent.failure = Some((Instant::now(), reason));
    }

    /// Why it is not ready, if it is not.
    pub(crate) fn problem(&self) -> Option<String> {
        let recent = self.recent();
        match (&recent.failure, recent.answered) {
            (Some((_, reason)), _) => Some(reason.clone()),
            (None, Some(at)) if at.elapsed() < MEMORY => None,
            (None, _) => Some("the database has not answered".into()),
        }
    }

    fn recent(&self) -> MutexGuard<'_, Recent> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
