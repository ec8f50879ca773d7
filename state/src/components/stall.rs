//! A process that exists and cannot run: stopped by a signal, frozen, or stuck in the kernel.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use firstfault_host::Kind;

use super::condition;
use super::process::{Live, Supervisor};
use crate::{Condition, Machine, Mode};

const CGROUPS: &str = "/sys/fs/cgroup";
/// With only one look, a thread must sleep for this long to be stuck.
const SECOND_SAMPLE: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub(super) struct Stalls {
    /// For each process that was in uninterruptible sleep, how often it had slept by then.
    sleepers: BTreeMap<u32, u64>,
}

impl Stalls {
    pub(super) fn find<'a>(
        &mut self,
        machine: &Machine,
        live: &'a [Live],
    ) -> Vec<(&'a Live<'a>, Condition)> {
        let asleep = || {
            let asleep = live.iter().filter(|it| it.stat.state == 'D').map(|it| it.process.pid);
            BTreeMap::from_iter(asleep.filter_map(|pid| Some((pid, sleeps(machine, pid)?))))
        };
        let mut before = std::mem::replace(&mut self.sleepers, asleep());
        if machine.mode == Mode::Once && !self.sleepers.is_empty() {
            thread::sleep(SECOND_SAMPLE);
            before = std::mem::replace(&mut self.sleepers, asleep());
        }
        let is_stuck =
            |pid| self.sleepers.get(&pid).is_some_and(|now| before.get(&pid) == Some(now));
        let stall = |it: &'a Live| {
            let stuck = || is_stuck(it.process.pid).then(|| stuck(machine, it));
            Some((it, frozen(machine, it).or_else(stuck)?.with("pid", it.process.pid)))
        };
        live.iter().filter_map(stall).collect()
    }
}

fn frozen(machine: &Machine, live: &Live) -> Option<Condition> {
    let (component, pid) = (live.component, live.process.pid);
    let frozen = |how: &str| {
        let text = format!("the {component} process, {pid}, is {how}");
        let frozen = condition("component.frozen", component, text).with("how", how);
        // The kernel goes on accepting connections for it.
        frozen.with_some(
            "server",
            (live.invocation.program.kind != Kind::Client).then_some(component),
        )
    };
    match live.stat.state {
        'T' => Some(frozen("stopped (frozen by SIGSTOP)").with("signalled", pid)),
        't' => Some(frozen("stopped (frozen by a debugger)").with("traced", pid)),
        _ => {
            let file = freezer(machine, live)?;
            // systemd thaws only through cgroup v2.
            let unit = match &live.supervisor {
                Some(Supervisor::Unit(unit)) if file.ends_with(".freeze") => Some(unit),
                _ => None,
            };
            Some(frozen("frozen with its cgroup").with_some("unit", unit).with("freezer", file))
        }
    }
}

/// The file that thaws its cgroup, if that is frozen.
fn freezer(machine: &Machine, live: &Live) -> Option<String> {
    let read = |path: String| machine.sample(&path);
    // It may have been moved since it was found.
    let cgroups = read(format!("/proc/{}/cgroup", live.process.pid))?;
    let is_hybrid = cgroups.lines().count() > 1;
    cgroups.lines().find_map(|line| match line.split_once(':')?.1.split_once(':')? {
        (_, "/") => None,
        ("freezer", path) => {
            let file = format!("{CGROUPS}/freezer{path}/freezer.state");
            (read(file.clone())?.trim() != "THAWED").then_some(file)
        }
        ("", path) => {
            let folder = format!("{CGROUPS}{}{path}", if is_hybrid { "/unified" } else { "" });
            let is_frozen = read(format!("{folder}/cgroup.events"))?.contains("frozen 1");
            is_frozen.then(|| format!("{folder}/cgroup.freeze"))
        }
        _ => None,
    })
}

/// How often the main thread has gone to sleep. While that stands still, it is the same sleep.
fn sleeps(machine: &Machine, pid: u32) -> Option<u64> {
    let status = machine.kernel.text(format!("/proc/{pid}/status"))?;
    let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?;
    count.trim().parse().ok()
}

fn stuck(machine: &Machine, live: &Live) -> Condition {
    let (component, pid) = (live.component, live.process.pid);
    let text = format!("the {component} process, {pid}, stays in uninterruptible sleep");
    // It reads 0 for those who may not trace the process.
    let function = machine.kernel.text(format!("/proc/{pid}/wchan")).filter(|name| name.len() > 1);
    condition("component.stuck", component, text).with_some("function", function)
}
