"""Settings that are wrong now, or will be after a reboot or a restart."""

from collections.abc import Iterator

from . import components
from .api import kubeconfig
from .lab import Lab
from .names import API, PKI
from .pki import Certificate
from .scenario import fault, step


@fault
def switched_off(lab: Lab, node: int, sysctl: str) -> Iterator[None]:
    lab.node(node).sysctl(f"{sysctl}=0")
    yield
    lab.node(node).sysctl(f"{sysctl}=1")


@fault
def appended(lab: Lab, node: int, path: str, line: str) -> Iterator[None]:
    """Nothing is restarted. A file that is not there is made, and left empty."""
    file = lab.node(node).path(path)
    text = file.read_text() if file.exists() else ""
    lab.node(node).write(path, f"{text}{line}\n")
    yield
    lab.node(node).write(path, text)


@fault
def disabled(lab: Lab, node: int, unit: str) -> Iterator[None]:
    lab.node(node).systemctl("disable", unit)
    yield
    lab.node(node).systemctl("add-wants", "multi-user.target", unit)


@step
def with_kube_proxy(lab: Lab, node: int) -> None:
    """As a unit. It leaves alone the sysctls that it cannot write here."""
    machine, config = lab.node(node), "/etc/kubernetes/proxy.conf"
    machine.write_certificate("proxy", Certificate("system:kube-proxy", lab.cluster.ca))
    machine.write(config, kubeconfig(API, f"{PKI}/ca.crt", f"{PKI}/proxy.crt", f"{PKI}/proxy.key"))
    flags = [
        f"--kubeconfig={config}",
        "--oom-score-adj=0",
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
        "--iptables-localhost-nodeports=false",
    ]
    components.add_unit(machine, "kube-proxy", flags)
