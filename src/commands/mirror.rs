//! `firstfault mirror`, which only its own unit runs.

use std::convert::Infallible;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use firstfault_install::{Mirror, Mounts};
use firstfault_state::{Machine, Mode, Watcher, mirror_checks};

use super::service;

const INTERVAL: Duration = Duration::from_secs(1);
/// The first copy takes milliseconds, unless a mount is hung. The agent must then start without it.
const FIRST_COPY: Duration = Duration::from_secs(10);

pub(crate) fn run() -> anyhow::Result<ExitCode> {
    let mirror = Mirror::open()?;
    let checks = mirror_checks(&Mirror::readings_folder()).context("cannot write the readings")?;
    let machine = Arc::new(Machine::new("", Path::new("/"), Mode::Watch, true));
    let _watcher = Watcher::start(machine, checks, drop).context("cannot start threads")?;
    service::on_one_thread(async {
        // Copying has its own thread, so that a hung mount does not set off the watchdog.
        let (copied, first_copy) = mpsc::channel();
        let copying = tokio::task::spawn_blocking(move || keep_copying(mirror, copied));
        // The agent starts as soon as we say that we are ready, and must find a whole copy.
        _ = first_copy.recv_timeout(FIRST_COPY);
        tokio::spawn(firstfault_agent::systemd::stay_alive());
        match copying.await?? {}
    })
}

/// Drops `copied` once the first copy is whole.
fn keep_copying(mut mirror: Mirror, copied: mpsc::Sender<()>) -> anyhow::Result<Infallible> {
    let mounts = Mounts::of_agent()?;
    let mut update =
        || mirror.update(SystemTime::now()).iter().for_each(|error| tracing::warn!("{error}"));
    update();
    drop(copied);
    loop {
        thread::sleep(INTERVAL);
        if let Some(path) = mounts.stale() {
            tracing::warn!("restarting the agent, since {} is new", path.display());
            mounts.renew()?;
        }
        update();
    }
}
