"""Nodes made into a Kubernetes cluster. node1 runs the control plane."""

import json
from dataclasses import dataclass

from . import cache, components
from .api import APPS, Api, Jobs, kubeconfig, pod, replicated
from .hub import Hub
from .kubeadm.installer import Kubeadm
from .names import (
    ALL_NODE_IPS,
    API,
    API_HOSTS,
    CNI_CONFIG,
    CONTAINERD_CONFIG,
    FILES,
    KUBELET_CONFIG,
    PKI,
    REDIRECTOR,
    REGISTRY,
)
from .node import Node
from .pki import YEAR, Certificate
from .shell import wait_for

CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
CONTAINERD_LIMITS = "[Service]\nExecStartPre=\nOOMScoreAdjust=0\nLimitNOFILE=16384\n"


@dataclass(frozen=True)
class Layout:
    """How a cluster is built."""

    release: str = cache.CURRENT_RELEASE
    nodes: int = 3
    etcd_members: int = 1
    static_pods: bool = False
    # The machines boot with the packaged kubelet and no cluster. `kubeadm.steps` make one.
    kubeadm: bool = False


class Cluster:
    # Only in a layout with kubeadm.
    kubeadm: Kubeadm

    def __init__(self, hub: Hub, layout: Layout) -> None:
        self.layout = layout
        self.programs = cache.programs(layout.release)
        self.nodes = [Node(name, self.programs) for name in list(ALL_NODE_IPS)[: layout.nodes]]
        self.ca, self.etcd_ca = Certificate("kubernetes"), Certificate("etcd-ca")
        self.api = Api()
        self.jobs = Jobs(self.api)
        self._members = self.nodes[: layout.etcd_members]
        self._add = components.add_static_pod if layout.static_pods else components.add_unit
        for node in self.nodes:
            self._install_runtime(node, hub)
        if layout.kubeadm:
            self.kubeadm = Kubeadm(hub, self.nodes, self.programs, self.api)
        else:
            self._install_kubernetes(hub)

    def start(self) -> None:
        """Boots every node at once. If they are a cluster, returns when a pod runs on each."""
        for node in self.nodes:
            node.boot()
        if not self.layout.kubeadm:
            self.wait_for_api()
            self.start_workload()

    def start_workload(self) -> None:
        self.api.create(f"{APPS}/daemonsets", replicated("web", pod("web")))
        wait_for(
            "a pod on each node",
            lambda: (
                self.api.get(f"{APPS}/daemonsets/web")["status"]["numberReady"] == len(self.nodes)
            ),
        )

    def wait_for_api(self) -> None:
        wait_for("the API server", lambda: self.api.get("/readyz") == {})

    def etcdctl(self, *arguments: str) -> str:
        tls = [f"--cacert={PKI}/etcd/ca.crt"]
        tls += [f"--cert={PKI}/etcd/server.crt", f"--key={PKI}/etcd/server.key"]
        return self.nodes[0].run("etcdctl", *tls, "--endpoints=https://127.0.0.1:2379", *arguments)

    def kubelet_certificate(self, name: str, lifetime: int = YEAR) -> Certificate:
        return Certificate(f"system:node:{name}", self.ca, group="system:nodes", lifetime=lifetime)

    def _install_runtime(self, node: Node, hub: Hub) -> None:
        # Overlays do not stack, so images need a file system of their own.
        size = "2g" if self.layout.kubeadm else "1g" if self.layout.static_pods else "128m"
        node.add_disk("/var/lib/containerd", size)
        node.add_disk("/var/lib/kubelet", "2g")
        node.write("/etc/systemd/system/containerd.service.d/limits.conf", CONTAINERD_LIMITS)
        node.write(CONTAINERD_CONFIG, (FILES / "containerd.toml").read_text())
        for host in (REGISTRY, REDIRECTOR):
            node.write(f"/etc/containerd/certs.d/{host}/ca.crt", hub.registry_ca.pem)

    def _install_kubernetes(self, hub: Hub) -> None:
        """By hand, which is quicker than kubeadm, and can date certificates to the second."""
        admin = Certificate("kubernetes-admin", self.ca, group="system:masters")
        self.api.log_in(self.ca.pem, admin.pem + admin.key_pem)
        if self.layout.static_pods:
            for name in CONTROL_PLANE:
                hub.images.build_server(components.image_of(name), self.programs / name)
        for number, node in enumerate(self.nodes, 1):
            self._install_pod_network(node, f"10.244.{number}.0/24")
            self._install_kubelet(node)
        for node in self._members:
            self._install_etcd(node)
        self._install_apiserver(self.nodes[0])
        self._install_controllers(self.nodes[0])

    def _install_pod_network(self, node: Node, subnet: str) -> None:
        ipam = {"type": "host-local", "ranges": [[{"subnet": subnet}]]}
        bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": ipam}
        network = {"cniVersion": "1.0.0", "name": "podnet", "plugins": [bridge]}
        node.write(CNI_CONFIG, json.dumps(network))

    def _install_kubelet(self, node: Node) -> None:
        node.path("/etc/kubernetes/manifests").mkdir(parents=True)
        node.write(KUBELET_CONFIG, (FILES / "kubelet.yaml").read_text())
        node.write(f"{PKI}/ca.crt", self.ca.pem)
        flags = [
            f"--config={KUBELET_CONFIG}",
            self._add_kubeconfig(node, "kubelet", self.kubelet_certificate(node.name)),
            f"--node-ip={node.ip}",
            "--container-runtime-endpoint=unix:///run/containerd/containerd.sock",
        ]
        components.add_unit(node, "kubelet", flags)

    def _install_etcd(self, node: Node) -> None:
        hosts = [node.name, node.ip, "127.0.0.1"]
        node.write(f"{PKI}/etcd/ca.crt", self.etcd_ca.pem)
        node.write_certificate("etcd/server", Certificate(node.name, self.etcd_ca, hosts=hosts))
        peers = ",".join(f"{peer.name}=https://{peer.ip}:2380" for peer in self._members)
        tls = ["client-cert-auth", f"trusted-ca-file={PKI}/etcd/ca.crt"]
        tls += [f"cert-file={PKI}/etcd/server.crt", f"key-file={PKI}/etcd/server.key"]
        flags = [
            *(f"--name={node.name}", "--data-dir=/var/lib/etcd", "--logger=zap"),
            # The defaults make a busy test machine look like a slow disk.
            *("--heartbeat-interval=500", "--election-timeout=2500"),
            f"--quota-backend-bytes={32 << 20}",
            f"--listen-client-urls=https://{node.ip}:2379,https://127.0.0.1:2379",
            f"--advertise-client-urls=https://{node.ip}:2379",
            f"--listen-peer-urls=https://{node.ip}:2380",
            f"--initial-advertise-peer-urls=https://{node.ip}:2380",
            f"--initial-cluster={peers}",
            *(f"--{side}{flag}" for side in ("", "peer-") for flag in tls),
        ]
        self._add(node, "etcd", flags)

    def _install_apiserver(self, node: Node) -> None:
        node.write_certificate("apiserver", Certificate("kube-apiserver", self.ca, hosts=API_HOSTS))
        node.write_certificate("apiserver-etcd-client", Certificate("apiserver", self.etcd_ca))
        node.write_certificate("sa", Certificate("sa"))
        node.write(f"{PKI}/front-proxy-ca.crt", Certificate("front-proxy-ca").pem)
        flags = [
            f"--advertise-address={node.ip}",
            "--allow-privileged",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
            f"--client-ca-file={PKI}/ca.crt",
            f"--tls-cert-file={PKI}/apiserver.crt",
            f"--tls-private-key-file={PKI}/apiserver.key",
            "--etcd-servers=" + ",".join(f"https://{member.ip}:2379" for member in self._members),
            f"--etcd-cafile={PKI}/etcd/ca.crt",
            f"--etcd-certfile={PKI}/apiserver-etcd-client.crt",
            f"--etcd-keyfile={PKI}/apiserver-etcd-client.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={PKI}/sa.crt",
            f"--service-account-signing-key-file={PKI}/sa.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--requestheader-client-ca-file={PKI}/front-proxy-ca.crt",
            "--enable-aggregator-routing",
            "--shutdown-send-retry-after",
        ]
        if self.layout.release == cache.CURRENT_RELEASE:
            flags.append("--shutdown-watch-termination-grace-period=2s")
        self._add(node, "kube-apiserver", flags)

    def _install_controllers(self, node: Node) -> None:
        manager = [
            "--use-service-account-credentials",
            f"--service-account-private-key-file={PKI}/sa.key",
            f"--root-ca-file={PKI}/ca.crt",
        ]
        for name, flags in {"controller-manager": manager, "scheduler": []}.items():
            config = self._add_kubeconfig(node, name, Certificate(f"system:kube-{name}", self.ca))
            self._add(node, f"kube-{name}", [config, "--secure-port=0", *flags])

    def _add_kubeconfig(self, node: Node, name: str, client: Certificate) -> str:
        """Returns the flag that names it."""
        path, stem = f"/etc/kubernetes/{name}.conf", f"{PKI}/{name}"
        node.write(f"{stem}-ca.crt", self.ca.pem)
        node.write_certificate(f"{name}-client", client)
        files = (f"{stem}-ca.crt", f"{stem}-client.crt", f"{stem}-client.key")
        node.write(path, kubeconfig(API, *files))
        return f"--kubeconfig={path}"
