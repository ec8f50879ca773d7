//! Tasks that must run for as long as the agent does, and work that may never return.

use std::sync::{Arc, OnceLock};

use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

/// A background task has ended, so the agent no longer does all of its job.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the agent's {task} has stopped: {reason}")]
pub struct TaskError {
    task: &'static str,
    reason: String,
}

/// A task that is expected never to end. Dropping this stops it.
pub struct Background {
    ended: Arc<OnceLock<TaskError>>,
    _supervisor: AbortOnDropHandle<()>,
}

impl Background {
    /// `task` is its name in messages.
    pub fn spawn(task: &'static str, work: impl Future<Output = ()> + Send + 'static) -> Self {
        let work = AbortOnDropHandle::new(tokio::spawn(work));
        let ended = Arc::new(OnceLock::new());
        let slot = Arc::clone(&ended);
        let supervisor = tokio::spawn(async move {
            let reason = work.await.map_or_else(|error| error.to_string(), |()| "it ended".into());
            slot.get_or_init(|| TaskError { task, reason });
        });
        Self { ended, _supervisor: AbortOnDropHandle::new(supervisor) }
    }

    /// Fails once the task has returned or panicked.
    pub fn check(&self) -> Result<(), TaskError> {
        self.ended.get().cloned().map_or(Ok(()), Err)
    }
}

/// Runs `work` on a thread that nothing waits for at exit, since it may be stuck on a hung mount.
/// The answer is an error if no thread can be started, or if `work` panics.
pub(crate) fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> oneshot::Receiver<T> {
    let (sender, answer) = oneshot::channel();
    _ = std::thread::Builder::new().spawn(move || _ = sender.send(work()));
    answer
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_return_and_a_panic_are_both_errors() {
        let running = Background::spawn("first", std::future::pending());
        let returned = Background::spawn("second", async {});
        let panicked = Background::spawn("third", async { panic!("no threads") });
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(running.check().is_ok());
        let said = |task: Background| task.check().unwrap_err().to_string();
        assert_eq!(said(returned), "the agent's second has stopped: it ended");
        assert!(said(panicked).contains("no threads"));
    }
}
