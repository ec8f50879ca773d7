"""The two ways in which a node runs a component: as a systemd unit, or as a static pod."""

import json

from .names import PKI, REGISTRY
from .node import Node

UNIT = """\
[Unit]
Description={description}
After=network.target {after}
StartLimitIntervalSec=0

[Service]
EnvironmentFile=/etc/default/{name}
ExecStart=/usr/local/bin/{name} $ARGS
Restart=always
RestartSec={restart}
TimeoutStopSec=20
"""
DESCRIPTIONS = {
    "etcd": "etcd key-value store",
    "kubelet": "kubelet: The Kubernetes Node Agent",
    "kube-apiserver": "Kubernetes API Server",
    "kube-controller-manager": "Kubernetes Controller Manager",
    "kube-proxy": "Kubernetes Service Proxy",
    "kube-scheduler": "Kubernetes Scheduler",
}
AFTER = {"kubelet": "containerd.service", "kube-apiserver": "etcd.service"}
# Memory is plentiful and CPU is not.
GO_ENVIRONMENT = {"GOGC": "400", "GOMAXPROCS": "1"}


def add_unit(node: Node, name: str, flags: list[str]) -> None:
    environment = {"ARGS": " ".join(flags), **GO_ENVIRONMENT}
    node.write(_defaults(name), "".join(f'{key}="{text}"\n' for key, text in environment.items()))
    unit = UNIT.format(
        name=name,
        description=DESCRIPTIONS[name],
        after=AFTER.get(name, ""),
        restart=10 if name == "kubelet" else 5,
    )
    node.add_unit(f"{name}.service", unit)


def add_static_pod(node: Node, name: str, flags: list[str]) -> None:
    """Much as kubeadm writes it. The registry must hold `image_of(name)`."""
    mounts = {"pki": PKI, "data": "/var/lib/etcd"} if name == "etcd" else {"etc": "/etc/kubernetes"}
    container = {
        "name": name,
        "image": image_of(name),
        "command": [name, *flags],
        "env": [{"name": key, "value": text} for key, text in GO_ENVIRONMENT.items()],
        "resources": {"requests": {"cpu": "250m"}},
        "volumeMounts": [{"name": key, "mountPath": path} for key, path in mounts.items()],
    }
    volumes = [
        {"name": key, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
        for key, path in mounts.items()
    ]
    manifest = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "kube-system"},
        "spec": {
            "hostNetwork": True,
            "priorityClassName": "system-node-critical",
            "containers": [container],
            "volumes": volumes,
        },
    }
    node.write(_manifest(name), json.dumps(manifest, indent=2))


def image_of(name: str) -> str:
    return f"{REGISTRY}/{name}:lab"


def change_flags(node: Node, name: str, old: str, new: str) -> None:
    """Edits a component's flags, and has it restarted with them."""
    if node.path(_manifest(name)).exists():
        node.edit(_manifest(name), old, new)
    else:
        node.edit(_defaults(name), old, new)
        restart(node, name)


def restart(node: Node, unit: str) -> None:
    node.systemctl("reset-failed", unit)
    node.systemctl("restart", unit)


def _defaults(name: str) -> str:
    return f"/etc/default/{name}"


def _manifest(name: str) -> str:
    return f"/etc/kubernetes/manifests/{name}.yaml"
