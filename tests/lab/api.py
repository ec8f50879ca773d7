"""A small client of the Kubernetes API, and the workloads that the lab runs through it."""

import contextlib
import http.client
import json
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from .names import API_IP, APP_IMAGE, NODE_IPS, WORK
from .shell import TRANSIENT, LabError, put

Json = dict[str, Any]

CORE = "/api/v1/namespaces/default"
APPS = "/apis/apps/v1/namespaces/default"
JOBS = "/apis/batch/v1/namespaces/default/jobs"


def kubeconfig(server: str, ca: str, certificate: str, key: str) -> str:
    """The last three are paths."""
    cluster = {"server": f"https://{server}:6443", "certificate-authority": ca}
    user = {"client-certificate": certificate, "client-key": key}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
    )


class Api:
    """Acts as the cluster's administrator. `kubeconfig` lets kubectl or helm do so in the hub."""

    def __init__(self) -> None:
        self.kubeconfig = WORK / "admin.conf"
        self._tls: ssl.SSLContext | None = None

    def log_in(self, ca: str, certificate_and_key: str) -> None:
        pem, ca_file = WORK / "admin.pem", WORK / "ca.pem"
        put(pem, certificate_and_key)
        put(ca_file, ca)
        put(self.kubeconfig, kubeconfig(API_IP, str(ca_file), str(pem), str(pem)), 0o600)
        tls = ssl.create_default_context(cafile=ca_file)
        tls.load_cert_chain(pem)
        self._tls = tls

    def get(self, path: str) -> Json:
        return self._request("GET", path)

    def create(self, path: str, body: Json) -> None:
        self._request("POST", path, json.dumps(body))

    def delete(self, path: str) -> None:
        self._request("DELETE", f"{path}?propagationPolicy=Background")

    def _request(self, method: str, path: str, body: str | None = None) -> Json:
        if self._tls is None:
            raise LabError("there is no cluster yet")
        connection = http.client.HTTPSConnection(API_IP, 6443, context=self._tls, timeout=15)
        with contextlib.closing(connection):
            connection.request(method, path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            data = reply.read()
        if reply.status >= 300:
            raise LabError(f"{method} {path}: {reply.status} {data[:300]!r}")
        return json.loads(data) if data.startswith(b"{") else {}


def pod(app: str, command: Sequence[str] = (), image: str = APP_IMAGE, **spec: object) -> Json:
    container = {"name": app, "image": image, "imagePullPolicy": "Always", "command": command}
    return {
        "metadata": {"labels": {"app": app}},
        "spec": {"terminationGracePeriodSeconds": 1, "containers": [container], **spec},
    }


def replicated(app: str, template: Json, **spec: object) -> Json:
    """The body of a DaemonSet or a Deployment."""
    selector = {"matchLabels": {"app": app}}
    return {"metadata": {"name": app}, "spec": {"selector": selector, "template": template, **spec}}


def job(node: str, command: Sequence[str] = ("sleep", "2"), image: str = APP_IMAGE) -> Json:
    """It is removed when it ends, and ended after a minute, so that failures do not pile up."""
    selector = {"kubernetes.io/hostname": node}
    template = pod("report", command, image, restartPolicy="Never", nodeSelector=selector)
    spec = {"ttlSecondsAfterFinished": 5, "activeDeadlineSeconds": 60, "template": template}
    return {"metadata": {"generateName": "report-"}, "spec": spec}


class Jobs:
    """A short Job on each node in turn. Without pulls and sandboxes, many faults never show."""

    def __init__(self, api: Api) -> None:
        self.nodes = list(NODE_IPS)
        self.make: Callable[[str], Json] = job
        self._api = api

    def start(self, period: float) -> None:
        def submit(node: str) -> None:
            with contextlib.suppress(*TRANSIENT):
                self._api.create(JOBS, self.make(node))

        def repeat() -> None:
            while True:
                for node in list(self.nodes):
                    threading.Thread(target=submit, args=[node], daemon=True).start()
                    time.sleep(period / len(self.nodes))

        threading.Thread(target=repeat, daemon=True).start()
