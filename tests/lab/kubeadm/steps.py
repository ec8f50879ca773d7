"""What operators do with kubeadm, each as its documentation says."""

import json
import time

from ..lab import Lab
from ..product import NODE_BINARY
from ..scenario import step
from ..shell import wait_for
from ..verdict import describe
from . import package

# Both a label and a taint.
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
MANIFESTS = "/etc/kubernetes/manifests"
# How often the kubelet looks at that folder.
FILE_CHECK_FREQUENCY = 20


@step
def init(lab: Lab) -> None:
    """On node1."""
    lab.cluster.kubeadm.init()


@step
def join(lab: Lab, node: int, *, control_plane: bool = False) -> None:
    lab.cluster.kubeadm.join(lab.node(node), control_plane=control_plane)


@step
def start_workload(lab: Lab) -> None:
    """On every node, as in the lab's other clusters."""
    lab.cluster.kubeadm.kubectl(
        "taint", "nodes", f"--selector={CONTROL_PLANE}", f"{CONTROL_PLANE}-"
    )
    lab.cluster.start_workload()


@step
def renew_certificates(lab: Lab, node: int) -> None:
    """The static pods are restarted by taking their manifests away for a while."""
    machine = lab.node(node)
    machine.run("kubeadm", "certs", "renew", "all")
    machine.run("sh", "-c", f"mkdir -p /root/manifests && mv {MANIFESTS}/*.yaml /root/manifests")
    time.sleep(FILE_CHECK_FREQUENCY)
    machine.run("sh", "-c", f"mv /root/manifests/*.yaml {MANIFESTS}")
    lab.cluster.wait_for_api()


@step
def drain(lab: Lab, node: int) -> None:
    options = ("--ignore-daemonsets", "--delete-emptydir-data", "--timeout=2m")
    lab.cluster.kubeadm.kubectl("drain", lab.node(node).name, *options)


@step
def uncordon(lab: Lab, node: int) -> None:
    machine = lab.node(node)
    wait_for("the kubelet", lambda: machine.run("curl", "-sf", "http://127.0.0.1:10248/healthz"))
    lab.cluster.kubeadm.wait_until_ready(machine)
    lab.cluster.kubeadm.kubectl("uncordon", machine.name)


@step
def upgrade_kubelet(lab: Lab, *nodes: int) -> None:
    deb = lab.cluster.kubeadm.kubelet_package(revision=2)
    for number in nodes:
        package.install(lab.node(number), deb)
        time.sleep(5)


@step
def reset(lab: Lab, node: int) -> None:
    """Takes a drained node out of the cluster. The machine and its agent run on."""
    machine = lab.node(node)
    lab.cluster.jobs.nodes.remove(machine.name)
    lab.cluster.kubeadm.reset(machine)
    lab.cluster.api.delete(f"/api/v1/nodes/{machine.name}")


@step
def expect_watch_was_quiet(lab: Lab) -> None:
    lab.failures += [f"`watch` said {it[:150]}" for it in lab.cluster.kubeadm.false_alarms]


@step
def expect_diagnose_is_quiet(lab: Lab, node: int) -> None:
    printed = lab.node(node).run(NODE_BINARY, "diagnose", "--format=json", check=False)
    incidents = json.loads(printed)["incidents"]
    lab.failures += [f"`diagnose` found {describe(incident)}" for incident in incidents]


# A whole cluster, for a scenario's `prepare`: node1 is the control plane, and the others work.
CLUSTER = (init(), join(2), join(3), start_workload())
