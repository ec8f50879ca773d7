"""The network add-on. Pods reach their own node's pods and any host, but no other node's pods."""

import json

from ..names import CNI_CONFIG
from ..node import Node


def add(node: Node, subnet: str) -> None:
    bridge = {
        "type": "bridge",
        "bridge": "cni0",
        "isDefaultGateway": True,
        "ipMasq": True,
        "ipam": {"type": "host-local", "ranges": [[{"subnet": subnet}]]},
    }
    network = {"cniVersion": "1.0.0", "name": "podnet", "plugins": [bridge]}
    node.write(CNI_CONFIG, json.dumps(network))


def remove(node: Node) -> None:
    """`kubeadm reset` leaves this to the operator."""
    node.path(CNI_CONFIG).unlink(missing_ok=True)
    node.run("ip", "link", "delete", "cni0", check=False)
