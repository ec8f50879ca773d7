//! The times at which a component may be down: a shutdown, an upgrade, an installer's work.

use std::fs;

use firstfault_anatomy::{Kind, anatomy};
use firstfault_catalog::signal;
use firstfault_host::processes;
use jiff::Timestamp;

use super::process::{age, boot_time};
use super::{modified, seconds_between};
use crate::Machine;

/// After this many seconds a shutdown or a package manager is stuck, and excuses nothing.
const LONGEST_WORK: i64 = 600;
/// The same for an installer, which waits for each component in turn.
const LONGEST_INSTALLATION: i64 = 1800;
/// The seconds after their work in which the components come back.
const AFTERMATH: i64 = 20;
/// systemd keeps this file while the machine boots, and while it shuts down.
const NO_LOGIN: &str = "/run/nologin";

#[derive(Default)]
pub(super) struct Maintenance {
    last_seen: Option<Timestamp>,
}

impl Maintenance {
    /// Whether some is going on. It reads all of `/proc`, so ask only when something is down.
    pub(super) fn is_under_way(&mut self, machine: &Machine, now: Timestamp) -> bool {
        if is_shutting_down(machine, now) || is_being_worked_on(machine) {
            self.last_seen = Some(now);
        }
        self.last_seen.is_some_and(|seen| (0..AFTERMATH).contains(&seconds_between(seen, now)))
    }
}

fn is_shutting_down(machine: &Machine, now: Timestamp) -> bool {
    let boot = boot_time(machine, now);
    let changes = machine.changes().into_iter().filter(|it| it.signal.name == signal::SHUTDOWN);
    let logged = changes.filter_map(|it| it.last).filter(|time| Some(*time) > boot);
    let marked = fs::metadata(machine.files.outside(NO_LOGIN)).ok().and_then(|it| modified(&it));
    logged.chain(marked).any(|time| seconds_between(time, now).abs() < LONGEST_WORK)
}

fn is_being_worked_on(machine: &Machine) -> bool {
    let installers = anatomy().components.values().filter(|it| it.kind == Kind::Installer);
    let managers = &anatomy().common.package_managers;
    let names = installers.flat_map(|it| &it.names).chain(managers).map(String::as_str);
    processes::run_by_root(&machine.kernel, &Vec::from_iter(names)).into_iter().any(
        |(name, stat)| {
            let is_manager = managers.iter().any(|manager| manager == name);
            age(machine, stat) < if is_manager { LONGEST_WORK } else { LONGEST_INSTALLATION }
        },
    )
}
