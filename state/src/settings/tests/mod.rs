//! Each test starts from a healthy node, made of files, and changes one thing.

mod components;
mod network;
mod reboot;

use std::fs;
use std::os::unix::fs::symlink;

use jiff::{SignedDuration, Timestamp};
use object::write::{Object, StandardSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind};

use crate::testing::{TestMachine, advice};
use crate::{Check, Inventory, Mode, Purpose};

const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";
const CNI_CONFIG: &str = "/etc/cni/net.d/10-pods.conflist";
const FORWARDING: &str = "/proc/sys/net/ipv4/ip_forward";
const BRIDGE_FORWARDING: &str = "/proc/sys/net/ipv4/conf/cni0/forwarding";
const BRIDGE_NETFILTER: &str = "/proc/sys/net/bridge/bridge-nf-call-iptables";
const CONTROLLERS: &str = "/sys/fs/cgroup/cgroup.controllers";
const NO_SWAP: &str = "Filename\tType\tSize\tUsed\tPriority\n";
const WANTS: &str = "/etc/systemd/system/multi-user.target.wants";

struct Node {
    test: TestMachine,
    checks: Vec<Box<dyn Check>>,
    /// When its processes started. Files are dated by the real clock.
    booted: Timestamp,
}

impl std::ops::Deref for Node {
    type Target = TestMachine;

    fn deref(&self) -> &TestMachine {
        &self.test
    }
}

impl Node {
    /// A machine with its packages, which has not joined and runs nothing.
    fn bare(mode: Mode, purpose: Option<Purpose>) -> Self {
        let mut test = TestMachine::new(mode);
        test.machine.purpose = purpose;
        let booted = Timestamp::now() + SignedDuration::from_hours(1);
        let node = Self { test, checks: super::checks(), booted };
        for path in [FORWARDING, BRIDGE_NETFILTER] {
            node.write(path, "1\n");
        }
        node.write("/etc/passwd", "");
        node.write("/etc/sysctl.d/k8s.conf", "net.ipv4.ip_forward = 1\n");
        node.write("/proc/uptime", "3600.00 7000.00\n");
        node.write("/proc/swaps", NO_SWAP);
        node.write(CONTROLLERS, "cpuset cpu io memory pids\n");
        node.install("kubelet", "v1.34.3", "");
        node.install("containerd", "", "github.com/containerd/containerd/cmd/containerd");
        node.containerd_config(true);
        node.write("/etc/default/kubelet", format!("ARGS=\"--config={KUBELET_CONFIG}\"\n"));
        for name in ["kubelet", "containerd"] {
            let unit = format!("/lib/systemd/system/{name}.service");
            let start = format!("ExecStart=/usr/bin/{name} $ARGS");
            node.write(&unit, format!("EnvironmentFile=-/etc/default/{name}\n{start}\n"));
            node.link(&format!("{WANTS}/{name}.service"), &unit);
        }
        node
    }

    /// A kubeadm node with a bridge and kube-proxy.
    fn healthy() -> Self {
        let node = Self::bare(Mode::Watch, None);
        node.write("/etc/kubernetes/kubelet.conf", "");
        node.write("/var/lib/kubelet/kubeadm-flags.env", "");
        node.kubelet_config("");
        node.write(CNI_CONFIG, r#"{"plugins": [{"type": "bridge", "isGateway": true}]}"#);
        node.write(BRIDGE_FORWARDING, "1\n");
        node.write("/var/log/pods/kube-system_kube-proxy-x7k2p_1f/kube-proxy/0.log", "");
        node.run_program(10, &format!("/usr/bin/kubelet --config={KUBELET_CONFIG}"));
        node.run_program(11, "/usr/bin/containerd");
        node
    }

    /// As a real command line does, its arguments begin with the program's path.
    fn run_program(&self, pid: u32, command: &str) {
        self.start(pid, command.trim_start_matches("/usr/bin/"));
        let mut inventory = Inventory::clone(&self.machine.inventory());
        inventory.running.last_mut().unwrap().arguments =
            command.split(' ').map(str::to_owned).collect();
        self.machine.set_inventory(inventory);
    }

    /// Writes an ELF file with what Go's linker leaves in it.
    fn install(&self, name: &str, version: &str, import_path: &str) {
        let mut elf = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        let data = format!("apps/v1.9.9text\0{version}\0{}", "x".repeat(100_000));
        let section = elf.section_id(StandardSection::ReadOnlyData);
        elf.append_section_data(section, data.as_bytes(), 8);
        let section = elf.add_section(Vec::new(), b".go.buildinfo".into(), SectionKind::Data);
        elf.append_section_data(
            section,
            format!("Go buildinf:path\t{import_path}\n").as_bytes(),
            8,
        );
        self.write(&format!("/usr/bin/{name}"), elf.write().unwrap());
    }

    /// Replaces the file, as editors do. Two writes in one tick of the clock then still differ.
    fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        self.test.write(&format!("{path}~"), text);
        let outside = |path: &str| self.machine.files.outside(path);
        fs::rename(outside(&format!("{path}~")), outside(path)).unwrap();
    }

    fn link(&self, path: &str, target: &str) {
        let path = self.machine.files.outside(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        symlink(target, path).unwrap();
    }

    fn kubelet_config(&self, more: &str) {
        let driver = if more.contains("cgroupDriver") { "" } else { "cgroupDriver: systemd\n" };
        self.write(KUBELET_CONFIG, format!("kind: KubeletConfiguration\n{driver}{more}"));
    }

    fn containerd_config(&self, is_systemd: bool) {
        let table = r#"[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]"#;
        self.write(CONTAINERD_CONFIG, format!("{table}\nSystemdCgroup = {is_systemd}\n"));
    }

    fn use_cgroup_v1(&self) {
        self.remove(CONTROLLERS);
        for name in ["cpu", "cpuset", "memory", "pids"] {
            self.write(&format!("/sys/fs/cgroup/{name}/tasks"), "");
        }
    }

    /// Makes every file newer than the processes.
    fn started_long_ago(&mut self) {
        self.booted = Timestamp::now() - SignedDuration::from_hours(1);
    }

    /// The cause, title and findings of each condition.
    fn found(&mut self) -> Vec<String> {
        let now = self.booted + SignedDuration::from_hours(1);
        let found = self.checks.iter_mut().flat_map(|check| self.test.run(check.as_mut(), now));
        let describe = |condition: crate::Condition| {
            let advice = advice(&condition);
            format!("{}: {} {}", condition.cause, advice.title, advice.findings.join(" "))
        };
        found.map(describe).collect()
    }

    #[track_caller]
    fn is_quiet(&mut self) {
        assert_eq!(self.found(), [""; 0]);
    }

    /// It has one condition, of `cause`, and says all of `words`.
    #[track_caller]
    fn has(&mut self, cause: &str, words: &[&str]) {
        let found = self.found();
        assert!(found.len() == 1 && found[0].starts_with(&format!("{cause}:")), "{found:?}");
        assert!(words.iter().all(|word| found[0].contains(word)), "{found:?}");
    }
}

#[test]
fn a_healthy_node_is_quiet() {
    Node::healthy().is_quiet();
    for purpose in [Purpose::Init, Purpose::Join, Purpose::Upgrade] {
        Node::bare(Mode::Once, Some(purpose)).is_quiet();
    }
}

#[test]
fn nothing_is_wrong_on_a_machine_that_is_no_node_unless_it_is_about_to_be() {
    let laptop = |mode, purpose| {
        let mut node = Node::bare(mode, purpose);
        node.write(FORWARDING, "0\n");
        node.write("/proc/swaps", format!("{NO_SWAP}/swap.img file 1024 0 -2\n"));
        node.containerd_config(false);
        node.found().iter().map(|it| it.split(':').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(laptop(Mode::Watch, None), [""; 0]);
    assert_eq!(laptop(Mode::Once, None), [""; 0]);
    assert_eq!(
        laptop(Mode::Once, Some(Purpose::Init)),
        ["host.ip-forward-off", "kubelet.swap-enabled", "kubelet.cgroup-driver-mismatch"]
    );
}

#[test]
fn an_agent_in_a_pod_sees_the_kernel_and_says_nothing_of_files_that_it_lacks() {
    let mut node = Node::healthy();
    for path in ["/etc/passwd", KUBELET_CONFIG, CNI_CONFIG, CONTAINERD_CONFIG] {
        node.remove(path);
    }
    node.remove("/etc/sysctl.d/k8s.conf");
    node.remove(&format!("{WANTS}/kubelet.service"));
    node.write("/sys/module/br_netfilter/initstate", "live\n");
    node.write("/proc/swaps", format!("{NO_SWAP}/swap.img file 1024 0 -2\n"));
    node.is_quiet();
    node.stop("kubelet");
    node.remove("/etc/kubernetes/kubelet.conf");
    node.write(FORWARDING, "0\n");
    node.write(BRIDGE_FORWARDING, "0\n");
    node.has("host.ip-forward-off", &["net.ipv4.ip_forward"]);
}
