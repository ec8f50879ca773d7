"""The network add-on: a bridge on each node, and VXLAN between nodes, laid out as by Flannel."""

import json
from ipaddress import IPv4Address, IPv4Network

from ..names import CNI_CONFIG
from ..node import Node
from .config import POD_SUBNET

DEVICE, PORT, MTU = "flannel.1", 8472, 1450
# On each node. It does what flanneld does as it starts, so that a reboot brings the overlay back.
SCRIPT = "/usr/sbin/podnet-up"
UNIT = f"""\
[Service]
Type=oneshot
ExecStart=/bin/sh -e {SCRIPT}
"""
MASQUERADE = f"""\
table ip podnet {{
  chain out {{
    type nat hook postrouting priority 101;
    ip saddr {POD_SUBNET} ip daddr != {POD_SUBNET} masquerade
  }}
}}
"""


class PodNetwork:
    def __init__(self) -> None:
        self._subnets: dict[Node, IPv4Network] = {}

    def add(self, node: Node, subnet: str) -> None:
        self._subnets[node] = IPv4Network(subnet)
        self._write_scripts()
        node.add_unit("podnet.service", UNIT)
        node.run("sh", "-e", SCRIPT)
        for other in self._others(node):
            if other.is_up():
                other.run("sh", "-ec", self._entries(node, "replace"))
        bridge = {
            "type": "bridge",
            "bridge": "cni0",
            "isDefaultGateway": True,
            "mtu": MTU,
            "ipam": {"type": "host-local", "ranges": [[{"subnet": subnet}]]},
        }
        network = {"cniVersion": "1.0.0", "name": "podnet", "plugins": [bridge]}
        node.write(CNI_CONFIG, json.dumps(network))

    def remove(self, node: Node) -> None:
        """`kubeadm reset` leaves this to the operator."""
        node.path(CNI_CONFIG).unlink(missing_ok=True)
        for device in ("cni0", DEVICE):
            node.run("ip", "link", "delete", device, check=False)
        if node not in self._subnets:
            return
        node.path("/etc/systemd/system/multi-user.target.wants/podnet.service").unlink()
        node.run("nft", "delete table ip podnet")
        for other in self._others(node):
            if other.is_up():
                other.run("sh", "-ec", self._entries(node, "delete"))
        del self._subnets[node]
        self._write_scripts()

    def _others(self, node: Node) -> list[Node]:
        return [other for other in self._subnets if other is not node]

    def _write_scripts(self) -> None:
        for node, subnet in self._subnets.items():
            tunnel = f"vxlan id 1 local {node.ip} dev host0 dstport {PORT} nolearning"
            lines = [
                f"ip link add {DEVICE} address {_mac(node)} mtu {MTU} type {tunnel}",
                f"ip address add {subnet.network_address}/32 dev {DEVICE}",
                f"ip link set {DEVICE} up",
                f"nft '{MASQUERADE}'",
                *(self._entries(other, "replace") for other in self._others(node)),
            ]
            node.write(SCRIPT, "\n".join(lines))

    def _entries(self, peer: Node, verb: str) -> str:
        """The commands that add or delete what leads to the pods of `peer`."""
        subnet, mac = self._subnets[peer], _mac(peer)
        gateway = subnet.network_address
        return (
            f"ip neighbour {verb} {gateway} lladdr {mac} dev {DEVICE} nud permanent\n"
            f"bridge fdb {verb} {mac} dev {DEVICE} dst {peer.ip} self permanent\n"
            f"ip route {verb} {subnet} via {gateway} dev {DEVICE} onlink\n"
        )


def _mac(node: Node) -> str:
    return f"02:00:{IPv4Address(node.ip).packed.hex(':')}"
