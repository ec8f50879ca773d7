"""Certificates that are wrong, or soon will be, while no component logs a word about it."""

import time
from collections.abc import Iterator, Sequence

from . import components
from .lab import Lab
from .names import API_HOSTS, PKI
from .pki import YEAR, Certificate
from .scenario import fault, step
from .shell import wait_for

KUBELET_PKI = "/var/lib/kubelet/pki"


@fault
def reissued(
    lab: Lab,
    stem: str,
    name: str,
    *,
    hosts: Sequence[str] = API_HOSTS,
    lifetime: int = YEAR,
    foreign: bool = False,
) -> Iterator[None]:
    """Replaces a pair on node1 and restarts nothing, so the connections that exist go on."""
    node = lab.node(1)
    paths = [f"{PKI}/{stem}.key", f"{PKI}/{stem}.crt"]
    originals = {path: node.path(path).read_text() for path in paths}
    issuer = Certificate("kubernetes") if foreign else lab.cluster.ca
    node.write_certificate(stem, Certificate(name, issuer, hosts=hosts, lifetime=lifetime))
    yield
    for path, text in originals.items():
        node.write(path, text, 0o600)


@fault
def renewed_without_restart(lab: Lab, number: int, lifetime: int) -> Iterator[None]:
    """Before 1.32, a kubelet reads its serving certificate only as it starts."""
    node, stem = lab.node(number), "kubelet-serving"

    def issue(seconds: int) -> None:
        new = Certificate(node.name, lab.cluster.ca, hosts=[node.ip], lifetime=seconds)
        node.write_certificate(stem, new)

    issue(lifetime)
    flags = f"--tls-cert-file={PKI}/{stem}.crt --tls-private-key-file={PKI}/{stem}.key"
    components.change_flags(node, "kubelet", "--config", f"{flags} --config")
    wait_for("the kubelet to serve", lambda: node.run("ss", "-Hltn", "sport = 10250"))
    # It opens the port first, and then the file.
    time.sleep(1)
    issue(YEAR)
    yield
    components.restart(node, "kubelet")


@step
def year_old_kubelets(lab: Lab) -> None:
    """Each has its own expired serving certificate, and node3's settings name the file too."""
    for node in lab.cluster.nodes:
        authority = Certificate(f"{node.name}-ca@1", lifetime=-3600)
        own = Certificate(f"{node.name}@1", authority, hosts=[node.name], lifetime=-3600)
        node.write(f"{KUBELET_PKI}/kubelet.crt", own.pem + authority.pem)
        node.write(f"{KUBELET_PKI}/kubelet.key", own.key_pem, 0o600)
        node.write(f"{PKI}/backup/apiserver.crt", own.pem)
    stem = f"{KUBELET_PKI}/kubelet"
    flags = f"--tls-cert-file={stem}.crt --tls-private-key-file={stem}.key"
    lab.node(3).edit("/etc/default/kubelet", "--config", f"{flags} --config")
