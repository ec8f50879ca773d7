"""Makes the guest a node: containerd, a kubelet with no API server, and the packaged agent."""

import json

from .. import cache
from ..api import pod
from ..hub import Hub
from ..names import CNI_CONFIG, CONTAINERD_CONFIG, FILES, HOSTS, KUBELET_CONFIG, REGISTRY, SYSCTLS
from ..product import CREDENTIALS, URL, Product
from ..shell import LabError, wait_for
from .guest import Disk, Guest, new_disk

NAME = "node1"
KUBELET_UNIT = f"""\
[Unit]
Description=kubelet: The Kubernetes Node Agent
After=containerd.service

[Service]
ExecStart=/usr/bin/kubelet --config={KUBELET_CONFIG}
Restart=always
RestartSec=10
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "systemd",
    "staticPodPath": "/etc/kubernetes/manifests",
}
EMULATED = """\
[Service]
# Reading the kernel's types takes minutes here. `ebpf/tests/qemu` tests the tracing.
Environment=FIRSTFAULT_NO_EBPF=true
# The unit's limits on time are for a real processor.
CPUQuota=
TimeoutStartSec=5min
WatchdogSec=0
"""
HAS_PODS = "[ $(pgrep -cx sleep) = 4 ] && ip link show cni0"


def boot(hub: Hub, product: Product) -> Guest:
    """Returns when its pods run and its agent reports."""
    with new_disk(NAME) as disk:
        _install_runtime(disk, hub)
        _install_kubelet(disk)
        disk.write("/usr/bin/firstfault", product.binary.read_bytes(), 0o755)
        for unit in ("firstfault-agent", "firstfault-mirror"):
            disk.write(f"/etc/systemd/system/{unit}.service.d/emulated.conf", EMULATED)
        for name in ("ca.pem", "agent.token"):
            disk.write(f"/root/{name}", (CREDENTIALS / name).read_text(), 0o600)
    guest = Guest()
    if (kind := guest.run("stat -fc %T /sys/fs/cgroup").strip()) != "cgroup2fs":
        raise LabError(f"the guest's cgroups are {kind}, not cgroup2fs")
    files = "--ca-file=/root/ca.pem --token-file=/root/agent.token"
    guest.run(f"firstfault install agent --collector={URL} {files}")
    wait_for("the pods", lambda: guest.run(f"sleep 5; {HAS_PODS}"), 600)
    wait_for("the agent", product.nodes, 300)
    return guest


def _install_runtime(disk: Disk, hub: Hub) -> None:
    disk.write("/etc/hosts", f"127.0.0.1 localhost {NAME}\n{HOSTS[REGISTRY]} {REGISTRY}\n")
    disk.write("/etc/modules-load.d/kubernetes.conf", "br_netfilter\n")
    disk.write(SYSCTLS, "net.ipv4.ip_forward = 1\n")
    disk.write(CONTAINERD_CONFIG, (FILES / "containerd.toml").read_text())
    disk.write(f"/etc/containerd/certs.d/{REGISTRY}/ca.crt", hub.registry_ca.pem)
    ipam = {"type": "host-local", "ranges": [[{"subnet": "10.244.1.0/24"}]]}
    bridge = {"type": "bridge", "isGateway": True, "ipMasq": True, "ipam": ipam}
    disk.write(CNI_CONFIG, json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}))


def _install_kubelet(disk: Disk) -> None:
    disk.write("/usr/bin/kubelet", (cache.programs() / "kubelet").read_bytes(), 0o755)
    disk.write(KUBELET_CONFIG, json.dumps(KUBELET))
    disk.add_unit("kubelet.service", KUBELET_UNIT)
    # kube-proxy needs an API server, so a pod that only sleeps has its name.
    for namespace, name, app in (("default", "web", "web"), ("kube-system", "kube-proxy", "idle")):
        metadata = {"name": name, "namespace": namespace}
        manifest = {"apiVersion": "v1", "kind": "Pod", **pod(app), "metadata": metadata}
        disk.write(f"/etc/kubernetes/manifests/{app}.yaml", json.dumps(manifest))
