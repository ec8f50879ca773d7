"""Routes, addresses, links and names that go wrong on one node."""

from collections.abc import Iterator

from .lab import Lab
from .names import HUB_IP
from .node import Node
from .product import AGENT_UNIT
from .scenario import fault, step

SUBNET = "10.77.0.0/24"
DEFAULT_ROUTE = f"route replace default via {HUB_IP} dev host0 onlink"


@step
def with_management_link(lab: Lab, node: int) -> None:
    """A second link, over which the agent reaches the collector when the first has failed."""
    machine, near, far = lab.node(node), f"10.78.{node}.1", f"10.78.{node}.2"
    link = f"link add mgmt{node} up type veth peer mgmt0 netns {machine.pid}"
    lab.hub.run("ip", "-batch", "-", stdin=f"{link}\naddress add {near}/30 dev mgmt{node}")
    _ip(machine, "link set mgmt0 up", f"address add {far}/30 dev mgmt0")
    _ip(machine, f"route add {HUB_IP} via {near}")
    machine.systemctl("restart", AGENT_UNIT)


@fault
def routes_removed(lab: Lab, node: int) -> Iterator[None]:
    machine = lab.node(node)
    _ip(machine, "route del default", f"route del {SUBNET}")
    yield
    _ip(machine, f"route add {SUBNET} dev host0", DEFAULT_ROUTE)


@fault
def black_hole_route(lab: Lab, node: int, prefix: str) -> Iterator[None]:
    _ip(lab.node(node), f"route add blackhole {prefix}")
    yield
    _ip(lab.node(node), f"route del blackhole {prefix}")


@fault
def address_removed(lab: Lab, node: int) -> Iterator[None]:
    machine = lab.node(node)
    _ip(machine, f"address del {machine.ip}/24 dev host0")
    yield
    _ip(machine, f"address add {machine.ip}/24 dev host0", DEFAULT_ROUTE)


@fault
def link_down(lab: Lab, node: int) -> Iterator[None]:
    _ip(lab.node(node), "link set host0 down")
    yield
    _ip(lab.node(node), "link set host0 up", DEFAULT_ROUTE)


@fault
def address_taken(lab: Lab, node: int, of: int) -> Iterator[None]:
    address = f"{lab.node(of).ip}/24 dev host0"
    _ip(lab.node(node), f"address add {address}")
    yield
    _ip(lab.node(node), f"address del {address}")


def _ip(node: Node, *commands: str) -> None:
    node.run("ip", "-batch", "-", stdin="\n".join(commands))
