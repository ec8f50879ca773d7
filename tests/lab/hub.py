"""The network between the nodes, and what it offers them: DNS and a registry."""

import http.server
import json
import ssl
import subprocess
import threading
from pathlib import Path

from . import cache
from .images import ImageStore
from .names import APP_IMAGE, CDN, HOSTS, HUB_IP, PAUSE_IMAGE, REDIRECTOR, REGISTRY, WORK
from .pki import Certificate
from .shell import Word, put, run


class Hub:
    """Lives in the lab's own network namespace."""

    def __init__(self) -> None:
        self.registry_ca = Certificate("Lab Root CA")
        self.images = ImageStore(WORK / "registry")
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}
        commands = [
            "link set lo up",
            "link add br0 address 02:00:00:77:00:01 type bridge",
            *(f"address add {ip}/24 dev br0" for ip in (HUB_IP, *HOSTS.values())),
            "link set br0 up",
        ]
        run("ip", "-batch", "-", stdin="\n".join(commands))
        self.publish(PAUSE_IMAGE)
        self.publish(APP_IMAGE)
        self.serve_dns()
        self.serve_registry()

    def run(self, *command: Word, stdin: str = "") -> str:
        return run(*command, stdin=stdin)

    def start(self, name: str, *command: Word) -> None:
        """Starts a daemon, in place of any of that name. It logs to NAME.log."""
        self.stop(name)
        with (WORK / f"{name}.log").open("a") as log:
            self._daemons[name] = subprocess.Popen([*map(str, command)], stdout=log, stderr=log)

    def stop(self, name: str) -> None:
        if daemon := self._daemons.pop(name, None):
            daemon.terminate()
            try:
                daemon.wait(20)
            except subprocess.TimeoutExpired:
                daemon.kill()
                daemon.wait()

    def publish(self, image: str) -> None:
        """Adds a busybox image that sleeps."""
        busybox = cache.root_tree() / "bin/busybox"
        files = {f"bin/{applet}": busybox for applet in ("sh", "sleep", "nc")}
        self.images.build(image, files, ["sleep", "2147483647"])

    def serve_dns(self, without: str = "") -> None:
        records = [f"--host-record={name},{ip}" for name, ip in HOSTS.items() if name != without]
        self.start(
            "dns",
            *("chroot", cache.root_tree(), "dnsmasq", "--no-daemon", "--conf-file=/dev/null"),
            *("--no-resolv", "--no-hosts", "--local=/#/"),
            *("--bind-interfaces", f"--listen-address={HUB_IP}", *records),
        )

    def serve_registry(
        self, *, issuer: Certificate | None = None, tls: bool = True, login: bool = False
    ) -> None:
        pem = str(self._server_pem(REGISTRY, issuer or self.registry_ca))
        config: dict[str, object] = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self.images.root)}},
            "http": {
                "addr": f"{HOSTS[REGISTRY]}:443",
                "tls": {"certificate": pem, "key": pem} if tls else {},
            },
        }
        if login:
            put(WORK / "htpasswd", "")
            config["auth"] = {"htpasswd": {"realm": "registry", "path": f"{WORK}/htpasswd"}}
        put(WORK / "registry.yml", json.dumps(config))
        program = cache.root_tree() / "usr/bin/docker-registry"
        self.start("registry", program, "serve", WORK / "registry.yml")

    def serve_redirector(self) -> None:
        """A registry that, like registry.k8s.io, sends every request for content elsewhere."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._server_pem(REDIRECTOR, self.registry_ca))
        server = http.server.ThreadingHTTPServer((HOSTS[REDIRECTOR], 443), _Redirect)
        server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def _server_pem(self, host: str, issuer: Certificate) -> Path:
        certificate = Certificate(host, issuer, hosts=[host])
        put(WORK / f"{host}.pem", certificate.pem + certificate.key_pem)
        return WORK / f"{host}.pem"


class _Redirect(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path.rstrip("/") == "/v2":
            self.send_response(200)
        else:
            self.send_response(307)
            self.send_header("Location", f"https://{CDN}{self.path}")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass
