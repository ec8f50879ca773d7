"""A second API server on node2, and keepalived with a virtual address in front of the two."""

import shutil
import time
from collections.abc import Iterator

from .faults import drop
from .lab import Lab
from .names import API, API_IP, PKI
from .node import Node
from .scenario import fault, step
from .shell import wait_for

VIRTUAL_IP = "10.77.0.100"
CONFIG = """\
vrrp_instance api {{
    interface host0
    virtual_router_id 51
    priority {priority}
    virtual_ipaddress {{
        {address}
    }}
}}
"""
UNIT = "kube-apiserver.service"


@step
def in_front_of_two_api_servers(lab: Lab) -> None:
    """Before the nodes boot. node1 is preferred."""
    first, second = lab.node(1), lab.node(2)
    shutil.copytree(
        first.path(PKI),
        second.path(PKI),
        ignore=shutil.ignore_patterns("kubelet-*"),
        dirs_exist_ok=True,
    )
    flags = first.path("/etc/default/kube-apiserver").read_text()
    flags = flags.replace(f"--advertise-address={first.ip}", f"--advertise-address={second.ip}")
    second.write("/etc/default/kube-apiserver", flags)
    second.add_unit(UNIT, first.path(f"/etc/systemd/system/{UNIT}").read_text())
    for node, priority in ((first, 150), (second, 100)):
        config = CONFIG.format(priority=priority, address=VIRTUAL_IP)
        node.write("/etc/keepalived/keepalived.conf", config)
    for node in lab.cluster.nodes:
        node.edit("/etc/hosts", f"{API_IP} {API}", f"{VIRTUAL_IP} {API}")


@step
def move_there_and_back(lab: Lab) -> None:
    """As for maintenance on node1."""
    for verb, holder in (("stop", 2), ("start", 1)):
        lab.node(1).systemctl(verb, "keepalived")
        _wait_for_holder(lab.node(holder))
        time.sleep(45)


@fault
def deaf_backup(lab: Lab) -> Iterator[None]:
    """node2 hears no advertisement, and so takes the address too."""
    with drop(2, "input", "ip protocol vrrp")(lab):
        _wait_for_holder(lab.node(2))
        yield


def _wait_for_holder(node: Node) -> None:
    wait_for(
        f"{node.name} to hold {VIRTUAL_IP}",
        lambda: node.run("ip", "address", "show", "to", VIRTUAL_IP),
    )
