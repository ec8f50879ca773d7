"""Pulls fail."""

from dataclasses import replace

from .. import faults, steps
from ..cache import OLD_RELEASE
from ..cluster import Layout
from ..names import CDN, HOSTS, HUB_IP, PAUSE_IMAGE, REGISTRY
from ..scenario import Expect, Scenario

ALL = (1, 2, 3)
MISSING = f"{REGISTRY}/shop/app:1.5"
UNREACHABLE = Expect(
    "registry.unreachable",
    ALL,
    subject=REGISTRY,
    logged=f"dial tcp {HOSTS[REGISTRY]}:443",
    connects=f"ip daddr {HOSTS[REGISTRY]}",
)


def unreachable_from(node: int) -> Expect:
    connects = f"ip saddr 10.77.0.1{node} {UNREACHABLE.connects}"
    return replace(UNREACHABLE, nodes=[node], connects=connects)


SCENARIOS = [
    Scenario(
        "registry-black-holed",
        inject=[faults.black_hole(REGISTRY, *ALL)],
        expect=[UNREACHABLE],
        in_ci=True,
    ),
    Scenario(
        "registry-black-holed-for-one-node",
        inject=[faults.black_hole(REGISTRY, 2)],
        expect=[unreachable_from(2)],
    ),
    Scenario(
        "registry-black-holed-for-sandboxes",
        inject=[faults.black_hole(REGISTRY, *ALL), faults.pause_image_pruned()],
        expect=[UNREACHABLE],
    ),
    Scenario(
        "registry-black-holed-old-release",
        layout=Layout(release=OLD_RELEASE),
        inject=[faults.black_hole(REGISTRY, *ALL)],
        expect=[UNREACHABLE],
    ),
    Scenario("registry-refuses", inject=[faults.registry_down()], expect=[UNREACHABLE]),
    Scenario(
        "registry-name-unknown",
        inject=[faults.no_dns_record()],
        expect=[Expect("registry.dns", ALL, subject=REGISTRY, logged="no such host")],
    ),
    Scenario(
        "registry-dns-silent",
        inject=[faults.silent_dns()],
        expect=[Expect("dns.name-server-dead", ALL, subject=HUB_IP, logged=f"lookup {REGISTRY}")],
    ),
    Scenario(
        "registry-new-ca",
        inject=[faults.registry_changed(new_ca=True)],
        expect=[
            Expect("registry.tls-untrusted", ALL, subject=REGISTRY, logged="unknown authority")
        ],
    ),
    Scenario(
        "registry-wants-login",
        inject=[faults.registry_changed(login=True)],
        expect=[Expect("registry.auth", ALL, subject=REGISTRY, logged="401|no basic auth")],
    ),
    Scenario(
        "registry-plain-http",
        inject=[faults.registry_changed(tls=False)],
        expect=[Expect("registry.plain-http", ALL, subject=REGISTRY, logged="gave HTTP response")],
    ),
    Scenario(
        "registry-lacks-app-tag",
        inject=[faults.jobs_use_missing(MISSING)],
        expect=[Expect("registry.image-not-found", ALL, "info", MISSING, logged="1.5: not found")],
    ),
    Scenario(
        "registry-lacks-pause-tag",
        inject=[faults.unpublished(PAUSE_IMAGE), faults.pause_image_pruned()],
        expect=[Expect("registry.image-not-found", ALL, subject="pause", logged="3.10: not found")],
    ),
    Scenario(
        "registry-redirects-kubeadm",
        agents=[],
        job_period=0,
        inject=[faults.black_hole(CDN, 2)],
        then=[steps.watch_kubeadm_pull(2)],
        stays=0,
    ),
]
