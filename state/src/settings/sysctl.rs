//! The kernel's switches: as they are, and as the next boot sets them.

use std::path::PathBuf;

use glob::Pattern;

use super::cache::{Cached, Reader};
use super::lines;
use crate::Machine;

pub(super) const IPV4_FORWARDING: &str = "net.ipv4.ip_forward";
pub(super) const IPV6_FORWARDING: &str = "net.ipv6.conf.all.forwarding";
pub(super) const BRIDGE_IPV4: &str = "net.bridge.bridge-nf-call-iptables";
pub(super) const BRIDGE_IPV6: &str = "net.bridge.bridge-nf-call-ip6tables";

/// Whether the switch `name` is on, if the kernel has it.
pub(super) fn is_on(machine: &Machine, name: &str) -> Option<bool> {
    is_on_at(machine, &format!("/proc/sys/{}", name.replace('.', "/")))
}

pub(super) fn is_on_at(machine: &Machine, path: &str) -> Option<bool> {
    Some(machine.kernel.text(path)?.trim() != "0")
}

/// One line of a file in `sysctl.d`.
pub(super) struct Assignment {
    name: Pattern,
    pub(super) is_on: bool,
    pub(super) file: PathBuf,
}

/// The network switches that each boot sets.
#[derive(Default)]
pub(super) struct BootSysctls(Cached<Vec<Assignment>>);

impl BootSysctls {
    /// The line that decides `name`. One that names it beats any with a wildcard.
    pub(super) fn get(&mut self, machine: &Machine, name: &str) -> Option<&Assignment> {
        let all = self.0.get(&machine.files, (), read);
        // Two names for one switch.
        let alias = if name == IPV4_FORWARDING { "net.ipv4.conf.all.forwarding" } else { name };
        let exact = all.iter().rfind(|it| [name, alias].contains(&it.name.as_str()));
        exact.or_else(|| all.iter().rfind(|it| it.name.matches(name) || it.name.matches(alias)))
    }
}

fn read(reader: &mut Reader<'_>) -> Vec<Assignment> {
    const MAIN: &str = "/etc/sysctl.conf";
    let mut paths = reader.drop_ins("sysctl.d");
    // systemd reads it only through a link, where that sorts. `sysctl --system` reads it last.
    let is_link_to_main = |path: &&mut PathBuf| {
        reader.files.outside(path).read_link().is_ok_and(|to| to.ends_with("sysctl.conf"))
    };
    match paths.iter_mut().find(is_link_to_main) {
        Some(link) => *link = MAIN.into(),
        None => paths.push(MAIN.into()),
    }
    let mut assignments = Vec::new();
    for file in paths {
        let text = reader.text(&file).unwrap_or_default();
        assignments.extend(lines(&text).filter_map(|line| {
            let (name, value) = line.trim_start_matches('-').split_once('=')?;
            let name = Pattern::new(&name.trim().replace('/', ".")).ok()?;
            // The kernel takes the number, and ignores a comment after it.
            let value: i64 = value.split_whitespace().next()?.parse().ok()?;
            let is_wanted = name.as_str().starts_with("net.");
            is_wanted.then(|| Assignment { name, is_on: value != 0, file: file.clone() })
        }));
    }
    assignments
}
