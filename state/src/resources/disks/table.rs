//! The host's table of mounts.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::Machine;

/// The table grows with the pods. A longer one is read whole less often, so the cost does not.
const LINES_PER_LOOK: usize = 100;
const NETWORK_TYPES: [&str; 9] =
    ["nfs", "nfs4", "cifs", "smb3", "ceph", "lustre", "9p", "beegfs", "gpfs"];

/// One line of `mountinfo`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::resources) struct Mount {
    /// As `major:minor`. Bind mounts share it.
    pub(in crate::resources) device: String,
    pub(in crate::resources) point: PathBuf,
    /// The filesystem's type.
    pub(super) kind: String,
    pub(super) is_read_only: bool,
}

impl Mount {
    pub(super) fn is_network(&self) -> bool {
        NETWORK_TYPES.contains(&self.kind.as_str())
    }

    /// Whether a server or a daemon answers for it, and so may stop.
    pub(super) fn can_hang(&self) -> bool {
        self.is_network() || self.kind.starts_with("fuse") && self.kind != "fusectl"
    }

    /// `own_root` is where the host's files are, if the line is from a container's own table.
    fn parse(line: &[u8], own_root: Option<&Path>) -> Option<Self> {
        let mut fields = line.split(|byte| *byte == b' ');
        let text = |field: &[u8]| String::from_utf8_lossy(field).into_owned();
        let has =
            |options: &[u8], name: &[u8]| options.split(|it| *it == b',').any(|it| it == name);
        let device = text(fields.nth(2)?);
        let (point, options) = (unescape(fields.nth(1)?), fields.next()?);
        fields.find(|field| field == b"-")?;
        let (kind, superblock) = (text(fields.next()?), fields.nth(1)?);
        // Since Linux 6.15, ext4 says `emergency_ro` after an error and leaves `rw` in place.
        let is_read_only = has(superblock, b"ro")
            || has(superblock, b"emergency_ro")
            || own_root.is_none() && has(options, b"ro");
        let point = match own_root {
            Some(root) => Path::new("/").join(point.strip_prefix(root).ok()?),
            None => point,
        };
        Some(Self { device, point, kind, is_read_only })
    }
}

/// The kernel writes a space, a tab, a newline and a backslash as `\` and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|byte| *byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        path.extend(str::from_utf8(digits).ok().and_then(|it| u8::from_str_radix(it, 8).ok()));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

#[derive(Default)]
pub(super) struct MountTable {
    pub(super) mounts: Vec<Mount>,
    looks_since_read: usize,
}

impl MountTable {
    /// Says whether the table has changed. A change to one of `watched` is seen at once.
    pub(super) fn refresh(&mut self, machine: &Machine, watched: &[&Mount]) -> io::Result<bool> {
        self.looks_since_read += 1;
        if self.looks_since_read * LINES_PER_LOOK < self.mounts.len() {
            // A node's own disks are mounted before any pod's, so this reads only the first lines.
            let mut unseen = watched.to_vec();
            let is_last = |mount: Mount| {
                unseen.retain(|known| **known != mount);
                unseen.is_empty()
            };
            if lines(machine)?.any(is_last) {
                return Ok(false);
            }
        }
        self.looks_since_read = 0;
        let before = std::mem::replace(&mut self.mounts, lines(machine)?.collect());
        Ok(before != self.mounts)
    }

    /// The mount that `path`, which has no links, is on. Of two at one point, the later is on top.
    pub(super) fn holding(&self, path: &Path) -> Option<&Mount> {
        let above = self.mounts.iter().filter(|mount| path.starts_with(&mount.point));
        above.max_by_key(|mount| mount.point.as_os_str().len())
    }
}

/// PID 1's mounts, since a sandbox makes ours read-only. A container that sees none of the host's
/// processes has only its own, in which the superblock's flags alone are the host's.
fn lines(machine: &Machine) -> io::Result<impl Iterator<Item = Mount>> {
    let root = machine.files.outside("/");
    let sees_host = root == machine.kernel.outside("/") || !machine.inventory().running.is_empty();
    let open = |process| File::open(machine.kernel.outside(format!("/proc/{process}/mountinfo")));
    let (file, own_root) = match open("1").ok().filter(|_| sees_host) {
        Some(file) => (file, None),
        None => (open("self")?, Some(root)),
    };
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    Ok(lines.filter_map(move |line| Mount::parse(&line, own_root.as_deref())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mode;
    use crate::testing::TestMachine;

    #[test]
    fn a_containers_own_read_only_mount_is_not_the_hosts() {
        let line = br"9 1 8:1 /log /host/my\040log ro,relatime master:1 - ext4 /dev/sda1 rw";
        let own = Mount::parse(line, Some(Path::new("/host"))).unwrap();
        assert_eq!((own.point.to_str(), own.is_read_only), (Some("/my log"), false));
        assert!(Mount::parse(line, None).unwrap().is_read_only);
    }

    #[test]
    fn a_long_table_is_read_rarely_unless_a_watched_mount_changes() {
        let test = TestMachine::new(Mode::Watch);
        let write = |options: &str, pods: usize| {
            let pod = |n| format!("{n} 1 0:{n} / /pods/{n} rw - tmpfs tmpfs rw\n");
            let pods: String = (0..pods).map(pod).collect();
            test.write("/proc/1/mountinfo", format!("1 0 8:1 / / rw - ext4 a {options}\n{pods}"));
        };
        let mut table = MountTable::default();
        write("rw", 999);
        assert!(table.refresh(&test.machine, &[]).unwrap());
        let root = table.mounts[0].clone();
        let mut look = || table.refresh(&test.machine, &[&root]).unwrap();
        write("rw", 998);
        assert_eq!((0..20).position(|_| look()), Some(9));
        write("rw,emergency_ro", 998);
        assert!(look());
    }
}
