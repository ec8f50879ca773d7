"""Holds what the collector showed and sent against what a scenario expects."""

from collections.abc import Sequence

from .api import Json
from .observer import Sighting
from .scenario import Expect, Scenario
from .sink import Notification


def describe(incident: Json) -> str:
    where = ",".join(incident["nodes"])
    return f"{incident['severity']} {incident['cause']} on {where} ({incident['title']})"


def find(expect: Expect, incidents: Sequence[Json]) -> Json | None:
    """The open incident that comes nearest."""
    candidates = [it for it in incidents if it["state"] == "open" and expect.has_cause(it)]
    return min(candidates, key=lambda it: len(expect.differences(it)), default=None)


def unmet(scenario: Scenario, incidents: Sequence[Json]) -> list[str]:
    """Why the incidents that are open now are not the expected ones."""
    failures = []
    for expect in scenario.expect:
        if incident := find(expect, incidents):
            failures += [f"{incident['cause']} {how}" for how in expect.differences(incident)]
        else:
            failures.append(f"no {expect.cause} is open")
    return failures


def strays(scenario: Scenario, expected_ids: set[str], history: Sequence[Sighting]) -> list[str]:
    """Every other incident that was ever open."""
    opened = {it.incident["id"]: it.incident for it in history if it.incident["state"] == "open"}
    return [
        f"{describe(incident)} opened too"
        for id, incident in opened.items()
        if id not in expected_ids and incident["cause"] not in scenario.tolerate
    ]


def wrong_notifications(
    expected: Sequence[tuple[Expect, Json]], received: Sequence[Notification], healed_at: float
) -> list[str]:
    """A critical incident is told of once when it opens, by its cause, and once when it is over."""
    failures = []
    for expect, incident in expected:
        told = [it for it in received if it.incident["id"] == incident["id"]]
        kinds = [it.kind for it in told if it.kind != "updated"]
        wanted = ["opened", "resolved"] if incident["severity"] == "critical" else []
        if kinds != wanted:
            failures.append(f"{incident['cause']} sent {kinds}, not {wanted}")
        if told and not expect.has_cause(told[0].incident):
            failures.append(f"{describe(told[0].incident)} was notified ahead of its cause")
        if any(it.kind == "resolved" and it.time < healed_at for it in told):
            failures.append(f"{incident['cause']} was resolved before it was healed")
    ids = {incident["id"] for _, incident in expected}
    return failures + [
        f"{describe(it.incident)} was notified"
        for it in received
        if it.incident["id"] not in ids and it.kind == "opened"
    ]
