"""What can be broken. Each fault injects, yields, and heals."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence

from . import components
from .api import CORE, job
from .lab import Lab
from .names import API_HOSTS, HOSTS, PAUSE_IMAGE, PKI, REGISTRY
from .node import Node
from .pki import YEAR, Certificate
from .product import AGENT_UNIT
from .scenario import fault
from .shell import LabError, wait_for
from .syns import Machine

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


@fault
def black_hole(lab: Lab, host: str, *nodes: int) -> Iterator[None]:
    sources = ", ".join(lab.node(number).ip for number in nodes)
    yield from _dropping(lab.hub, "input", f"ip saddr {{ {sources} }} ip daddr {HOSTS[host]}")


@fault
def drop(lab: Lab, node: int, hook: str, *matches: str) -> Iterator[None]:
    yield from _dropping(lab.node(node), hook, *matches)


@fault
def silent_dns(lab: Lab) -> Iterator[None]:
    yield from _dropping(lab.hub, "input", "udp dport 53", "tcp dport 53")


@fault
def no_dns_record(lab: Lab) -> Iterator[None]:
    lab.hub.serve_dns(without=REGISTRY)
    yield
    lab.hub.serve_dns()


@fault
def registry_down(lab: Lab) -> Iterator[None]:
    lab.hub.stop("registry")
    yield
    lab.hub.serve_registry()


@fault
def registry_changed(
    lab: Lab, *, new_ca: bool = False, tls: bool = True, login: bool = False
) -> Iterator[None]:
    issuer = Certificate("Lab Root CA 2") if new_ca else None
    lab.hub.serve_registry(issuer=issuer, tls=tls, login=login)
    yield
    lab.hub.serve_registry()


@fault
def unpublished(lab: Lab, image: str) -> Iterator[None]:
    lab.hub.images.remove(image)
    yield
    lab.hub.publish(image)


@fault
def jobs_use_missing(lab: Lab, image: str) -> Iterator[None]:
    lab.cluster.jobs.make = lambda node: job(node, image=image)
    yield
    lab.hub.publish(image)


@fault
def pause_image_pruned(lab: Lab) -> Iterator[None]:
    """Running sandboxes carry on. containerd pulls it again by itself."""
    images = ("ctr", "--namespace", "k8s.io", "images")
    for node in lab.cluster.nodes:
        rows = [row.split() for row in node.run(*images, "ls").splitlines()]
        digest = next(row[2] for row in rows if row[0] == PAUSE_IMAGE)
        node.run(*images, "rm", *(row[0] for row in rows if row[2] == digest))
    yield


@fault
def stopped(lab: Lab, unit: str, *nodes: int) -> Iterator[None]:
    for number in nodes:
        lab.node(number).systemctl("stop", unit)
    yield
    for number in nodes:
        lab.node(number).systemctl("start", unit)


@fault
def node_deleted(lab: Lab, node: int) -> Iterator[None]:
    lab.cluster.api.delete(f"/api/v1/nodes/{lab.node(node).name}")
    yield
    components.restart(lab.node(node), "kubelet")


@fault
def killed_agent(lab: Lab, node: int) -> Iterator[None]:
    lab.node(node).systemctl("kill", "--signal=KILL", AGENT_UNIT)
    yield
    components.restart(lab.node(node), AGENT_UNIT)


@fault
def flags(lab: Lab, node: int, component: str, old: str, new: str) -> Iterator[None]:
    components.change_flags(lab.node(node), component, old, new)
    yield
    components.change_flags(lab.node(node), component, new, old)


@fault
def edited(lab: Lab, node: int, path: str, old: str, new: str, restart: str) -> Iterator[None]:
    text = lab.node(node).path(path).read_text()
    yield from _replacing(lab.node(node), {path: text.replace(old, new)}, restart)


@fault
def removed(lab: Lab, node: int, path: str, restart: str = "") -> Iterator[None]:
    yield from _replacing(lab.node(node), {path: None}, restart)


@fault
def foreign_ca(lab: Lab, node: int, stem: str, restart: str) -> Iterator[None]:
    files = {f"{PKI}/{stem}.crt": Certificate("kubernetes").pem}
    yield from _replacing(lab.node(node), files, restart)


@fault
def kubelet_certificate(lab: Lab, node: int, name: str, lifetime: int = YEAR) -> Iterator[None]:
    files = _pair("kubelet-client", lab.cluster.kubelet_certificate(name, lifetime))
    yield from _replacing(lab.node(node), files, "kubelet")


@fault
def apiserver_certificate(
    lab: Lab, hosts: Sequence[str] = API_HOSTS, lifetime: int = YEAR
) -> Iterator[None]:
    certificate = Certificate("kube-apiserver", lab.cluster.ca, hosts=hosts, lifetime=lifetime)
    yield from _replacing(lab.node(1), _pair("apiserver", certificate), "kube-apiserver")


@fault
def foreign_etcd_client(lab: Lab) -> Iterator[None]:
    """Its issuer has the right name, so it is offered, and the wrong key."""
    files = _pair("apiserver-etcd-client", Certificate("apiserver", Certificate("etcd-ca")))
    yield from _replacing(lab.node(1), files, "kube-apiserver")


@fault
def port_taken(lab: Lab, node: int, port: int, unit: str) -> Iterator[None]:
    machine = lab.node(node)
    machine.systemctl("stop", unit)
    machine.run("systemd-run", "--unit=httpd", "busybox", "httpd", "-f", "-p", port, "-h", "/srv")
    wait_for("the port to be taken", lambda: machine.run("ss", "-Hltn", f"sport = {port}"))
    machine.systemctl("start", unit)
    yield
    machine.systemctl("stop", "httpd")


@fault
def full_disk(lab: Lab, node: int) -> Iterator[None]:
    filler = "/var/lib/containerd/filler"
    # Again and again, to take what ending pods give back.
    fill = f"while :; do cat /dev/zero >>{filler} 2>/dev/null; sleep 1; done"
    lab.node(node).run("systemd-run", "--unit=filler", "sh", "-c", fill)
    yield
    lab.node(node).systemctl("stop", "filler")
    lab.node(node).run("rm", filler)


@fault
def leaked_addresses(lab: Lab, node: int) -> Iterator[None]:
    leases = lab.node(node).path("/var/lib/cni/networks/podnet")
    leaked = []
    # Again and again, to take what ending pods give back.
    for _ in range(40):
        for host in range(2, 255):
            if not (lease := leases / f"10.244.{node}.{host}").exists():
                lease.write_text(f"{host:064x}\r\neth0")
                leaked.append(lease)
        time.sleep(0.25)
    yield
    for lease in leaked:
        lease.unlink()


@fault
def full_etcd(lab: Lab) -> Iterator[None]:
    etcdctl = lab.cluster.etcdctl
    try:
        for number in range(80):
            body = {"metadata": {"name": f"bulk-{number}"}, "data": {"items": "x" * 900_000}}
            lab.cluster.api.create(f"{CORE}/configmaps", body)
    except LabError as error:
        if "space exceeded" not in str(error):
            raise
    yield
    etcdctl("del", "--prefix", "/registry/configmaps/default/bulk-")
    status = json.loads(etcdctl("endpoint", "status", "--write-out=json"))
    etcdctl("compact", "--physical", str(status[0]["Status"]["header"]["revision"]))
    etcdctl("defrag")
    etcdctl("alarm", "disarm")


@fault
def scheduler_without_its_role(lab: Lab) -> Iterator[None]:
    """It keeps running, and never learns of a pod to place."""
    bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
    name = "system:kube-scheduler"
    binding = lab.cluster.api.get(f"{bindings}/{name}")
    lab.cluster.api.delete(f"{bindings}/{name}")
    lab.node(1).systemctl("restart", "kube-scheduler")
    yield
    lab.cluster.api.create(bindings, {**binding, "metadata": {"name": name}})


@fault
def webhook_without_pods(lab: Lab, name: str) -> Iterator[None]:
    service = {"selector": {"app": "policy"}, "ports": [{"port": 443}]}
    lab.cluster.api.create(f"{CORE}/services", {"metadata": {"name": "policy"}, "spec": service})
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    webhook = {
        "name": name,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": "default", "name": "policy"}},
        "rules": [{**pods, "operations": ["CREATE"]}],
    }
    lab.cluster.api.create(WEBHOOKS, {"metadata": {"name": "policy"}, "webhooks": [webhook]})
    yield
    lab.cluster.api.delete(f"{WEBHOOKS}/policy")


def _dropping(machine: Machine, hook: str, *matches: str) -> Iterator[None]:
    rules = "".join(f"{match} drop; " for match in matches)
    table = f"table inet fault {{ chain c {{ type filter hook {hook} priority -10; {rules}}}; }}"
    machine.run("nft", table)
    yield
    machine.run("nft", "delete table inet fault")


def _replacing(node: Node, files: Mapping[str, str | None], restart: str) -> Iterator[None]:
    """None removes a file."""
    originals = {path: (node.path(path).read_bytes(), node.path(path).stat()) for path in files}
    for path, text in files.items():
        if text is None:
            node.path(path).unlink()
        else:
            node.write(path, text, originals[path][1].st_mode)
    if restart:
        components.restart(node, restart)
    yield
    for path, (data, status) in originals.items():
        node.write(path, data, status.st_mode)
    if restart:
        components.restart(node, restart)


def _pair(stem: str, certificate: Certificate) -> dict[str, str]:
    return {f"{PKI}/{stem}.key": certificate.key_pem, f"{PKI}/{stem}.crt": certificate.pem}
