"""A node loses its way to a server: by a name, an address, a route or a neighbour."""

from .. import faults, keepalived, packaged, route_faults, steps
from ..keepalived import VIRTUAL_IP
from ..names import API, API_IP, HUB_IP, NODE_IPS
from ..scenario import Expect, Fault, Scenario

RESOLV_CONF = "/etc/resolv.conf"
NAME_SERVER = f"nameserver {HUB_IP}\n"
UNUSED_IP = "10.77.0.99"
TWO_API_SERVERS = [keepalived.in_front_of_two_api_servers()]


def cut_off(name: str, fault: Fault, cause: str, *says: str) -> Scenario:
    return Scenario(
        name,
        prepare=[route_faults.with_management_link(3), steps.pause(8)],
        inject=[fault],
        expect=[Expect(cause, [3], says=says, is_state=True)],
        # Long enough for the kubelet to give up on its connection.
        stays=45,
    )


SCENARIOS = [
    cut_off(
        "route-removed",
        route_faults.routes_removed(3),
        *("net.no-route", f"The route to {route_faults.SUBNET} on node3 was removed at", "(pid "),
    ),
    cut_off(
        "address-removed",
        route_faults.address_removed(3),
        *("net.address-removed", f"{NODE_IPS['node3']} was removed from host0 on node3"),
    ),
    cut_off("link-down", route_faults.link_down(3), "net.link-down", "host0 on node3 is down"),
    Scenario(
        "route-is-a-black-hole",
        inject=[route_faults.black_hole_route(3, API_IP)],
        expect=[Expect("net.route-refuses", [3], says=["blackhole", API_IP], is_state=True)],
        job_period=0,
    ),
    Scenario(
        "address-taken-twice-packaged",
        agents=[],
        prepare=[packaged.install_deb(), packaged.join_the_hub()],
        inject=[route_faults.address_taken(3, of=2)],
        expect=[
            Expect(
                "net.duplicate-address",
                [2, 3],
                says=[f"Two machines answer for {NODE_IPS['node2']}"],
                is_state=True,
            )
        ],
        job_period=0,
    ),
    Scenario(
        "virtual-address-held-by-none",
        configure=TWO_API_SERVERS,
        inject=[faults.stopped("keepalived", 2, 1)],
        expect=[
            Expect(
                "net.address-unheld",
                [1, 2, 3],
                says=[f"No node holds the API server's virtual address {VIRTUAL_IP}", "keepalived"],
                is_state=True,
            )
        ],
        job_period=0,
        minutes=3,
    ),
    Scenario(
        "virtual-address-held-by-two",
        configure=TWO_API_SERVERS,
        inject=[keepalived.deaf_backup()],
        expect=[
            Expect(
                "net.duplicate-address",
                [1, 2],
                says=[f"Two machines answer for {VIRTUAL_IP}: node1 and node2"],
                is_state=True,
            )
        ],
        job_period=0,
    ),
    Scenario(
        "quiet-virtual-address-moved",
        configure=TWO_API_SERVERS,
        then=[keepalived.move_there_and_back()],
        job_period=0,
        minutes=3,
    ),
    Scenario(
        "hosts-file-stale",
        inject=[faults.edited(3, "/etc/hosts", f"{API_IP} {API}", f"{UNUSED_IP} {API}", "kubelet")],
        expect=[
            Expect(
                "dns.stale-hosts",
                [3],
                says=[f"node3 gives {UNUSED_IP} for {API}; the other nodes get {API_IP}"],
                is_state=True,
            )
        ],
        job_period=0,
        stays=30,
    ),
    Scenario(
        "resolv-conf-emptied",
        prepare=[steps.pause(10)],
        inject=[faults.edited(2, RESOLV_CONF, NAME_SERVER, "", restart="")],
        expect=[Expect("dns.no-name-server", [2], says=["lists no name server"], is_state=True)],
        stays=30,
    ),
    Scenario(
        "one-name-server-of-two-dead",
        inject=[
            faults.edited(
                2, RESOLV_CONF, NAME_SERVER, f"{NAME_SERVER}nameserver {UNUSED_IP}\n", restart=""
            )
        ],
        expect=[Expect("dns.name-server-dead", [2], "warning", says=[f"{UNUSED_IP}, one of 2"])],
        job_period=0,
        minutes=1,
    ),
]
