"""The engine alone, among thousands of live faults."""

import json
import statistics
from collections.abc import Iterator

from tests.lab.shell import run

from .settings import BenchError, Row, Settings

FAULTS = 30_000
# Each shape of fault, and its arguments.
SHAPES = (("separate", ()), ("that one symptom links", ("linked",)))
RUNS = 3
MOST_GROWTH = 12
MOST_MILLISECONDS = 10


def measure(settings: Settings, faults: int, *shape: str) -> dict[str, float]:
    """The median of each figure, over a few runs."""
    program = settings.load.with_name("faults")
    if not program.is_file():
        raise BenchError("run `cargo build --release -p firstfault-engine --example faults`")
    runs = [json.loads(run(program, faults, *shape)) for _ in range(RUNS)]
    figures = {name: float(statistics.median(it[name] for it in runs)) for name in runs[0]}
    if figures["open"] != faults:
        raise BenchError(f"{figures['open']} of {faults} faults opened")
    return figures


def engine(settings: Settings) -> Iterator[Row]:
    """Ten times the live faults, and one new observation among them."""
    for name, shape in SHAPES:
        small, large = (measure(settings, FAULTS // n, *shape) for n in (10, 1))
        growth = large["cores"] / small["cores"]
        measured = f"{small['cores']:.3f} to {large['cores']:.3f} cores; {growth:.1f}×"
        work = f"{FAULTS // 10:,} to {FAULTS:,} live faults, {name}"
        yield Row(work, measured, f"{MOST_GROWTH}×", growth <= MOST_GROWTH)
        delay = f"median {large['median_ms']:.1f} ms, slowest {large['slowest_ms']:.1f} ms"
        is_met = large["slowest_ms"] < MOST_MILLISECONDS
        yield Row("one new observation among them", delay, f"{MOST_MILLISECONDS} ms", is_met)
