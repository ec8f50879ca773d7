//! What the long-running commands share: a runtime, a data folder, and being told to stop.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};

/// Runs `work` with no thread but this one, which is all that a node's agent needs.
pub(crate) fn on_one_thread<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    finish(Builder::new_current_thread().enable_all().build(), work)
}

/// Runs `work` with a thread for each core.
pub(crate) fn on_all_cores<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    finish(Runtime::new(), work)
}

fn finish<T>(
    runtime: std::io::Result<Runtime>,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let runtime = runtime.context("cannot start threads")?;
    let outcome = runtime.block_on(work);
    // A thread may be waiting for a database or a name server that will never answer.
    runtime.shutdown_timeout(Duration::from_millis(500));
    outcome
}

/// Ends at SIGTERM or SIGINT, which no longer end the process. Needs a tokio runtime.
pub(crate) fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for SIGINT")?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Where `service` keeps its data unless it is told.
pub(crate) fn usual_data_dir(service: &str) -> PathBuf {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let own = variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
    let state = own.filter(|_| !rustix::process::geteuid().is_root());
    state.unwrap_or_else(|| "/var/lib".into()).join("firstfault").join(service)
}
