"""The faults, each as the commands that inject and heal it in the guest."""

from dataclasses import dataclass

from ..scenario import Expect

FREEZER = "/sys/fs/cgroup/system.slice/containerd.service/cgroup.freeze"
SET = "systemctl set-property --runtime"
CONNTRACK = "net.netfilter.nf_conntrack"
# Each datagram to another port is one more entry.
FLOWS = "for port in {20000..20300}; do echo >/dev/udp/127.0.0.1/$port || true; done"


@dataclass(frozen=True)
class Case:
    name: str
    inject: str
    heal: str
    expect: Expect


CASES = [
    Case(
        "kubelet-stopped",
        inject="systemctl stop kubelet",
        heal="systemctl start kubelet",
        expect=Expect("component.stopped", [1], subject="kubelet"),
    ),
    Case(
        "containerd-frozen",
        inject=f"echo 1 >{FREEZER}",
        heal=f"echo 0 >{FREEZER}",
        expect=Expect("component.frozen", [1], subject="containerd", says=["cgroup"]),
    ),
    Case(
        "kubelet-throttled",
        inject=f"{SET} kubelet CPUQuota=0.2%",
        heal=f"{SET} kubelet CPUQuota=",
        expect=Expect("host.cpu-throttled", [1], says=["kubelet"]),
    ),
    Case(
        "containerd-at-pids-limit",
        inject=f"{SET} containerd TasksMax=$(systemctl show -P TasksCurrent containerd)",
        heal=f"{SET} containerd TasksMax=infinity",
        expect=Expect("host.pid-limit", [1], says=["containerd", "TasksMax"]),
    ),
    Case(
        "swap-on",
        inject="fallocate -l 64M /swap; chmod 600 /swap; mkswap /swap; swapon /swap",
        heal="swapoff /swap",
        expect=Expect("kubelet.swap-at-restart", [1], "warning", says=["/swap", "restart"]),
    ),
    Case(
        "conntrack-full",
        inject=f"sysctl {CONNTRACK}_max=256 {CONNTRACK}_udp_timeout=900; {FLOWS}",
        heal=f"sysctl {CONNTRACK}_max=65536",
        expect=Expect("host.conntrack-full", [1], says=["nf_conntrack_max"]),
    ),
    Case(
        "inotify-exhausted",
        inject="sysctl fs.inotify.max_user_instances=4",
        heal="sysctl fs.inotify.max_user_instances=128",
        expect=Expect("host.inotify-exhausted", [1], "warning", says=["instances"]),
    ),
    Case(
        "br-netfilter-unloaded",
        inject="rmmod br_netfilter",
        heal="modprobe br_netfilter",
        expect=Expect("host.kernel-feature-missing", [1], says=["br_netfilter is not loaded"]),
    ),
    Case(
        "br-netfilter-not-persistent",
        inject="mv /etc/modules-load.d/kubernetes.conf /root",
        heal="mv /root/kubernetes.conf /etc/modules-load.d",
        expect=Expect("host.module-not-persistent", [1], "warning", says=["br_netfilter"]),
    ),
    Case(
        "containerd-will-use-cgroupfs",
        inject="sed -i 's/Cgroup = true/Cgroup = false/' /etc/containerd/config.toml",
        heal="sed -i 's/Cgroup = false/Cgroup = true/' /etc/containerd/config.toml",
        expect=Expect("kubelet.cgroup-drivers-differ", [1], "warning", says=["next restart"]),
    ),
]
