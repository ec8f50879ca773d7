"""A component is down, and says nothing of it."""

from .. import component_faults as down
from .. import faults, steps
from ..cluster import Layout
from ..scenario import Expect, Scenario

STATIC_PODS = Layout(static_pods=True)
SCHEDULER_MANIFEST = f"{down.MANIFESTS}/kube-scheduler.yaml"


def is_down(cause: str, node: int, component: str, *says: str) -> list[Expect]:
    return [Expect(cause, [node], subject=component, says=says, is_state=True)]


SCENARIOS = [
    Scenario(
        "kubelet-stopped",
        inject=[faults.stopped("kubelet", 2)],
        expect=is_down("component.stopped", 2, "kubelet", "not been running since"),
    ),
    Scenario(
        "kubelet-masked",
        configure=[down.with_packaged_unit(3, "kubelet")],
        inject=[down.masked(3, "kubelet")],
        expect=is_down("component.masked", 3, "kubelet"),
    ),
    Scenario(
        "kubelet-frozen",
        inject=[down.sigstopped(2, "kubelet")],
        expect=is_down("component.frozen", 2, "kubelet", "SIGSTOP"),
    ),
    Scenario(
        "kubelet-killed",
        configure=[down.without_restart(3, "kubelet")],
        inject=[down.killed(3, "kubelet")],
        expect=is_down("component.failed", 3, "kubelet", "killed by signal 9"),
    ),
    Scenario(
        "containerd-frozen",
        inject=[down.sigstopped(3, "containerd")],
        expect=is_down("component.frozen", 3, "containerd"),
    ),
    Scenario(
        "scheduler-stopped",
        inject=[faults.stopped("kube-scheduler", 1)],
        expect=is_down("component.stopped", 1, "kube-scheduler"),
    ),
    Scenario(
        "etcd-frozen",
        inject=[down.sigstopped(1, "etcd")],
        expect=is_down("component.frozen", 1, "etcd", "accepts connections but does not answer"),
    ),
    Scenario(
        "apiserver-cgroup-frozen",
        layout=STATIC_PODS,
        inject=[down.cgroup_frozen(1, "kube-apiserver")],
        expect=is_down("component.frozen", 1, "kube-apiserver", "cgroup"),
    ),
    Scenario(
        "manifest-removed",
        layout=STATIC_PODS,
        inject=[down.manifest_moved(1, "kube-apiserver")],
        expect=is_down("component.manifest-missing", 1, "kube-apiserver.yaml", "moved to"),
    ),
    Scenario(
        "manifest-broken",
        layout=STATIC_PODS,
        inject=[down.manifest_cut_short(1, "kube-scheduler")],
        expect=is_down("config.invalid", 1, SCHEDULER_MANIFEST),
    ),
    Scenario(
        "agent-installed-after-manifest-removed",
        layout=STATIC_PODS,
        agents=[2, 3],
        inject=[down.manifest_moved(1, "kube-scheduler")],
        then=[steps.pause(10), steps.install_agents(1)],
        expect=[Expect("component.manifest-missing", [1], subject=SCHEDULER_MANIFEST)],
    ),
]
