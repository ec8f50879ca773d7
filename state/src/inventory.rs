//! The components on a machine: those that run, and those that are set up to.

use std::time::Duration;

use firstfault_host::{Files, Invocation, Kind, invocation, processes};
use jiff::Timestamp;

use crate::{Machine, Report};

pub(crate) const NAME: &str = "inventory";
/// How often the known processes are looked at. That costs the same however many pods there are.
pub(crate) const PERIOD: Duration = Duration::from_millis(2500);
/// Finding processes means reading all of `/proc`, so on a steady node it is done this rarely.
const STEADY_SCAN: u32 = 300;
/// After a change it is done at every look for this many, and then less and less often.
const EAGER_LOOKS: u32 = 15;

/// The components on a machine, as last read.
#[derive(Debug, Clone, Default)]
pub struct Inventory {
    /// Those that run now.
    pub running: Vec<Invocation>,
    /// Those that have a static pod's manifest, or their settings in the usual place.
    pub installed: Vec<Invocation>,
}

impl Inventory {
    /// Reads it. `publish` first gets the processes alone, since the files may be on a hung mount.
    pub(crate) fn read(files: &Files, last: &Self, mut publish: impl FnMut(Self)) {
        let running = processes::running(files);
        publish(Self { running: running.clone(), installed: last.installed.clone() });
        publish(Self { running, ..Self::installed(files) });
    }

    /// What is installed, with nothing running.
    pub(crate) fn installed(files: &Files) -> Self {
        let installed = invocation::static_pods(files).chain(invocation::usual(files)).collect();
        Self { running: Vec::new(), installed }
    }

    /// Every component: as it runs, or else as it is installed.
    pub fn all(&self) -> impl Iterator<Item = &Invocation> {
        let is_idle = |it: &&Invocation| self.process_of(it.program.component).is_none();
        self.running.iter().chain(self.installed.iter().filter(is_idle))
    }

    /// The component `name`: as it runs, or else as it is installed.
    pub fn get(&self, name: &str) -> Option<&Invocation> {
        self.all().find(|it| it.program.component == name)
    }

    /// The component `name`, if it runs.
    pub fn process_of(&self, name: &str) -> Option<&Invocation> {
        self.running.iter().find(|it| it.program.component == name)
    }

    /// Whether a kubelet, or a distribution that has one, runs or is installed.
    pub(crate) fn runs_pods(&self) -> bool {
        self.all().any(|it| matches!(it.program.kind, Kind::Kubelet | Kind::Distribution))
    }

    /// Says which components run here, so that the collector knows which services have a spare.
    pub(crate) fn report(&self, time: Timestamp) -> Report {
        let running = self.running.iter().map(|it| it.program.component.to_owned()).collect();
        Report { check: NAME.to_owned(), time, running, ..Report::default() }
    }

    /// Whether one of its processes has ended since it was read.
    pub(crate) fn has_lost_a_process(&self, machine: &Machine) -> bool {
        let mut processes = self.running.iter().filter_map(|it| it.process.as_ref());
        processes.any(|it| machine.stat_of(it).is_none())
    }

    /// Whether `other` has the same processes.
    pub(crate) fn has_processes_of(&self, other: &Self) -> bool {
        let pid = |it: &Invocation| it.process.as_ref().map(|process| process.pid);
        self.running.iter().map(pid).eq(other.running.iter().map(pid))
    }
}

/// Decides at which looks all of `/proc` is read.
#[derive(Default)]
pub(crate) struct ScanSchedule {
    since_change: u32,
    since_scan: u32,
    most_processes: usize,
}

impl ScanSchedule {
    pub(crate) fn note_change(&mut self) {
        self.since_change = 0;
    }

    /// Counts one look at a machine with this many `processes`, and says whether it is a scan.
    pub(crate) fn is_due(&mut self, processes: usize) -> bool {
        self.most_processes = self.most_processes.max(processes);
        // A static pod that comes back says so in no journal.
        let longest = if processes < self.most_processes { 3 } else { STEADY_SCAN };
        let interval = (self.since_change / EAGER_LOOKS).saturating_pow(2).min(longest);
        self.since_change = self.since_change.saturating_add(1);
        self.since_scan += 1;
        let is_due = self.since_scan >= interval;
        if is_due {
            self.since_scan = 0;
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scans(schedule: &mut ScanSchedule, looks: u32, processes: usize) -> usize {
        (0..looks).filter(|_| schedule.is_due(processes)).count()
    }

    #[test]
    fn scans_are_rare_unless_something_changed_or_is_missing() {
        let mut schedule = ScanSchedule::default();
        assert_eq!(scans(&mut schedule, EAGER_LOOKS, 5), 15);
        scans(&mut schedule, 300, 5);
        assert_eq!(scans(&mut schedule, 600, 5), 2);
        assert_eq!(scans(&mut schedule, 600, 4), 200);
        schedule.note_change();
        assert_eq!(scans(&mut schedule, EAGER_LOOKS, 5), 15);
    }
}
