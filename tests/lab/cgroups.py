"""The lab's cgroups, on a host with hybrid cgroups or with v2.

A lab has a group that holds no process, since v2 would then give its children no controllers.
In it are a group for the lab's own programs, and one for each node.
"""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from .shell import LabError, eventually

ROOT = Path("/sys/fs/cgroup")
# A busy machine then gives a lab its CPU first. By file, for v1 and v2.
HIGH_PRIORITY = {"cpu.shares": 65536, "cpu.weight": 6400}


def is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


@contextlib.contextmanager
def new_lab() -> Iterator[list[str]]:
    """The prefix that runs a command in a new lab's groups. It must end before the block does."""
    name = f"firstfault-lab-{uuid.uuid4().hex[:8]}"
    # In v2, only the root may both hold processes and pass its controllers on.
    groups = [parent / name for parent in ([ROOT] if is_v2() else _own())]
    try:
        for group in groups:
            _make(group)
        yield _joining([group / "main" for group in groups])
    finally:
        eventually(lambda: all([_remove(group) for group in groups]), 20)


def new_node(name: str) -> list[str]:
    """The prefix that runs a command in this node's groups, made anew. Call it inside a lab."""
    groups = [own.with_name(name) for own in _own()]
    for group in groups:
        _remove(group)
    return _joining(groups)


def raise_priority() -> None:
    """Of the lab that this process is in."""
    for own in _own():
        for name, value in HIGH_PRIORITY.items():
            if (file := own.parent / name).exists():
                file.write_text(str(value))


def thaw(pid: int) -> None:
    """Every group of the lab that `pid` is in. Only v1 has these files."""
    for own in _own(pid):
        for state in own.parent.rglob("freezer.state"):
            state.write_text("THAWED")


def _own(pid: int | str = "self") -> list[Path]:
    """A process's group in each hierarchy."""
    rows = (line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    unified = "" if is_v2() else "unified"
    return [
        ROOT / (controller.removeprefix("name=") or unified) / path.lstrip("/")
        for _, controller, path in rows
    ]


def _make(group: Path) -> None:
    if is_v2():
        controllers = (group.parent / "cgroup.controllers").read_text().split()
        enabled = " ".join(f"+{name}" for name in controllers)
        try:
            (group.parent / "cgroup.subtree_control").write_text(enabled)
        except OSError as error:
            hint = "in a container, use --privileged --cgroupns=host"
            raise LabError(f"cannot make cgroups in {group.parent}: {error}; {hint}") from error
    group.mkdir(exist_ok=True)
    if "cpuset" in group.parts:
        for name in ("cpuset.cpus", "cpuset.mems"):
            (group / name).write_text((group.parent / name).read_text())


def _joining(groups: list[Path]) -> list[str]:
    for group in groups:
        _make(group)
    script = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"'
    return ["sh", "-ec", script, "sh", *map(str, groups), "--"]


def _remove(group: Path) -> bool:
    for path, _, _ in os.walk(group, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(path)
    return not group.exists()
