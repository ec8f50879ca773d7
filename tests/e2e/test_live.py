"""The whole pipeline on real faults: journald and the kernel, agents, a collector, a webhook."""

import json
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.e2e.containerd import containerd_config
from tests.e2e.machines import HUB_IP, Machine, private_network
from tests.lab import cache
from tests.lab.images import ImageStore
from tests.lab.pki import Certificate
from tests.lab.shell import eventually, put, run, wait_for
from tests.lab.sink import Sink
from tests.lab.syns import FirstSyn

REGISTRY = "registry.example.test"
PAUSE = f"{REGISTRY}/pause:3.10"
SOCKET = "/run/containerd/containerd.sock"
CONTAINERD = containerd_config(PAUSE)
with_and_without_ebpf = pytest.mark.parametrize("ebpf", [True, False], ids=["ebpf", "no-ebpf"])


class Site:
    """A collector and its webhook on a private bridge, and the machines that report to it."""

    def __init__(self, binary, directory, cleanup):
        self.binary, self.directory, self._cleanup = binary, directory, cleanup
        self.sink = Sink()
        cleanup.callback(self.sink.close)
        self._credentials = directory / "collector/credentials"
        data = ("--data-dir", directory / "collector")
        run(binary, "credentials", "init", "--host", HUB_IP, *data)
        self.start(binary, "collector", "--listen", ":7411", "--webhook", self.sink.url, *data)
        wait_for("the collector", lambda: self.ask("nodes") == [], 30)

    def start(self, *command):
        with (self.directory / f"{Path(command[0]).name}.log").open("w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)

    def add_machine(self, number, ebpf):
        machine = Machine(number, self.directory, hosts=f"{HUB_IP} {REGISTRY}")
        self._cleanup.callback(machine.close)
        machine.start(
            *(self.binary, "agent", "--node", machine.name, "--journal-dir", machine.journal_dir),
            *("--data-dir", machine.directory / "agent", *self._client("agent")),
            *([] if ebpf else ["--no-ebpf"]),
        )
        wait_for("its agent", lambda: len(self.ask("nodes")) == number, 30)
        return machine

    def ask(self, command, *flags):
        answer = run(self.binary, command, *flags, "--format", "json", *self._client("operator"))
        return json.loads(answer)[command]

    def _client(self, role):
        files = ("--ca-file", self._credentials / "ca.pem")
        files += ("--token-file", self._credentials / f"{role}.token")
        return ("--collector", f"https://{HUB_IP}:7411", *files)


@pytest.fixture
def site(binary, tmp_path):
    with private_network(), ExitStack() as cleanup:
        yield Site(binary, tmp_path, cleanup)


def drop(port):
    rule = f"type filter hook input priority 0; tcp dport {port} drop;"
    run("nft", f"table inet fault {{ chain c {{ {rule} }}; }}")


def serve_registry(site, ca):
    store, pem = ImageStore(site.directory / "registry"), site.directory / "registry.pem"
    store.build(PAUSE, {"pause": Path("/bin/true")}, ["/pause"])
    certificate = Certificate(REGISTRY, ca, hosts=[REGISTRY])
    put(pem, certificate.pem + certificate.key_pem)
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(store.root)}},
        "http": {"addr": f"{HUB_IP}:443", "tls": {"certificate": str(pem), "key": str(pem)}},
    }
    put(site.directory / "registry.yml", json.dumps(config))
    site.start("docker-registry", "serve", site.directory / "registry.yml")


def start_containerd(machine, ca):
    put(machine.directory / "containerd/config.toml", CONTAINERD)
    put(machine.directory / f"containerd/certs.d/{REGISTRY}/ca.crt", ca.pem)
    machine.start("containerd")
    wait_for("containerd", lambda: "Start streaming server" in machine.log("containerd"), 60)


def message(*fields):
    """A protocol buffer whose fields, numbered from 1, are short strings or messages."""
    return b"".join(bytes([n << 3 | 2, len(field)]) + field for n, field in enumerate(fields, 1))


def call_cri(machine, method, request):
    """Starts a gRPC call to containerd, as the kubelet would make it."""
    body = machine.directory / "request"
    put(body, len(request).to_bytes(5) + request)
    machine.start(
        *("curl", "--silent", "--http2-prior-knowledge", "--unix-socket", SOCKET),
        *("--header", "content-type: application/grpc", "--data-binary", f"@{body}"),
        f"http://localhost/runtime.v1.{method}",
    )


def pull_errors(machines):
    lines = (line for machine in machines for line in machine.log("containerd").splitlines())
    return [line for line in lines if "error" in line and f"https://{REGISTRY}" in line]


def sources(incident):
    return {evidence["source"] for evidence in incident["evidence"]}


@with_and_without_ebpf
def test_a_black_holed_registry_is_one_incident_from_first_syn_to_recovery(site, ebpf):
    ca = Certificate("Test CA")
    serve_registry(site, ca)
    machines = [site.add_machine(number, ebpf) for number in (1, 2, 3)]
    names = [machine.name for machine in machines]
    for machine in machines:
        start_containerd(machine, ca)

    drop(443)
    syn = FirstSyn(machines, "tcp dport 443")
    sandbox = message(message(message(b"web", b"uid", b"default")))
    for machine in machines:
        call_cri(machine, "RuntimeService/RunPodSandbox", sandbox)

    def names_every_node():
        return any(incident["nodes"] == names for incident in site.ask("incidents"))

    assert eventually(names_every_node, 60), site.ask("incidents")
    shown_at, errors_by_then = time.time(), pull_errors(machines)
    [incident] = site.ask("incidents")
    assert (incident["cause"], incident["subject"]) == ("registry.unreachable", REGISTRY)
    assert ("ebpf" in sources(incident)) == ebpf
    assert bool(errors_by_then) != ebpf
    assert eventually(lambda: site.sink.received, 60), site.ask("incidents")
    if ebpf:
        assert shown_at - syn.time() <= 10
        assert site.sink.received[0].time - syn.time() <= 45

    # The log's account of the failure must join the kernel's, in the same incident.
    assert eventually(lambda: "journal" in sources(site.ask("incidents")[0]), 60)
    assert not site.sink.of_kind("resolved")
    run("nft", "delete table inet fault")
    for machine in machines:
        call_cri(machine, "ImageService/PullImage", message(message(PAUSE.encode())))
        wait_for("a pull", lambda m=machine: "returns image reference" in m.log("containerd"), 60)
    assert eventually(lambda: site.sink.of_kind("resolved"), 60), site.ask("incidents")

    [final] = site.ask("incidents", "--all")
    assert (final["id"], final["state"], final["nodes"]) == (incident["id"], "resolved", names)
    sent = [(it.kind, it.incident["id"]) for it in site.sink.received if it.kind != "updated"]
    assert sent == [("opened", incident["id"]), ("resolved", incident["id"])]


@with_and_without_ebpf
def test_an_api_server_whose_etcd_port_is_dropped_names_the_address(site, ebpf):
    programs, etcd = cache.programs(), f"{HUB_IP}:2379"
    site.start(
        *(programs / "etcd", "--data-dir", site.directory / "etcd"),
        *(f"--{flag}-client-urls=http://{etcd}" for flag in ("listen", "advertise")),
    )
    machine, key = site.add_machine(1, ebpf), site.directory / "sa.key"
    put(key, Certificate("sa").key_pem)
    machine.start(
        *(programs / "kube-apiserver", f"--etcd-servers=http://{etcd}", "--cert-dir=/run/pki"),
        *(f"--advertise-address={machine.ip}", "--service-cluster-ip-range=10.96.0.0/16"),
        *(f"--service-account-{flag}-file={key}" for flag in ("key", "signing-key")),
        *("--service-account-issuer=https://kubernetes.default.svc", "--authorization-mode=RBAC"),
    )
    readyz = ("curl", "--fail", "--insecure", "--noproxy", "*", "https://127.0.0.1:6443/readyz")
    wait_for("the API server", lambda: machine.run(*readyz))

    drop(2379)
    assert eventually(lambda: site.sink.received, 150), site.ask("incidents")
    [incident] = site.ask("incidents", "--all")
    assert (incident["cause"], incident["state"]) == ("etcd.unreachable", "open")
    assert (incident["subject"], incident["nodes"]) == (etcd, [machine.name])
    assert ("ebpf" in sources(incident)) == ebpf
    assert [(it.kind, it.incident["id"]) for it in site.sink.received] == [
        ("opened", incident["id"])
    ]
