"""A cluster's life with real kubeadm, watched from before the first command."""

from .. import steps
from ..cluster import Layout
from ..kubeadm import steps as kubeadm
from ..scenario import Scenario

KUBEADM = Layout(kubeadm=True)

SCENARIOS = [
    Scenario(
        "quiet-kubeadm-init-and-joins",
        layout=KUBEADM,
        job_period=0,
        then=[
            kubeadm.init(),
            kubeadm.join(2, control_plane=True),
            # node3 has then waited for well over two minutes, while its kubelet restarted.
            steps.pause(90),
            kubeadm.join(3),
            kubeadm.start_workload(),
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
]
