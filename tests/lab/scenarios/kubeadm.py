"""A cluster's life with real kubeadm, watched from before the first command."""

from .. import steps
from ..cluster import Layout
from ..kubeadm import faults
from ..kubeadm import steps as kubeadm
from ..scenario import Expect, Scenario

KUBEADM = Layout(kubeadm=True)
TYPO = "apii.lab.test"
UNRESOLVED = f"the name {TYPO} does not resolve"
VIRTUAL_IP = "10.77.0.100"
UNHELD = f"No machine on the local network holds the address {VIRTUAL_IP}"
WRONG_HASH = "CA hash"
NO_TOKEN = "no join token with the ID zzzzzz"

SCENARIOS = [
    Scenario(
        "quiet-kubeadm-init-and-joins",
        layout=KUBEADM,
        job_period=0,
        then=[
            kubeadm.init(),
            kubeadm.join(2, control_plane=True),
            # node3's kubelet has then restarted for longer than any hold time.
            steps.pause(120),
            kubeadm.expect_diagnose_is_quiet(1),
            kubeadm.expect_diagnose_is_quiet(3),
            kubeadm.join(3),
            kubeadm.start_workload(),
            kubeadm.expect_watch_was_quiet(),
        ],
        stays=45,
        minutes=5,
    ),
    Scenario(
        "quiet-kubeadm-maintenance",
        layout=KUBEADM,
        prepare=kubeadm.CLUSTER,
        then=[
            kubeadm.renew_certificates(1),
            kubeadm.upgrade_kubelet(1, 2, 3),
            kubeadm.drain(2),
            kubeadm.reset(2),
            kubeadm.drain(3),
            steps.reboot(3),
            kubeadm.uncordon(3),
        ],
        stays=90,
        minutes=7,
    ),
    Scenario(
        "quiet-manifests-edited",
        layout=KUBEADM,
        prepare=kubeadm.CLUSTER,
        then=[steps.suffer(faults.flag_added("etcd", "--snapshot-count=9000"), 100)],
        job_period=0,
        stays=100,
        minutes=5,
    ),
    Scenario(
        "anonymous-auth-off",
        layout=KUBEADM,
        prepare=kubeadm.CLUSTER,
        inject=[faults.flag_added("kube-apiserver", "--anonymous-auth=false")],
        expect=[Expect("component.probe-refused", [1], subject="kube-apiserver")],
        job_period=0,
        minutes=5,
    ),
    Scenario(
        "kubeadm-endpoint-mistyped",
        layout=KUBEADM,
        job_period=0,
        inject=[faults.init_with_endpoint(f"{TYPO}:6443", watch_says=[UNRESOLVED])],
        expect=[Expect("apiserver.unreachable", [1], subject=TYPO, says=[UNRESOLVED])],
        minutes=5,
    ),
    Scenario(
        "kubeadm-virtual-address-dead",
        layout=KUBEADM,
        job_period=0,
        inject=[faults.init_with_endpoint(f"{VIRTUAL_IP}:6443", watch_says=[UNHELD])],
        expect=[Expect("apiserver.unreachable", [1], subject=VIRTUAL_IP, says=[UNHELD])],
        minutes=5,
    ),
    Scenario(
        "kubeadm-join-wrong-token",
        layout=KUBEADM,
        job_period=0,
        prepare=[kubeadm.init()],
        inject=[faults.join_with_token(2, "zzzzzz.0123456789abcdef", watch_says=[NO_TOKEN])],
        expect=[Expect("auth.unauthorized", [2], says=[NO_TOKEN])],
        minutes=5,
    ),
    Scenario(
        "kubeadm-join-wrong-ca-hash",
        layout=KUBEADM,
        job_period=0,
        prepare=[kubeadm.init()],
        inject=[faults.join_with_wrong_ca_hash(2, watch_says=[WRONG_HASH])],
        expect=[Expect("cert.unknown-authority", [2], says=[WRONG_HASH])],
        minutes=3,
    ),
]
