"""Things that operators do to a cluster, and that need no healing."""

import itertools
import os
import time

from . import components
from .api import APPS, Json, job, pod, replicated
from .lab import Lab
from .names import APP_IMAGE, CDN, HOSTS, KUBELET_CONFIG, MIRROR, REDIRECTOR, REGISTRY, WORK
from .product import AGENT_UNIT, NODE_BINARY, WATCH_READINGS
from .scenario import Fault, step
from .shell import eventually, wait_for
from .syns import FirstSyn

# Set by --churn-minutes.
CHURN_VARIABLE = "LAB_CHURN_MINUTES"


@step
def pause(lab: Lab, seconds: float) -> None:
    time.sleep(seconds)


@step
def install_agents(lab: Lab, *nodes: int) -> None:
    for number in nodes:
        lab.product.install_agent(lab.node(number))


@step
def suffer(lab: Lab, fault: Fault, seconds: float) -> None:
    """Injects a fault, and heals it after a while."""
    with fault(lab):
        time.sleep(seconds)


@step
def without_eviction(lab: Lab) -> None:
    """Otherwise the kubelet evicts and taints first, and ENOSPC may never be logged."""
    for node in lab.cluster.nodes:
        node.edit(KUBELET_CONFIG, "oomScore", "evictionHard: {memory.available: 100Mi}\noomScore")


@step
def with_start_limit(lab: Lab, node: int, unit: str) -> None:
    """systemd then gives up on the unit after three quick failures."""
    limit = "[Unit]\nStartLimitIntervalSec=30\nStartLimitBurst=3\n[Service]\nRestartSec=1\n"
    lab.node(node).write(f"/etc/systemd/system/{unit}.service.d/limit.conf", limit)


@step
def await_start_limit(lab: Lab, node: int, unit: str) -> None:
    def is_failed() -> bool:
        return lab.node(node).run("systemctl", "is-active", unit, check=False) == "failed\n"

    wait_for(f"systemd to give up on {unit}", is_failed)


@step
def with_mirror(lab: Lab) -> None:
    """The hub holds the mirror's address, but nothing listens there."""
    hosts = (
        f'server = "https://{REGISTRY}"\nca = "ca.crt"\n'
        f'[host."https://{MIRROR}"]\ncapabilities = ["pull", "resolve"]\n'
    )
    for node in lab.cluster.nodes:
        node.write(f"/etc/containerd/certs.d/{REGISTRY}/hosts.toml", hosts)


@step
def rolling_restart(lab: Lab, unit: str, *nodes: int) -> None:
    for number in nodes:
        components.restart(lab.node(number), unit)
        time.sleep(5)
        lab.cluster.wait_for_api()


@step
def reboot(lab: Lab, node: int) -> None:
    lab.node(node).power_off()
    time.sleep(30)
    lab.node(node).boot()
    lab.cluster.wait_for_api()


@step
def remove_node(lab: Lab, node: int) -> None:
    """As an autoscaler does, with no word to firstfault."""
    leaving = lab.node(node)
    lab.cluster.jobs.nodes.remove(leaving.name)
    leaving.power_off()
    lab.cluster.api.delete(f"/api/v1/nodes/{leaving.name}")


@step
def restart_collector(lab: Lab, down: float) -> None:
    lab.product.stop_collector()
    time.sleep(down)
    lab.product.start_collector()


@step
def restart_agents(lab: Lab) -> None:
    for node in lab.cluster.nodes:
        node.systemctl("restart", AGENT_UNIT)


@step
def churn(lab: Lab) -> None:
    start_churn()(lab)
    minutes = float(os.environ[CHURN_VARIABLE])
    time.sleep(minutes * 60)
    lab.notes.append(f"The churn lasted {minutes:g} minutes.")


@step
def start_churn(lab: Lab) -> None:
    """Tenants' mistakes: mistyped images, crashing pods, and connects that fail."""
    api, jobs = lab.cluster.api, lab.cluster.jobs
    # The ports of a registry, etcd and the API server, where nothing answers.
    targets = f"'{HOSTS[MIRROR]} 443' '{HOSTS[MIRROR]} 2379' '10.77.0.99 6443' '10.77.0.99 443'"
    dial = f"while :; do for target in {targets}; do nc -w 5 $target; sleep 1; done; done"
    lasting = {
        "crasher": pod("crasher", ["sh", "-c", "sleep 2; echo 'panic: oops' >&2; exit 2"]),
        "typo": pod("typo", image=f"{APP_IMAGE}-typo"),
        "dialler": pod("dialler", ["sh", "-c", dial]),
        "host-dialler": pod("host-dialler", ["sh", "-c", dial], hostNetwork=True),
    }
    for app, template in lasting.items():
        api.create(f"{APPS}/deployments", replicated(app, template, replicas=2))
    images = [APP_IMAGE, f"{REGISTRY}/shpo/app:1.4", APP_IMAGE, "regsitry.lab.test/shop/app:1.4"]
    turns = itertools.cycle([*images, f"{REGISTRY}/Shop/App:1.4"])

    def next_job(node: str) -> Json:
        return job(node, image=next(turns))

    jobs.make = next_job


@step
def watch_kubeadm_pull(lab: Lab, node: int) -> None:
    """`watch` must name the registry, and the host that it redirects to, while kubeadm hangs."""
    lab.hub.serve_redirector()
    machine, screen = lab.node(node), WORK / "watch.log"
    # The registry's CA is one that the machine trusts, as a public registry's is.
    machine.write("/usr/local/share/ca-certificates/lab.crt", lab.hub.registry_ca.pem)
    machine.run("update-ca-certificates")
    syn = FirstSyn([machine], f"ip daddr {HOSTS[CDN]}")
    lab.hub.start(
        "watch",
        *(*machine.entering(), NODE_BINARY, "watch", f"--record={WATCH_READINGS}", "--"),
        *("kubeadm", "config", "images", "pull", f"--image-repository={REDIRECTOR}"),
        f"--kubernetes-version=v{lab.cluster.layout.release}.0",
    )
    is_named = eventually(lambda: all(it in screen.read_text() for it in (REDIRECTOR, CDN)), 25)
    named_at, dialled_at = time.time(), syn.time()
    if dialled_at:
        lab.watch.update(names=[REDIRECTOR, CDN], first_connect=dialled_at)
    if not is_named or dialled_at is None:
        lab.failures.append(f"`watch` did not name {REDIRECTOR} and {CDN} within 25 s")
    else:
        verdict = f"`watch` named both hosts {named_at - dialled_at:.1f} s after the first SYN."
        (lab.notes if named_at - dialled_at <= 10 else lab.failures).append(verdict)
    lab.hub.stop("watch")
