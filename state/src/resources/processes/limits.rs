//! Limits on pids and open files: each component's own, and the kernel's tables.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::cgroup::{Cgroup, Limiters};
use crate::resources::{consumers, field, is_full, tables};
use crate::{CannotTell, Check, Condition, Machine};

const PIDS: &str = "host.pid-limit";
const FILES: &str = "host.file-limit";
/// A component at its limit often crashes. That is no recovery, until it has been gone, or has
/// run again under the same limit, for this long.
const RESTART: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub(in crate::resources) struct Limits {
    components: BTreeMap<&'static str, Watched>,
    tables: Vec<Condition>,
}

#[derive(Default)]
struct Watched {
    pids: Limiters,
    pid: u32,
    first_seen: Timestamp,
    last_seen: Timestamp,
    open: Vec<Condition>,
}

impl Check for Limits {
    fn name(&self) -> &'static str {
        "limits"
    }

    fn period(&self) -> Duration {
        Duration::from_secs(5)
    }

    fn run(&mut self, machine: &Machine, now: Timestamp) -> Result<Vec<Condition>, CannotTell> {
        for (component, pid) in super::running(machine) {
            let Some(cgroups) = machine.sample(&format!("/proc/{pid}/cgroup")) else { continue };
            let watched = self.components.entry(component).or_default();
            if watched.pid != pid {
                (watched.pid, watched.first_seen) = (pid, now);
            }
            watched.last_seen = now;
            let found = [
                watched.pids(machine, component, &cgroups),
                watched.files(machine, component, pid),
            ];
            watched.open = found.into_iter().flatten().collect();
        }
        self.components.retain(|_, watched| now.duration_since(watched.last_seen) < RESTART);
        self.tables = tables::full(machine, &self.tables);
        let own = self.components.values().flat_map(|watched| &watched.open);
        Ok(self.tables.iter().chain(own).cloned().collect())
    }
}

impl Watched {
    fn was(&self, cause: &str) -> bool {
        self.open.iter().any(|open| open.cause == cause)
    }

    fn pids(&mut self, machine: &Machine, component: &str, cgroups: &str) -> Option<Condition> {
        let (was_full, limit) = (self.was(PIDS), |it: &Cgroup| it.number(machine, "pids.max"));
        let is_new = self.last_seen.duration_since(self.first_seen) < RESTART;
        let fatal_limit = self.open.iter().find_map(|it| it.facts.get("tasks_max")?.parse().ok());
        let limiters = self.pids.get(Cgroup::of(cgroups, "pids"), |it| limit(it).is_some());
        let (cgroup, used, limit) = limiters.iter().find_map(|cgroup| {
            let (limit, used) = (limit(cgroup)?, cgroup.number(machine, "pids.current")?);
            let may_crash_again = is_new && fatal_limit == Some(limit) && used > limit / 3;
            (may_crash_again || is_full(used, limit.max(1), was_full))
                .then(|| (cgroup.path.to_string_lossy(), used, limit))
        })?;
        let text = format!("{cgroup} has {used} tasks, and its pids.max is {limit}");
        let condition = Condition::new(PIDS, component, text).of(component);
        let mut condition = condition.with("used", used).with("tasks_max", limit);
        let consumer = if was_full { None } else { consumers::of_threads(machine, &cgroup) };
        condition.facts.extend(consumer.map(|it| ("consumer".to_owned(), it)));
        Some(condition.with("group", cgroup))
    }

    fn files(&self, machine: &Machine, component: &str, pid: u32) -> Option<Condition> {
        let limit = field(&machine.sample(&format!("/proc/{pid}/limits"))?, "Max open files")?;
        let is_full = |used: &u64| is_full(*used, limit, self.was(FILES));
        // Counting may mean listing. The size of the table of descriptors is a cheap upper bound.
        field(&machine.sample(&format!("/proc/{pid}/status"))?, "FDSize:").filter(is_full)?;
        let used = consumers::open_files(machine, pid).filter(is_full)?;
        let text =
            format!("{component} (process {pid}) has {used} files open, and may have {limit}");
        let condition = Condition::new(FILES, component, text).of(component);
        Some(condition.with("used", used).with("nofile", limit))
    }
}
