"""The packaged agent at rest on a real control-plane node, with few pods and then with many."""

import json
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.lab import cache, isolation, packaged
from tests.lab.api import APPS, pod, replicated
from tests.lab.cluster import Layout
from tests.lab.lab import Lab
from tests.lab.names import KUBELET_CONFIG
from tests.lab.node import Node
from tests.lab.shell import run, wait_for

from .settings import BenchError, Row, Settings
from .usage import Memory, cpu_seconds

MOST_CPU, MOST_MEMORY, MOST_GROWTH = 0.002, 20, 2
# The agent looks more often for this long after a change on the node.
SETTLING = 240


@dataclass(frozen=True)
class Cost:
    pods: int
    # Shares of a core.
    agent: float
    mirror: float
    resident: float


def idle(settings: Settings) -> Iterator[Row]:
    """The packaged agent at rest on the lab's control plane, and with ten times the pods."""
    isolation.check_machine()
    cache.root_tree()
    cache.programs()
    result = settings.work / "node.json"
    result.unlink(missing_ok=True)
    given = (settings.binary, result, settings.pods, settings.seconds)
    isolation.run_isolated([sys.executable, "-m", __name__, *map(str, given)])
    if not result.exists():
        raise BenchError("the lab did not run to its end")
    few, many = (Cost(**cost) for cost in json.loads(result.read_text()))
    for cost in (few, many):
        cpu = f"{cost.agent:.3%} of a core; its mirror {cost.mirror:.3%}"
        yield Row(f"agent's CPU, {cost.pods} pods", cpu, "0.2%", cost.agent <= MOST_CPU)
        memory = f"{cost.resident:.1f} MB"
        yield Row(
            f"agent's memory, {cost.pods} pods", memory, "20 MB", cost.resident <= MOST_MEMORY
        )
    growth = many.agent / few.agent
    yield Row("agent's CPU, ten times the pods", f"{growth:.1f}×", "2×", growth <= MOST_GROWTH)


def _measure(binary: Path, pods: int, seconds: int) -> list[Cost]:
    lab = Lab(binary, Layout(static_pods=True))
    node = lab.node(1)
    node.edit(KUBELET_CONFIG, "maxOpenFiles:", f"maxPods: {pods + 20}\nmaxOpenFiles:")
    lab.cluster.start()
    packaged.install_deb()(lab)
    packaged.join_the_hub()(lab)
    node.systemctl("unset-environment", "FIRSTFAULT_RECORD")
    node.systemctl("restart", "firstfault-agent")
    costs, settled = [], time.monotonic() + SETTLING
    for before, count in ((0, pods // 10), (pods // 10, pods)):
        _add_pods(lab, node, f"idle-{count}", count - before)
        time.sleep(max(60, settled - time.monotonic()))
        agent, mirror = (_pid(node, command) for command in ("agent", "mirror"))
        agent_cpu, mirror_cpu = cpu_seconds(agent), cpu_seconds(mirror)
        time.sleep(seconds)
        agent_share = (cpu_seconds(agent) - agent_cpu) / seconds
        mirror_share = (cpu_seconds(mirror) - mirror_cpu) / seconds
        costs.append(Cost(count, agent_share, mirror_share, Memory.of(agent).resident))
    return costs


def _add_pods(lab: Lab, node: Node, name: str, count: int) -> None:
    # On the host's network, since the node's range has addresses for only half of them.
    template = pod(name, nodeName=node.name, hostNetwork=True)
    template["spec"]["containers"][0]["imagePullPolicy"] = "IfNotPresent"
    api = lab.cluster.api
    api.create(f"{APPS}/deployments", replicated(name, template, replicas=count))
    deployment = f"{APPS}/deployments/{name}"
    wait_for(name, lambda: api.get(deployment)["status"]["readyReplicas"] == count, 1200)


def _pid(node: Node, command: str) -> int:
    """As the hub numbers it."""
    pids = run("pgrep", "--full", f"^/usr/bin/firstfault {command}").split()
    [pid] = (it for it in pids if f"/{node.name}/" in Path(f"/proc/{it}/cgroup").read_text())
    return int(pid)


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("run `bench/run node`; this module is for its use alone")
    binary, result, pods, seconds = sys.argv[1:]
    measured = _measure(Path(binary), int(pods), int(seconds))
    Path(result).write_text(json.dumps([asdict(cost) for cost in measured]))
