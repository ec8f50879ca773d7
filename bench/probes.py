"""The packets that one node sends to test the pod network, in a small cluster and a large one."""

import json
import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv4Address
from pathlib import Path

from tests.lab.shell import put, run, wait_for

from .settings import BenchError, Row, Settings

SIZES = (50, 5000)
# The agent's, in seconds.
PERIOD = 8
LINK = "flannel.1"
OWN_MAC = "02:00:00:00:00:01"
TUNNEL = "type vxlan id 1 dstport 8472 nolearning"
NEAR = f"""\
link add far0 master br0 up type veth peer name eth0 netns {{pid}}
link add {LINK} address {OWN_MAC} mtu 1450 {TUNNEL}
link set {LINK} addrgenmode none
address add 10.128.0.0/32 dev {LINK}
link set {LINK} up
"""
# One namespace answers for every peer.
FAR = f"""\
link set lo up
address add 10.78.0.2/24 dev eth0
link set eth0 up
link add {LINK} mtu 1450 {TUNNEL}
link set {LINK} addrgenmode none
link set {LINK} up
route add local 10.192.0.0/10 dev lo
neighbour add 10.128.0.0 lladdr {OWN_MAC} dev {LINK}
route add 10.128.0.0/24 via 10.128.0.0 dev {LINK} onlink
"""
TAKE_ANY_MAC = f"""\
table netdev peers {{
  chain any {{ type filter hook ingress device "{LINK}" priority 0; meta pkttype set host; }}
}}
"""


@contextmanager
def overlay(peers: int) -> Iterator[None]:
    """Lays out this namespace as Flannel would, with this many other nodes."""
    holder = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as far:
        assert far.stdout
        far.stdout.readline()
        there = ["nsenter", "--target", str(far.pid), "--net"]
        run("ip", "-batch", "-", stdin=NEAR.format(pid=far.pid))
        run(*there, "ip", "-batch", "-", stdin=FAR)
        run(*there, "bridge", "fdb", "add", OWN_MAC, "dev", LINK, "dst", "10.78.0.1")
        run(*there, "nft", "-f", "-", stdin=TAKE_ANY_MAC)
        # Real peers each have a limit of their own.
        run(*there, "sysctl", "net.ipv4.icmp_ratemask=0")
        seeded, routes, entries = random.Random(peers), [], []
        for number in range(peers):
            mac = f"02:{seeded.randbytes(5).hex(':')}"
            gateway = IPv4Address("10.192.0.0") + (number << 8)
            entries.append(f"fdb add {mac} dev {LINK} dst 10.78.0.2")
            routes.append(f"neighbour add {gateway} lladdr {mac} dev {LINK} nud permanent")
            routes.append(f"route add {gateway}/24 via {gateway} dev {LINK} onlink")
        run("bridge", "-batch", "-", stdin="\n".join(entries))
        run("ip", "-batch", "-", stdin="\n".join(routes))
        yield


def packets() -> tuple[int, int]:
    """Sent and received through the tunnel."""
    [link] = json.loads(run("ip", "-json", "-statistics", "link", "show", LINK))
    return link["stats64"]["tx"]["packets"], link["stats64"]["rx"]["packets"]


def thread_seconds(pid: int, name: str) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    named = [task for task in tasks if (task / "comm").read_text().strip() == name]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in named) / 1e9


def measure(settings: Settings, peers: int, seconds: int) -> tuple[int, int, float]:
    with settings.pipeline() as pipeline, overlay(peers):
        root = pipeline.directory / "root"
        put(root / "etc/kubernetes/kubelet.conf", "{}")
        (root / "journal").mkdir()
        flags = [f"--host-root={root}", f"--journal-dir={root}/journal", "--no-ebpf"]
        data = f"--data-dir={pipeline.data_dir('node-1')}"
        pid = pipeline.start("node-1", "agent", "--node=node-1", data, *flags).process.pid
        # The checks look more often while the agent starts.
        time.sleep(2 * PERIOD)
        started = packets()
        wait_for("a probe", lambda: packets() != started, 4 * PERIOD)
        # So that neither end of the count falls on a look.
        time.sleep(PERIOD / 2)
        (sent, received), cpu = packets(), thread_seconds(pid, "overlay")
        time.sleep(seconds)
        now = packets()
        return now[0] - sent, now[1] - received, thread_seconds(pid, "overlay") - cpu


def probes(settings: Settings) -> Iterator[Row]:
    """A node's probes of the pod network, among 50 nodes and among 5,000."""
    seconds = max(settings.seconds // PERIOD, 1) * PERIOD
    counts = []
    for size in SIZES:
        sent, received, cpu = measure(settings, size - 1, seconds)
        if not received:
            raise BenchError("no probe was answered")
        counts.append((sent, received))
        yield Row(
            f"probes of the pod network, {size:,} nodes",
            f"{sent} packets sent and {received} received in {seconds} s; "
            f"{cpu / seconds:.4%} of a core",
            f"as at {SIZES[0]} nodes" if size != SIZES[0] else "",
            counts[-1] == counts[0],
        )
