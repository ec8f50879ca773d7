"""What an agent believes: a workload cannot make an incident, whatever it prints or is called."""

import json
import shutil
import subprocess
import time
from datetime import UTC, datetime

from tests.e2e.pipeline import faults
from tests.lab.shell import put, run

NOBODY = 65534
THIS_BOOT, LAST_BOOT = "1" * 32, "2" * 32


def write_journal(folder, entries):
    """Makes a real journal file of (seconds ago, fields) pairs."""
    now, export = time.time(), ""
    for ago, fields in entries:
        times = {"__REALTIME_TIMESTAMP": now - ago, "__MONOTONIC_TIMESTAMP": 1e6 - ago}
        fields = {k: int(v * 1e6) for k, v in times.items()} | {"_BOOT_ID": THIS_BOOT} | fields
        export += "".join(f"{name}={value}\n" for name, value in fields.items()) + "\n"
    folder.mkdir()
    run("/lib/systemd/systemd-journal-remote", "-o", folder / "made.journal", "-", stdin=export)
    return folder


def said(group, program="kubelet", **fields):
    return {"MESSAGE": faults(group, [0]).strip(), "SYSLOG_IDENTIFIER": program, **fields}


def test_only_root_outside_pods_is_believed_by_a_real_journald(pipeline):
    machine = pipeline.machine()
    pipeline.collector()
    pipeline.agent("a", journal=machine.journal_dir)
    # The very process that writes stays a moment, so that journald can look it up.
    as_kubelet = "systemd-cat -t kubelet sh -c 'read -r line; echo $line; sleep 3'"
    as_nobody = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    pod = pipeline.cgroup("kubepods.slice/cri-containerd-1f.scope")
    etcd = pipeline.cgroup("system.slice/etcd.service")
    scripts = {
        "user": f"exec {as_nobody} {as_kubelet}",
        "pod": f"{pod}; exec {as_kubelet}",
        "ours": "systemd-cat -t firstfault",
        "etcd-user": f"{etcd}; exec {as_nobody} {as_kubelet}",
        "logger": "logger --socket /run/systemd/journal/dev-log -t kubelet",
        "root": as_kubelet,
    }
    for group, script in scripts.items():
        machine.run("sh", "-ec", script, stdin=faults(group, [0]))
    pipeline.expect({"etcd-user": 1, "logger": 1, "root": 1})
    assert "of user" in machine.log("kubelet") and "of pod" in machine.log("kubelet")


def test_diagnose_with_no_path_believes_only_what_an_agent_would(binary, pipeline):
    machine = pipeline.machine()

    def diagnose():
        script = '"$0" diagnose --format json; true'
        found = json.loads(machine.run("sh", "-c", script, binary))["incidents"]
        return [incident["subject"] for incident in found]

    as_kubelet = "systemd-cat -t kubelet sh -c 'echo Error: unknown flag: $0; sleep 2'"
    as_nobody = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    machine.run("sh", "-ec", f"exec {as_nobody} {as_kubelet} --forged")
    assert "--forged" in machine.log("kubelet")
    assert diagnose() == []
    machine.run("sh", "-ec", f"exec {as_kubelet} --real")
    assert diagnose() == ["--real"]


def test_a_converted_journal_is_believed_but_not_what_root_relays(pipeline):
    docker = {"_UID": 0, "_SYSTEMD_UNIT": "docker.service"}
    entries = [
        said("container", CONTAINER_ID="1f", **docker),
        said("login", "sshd", SYSLOG_FACILITY=4, _UID=0),
        said("other-host", _HOSTNAME="somewhere-else"),
    ]
    journal = write_journal(pipeline.directory / "journal", [(5, entry) for entry in entries])
    pipeline.collector()
    pipeline.agent("a", journal=journal)
    pipeline.expect({"other-host": 1})
    assert pipeline.ask("incidents")[0]["nodes"] == ["a"]


def test_a_first_start_reads_half_an_hour_and_the_last_words_of_what_died_in_this_boot(pipeline):
    def systemd(unit, message, **fields):
        return {"MESSAGE": message, "SYSLOG_IDENTIFIER": "systemd", "UNIT": unit, **fields}

    def died(unit, **fields):
        return systemd(unit, f"{unit}: Failed with result 'exit-code'.", **fields)

    entries = [
        (30_000, said("last-boot", "crio", _BOOT_ID=LAST_BOOT)),
        (29_999, died("crio.service", _BOOT_ID=LAST_BOOT)),
        (20_000, said("long-before-it-died")),
        (10_001, said("last-words")),
        (10_000, died("kubelet.service")),
        (9_001, said("healed", "etcd")),
        (9_000, died("etcd.service")),
        (8_990, systemd("etcd.service", "Started etcd.service - etcd.")),
        (2_000, said("too-old", "containerd")),
        (1_000, said("recent", "containerd")),
    ]
    pipeline.agent("a", journal=write_journal(pipeline.directory / "journal", entries))
    spool = pipeline.data_dir("a") / "spool/events"
    pipeline.wait_for("the history", lambda: b"of recent" in spool.read_bytes())
    groups = [fields["MESSAGE"] for _, fields in entries if "numbered" in fields["MESSAGE"]]
    read = [line.split()[-2] for line in groups if line.encode() in spool.read_bytes()]
    assert read == ["last-words", "recent"]


def test_a_pods_log_is_believed_by_its_path_and_not_by_its_name_or_its_lines(pipeline):
    root = pipeline.directory / "host"
    stamp = f"{datetime.now(UTC).isoformat()} stderr F "
    logs = {
        "shop_kube-apiserver-a_1/kube-apiserver": faults("workload", [0]),
        "shop_etcd_2/etcd": "Jan  2 03:04:05 a kubelet[1]: " + faults("disguised", [0]),
        "kube-system_etcd-a_3/etcd": "Jan  2 03:04:05 b kubelet[1]: " + faults("etcd", [0]),
    }
    for container, line in logs.items():
        put(root / "var/log/pods" / container / "0.log", stamp + line)
    pipeline.collector()
    pipeline.agent("a", "--host-root", root, "--no-state")
    pipeline.expect({"etcd": 1})
    assert pipeline.ask("incidents")[0]["nodes"] == ["a"]


def test_a_users_process_named_kube_apiserver_is_not_one(pipeline):
    pipeline.collector()
    pipeline.agent("a", ebpf=True)
    pipeline.wait_for("eBPF", lambda: pipeline.source("a", "ebpf")["health"] == "ok")
    folder = pipeline.directory / "bin"
    folder.mkdir(0o755)
    shutil.copy("/bin/bash", folder / "kube-apiserver")
    for address, user in (("127.0.0.2", NOBODY), ("127.0.0.3", 0)):
        dials = f"for _ in 1 2 3 4; do true <>/dev/tcp/{address}/2379; sleep 0.5; done; true"
        subprocess.run(["./kube-apiserver", "-c", dials], cwd=folder, user=user, check=True)

    pipeline.wait_for("root's connects", lambda: "127.0.0.3" in str(pipeline.ask("incidents")))
    assert "127.0.0.2" not in str(pipeline.ask("incidents", "--all"))
