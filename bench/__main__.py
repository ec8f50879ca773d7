"""Measures firstfault beside its peers, and prints a Markdown table. Run it as root."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.lab.shell import LabError

from . import (
    agent,
    collector,
    diagnose,
    engine,
    growth,
    kernel,
    limits,
    node,
    packets,
    probes,
    soak,
)
from .settings import REPOSITORY, BenchError, Row, Settings

BENCHMARKS: dict[str, Callable[[Settings], Iterator[Row]]] = {
    "healthy": agent.healthy,
    "calm": agent.calm,
    "storm": agent.storm,
    "idle": agent.idle,
    "node": node.idle,
    "text": diagnose.text,
    "paste": diagnose.paste,
    "limits": limits.limits,
    "kernel": kernel.kernel,
    "packets": packets.packets,
    "probes": probes.probes,
    "collector": collector.collector,
    "crowd": collector.crowd,
    "engine": engine.engine,
    "growth": growth.growth,
    "fleet": growth.fleet,
    "soak": soak.soak,
}
SIZES = {
    "entries": (200_000, "entries in a journal"),
    "megabytes": (1000, "text for diagnose, and the length of the longest line"),
    "connects": (20_000, "connects in each round of `kernel`"),
    "agents": (5000, "agents that load the collector"),
    "crowd": (19_000, "agents in `crowd`; each takes an open file"),
    "signals": (100_000, "signals a second, from all of them"),
    "history": (1_000_000, "resolved incidents in the collector's store"),
    "pods": (500, "pods on the node of `node`"),
    "seconds": (60, "how long `idle`, `node`, `probes`, `collector` and `crowd` are watched"),
    "minutes": (30, "how long `soak` lasts"),
}


def arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:10} {run.__doc__}" for name, run in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=f"{__doc__}\n\n{listing}",
        epilog="Exits 1 if a goal is missed, and 2 if something could not be measured.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    release = REPOSITORY / "target/release"
    binary = os.environ.get("FIRSTFAULT_BIN", release / "firstfault")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="default: all")
    add(
        "--binary", type=_path, default=str(binary), help="default: $FIRSTFAULT_BIN, or the release"
    )
    add("--load", type=_path, default=release / "examples/load", help="the load generator")
    add("--lab", type=_path, help="a healthy scenario's folder, from `tests.lab --keep`")
    add("--work", type=_path, help="a folder in which to keep the inputs for the next run")
    for name, (default, meaning) in SIZES.items():
        add(f"--{name}", type=int, default=default, metavar="N", help=f"{meaning} ({default:,})")
    given = parser.parse_args()
    if unknown := set(given.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {min(unknown)}; see --help")
    if not given.binary.is_file():
        parser.error(f"{given.binary} is missing; run `scripts/build`")
    return given


def _path(text: str) -> Path:
    return Path(text).resolve()


def main() -> int:
    given = vars(arguments())
    names = given.pop("names") or list(BENCHMARKS)
    status = 0
    print("| work | measured | goal | |\n|---|---|---|---|")
    # Not /tmp, which may be memory: the agent and the collector must write to a disk.
    with TemporaryDirectory(dir="/var/tmp") as scratch:
        settings = Settings(**{**given, "work": given["work"] or Path(scratch)})
        settings.work.mkdir(parents=True, exist_ok=True)
        for name in names:
            try:
                for row in BENCHMARKS[name](settings):
                    print(row, flush=True)
                    status = max(status, int(not row.is_met))
            except (BenchError, LabError, OSError) as error:
                print(f"{name}: {error}", file=sys.stderr)
                status = 2
    return status


if __name__ == "__main__":
    sys.exit(main())
