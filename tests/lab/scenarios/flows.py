"""Packets are dropped: by a node's own kernel, or on the way between two nodes."""

from dataclasses import replace

from .. import faults, flow_faults, packaged, steps
from ..cluster import Layout
from ..names import NODE_IPS
from ..scenario import Expect, Fault, Scenario

THREE_MEMBERS = Layout(etcd_members=3)
NODE1, NODE2, NODE3 = NODE_IPS.values()
# For a moment after its start, an agent does not say that nothing is wrong.
WARM_UP = steps.pause(15)


def _scenario(name: str, fault: Fault, cause: str, node: int, *says: str) -> Scenario:
    expect = [Expect(cause, [node], says=says)]
    return Scenario(name, [fault], expect, prepare=[WARM_UP], opens_within=30)


def _loss(percent: int) -> Fault:
    chance = f"numgen random mod 100 < {percent}"
    return flow_faults.dropped_on_the_way(
        f"ip daddr {NODE3} {chance}", f"ip saddr {NODE3} {chance}"
    )


SCENARIOS = [
    replace(
        _scenario(
            "own-firewall-packaged",
            faults.drop(2, "output", f"ip daddr {NODE1} tcp dport 6443"),
            "net.firewall",
            2,
            f"node2's own firewall drops connections to {NODE1}:6443",
        ),
        agents=[],
        prepare=[packaged.install_deb(), packaged.join_the_hub(), WARM_UP],
    ),
    _scenario(
        "servers-firewall",
        faults.drop(1, "input", f"ip saddr {NODE2} tcp dport 6443"),
        "net.firewall",
        1,
        "node1's own firewall drops incoming connections to port 6443",
        f"from {NODE2} to port 6443 do arrive",
    ),
    _scenario(
        "reverse-path-filter",
        flow_faults.asymmetric_route(1, 2),
        "net.reverse-path",
        1,
        f"(rp_filter) on node1 drops packets from {NODE2}",
    ),
    replace(
        _scenario(
            "listen-queue-overflows",
            flow_faults.connection_flood(1, 6443),
            "net.listen-overflow",
            1,
            "listen queue of kube-apiserver on node1 overflows",
        ),
        prepare=[flow_faults.short_listen_queue(1, "kube-apiserver"), WARM_UP],
    ),
    replace(
        _scenario(
            "large-packets-dropped",
            flow_faults.dropped_on_the_way(f"ip daddr {NODE2} ip length > 1200"),
            "net.mtu",
            2,
            "Packets over 1,200 bytes do not reach node2, whose MTU is 1,500",
        ),
        # Only a new pod makes the API server send a kubelet anything large.
        job_period=8,
    ),
    _scenario(
        "syn-dropped-on-the-way",
        flow_faults.dropped_on_the_way(f"ip saddr {NODE2} tcp dport 6443"),
        "net.no-answer",
        2,
        "never arrive at node1",
        "The SYN left node2",
    ),
]
