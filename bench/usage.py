"""CPU time and memory, by the kernel's own accounting."""

import ctypes
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile

from tests.lab.shell import Word

from .settings import BenchError

MB = 1_000_000


@dataclass(frozen=True)
class Finished:
    status: int
    cpu: float
    wall: float
    output: str
    errors: str


def finish(*command: Word, allow: tuple[int, ...] | None = (0,), quiet: bool = False) -> Finished:
    """Runs a command to its end. With `quiet`, its output goes to /dev/null."""
    words = [str(word) for word in command]
    with TemporaryFile("w+", errors="replace") as out, TemporaryFile("w+", errors="replace") as err:
        started = time.perf_counter()
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL if quiet else out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = status = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        done = Finished(status, usage.ru_utime + usage.ru_stime, wall, out.read(), err.read())
    if allow and status not in allow:
        raise BenchError(f"`{' '.join(words)}` exited {status}: {done.errors.strip()}")
    return done


def finish_with_peak(
    *command: Word, allow: tuple[int, ...] | None = (0,)
) -> tuple[Finished, float]:
    """Also gives peak resident MB. A child of ours would inherit our peak, so GNU time runs it."""
    with NamedTemporaryFile("r") as report:
        done = finish("time", "--format=%M", f"--output={report.name}", *command, allow=allow)
        return done, int(report.read().split()[-1]) * 1024 / MB


def cpu_seconds(pid: int) -> float:
    """User and system time so far, of all threads, to the nanosecond."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise BenchError(f"process {pid} has ended")
    return time.clock_gettime(clock.value)


@dataclass(frozen=True)
class Memory:
    """In MB. What is resident and not `own` is mapped from files: the program and its libraries."""

    resident: float
    own: float
    peak: float

    @staticmethod
    def of(pid: int) -> "Memory":
        status = _numbers(pid, "status")
        return Memory(*(status[key] * 1024 / MB for key in ("VmRSS", "RssAnon", "VmHWM")))

    def __str__(self) -> str:
        return f"{self.resident:.1f} MB ({self.own:.1f} MB of it anonymous)"


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def bytes_written(pid: int) -> int:
    """To block devices, in whole pages."""
    return _numbers(pid, "io")["write_bytes"]


def _numbers(pid: int, name: str) -> dict[str, int]:
    rows = (line.split() for line in Path(f"/proc/{pid}/{name}").read_text().splitlines())
    return {row[0].rstrip(":"): int(row[1]) for row in rows if row[1:] and row[1].isdigit()}
