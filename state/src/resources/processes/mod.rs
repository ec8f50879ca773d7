//! What each component's process may have, and whether it gets what it needs.

mod cgroup;
mod gauge;
mod limits;
mod meter;
mod starvation;
#[cfg(test)]
mod tests;

pub(super) use limits::Limits;
pub(super) use starvation::Starvation;

use firstfault_host::{Invocation, Kind, Process};

use crate::Machine;

/// Each of the cluster's components that runs, and its first process.
fn running(machine: &Machine) -> Vec<(&'static str, u32)> {
    let inventory = machine.inventory();
    let is_node = inventory.runs_pods();
    // Elsewhere a runtime serves builds, and a server is the cluster's only if it is a service.
    let is_clusters = |it: &&Invocation| {
        let is_service = it.process.as_ref().and_then(Process::service).is_some();
        is_node || is_service && it.program.kind != Kind::Runtime
    };
    let processes = inventory.running.iter().filter(is_clusters);
    let mut all: Vec<_> =
        processes.filter_map(|it| Some((it.program.component, it.process.as_ref()?))).collect();
    all.sort_by_key(|(component, process)| (*component, process.started));
    all.dedup_by_key(|(component, _)| *component);
    all.into_iter().map(|(component, process)| (component, process.pid)).collect()
}
