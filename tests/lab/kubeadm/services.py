"""Faults of Services and of the cluster's DNS, and the routine that must not be taken for them."""

import json
import re
import time
from collections.abc import Iterator

from ..api import APPS, CORE, pod, replicated
from ..lab import Lab
from ..scenario import fault, step
from ..shell import wait_for
from .config import POD_SUBNET

DNS_SERVICE = "10.96.0.10"
# Each agent has then seen everything work at least once.
LEARNING = 18
# As a NetworkPolicy that denies all ingress does: only a pod's own node gets through.
DENY_ALL = f"""\
table inet netpol {{
  chain pods {{
    type filter hook forward priority -10;
    ip daddr {POD_SUBNET} ct state new drop
  }}
}}
"""


@step
def await_pod_network(lab: Lab) -> None:
    """Returns when every node reaches the pod of every other, and the agents have seen that."""
    pods = lab.cluster.api.get(f"{CORE}/pods?labelSelector=app=web")["items"]
    for node in lab.cluster.nodes:
        for address in (it["status"]["podIP"] for it in pods):
            node.run("busybox", "ping", "-c1", "-W10", "-s1400", address)
    time.sleep(LEARNING)


@step
def roll_out(lab: Lab, workload: str) -> None:
    _kubectl(lab, "rollout", "restart", workload)
    _kubectl(lab, "rollout", "status", workload, "--timeout=2m")


@step
def deny_traffic_and_churn(lab: Lab) -> None:
    """Tenants' pods come and go, and dial what a policy denies."""
    for node in lab.cluster.nodes:
        node.run("nft", "-f", "-", stdin=DENY_ALL)
    dial = f"while :; do nc -w 1 {DNS_SERVICE} 53; nc -w 1 10.244.1.2 80; sleep 1; done"
    dialler = replicated("dialler", pod("dialler", ["sh", "-c", dial]), replicas=3)
    lab.cluster.api.create(f"{APPS}/deployments", dialler)
    lab.cluster.jobs.start(12)


@fault
def rules_flushed(lab: Lab, node: int) -> Iterator[None]:
    lab.node(node).run("iptables", "--table=nat", "--flush")
    yield
    pods = ("--selector=k8s-app=kube-proxy", f"--field-selector=spec.nodeName=node{node}")
    _kubectl(lab, "delete", "pods", *pods)


@fault
def chains_held(lab: Lab, node: int) -> Iterator[None]:
    """Another program's rules jump to the backends' chains, so kube-proxy cannot delete one."""
    machine, nat = lab.node(node), ("iptables", "--table=nat")
    chains = re.findall(r"-N (KUBE-SEP-\w+)", machine.run(*nat, "--list-rules"))
    machine.run(*nat, "--new-chain", "MESH")
    for chain in chains:
        machine.run(*nat, "--append", "MESH", "--jump", chain)
    yield
    machine.run(*nat, "--flush", "MESH")


@fault
def frozen(lab: Lab, program: str, node: int) -> Iterator[None]:
    machine = lab.node(node)
    pid = machine.run("pgrep", "--exact", program).strip()
    machine.run("kill", "-STOP", pid)
    yield
    # Its liveness probe may have had it replaced.
    machine.run("kill", "-CONT", pid, check=False)


@fault
def dns_pod_replaced(lab: Lab) -> Iterator[None]:
    """No fault by itself. It returns when the old pod is gone, which is when stale rules fail."""
    [old] = _kubectl(lab, "get", "pods", "--selector=k8s-app=kube-dns", "--output=name").split()
    _kubectl(lab, "delete", old, "--wait=false")
    wait_for("the old pod to end", lambda: old not in _kubectl(lab, "get", "pods", "--output=name"))
    yield


@fault
def dns_selector_mistyped(lab: Lab) -> Iterator[None]:
    def select(label: str) -> None:
        patch = json.dumps({"spec": {"selector": {"k8s-app": label}}})
        _kubectl(lab, "patch", "service/kube-dns", f"--patch={patch}")

    select("kube-dsn")
    yield
    select("kube-dns")


@fault
def forwarding_rejected(lab: Lab, node: int) -> Iterator[None]:
    """As firewalld does with what no zone allows."""
    rules = "ct state established,related accept; reject with icmpx admin-prohibited"
    chain = f"chain c {{ type filter hook forward priority 10; {rules}; }}"
    lab.node(node).run("nft", f"table inet fault {{ {chain}; }}")
    yield
    lab.node(node).run("nft", "delete table inet fault")


@fault
def overlay_routes_lost(lab: Lab, node: int) -> Iterator[None]:
    machine, link = lab.node(node), ("dev", "flannel.1")
    routes = machine.run("ip", "route", "show", *link).splitlines()
    machine.run("ip", "route", "flush", *link)
    yield
    for route in routes:
        machine.run("ip", "route", "add", *route.split(), *link)


@fault
def bridge_added(lab: Lab, node: int, address: str) -> Iterator[None]:
    commands = f"link add br-app up type bridge\naddress add {address} dev br-app\n"
    lab.node(node).run("ip", "-batch", "-", stdin=commands)
    yield
    lab.node(node).run("ip", "link", "delete", "br-app")


@fault
def cluster_dns_changed(lab: Lab, node: int, address: str) -> Iterator[None]:
    def change(old: str, new: str) -> None:
        lab.node(node).run("sed", "-i", f"s/{old}/{new}/", "/var/lib/kubelet/config.yaml")
        lab.node(node).run("systemctl", "restart", "kubelet")

    change(DNS_SERVICE, address)
    yield
    change(address, DNS_SERVICE)


def _kubectl(lab: Lab, *arguments: str) -> str:
    return lab.cluster.kubeadm.kubectl("--namespace=kube-system", *arguments)
