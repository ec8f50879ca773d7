"""A node runs out of something. No Jobs run, so little or nothing is logged."""

from collections.abc import Sequence
from dataclasses import replace

from .. import packaged, shortages, steps
from ..scenario import Expect, Fault, Scenario, Step

KUBELET, IMAGES, POD_LOGS = "/var/lib/kubelet", "/var/lib/containerd", "/var/log/pods"
VOLUME = f"{KUBELET}/plugins/files.csi.example/globalmount"


def _scenario(
    name: str,
    fault: Fault,
    expect: Expect,
    prepare: Sequence[Step] = (),
    *,
    is_packaged: bool = False,
    within: float = 120,
) -> Scenario:
    install = [packaged.install_deb(), packaged.join_the_hub()] if is_packaged else []
    return Scenario(
        name,
        inject=[fault],
        expect=[expect],
        configure=[steps.without_eviction()],
        prepare=[*install, *prepare],
        agents=[] if is_packaged else [1, 2, 3],
        job_period=0,
        opens_within=within,
        resolves_within=within,
        minutes=within / 60,
    )


def _state(cause: str, node: int, *says: str, severity: str = "critical") -> Expect:
    return Expect(cause, [node], severity, says=says, is_state=True)


FILL = shortages.no_space(2, f"{IMAGES}/core.1234")
IS_FULL = _state("host.disk-full", 2, "is full", f"{IMAGES}/core.1234")
HANG = shortages.hung_mount(2, KUBELET)
IS_HUNG = _state("host.mount-hung", 2, KUBELET)

SCENARIOS = [
    _scenario("disk-quietly-full", FILL, IS_FULL),
    _scenario("disk-quietly-full-packaged", FILL, IS_FULL, is_packaged=True),
    _scenario(
        "disk-out-of-inodes",
        shortages.no_inodes(3, f"{KUBELET}/sessions"),
        _state("host.disk-full", 3, "out of inodes", f"{KUBELET}/sessions"),
        [shortages.resize(3, KUBELET, "nr_inodes=5000")],
    ),
    _scenario(
        "disk-read-only",
        shortages.read_only(2, KUBELET),
        _state("host.disk-error", 2, "read-only", KUBELET),
    ),
    _scenario("mount-hung", HANG, IS_HUNG),
    _scenario("mount-hung-packaged", HANG, IS_HUNG, is_packaged=True),
    # It lasts until the agent's blindness would be an incident of its own.
    replace(
        _scenario(
            "log-mount-hung",
            shortages.hung_mount(2, POD_LOGS),
            _state("host.mount-hung", 2, POD_LOGS),
        ),
        stays=75,
    ),
    _scenario(
        "volume-hung",
        shortages.hung_mount(3, VOLUME),
        _state("host.volume-hung", 3, VOLUME, severity="warning"),
    ),
    _scenario(
        "containerd-at-pids-limit",
        shortages.no_more_tasks(2, "containerd"),
        _state("host.pid-limit", 2, "containerd", "TasksMax"),
    ),
    _scenario(
        "kubelet-at-open-file-limit",
        shortages.no_more_files(3, "kubelet"),
        _state("host.file-limit", 3, "kubelet", "LimitNOFILE"),
    ),
    _scenario(
        "kubelet-throttled",
        shortages.cpu_quota(2, "kubelet", "0.1%"),
        _state("host.cpu-throttled", 2, "kubelet", "0.1% of one CPU"),
    ),
    _scenario(
        "etcd-starved-of-cpu",
        shortages.cpu_hog(1, "etcd"),
        _state("host.cpu-starved", 1, "etcd", "batch.service"),
    ),
    _scenario(
        "disk-filling",
        shortages.growing_file(2, f"{KUBELET}/debug.log", 300_000),
        Expect("host.disk-filling", [2], "warning", says=["UTC", f"{KUBELET}/debug.log"]),
        [shortages.resize(2, KUBELET, "size=256m")],
        within=240,
    ),
    _scenario(
        "etcd-quota-filling",
        shortages.growing_etcd(60_000),
        Expect("etcd.quota-filling", [1], "warning", says=["UTC", "32 MiB"]),
        within=240,
    ),
]
