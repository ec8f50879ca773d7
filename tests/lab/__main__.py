"""Injects faults into real Kubernetes clusters, and checks what firstfault makes of them."""

import argparse
import fnmatch
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import cache, isolation, recording, report
from .admission import Admission
from .result import Result
from .scenario import Scenario
from .scenarios import SCENARIOS
from .shell import LabError
from .steps import CHURN_VARIABLE


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.lab", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="scenarios, or globs of them (default: all)")
    add("--ci", action="store_true", help="only the few quick ones")
    add("--list", action="store_true", help="print their names, and run nothing")
    add("-j", "--jobs", type=int, default=1, metavar="N", help="labs side by side")
    add("--keep", type=Path, metavar="DIR", help="save every run here, not only failed ones")
    add("--report", type=Path, metavar="DIR", help="print the table of runs kept here")
    add("--record", action="store_true", help="write tests/recordings/NAME.jsonl.zst for each")
    add("--markdown", type=Path, metavar="FILE", help="write the table here too")
    add("--churn-minutes", type=float, default=20, metavar="N", help="default: 20")
    return parser.parse_args()


def chosen(names: list[str], only_ci: bool) -> list[Scenario]:
    scenarios: dict[str, Scenario] = {}
    for pattern in names or ["*"]:
        if not (matches := fnmatch.filter(SCENARIOS, pattern)):
            raise LabError(f"no scenario is called {pattern}; --list shows them")
        scenarios |= {name: SCENARIOS[name] for name in matches}
    return [scenario for scenario in scenarios.values() if scenario.in_ci or not only_ci]


def run_one(scenario: Scenario, binary: Path, directory: Path, keep: bool, record: bool) -> Result:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    began = time.monotonic()
    trial = [sys.executable, "-m", "tests.lab.trial", scenario.name, str(binary), str(directory)]
    isolation.run_isolated(trial)
    try:
        result = Result.load(directory)
    except FileNotFoundError:
        result = Result(scenario.name, failures=["the lab could not be set up"])
    if record and not result.failures:
        try:
            recording.save(scenario, directory)
        except LabError as error:
            result.failures.append(str(error))
    outcome = f"FAILED; see {directory}" if result.failures else "passed"
    lines = [f"{scenario.name} ({time.monotonic() - began:.0f} s) {outcome}", *result.failures]
    print("\n    ".join(lines), file=sys.stderr, flush=True)
    if not (keep or result.failures):
        shutil.rmtree(directory)
    return result


def run_all(scenarios: list[Scenario], jobs: int, keep: Path | None, record: bool) -> list[Result]:
    isolation.check_machine()
    binary = Path(os.environ.get("FIRSTFAULT_BIN", "target/release/firstfault")).resolve()
    if not binary.is_file():
        raise LabError(f"{binary} is missing; run `scripts/build`, or set FIRSTFAULT_BIN")
    cache.root_tree()
    for release in {scenario.layout.release for scenario in scenarios}:
        cache.programs(release)
    if any(scenario.layout.kubeadm for scenario in scenarios):
        cache.coredns()
    runs = keep.resolve() if keep else Path(tempfile.mkdtemp(prefix="firstfault-lab-"))
    admission = Admission()

    def run_in_turn(scenario: Scenario) -> Result:
        if jobs > 1:
            admission.wait()
        return run_one(scenario, binary, runs / scenario.name, bool(keep), record)

    with ThreadPoolExecutor(jobs) as pool:
        longest_first = sorted(scenarios, key=lambda it: -it.minutes)
        futures = {it.name: pool.submit(run_in_turn, it) for it in longest_first}
    if not any(runs.iterdir()):
        runs.rmdir()
    return [futures[scenario.name].result() for scenario in scenarios]


def main() -> int:
    options = arguments()
    scenarios = chosen(options.names, options.ci)
    if options.list:
        print(*(scenario.name for scenario in scenarios), sep="\n")
        return 0
    if options.report:
        kept = (options.report / scenario.name for scenario in scenarios)
        results = [Result.load(run) for run in kept if (run / "result.json").exists()]
        for result in results if options.record else ():
            recording.save(SCENARIOS[result.scenario], options.report / result.scenario)
    else:
        os.environ[CHURN_VARIABLE] = str(options.churn_minutes)
        results = run_all(scenarios, max(options.jobs, 1), options.keep, options.record)
    if not results:
        raise LabError("there is nothing to report; --list shows the scenarios")
    table = report.render(results)
    print(table, end="")
    if options.markdown:
        options.markdown.write_text(table)
    return int(any(result.failures for result in results))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        print(f"lab: {error}", file=sys.stderr)
        sys.exit(2)
