"""Faults in which packets between the nodes are dropped, and drops that are no fault."""

import ctypes
import os
import re
import socket
import subprocess
import sys
from collections.abc import Iterator

from .lab import Lab
from .node import Node
from .scenario import fault, step
from .shell import LabError

# The number of this system call, which Python does not wrap.
PIDFD_GETFD = 438
# Connects in bursts, without end, and waits for no answer.
FLOOD = """
import socket, sys, time
while True:
    burst = [socket.socket() for _ in range(50)]
    for client in burst:
        client.setblocking(False)
        client.connect_ex((sys.argv[1], int(sys.argv[2])))
    time.sleep(0.5)
    for client in burst:
        client.close()
"""
TENANT_UID = 65534
TENANT_IP = "169.254.7.2"
POLICY = f"""
table inet tenants {{
    chain in {{ type filter hook input priority -10; ip saddr {TENANT_IP} counter drop; }}
    chain through {{ type filter hook forward priority -10; ip saddr {TENANT_IP} counter drop; }}
    chain out {{ type filter hook output priority -10; meta skuid {TENANT_UID} counter drop; }}
}}
"""
POD = f"""
ip netns add tenant
ip link add tenant0 type veth peer name eth0 netns tenant
ip address add 169.254.7.1/30 dev tenant0
ip link set tenant0 up
ip -n tenant address add {TENANT_IP}/30 dev eth0
ip -n tenant link set eth0 up
ip -n tenant route add default via 169.254.7.1
"""


@fault
def dropped_on_the_way(lab: Lab, *matches: str) -> Iterator[None]:
    """The switch between the nodes drops these packets. The hub's own still pass."""
    rules = "".join(f"{match} drop; " for match in matches)
    chain = f"chain c {{ type filter hook forward priority 0; {rules}}}"
    lab.hub.run("nft", f"table bridge fault {{ {chain}; }}")
    yield
    lab.hub.run("nft", "delete table bridge fault")


@fault
def asymmetric_route(lab: Lab, node: int, peer: int) -> Iterator[None]:
    """With a strict reverse-path filter, the way back to `peer` leaves by a second interface."""
    machine = lab.node(node)
    machine.sysctl("net.ipv4.conf.all.rp_filter=1", "net.ipv4.conf.host0.rp_filter=1")
    machine.run("ip", "link", "add", "second0", "type", "veth", "peer", "name", "second1")
    for link in ("second0", "second1"):
        machine.run("ip", "link", "set", link, "arp", "off", "up")
    machine.run("ip", "route", "add", lab.node(peer).ip, "dev", "second0")
    yield
    machine.run("ip", "link", "delete", "second0")


def _listener(machine: Node, port: int) -> socket.socket:
    """The socket on which a running server listens."""
    listing = machine.run_in_network("ss", "-Hltnp", f"sport = :{port}")
    [(pid, descriptor)] = re.findall(r"pid=(\d+),fd=(\d+)", listing)
    process = os.pidfd_open(int(pid))
    copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, process, int(descriptor), 0)
    os.close(process)
    return socket.socket(fileno=copy)


@fault
def short_listen_queue_flooded(lab: Lab, node: int, port: int) -> Iterator[None]:
    """The server is not restarted, since its own clients would then overflow so short a queue."""
    machine = lab.node(node)
    with _listener(machine, port) as listener:
        listener.listen(2)
        with subprocess.Popen([sys.executable, "-c", FLOOD, machine.ip, str(port)]) as flood:
            try:
                yield
            finally:
                flood.kill()
        listener.listen(socket.SOMAXCONN)


@step
def denied_tenants(lab: Lab) -> None:
    """On each node, a pod and a user keep dialling the cluster's ports, and a policy drops that."""
    for number in (1, 2, 3):
        node = lab.node(number)
        node.run("sh", "-ec", POD)
        node.run("nft", "-f", "-", stdin=POLICY)
        servers = [f"{lab.node(1).ip}:{port}" for port in (6443, 2379, 2380)] + [f"{node.ip}:10250"]
        dial = ["curl", "--silent", "--parallel", "--parallel-immediate", "--max-time", "4"]
        loop = f"while :; do {' '.join(dial + servers)}; sleep 0.5; done"
        for who in ("--property=NetworkNamespacePath=/run/netns/tenant", f"--uid={TENANT_UID}"):
            node.run("systemd-run", "--quiet", who, "sh", "-c", loop)


@step
def tenants_were_denied(lab: Lab) -> None:
    """Fails unless each rule of the policy has dropped packets."""
    listing = lab.node(2).run("nft", "list", "table", "inet", "tenants")
    if "packets 0 " in listing:
        raise LabError(f"the tenants sent nothing:\n{listing}")
