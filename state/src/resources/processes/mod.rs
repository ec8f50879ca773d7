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

use crate::Machine;

/// Each component that runs, and its first process.
fn running(machine: &Machine) -> Vec<(&'static str, u32)> {
    let inventory = machine.inventory();
    let processes = inventory.running.iter();
    let mut all: Vec<_> =
        processes.filter_map(|it| Some((it.program.component, it.process.as_ref()?))).collect();
    all.sort_by_key(|(component, process)| (*component, process.started));
    all.dedup_by_key(|(component, _)| *component);
    all.into_iter().map(|(component, process)| (component, process.pid)).collect()
}
