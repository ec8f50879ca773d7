"""Small machines: a real journald and a few programs, in namespaces of their own."""

import ctypes
import os
import subprocess
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.lab.shell import Word, put, run, wait_for

HUB_IP = "10.78.0.1"
CLONE_NEWNET = 0x40000000
BOOT = """
mount -t tmpfs tmpfs /run
mount --bind log /var/log
mount --bind containerd /etc/containerd
mount --bind systemd /etc/systemd
mount --bind hosts /etc/hosts
mount --bind boot_id /proc/sys/kernel/random/boot_id
exec /lib/systemd/systemd-journald
"""


@contextmanager
def private_network() -> Iterator[None]:
    """Moves this thread, and all that it starts, to a bridge with no route out."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outside:
        if libc.unshare(CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "this test makes namespaces, so it needs root")
        try:
            _ip(run, "link add br0 address 02:00:00:78:00:01 type bridge", device="br0", ip=HUB_IP)
            yield
        finally:
            libc.setns(outside.fileno(), CLONE_NEWNET)


class Machine:
    """Make it inside `private_network`. `directory/containerd` is its /etc/containerd."""

    def __init__(self, number: int, parent: Path, hosts: str) -> None:
        self.name, self.ip = f"node-{number}", f"10.78.0.{10 + number}"
        self.directory = parent / self.name
        self.journal_dir = self.directory / "log/journal"
        self.journal_dir.mkdir(parents=True)
        (self.directory / "containerd").mkdir()
        put(self.directory / "hosts", f"127.0.0.1 localhost\n{hosts}\n")
        put(self.directory / "systemd/journald.conf", "[Journal]\nReadKMsg=no\nAudit=\n")
        self._boot()
        pair = f"{self.name} master br0 up type veth peer name eth0 netns {self._init.pid}"
        run("ip", "link", "add", *pair.split())
        _ip(self.run, device="eth0", ip=self.ip)

    def run(self, *command: Word, stdin: str = "") -> str:
        return run(*self.entering(), *command, stdin=stdin)

    def start(self, *command: Word) -> None:
        """Starts a program that logs to this machine's journal."""
        logged = ["systemd-cat", "--identifier", os.path.basename(str(command[0]))]
        self._started.append(subprocess.Popen([*self.entering(), *logged, *map(str, command)]))

    def log(self, program: str) -> str:
        return run("journalctl", "--directory", self.journal_dir, "-o", "cat", "-t", program)

    def close(self) -> None:
        self._init.kill()
        for process in (self._init, *self._started):
            process.wait()

    def reboot(self) -> None:
        """Cuts the power and starts again, with no program running and no network."""
        self.close()
        self._boot()

    def _boot(self) -> None:
        put(self.directory / "boot_id", f"{uuid.uuid4()}\n")
        namespaces = ["--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        self._init = subprocess.Popen(
            ["unshare", *namespaces, "sh", "-ec", BOOT], cwd=self.directory
        )
        self._started: list[subprocess.Popen[bytes]] = []
        wait_for("journald", self._is_journald_up, 30)

    def entering(self) -> list[str]:
        return ["nsenter", "--target", str(self.journald_pid), "--net", "--mount", "--pid"]

    def _is_journald_up(self) -> bool:
        self.journald_pid = int(run("pgrep", "--parent", self._init.pid).split()[0])
        if Path(f"/proc/{self.journald_pid}/comm").read_text() != "systemd-journal\n":
            return False
        self.run("journalctl", "--flush")
        return True


def _ip(run: Callable[..., str], *first: str, device: str, ip: str) -> None:
    commands = [*first, "link set lo up", f"address add {ip}/24 dev {device}"]
    run("ip", "-batch", "-", stdin="\n".join([*commands, f"link set {device} up"]))
