"""A certificate is about to expire, or will be refused at the next connection."""

from .. import certificate_faults as faults
from ..cache import OLD_RELEASE
from ..cluster import Layout
from ..names import API, API_HOSTS, PKI
from ..scenario import Expect, Scenario

DAY = 86400
SERVING = f"{PKI}/apiserver.crt"
DATED = "expires on 20"

SCENARIOS = [
    Scenario(
        "certificates-have-two-days-left",
        inject=[
            faults.reissued("apiserver", "kube-apiserver", lifetime=2 * DAY),
            faults.reissued("scheduler-client", "system:kube-scheduler", lifetime=3 * DAY),
        ],
        expect=[Expect("cert.expiring", [1], "warning", SERVING, says=[DATED], is_state=True)],
    ),
    Scenario(
        "certificate-in-its-last-day",
        inject=[faults.reissued("apiserver", "kube-apiserver", lifetime=DAY // 2)],
        expect=[Expect("cert.expiring", [1], subject=SERVING, says=[DATED], is_state=True)],
    ),
    Scenario(
        "certificate-renewed-without-restart",
        layout=Layout(release=OLD_RELEASE),
        inject=[faults.renewed_without_restart(2, lifetime=2 * DAY)],
        expect=[Expect("cert.expiring", [2], "warning", says=[DATED, "still presents the old"])],
    ),
    # A Job would make a new connection, and the lab's own would be refused.
    Scenario(
        "certificate-reissued-without-a-name",
        job_period=0,
        inject=[faults.reissued("apiserver", "kube-apiserver", hosts=API_HOSTS[1:])],
        expect=[Expect("cert.san-mismatch", [1], subject=API, says=[SERVING], is_state=True)],
    ),
    Scenario(
        "certificate-reissued-by-another-ca",
        job_period=0,
        inject=[faults.reissued("apiserver", "kube-apiserver", foreign=True)],
        expect=[Expect("cert.unknown-authority", [1], subject=SERVING, is_state=True)],
    ),
    Scenario(
        "quiet-kubelets-own-certificate-expired", configure=[faults.year_old_kubelets()], stays=30
    ),
]
