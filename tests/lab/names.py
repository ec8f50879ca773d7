"""The lab's addresses, names and paths. None of them means anything outside its namespaces."""

from pathlib import Path

# On a tmpfs that only this lab sees.
WORK = Path("/run/lab")
FILES = Path(__file__).parent / "files"

HUB_IP = "10.77.0.1"
# Most layouts have only the first three.
ALL_NODE_IPS = {f"node{number}": f"10.77.0.{10 + number}" for number in range(1, 11)}
NODE_IPS = dict(list(ALL_NODE_IPS.items())[:3])
API, API_IP = "api.lab.test", NODE_IPS["node1"]
API_HOSTS = (API, "node1", "kubernetes", "kubernetes.default.svc", "10.96.0.1", API_IP)

REGISTRY = "registry.lab.test"
MIRROR = "mirror.lab.test"
REDIRECTOR = "k8s.lab.test"
CDN = "cdn.lab.test"
# The names that the hub's DNS server knows. The hub holds each of these addresses.
HOSTS = {REGISTRY: "10.77.0.5", MIRROR: "10.77.0.6", REDIRECTOR: "10.77.0.7", CDN: "10.77.0.8"}

APP_IMAGE = f"{REGISTRY}/shop/app:1.4"
PAUSE_IMAGE = f"{REGISTRY}/pause:3.10"

# On each node.
PKI = "/etc/kubernetes/pki"
SYSCTLS = "/etc/sysctl.d/kubernetes.conf"
CNI_CONFIG = "/etc/cni/net.d/10-podnet.conflist"
CONTAINERD_CONFIG = "/etc/containerd/config.toml"
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
