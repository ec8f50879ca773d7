"""The agent's long timeouts, waited out with the real binary. They take 7 idle minutes.

So this runs only when named: `pytest tests/e2e/long_waits.py`. The agent's own tests cover the
same with a clock that skips.
"""

import os
import signal

from tests.lab.shell import wait_for


def test_a_stalled_journald_makes_the_node_blind_until_it_goes_on(pipeline):
    machine = pipeline.machine()
    pipeline.collector()
    root = f"--host-root=/proc/{machine.journald_pid}/root"
    data = f"--data-dir={pipeline.data_dir('a')}"
    pipeline.start("a", "agent", "--node=a", data, root, "--no-probes", "--no-ebpf", "--no-state")
    pipeline.wait_for_state("a", "current")
    os.kill(machine.journald_pid, signal.SIGSTOP)
    wait_for("blindness", lambda: pipeline.node("a")["state"] == "blind", 400)
    assert "journald writes nothing" in pipeline.source("a", "journal")["detail"]
    os.kill(machine.journald_pid, signal.SIGCONT)
    pipeline.wait_for_state("a", "current")


def test_an_agent_returns_to_its_first_collector(pipeline):
    pipeline.collector(port=7421)
    pipeline.agent("a", *(f"--collector=http://127.0.0.1:{port}" for port in (7411, 7421)))
    pipeline.log("a", "away", range(10))
    pipeline.expect({"away": 10}, port=7421)
    pipeline.collector()
    pipeline.wait_for_state("a", "current")
    pipeline.log("a", "back", range(10))
    pipeline.expect({"back": 10})
    assert pipeline.counts(port=7421) == {"away": 10}
