"""`diagnose` on a great deal of text, beside ripgrep; and on a paste."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from . import inputs
from .settings import REPOSITORY, BenchError, Row, Settings
from .usage import MB, Finished, finish, finish_with_peak

FAILURE = REPOSITORY / "samples/sandbox-image.log"
PASTE_RUNS = 21
TEXT_RUNS = 3


def haystack(settings: Settings, megabytes: int) -> Path:
    """Healthy text, with one failure half way through."""
    path = settings.work / f"text-{megabytes}.log"
    if not path.exists():
        rounds = inputs.rounds(inputs.as_text(inputs.lab_entries(settings)))
        with path.with_suffix(".draft").open("wb") as file:
            for end, after in ((megabytes * MB // 2, FAILURE.read_bytes()), (megabytes * MB, b"")):
                while file.tell() < end:
                    file.write(next(rounds).encode())
                file.write(after)
        path.with_suffix(".draft").rename(path)
    return path


def read(settings: Settings, path: Path) -> tuple[Finished, float]:
    return finish_with_peak(settings.binary, "diagnose", "--format=json", path, allow=(0, 1))


def _findings(done: Finished) -> list[tuple[str, str]]:
    return [(it["cause"], it["subject"]) for it in json.loads(done.output)["incidents"]]


def text(settings: Settings) -> Iterator[Row]:
    """`diagnose` on healthy text with a failure buried in it, beside ripgrep."""
    path = haystack(settings, settings.megabytes)
    literals = settings.work / "literals.txt"
    literals.write_text(finish(settings.binary, "explain", "--literals").output)
    ripgrep = ("rg", "--no-config", "-j1", "-c", "-F", "-f", literals, path)
    # In turns, and the cheapest of each, since a busy machine only ever adds.
    turns = [(read(settings, path), finish(*ripgrep)) for _ in range(TEXT_RUNS)]
    ours, peak = min((turn[0] for turn in turns), key=lambda run: run[0].cpu)
    exact = min((turn[1] for turn in turns), key=lambda run: run.cpu)
    size, ratio = f"{path.stat().st_size / MB:,.0f} MB", ours.cpu / exact.cpu
    yield Row(
        f"`diagnose`, {size} of text",
        f"{ours.cpu:.2f} CPU-s; rg {exact.cpu:.2f} ({int(exact.output):,} lines); {ratio:.1f}×",
        "3×",
        ratio <= 3,
    )
    buried, found = _findings(read(settings, FAILURE)[0])[0], _findings(ours)
    place = (
        f"incident {found.index(buried) + 1} of {len(found)}" if buried in found else "not found"
    )
    is_met = buried in found and peak < 100
    yield Row(
        f"a failure buried in {size}", f"{place}; peak {peak:.0f} MB", "found, 100 MB", is_met
    )


def paste(settings: Settings) -> Iterator[Row]:
    """`diagnose` on each of the samples, from start to exit."""
    samples = sorted((REPOSITORY / "samples").glob("*.log"))
    if not samples:
        raise BenchError("samples/ holds no log")
    for sample in samples:
        runs = [
            finish(settings.binary, "diagnose", sample, allow=(0, 1)) for _ in range(PASTE_RUNS)
        ]
        cpu = 1000 * statistics.median(run.cpu for run in runs)
        wall = 1000 * min(run.wall for run in runs)
        measured = f"median {cpu:.1f} ms of CPU; at best {wall:.1f} ms on the clock"
        yield Row(f"`diagnose samples/{sample.name}`", measured, "20 ms", cpu <= 20)
