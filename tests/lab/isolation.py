"""Runs a command in namespaces and cgroups of its own, so that nothing outlives it."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from . import cgroups
from .shell import LabError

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


def run_isolated(command: list[str]) -> int:
    """The command is PID 1, and has no route out. Its mounts and processes end with it."""
    with (
        isolated() as prefix,
        subprocess.Popen([*prefix, *command], stdin=subprocess.DEVNULL) as outside,
    ):
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return outside.wait(5)
            # runc freezes a container for a moment. If it is killed then, the container cannot die.
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if _child_is_exiting(outside.pid):
                    cgroups.thaw(outside.pid)


def _child_is_exiting(pid: int) -> bool:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return any(not Path(f"/proc/{child}/cmdline").read_bytes() for child in children)


@contextlib.contextmanager
def isolated() -> Iterator[list[str]]:
    """The prefix that runs one command so. It must end before the block does."""
    unshare = ["unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    with cgroups.new_lab() as joining:
        yield [*joining, *unshare]
