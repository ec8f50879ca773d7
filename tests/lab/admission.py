"""Starts the labs that run side by side one at a time, since booting is what takes CPU."""

import threading
import time
from pathlib import Path

from .shell import eventually

# In seconds. A lab sets up its nodes for a while before they take CPU.
SPACING, SAMPLE = 12, 3
# A machine that is busy with other work may never have room.
PATIENCE = 90
# The share of all CPUs that must be idle.
ROOM = 0.4


class Admission:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next = time.monotonic()

    def wait(self) -> None:
        """Until the last lab has had time to boot, and the machine has room for another."""
        with self._lock:
            time.sleep(max(0, self._next - time.monotonic()))
            eventually(lambda: _idle_share() >= ROOM, PATIENCE)
            self._next = time.monotonic() + SPACING


def _idle_share() -> float:
    idle_before, all_before = _ticks()
    time.sleep(SAMPLE)
    idle_after, all_after = _ticks()
    return (idle_after - idle_before) / (all_after - all_before)


def _ticks() -> tuple[int, int]:
    """Idle, and in all. The columns after the eighth count a part of the first two again."""
    ticks = [int(it) for it in Path("/proc/stat").read_text().split()[1:9]]
    idle, waiting_for_io = ticks[3:5]
    return idle + waiting_for_io, sum(ticks)
