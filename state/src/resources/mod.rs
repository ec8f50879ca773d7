//! What a node can run out of: disk, pids, open files, kernel tables, CPU time and memory.

mod consumers;
mod disks;
mod forecast;
mod inotify;
mod mirrored;
mod processes;
mod tables;
mod text;

use std::path::Path;
use std::sync::{Arc, Mutex};

pub use mirrored::{MIRRORED_DIR, mirror_checks};

use crate::{Check, Machine};

pub(crate) fn checks() -> Vec<Box<dyn Check>> {
    let mut checks: Vec<Box<dyn Check>> =
        vec![Box::<processes::Limits>::default(), Box::<processes::Starvation>::default()];
    checks.extend(unsandboxed_checks().into_iter().map(mirrored::prefer_mirror));
    checks
}

/// The checks that need the real `/var/lib`, or root's own user id.
fn unsandboxed_checks() -> Vec<Box<dyn Check>> {
    // Shared, so that a hung mount holds one thread and not one for each check.
    let disks = Arc::new(Mutex::default());
    vec![
        Box::new(disks::Filesystems::new(Arc::clone(&disks))),
        Box::new(forecast::Forecasts::new(disks)),
        Box::<inotify::Inotify>::default(),
    ]
}

/// A file in `/proc` or `/sys`. A process's name in it may be any bytes.
fn read(machine: &Machine, path: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&machine.kernel.bytes(path).ok()?).into_owned())
}

/// The number in such a file. `max` is none.
fn number(machine: &Machine, path: impl AsRef<Path>) -> Option<u64> {
    read(machine, path)?.trim().parse().ok()
}

/// The number that follows `name` at the start of one of the lines of `text`.
fn field(text: &str, name: &str) -> Option<u64> {
    let values = text.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix([' ', '\t']));
    values.filter_map(|rest| rest.split_whitespace().next()?.parse().ok()).next()
}

/// Whether `used` has reached `limit`. What is at its limit hovers a little below it, as some is
/// given back, so the bar is lower for what `was_full` at the last look.
fn is_full(used: u64, limit: u64, was_full: bool) -> bool {
    let margin = if was_full { (limit / 10).max(4) } else { (limit / 50).max(1) };
    limit > 0 && used.saturating_add(margin) >= limit
}
