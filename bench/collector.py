"""The collector under the load generator, `collector/examples/load`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from .settings import BenchError, Row, Settings
from .usage import finish

NUMBER = r"([\d.]+)"
REPORT = re.compile(
    rf"Idle:.*?collector: {NUMBER} cores.*?Outage:.*?acknowledged: {NUMBER} signals.*?"
    rf"every node after {NUMBER} s.*?history: median {NUMBER} ms, p99 {NUMBER} ms.*?"
    rf"collector: {NUMBER} cores, {NUMBER} MB.*?this program: {NUMBER} cores.*?counted once",
    re.DOTALL,
)


@dataclass(frozen=True)
class Load:
    """The generator's figures, in the order of its report."""

    idle_cores: float
    signals: float
    seconds_to_incident: float
    listing_median: float
    listing_p99: float
    cores: float
    peak: float
    generator_cores: float


@cache
def load(settings: Settings, fraction: int = 1) -> Load:
    """A run with 1/`fraction` of the agents and of the history."""
    if not settings.load.is_file():
        cure = "run `cargo build --release -p firstfault-collector --example load`"
        raise BenchError(f"{settings.load} is missing; {cure}")
    with settings.pipeline() as pipeline:
        report = finish(
            *("env", f"TMPDIR={pipeline.directory}", settings.load, "--binary", settings.binary),
            *("--agents", settings.agents // fraction, "--history", settings.history // fraction),
            *("--signals", settings.signals // settings.agents, "--seconds", settings.seconds // 2),
        ).output
    if not (found := REPORT.search(report)):
        raise BenchError(f"cannot read the load generator's report:\n{report}")
    return Load(*map(float, found.groups()))


def collector(settings: Settings) -> Iterator[Row]:
    """The collector with SQLite, in a registry outage on every agent."""
    it, agents = load(settings), f"{settings.agents:,} agents"
    yield Row(f"collector, {agents} idle", f"{it.idle_cores:.2f} cores")
    yield Row(
        f"collector, {agents} offering {settings.signals:,} signals a second",
        f"{it.signals:,.0f} a second on {it.cores:.2f} cores ({it.signals / it.cores:,.0f} a "
        f"CPU-second), each counted once; the generator took {it.generator_cores:.2f} cores",
        "all",
        # Each agent begins at a random moment of the first second.
        it.signals >= 0.95 * settings.signals,
    )
    yield Row("collector's memory", f"peak {it.peak:.0f} MB", "500 MB", it.peak < 500)
    seconds = it.seconds_to_incident
    yield Row(f"one incident names all {agents}", f"after {seconds:.1f} s", "5 s", seconds <= 5)
    yield Row(
        f"`incidents`, with {settings.history:,} in history, under that load",
        f"median {it.listing_median:.1f} ms, p99 {it.listing_p99:.1f} ms",
        "p99 50 ms",
        it.listing_p99 < 50,
    )


def crowd(settings: Settings) -> Iterator[Row]:
    """The collector with many more agents, each of which sends one signal a second."""
    it = load(replace(settings, agents=settings.crowd, signals=settings.crowd, history=0))
    agents, seconds = f"{settings.crowd:,} agents", it.seconds_to_incident
    yield Row(f"collector, {agents} idle", f"{it.idle_cores:.2f} cores")
    yield Row(
        f"collector, {agents} in an outage",
        f"{it.signals:,.0f} signals a second on {it.cores:.2f} cores",
    )
    yield Row(f"collector's memory, {agents}", f"peak {it.peak:.0f} MB", "800 MB", it.peak < 800)
    yield Row(f"one incident names all {agents}", f"after {seconds:.1f} s", "5 s", seconds <= 5)
