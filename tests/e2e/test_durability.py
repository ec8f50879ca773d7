"""Nothing is lost and nothing is counted twice, whatever happens to a node or its network."""

import shutil
import signal
import socket
import subprocess
import time

import pytest

from tests.e2e.pipeline import PATIENCE, RULE, faults
from tests.lab.shell import put, run

LONG = "x" * 250


def drop(*matches):
    rules = "".join(f"{match} drop;" for match in matches)
    chain = f"chain input {{ type filter hook input priority 0; {rules} }}"
    run("nft", "-f", "-", stdin=f"table inet test {{\n{chain}\n}}\n")


def fill(disk):
    with pytest.raises(OSError, match="No space"), (disk / "filler").open("wb", 0) as filler:
        while True:
            filler.write(bytes(4096))


def spool(pipeline, node):
    return pipeline.data_dir(node) / "spool/events"


def wait_until_spooled(pipeline, node, group):
    pipeline.wait_for("the spool", lambda: group.encode() in spool(pipeline, node).read_bytes())


def causes(pipeline):
    return {incident["cause"]: incident for incident in pipeline.ask("incidents")}


def test_a_long_outage_of_the_collector_folds_repeats_and_keeps_the_count(pipeline):
    agent = pipeline.agent("a")
    # More than the spool holds unfolded.
    pipeline.log("a", LONG, range(6000))
    pipeline.log("a", "rare", [0])
    wait_until_spooled(pipeline, "a", "rare")
    assert spool(pipeline, "a").stat().st_size < 4 << 20
    agent.restart()
    pipeline.log_file("a").unlink()

    pipeline.collector()
    pipeline.expect({LONG: 6000, "rare": 1})
    assert pipeline.node("a")["losses"] == {}


def test_what_the_spool_must_drop_is_counted_on_the_node_and_the_incident(pipeline):
    # A root with no changes in it, which would be dropped too.
    pipeline.agent("a", "--host-root", pipeline.rules, "--no-state")
    for number in range(5500):
        pipeline.log("a", f"{LONG}-{number}", [number])
    pipeline.log("a", "last", [0])
    wait_until_spooled(pipeline, "a", "last")

    pipeline.collector()
    pipeline.wait_for_state("a", "current")
    dropped = pipeline.node("a")["losses"]["spool-full"]
    pipeline.wait_for("the rest", lambda: sum(pipeline.counts().values()) == 5501 - dropped)
    assert f"{LONG}-0" in pipeline.counts()
    assert max(incident["dropped"] for incident in pipeline.ask("incidents")) == dropped


def test_a_partition_that_loses_acknowledgements(pipeline):
    pipeline.collector()
    agent = pipeline.agent("a")
    pipeline.wait_for_state("a", "current")
    drop("tcp sport 7411")
    pipeline.log("a", "during", range(100))
    wait_until_spooled(pipeline, "a", "during")
    time.sleep(2)
    agent.restart()
    run("nft", "flush", "ruleset")
    pipeline.log("a", "after", [0])
    pipeline.expect({"during": 100, "after": 1})


def test_a_half_open_connection_is_noticed_and_replaced(pipeline):
    pipeline.collector()
    agent = pipeline.agent("a")
    pipeline.wait_for_state("a", "current")
    sockets = run("ss", "-Htnp", "state", "established", "dport", "7411").splitlines()
    [ours] = [line for line in sockets if f"pid={agent.process.pid}," in line]
    port = ours.split()[2].rsplit(":", 1)[1]
    drop(f"tcp sport {port}", f"tcp dport {port}")
    pipeline.log("a", "during", range(100))
    pipeline.expect({"during": 100})


@pytest.mark.parametrize("damage", ["torn", "halved", "rubbish", "deleted"])
def test_a_damaged_spool(pipeline, damage):
    pipeline.collector()
    agent = pipeline.agent("a")
    pipeline.log("a", "before", range(100))
    pipeline.expect({"before": 100})
    agent.kill()
    whole = spool(pipeline, "a").read_bytes()
    spool(pipeline, "a").unlink()
    left = {"torn": whole[:-20], "halved": whole[: len(whole) // 2], "rubbish": whole + b"x" * 99}
    if damage in left:
        spool(pipeline, "a").write_bytes(left[damage])
    pipeline.log("a", "after", [0])
    agent.start()
    pipeline.expect({"before": 100, "after": 1})


def test_a_reboot_with_the_collector_away(pipeline):
    machine = pipeline.machine()
    agent = pipeline.agent("a", journal=machine.journal_dir)
    machine.run("systemd-cat", "-t", "kubelet", stdin=faults("spooled", range(50)))
    wait_until_spooled(pipeline, "a", "spooled")
    agent.kill()
    machine.run("systemd-cat", "-t", "kubelet", stdin=faults("unread", range(50)))
    pipeline.wait_for("journald", lambda: "49 of unread" in machine.log("kubelet"))

    machine.reboot()
    machine.run("systemd-cat", "-t", "kubelet", stdin=faults("rebooted", [0]))
    agent.start()
    pipeline.collector()
    pipeline.expect({"spooled": 50, "unread": 50, "rebooted": 1})


def test_a_cloned_disk_is_another_node(pipeline):
    original = pipeline.agent("a")
    pipeline.log("a", "unsent", range(10))
    wait_until_spooled(pipeline, "a", "unsent")
    original.stop()
    # Both also have this machine's id.
    shutil.copytree(pipeline.data_dir("a"), pipeline.data_dir("b"))

    pipeline.collector()
    original.start()
    pipeline.agent("b")
    for node in "ab":
        pipeline.log(node, "both", range(20))
    pipeline.expect({"unsent": 10, "both": 40})
    nodes = {incident["subject"]: incident["nodes"] for incident in pipeline.ask("incidents")}
    assert nodes == {"unsent": ["a"], "both": ["a", "b"]}


def test_a_full_disk_is_reported_and_a_crash_on_it_repeats_nothing(pipeline):
    disk = pipeline.data_dir("a")
    pipeline.small_disk(disk, "256k")
    pipeline.collector()
    agent = pipeline.agent("a")
    pipeline.log("a", "before", range(10))
    pipeline.expect({"before": 10})

    fill(disk)
    pipeline.log("a", "full", range(500))
    pipeline.expect({"before": 10, "full": 500})
    pipeline.wait_for("the fault", lambda: causes(pipeline)["host.disk-full"])
    assert causes(pipeline)["host.disk-full"]["subject"] == str(disk / "spool")
    assert pipeline.source("a", "spool")["health"] == "degraded"

    agent.restart()
    pipeline.log("a", "restarted", [0])
    pipeline.expect({"before": 10, "full": 500, "restarted": 1})

    (disk / "filler").unlink()
    pipeline.wait_for("the disk", lambda: pipeline.source("a", "spool")["health"] == "ok")
    agent.restart()
    pipeline.log("a", "mended", [0])
    pipeline.expect({"before": 10, "full": 500, "restarted": 1, "mended": 1})


def test_an_agent_first_started_on_a_read_only_disk_reports_it(pipeline):
    pipeline.small_disk(pipeline.data_dir("a"), "256k")
    run("mount", "-o", "remount,ro", pipeline.data_dir("a"))
    pipeline.collector()
    agent = pipeline.agent("a")
    pipeline.log("a", "first", range(10))
    pipeline.expect({"first": 10})
    pipeline.wait_for("the fault", lambda: causes(pipeline)["host.disk-error"])
    agent.restart()
    pipeline.log("a", "second", [0])
    pipeline.expect({"first": 10, "second": 1})


def test_a_collector_on_a_full_disk_acknowledges_nothing(pipeline):
    disk = pipeline.directory / "collector-7411"
    pipeline.small_disk(disk, "16m")
    pipeline.collector()
    agent = pipeline.agent("a")
    pipeline.wait_for_state("a", "current")
    fill(disk)
    pipeline.log("a", "full", range(3000))
    agent.wait_to_say("WARN")
    (disk / "filler").unlink()
    pipeline.log("a", "mended", [0])
    pipeline.expect({"full": 3000, "mended": 1})


def test_what_journald_suppresses_is_counted_as_lost(pipeline):
    machine = pipeline.machine("RateLimitIntervalSec=2s\nRateLimitBurst=10")
    pipeline.collector()
    pipeline.agent("a", journal=machine.journal_dir)
    enter = pipeline.cgroup("system.slice/kubelet.service")
    storm = "while read -r line; do echo $line; done; sleep 3; echo calm again; sleep 1"
    script = f"{enter}; exec systemd-cat -t kubelet sh -c '{storm}'"
    machine.run("sh", "-ec", script, stdin=faults("storm", range(500)))

    pipeline.wait_for("the loss", lambda: pipeline.node("a")["losses"]["journal-suppressed"])
    pipeline.expect({"storm": 500 - pipeline.node("a")["losses"]["journal-suppressed"]})
    assert pipeline.source("a", "journal")["health"] == "degraded"


def test_a_corrupt_journal_is_degraded_and_a_missing_one_is_blind(pipeline):
    machine = pipeline.machine()
    pipeline.collector()
    pipeline.agent("a", journal=machine.journal_dir)
    pipeline.wait_for_state("a", "current")
    assert pipeline.source("a", "journal")["health"] == "ok"

    put(machine.journal_dir / "mangled.journal", b"LPKSHHRH" + b"\xff" * 4096)
    pipeline.wait_for("the damage", lambda: "mangled" in pipeline.source("a", "journal")["detail"])
    assert pipeline.source("a", "journal")["health"] == "degraded"

    machine.close()
    shutil.rmtree(machine.journal_dir)
    pipeline.wait_for_state("a", "blind")
    assert pipeline.source("a", "journal")["health"] == "failed"


def test_connects_that_overflow_the_kernels_maps_are_counted_as_lost(pipeline):
    pipeline.collector()
    pipeline.agent("a", ebpf=True)
    pipeline.wait_for("eBPF", lambda: pipeline.source("a", "ebpf")["health"] == "ok")
    program = shutil.copy("/bin/bash", pipeline.directory / "kube-apiserver")

    def dial(ports):
        script = f"for port in {ports}; do true <>/dev/tcp/127.0.0.1/$port; done; sleep 1.5"
        subprocess.run([program, "-c", script], stderr=subprocess.DEVNULL, check=True)

    pipeline.wait_for("a loss", lambda: dial("{10001..16000}") or pipeline.node("a")["losses"])
    assert list(pipeline.node("a")["losses"]) == ["kernel-overflow"]
    assert pipeline.source("a", "ebpf")["health"] == "degraded"
    assert "kernel-overflow" in run(pipeline.binary, "nodes")


def test_sigterm_sends_the_last_lines_and_says_goodbye(pipeline):
    pipeline.collector()
    agent = pipeline.agent("a")
    pipeline.wait_for_state("a", "current")
    pipeline.log("a", "last", range(100))
    agent.stop()
    assert pipeline.node("a")["state"] == "stopped"
    pipeline.expect({"last": 100})


def test_sigterm_does_not_wait_for_a_collector_that_hangs(pipeline):
    collector = pipeline.collector()
    agent = pipeline.agent("a")
    pipeline.wait_for_state("a", "current")
    collector.process.send_signal(signal.SIGSTOP)
    pipeline.log("a", "last", range(100))
    assert agent.stop() < 5
    collector.process.send_signal(signal.SIGCONT)
    agent.start()
    pipeline.log("a", "later", [0])
    pipeline.expect({"last": 100, "later": 1})


def test_sigterm_stops_a_collector_whose_clients_and_receiver_hang(pipeline):
    receiver = pipeline.cleanup.enter_context(socket.create_server(("127.0.0.1", 9000)))
    receiver.settimeout(PATIENCE)
    collector = pipeline.collector("--webhook", "http://127.0.0.1:9000")
    agent = pipeline.agent("a")
    pipeline.log("a", "before", range(10))
    pipeline.cleanup.enter_context(receiver.accept()[0])
    agent.process.send_signal(signal.SIGSTOP)
    with socket.create_connection(("127.0.0.1", 7412)) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n")
        assert collector.stop() < 5
    agent.process.send_signal(signal.SIGCONT)
    collector.start()
    pipeline.log("a", "after", [0])
    pipeline.expect({"before": 10, "after": 1})


def test_an_agent_fails_over_to_its_next_collector(pipeline):
    first, _ = pipeline.collector(), pipeline.collector(port=7421)
    urls = [f"--collector=http://127.0.0.1:{port}" for port in (7411, 7421)]
    pipeline.agent("a", *urls)
    pipeline.log("a", "before", range(10))
    pipeline.expect({"before": 10})
    assert pipeline.ask("nodes", port=7421) == []
    first.kill()
    pipeline.log("a", "after", range(10))
    pipeline.expect({"after": 10}, port=7421)


def test_an_agent_with_a_newer_catalog_than_its_collectors(pipeline):
    pipeline.collector(knows_rule=False)
    pipeline.agent("a")
    pipeline.log("a", "new", range(10))
    pipeline.expect({"new": 10})
    [incident] = pipeline.ask("incidents")
    assert "numbered fault" in incident["evidence"][0]["text"]


def test_a_collector_with_a_newer_catalog_than_its_agents(pipeline):
    pipeline.collector()
    pipeline.agent("old", knows_rule=False)
    pipeline.agent("new")
    known = "listen tcp 0.0.0.0:6443: bind: address already in use\n"
    pipeline.log_file("old").write_text(faults("unknown-to-it", [0]) + known)
    pipeline.log("new", "known", [0])
    pipeline.wait_for("the old cause", lambda: len(causes(pipeline)) == 2)
    pipeline.expect({"known": 1})
    assert pipeline.node("old")["catalog_version"] != pipeline.node("new")["catalog_version"]


def test_the_collectors_rules_are_taken_only_by_choice_and_kept(pipeline):
    collector = pipeline.collector(knows_rule=False)
    willing = pipeline.agent("willing", "--accept-rules", knows_rule=False)
    pipeline.agent("unwilling", knows_rule=False)
    put(pipeline.directory / "pushed/test.numbered.toml", RULE)
    run(pipeline.binary, "rules", "push", pipeline.directory / "pushed")
    pipeline.wait_for("the rules", lambda: pipeline.node("willing")["rules_version"])
    pipeline.wait_for_state("unwilling", "current")
    assert pipeline.node("unwilling")["rules_version"] is None

    collector.kill()
    willing.restart()
    for node in ("unwilling", "willing"):
        pipeline.log(node, node, range(5))
    wait_until_spooled(pipeline, "willing", "of willing")
    collector.start()
    pipeline.expect({"willing": 5})
