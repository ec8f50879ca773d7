"""A setting is wrong, or the next reboot or restart will lose it. Most of these log nothing."""

from .. import faults
from ..names import CONTAINERD_CONFIG, KUBELET_CONFIG
from ..scenario import Expect, Fault, Scenario
from ..settings_faults import appended, disabled, switched_off, with_kube_proxy

FORWARDING = "net.ipv4.ip_forward"
BRIDGE_NETFILTER = "net.bridge.bridge-nf-call-iptables"
HARDENING = "/etc/sysctl.d/zz-hardening.conf"


def warns(name: str, fault: Fault, cause: str, *says: str) -> Scenario:
    expected = Expect(cause, [2], severity="warning", says=says, is_state=True)
    return Scenario(name, [fault], [expected], job_period=0, minutes=1)


SCENARIOS = [
    # These two have no Jobs, since the bridge plugin turns forwarding on for each new pod.
    Scenario(
        "forwarding-off",
        inject=[switched_off(2, FORWARDING)],
        expect=[Expect("host.ip-forward-off", [2], subject=FORWARDING, is_state=True)],
        job_period=0,
    ),
    Scenario(
        "forwarding-off-for-the-bridge",
        inject=[switched_off(2, "net.ipv4.conf.cni0.forwarding")],
        expect=[Expect("host.ip-forward-off", [2], subject="cni0", is_state=True)],
        job_period=0,
    ),
    Scenario(
        "bridge-netfilter-off",
        configure=[with_kube_proxy(2)],
        inject=[switched_off(2, BRIDGE_NETFILTER)],
        expect=[Expect("host.kernel-feature-missing", [2], says=[BRIDGE_NETFILTER], is_state=True)],
        job_period=0,
    ),
    Scenario(
        "cgroup-drivers-disagree",
        inject=[faults.edited(2, KUBELET_CONFIG, "Driver: systemd", "Driver: cgroupfs", "kubelet")],
        expect=[
            Expect(
                "kubelet.cgroup-driver-mismatch", [2], says=["cgroupfs", "systemd"], is_state=True
            )
        ],
    ),
    warns(
        "reboot-will-lose-forwarding",
        appended(2, HARDENING, f"{FORWARDING} = 0"),
        *("host.sysctl-not-persistent", FORWARDING, HARDENING, "reboot"),
    ),
    warns(
        "reboot-will-turn-swap-on",
        appended(2, "/etc/fstab", "/dev/sdb2 none swap sw 0 0"),
        *("kubelet.swap-at-reboot", "/dev/sdb2", "reboot"),
    ),
    warns(
        "reboot-will-not-start-kubelet",
        disabled(2, "kubelet.service"),
        *("host.unit-not-enabled", "kubelet.service", "reboot"),
    ),
    warns(
        "restart-will-trip-on-kubelet-config",
        appended(2, KUBELET_CONFIG, "evictionHard: {memory.available: 100Mi"),
        *("config.fails-at-restart", KUBELET_CONFIG, "restart"),
    ),
    warns(
        "restart-will-trip-on-containerd-config",
        appended(2, CONTAINERD_CONFIG, "[plugins.unclosed"),
        *("config.fails-at-restart", CONTAINERD_CONFIG, "restart"),
    ),
]
