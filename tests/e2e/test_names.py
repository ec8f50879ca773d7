"""One agent at a time speaks for a node, and the right one gets its name back by itself."""

import shutil
import urllib.request

import pytest

from tests.e2e.pipeline import append, faults
from tests.lab.shell import put, run

REFUSED = "another agent is reporting as the node a"


def second_machine(pipeline, group):
    """Another machine that calls itself `a`, and has logged three faults of `group`."""
    root = pipeline.directory / "second"
    put(root / "etc/machine-id", "2" * 32)
    put(root / "log.txt", faults(group, range(3)))
    return pipeline.start(
        "second",
        *("agent", "--node=a", f"--data-dir={pipeline.data_dir('second')}", f"--host-root={root}"),
        *(f"--log-file={root / 'log.txt'}", f"--rules={pipeline.rules}"),
        *("--no-probes", "--no-ebpf", "--no-state"),
    )


def first_machine(pipeline):
    root = pipeline.directory / "first"
    put(root / "etc/machine-id", "1" * 32)
    agent = pipeline.agent("a", f"--host-root={root}", "--no-state")
    pipeline.log("a", "first", [0])
    pipeline.expect({"first": 1})
    return agent


def fetch(path):
    with urllib.request.urlopen(f"http://127.0.0.1:7412{path}") as response:
        return response.read().decode()


@pytest.mark.parametrize("is_clone", [False, True])
def test_a_second_machine_is_refused_and_shown(pipeline, is_clone):
    collector = pipeline.collector()
    first_machine(pipeline)
    if is_clone:
        shutil.copytree(pipeline.data_dir("a"), pipeline.data_dir("second"))
    second = second_machine(pipeline, "second")
    second.wait_to_say(REFUSED)
    second.stop()

    pipeline.log("a", "later", [0])
    pipeline.expect({"first": 1, "later": 1})
    assert pipeline.node("a")["state"] != "stopped"
    assert pipeline.node("a")["refused_agents"][0]["attempts"] >= 1
    assert "another agent with this name" in run(pipeline.binary, "nodes")
    assert "another agent with this name" in fetch("/nodes")
    assert "\nfirstfault_collector_name_conflicts_total 0" not in fetch("/metrics")
    assert "\nfirstfault_collector_name_conflicts_total " in fetch("/metrics")
    collector.wait_to_say("refused a second agent")


def test_the_name_passes_on_when_its_agent_dies_and_comes_back_when_it_returns(pipeline):
    pipeline.collector()
    first = first_machine(pipeline)
    second = second_machine(pipeline, "second")
    second.wait_to_say(REFUSED)
    # Only the spool has its lines now.
    pipeline.wait_for(
        "the spool",
        lambda: b"of second" in (pipeline.data_dir("second") / "spool/events").read_bytes(),
    )
    (pipeline.directory / "second/log.txt").write_text("")
    first.kill()
    pipeline.expect({"first": 1, "second": 3})
    assert pipeline.node("a")["refused_agents"] == []

    first.start()
    pipeline.wait_for("the takeover", lambda: pipeline.node("a")["refused_agents"])
    append(pipeline.directory / "second/log.txt", faults("displaced", [0]))
    pipeline.log("a", "back", [0])
    pipeline.expect({"first": 1, "second": 3, "back": 1})


def test_doctor_beside_a_running_agent_is_no_conflict(pipeline):
    pipeline.collector()
    first_machine(pipeline)
    said = run(pipeline.binary, "doctor", "--node=a", "--no-ebpf", check=False)
    assert "lets a report to the cluster default, unless another agent" in " ".join(said.split())
    assert pipeline.node("a")["refused_agents"] == []
