"""Changes that go over many nodes, and a client that floods the API server."""

import contextlib
import http.client
import ssl
import threading
import time
from collections.abc import Iterator

from . import cache, components
from .api import CORE
from .lab import Lab
from .names import API_IP, WORK
from .pki import Certificate
from .scenario import fault, step
from .shell import TRANSIENT, put

FLOW_CONTROL = "/apis/flowcontrol.apiserver.k8s.io/v1"
FLOODER, FLOODERS_AGENT = "report-sync", "report-sync/2.4 (linux/amd64)"
REQUESTS_AT_ONCE = 8


@step
def with_old_release(lab: Lab, *nodes: int) -> None:
    for number in nodes:
        lab.node(number).programs = cache.programs(cache.OLD_RELEASE)


@fault
def kubelet_flag_rolled_out(lab: Lab, flag: str, nodes: range, pause: float = 0) -> Iterator[None]:
    for number in nodes:
        time.sleep(pause if number != nodes[0] else 0)
        components.change_flags(lab.node(number), "kubelet", "--node-ip", f"{flag} --node-ip")
    yield
    for number in nodes:
        components.change_flags(lab.node(number), "kubelet", f"{flag} --node-ip", "--node-ip")


@step
def with_access_log(lab: Lab) -> None:
    """The API server then logs each request, and has few enough seats to run out of."""
    flags = "--v=3 --max-requests-inflight=100 --max-mutating-requests-inflight=50"
    lab.node(1).edit("/etc/default/kube-apiserver", "--allow-priv", f"{flags} --allow-priv")


@step
def with_large_lists(lab: Lab) -> None:
    """Makes a megabyte of ConfigMaps, and a user who may list them in one seat."""
    api, metadata = lab.cluster.api, {"metadata": {"name": FLOODER}}
    for number in range(4):
        data = {"report": "x" * 250_000}
        api.create(f"{CORE}/configmaps", {"metadata": {"name": f"r{number}"}, "data": data})
    rbac = "/apis/rbac.authorization.k8s.io/v1"
    rule = {"verbs": ["list"], "apiGroups": [""], "resources": ["configmaps"]}
    api.create(f"{rbac}/clusterroles", {**metadata, "rules": [rule]})
    binding = {
        "roleRef": {"kind": "ClusterRole", "name": FLOODER},
        "subjects": [{"kind": "User", "name": FLOODER}],
    }
    api.create(f"{rbac}/clusterrolebindings", {**metadata, **binding})
    limited = {
        "nominalConcurrencyShares": 1,
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Reject"},
    }
    level = {"type": "Limited", "limited": limited}
    api.create(f"{FLOW_CONTROL}/prioritylevelconfigurations", {**metadata, "spec": level})
    flow = {
        "subjects": [{"kind": "User", "user": {"name": FLOODER}}],
        "resourceRules": [{**rule, "clusterScope": True}],
    }
    schema = {"priorityLevelConfiguration": {"name": FLOODER}, "rules": [flow]}
    api.create(f"{FLOW_CONTROL}/flowschemas", {**metadata, "spec": schema})


@fault
def flood_of_lists(lab: Lab) -> Iterator[None]:
    """Every two seconds, more lists at once than the client has seats."""
    client = Certificate(FLOODER, lab.cluster.ca)
    put(WORK / "flooder.pem", client.pem + client.key_pem)
    tls = ssl.create_default_context(cadata=lab.cluster.ca.pem)
    tls.load_cert_chain(WORK / "flooder.pem")
    is_healed, together = threading.Event(), threading.Barrier(REQUESTS_AT_ONCE)

    def flood() -> None:
        connection = http.client.HTTPSConnection(API_IP, 6443, context=tls, timeout=15)
        while not is_healed.wait(2):
            together.wait()
            with contextlib.suppress(*TRANSIENT):
                headers = {"User-Agent": FLOODERS_AGENT}
                connection.request("GET", "/api/v1/configmaps", headers=headers)
                connection.getresponse().read()

    for _ in range(REQUESTS_AT_ONCE):
        threading.Thread(target=flood, daemon=True).start()
    yield
    is_healed.set()
