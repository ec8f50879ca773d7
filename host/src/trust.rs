//! Decides whether a process is a cluster component, from what it cannot choose for itself:
//! its user, its cgroup and its executable.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

pub use firstfault_anatomy::DiallerKind as Kind;
use firstfault_anatomy::anatomy;
use firstfault_ebpf::Dialler;

/// A component's program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Program {
    /// The name of its file.
    pub executable: &'static str,
    /// The component or distribution that it is.
    pub component: &'static str,
    /// What it dials.
    pub kind: Kind,
}

static PROGRAMS: LazyLock<Vec<Program>> = LazyLock::new(|| {
    let programs = anatomy().layouts().flat_map(|(component, layout)| {
        let executables = layout.executables.iter();
        executables.map(move |(executable, &kind)| Program { executable, component, kind })
    });
    programs.collect()
});

/// The executables of every component.
pub fn program_names() -> Vec<&'static str> {
    PROGRAMS.iter().map(|program| program.executable).collect()
}

impl Program {
    /// The program whose file has this `name`.
    pub fn with_executable(name: &str) -> Option<Self> {
        PROGRAMS.iter().find(|program| program.executable == name).copied()
    }

    /// The kernel cuts a process's name to 15 bytes.
    pub fn with_comm(comm: &str) -> Option<Self> {
        let cut = |name: &'static str| &name[..name.len().min(15)];
        PROGRAMS.iter().find(|program| cut(program.executable) == comm).copied()
    }

    /// What a process is, once it is trusted. k3s's one executable is containerd too.
    pub fn of(executable: &str, comm: &str) -> Option<Self> {
        match Self::with_executable(executable) {
            Some(program) if program.kind != Kind::Distribution => Some(program),
            program => Self::with_comm(comm).or(program),
        }
    }
}

/// Where a process runs, from the least trusted place to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    /// A pod that came from the API server, so from anyone.
    Workload,
    Elsewhere,
    /// A pod that came from a file on this node.
    StaticPod,
    /// A system service named after a component.
    ComponentUnit,
}

/// Verifies processes from this agent's point of view.
pub struct ProcessVerifier {
    /// Our root user, outside any user namespace.
    outer_root: u32,
    /// If the whole node is itself in a pod, that pod makes no process a workload.
    own_cgroups: String,
}

impl ProcessVerifier {
    /// A verifier for this process.
    pub fn of_self() -> Self {
        let map = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
        let outer_root = map.split_whitespace().nth(1).and_then(|uid| uid.parse().ok());
        let own_cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self { outer_root: outer_root.unwrap_or(0), own_cgroups }
    }

    /// Whether the process behind a connect is a component.
    pub fn trusts_dialler(&self, dialler: &Dialler) -> bool {
        let place = match (live_cgroups(dialler), &dialler.cgroup) {
            (Some(cgroups), _) => self.place(&cgroups),
            (None, None) => return false,
            // The kernel gives only the unified hierarchy, in which a host with cgroup v1 may
            // leave a container at the root or in its runtime's unit.
            (None, Some(path)) => match self.place(path) {
                Place::StaticPod => Place::StaticPod,
                _ if dialler.contained && (dialler.pid.is_some() || path == "/") => return false,
                place => place,
            },
        };
        is_component(&dialler.executable, &dialler.comm, dialler.uid == self.outer_root, place)
    }

    /// `cgroups` is the text of `/proc/PID/cgroup`.
    pub fn trusts(&self, executable: &str, comm: &str, uid: u32, cgroups: &str) -> bool {
        is_component(executable, comm, uid == 0, self.place(cgroups))
    }

    pub(crate) fn is_workload(&self, cgroups: &str) -> bool {
        self.place(cgroups) == Place::Workload
    }

    fn place(&self, cgroups: &str) -> Place {
        let mut pods = pod_uids(cgroups).filter(|uid| !self.own_cgroups.contains(uid)).peekable();
        let is_pod = pods.peek().is_some();
        // The API server gives a pod a UUID; the kubelet gives a static pod a bare hash.
        if pods.any(|uid| uid.contains(['-', '_'])) {
            Place::Workload
        } else if cgroups.contains("/user.slice/") {
            // Users may make any cgroup that they like below their own.
            Place::Elsewhere
        } else if is_pod {
            Place::StaticPod
        } else if cgroups.lines().any(is_component_unit) {
            Place::ComponentUnit
        } else {
            Place::Elsewhere
        }
    }
}

fn is_component(executable: &str, comm: &str, is_root: bool, place: Place) -> bool {
    let is_its_executable = Program::with_executable(executable).is_some();
    match place {
        Place::Workload => false,
        Place::Elsewhere => is_its_executable && is_root,
        Place::StaticPod => is_its_executable,
        Place::ComponentUnit => is_its_executable || Program::with_comm(comm).is_some(),
    }
}

/// The dialler's cgroups in every hierarchy, if its process still runs.
fn live_cgroups(dialler: &Dialler) -> Option<String> {
    let process = Path::new("/proc").join(dialler.pid?.to_string());
    let cgroups = fs::read_to_string(process.join("cgroup")).ok()?;
    // An exiting process is shown at the root of each v1 hierarchy, and has no memory. Its command
    // line would tell too, but reading that waits while the process is stuck on a hung mount.
    let is_running = !fs::read(process.join("statm")).ok()?.starts_with(b"0 ");
    let comm = fs::read_to_string(process.join("comm")).ok()?;
    (is_running && comm.trim_end() == dialler.comm).then_some(cgroups)
}

fn pod_uids(cgroups: &str) -> impl Iterator<Item = &str> {
    cgroups.split("pod").skip(1).filter_map(|rest| {
        let is_part = |c: char| c.is_ascii_hexdigit() || c == '-' || c == '_';
        rest.split(|c| !is_part(c)).next().filter(|uid| uid.len() >= 32)
    })
}

fn is_component_unit(path: &str) -> bool {
    let is_unit = |name: &&str| name.ends_with(".service") || name.ends_with(".scope");
    let Some(service) = path.split('/').find(is_unit).and_then(|u| u.strip_suffix(".service"))
    else {
        return false;
    };
    let units = anatomy().all(|layout| &layout.units).map(String::as_str);
    let mut names = PROGRAMS.iter().map(|program| program.executable).chain(units);
    names.any(|name| service.starts_with(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TENANT: &str = "0b1c2d3e_aaaa_4bbb_8ccc_0123456789ab";
    const STATIC: &str = "9f8e7d6c5b4a39281706f5e4d3c2b1a0";

    fn verifier() -> ProcessVerifier {
        ProcessVerifier { outer_root: 0, own_cgroups: "0::/system.slice/firstfault.service".into() }
    }

    fn trusts(executable: &str, uid: u32, cgroups: &str) -> bool {
        verifier().trusts(executable, "etcd", uid, cgroups)
    }

    #[test]
    fn units_static_pods_and_roots_own_processes_are_components() {
        assert!(trusts("etcd", 0, "0::/"));
        assert!(trusts("etcd", 0, "0::/user.slice/user-0.slice/session-1.scope"));
        assert!(trusts("etcd", 998, "0::/system.slice/etcd.service"));
        assert!(trusts(".etcd-wrapped", 998, "1:name=systemd:/system.slice/etcd.service\n0::/"));
        assert!(trusts("etcd", 998, &format!("0::/kubepods/burstable/pod{STATIC}/1234")));
        assert!(trusts("etcd", 0, &format!("0::/../../kubepods-burstable-pod{STATIC}.slice/a")));
    }

    #[test]
    fn namesakes_are_not() {
        assert!(!trusts("python3", 0, "0::/"));
        assert!(!trusts("etcd", 1000, "0::/system.slice/cron.service"));
        assert!(!trusts("etcd", 1000, "0::/user.slice/user@1000.service/app.slice/etcd.service"));
        assert!(!trusts("etcd", 0, &format!("0::/kubepods.slice/kubepods-pod{TENANT}.slice/a")));
        assert!(!trusts("etcd", 0, &format!("0::/kubepods/pod{TENANT}/a/pod{STATIC}")));
        assert!(!trusts("etcd", 1000, &format!("0::/user.slice/user@1000.service/pod{STATIC}")));
        let hybrid = format!("4:cpu:/kubepods/pod{TENANT}/a\n0::/system.slice/containerd.service");
        assert!(!trusts("etcd", 0, &hybrid));
    }

    #[test]
    fn a_process_that_is_gone_is_trusted_only_if_it_cannot_have_been_a_workload() {
        let gone = |contained, cgroup: Option<&str>| {
            let (executable, cgroup) = ("etcd".to_owned(), cgroup.map(str::to_owned));
            let pid = Some(u32::MAX);
            verifier().trusts_dialler(&Dialler {
                executable,
                pid,
                contained,
                cgroup,
                ..Dialler::default()
            })
        };
        assert!(gone(false, Some("/")));
        assert!(gone(true, Some(&format!("/kubepods/pod{STATIC}/a"))));
        assert!(!gone(true, Some("/system.slice/containerd.service")));
        assert!(!gone(false, None));
    }

    #[test]
    fn k3s_is_containerd_when_it_says_so() {
        let component = |executable, comm| Program::of(executable, comm).unwrap().component;
        assert_eq!(component("k3s", "containerd"), "containerd");
        assert_eq!(component("k3s", "exe"), "k3s");
        assert_eq!(component("kubelet", "containerd"), "kubelet");
    }
}
