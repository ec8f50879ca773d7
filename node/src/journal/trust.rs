//! Which journal entries to believe.
//!
//! Anyone can log any text under any name. Fields that begin with `_` are journald's own, and it
//! writes `_SYSTEMD_CGROUP` relative to its own root, so a node that is a container looks like
//! any other. Root is believed, since root could as well write the journal's files.

use std::collections::BTreeMap;

use firstfault_catalog::component_of;
use firstfault_journal::Entry;

/// Words anywhere in the cgroups of pods, under either cgroup driver.
const CONTAINER_WORDS: [&str; 2] = ["kubepods", "cri-containerd"];
/// How a name in the cgroup of any other container begins.
const CONTAINER_NAMES: [&str; 8] =
    ["docker/", "docker-", "crio-", "libpod", "nerdctl-", "k8s.io/", "lxc", "machine.slice/"];

/// The fields that trust is decided by.
const NAMES: [&str; 10] = [
    "SYSLOG_IDENTIFIER",
    "UNIT",
    "SYSLOG_FACILITY",
    "CONTAINER_ID",
    "_TRANSPORT",
    "_UID",
    "_COMM",
    "_EXE",
    "_SYSTEMD_UNIT",
    "_SYSTEMD_CGROUP",
];

/// What an entry says, and what journald knows of who said it. An absent field is empty.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Fields<'a> {
    pub(super) message: &'a [u8],
    identifier: &'a str,
    /// The unit that a message from systemd is about.
    pub(super) about: &'a str,
    facility: &'a str,
    container: &'a str,
    transport: &'a str,
    uid: &'a str,
    command: &'a str,
    executable: &'a str,
    unit: &'a str,
    cgroup: &'a str,
}

impl<'a> Fields<'a> {
    /// `message` is the entry's own. It may be compressed, so it is not read twice.
    pub(super) fn of(entry: &'a mut Entry<'_>, message: &'a [u8]) -> Self {
        Self::new(entry.fields(NAMES), message)
    }

    pub(super) fn of_recorded(fields: &'a BTreeMap<String, String>, message: &'a str) -> Self {
        Self::new(NAMES.map(|name| fields.get(name).map(String::as_bytes)), message.as_bytes())
    }

    fn new(values: [Option<&'a [u8]>; NAMES.len()], message: &'a [u8]) -> Self {
        // A name that is not text must not pass for one that is absent.
        let [
            identifier,
            about,
            facility,
            container,
            transport,
            uid,
            command,
            executable,
            unit,
            cgroup,
        ] = values.map(|value| str::from_utf8(value.unwrap_or_default()).unwrap_or("/kubepods/?"));
        Self {
            message,
            identifier,
            about,
            facility,
            container,
            transport,
            uid,
            command,
            executable,
            unit,
            cgroup,
        }
    }

    /// The program that logged it, if it is to be believed.
    pub(super) fn trusted_program(&self) -> Option<&'a str> {
        if self.transport == "kernel" {
            return Some(if self.identifier.is_empty() { "kernel" } else { self.identifier });
        }
        if self.is_ignored() {
            return None;
        }
        // A login's own systemd says that it has started up, and that is no boot.
        if self.identifier == "systemd" && self.unit.starts_with("user@") {
            return None;
        }
        let component = self.system_service().and_then(component_of);
        // A journal that was converted from another machine's export may have no uid at all.
        if !matches!(self.uid, "0" | "") {
            return component;
        }
        let name = if self.identifier.is_empty() { self.command } else { self.identifier };
        Some(component_of(name).or(component).unwrap_or(name))
    }

    /// The system service that logged it, whatever its user. Only root can make one, so this names
    /// a daemon for an operator's own rules where [`Self::trusted_program`] believes nothing.
    pub(super) fn system_service(&self) -> Option<&'a str> {
        let is_users = self.cgroup.contains("/user.slice/") || self.unit.starts_with("user@");
        self.unit.strip_suffix(".service").filter(|_| !is_users && !self.is_ignored())
    }

    /// Whether the machine's own sudo logged it. journald may give it the uid of sudo's caller.
    pub(super) fn is_sudos(&self) -> bool {
        let is_real = self.executable.starts_with("/usr/") && self.executable.ends_with("/sudo");
        (is_real || self.identifier == "sudo" && self.uid == "0")
            && self.container.is_empty()
            && !is_container(self.cgroup)
    }

    fn is_ignored(&self) -> bool {
        self.is_relayed() || self.is_ours() || is_container(self.cgroup) || is_container(self.unit)
    }

    /// Whether root only passed on what another said: a container's output, a login's user name.
    fn is_relayed(&self) -> bool {
        const AUTH: &str = "4";
        const AUTHPRIV: &str = "10";
        !self.container.is_empty()
            || self.transport == "audit"
            || matches!(self.facility, AUTH | AUTHPRIV)
    }

    /// Our own log quotes faults, and reading it would feed them back.
    fn is_ours(&self) -> bool {
        [self.identifier, self.command, self.unit].iter().any(|name| name.starts_with("firstfault"))
    }

    /// How many messages journald says that it dropped, unless they were a workload's or a user's.
    pub(super) fn suppressed(&self) -> Option<u64> {
        let said = str::from_utf8(self.message).ok()?.strip_prefix("Suppressed ")?;
        let (count, unit) = said.split_once(" messages from ")?;
        let is_read = !is_container(unit) && !unit.contains("user@") && !unit.contains("session-");
        (is_read && self.trusted_program() == Some("systemd-journald"))
            .then(|| count.parse().ok())?
    }
}

/// Whether this cgroup, or the unit at the end of one, holds a pod or a container.
fn is_container(cgroup: &str) -> bool {
    let begins_with_mark = |name: &str| CONTAINER_NAMES.iter().any(|mark| name.starts_with(mark));
    CONTAINER_WORDS.iter().any(|word| cgroup.contains(word))
        || cgroup.match_indices('/').any(|(slash, _)| begins_with_mark(&cgroup[slash + 1..]))
        || cgroup.ends_with(".scope") && begins_with_mark(cgroup)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(uid: &'static str, cgroup: &'static str) -> Fields<'static> {
        let mut units =
            cgroup.split('/').filter(|part| !part.is_empty() && !part.ends_with(".slice"));
        let unit = units.next().filter(|unit| unit.contains('.')).unwrap_or_default();
        Fields { identifier: "kubelet", uid, cgroup, unit, ..Fields::default() }
    }

    #[test]
    fn root_is_believed_with_or_without_a_unit() {
        for cgroup in ["", "/", "/system.slice/kubelet.service", "/user.slice/session-3.scope"] {
            assert_eq!(claim("0", cgroup).trusted_program(), Some("kubelet"), "{cgroup}");
        }
        assert_eq!(claim("", "").trusted_program(), Some("kubelet"));
    }

    #[test]
    fn a_component_with_its_own_user_speaks_only_for_itself() {
        assert_eq!(claim("998", "/system.slice/etcd.service").trusted_program(), Some("etcd"));
    }

    #[test]
    fn a_wrapper_script_speaks_for_its_unit() {
        let wrapped = Fields { identifier: "sh", ..claim("0", "/system.slice/etcd.service") };
        assert_eq!(wrapped.trusted_program(), Some("etcd"));
    }

    #[test]
    fn a_user_cannot_speak_as_sudo() {
        let said = |executable| Fields { identifier: "sudo", executable, ..claim("1000", "/") };
        assert!(said("/usr/bin/sudo").is_sudos());
        assert!(!said("/usr/bin/logger").is_sudos() && !said("/home/eve/sudo").is_sudos());
    }

    #[test]
    fn other_users_are_not_believed() {
        for cgroup in [
            "",
            "/system.slice/nginx.service",
            "/user.slice/user-1000.slice/user@1000.service/app.slice/kubelet.service",
        ] {
            assert_eq!(claim("1000", cgroup).trusted_program(), None, "{cgroup}");
        }
    }

    #[test]
    fn a_daemon_with_its_own_user_is_known_by_its_system_unit_alone() {
        assert_eq!(claim("998", "/system.slice/vault.service").system_service(), Some("vault"));
        for cgroup in [
            "",
            "/user.slice/user-1000.slice/session-3.scope",
            "/user.slice/user-1000.slice/user@1000.service/app.slice/vault.service",
            "/system.slice/containerd.service/kubepods-pod1f.slice:cri-containerd:2e",
            "/system.slice/firstfault-collector.service",
        ] {
            assert_eq!(claim("998", cgroup).system_service(), None, "{cgroup}");
        }
    }

    #[test]
    fn root_in_a_container_is_not_believed() {
        for cgroup in [
            "/kubepods.slice/kubepods-burstable.slice/cri-containerd-1f.scope",
            "/kubepods/besteffort/pod1f/2e",
            "/kubelet.slice/kubelet-kubepods.slice/crio-1f.scope/system.slice/kubelet.service",
            "/system.slice/containerd.service/kubepods-pod1f.slice:cri-containerd:2e",
            "/system.slice/docker-1f.scope",
            "/docker/1f",
            "/machine.slice/libpod-1f.scope",
        ] {
            assert_eq!(claim("0", cgroup).trusted_program(), None, "{cgroup}");
        }
        assert_eq!(Fields { unit: "docker-1f.scope", ..claim("0", "") }.trusted_program(), None);
        assert_eq!(claim("0", "/system.slice/docker.service").trusted_program(), Some("kubelet"));
    }

    #[test]
    fn what_root_relays_is_not_believed() {
        let docker = claim("0", "/system.slice/docker.service");
        assert_eq!(Fields { container: "1f", ..docker }.trusted_program(), None);
        assert_eq!(
            Fields { facility: "4", ..claim("0", "/system.slice/ssh.service") }.trusted_program(),
            None
        );
    }

    #[test]
    fn our_own_lines_are_ignored() {
        assert_eq!(claim("0", "/system.slice/firstfault-agent.service").trusted_program(), None);
    }

    #[test]
    fn only_journald_can_say_that_messages_were_suppressed() {
        let notice = |uid, message: &'static str| {
            let message = message.as_bytes();
            Fields { identifier: "systemd-journald", message, ..claim(uid, "") }.suppressed()
        };
        assert_eq!(notice("0", "Suppressed 41 messages from kubelet.service"), Some(41));
        assert_eq!(notice("1000", "Suppressed 41 messages from kubelet.service"), None);
        assert_eq!(notice("0", "Suppressed 41 messages from user@1000.service"), None);
    }
}
