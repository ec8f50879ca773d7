"""Mistakes made with kubeadm. Each is healed by running it again with the right settings."""

import time
from collections.abc import Iterator, Sequence

from ..lab import Lab
from ..node import Node
from ..scenario import fault
from . import config
from .watched import Watched

# Seconds from the start of kubeadm.
NAMED_WITHIN = 60


@fault
def init_with_endpoint(lab: Lab, endpoint: str, *, watch_says: Sequence[str]) -> Iterator[None]:
    kubeadm, node = lab.cluster.kubeadm, lab.node(1)
    command = kubeadm.command(node, "init", config.for_init(kubeadm.version, endpoint))
    _expect_to_fail(lab, node, command, watch_says)
    yield
    kubeadm.reset(node)
    kubeadm.init()


@fault
def flag_added(lab: Lab, component: str, flag: str) -> Iterator[None]:
    """To its manifest on node1."""
    path, command = f"/etc/kubernetes/manifests/{component}.yaml", f"    - {component}\n"
    with_flag = f"{command}    - {flag}\n"
    lab.node(1).edit(path, command, with_flag)
    yield
    lab.node(1).edit(path, with_flag, command)


@fault
def join_with_token(
    lab: Lab, node: int, token: str, *, watch_says: Sequence[str]
) -> Iterator[None]:
    kubeadm, machine = lab.cluster.kubeadm, lab.node(node)
    command = kubeadm.command(machine, "join", config.for_join(kubeadm.ca_hash, token))
    _expect_to_fail(lab, machine, command, watch_says)
    yield
    kubeadm.join(machine)


@fault
def join_with_wrong_ca_hash(lab: Lab, node: int, *, watch_says: Sequence[str]) -> Iterator[None]:
    """kubeadm gives up at once, so the agent knows of it only from the journal."""
    kubeadm, machine = lab.cluster.kubeadm, lab.node(node)
    command = kubeadm.command(machine, "join", config.for_join("sha256:" + "0" * 64))
    _expect_to_fail(lab, machine, command, watch_says)
    # As a provisioning script would run it.
    machine.run("systemd-run", "--wait", "--unit=provision", *command, check=False)
    yield
    kubeadm.join(machine)


def _expect_to_fail(lab: Lab, node: Node, command: Sequence[str], words: Sequence[str]) -> None:
    began = time.monotonic()
    with Watched(node, command) as watched:
        if watched.reports(words, NAMED_WITHIN):
            lab.notes.append(f"`watch` named it after {time.monotonic() - began:.0f} s.")
        else:
            lab.failures.append(f"`watch` did not say {words} within {NAMED_WITHIN} s")
        if watched.has_succeeded():
            lab.failures.append(f"`{' '.join(command)}` did not fail")
