"""One machine: systemd in a container, on an overlay of the shared Debian tree."""

import subprocess
import uuid
from pathlib import Path

from . import cache, cgroups
from .names import ALL_NODE_IPS, API, API_IP, FILES, HUB_IP, PKI, SYSCTLS, WORK
from .pki import Certificate
from .shell import LabError, Word, put, run, wait_for

PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What would touch the host's kernel, or only waste time.
MASKED = (
    *("console-getty.service", "getty-static.service", "docker-registry.service", "ssh.service"),
    *(f"systemd-{name}.service" for name in ("sysctl", "binfmt", "pstore", "logind")),
    *(f"{name}.timer" for name in ("fstrim", "apt-daily", "apt-daily-upgrade", "dpkg-db-backup")),
)


class Node:
    """Its files can be written before it boots, and outlast a reboot."""

    def __init__(self, name: str, programs: Path) -> None:
        self.name, self.ip = name, ALL_NODE_IPS[name]
        self.programs = programs
        self._root = WORK / name / "root"
        self._machine_id = uuid.uuid4().hex
        self._nspawn: subprocess.Popen[bytes] | None = None
        self.pid = ""
        self._mount_root()
        self.write("/usr/sbin/node-init", (FILES / "node-init").read_text(), 0o755)
        self.write("/etc/hostname", f"{name}\n")
        self.write("/etc/machine-id", f"{self._machine_id}\n")
        self.write("/etc/resolv.conf", f"nameserver {HUB_IP}\n")
        hosts = {"localhost": "127.0.0.1", API: API_IP, **ALL_NODE_IPS}
        self.write("/etc/hosts", "".join(f"{ip} {host}\n" for host, ip in hosts.items()))
        self.write("/etc/systemd/journald.conf", "[Journal]\nReadKMsg=no\nAudit=\n")
        self.write("/etc/systemd/system.conf", "[Manager]\nDefaultTimeoutStopSec=10s\n")
        self.write(SYSCTLS, "net.ipv4.ip_forward = 1\n")
        for unit in MASKED:
            self.path(f"/etc/systemd/system/{unit}").symlink_to("/dev/null")

    def path(self, path: str) -> Path:
        """Where the hub finds this file of the node's."""
        return self._root / path.lstrip("/")

    def write(self, path: str, data: str | bytes, mode: int = 0o644) -> None:
        put(self.path(path), data, mode)

    def edit(self, path: str, old: str, new: str) -> None:
        text = self.path(path).read_text()
        if old not in text:
            raise LabError(f"{self.name}:{path} does not hold {old!r}")
        self.write(path, text.replace(old, new))

    def write_certificate(self, stem: str, certificate: Certificate) -> None:
        self.write(f"{PKI}/{stem}.key", certificate.key_pem, 0o600)
        self.write(f"{PKI}/{stem}.crt", certificate.pem)

    def add_unit(self, unit: str, text: str) -> None:
        """Writes and enables a unit."""
        self.write(f"/etc/systemd/system/{unit}", text)
        self.path(f"/etc/systemd/system/multi-user.target.wants/{unit}").symlink_to(f"../{unit}")

    def add_disk(self, path: str, size: str) -> None:
        self.path(path).mkdir(parents=True, exist_ok=True)
        run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", self.path(path))

    def entering(self) -> list[str]:
        """The prefix that runs a command on this node."""
        namespaces = ["--mount", "--net", "--pid", "--uts", "--ipc", "--cgroup"]
        return ["nsenter", "--target", self.pid, *namespaces, "env", "-i", f"PATH={PATH}"]

    def run(self, *command: Word, stdin: str = "", check: bool = True) -> str:
        return run(*self.entering(), *command, stdin=stdin, check=check)

    def run_in_network(self, *command: Word) -> str:
        """Runs a program of the hub's in this node's network namespace."""
        return run("nsenter", "--target", self.pid, "--net", *command)

    def systemctl(self, *arguments: str) -> None:
        self.run("systemctl", *arguments)

    def boot(self) -> None:
        command = [
            *cgroups.new_node(self.name),
            *("systemd-nspawn", "--quiet", f"--directory={self._root}", f"--machine={self.name}"),
            *(f"--uuid={self._machine_id}", "--register=no", "--keep-unit", "--console=read-only"),
            *("--network-bridge=br0", "--resolv-conf=off", "--timezone=off", "--link-journal=no"),
            *("--capability=CAP_BPF,CAP_PERFMON", "--system-call-filter=@keyring bpf"),
            *(f"--bind-ro={self.programs}:/usr/local/bin", "/sbin/node-init", self.ip, HUB_IP),
        ]
        with (WORK / f"{self.name}-console.log").open("a") as log:
            self._nspawn = nspawn = subprocess.Popen(command, stdout=log, stderr=log)

        def is_systemd() -> str:
            self.pid = run("pgrep", "--parent", nspawn.pid, "--exact", "systemd").strip()
            return self.pid

        wait_for(f"{self.name} to boot", is_systemd, 60)
        # In place of systemd-sysctl, which cannot write there.
        self.sysctl(f"--load={self.path(SYSCTLS)}")

    def sysctl(self, *arguments: str) -> None:
        """Sets values of the node's network namespace. From inside it they are read-only."""
        self.run_in_network("sysctl", "--quiet", *arguments)

    def power_off(self) -> None:
        self.run("systemctl", "poweroff", check=False)
        wait_for(f"{self.name} to power off", lambda: not self.is_up())

    def is_up(self) -> bool:
        return self._nspawn is not None and self._nspawn.poll() is None

    def journal(self, *options: str) -> str:
        return run("journalctl", "--directory", self.path("/var/log/journal"), "--all", *options)

    def _mount_root(self) -> None:
        upper, scratch = self._root.with_name("upper"), self._root.with_name("scratch")
        for directory in (self._root, upper, scratch):
            directory.mkdir(parents=True)
        layers = f"lowerdir={cache.root_tree()},upperdir={upper},workdir={scratch}"
        run("mount", "-t", "overlay", "-o", layers, "overlay", self._root)
