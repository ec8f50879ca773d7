"""What sets the failing nodes apart, which change did it, and who overloads the API server."""

from .. import steps
from ..cluster import Layout
from ..fleet_faults import (
    flood_of_lists,
    kubelet_flag_rolled_out,
    with_access_log,
    with_large_lists,
    with_old_release,
)
from ..names import HUB_IP
from ..scenario import Expect, Scenario

OLD_NODES = [2, 4, 6, 8]
# Kubernetes 1.25 added it.
NEW_FLAG = "--local-storage-capacity-isolation=true"

SCENARIOS = [
    # Four of nine workers are the fewest that chance cannot explain. Every worker gets the flag.
    Scenario(
        "old-kubelets-refuse-a-new-flag",
        layout=Layout(nodes=10),
        agents=range(1, 11),
        configure=[with_old_release(*OLD_NODES)],
        inject=[kubelet_flag_rolled_out(NEW_FLAG, range(2, 11))],
        expect=[
            Expect(
                "config.bad-flag",
                OLD_NODES,
                says=["All 4 failing nodes have kubelet 1.24", "none of the 5 other worker nodes"],
            )
        ],
        job_period=0,
        minutes=3,
    ),
    Scenario(
        "bad-flag-rolled-out",
        layout=Layout(nodes=4),
        agents=range(1, 5),
        # What changes on a node in its first minute is taken for its set-up.
        prepare=[steps.pause(65)],
        inject=[kubelet_flag_rolled_out("--no-such-flag", range(2, 4), pause=25)],
        expect=[
            Expect(
                "config.bad-flag",
                [2, 3],
                says=["A rollout breaks", "/etc/default/kubelet", "1 node has not had it yet"],
            )
        ],
        job_period=0,
        minutes=3,
    ),
    Scenario(
        "client-floods-the-apiserver",
        configure=[with_access_log()],
        prepare=[with_large_lists()],
        inject=[flood_of_lists()],
        expect=[
            Expect(
                "apiserver.overloaded",
                [1],
                says=[f'LIST configmaps from "report-sync/2.4" at {HUB_IP}'],
            )
        ],
        job_period=0,
        resolves_within=240,
        minutes=6,
    ),
]
