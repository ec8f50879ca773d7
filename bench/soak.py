"""A long storm of ever new names, through a real journald, an agent and a collector."""

import time
from collections.abc import Iterator

from tests.lab.shell import eventually

from . import agent, metrics
from .faults import fault
from .settings import Row, Settings
from .usage import Memory, cpu_seconds

LINES_A_SECOND = 200
SECONDS_A_SAMPLE = 5
JOURNALD = "RateLimitIntervalSec=0\nSystemMaxUse=128M\nSystemMaxFileSize=16M"


def soak(settings: Settings) -> Iterator[Row]:
    """Whether the memory of agent and collector stays flat in a long storm."""
    seconds = 60 * settings.minutes
    with settings.pipeline() as pipeline:
        machine = pipeline.machine(JOURNALD)
        pids = {"collector": pipeline.collector().process.pid}
        pids["agent"] = agent.start(pipeline, machine.journal_dir).process.pid
        samples: dict[str, list[float]] = {name: [] for name in pids}
        began = time.monotonic()
        for second in range(seconds):
            numbers = range(second * LINES_A_SECOND, (second + 1) * LINES_A_SECOND)
            lines = "".join(f"{fault(number)}\n" for number in numbers)
            machine.run("systemd-cat", "--identifier=kubelet", stdin=lines)
            time.sleep(max(0, began + second + 1 - time.monotonic()))
            if second % SECONDS_A_SAMPLE == 0:
                for name, pid in pids.items():
                    samples[name].append(Memory.of(pid).resident)

        logged = seconds * LINES_A_SECOND
        is_met = eventually(lambda: metrics.of_agent()[metrics.FAULTS] == logged, 30)
        measured = f"{metrics.of_agent()[metrics.FAULTS]:,} of {logged:,} recognised"
        yield Row(f"a storm of {settings.minutes} minutes", measured, "all", is_met)
        for name, pid in pids.items():
            yield flatness(name, samples[name], cpu_seconds(pid) / seconds)


def flatness(name: str, samples: list[float], share: float) -> Row:
    third = len(samples) // 3
    first, middle, last = (max(samples[n * third : (n + 1) * third]) for n in range(3))
    measured = (
        f"at most {first:.1f}, {middle:.1f} and {last:.1f} MB in its thirds; {share:.1%} of a core"
    )
    return Row(f"{name}'s memory in that storm", measured, "flat", last <= 1.1 * first)
