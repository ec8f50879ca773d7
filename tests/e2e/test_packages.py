"""The units, packages, image and chart. The lab's `installed-*` scenarios put them on a cluster."""

import functools
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.e2e.booted import booted
from tests.e2e.pipeline import Pipeline, Service
from tests.e2e.test_replicas import DATABASE, Postgres
from tests.lab.shell import LabError, put, run

REPOSITORY = Path(__file__).parents[2]
DEPLOY = REPOSITORY / "deploy"
UNITS = ("firstfault-agent", "firstfault-collector")
# How each installs, upgrades and removes. Installing again runs the scripts as an upgrade does.
# rpm is told of no dependencies since its database is empty, and so lacks /bin/sh.
MANAGERS = {
    "deb": ("dpkg --install", "dpkg --install", "dpkg --purge"),
    "rpm": ("rpm --install --nodeps", "rpm --reinstall --nodeps", "rpm --erase"),
}


def build(kind: str, binary: Path, folder: Path) -> str:
    return run(DEPLOY / "packages/build", kind, binary, folder).strip()


def render(*values: str) -> str:
    return run("helm", "template", "ff", DEPLOY / "chart", *(f"--set={it}" for it in values))


def objects(manifest: str) -> dict[str, dict]:
    """Each object, by its kind."""
    convert = ["kubectl", "annotate", "--local", "-f", "-", "-o", 'jsonpath={@}{"\\n"}', "read=yes"]
    return {it["kind"]: it for it in map(json.loads, run(*convert, stdin=manifest).splitlines())}


def in_root(root: Path, binary: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs the program where there is nothing else, so that it can install nothing here."""
    shutil.copy(binary, root / "firstfault")
    (root / "proc").mkdir(exist_ok=True)
    jail = ["unshare", "--net", "--pid", "--fork", "--mount-proc", f"--root={root}"]
    return subprocess.run([*jail, "/firstfault", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("service", ["agent", "collector"])
def test_a_dry_run_prints_a_valid_and_hardened_unit(
    binary: Path, tmp_path: Path, service: str
) -> None:
    printed = in_root(tmp_path, binary, "install", service, "--dry-run").stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["firstfault", "proc"]
    unit = tmp_path / f"firstfault-{service}.service"
    put(unit, printed.replace("/usr/local/bin/firstfault", str(binary)))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, verified.stdout + verified.stderr) == (0, "")
    run("systemd-analyze", "security", "--offline=true", "--threshold=30", unit)


def test_without_systemd_nothing_is_installed(binary: Path, tmp_path: Path) -> None:
    refused = in_root(tmp_path, binary, "install", "collector")
    assert refused.returncode == 2
    assert refused.stderr.startswith("firstfault: systemd is not running here;")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["firstfault", "proc"]


@pytest.mark.parametrize("kind", ["deb", "rpm"])
def test_settings_and_data_outlast_an_upgrade_and_a_removal(
    binary: Path, tmp_path: Path, kind: str
) -> None:
    package = "/" + Path(build(kind, binary, tmp_path)).name
    install, upgrade, remove = MANAGERS[kind]
    with booted(tmp_path) as machine:

        def pids() -> set[str]:
            return set(machine.run("systemctl", "show", "-P", "MainPID", *UNITS).split()) - {"0"}

        def kept() -> tuple[str, list[str]]:
            """The settings, the CA, and the silences that the collector has in its database."""
            files = "cat /etc/firstfault/* /var/lib/firstfault/collector/credentials/ca.pem"
            silences = machine.run("firstfault", "silence", "list")
            return machine.run("sh", "-c", files), silences.splitlines()

        machine.run(*install.split(), package)
        manual = [
            "man/man1/firstfault-install-agent.1.gz",
            "bash-completion/completions/firstfault",
        ]
        machine.run("ls", *(f"/usr/share/{path}" for path in manual))
        assert pids() == set()
        machine.run("firstfault", "install", "collector", "--listen=127.0.0.1:7411")
        machine.run("firstfault", "install", "agent")
        machine.run("sh", "-c", "echo '# Mine.' >>/etc/firstfault/agent.toml")
        machine.run("firstfault", "silence", "add", "--node=a", "--for=1h", "--reason=mine")
        before, old = kept(), pids()
        assert "# Mine." in before[0] and "mine" in before[1][-1] and len(old) == 2

        machine.run(*upgrade.split(), package)
        assert len(pids() - old) == 2 and kept() == before

        machine.run(*remove.split(), "firstfault")
        assert pids() == set()
        assert not machine.run("find", "/usr/bin", "/etc/systemd", "-name", "firstfault*")

        machine.run(*install.split(), package)
        for service in ("collector", "agent"):
            machine.run("firstfault", "install", service, "--upgrade")
        assert len(pids()) == 2 and kept() == before


def test_the_image_serves_from_postgresql_as_the_chart_runs_it(
    binary: Path, tmp_path: Path, pipeline: Pipeline
) -> None:
    """One of the replicas, with no kubelet. test_replicas.py has several work together."""
    layout, bundle, root = tmp_path / "layout", tmp_path / "bundle", tmp_path / "bundle/rootfs"
    shutil.unpack_archive(build("oci", binary, tmp_path), layout)
    version = run(binary, "--version").split()[1]
    run("umoci", "unpack", "--image", f"{layout}:{version}", bundle)
    process = json.loads((bundle / "config.json").read_text())["process"]
    user = "{uid}:{gid}".format(**process["user"])

    rendered = objects(render("collector.replicas=3", f"collector.database.url={DATABASE}"))
    assert rendered["Deployment"]["spec"]["replicas"] == 3
    assert "PersistentVolumeClaim" not in rendered
    [container] = rendered["Deployment"]["spec"]["template"]["spec"]["containers"]
    [variable], secret = container["env"], rendered["Secret"]
    reference = variable["valueFrom"]["secretKeyRef"]
    assert reference["name"] == secret["metadata"]["name"]
    environment = {variable["name"]: secret["stringData"][reference["key"]]}

    mounts = {it["name"]: root / it["mountPath"].lstrip("/") for it in container["volumeMounts"]}
    for name, text in secret["stringData"].items():
        put(mounts["settings"] / name, text)
    run(binary, "credentials", "init", "--credentials", mounts["credentials"])
    mounts["data"].mkdir()
    run("chown", "-R", user, mounts["credentials"], mounts["data"])

    database = Postgres(pipeline.cleanup)
    command = ["chroot", f"--userspec={user}", root, *process["args"], *container["args"]]
    pod = Service(command, tmp_path / "pod.out", environment)
    pipeline.cleanup.callback(pod.kill)
    pod.wait_to_say("listening")
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    for probe in (container[it]["httpGet"] for it in ("livenessProbe", "readinessProbe")):
        url = f"{probe['scheme']}://127.0.0.1:{ports[probe['port']]}{probe['path']}"
        curl = ["curl", "-fsS", "--noproxy", "*", "--cacert", mounts["credentials"] / "ca.pem"]
        pipeline.wait_for(url, functools.partial(run, *curl, url))
    count = run(database.programs / "psql", "-XAtc", "SELECT count(*) FROM replicas", DATABASE)
    assert (count, list(mounts["data"].glob("*.db"))) == ("1\n", [])


def test_the_chart_has_the_programs_version(binary: Path) -> None:
    versions = re.findall(
        r"^(?:appV|v)ersion: (.*)", (DEPLOY / "chart/Chart.yaml").read_text(), re.M
    )
    assert versions == [run(binary, "--version").split()[1]] * 2


def test_the_plain_manifest_is_fresh() -> None:
    def words(text: str) -> list[str]:
        """Helm's releases differ in their blank lines."""
        return text.split()

    is_fresh = words((DEPLOY / "firstfault.yaml").read_text()) == words(run(DEPLOY / "render"))
    assert is_fresh, "run `deploy/render > deploy/firstfault.yaml`"


def test_an_outside_collector_leaves_only_the_daemon_set() -> None:
    rendered = render("collector.url=https://192.0.2.7:7411")
    assert re.findall(r"^kind: (.*)", rendered, re.M) == ["DaemonSet"]
    assert "--collector=https://192.0.2.7:7411" in rendered


def test_replicas_need_a_database() -> None:
    with pytest.raises(LabError, match="set collector.database.url"):
        render("collector.replicas=3")
