"""Runs one scenario on a fresh cluster. This is PID 1 of the lab's namespaces."""

import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from . import keep, loglines, verdict
from .api import Json
from .cgroups import raise_priority
from .lab import Lab
from .readiness import FirstNotReady
from .result import Result, Row
from .scenario import Expect, Scenario, Step
from .scenarios import SCENARIOS
from .shell import eventually, wait_for
from .syns import FirstSyn

# From the first broken connect. A state is pending as soon after it is injected.
PENDING_WITHIN, NOTIFIED_WITHIN = 10, 45
# Longer than any hold time: by then a pending incident has opened or been withdrawn.
LONGEST_HOLD = 200


class Trial:
    def __init__(self, scenario: Scenario, lab: Lab) -> None:
        self.scenario, self.lab = scenario, lab
        self.result = Result(scenario.name, lab.failures, notes=lab.notes, watch=lab.watch)
        self._found: dict[int, Json] = {}
        self._syns: dict[int, FirstSyn] = {}
        self._not_ready: FirstNotReady | None = None

    def run(self) -> None:
        self.prepare()
        for index, expect in enumerate(self.scenario.expect):
            if expect.connects:
                self._syns[index] = FirstSyn(self.lab.cluster.nodes, expect.connects)
        if any(expect.is_state for expect in self.scenario.expect):
            self._not_ready = FirstNotReady(self.lab.cluster.api)
        self.result.injected_at = injected_at = time.time()
        faults = ExitStack()
        for fault in self.scenario.inject:
            faults.enter_context(fault(self.lab))
        self._do(self.scenario.then)
        self.result.injection_done_at = time.time()
        self._expect_open()
        self.result.healed_at = healed_at = time.time()
        faults.close()
        self.result.healing_done_at = time.time()
        self._expect_resolved()
        self.result.ended_at = time.time()
        self.result.listings = list(self.lab.listings)
        self.result.collector_down = self.lab.product.collector_down
        self.result.first_connects = [
            self._syns[index].time() if index in self._syns else None
            for index in range(len(self.scenario.expect))
        ]
        self._judge(healed_at)
        self._measure(injected_at, healed_at)

    def _do(self, steps: Iterable[Step]) -> None:
        for step in steps:
            step(self.lab)

    def prepare(self) -> None:
        """Boots the cluster, and takes it to where the injection would come."""
        lab = self.lab
        for number in self.scenario.agents:
            lab.product.install_agent(lab.node(number))
        self._do(self.scenario.configure)
        lab.cluster.start()
        wait_for("every agent", lambda: len(lab.product.nodes()) >= len(self.scenario.agents), 30)
        eventually(lambda: not lab.observer.in_state("pending"), 10)
        if self.scenario.job_period:
            lab.cluster.jobs.start(self.scenario.job_period)
        self._do(self.scenario.prepare)

    def _expect_open(self) -> None:
        scenario, observer = self.scenario, self.lab.observer

        def unmet() -> list[str]:
            return verdict.unmet(scenario, observer.incidents)

        if eventually(lambda: not unmet(), scenario.opens_within):
            until, lapses = time.monotonic() + scenario.stays, unmet()
            while not lapses and time.monotonic() < until:
                time.sleep(0.25)
                lapses = unmet()
            self.result.failures += [f"it was right, but then {why}" for why in lapses]
        else:
            self.result.failures += unmet()
        for index, expect in enumerate(scenario.expect):
            if incident := verdict.find(expect, observer.incidents):
                self._found[index] = incident

    def _expect_resolved(self) -> None:
        observer, ids = self.lab.observer, {it["id"] for it in self._found.values()}

        def left() -> list[Json]:
            return [it for it in observer.in_state("pending", "open") if it["id"] in ids]

        def may_yet_notify() -> list[Json]:
            return [it for it in observer.in_state("pending") if it["severity"] == "critical"]

        if not eventually(lambda: not left(), self.scenario.resolves_within):
            late = f"is not resolved {self.scenario.resolves_within:.0f} s after the healing"
            self.result.failures += [f"{incident['cause']} {late}" for incident in left()]
        # Time for the last notification, and for symptoms that outlive their cause to show.
        time.sleep(5)
        eventually(lambda: not may_yet_notify(), LONGEST_HOLD)

    def _judge(self, healed_at: float) -> None:
        expected = [(self.scenario.expect[index], it) for index, it in self._found.items()]
        ids, sent = {it["id"] for _, it in expected}, self.lab.product.sink.received
        self.result.failures += verdict.strays(self.scenario, ids, self.lab.observer.history)
        self.result.failures += verdict.wrong_notifications(expected, sent, healed_at)
        self.result.notifications = [notification.kind for notification in sent]
        # A dead collector or observer would otherwise pass for a quiet one.
        self.lab.product.nodes()
        if not self.lab.observer.is_alive():
            self.result.failures.append("`incidents --watch` ended")

    def _measure(self, injected_at: float, healed_at: float) -> None:
        lines = loglines.read(self.lab.cluster.nodes, injected_at)
        self.result.error_lines = loglines.count_errors(lines, healed_at)
        for index, incident in self._found.items():
            expect = self.scenario.expect[index]
            pending = self._first(incident, injected_at, expect.has_cause)
            opened = self._first(incident, injected_at, lambda it: it["state"] == "open")
            resolved = self._first(incident, healed_at, lambda it: it["state"] == "resolved")
            sent = self.lab.product.sink.of_kind("opened")
            notified = next((it.time for it in sent if it.incident["id"] == incident["id"]), None)
            connect = self.result.first_connects[index]
            row = Row(
                *(incident["cause"], incident["nodes"], incident["severity"]),
                pending=_between(injected_at, pending),
                opened=_between(injected_at, opened),
                logged=_between(injected_at, loglines.first_match(lines, expect.logged)),
                connect_to_pending=_between(connect, pending),
                connect_to_notified=_between(connect, notified),
                resolved=_between(healed_at, resolved),
            )
            if expect.is_state and self._not_ready:
                row.state_to_pending = _between(self.result.injection_done_at, pending)
                row.not_ready = _between(injected_at, self._not_ready.time)
                self.result.failures += _behind_kubernetes(row, _between(injected_at, notified))
            self.result.rows.append(row)
            self.result.failures += _too_slow(expect, row)

    def _first(self, incident: Json, since: float, holds: Callable[[Json], bool]) -> float | None:
        own = (it for it in self.lab.observer.history if it.incident["id"] == incident["id"])
        return next((it.time for it in own if it.time >= since and holds(it.incident)), None)


def _between(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else round(end - start, 1)


def _too_slow(expect: Expect, row: Row) -> list[str]:
    if expect.connects and row.connect_to_pending is None:
        return [f"no connect matched `{expect.connects}`"]
    bounds = {
        "pending": (row.connect_to_pending, PENDING_WITHIN),
        "notified": (row.connect_to_notified, NOTIFIED_WITHIN),
    }
    return [
        f"{row.cause} was {state} {took} s after the first connect, not within {bound} s"
        for state, (took, bound) in bounds.items()
        if took is not None and took > bound
    ]


def _behind_kubernetes(row: Row, notified: float | None) -> list[str]:
    failures = []
    if (took := row.state_to_pending) is not None and took > PENDING_WITHIN:
        failures.append(f"{row.cause} was pending after {took} s, not within {PENDING_WITHIN} s")
    if notified is not None and row.not_ready is not None and notified > row.not_ready:
        failures.append(f"{row.cause} was notified at {notified} s, after a node was NotReady")
    return failures


def main(name: str, binary: Path, directory: Path) -> None:
    if os.getpid() != 1:
        sys.exit("lab: run `python3 -m tests.lab`; this module is for its use alone")
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))
    # A cluster that is starved of CPU has faults of its own, which no scenario expects.
    raise_priority()
    scenario = SCENARIOS[name]
    trial = Trial(scenario, Lab(binary, scenario.layout))
    try:
        trial.run()
    except Exception as error:
        (directory / "traceback.txt").write_text(traceback.format_exc())
        trial.result.failures.append(f"the lab broke: {error}")
    trial.result.save(directory)
    keep.save(trial.lab, trial.result, directory)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
