"""The kernel programs under a bulk transfer, and under floods of drops that are not ours."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.lab.shell import Word, put, wait_for

from . import agent
from .kernel import ROUNDS, program_seconds, program_timing
from .settings import REPOSITORY, BenchError, Row, Settings
from .usage import Memory, cpu_seconds, finish

NODE, PEER = "192.0.2.1", "192.0.2.2"
OPEN_PORT, DENIED_PORT = 5001, 5002
MEGABYTES = 3000
PACKETS = 300_000
MOST_SHARE = 0.02
MOST_MICROSECONDS = 0.3
# The agent's own memory moves by less than this between two moments.
NOISE_MB = 0.2
RULES = f"""table inet bench {{ chain in {{
    type filter hook input priority 0; th dport {DENIED_PORT} drop;
}}; }}"""
# A control-plane component, so that the agent has ports to watch.
MANIFEST = """
kind: Pod
metadata: {name: kube-apiserver, namespace: kube-system}
spec:
  containers:
  - name: kube-apiserver
    command: [kube-apiserver, "--etcd-servers=https://192.0.2.2:2379"]
"""


@contextmanager
def peer() -> Iterator[list[Word]]:
    """A second network across a veth pair. Gives the prefix that runs a command there."""
    holder = ["unshare", "--net", "sh", "-c", "echo ready; exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        there: list[Word] = ["nsenter", "--net", "--target", process.pid]
        finish("ip", "link", "add", "eth0", "type", "veth", "peer", "eth0", "netns", process.pid)
        for prefix, address in (([], NODE), (there, PEER)):
            finish(*prefix, "ip", "address", "add", f"{address}/24", "dev", "eth0")
            finish(*prefix, "ip", "link", "set", "eth0", "up")
        finish("ip", "route", "add", "default", "via", PEER)
        yield there


def total(pid: int, field: str) -> int:
    """The sum of a field over a process's BPF programs and maps."""
    values = {}
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            text = file.read_text()
        except FileNotFoundError:
            continue
        name, value = re.search(r"(prog|map)_id:.*", text), re.search(rf"{field}:\s*(\d+)", text)
        if name and value:
            values[name[0]] = int(value[1])
    return sum(values.values())


def transfer(pid: int, program: Path, there: list[Word]) -> Row:
    sink = [str(word) for word in (program, "sink", NODE, OPEN_PORT, 2)]
    with subprocess.Popen(sink, stdout=subprocess.PIPE) as reader:
        assert reader.stdout
        reader.stdout.readline()
        before = program_seconds(pid)
        cpu = finish(*there, program, "stream", NODE, OPEN_PORT, MEGABYTES).cpu
        cpu += cpu_seconds(reader.pid)
        ours = program_seconds(pid) - before
        reader.kill()
    measured = f"{ours * 1e6:.0f} µs in our programs, {ours / cpu:.4%} of {cpu:.2f} CPU-s"
    work = f"{MEGABYTES:,} MB of TCP over veth"
    return Row(work, measured, f"{MOST_SHARE:.0%}", ours <= MOST_SHARE * cpu)


def flood(pid: int, work: str, command: list[Word]) -> Row:
    def one_round() -> float:
        runs, seconds = total(pid, "run_cnt"), program_seconds(pid)
        finish(*command, NODE, DENIED_PORT, PACKETS)
        if total(pid, "run_cnt") - runs < PACKETS * 0.99:
            raise BenchError(f"the program did not run for each of {work}")
        return (program_seconds(pid) - seconds) * 1e6 / PACKETS

    maps, own = total(pid, "memlock"), Memory.of(pid).own
    each = min(one_round() for _ in range(ROUNDS))
    maps, own = total(pid, "memlock") - maps, Memory.of(pid).own - own
    return Row(
        f"{ROUNDS * PACKETS:,} dropped {work}",
        f"{each:.3f} µs each; maps {maps:+} bytes, the agent {own:+.1f} MB",
        f"{MOST_MICROSECONDS} µs, and no memory",
        each <= MOST_MICROSECONDS and maps <= 0 and own <= NOISE_MB,
    )


def packets(settings: Settings) -> Iterator[Row]:
    """The kernel programs under a bulk transfer, and under floods of others' drops."""
    with settings.pipeline() as pipeline, program_timing(), peer() as there:
        program, root = pipeline.directory / "packets", pipeline.directory / "root"
        finish("cc", "-O2", "-o", program, REPOSITORY / "bench/packets.c")
        finish("nft", RULES)
        put(root / "etc/kubernetes/manifests/kube-apiserver.yaml", MANIFEST)
        pipeline.collector()
        pid = agent.start(pipeline, None, "--host-root", root).process.pid

        def counts_drops() -> bool:
            runs = total(pid, "run_cnt")
            finish(*there, program, "datagrams", NODE, DENIED_PORT, 1000)
            return total(pid, "run_cnt") >= runs + 1000

        wait_for("the agent to trace drops", counts_drops, 30)
        yield transfer(pid, program, there)
        yield flood(pid, "UDP datagrams", [*there, program, "datagrams"])
        yield flood(pid, "SYNs from 65,536 addresses", [*there, program, "syns"])
