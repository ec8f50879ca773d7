"""The program needs nothing from the machine that it is copied to."""

import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from tests.e2e.machines import private_network
from tests.e2e.pipeline import Pipeline
from tests.lab.shell import put, run


@pytest.fixture
def root(binary: Path, tmp_path: Path) -> Path:
    """A root file system that holds the program alone."""
    shutil.copy(binary, tmp_path / "firstfault")
    return tmp_path


@pytest.mark.parametrize("user", [0, 65534], ids=["root", "ordinary-user"])
def test_demo_runs_in_an_empty_root(root: Path, user: int) -> None:
    shutil.chown(root, user)
    with private_network():
        shown = run("chroot", f"--userspec={user}:{user}", root, "/firstfault", "demo")
    assert "Webhook received incident.opened: 3 nodes cannot reach the registry" in shown


def answer_with_loopback(server: socket.socket) -> None:
    """A name server for which every name is 127.0.0.1."""
    while True:
        query, client = server.recvfrom(512)
        question = query[12 : query.index(b"\0", 12) + 5]
        is_ipv4 = question.endswith(bytes([0, 1, 0, 1]))
        header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, is_ipv4, 0, 0, 0, 0])
        record = bytes([0xC0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1])
        server.sendto(header + question + record * is_ipv4, client)


@pytest.mark.parametrize("name", ["in-hosts.test", "in-dns.test"])
def test_names_resolve_without_the_machines_plug_ins(root: Path, name: str) -> None:
    put(root / "etc/nsswitch.conf", "hosts: myhostname resolve\n")
    put(root / "etc/hosts", "127.0.0.2 in-hosts.test\n")
    put(root / "etc/resolv.conf", "nameserver 127.0.0.1\n")
    address = "127.0.0.2" if name == "in-hosts.test" else "127.0.0.1"
    with private_network(), socket.create_server((address, 7411)) as listener:
        names = socket.socket(type=socket.SOCK_DGRAM)
        names.bind(("127.0.0.1", 53))
        threading.Thread(target=answer_with_loopback, args=[names], daemon=True).start()
        dial = ["/firstfault", "nodes", f"--collector=https://{name}"]
        with subprocess.Popen(["chroot", root, *dial, f"--ca-fingerprint={'0' * 64}"]):
            listener.settimeout(30)
            listener.accept()[0].close()


def test_without_btf_the_agent_says_so_and_runs_on_logs(pipeline: Pipeline, tmp_path: Path) -> None:
    pipeline.collector()
    hidden = f'mount -t tmpfs tmpfs /sys/kernel/btf; exec {pipeline.binary} "$@"'
    pipeline.binary = tmp_path / "without-btf"
    put(pipeline.binary, f"#!/bin/sh\nexec unshare -m sh -ec '{hidden}' sh \"$@\"\n", 0o755)
    pipeline.agent("a", ebpf=True)
    pipeline.wait_for_state("a", "current")
    pipeline.log("a", "old-kernel", [0])
    pipeline.expect({"old-kernel": 1})
    assert "BTF" in pipeline.source("a", "ebpf")["detail"]
