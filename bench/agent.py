"""The agent on a journal, beside `journalctl -o json`; and the agent at rest."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from tests.e2e.pipeline import Pipeline, Service, faults
from tests.lab.shell import Word, wait_for

from . import inputs, metrics
from .settings import BenchError, Row, Settings
from .usage import Memory, bytes_written, cpu_seconds, finish, forget_peak

FEW_NAMES = 20
MOST_MEMORY = 30
# By then the agent has unmapped the code that started it.
STARTUP_SECONDS = 22
# A first start reads only the last 30 minutes.
REUSE_SECONDS = 25 * 60


@dataclass(frozen=True)
class Reading:
    cpu: float
    memory: Memory
    faults: int


def journal(settings: Settings, kind: str, size: int) -> Path:
    """`size` entries, of which the last shows that a reader has reached the end."""
    for folder in settings.work.glob(f"{kind}-{size}-*.ready"):
        if time.time() - folder.stat().st_mtime < REUSE_SECONDS:
            return folder
    entries = inputs.lab_entries(settings)
    messages = {
        "healthy": inputs.healthy(entries),
        "calm": inputs.calm(entries),
        "storm": inputs.storm(entries, FEW_NAMES),
        "flood": inputs.storm(entries, None),
    }[kind]
    last = ({"SYSLOG_IDENTIFIER": "kubelet"}, faults("end", [1]).strip())
    folder = settings.work / f"{kind}-{size}-{time.time():.0f}"
    inputs.write_journal(folder, chain(islice(messages, size - 1), [last]))
    return folder.rename(folder.with_suffix(".ready"))


def uncache(binary: Path) -> None:
    """As after a boot. A file that was just written is cached, and so mapped, in larger pieces."""
    with binary.open("rb") as program:
        os.fsync(program.fileno())
        os.posix_fadvise(program.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def start(pipeline: Pipeline, followed: Path | None, *flags: Word) -> Service:
    agent = pipeline.agent(
        "node-1", "--metrics", metrics.AGENT, *flags, journal=followed, ebpf=True
    )
    tracing = 'source_healthy{source="ebpf"}'
    wait_for("the agent to trace connects", lambda: metrics.of_agent()[tracing], 90)
    return agent


def follow(
    settings: Settings, kind: str, size: int, *flags: Word, has_collector: bool = True
) -> Reading:
    """What it costs a running agent when a journal's files appear in its folder."""
    files = journal(settings, kind, size)
    uncache(settings.binary)
    with settings.pipeline() as pipeline:
        if has_collector:
            pipeline.collector(*flags)
        followed = pipeline.directory / "journal"
        followed.mkdir()
        pid = start(pipeline, followed, *flags).process.pid
        time.sleep(STARTUP_SECONDS)
        forget_peak(pid)
        before = cpu_seconds(pid)
        for file in sorted(files.iterdir(), key=lambda file: file.stat().st_mtime):
            (followed / file.name).hardlink_to(file)

        def is_done() -> bool:
            time.sleep(1)
            if kind in ("healthy", "calm"):
                return "end" in pipeline.counts()
            now = metrics.of_agent()
            return now[metrics.FAULTS] >= size and not (has_collector and now["spool_bytes"])

        wait_for("the agent to read every entry", is_done, 600)
        return Reading(
            cpu_seconds(pid) - before, Memory.of(pid), metrics.of_agent()[metrics.FAULTS]
        )


def beside_journalctl(settings: Settings, kind: str, work: str, goal: int) -> Iterator[Row]:
    size = settings.entries
    ours = follow(settings, kind, size)
    files = journal(settings, kind, size)
    peer = finish("journalctl", f"--directory={files}", "--output=json", quiet=True)
    rate, ratio = size / ours.cpu, peer.cpu / ours.cpu
    yield Row(
        f"agent, {work} ({ours.faults / size:.0%} of entries are faults)",
        f"{rate:,.0f} entries a CPU-second; journalctl {size / peer.cpu:,.0f}; {ratio:.1f}×",
        f"{goal}×",
        ratio >= goal,
    )
    yield memory_row(work, ours.memory)


def memory_row(work: str, memory: Memory) -> Row:
    measured = f"peak {memory.peak:.1f} MB; at the end {memory}"
    return Row(f"agent's memory, {work}", measured, f"{MOST_MEMORY} MB", memory.peak <= MOST_MEMORY)


def healthy(settings: Settings) -> Iterator[Row]:
    """The agent on a healthy journal, beside journalctl."""
    yield from beside_journalctl(settings, "healthy", "healthy journal", goal=20)


def calm(settings: Settings) -> Iterator[Row]:
    """The same, without the journal's warnings and errors."""
    yield from beside_journalctl(settings, "calm", "journal with no warnings or errors", goal=20)


def storm(settings: Settings) -> Iterator[Row]:
    """The agent when every line is a fault, beside journalctl, and with the collector away."""
    yield from beside_journalctl(settings, "storm", f"storm about {FEW_NAMES} names", goal=5)
    yield from beside_journalctl(settings, "flood", "storm of ever new names", goal=5)
    away = follow(settings, "flood", settings.entries, has_collector=False)
    yield memory_row("storm of ever new names, collector away", away.memory)


def idle(settings: Settings) -> Iterator[Row]:
    """A connected agent on a real journald to which nothing logs."""
    uncache(settings.binary)
    with settings.pipeline() as pipeline:
        pipeline.collector()
        pid = start(pipeline, pipeline.machine().journal_dir).process.pid
        time.sleep(STARTUP_SECONDS)
        cpu, written = cpu_seconds(pid), bytes_written(pid)
        time.sleep(settings.seconds)
        share = (cpu_seconds(pid) - cpu) / settings.seconds
        written, memory = bytes_written(pid) - written, Memory.of(pid)
        if (state := pipeline.node("node-1")["state"]) != "current":
            raise BenchError(f"the agent was {state}, not idle")
    yield Row("agent's memory, idle, no state", str(memory))
    is_met = memory.peak <= MOST_MEMORY
    yield Row("agent's memory, starting", f"{memory.peak:.1f} MB", f"{MOST_MEMORY} MB", is_met)
    yield Row("agent's CPU, idle, no state", f"{share:.3%} of a core")
    measured = f"{written:,} bytes in {settings.seconds} s"
    cursors = 2 * 4096 * (1 + settings.seconds // 60)
    yield Row("agent's disk writes, idle", measured, "a cursor a minute", written <= cursors)
