//! Finds this node's running components in `/proc`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use crate::invocation::assignments;
use crate::{Files, Invocation, Kind, ProcessVerifier, Program, Stat, stat, systemd};

/// A component's process.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Process {
    /// Its number.
    pub pid: u32,
    /// When it started, in clock ticks since the boot. That tells it from a later one of its number.
    pub started: u64,
    /// The text of `/proc/PID/cgroup`.
    pub cgroups: String,
}

impl Process {
    /// How long ago it started.
    pub fn age(&self, kernel: &Files) -> Option<Duration> {
        stat::age(kernel, self.started)
    }

    /// The systemd service that it is in, without `.service`.
    pub fn service(&self) -> Option<&str> {
        self.cgroups.split(['/', '\n']).find_map(|name| name.strip_suffix(".service"))
    }
}

/// When the process `pid` started, unless it has exited.
fn start_time(pid: u32) -> Option<u64> {
    Stat::parse(&fs::read_to_string(format!("/proc/{pid}/stat")).ok()?).map(|stat| stat.started)
}

/// The trusted components in our network namespace. `node` stands in for their own view of the
/// files when we may not have that.
pub fn running(node: &Files) -> Vec<Invocation> {
    let mut running = running_or_installing(node);
    running.retain(|it| it.program.kind != Kind::Installer);
    running
}

/// The same, with any installer that is at work. That is no part of the node, and ends by itself.
pub fn running_or_installing(node: &Files) -> Vec<Invocation> {
    let verifier = ProcessVerifier::of_self();
    let ours = network(Path::new("/proc/thread-self"));
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let invocation = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let process = &entry.path();
        let comm = fs::read_to_string(process.join("comm")).ok()?;
        let comm = comm.trim_end();
        let claimed = Program::with_comm(comm)?;
        if network(process) != ours {
            return None;
        }
        let executable = executable(process);
        let executable = executable.as_deref().unwrap_or(claimed.executable);
        let cgroups = fs::read_to_string(process.join("cgroup")).ok()?;
        if !verifier.trusts(executable, comm, real_uid(process)?, &cgroups) {
            return None;
        }
        let arguments = zero_separated(&process.join("cmdline")).filter(|all| !all.is_empty())?;
        let found = Process { pid, started: start_time(pid)?, cgroups };
        let environment = match zero_separated(&process.join("environ")) {
            Some(variables) => assignments(variables.iter()),
            None => {
                found.service().map(|unit| systemd::environment(node, &[unit])).unwrap_or_default()
            }
        };
        let files = Files::of_process(process).unwrap_or_else(|| node.clone());
        let bare = Invocation::new(Program::of(executable, comm)?, files);
        Some(Invocation { arguments, environment, process: Some(found), ..bare })
    };
    entries.filter_map(invocation).collect()
}

/// The processes with one of these `names` that root runs on the machine itself, in no container.
pub fn run_by_root<'a>(kernel: &Files, names: &[&'a str]) -> Vec<(&'a str, Stat)> {
    let verifier = ProcessVerifier::of_self();
    let found = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let read = |file| fs::read_to_string(entry.path().join(file)).ok();
        let comm = read("comm")?;
        let name = names.iter().find(|name| **name == comm.trim_end())?;
        let status = read("status")?;
        let values = |key| {
            let line = status.lines().find_map(|line| line.strip_prefix(key));
            line.unwrap_or_default().split_whitespace()
        };
        // A user can give a setuid program any name, but it keeps some id of theirs.
        let is_root = ["Uid:", "Gid:"].into_iter().all(|key| values(key).eq(["0"; 4]));
        let is_contained = values("NSpid:").count() > 1 || verifier.is_workload(&read("cgroup")?);
        (is_root && !is_contained).then_some((*name, Stat::read(kernel, pid)?))
    };
    fs::read_dir(kernel.outside("/proc"))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(found)
        .collect()
}

/// A number for the process's network namespace. Reading `ns/net` would take CAP_SYS_PTRACE.
fn network(process: &Path) -> Option<u64> {
    fs::metadata(process.join("net/dev")).ok().map(|file| file.ino())
}

fn executable(process: &Path) -> Option<String> {
    let path = fs::read_link(process.join("exe")).ok()?;
    Some(path.file_name()?.to_str()?.trim_end_matches(" (deleted)").to_owned())
}

fn real_uid(process: &Path) -> Option<u32> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    let uids = status.lines().find_map(|line| line.strip_prefix("Uid:"))?;
    uids.split_whitespace().next()?.parse().ok()
}

fn zero_separated(path: &Path) -> Option<Vec<String>> {
    let bytes = fs::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
}
