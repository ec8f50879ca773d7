"""Services, the cluster's DNS and the overlay, with real kube-proxy and CoreDNS."""

from collections.abc import Sequence
from dataclasses import replace

from .. import faults, packaged, steps
from ..cluster import Layout
from ..kubeadm import services
from ..kubeadm.pod_network import MTU, PORT
from ..kubeadm.services import DNS_SERVICE
from ..kubeadm.steps import CLUSTER
from ..scenario import Expect, Fault, Scenario

KUBEADM = Layout(kubeadm=True)


def _scenario(
    name: str, inject: Sequence[Fault], expect: Expect, *, is_packaged: bool = False
) -> Scenario:
    install = [packaged.install_deb(), packaged.join_the_hub()] if is_packaged else []
    return Scenario(
        name,
        layout=KUBEADM,
        agents=[] if is_packaged else [1, 2, 3],
        prepare=[*install, *CLUSTER, services.await_pod_network()],
        inject=inject,
        expect=[expect],
        job_period=0,
        # The notification follows within a second.
        opens_within=29,
        minutes=4,
    )


def _named(cause: str, nodes: Sequence[int], *says: str) -> Expect:
    return Expect(cause, nodes, says=says)


SCENARIOS = [
    _scenario(
        "service-rules-flushed",
        [services.rules_flushed(3)],
        _named("proxy.rules-missing", [3], "kube-proxy's rules are missing on node3", DNS_SERVICE),
        is_packaged=True,
    ),
    _scenario(
        "service-rules-stale",
        [services.frozen("kube-proxy", 3), services.dns_pod_replaced()],
        _named("proxy.rules-stale", [3], "kube-proxy's rules are stale on node3"),
    ),
    replace(
        _scenario(
            "kube-proxy-cannot-sync",
            [services.chains_held(3), services.dns_pod_replaced()],
            Expect("proxy.sync-failed", [3], subject="iptables", logged="iptables-restore"),
        ),
        # kube-proxy tries every 30 s, and logs no success.
        opens_within=90,
        resolves_within=150,
        minutes=7,
    ),
    _scenario(
        "service-without-backend",
        [services.dns_selector_mistyped()],
        _named("proxy.no-backend", [1, 2, 3], f"Service {DNS_SERVICE} has no live backend"),
    ),
    _scenario(
        "coredns-frozen",
        [services.frozen("coredns", 1)],
        _named("dns.coredns-down", [1], "CoreDNS is down on node1"),
    ),
    _scenario(
        "coredns-upstream-silent",
        [faults.drop(1, "forward", "iifname cni0 oifname host0 udp dport 53")],
        _named("dns.upstream-down", [1], "CoreDNS on node1", "upstream"),
    ),
    _scenario(
        "overlay-port-blocked",
        [faults.drop(2, "input", f"udp dport {PORT}")],
        _named("net.overlay-blocked", [2], "port is blocked", f"UDP port {PORT}"),
        is_packaged=True,
    ),
    _scenario(
        "overlay-mtu-too-large",
        [faults.drop(3, "input", f"udp dport {PORT} meta length > 1300")],
        _named("net.overlay-mtu", [3], f"MTU of {MTU} is too large for node3", "1250 bytes"),
    ),
    _scenario(
        "overlay-routes-lost",
        [services.overlay_routes_lost(3)],
        _named("net.overlay-routes-lost", [3], "flannel.1 on node3"),
    ),
    _scenario(
        "pod-range-overlapped",
        [services.bridge_added(2, "10.244.2.126/25")],
        _named("net.pod-range-overlap", [2], "10.244.2.0/25 of br-app"),
    ),
    _scenario(
        "forwarding-rejected",
        [services.forwarding_rejected(2)],
        _named("net.forwarding-rejected", [2], "firewall on node2"),
    ),
    _scenario(
        "cluster-dns-wrong",
        [services.cluster_dns_changed(3, "10.96.0.53")],
        _named("kubelet.cluster-dns-wrong", [3], "clusterDNS is 10.96.0.53"),
    ),
    Scenario(
        "quiet-rollouts-and-denied-probes",
        layout=KUBEADM,
        prepare=[*CLUSTER, services.await_pod_network()],
        then=[
            services.roll_out("deployment/coredns"),
            services.roll_out("daemonset/kube-proxy"),
            steps.pause(20),
            services.deny_traffic_and_churn(),
        ],
        job_period=0,
        stays=45,
        minutes=5,
    ),
]
