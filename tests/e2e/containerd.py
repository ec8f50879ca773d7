"""The settings of a real containerd on a test's machine."""


def containerd_config(sandbox_image: str) -> str:
    return f"""
version = 2
root = "/run/containerd-root"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{sandbox_image}"
containerd.snapshotter = "native"
registry.config_path = "/etc/containerd/certs.d"
"""
