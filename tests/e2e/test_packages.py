"""The units, packages and chart, as files. The lab's `installed-*` scenarios run them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.shell import LabError, put, run

REPOSITORY = Path(__file__).parents[2]
DEPLOY = REPOSITORY / "deploy"


def build(kind: str, binary: Path, folder: Path) -> str:
    return run(DEPLOY / "packages/build", kind, binary, folder).strip()


def render(*values: str) -> str:
    return run("helm", "template", "ff", DEPLOY / "chart", *(f"--set={it}" for it in values))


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
def test_a_package_has_the_program_and_its_manual(binary: Path, tmp_path: Path, kind: str) -> None:
    lister = {
        "deb": ["dpkg-deb", "--contents"],
        "rpm": ["rpm", f"--dbpath={tmp_path}/db", "--query", "--list", "--package"],
    }
    listed = run(*lister[kind], build(kind, binary, tmp_path))
    for path in ("bin/firstfault", "firstfault-install-agent.1.gz", "completions/firstfault"):
        assert f"{path}\n" in listed


def test_the_image_runs(binary: Path, tmp_path: Path) -> None:
    version = run(binary, "--version")
    layout, bundle = tmp_path / "layout", tmp_path / "bundle"
    shutil.unpack_archive(build("oci", binary, tmp_path), layout)
    run("umoci", "unpack", "--image", f"{layout}:{version.split()[1]}", bundle)
    [program] = json.loads((bundle / "config.json").read_text())["process"]["args"]
    assert run("chroot", bundle / "rootfs", program, "--version") == version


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
    rendered = render("collector.replicas=3", "collector.database.url=postgres://db.test/ff")
    assert "replicas: 3" in rendered and "FIRSTFAULT_DATABASE" in rendered
    assert "PersistentVolumeClaim" not in rendered
