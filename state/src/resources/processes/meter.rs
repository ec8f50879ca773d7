//! Measures how long a process waits for a CPU, for memory and for I/O.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::cgroup::Cgroup;
use crate::Machine;
use crate::resources::{field, read};

/// One figure from the text of a pressure file, as a share. `line` is `some` or `full`.
pub(super) fn pressure(text: &str, line: &str, average: &str) -> Option<f64> {
    let mut figures = text.lines().find_map(|it| it.strip_prefix(line))?.split(' ');
    let percent = figures.find_map(|it| it.strip_prefix(average)?.strip_prefix('='))?;
    Some(percent.parse::<f64>().ok()? / 100.0)
}

/// How many CPUs' worth of time a process's threads spent between two looks.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CpuTime {
    pub(super) running: f64,
    /// Ready to run, in a run queue.
    pub(super) waiting: f64,
}

/// Reads each thread's `schedstat`. The process's own covers its first thread only.
#[derive(Default)]
pub(super) struct RunQueue {
    read_at: Option<Timestamp>,
    /// Each thread's nanoseconds of running and of waiting.
    threads: BTreeMap<PathBuf, (u64, u64)>,
}

impl RunQueue {
    pub(super) fn sample(
        &mut self,
        machine: &Machine,
        pid: u32,
        now: Timestamp,
    ) -> Option<CpuTime> {
        let times = |thread: PathBuf| {
            let text = read(machine, thread.join("schedstat"))?;
            let mut numbers = text.split(' ').map_while(|number| number.parse().ok());
            Some((thread, (numbers.next()?, numbers.next()?)))
        };
        let threads = threads(machine, pid).filter_map(times).collect();
        let before = std::mem::replace(&mut self.threads, threads);
        let then = self.read_at.replace(now)?;
        let elapsed = Some(now.duration_since(then).as_nanos() as f64).filter(|it| *it > 0.0)?;
        let mut time = CpuTime::default();
        for (thread, (ran, waited)) in &self.threads {
            let Some((had_run, had_waited)) = before.get(thread) else { continue };
            time.running += ran.saturating_sub(*had_run) as f64 / elapsed;
            time.waiting += waited.saturating_sub(*had_waited) as f64 / elapsed;
        }
        Some(time)
    }
}

/// Whether a thread of the process `pid` is in `state`, such as `D`.
pub(super) fn has_thread_in(machine: &Machine, pid: u32, state: char) -> bool {
    let mut stats = threads(machine, pid).filter_map(|thread| read(machine, thread.join("stat")));
    stats.any(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(state)))
}

fn threads(machine: &Machine, pid: u32) -> impl Iterator<Item = PathBuf> {
    machine.kernel.list(format!("/proc/{pid}/task")).into_iter()
}

/// How a cgroup fared under its CPU quota between two looks.
#[derive(Debug, Clone)]
pub(super) struct Throttling {
    pub(super) cgroup: Cgroup,
    /// How many CPUs the quota is worth.
    pub(super) cpus: f64,
    /// The share of the periods in which it used all of that.
    pub(super) periods: f64,
    /// How many CPUs' worth of time it was held back.
    pub(super) waiting: f64,
}

/// Reads `cpu.stat` of the cgroups that have a quota.
#[derive(Default)]
pub(super) struct Throttle {
    /// For each, when it was read, and the periods and seconds for which it had been throttled.
    last: BTreeMap<PathBuf, (Timestamp, u64, f64)>,
}

impl Throttle {
    pub(super) fn has_sample(&self) -> bool {
        !self.last.is_empty()
    }

    /// That of the most throttled among `cgroups`.
    pub(super) fn sample(
        &mut self,
        machine: &Machine,
        cgroups: &[Cgroup],
        now: Timestamp,
    ) -> Option<Throttling> {
        let before = std::mem::take(&mut self.last);
        let sample = |cgroup: &Cgroup| {
            let (quota, period) = cgroup.cpu_limit(machine)?;
            let stat = cgroup.read(machine, "cpu.stat")?;
            let (name, unit) =
                if cgroup.is_v2 { ("throttled_usec", 1e-6) } else { ("throttled_time", 1e-9) };
            let (count, seconds) =
                (field(&stat, "nr_throttled")?, field(&stat, name)? as f64 * unit);
            self.last.insert(cgroup.path.clone(), (now, count, seconds));
            let (then, had_count, had_seconds) = before.get(&cgroup.path)?;
            let elapsed = Some(now.duration_since(*then).as_secs_f64()).filter(|it| *it > 0.0)?;
            let cpus = quota as f64 / period as f64;
            let periods = count.checked_sub(*had_count)? as f64 * period as f64 / 1e6 / elapsed;
            // The kernel adds the time only when a stop ends, and a tiny quota makes for long stops.
            let waiting = ((seconds - had_seconds) / elapsed).max(periods - cpus);
            Some(Throttling { cgroup: cgroup.clone(), cpus, periods, waiting })
        };
        cgroups.iter().filter_map(sample).max_by(|a, b| a.periods.total_cmp(&b.periods))
    }
}
