"""The images that kubeadm pulls, made from the lab's own programs."""

from pathlib import Path

from .. import cache
from ..hub import Hub
from ..images import LOADER
from ..shell import run

LIBRARIES = "usr/lib/x86_64-linux-gnu"
XTABLES = "usr/sbin/xtables-nft-multi"


def publish(hub: Hub, programs: Path, config: Path) -> dict[str, str]:
    """Publishes all that this kubeadm configuration needs. Returns each image by its name."""
    listed = run(programs / "kubeadm", "config", "images", "list", "--config", config).split()
    images = {image.rpartition("/")[2].partition(":")[0]: image for image in listed}
    for name, image in images.items():
        match name:
            case "pause":
                hub.publish(image)
            case "coredns":
                hub.images.build(image, {"coredns": cache.coredns()}, ["/coredns"])
            case "kube-proxy":
                files = {"usr/local/bin/kube-proxy": programs / name, **_iptables()}
                hub.images.build(image, files, ["/usr/local/bin/kube-proxy"])
            case _:
                hub.images.build_server(image, programs / name)
    return images


def _iptables() -> dict[str, Path]:
    """iptables and nft from the nodes' tree, with all that they load."""
    tree = cache.root_tree()
    linked = run("chroot", tree, "ldd", "/usr/sbin/nft", f"/{XTABLES}").splitlines()
    libraries = [Path(line.split()[2]).name for line in linked if "=>" in line]
    # The `statistic` match loads libm, and only once a Service has two endpoints.
    loaded = [f"{LIBRARIES}/{name}" for name in (*libraries, "libm.so.6", "xtables")]
    tools = [f"{ip}tables{verb}" for ip in ("ip", "ip6") for verb in ("", "-save", "-restore")]
    return {
        **{path: tree / path for path in loaded},
        **{f"bin/{tool}": tree / XTABLES for tool in tools},
        "bin/nft": tree / "usr/sbin/nft",
        LOADER: tree / LIBRARIES / Path(LOADER).name,
    }
