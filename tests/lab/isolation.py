"""Runs a command in namespaces and cgroups of its own, so that nothing outlives it."""

import contextlib
import os
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

from .shell import LabError, eventually

CGROUPS = Path("/sys/fs/cgroup")
# Each program, and the package that it comes in.
NEEDED = {
    "systemd-nspawn": "systemd-container",
    "nft": "nftables",
    "ip": "iproute2",
    "mmdebstrap": "mmdebstrap",
    "micromamba": "micromamba",
    "zstd": "zstd",
}


def check_machine() -> None:
    if os.geteuid() != 0:
        raise LabError("the lab makes namespaces and containers; run it as root")
    if missing := [package for program, package in NEEDED.items() if not shutil.which(program)]:
        raise LabError(f"install {', '.join(missing)}")
    if not (CGROUPS / "unified").is_dir():
        raise LabError("the lab needs hybrid cgroups; boot with systemd.unified_cgroup_hierarchy=0")


def run_isolated(command: list[str]) -> int:
    """The command is PID 1, and has no route out. Its mounts and processes end with it."""
    with isolated() as prefix:
        return subprocess.run([*prefix, *command], stdin=subprocess.DEVNULL).returncode


@contextlib.contextmanager
def isolated() -> Iterator[list[str]]:
    """The prefix that runs one command so. It must end before the block does."""
    name = f"firstfault-lab-{uuid.uuid4().hex[:8]}"
    cgroups = [parent / name for parent in own_cgroups()]
    unshare = ["unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    try:
        yield [*joining(cgroups), *unshare]
    finally:
        eventually(lambda: all([_remove(cgroup) for cgroup in cgroups]), 20)


def own_cgroups() -> list[Path]:
    """This process's cgroup in each hierarchy."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    unified = "unified" if (CGROUPS / "unified").is_dir() else ""
    return [
        CGROUPS / (controller.removeprefix("name=") or unified) / path.lstrip("/")
        for _, controller, path in rows
    ]


def joining(cgroups: list[Path]) -> list[str]:
    """Makes these cgroups, and gives the prefix that runs a command in them."""
    for cgroup in cgroups:
        cgroup.mkdir(exist_ok=True)
        if "cpuset" in cgroup.parts:
            for name in ("cpuset.cpus", "cpuset.mems"):
                (cgroup / name).write_text((cgroup.parent / name).read_text())
    script = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"'
    return ["sh", "-ec", script, "sh", *map(str, cgroups), "--"]


def set_cpu_shares(shares: int) -> None:
    for cgroup in own_cgroups():
        if (cgroup / "cpu.shares").exists():
            (cgroup / "cpu.shares").write_text(str(shares))


def _remove(cgroup: Path) -> bool:
    for path, _, _ in os.walk(cgroup, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(path)
    return not cgroup.exists()
