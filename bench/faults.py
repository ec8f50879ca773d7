"""The lines of a storm: a kubelet's, each of them a fault."""

_PULL = 'log.go:32] "PullImage from image service failed" err="rpc error: code = '
_TEMPLATES = [
    _PULL + r"Unknown desc = failed to pull and unpack image \"{registry}/app:1\": failed to "
    r"resolve reference \"{registry}/app:1\": failed to do request: Head "
    r'\"https://{registry}/v2/app/manifests/1\": dial tcp {ip}:443: i/o timeout" '
    'image="{registry}/app:1"',
    _PULL + r"NotFound desc = failed to pull and unpack image \"{image}\": failed to resolve "
    r'reference \"{image}\": {image}: not found" image="{image}"',
    r'reflector.go:200] "Failed to watch" err="failed to list *v1.Pod: Get '
    r"\"https://{ip}:6443/api/v1/pods?resourceVersion={number}\": dial tcp {ip}:6443: connect: "
    'connection refused"',
    r'pod_workers.go:1324] "Error syncing pod, skipping" err="failed to \"StartContainer\" for '
    r"\"etcd\" with CrashLoopBackOff: \"back-off 10s restarting failed container=etcd "
    r'pod=etcd-n{name}_kube-system(0a1b)\"" pod="kube-system/etcd-n{name}"',
    'kubelet.go:2014] "Unable to make pod data directories" '
    'err="mkdir /var/lib/kubelet/pods/p{name}: no space left on device"',
]


def fault(number: int, names: int | None = None) -> str:
    """No two are alike. They name `names` registries, images and pods, or else ever new ones."""
    name, kind = divmod(number, len(_TEMPLATES))
    name = name % names if names else name
    return f"E0102 03:04:05.{number % 1_000_000:06} 71 " + _TEMPLATES[kind].format(
        number=number,
        name=name,
        registry=f"r{name}.example.test",
        image=f"registry.example.test/app-{name}:9",
        ip=f"198.18.{name >> 8 & 255}.{name & 255}",
    )
