//! The components' processes that are alive now, and what runs each.

use firstfault_anatomy::{anatomy, component_of};
use firstfault_host::{Invocation, Process, Stat};
use jiff::Timestamp;

use crate::{Inventory, Machine};

/// What runs a process.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Supervisor {
    /// A systemd service of its own.
    Unit(String),
    /// The kubelet, as a static pod.
    Kubelet,
    /// A distribution's own process.
    Distribution,
}

/// A component's process that is alive.
pub(super) struct Live<'a> {
    pub(super) component: &'static str,
    pub(super) invocation: &'a Invocation,
    pub(super) process: &'a Process,
    pub(super) stat: Stat,
    /// One that was started by hand, or by another init system, has none.
    pub(super) supervisor: Option<Supervisor>,
}

impl<'a> Live<'a> {
    /// Those of the `inventory`, which may be some seconds old, that have not exited.
    pub(super) fn all(machine: &Machine, inventory: &'a Inventory) -> Vec<Self> {
        let live = |invocation: &'a Invocation| {
            let (component, process) = (invocation.program.component, invocation.process.as_ref()?);
            let (stat, supervisor) = (machine.stat_of(process)?, supervisor(component, process));
            Some(Self { component, invocation, process, stat, supervisor })
        };
        inventory.running.iter().filter_map(live).collect()
    }

    /// For how many seconds it has run.
    pub(super) fn age(&self, machine: &Machine) -> i64 {
        age(machine, self.stat)
    }
}

pub(super) fn age(machine: &Machine, stat: Stat) -> i64 {
    stat.age(&machine.kernel).and_then(|age| age.as_secs().try_into().ok()).unwrap_or_default()
}

/// When the first process started. On a node that is a container, the kernel is older than that.
pub(super) fn boot_time(machine: &Machine, now: Timestamp) -> Option<Timestamp> {
    now.checked_sub(Stat::read(&machine.kernel, 1)?.age(&machine.kernel)?).ok()
}

fn supervisor(component: &str, process: &Process) -> Option<Supervisor> {
    let service = process.service();
    let owner = service.and_then(component_of);
    match service {
        Some(unit) if owner == Some(component) || unit.starts_with(component) => {
            Some(Supervisor::Unit(unit.to_owned()))
        }
        _ if process.cgroups.contains("kubepods") => Some(Supervisor::Kubelet),
        _ => owner.filter(|it| anatomy().is_distribution(it)).map(|_| Supervisor::Distribution),
    }
}
