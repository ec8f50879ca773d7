//! The cgroups' version, controllers and driver, against what the kubelet needs.

use std::fmt;

use super::exists;
use super::kubelet::{KUBELET, Kubelet};
use super::release::Release;
use super::runtime::Runtime;
use super::tracked::Seen;
use crate::{Condition, Machine, Mode, Purpose};

const CONTROLLERS: &str = "/sys/fs/cgroup/cgroup.controllers";
const NEEDED_CONTROLLERS: [&str; 4] = ["cpu", "cpuset", "memory", "pids"];

/// Who manages cgroups.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Driver {
    Systemd,
    Cgroupfs,
}

impl Driver {
    pub(super) fn named(name: &str) -> Option<Self> {
        [Self::Systemd, Self::Cgroupfs].into_iter().find(|driver| driver.to_string() == name)
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Systemd { "systemd" } else { "cgroupfs" })
    }
}

/// 1 or 2. For Kubernetes, the hybrid layout is version 1.
fn version(machine: &Machine) -> Option<u8> {
    let is_v1 = || exists(&machine.kernel, "/sys/fs/cgroup/cpu");
    if exists(&machine.kernel, CONTROLLERS) { Some(2) } else { is_v1().then_some(1) }
}

/// A condition if the kubelet will not start on this version of cgroups.
pub(super) fn wrong_version(machine: &Machine, kubelet: &Seen<Kubelet>) -> Option<Condition> {
    let (version, installed) = (version(machine)?, kubelet.next.release?);
    let refuses = |release| match version {
        1 => kubelet.next.refuses_cgroup_v1.is_some_and(|it| it.unwrap_or(release >= Release(35))),
        _ => release < Release(19),
    };
    let following = Release(installed.0.saturating_add(1));
    let (cause, release) = if refuses(installed) && !kubelet.is_up {
        ("kubelet.cgroup-unsupported", installed)
    } else if refuses(installed) {
        // One that runs on these very settings shows that its build takes them.
        let is_changed = |it: &Kubelet| {
            (it.release, it.refuses_cgroup_v1) != (Some(installed), kubelet.next.refuses_cgroup_v1)
        };
        kubelet.current.as_ref().is_none_or(is_changed).then_some(())?;
        ("kubelet.cgroup-at-restart", installed)
    } else if machine.purpose == Some(Purpose::Upgrade) && refuses(following) {
        ("kubelet.cgroup-at-restart", following)
    } else {
        return None;
    };
    let text = format!("the machine has cgroup v{version}, which kubelet {release} refuses");
    let found = Condition::new(cause, format!("cgroup v{version}"), text).of(KUBELET);
    Some(found.with("release", release))
}

/// A condition if a controller is off. An agent in a pod sees only its own, so it does not look.
pub(super) fn missing_controllers(machine: &Machine, kubelet: &Seen<Kubelet>) -> Option<Condition> {
    if kubelet.is_up || machine.mode == Mode::Watch {
        return None;
    }
    let enabled = machine.kernel.text(CONTROLLERS);
    let is_on = |name: &&str| match &enabled {
        Some(enabled) => enabled.split_whitespace().any(|it| it == *name),
        None => exists(&machine.kernel, format!("/sys/fs/cgroup/{name}")),
    };
    let missing: Vec<_> = NEEDED_CONTROLLERS.into_iter().filter(|name| !is_on(name)).collect();
    let missing = version(machine).and(Some(missing.join(", "))).filter(|it| !it.is_empty())?;
    let text = format!("these cgroup controllers are off: {missing}");
    let found = Condition::new("kubelet.cgroup-unsupported", &missing, text).of(KUBELET);
    Some(found.with("controllers", missing))
}

/// A condition if the drivers of the kubelet and of the runtime `name` differ, or will.
pub(super) fn drivers(
    machine: &Machine,
    kubelet: &Seen<Kubelet>,
    runtime: &Seen<Runtime>,
    name: &str,
) -> Option<Condition> {
    let current = kubelet.current.as_ref().zip(runtime.current.as_ref());
    let now = current.and_then(|(kubelet, runtime)| mismatch(kubelet, runtime));
    let (ours, theirs) = now.or_else(|| mismatch(&kubelet.next, &runtime.next))?;
    // On cgroup v1, containerd's cgroupfs works beside systemd, if not reliably.
    let is_tolerated = ours == Driver::Systemd
        && name == super::runtime::CONTAINERD
        && version(machine) != Some(2);
    let cause = match now {
        Some(_) if !is_tolerated => "kubelet.cgroup-driver-mismatch",
        _ => "kubelet.cgroup-drivers-differ",
    };
    let text = format!("the kubelet's cgroup driver is {ours}, and that of {name} is {theirs}");
    let found = Condition::new(cause, "cgroup driver", text).of(KUBELET);
    let found = found.with("kubelet_driver", ours).with("runtime_driver", theirs);
    let found = found.with("runtime", name);
    Some(if now.is_none() { found.with("when", "after the next restart") } else { found })
}

fn mismatch(kubelet: &Kubelet, runtime: &Runtime) -> Option<(Driver, Driver)> {
    let uses_own = kubelet.asks_runtime == Some(false) || runtime.tells_driver == Some(false);
    kubelet.driver.zip(runtime.driver).filter(|(ours, theirs)| uses_own && ours != theirs)
}
