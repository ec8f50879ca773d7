//! Whether the kubelet and the runtime fit the machine and each other: now, and at their next start.

use std::time::Duration;

use jiff::Timestamp;

use super::boot::Boot;
use super::kubelet::{KUBELET, Kubelet};
use super::runtime::Runtime;
use super::skew::{self, Skew};
use super::swap::Swap;
use super::tracked::Tracked;
use super::units::Units;
use super::{cgroups, clock, is_new};
use crate::{CannotTell, Check, Condition, Machine};

#[derive(Default)]
pub(super) struct ComponentSettings {
    kubelet: Tracked<Kubelet>,
    runtime: Tracked<Runtime>,
    /// The runtime that the kubelet was last known to use.
    runtime_name: Option<&'static str>,
    swap: Swap,
    skew: Skew,
    units: Units,
    boot: Boot,
}

impl Check for ComponentSettings {
    fn name(&self) -> &'static str {
        "component-settings"
    }

    fn period(&self) -> Duration {
        Duration::from_secs(5)
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        if !machine.is_node() {
            *self = Self::default();
            return Ok(Vec::new());
        }
        let mut found = self.of_kubelet(machine, now).unwrap_or_default();
        found.extend(self.skew.look(machine));
        found.extend(self.units.look(machine, self.runtime_name, &mut self.boot));
        found.extend(clock::look(machine, now));
        Ok(found)
    }
}

impl ComponentSettings {
    fn of_kubelet(&mut self, machine: &Machine, now: Timestamp) -> Option<Vec<Condition>> {
        let kubelet = self.kubelet.look(machine, KUBELET, now, |invocation, reader| {
            Kubelet::read(invocation, reader, is_new(machine))
        })?;
        let mut found = vec![
            kubelet.bad_file.clone(),
            self.swap.look(machine, &kubelet, &mut self.boot),
            skew::of_replaced(&kubelet),
            cgroups::wrong_version(machine, &kubelet),
            cgroups::missing_controllers(machine, &kubelet),
        ];
        self.runtime_name = kubelet.next.runtime.or(self.runtime_name);
        if let Some(name) = self.runtime_name
            && let Some(runtime) = self.runtime.look(machine, name, now, Runtime::read)
        {
            found.extend([cgroups::drivers(machine, &kubelet, &runtime, name), runtime.bad_file]);
        }
        Some(found.into_iter().flatten().collect())
    }
}
