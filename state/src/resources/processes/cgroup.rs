//! A process's cgroups, in version 1 and version 2.

use std::path::{Component, Path, PathBuf};

use crate::Machine;

const ROOT: &str = "/sys/fs/cgroup";

/// One cgroup in one hierarchy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Cgroup {
    /// Where the hierarchy is mounted.
    hierarchy: PathBuf,
    /// Such as `/system.slice/kubelet.service`.
    pub(super) path: PathBuf,
    pub(super) is_v2: bool,
}

impl Cgroup {
    /// The cgroup that has `controller`. `cgroups` is the text of `/proc/PID/cgroup`.
    pub(super) fn of(cgroups: &str, controller: &str) -> Option<Self> {
        let v1 = rows(cgroups).find(|(names, _)| names.split(',').any(|name| name == controller));
        match v1 {
            // Controllers that share a hierarchy each have a link to it.
            Some((_, path)) => Self::new(Path::new(ROOT).join(controller), path, false),
            None => Self::unified(cgroups),
        }
    }

    /// The cgroup of version 2, which has the pressure files even beside version 1.
    pub(super) fn unified(cgroups: &str) -> Option<Self> {
        let path = |name| rows(cgroups).find(|(names, _)| *names == name).map(|(_, path)| path);
        let (unified, systemd) = (path("")?, path("name=systemd"));
        if rows(cgroups).all(|(names, _)| names.is_empty() || names.starts_with("name=")) {
            return Self::new(ROOT.into(), unified, true);
        }
        // Beside version 1, a runtime may leave its containers in its own unified cgroup.
        Self::new(Path::new(ROOT).join("unified"), systemd.filter(|it| *it == unified)?, true)
    }

    /// None for the root, and for a cgroup outside our namespace, whose path has `..`.
    fn new(hierarchy: PathBuf, path: &str, is_v2: bool) -> Option<Self> {
        let path = PathBuf::from(path);
        let is_visible = path.components().all(|part| part != Component::ParentDir);
        (is_visible && path.parent().is_some()).then_some(Self { hierarchy, path, is_v2 })
    }

    /// It and the cgroups above it, whose limits bind it too.
    pub(super) fn with_ancestors(&self) -> impl Iterator<Item = Self> {
        let paths = self.path.ancestors().filter(|path| path.parent().is_some());
        paths.map(|path| Self { path: path.to_owned(), ..self.clone() })
    }

    pub(super) fn read(&self, machine: &Machine, file: &str) -> Option<String> {
        machine.sample(&self.file(file))
    }

    pub(super) fn number(&self, machine: &Machine, file: &str) -> Option<u64> {
        self.read(machine, file)?.trim().parse().ok()
    }

    pub(super) fn file(&self, name: &str) -> String {
        format!("{}{}/{name}", self.hierarchy.display(), self.path.display())
    }

    /// Its limit on memory, in bytes.
    pub(super) fn memory_limit(&self, machine: &Machine) -> Option<u64> {
        let files: &[_] =
            if self.is_v2 { &["memory.max", "memory.high"] } else { &["memory.limit_in_bytes"] };
        // Version 1 writes no limit as nearly 2^63.
        files.iter().filter_map(|file| self.number(machine, file)).min().filter(|it| *it < 1 << 62)
    }

    /// Its quota of CPU time and the period of that, in microseconds.
    pub(super) fn cpu_limit(&self, machine: &Machine) -> Option<(u64, u64)> {
        if !self.is_v2 {
            let quota = self.number(machine, "cpu.cfs_quota_us")?;
            return Some((quota, self.number(machine, "cpu.cfs_period_us")?));
        }
        let text = self.read(machine, "cpu.max")?;
        let (quota, period) = text.trim().split_once(' ')?;
        Some((quota.parse().ok()?, period.parse().ok()?))
    }

    /// One of its limits on I/O, as the kernel writes it.
    pub(super) fn io_limit(&self, machine: &Machine) -> Option<String> {
        let v1 = ["write_bps", "write_iops", "read_bps", "read_iops"];
        let v1 = v1.map(|name| format!("blkio.throttle.{name}_device"));
        let files = if self.is_v2 { &["io.max".to_owned()][..] } else { &v1 };
        let limit = |file: &String| {
            Some(format!("{file} is {}", self.read(machine, file)?.lines().next()?))
        };
        files.iter().find_map(limit)
    }
}

/// Each hierarchy's controllers, and the path in it.
fn rows(cgroups: &str) -> impl Iterator<Item = (&str, &str)> {
    cgroups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'))
}

/// The cgroups whose limits on one resource may bind a process.
#[derive(Default)]
pub(super) struct Limiters {
    own: Option<Cgroup>,
    /// Its own, and those above it that had a limit when last surveyed.
    cgroups: Vec<Cgroup>,
    looks_to_survey: u32,
}

impl Limiters {
    /// A slice seldom has a limit, so one that has none is read only once in this many looks.
    const SURVEY_EVERY: u32 = 10;

    pub(super) fn get(
        &mut self,
        own: Option<Cgroup>,
        has_limit: impl Fn(&Cgroup) -> bool,
    ) -> &[Cgroup] {
        if own != self.own || self.looks_to_survey == 0 {
            let above = own.iter().flat_map(|own| own.with_ancestors().skip(1)).filter(has_limit);
            self.cgroups = own.clone().into_iter().chain(above).collect();
            (self.own, self.looks_to_survey) = (own, Self::SURVEY_EVERY);
        }
        self.looks_to_survey -= 1;
        &self.cgroups
    }
}
