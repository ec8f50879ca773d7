"""One worker fails; or two do, for different reasons."""

from .. import faults, ssh, steps
from ..cache import OLD_RELEASE
from ..cluster import Layout
from ..names import CNI_CONFIG, CONTAINERD_CONFIG, KUBELET_CONFIG, REGISTRY
from ..scenario import Expect, Scenario
from .registry import unreachable_from

BAD_FLAG = faults.flags(3, "kubelet", "--config", "--network-plugin=cni --config")
IS_BAD_FLAG = Expect("config.bad-flag", [3], subject="--network-plugin", logged="unknown flag")
UPPER_CASE = faults.kubelet_certificate(3, "NODE3")
IS_UPPER_CASE = Expect("node.name-mismatch", [3], says=["NODE3", "node3"], logged="NODE3")
WRONG_CA = faults.foreign_ca(3, "kubelet-ca", restart="kubelet")
IS_WRONG_CA = Expect("cert.unknown-authority", [3], logged="unknown authority")
NO_RUNTIME = faults.stopped("containerd", 2)
IS_NO_RUNTIME = Expect("component.stopped", [2], subject="containerd", logged="containerd.sock")
NO_PLUGIN = faults.removed(2, "/usr/lib/cni/bridge")
IS_NO_PLUGIN = Expect("cni.binary-missing", [2], subject="bridge", logged="failed to find plugin")
IS_FULL = Expect("host.disk-full", [2], subject="/var/lib/containerd", logged="no space left")
IS_EXPIRED = Expect("cert.expired", [2], logged="has expired|is expired")
NO_CRI = 'disabled_plugins = ["io.containerd.grpc.v1.cri"]'

SCENARIOS = [
    Scenario("kubelet-name-in-upper-case", [UPPER_CASE], [IS_UPPER_CASE], in_ci=True),
    Scenario(
        "kubelet-name-in-upper-case-old-release",
        layout=Layout(release=OLD_RELEASE),
        inject=[UPPER_CASE],
        expect=[IS_UPPER_CASE],
    ),
    Scenario(
        "kubelet-certificate-expires-in-use",
        inject=[faults.kubelet_certificate(2, "node2", lifetime=15)],
        expect=[IS_EXPIRED],
    ),
    # The server's log has the reason and not the node, and the node's log has only a refusal.
    Scenario(
        "diagnosed-over-ssh-with-no-agents",
        agents=[],
        prepare=[ssh.with_sshd()],
        inject=[faults.kubelet_certificate(2, "node2", lifetime=15)],
        then=[
            ssh.diagnose_over_ssh(IS_EXPIRED),
            ssh.bundles_agree(),
            steps.install_agents(1, 2, 3),
        ],
        expect=[IS_EXPIRED],
        in_ci=True,
        minutes=3,
    ),
    Scenario(
        "kubelet-starts-with-expired-certificate",
        inject=[faults.kubelet_certificate(2, "node2", lifetime=-3600)],
        expect=[IS_EXPIRED],
    ),
    Scenario("kubelet-trusts-wrong-ca", [WRONG_CA], [IS_WRONG_CA]),
    Scenario("kubelet-bad-flag", [BAD_FLAG], [IS_BAD_FLAG]),
    Scenario(
        "kubelet-config-missing",
        inject=[faults.removed(2, KUBELET_CONFIG, restart="kubelet")],
        expect=[Expect("config.file-missing", [2], subject=KUBELET_CONFIG, logged="config.yaml")],
    ),
    Scenario(
        "kubelet-port-taken",
        inject=[faults.port_taken(2, 10250, "kubelet")],
        expect=[Expect("host.port-in-use", [2], subject="10250", logged="already in use")],
    ),
    Scenario(
        "node-object-deleted",
        inject=[faults.node_deleted(3)],
        expect=[Expect("node.not-registered", [3], says=["node3 is gone"], logged="not found")],
        job_period=0,
        opens_within=150,
        minutes=4,
    ),
    Scenario("containerd-stopped", [NO_RUNTIME], [IS_NO_RUNTIME]),
    Scenario(
        "containerd-without-cri",
        inject=[faults.edited(3, CONTAINERD_CONFIG, "disabled_plugins = []", NO_CRI, "containerd")],
        expect=[Expect("runtime.cri-unimplemented", [3], logged="unknown service runtime")],
    ),
    Scenario(
        "cni-config-removed",
        inject=[faults.removed(3, CNI_CONFIG)],
        expect=[Expect("cni.not-configured", [3], logged="no network config found")],
        opens_within=240,
    ),
    Scenario("cni-plugin-removed", [NO_PLUGIN], [IS_NO_PLUGIN]),
    Scenario(
        "cni-addresses-leaked",
        inject=[faults.leaked_addresses(2)],
        expect=[Expect("cni.ip-exhausted", [2], subject="10.244.2.", logged="no IP addresses")],
    ),
    Scenario(
        "disk-full",
        configure=[steps.without_eviction()],
        inject=[faults.full_disk(2)],
        expect=[IS_FULL],
        resolves_within=400,
    ),
    Scenario(
        "disk-full-with-eviction",
        inject=[faults.full_disk(2)],
        expect=[Expect("host.disk-full", [2], logged="no space left|attempting to reclaim")],
        resolves_within=400,
        minutes=8,
    ),
    Scenario(
        "pair-cni-plugin-and-registry",
        inject=[NO_PLUGIN, faults.black_hole(REGISTRY, 3)],
        expect=[IS_NO_PLUGIN, unreachable_from(3)],
    ),
    Scenario(
        "pair-bad-flag-and-full-disk",
        configure=[steps.without_eviction()],
        inject=[BAD_FLAG, faults.full_disk(2)],
        expect=[IS_BAD_FLAG, IS_FULL],
        resolves_within=400,
    ),
    Scenario("pair-containerd-and-wrong-ca", [NO_RUNTIME, WRONG_CA], [IS_NO_RUNTIME, IS_WRONG_CA]),
]
