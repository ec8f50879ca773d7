"""What kubeadm is told. It differs from the defaults only where the lab's machines need it."""

import json

from ..api import Json
from ..components import GO_ENVIRONMENT
from ..names import API, REGISTRY

ENDPOINT = f"{API}:6443"
TOKEN = "abcdef.0123456789abcdef"
CERTIFICATE_KEY = "0123456789abcdef" * 4
POD_SUBNET = "10.244.0.0/16"
# On each node.
PATCH_FOLDER = "/root/patches"

KUBEADM = "kubeadm.k8s.io/v1beta4"
# conda-forge has no later etcd. Its tag makes kubeadm write flags that it knows.
ETCD_TAG = "3.4.16-0"
# The default timeouts make a busy test machine look like a slow disk.
ETCD_FLAGS = {"logger": "zap", "heartbeat-interval": "500", "election-timeout": "2500"}
ETCD_PROBES = {
    f"{kind}Probe": {"httpGet": {"path": "/health"}}
    for kind in ("liveness", "readiness", "startup")
}
COREDNS = {"containers": [{"name": "coredns", "command": ["/coredns"]}]}
PATCHES: dict[str, Json] = {
    # etcd 3.4 has neither /livez nor /readyz.
    "etcd": {"spec": {"containers": [{"name": "etcd", **ETCD_PROBES}]}},
    # The lab's images have no entry point.
    "corednsdeployment": {"spec": {"replicas": 1, "template": {"spec": COREDNS}}},
}
# The kernel's configuration and modules cannot be read from a node.
EVERY_NODE = {
    "nodeRegistration": {"ignorePreflightErrors": ["SystemVerification"]},
    "patches": {"directory": PATCH_FOLDER},
}
# A node has no CAP_SYS_RESOURCE, and its /proc/sys is read-only.
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "maxOpenFiles": 16384,
    "oomScoreAdj": 0,
}
KUBE_PROXY = {
    "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
    "kind": "KubeProxyConfiguration",
    "oomScoreAdj": 0,
    "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    "iptables": {"localhostNodePorts": False},
}


def for_init(version: str, endpoint: str = ENDPOINT) -> str:
    init = {
        "apiVersion": KUBEADM,
        "kind": "InitConfiguration",
        "bootstrapTokens": [{"token": TOKEN}],
        "certificateKey": CERTIFICATE_KEY,
        **EVERY_NODE,
    }
    server = {"extraEnvs": _pairs(GO_ENVIRONMENT)}
    cluster = {
        "apiVersion": KUBEADM,
        "kind": "ClusterConfiguration",
        "kubernetesVersion": version,
        "imageRepository": REGISTRY,
        "controlPlaneEndpoint": endpoint,
        "networking": {"podSubnet": POD_SUBNET},
        "etcd": {"local": {"imageTag": ETCD_TAG, "extraArgs": _pairs(ETCD_FLAGS), **server}},
        **dict.fromkeys(("apiServer", "controllerManager", "scheduler"), server),
    }
    return "\n---\n".join(map(json.dumps, (init, cluster, KUBELET, KUBE_PROXY)))


def for_join(ca_hash: str, token: str = TOKEN, *, control_plane: bool = False) -> str:
    discovery = {"token": token, "apiServerEndpoint": ENDPOINT, "caCertHashes": [ca_hash]}
    join = {
        "apiVersion": KUBEADM,
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": discovery},
        # The default is five minutes.
        "timeouts": {"discovery": "60s"},
        **EVERY_NODE,
    }
    if control_plane:
        join["controlPlane"] = {"certificateKey": CERTIFICATE_KEY}
    return json.dumps(join)


def _pairs(values: dict[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in values.items()]
