"""Agents and their collector are killed at random while numbered faults are logged.

The full size is `CRASH_KILLS=200`, with 100,000 faults. `CRASH_SEED` picks another run.
"""

import os
import random
import time

from tests.e2e.pipeline import faults
from tests.lab.sink import Sink

KILLS = int(os.environ.get("CRASH_KILLS", "30"))
SEED = int(os.environ.get("CRASH_SEED", "1"))
FAULTS_PER_KILL = 500
# Each group is an incident, so a loss in one cannot hide a repeat in another.
KILLS_PER_GROUP = 2


def test_each_fault_is_counted_once_and_each_incident_is_notified_under_one_id(pipeline):
    chance = random.Random(SEED)
    sink = Sink()
    pipeline.cleanup.callback(sink.close)
    machine = pipeline.machine("SystemMaxFileSize=1M\nRateLimitBurst=0")
    collector = pipeline.collector("--webhook", sink.url)
    agents = {
        "journal": pipeline.agent("journal", journal=machine.journal_dir),
        "file": pipeline.agent("file"),
    }
    for node in agents:
        pipeline.wait_for_state(node, "current")

    expected = {}
    for kill in range(KILLS):
        group = f"group-{kill // KILLS_PER_GROUP}"
        expected[group] = expected.get(group, 0) + FAULTS_PER_KILL
        numbers = range(kill * FAULTS_PER_KILL, (kill + 1) * FAULTS_PER_KILL)
        split = chance.randrange(FAULTS_PER_KILL)
        machine.run("systemd-cat", "-t", "kubelet", stdin=faults(group, numbers[:split]))
        if chance.random() < 0.1:
            pipeline.log_file("file").rename(f"{pipeline.log_file('file')}.{kill}")
        pipeline.log("file", group, numbers[split:])
        # From before the lines are read until after they are acknowledged.
        time.sleep(chance.uniform(0, 1.2))
        chance.choice([collector, *agents.values()]).restart()

    pipeline.expect(expected)
    machine.run("systemd-cat", "-t", "kubelet", stdin=faults("last", [0]))
    pipeline.log("file", "last", [1])
    pipeline.expect({**expected, "last": 2})
    assert [node["losses"] for node in pipeline.ask("nodes")] == [{}, {}]

    incidents = {incident["id"] for incident in pipeline.ask("incidents", "--all")}
    assert len(incidents) == len(expected) + 1

    def opened():
        return {(it.incident["id"], it.id) for it in sink.of_kind("opened")}

    pipeline.wait_for("every notification", lambda: {it for it, _ in opened()} == incidents)
    assert len(opened()) == len(incidents)
