"""`agent`, `up`, `watch`, `doctor` and `demo`, as a user meets them."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import urllib.error
import urllib.request

import pytest

from tests.e2e.pipeline import PATIENCE, faults
from tests.lab.shell import put, run

PORT_IN_USE = "listen tcp 0.0.0.0:6443: bind: address already in use"


def call(pipeline, *words, **options):
    command = [pipeline.binary, *map(str, words)]
    options = {"cwd": pipeline.directory, "timeout": PATIENCE, **options}
    return subprocess.run(command, capture_output=True, text=True, **options)


def get(url, token=None, context=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    try:
        with opener.open(urllib.request.Request(url, headers=headers), timeout=PATIENCE) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, ""


@pytest.fixture
def alone(pipeline):
    """Flags that keep a command from reading this machine's own logs."""
    (pipeline.directory / "empty").mkdir()
    log = pipeline.log_file("a")
    log.touch()
    return ["--node", "a", "--journal-dir", pipeline.directory / "empty", "--log-file", log]


@pytest.mark.parametrize(
    ("words", "cause", "cure"),
    [
        ("agent --journal-dir missing", "No such file", "--journal-dir"),
        ("agent --journal-dir file", "Not a directory", "--journal-dir"),
        ("agent --log-file missing/a.log", "No such file", "--log-file"),
        ("agent --log-file rules", "not a file", "--log-file"),
        ("agent --log-file a[", "cannot follow a[", "--log-file"),
        ("agent --host-root missing", "not a folder", "--host-root"),
        ("agent --data-dir file", "cannot keep the spool", "--data-dir"),
        ("agent --collector 127.0.0.1:7411", "no http://", "write it like"),
        ("agent --collector http://192.0.2.1", "only for loopback", "https://"),
        ("agent --token-file missing", "token file missing", "No such file"),
        ("agent --rules missing", "missing", "No such file"),
        ("agent --node *", "node's name", "--node"),
        ("agent --metrics 0.0.0.0:7413", "open to anyone", "--metrics-cert-file"),
        ("agent --metrics 127.0.0.1:9", "in use", "--metrics"),
        ("up --listen 127.0.0.1:9", "in use", "--listen"),
        ("up --journal-dir missing", "No such file", "--journal-dir"),
        ("watch --journal-dir missing", "No such file", "--journal-dir"),
        ("watch -- no-such-program", "cannot run no-such-program", "PATH"),
        ("check --for init --config missing", "No such file", "--kubeadm-config"),
        ("check --for join --config file", "no JoinConfiguration", "--kubeadm-config"),
        ("doctor --collector ftp://127.0.0.1", "neither http", "write it like"),
    ],
)
def test_bad_input_gets_one_line_with_its_cause_and_cure(pipeline, words, cause, cure):
    put(pipeline.directory / "file", "")
    environment = {**os.environ, "FIRSTFAULT_DATA_DIR": "data", "FIRSTFAULT_LOG_LEVEL": "warn"}
    with socket.create_server(("127.0.0.1", 9)):
        done = call(pipeline, *words.split(), env=environment)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in line and cure in line


def test_a_journal_that_may_not_be_read_says_how_to_read_it(pipeline):
    folder = pipeline.directory / "open"
    put(folder / "journal/system.journal", "", mode=0o600)
    shutil.copy(pipeline.binary, folder / "firstfault")
    command = ["./firstfault", "watch", "--journal-dir", "journal"]
    done = subprocess.run(command, cwd=folder, user=65534, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and "systemd-journal" in line


def test_a_second_agent_on_one_data_dir_is_refused(pipeline):
    pipeline.agent("a").wait_to_say("cannot reach the collector")
    done = call(pipeline, "agent", "--data-dir", pipeline.data_dir("a"))
    assert done.returncode == 2 and "another agent" in done.stderr


def test_systemd_hears_ready_with_no_collector_and_then_the_watchdog(pipeline):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0systemd-stand-in")
        systemd.settimeout(PATIENCE)
        agent = pipeline.agent("a", NOTIFY_SOCKET="@systemd-stand-in", WATCHDOG_USEC="2000000")
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        agent.stop()
        while systemd.recv(99) != b"STOPPING=1":
            pass


def test_metrics_pass_promtool_and_a_blind_agent_is_not_ready(pipeline):
    pipeline.agent("a", "--metrics", "127.0.0.1:7413")
    pipeline.log("a", "counted", range(7))
    url, counted = "http://127.0.0.1:7413", 'firstfault_agent_signals_total{kind="fault"} 7'
    pipeline.wait_for("the count", lambda: counted in get(f"{url}/metrics")[1])
    run("promtool", "check", "metrics", stdin=get(f"{url}/metrics")[1])
    assert (get(f"{url}/healthz")[0], get(f"{url}/readyz")[0]) == (200, 200)

    pipeline.agent("b", "--metrics", "127.0.0.1:7414", journal=pipeline.directory / "no-journal")
    pipeline.wait_for("not ready", lambda: get("http://127.0.0.1:7414/readyz")[0] == 503)


def test_metrics_off_loopback_need_tls_and_a_token(pipeline):
    cert, key, token = (pipeline.directory / name for name in ("cert", "key", "token"))
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *request.split(), "-keyout", key, "-out", cert)
    put(token, "first\n")
    files = ("--metrics-cert-file", cert, "--metrics-key-file", key, "--metrics-token-file", token)
    pipeline.agent("a", "--metrics", "0.0.0.0:7413", *files).wait_to_say("serving metrics")

    def statuses(*tokens):
        context = ssl.create_default_context(cafile=cert)
        return [get("https://127.0.0.1:7413/metrics", it, context)[0] for it in tokens]

    assert statuses(None, "wrong", "first") == [401, 401, 200]
    put(token, "second\n")
    assert statuses("first", "second") == [401, 200]


def test_up_is_a_collector_and_its_agent_and_keeps_its_count_through_a_restart(pipeline, alone):
    data = ("--data-dir", pipeline.directory / "data", "--rules", pipeline.rules)
    up = pipeline.start("up", "up", *data, *alone)
    pipeline.log("a", "before", range(5))
    pipeline.expect({"before": 5})
    up.stop()
    pipeline.log("a", "after", [0])
    up.start()
    pipeline.expect({"before": 5, "after": 1})


def test_watch_shows_a_cause_until_it_is_stopped(pipeline, alone):
    watch = pipeline.start("watch", "watch", "--rules", pipeline.rules, *alone)
    watch.wait_to_say("watching a")
    pipeline.log("a", "live", range(3))
    watch.wait_to_say("Numbered fault live on a")
    watch.stop()


def test_watch_names_the_cause_while_its_command_hangs_and_passes_sigterm_on(pipeline, alone):
    script = f"trap 'exit 7' TERM; echo '{PORT_IN_USE}' >&2; while sleep 0.2; do :; done"
    watch = pipeline.start("watch", "watch", *alone, "--", "sh", "-c", script)
    watch.wait_to_say("host.port-in-use")
    watch.process.terminate()
    assert watch.process.wait(PATIENCE) == 7


def test_watch_explains_a_command_that_fails_at_once(pipeline, alone):
    done = call(pipeline, "watch", *alone, "--", "sh", "-c", f"printf '{PORT_IN_USE}'; exit 3")
    assert done.returncode == 3 and "host.port-in-use" in done.stdout
    verdict = done.stdout.split("sh failed with exit status 3. The likely cause:")[1]
    assert "6443" in verdict and "Fix" in verdict


def test_watch_says_what_to_do_about_a_failure_with_no_known_cause(pipeline, alone):
    done = call(pipeline, "watch", *alone, "--", "false")
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "no cause is known" in line and "firstfault check" in line


def test_watch_leaves_a_healthy_commands_output_and_status_alone(pipeline, alone):
    done = call(pipeline, "watch", *alone, "--", "sh", "-c", "cat; echo b >&2", input="a")
    verdict = "firstfault: sh succeeded, and all is well: no fault was seen."
    assert (done.returncode, done.stdout, done.stderr) == (0, "a", f"b\n{verdict}\n")
    assert call(pipeline, "watch", *alone, "--", "sh", "-c", "kill -9 $$").returncode == 137


def test_doctor_finds_all_well_and_leaves_no_node_behind(pipeline):
    machine = pipeline.machine()
    root = pipeline.directory / "host"
    log = root / "var/log/pods/kube-system_etcd-a_1/etcd/0.log"
    put(log, faults("a", [0]))
    pipeline.collector()
    flags = ("--journal-dir", machine.journal_dir, "--host-root", root, "--format", "json")
    done = call(pipeline, "doctor", *flags)
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    # How much of the state can be read depends on this machine.
    assert checks.pop("state")["items"]
    assert {check["verdict"] for check in checks.values()} == {"ok"}, checks
    assert {"kernel", "BTF", "capabilities", "journal", "collector", "clock"} < set(checks)
    assert (done.returncode, checks["log files"]["items"]) == (0, [str(log)])
    assert pipeline.ask("nodes") == []


def test_doctor_gives_each_failure_its_cure(pipeline):
    flags = ("--journal-dir", pipeline.rules, "--collector", "http://127.0.0.1:9")
    command = ["setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin", pipeline.binary, "doctor"]
    done = subprocess.run([*command, *flags], capture_output=True, text=True)
    said = " ".join(done.stdout.split())
    assert done.returncode == 1
    for cure in ("with CAP_BPF", "check journald's Storage=", "start `firstfault collector`"):
        assert cure in said


def assert_demo_ended_well(done):
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert "3 nodes cannot reach the registry" in done.stdout and "etcd.unreachable" in done.stdout
    assert done.stdout.count("Webhook received incident.opened") == 2


def test_demo_uses_the_kernel_as_root_and_leaves_nothing_behind(pipeline):
    scratch = pipeline.directory / "tmp"
    scratch.mkdir()
    done = call(pipeline, "demo", env={"TMPDIR": str(scratch), "TZ": "Asia/Kolkata"})
    assert_demo_ended_well(done)
    assert "node-1 ebpf" in done.stdout and "Left out" not in done.stdout
    assert list(scratch.iterdir()) == []


def test_demo_needs_no_root_and_no_file_but_itself_and_says_what_it_left_out(pipeline):
    root = pipeline.directory / "root"
    # A debug build is linked dynamically; the release is not, and this copies nothing for it.
    libraries = [it for it in run("ldd", pipeline.binary, check=False).split() if it[0] == "/"]
    for library in libraries:
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    root.mkdir(exist_ok=True)
    root.chmod(0o777)
    shutil.copy(pipeline.binary, root / "firstfault")
    command = ["chroot", "--userspec=65534:65534", root, "/firstfault", "demo"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert_demo_ended_well(done)
    assert "Left out" in done.stdout
