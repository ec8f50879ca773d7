//! The process that changed something, as far as the kernel tells.

use std::fmt;
use std::fs;
use std::path::PathBuf;

/// `PID_MAX_LIMIT`. A process's further sockets get ports above it.
const HIGHEST_PID: u32 = 1 << 22;
/// A network manager starts early, and opens its netlink sockets first.
const MOST_PROCESSES: usize = 2000;
const MOST_FILES: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Author {
    pub(crate) pid: u32,
    /// `None` if it had exited when we looked.
    pub(crate) name: Option<String>,
}

impl Author {
    /// The owner of an rtnetlink `port` in this thread's network namespace.
    pub(super) fn of_port(port: u32) -> Option<Self> {
        // A process's first socket has its pid for a port. In a container that may be 1 or 2.
        let by_pid = (3..=HIGHEST_PID).contains(&port).then(|| Self::of_pid(port)).flatten();
        match by_pid {
            Some(Self { name: Some(_), .. }) => by_pid,
            _ => holder(port).and_then(Self::of_pid).or(by_pid),
        }
    }

    fn of_pid(pid: u32) -> Option<Self> {
        let Ok(stat) = fs::read_to_string(format!("/proc/{pid}/stat")) else {
            return Some(Self { pid, name: None });
        };
        let (name, rest) = stat.split_once(" (")?.1.rsplit_once(") ")?;
        let is_kernel_thread = rest.split(' ').nth(1) == Some("2");
        (!is_kernel_thread).then(|| Self { pid, name: Some(whole_name(pid, name)) })
    }
}

/// The process that has the socket with this `port` open. It takes the right to trace that process.
fn holder(port: u32) -> Option<u32> {
    let sockets = fs::read_to_string("/proc/thread-self/net/netlink").ok().filter(|_| port != 0)?;
    let inode =
        sockets.lines().find_map(|row| match Vec::from_iter(row.split_whitespace())[..] {
            [_, "0", own_port, .., inode] if own_port.parse() == Ok(port) => Some(inode),
            _ => None,
        })?;
    let socket = PathBuf::from(format!("socket:[{inode}]"));
    let is_readable = |pid: &u32| fs::read_link(format!("/proc/{pid}/exe")).is_ok();
    let has_it = |pid: &u32| {
        let files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        let mut targets = files.take(MOST_FILES).filter_map(|it| fs::read_link(it.path()).ok());
        targets.any(|target| target == socket)
    };
    let entries = fs::read_dir("/proc").ok()?.flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    // systemd keeps a copy of the socket that it hands to systemd-networkd.
    pids.filter(|pid| *pid != 1).take(MOST_PROCESSES).filter(is_readable).find(has_it)
}

/// The kernel cuts a name at 15 bytes, and so calls systemd-networkd `systemd-network`.
fn whole_name(pid: u32, name: &str) -> String {
    let command = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let program = command.split(['\0', ' ']).next().and_then(|path| path.rsplit('/').next());
    program.filter(|program| program.starts_with(name)).unwrap_or(name).to_owned()
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.as_deref().unwrap_or("a process that has since exited");
        write!(f, "{name} (pid {})", self.pid)
    }
}
