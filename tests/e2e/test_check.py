"""`check`, and the state in `diagnose` and in an agent, on small machines with real programs."""

import json
import shutil
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.e2e.containerd import containerd_config
from tests.e2e.machines import HUB_IP
from tests.e2e.pipeline import PATIENCE
from tests.lab import cache
from tests.lab.pki import Certificate
from tests.lab.shell import put, run, wait_for

REGISTRY, STORAGE, MIRROR = "registry.k8s.io", "storage.example.test", "mirror.example.test"
OWN_FOLDERS = """
mkdir /run/upper /run/scratch
mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/scratch overlay /etc
rm -rf /etc/kubernetes /etc/containerd /etc/resolv.conf
mount -t tmpfs tmpfs /var/lib
"""
# Nothing ever reads this filesystem's requests.
HUNG_MOUNT = """
exec 9<>/dev/fuse
mkdir -p $0
mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 hung $0
exec sleep infinity
"""
CONTAINERD = containerd_config(f"{MIRROR}/pause:3.10")


class Node:
    """A machine with its own /etc and /var/lib, whose only neighbour is the test."""

    def __init__(self, pipeline):
        self.pipeline, self.machine = pipeline, pipeline.machine()
        self.machine.run("sh", "-ec", OWN_FOLDERS)
        self.ca = Certificate("ca")
        self.write("/etc/hosts", f"127.0.0.1 localhost\n{HUB_IP} {REGISTRY} {STORAGE} {MIRROR}\n")
        self.write("/etc/resolv.conf", f"nameserver {HUB_IP}\n")
        self.write("/etc/ssl/certs/ca-certificates.crt", self.ca.pem)
        shutil.copy(pipeline.binary, self.path("/run/firstfault"))

    def path(self, path):
        return Path(f"/proc/{self.machine.journald_pid}/root{path}")

    def write(self, path, text):
        put(self.path(path), text)

    def manifest(self, *command):
        pod = {"kind": "Pod", "spec": {"containers": [{"name": command[0], "command": command}]}}
        self.write(f"/etc/kubernetes/manifests/{command[0]}.yaml", json.dumps(pod))

    def kubeconfig(self, server, name="web-1"):
        own = Certificate(f"system:node:{name}", self.ca, group="system:nodes")
        self.write("/etc/kubernetes/kubelet.pem", own.pem + own.key_pem)
        self.write("/etc/kubernetes/pki/ca.crt", self.ca.pem)
        cluster = {"server": server, "certificate-authority": "pki/ca.crt"}
        user = dict.fromkeys(("client-certificate", "client-key"), "/etc/kubernetes/kubelet.pem")
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": user}],
        }
        self.write("/etc/kubernetes/kubelet.conf", json.dumps(config))

    def start_containerd(self, config=CONTAINERD):
        self.write("/etc/containerd/config.toml", config)
        self.machine.start("containerd")
        wait_for("containerd", lambda: "successfully booted" in self.machine.log("containerd"), 60)

    def ask(self, *words, host_name="web-1", user=0):
        """The answer's incidents by cause, and its summary."""
        become = f"setpriv --reuid={user} --regid={user} --clear-groups"
        script = f'hostname {host_name}; exec {become} "$@"'
        command = [*self.machine.entering(), "unshare", "--uts", "sh", "-ec", script, "sh"]
        command += ["/run/firstfault", *words, "--format=json"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        assert done.stdout, done.stderr
        answer = json.loads(done.stdout)
        assert done.returncode == int(bool(answer["incidents"]))
        return {it["cause"]: it for it in answer["incidents"]}, answer["summary"]

    def serve(self, port=443, redirects=None):
        """An HTTPS server that sends requests for some hosts' manifests elsewhere."""

        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                to = (redirects or {}).get(self.headers["Host"])
                self.send_response(307 if to else 401)
                if to:
                    self.send_header("Location", f"https://{to}{self.path}")
                self.end_headers()

            def do_GET(self):
                self.send_error(401)

        own = Certificate("server", self.ca, hosts=[REGISTRY, STORAGE, MIRROR, HUB_IP])
        put(pem := self.pipeline.directory / "server.pem", own.pem + own.key_pem)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)
        server = HTTPServer((HUB_IP, port), Handler)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.pipeline.cleanup.callback(server.server_close)
        self.pipeline.cleanup.callback(server.shutdown)


@pytest.fixture
def node(pipeline):
    return Node(pipeline)


def drop(match):
    rule = f"type filter hook input priority 0; {match} drop;"
    run("nft", f"table inet fault {{ chain c {{ {rule} }}; }}")


def of_family(family, incidents):
    return [cause for cause in incidents if cause.startswith(f"{family}.")]


def test_for_init_follows_the_default_registrys_redirect_into_a_black_hole(node):
    node.serve(redirects={REGISTRY: f"{STORAGE}:8443"})
    node.serve(8443)
    node.start_containerd()
    incidents, summary = node.ask("check", "--for=init")
    assert of_family("registry", incidents) + of_family("runtime", incidents) == []
    assert {f"the registry {REGISTRY}", f"the registry {MIRROR}"} < set(summary["checked"])

    drop("tcp dport 8443")
    incident = node.ask("check", "--for=init")[0]["registry.unreachable"]
    assert (incident["subject"], incident["severity"]) == (REGISTRY, "critical")
    assert f"{REGISTRY} redirects to {STORAGE}." in incident["findings"]

    node.write("/run/kubeadm.yaml", f"kind: ClusterConfiguration\nimageRepository: {MIRROR}/k8s\n")
    incidents, _ = node.ask("check", "--for=init", "--config=/run/kubeadm.yaml")
    assert of_family("registry", incidents) == []

    hosts = f'[host."https://{MIRROR}"]\ncapabilities = ["pull", "resolve"]\n'
    node.write(f"/etc/containerd/certs.d/{REGISTRY}/hosts.toml", hosts)
    assert of_family("registry", node.ask("check", "--for=init")[0]) == []


def test_for_join_finds_a_host_name_that_its_credential_spells_in_capitals(node):
    def mismatch():
        return node.ask("check", "--for=join", host_name="WEB-1")[0].get("node.name-mismatch")

    assert (mismatch()["subject"], mismatch()["severity"]) == ("WEB-1", "warning")
    node.kubeconfig("https://127.0.0.1:6443", name="WEB-1")
    assert (mismatch()["subject"], mismatch()["severity"]) == ("WEB-1", "critical")
    node.kubeconfig("https://127.0.0.1:6443", name="web-1")
    assert mismatch() is None


def test_an_api_server_that_would_speak_plain_http_to_etcds_tls_port_is_found(node):
    url, own = "https://127.0.0.1:2379", Certificate("etcd", node.ca, hosts=["127.0.0.1"])
    node.write("/run/etcd.pem", own.pem + own.key_pem)
    flags = [f"--{flag}-client-urls={url}" for flag in ("listen", "advertise")]
    flags += ["--cert-file=/run/etcd.pem", "--key-file=/run/etcd.pem", "--data-dir=/run/etcd"]
    node.manifest("etcd", *flags)
    node.manifest("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379")
    incident = node.ask("check", "--for=init")[0]["etcd.connection-dropped"]
    assert "with http://, but etcd listens on https://" in incident["title"]

    node.path("/etc/kubernetes/manifests/etcd.yaml").unlink()
    node.machine.start(cache.programs() / "etcd", *flags)
    wait_for("etcd", lambda: "serving client requests" in node.machine.log("etcd"), 60)
    incident = node.ask("check")[0]["etcd.connection-dropped"]
    assert "speaks TLS, but kube-apiserver's --etcd-servers says http://" in incident["findings"][0]

    node.path("/etc/kubernetes/manifests/kube-apiserver.yaml").unlink()
    unit = "[Service]\nEnvironmentFile=/etc/api.env\nExecStart=/usr/bin/kube-apiserver $ETCD\n"
    node.write("/etc/systemd/system/kube-apiserver.service", unit)
    node.write("/etc/api.env", 'ETCD="--etcd-servers=http://127.0.0.1:2379"\n')
    assert "etcd.connection-dropped" in node.ask("check", "--for=init")[0]
    node.write("/etc/api.env", f'ETCD="--etcd-servers={url}"\n')
    assert of_family("etcd", node.ask("check", "--for=init")[0]) == []


def test_for_init_finds_a_taken_port_leftovers_and_a_runtime_that_is_absent_or_has_no_cri(node):
    node.serve()
    node.machine.start("python3", "-m", "http.server", "--bind=127.0.0.1", "10250")
    wait_for("the port", lambda: ":10250" in node.machine.run("ss", "-ltn"), 30)
    incidents, _ = node.ask("check", "--for=init")
    assert incidents["host.port-in-use"]["subject"] == "10250"
    assert "runtime.unreachable" in incidents and "node.leftovers" not in incidents

    node.write("/var/lib/etcd/member/wal/0.wal", "")
    node.start_containerd('root = "/run/containerd-root"\ndisabled_plugins = ["cri", "opt"]\n')
    incidents, _ = node.ask("check", "--for=init")
    assert incidents["node.leftovers"]["subject"] == "/var/lib/etcd"
    assert of_family("runtime", incidents) == ["runtime.cri-unimplemented"]


def test_the_endpoint_must_resolve_for_init_and_answer_for_join_even_if_dns_is_silent(node):
    def api_faults(purpose, endpoint):
        words = (f"--for={purpose}", f"--control-plane-endpoint={endpoint}")
        return node.ask("check", *words)[0].get("apiserver.unreachable")

    node.serve()
    assert api_faults("init", STORAGE) is None
    assert api_faults("join", STORAGE)["subject"] == f"{STORAGE}:6443"
    assert api_faults("join", f"{STORAGE}:443") is None
    drop("udp dport 53")
    findings = api_faults("init", "api.example.test")["findings"]
    assert "The name api.example.test does not resolve on this node." in findings


def test_an_ordinary_user_gets_the_probes_and_is_told_what_needs_root(node):
    node.serve()
    node.start_containerd()
    words = ("check", "--for=join", f"--control-plane-endpoint={HUB_IP}")
    incidents, summary = node.ask(*words, user=65534)
    assert "apiserver.unreachable" in incidents
    assert any("container runtime" in it and "sudo" in it for it in summary["unchecked"])
    assert "sudo" in summary["skipped"][0]["reason"]


@pytest.mark.parametrize("folder", ["/var/lib/kubelet", "/etc/kubernetes"])
def test_a_hung_mount_is_said_and_stops_neither_check_nor_an_agent(node, folder):
    node.machine.start("sh", "-ec", HUNG_MOUNT, folder)
    wait_for("the mount", lambda: "hung" in node.machine.run("cat", "/proc/self/mounts"), 30)
    _, summary = node.ask("check")
    assert "recent logs" in summary["checked"]
    assert any("hung" in it for it in summary["unchecked"] + summary["warnings"])

    pipeline = node.pipeline
    pipeline.collector()
    pipeline.agent("a", f"--host-root={node.path('/')}", "--no-state")
    pipeline.log("a", "meanwhile", range(3))
    pipeline.expect({"meanwhile": 3})


def test_diagnose_reads_state_unless_told_not_to_and_connects_to_nothing(node):
    node.kubeconfig(f"https://{HUB_IP}:6443", name="WEB-1")
    with socket.create_server((HUB_IP, 6443)) as server:
        server.setblocking(False)
        assert node.ask("diagnose")[0]["node.name-mismatch"]["evidence"][0]["source"] == "state"
        with pytest.raises(BlockingIOError):
            server.accept()
    node.write("/run/a.log", "I0102 03:04:05.000000 1 server.go:1] Started kubelet\n")
    for flags in (["--no-state"], ["--until=2100-01-01"], ["/run/a.log"]):
        incidents, summary = node.ask("diagnose", *flags)
        assert (incidents, summary["checked"]) == ({}, []), flags


def test_an_agent_reads_no_state_if_told_not_to_or_if_its_journal_is_another_machines(pipeline):
    pipeline.collector()
    root = f"--host-root={pipeline.rules}"
    for name, flags in {"a": [root], "b": [root, "--no-state"], "c": []}.items():
        pipeline.agent(name, *flags)
        pipeline.wait_for_state(name, "current")
    is_off = [pipeline.source(name, "state")["health"] == "off" for name in "abc"]
    assert is_off == [False, True, True]
