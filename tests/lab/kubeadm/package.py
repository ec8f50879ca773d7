"""The kubelet as a Debian package, laid out as Kubernetes' own kubelet and kubeadm packages are."""

import shutil
from pathlib import Path

from ..names import FILES, WORK
from ..node import Node
from ..shell import put, run

UNITS = "usr/lib/systemd/system"
DEB = "/root/kubelet.deb"
CONTROL = """\
Package: kubelet
Version: {version}
Architecture: amd64
Maintainer: firstfault lab
Description: The Kubernetes node agent
"""
POSTINST = """\
#!/bin/sh -e
systemctl enable kubelet.service
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl restart kubelet.service
fi
"""


def build(programs: Path, version: str) -> Path:
    tree, deb = WORK / "kubelet-package", WORK / f"kubelet_{version}.deb"
    files = {
        "DEBIAN/control": CONTROL.format(version=version),
        "DEBIAN/conffiles": "/etc/default/kubelet\n",
        "etc/default/kubelet": "KUBELET_EXTRA_ARGS=\n",
        "etc/kubernetes/manifests/.kubelet-keep": "",
        f"{UNITS}/kubelet.service": (FILES / "kubelet.service").read_text(),
        f"{UNITS}/kubelet.service.d/10-kubeadm.conf": (FILES / "10-kubeadm.conf").read_text(),
    }
    for name, text in files.items():
        put(tree / name, text)
    put(tree / "DEBIAN/postinst", POSTINST, 0o755)
    put(tree / "usr/bin/kubelet", (programs / "kubelet").read_bytes(), 0o755)
    run("dpkg-deb", "-Znone", "--build", tree, deb)
    shutil.rmtree(tree)
    return deb


def install(node: Node, deb: Path) -> None:
    """Installs or upgrades it, whether the node is up or not."""
    node.write(DEB, deb.read_bytes())
    on_node = node.entering() if node.is_up() else ["chroot", str(node.path("/"))]
    run(*on_node, "dpkg", "--install", DEB)
    node.path(DEB).unlink()
