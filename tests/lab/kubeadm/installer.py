"""Runs kubeadm on the nodes as an operator does, under `firstfault watch`."""

import base64
import json
import re
from collections.abc import Sequence
from pathlib import Path

from ..api import Api
from ..hub import Hub
from ..names import CONTAINERD_CONFIG, PAUSE_IMAGE, WORK
from ..node import Node
from ..shell import LabError, put, run, wait_for
from . import config, images, package
from .pod_network import PodNetwork
from .watched import Watched

# On each node.
CONFIG_FILE = "/root/kubeadm.yaml"
ADMIN = "--kubeconfig=/etc/kubernetes/admin.conf"


class Kubeadm:
    """Makes the nodes ready for kubeadm, before they boot. The first is the one for `init`."""

    def __init__(self, hub: Hub, nodes: Sequence[Node], programs: Path, api: Api) -> None:
        self.version = run(programs / "kubeadm", "version", "--output=short").strip()
        # Known once `init` has run.
        self.ca_hash = ""
        # What `watch` reported during commands that were meant to work.
        self.false_alarms: list[str] = []
        self._first, self._programs, self._api = nodes[0], programs, api
        self._pod_network = PodNetwork()
        put(WORK / "kubeadm.yaml", config.for_init(self.version))
        pause = images.publish(hub, programs, WORK / "kubeadm.yaml")["pause"]
        deb = self.kubelet_package(revision=1)
        for node in nodes:
            package.install(node, deb)
            node.edit(CONTAINERD_CONFIG, PAUSE_IMAGE, pause)
            # kube-proxy mounts it.
            node.path("/usr/lib/modules").mkdir(exist_ok=True)
            for target, patch in config.PATCHES.items():
                node.write(f"{config.PATCH_FOLDER}/{target}+strategic.json", json.dumps(patch))

    def kubelet_package(self, revision: int) -> Path:
        return package.build(self._programs, f"{self.version.removeprefix('v')}-{revision}.1")

    def command(self, node: Node, verb: str, settings: str) -> list[str]:
        """Saves these settings on the node, and returns the command that uses them."""
        node.write(CONFIG_FILE, settings)
        return ["kubeadm", verb, f"--config={CONFIG_FILE}"]

    def init(self) -> None:
        """Returns when the cluster's DNS answers at its Service's address."""
        node = self._first
        command = self.command(node, "init", config.for_init(self.version))
        printed = self._run(node, *command, "--upload-certs")
        self.ca_hash = re.findall(r"--discovery-token-ca-cert-hash (\S+)", printed)[0]
        self._log_in()
        # CoreDNS 1.8 rejects the `disable` option of its cache.
        corefile = self.kubectl("-n", "kube-system", "get", "configmap/coredns", "--output=yaml")
        self.kubectl("replace", "--filename=-", stdin=re.sub(r" +disable .*\n", "", corefile))
        self._connect(node)
        lookup = ("nslookup", "-type=a", "kubernetes.default.svc.cluster.local", "10.96.0.10")
        wait_for("CoreDNS", lambda: "10.96.0.1\n" in node.run("busybox", *lookup))

    def join(self, node: Node, *, control_plane: bool = False) -> None:
        """Returns when the node is Ready."""
        settings = config.for_join(self.ca_hash, control_plane=control_plane)
        self._run(node, *self.command(node, "join", settings))
        self._connect(node)

    def reset(self, node: Node) -> None:
        self._run(node, "kubeadm", "reset", "--force")
        self._pod_network.remove(node)

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        return self._first.run("kubectl", ADMIN, *arguments, stdin=stdin)

    def _run(self, node: Node, *command: str) -> str:
        with Watched(node, command) as watched:
            if not watched.has_succeeded():
                raise LabError(f"`{' '.join(command)}` failed: {watched.printed()[-1000:]}")
        self.false_alarms += watched.incidents()
        return watched.printed()

    def _log_in(self) -> None:
        admin = json.loads(self.kubectl("config", "view", "--raw", "--output=json"))
        fields = admin["clusters"][0]["cluster"] | admin["users"][0]["user"]
        ca, certificate, key = (
            base64.b64decode(fields[f"{name}-data"]).decode()
            for name in ("certificate-authority", "client-certificate", "client-key")
        )
        self._api.log_in(ca, certificate + key)

    def _connect(self, node: Node) -> None:
        path = f"/api/v1/nodes/{node.name}"
        wait_for(f"a subnet for {node.name}", lambda: self._api.get(path)["spec"]["podCIDR"])
        self._pod_network.add(node, self._api.get(path)["spec"]["podCIDR"])
        self.wait_until_ready(node)

    def wait_until_ready(self, node: Node) -> None:
        def is_ready() -> bool:
            conditions = self._api.get(f"/api/v1/nodes/{node.name}")["status"]["conditions"]
            return any(it["type"] == "Ready" and it["status"] == "True" for it in conditions)

        wait_for(f"{node.name} to be Ready", is_ready)
