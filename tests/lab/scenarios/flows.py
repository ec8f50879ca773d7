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


def _chance(percent: int) -> str:
    return f"numgen random mod 100 < {percent}"


def _loss(percent: int) -> Fault:
    ways = (f"ip {end} {NODE3} {_chance(percent)}" for end in ("daddr", "saddr"))
    return flow_faults.dropped_on_the_way(*ways)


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
        *("in table inet fault, chain c", "was changed by nft (pid "),
    ),
    _scenario(
        "reverse-path-filter",
        flow_faults.asymmetric_route(1, 2),
        "net.reverse-path",
        1,
        f"(rp_filter) on node1 drops packets from {NODE2}",
    ),
    _scenario(
        "listen-queue-overflows",
        flow_faults.short_listen_queue_flooded(1, 6443),
        "net.listen-overflow",
        1,
        "listen queue of kube-apiserver on node1 overflows",
    ),
    replace(
        _scenario("etcd-peers-lose-packets", _loss(40), "net.packet-loss", 3, "to node3 are lost"),
        layout=THREE_MEMBERS,
    ),
    replace(
        _scenario(
            "etcd-peer-port-loses-packets",
            faults.drop(
                3, "input", *(f"tcp {end} 2380 {_chance(40)}" for end in ("dport", "sport"))
            ),
            "net.packet-loss",
            3,
            "to node3 are lost",
        ),
        layout=THREE_MEMBERS,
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
    _scenario(
        "replies-dropped-on-the-way",
        flow_faults.dropped_on_the_way(f"ip daddr {NODE2} tcp sport 6443"),
        "net.replies-lost",
        1,
        f"from {NODE2} arrive at node1",
    ),
    Scenario("quiet-light-packet-loss", [_loss(1)], layout=THREE_MEMBERS, stays=90),
    Scenario(
        "quiet-tenants-denied",
        then=[flow_faults.denied_tenants(), steps.pause(20), flow_faults.tenants_were_denied()],
        stays=45,
    ),
]
