"""etcd or the API server fails, and everything else complains."""

from .. import faults
from ..cluster import Layout
from ..names import API, API_HOSTS, PKI
from ..scenario import Expect, Scenario

THREE_MEMBERS = Layout(etcd_members=3)
WEBHOOK = "validate.policy.lab.test"
HTTP_TO_ETCD = faults.flags(1, "kube-apiserver", "https://10.77", "http://10.77")
# Only the probe can tell that the two ends disagree about TLS.
SCHEME_MISMATCH = Expect(
    "etcd.connection-dropped|etcd.tls",
    [1],
    subject="2379",
    says=["speaks TLS", "http://"],
    logged="does not look like a TLS handshake",
)

SCENARIOS = [
    Scenario(
        "etcd-port-dropped",
        layout=THREE_MEMBERS,
        inject=[faults.drop(1, "output", "tcp dport 2379")],
        expect=[
            Expect(
                "net.firewall",
                [1],
                subject="2379",
                logged=":2379: (read: connection timed out|i/o timeout)",
                connects="ip saddr 10.77.0.11 tcp dport 2379",
            )
        ],
    ),
    Scenario(
        "etcd-loses-quorum",
        layout=THREE_MEMBERS,
        inject=[faults.stopped("etcd", 2, 3)],
        expect=[Expect("component.stopped", [2, 3], subject="etcd", logged="lost leader")],
    ),
    Scenario(
        "etcd-member-partitioned",
        layout=THREE_MEMBERS,
        inject=[faults.drop(3, "input", "tcp dport 2380", "tcp sport 2380")],
        # Critical only if the API server's use of that member takes the controllers down.
        expect=[
            Expect(
                "net.firewall",
                [3],
                "warning|critical",
                logged="lost TCP streaming connection|peer became inactive",
                connects="tcp dport 2380",
            )
        ],
    ),
    Scenario("etcd-dialled-with-http", inject=[HTTP_TO_ETCD], expect=[SCHEME_MISMATCH], in_ci=True),
    Scenario(
        "etcd-dialled-with-http-static-pods",
        layout=Layout(static_pods=True),
        inject=[HTTP_TO_ETCD],
        expect=[SCHEME_MISMATCH],
        resolves_within=180,
    ),
    Scenario(
        "etcd-wrong-ca",
        inject=[
            faults.flags(
                1, "kube-apiserver", f"cafile={PKI}/etcd/ca.crt", f"cafile={PKI}/front-proxy-ca.crt"
            )
        ],
        expect=[Expect("etcd.tls", [1], subject="2379", logged="unknown authority")],
    ),
    Scenario(
        "etcd-wrong-client-certificate",
        inject=[faults.foreign_etcd_client()],
        expect=[Expect("etcd.tls", [1], logged="failed to verify client")],
    ),
    Scenario(
        "etcd-quota",
        inject=[faults.full_etcd()],
        expect=[Expect("etcd.quota-exceeded", [1], logged="space exceeded|NOSPACE")],
        resolves_within=400,
    ),
    Scenario(
        "apiserver-stopped",
        inject=[faults.stopped("kube-apiserver", 1)],
        expect=[Expect("component.stopped", [1], subject="kube-apiserver", logged="6443.*refused")],
    ),
    Scenario(
        "apiserver-cut-off-from-one-node",
        inject=[faults.drop(3, "output", "tcp dport 6443")],
        expect=[
            Expect(
                "net.firewall",
                [3],
                subject=":6443",
                logged="6443.*(deadline exceeded|Client.Timeout)",
                connects="ip saddr 10.77.0.13 tcp dport 6443",
            )
        ],
    ),
    Scenario(
        "apiserver-port-taken",
        inject=[faults.port_taken(1, 6443, "kube-apiserver")],
        expect=[Expect("host.port-in-use", [1], subject="6443", logged="already in use")],
    ),
    Scenario(
        "apiserver-webhook-has-no-pods",
        inject=[faults.webhook_without_pods(WEBHOOK)],
        expect=[Expect("apiserver.webhook-unavailable", [1], subject=WEBHOOK, logged=WEBHOOK)],
        resolves_within=300,
    ),
    Scenario(
        "scheduler-forbidden",
        inject=[faults.scheduler_without_its_role()],
        expect=[Expect("auth.forbidden", [1], subject="kube-scheduler", logged="is forbidden")],
        opens_within=180,
        minutes=4,
    ),
    Scenario(
        "apiserver-certificate-expired",
        inject=[faults.apiserver_certificate(lifetime=-3600)],
        expect=[Expect("cert.expired", [1], subject=API, logged="certificate has expired")],
    ),
    Scenario(
        "apiserver-certificate-lacks-name",
        inject=[faults.apiserver_certificate(hosts=API_HOSTS[1:])],
        expect=[Expect("cert.san-mismatch", [1], subject=API, logged="certificate is valid for")],
    ),
]
