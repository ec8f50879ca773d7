"""The kernel program beside nothing, bpftrace and tcpstates, on loopback connects."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.lab.shell import eventually, put, wait_for

from . import agent
from .settings import REPOSITORY, BenchError, Row, Settings
from .usage import cpu_seconds, finish

# Below the ephemeral ports, so that no socket can connect to itself.
WORKLOAD_PORT = 12379
ETCD_PORT = 2379
ROUNDS = 3
SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32

# The peers see every network namespace, so they are told to look at our port alone.
# The script does the least that could tell who failed to reach what.
SCRIPT = """
tracepoint:sock:inet_sock_set_state /args->dport == PORT/ {
    if (args->newstate == 2) { @who[args->skaddr] = comm; }
    if (args->oldstate == 2) {
        @outcomes[@who[args->skaddr], ntop(args->daddr), args->newstate] = count();
        delete(@who[args->skaddr]);
    }
}"""
EMPTY = "an empty program"
PEERS = {
    # The kernel's timing of ten state changes is in every figure. This shows how much that is.
    EMPTY: ["bpftrace", "-e", "tracepoint:sock:inet_sock_set_state {}"],
    "bpftrace": ["bpftrace", "-e", SCRIPT.replace("PORT", str(WORKLOAD_PORT))],
    "tcpstates": ["tcpstates", "-D", str(WORKLOAD_PORT)],
}


@dataclass(frozen=True)
class Cost:
    """Microseconds a connection: in the tracer's programs, in its process, and in the dialler."""

    program: float
    process: float
    dialler: float

    @property
    def total(self) -> float:
        return self.program + self.process

    def __str__(self) -> str:
        return (
            f"{self.program:.2f} µs in the kernel, {self.process:.2f} µs in its process; "
            f"the whole connection {self.dialler:.0f} µs"
        )


@contextmanager
def program_timing() -> Iterator[None]:
    """The kernel times every BPF program while this descriptor is open."""
    run_time = ctypes.c_uint32(0)
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor = libc.syscall(
        SYS_BPF[platform.machine()], BPF_ENABLE_STATS, ctypes.byref(run_time), 4
    )
    if descriptor < 0:
        raise BenchError(f"cannot time BPF programs: {os.strerror(ctypes.get_errno())}")
    try:
        yield
    finally:
        os.close(descriptor)


def program_seconds(pid: int) -> float:
    times = {}
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            found = re.search(r"prog_id:\s*(\d+)\nrun_time_ns:\s*(\d+)", file.read_text())
        except FileNotFoundError:
            continue
        if found:
            times[found[1]] = int(found[2])
    return sum(times.values()) / 1e9


@contextmanager
def peer(name: str, dialler: Path) -> Iterator[int]:
    if not shutil.which(program := PEERS[name][0]):
        raise BenchError(f"{program} is missing; install Debian's bpftrace and libbpf-tools")
    with_tracefs = 'mount -t tracefs tracefs /sys/kernel/tracing && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", with_tracefs, "sh", *PEERS[name]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:

        def is_attached() -> bool:
            if process.poll() is not None:
                raise BenchError(f"{name} exited {process.returncode}")
            finish(dialler, WORKLOAD_PORT, 1, "refuse")
            return program_seconds(process.pid) > 0

        try:
            wait_for(f"{name} to attach", is_attached, 120)
            yield process.pid
        finally:
            process.kill()


def cost(settings: Settings, tracer: int | None, dialler: Path, port: int, how: str) -> Cost:
    """The cheapest of a few rounds, since a busy machine only ever adds."""

    def used() -> tuple[float, float]:
        return (program_seconds(tracer), cpu_seconds(tracer)) if tracer else (0, 0)

    def one_round() -> tuple[float, ...]:
        before = used()
        dialling = finish(dialler, port, settings.connects, how).cpu
        return (*(now - then for now, then in zip(used(), before, strict=True)), dialling)

    rounds = zip(*(one_round() for _ in range(ROUNDS)), strict=True)
    return Cost(*(min(seconds) * 1e6 / settings.connects for seconds in rounds))


def kernel(settings: Settings) -> Iterator[Row]:
    """The kernel program beside nothing, bpftrace and tcpstates."""
    with settings.pipeline() as pipeline, program_timing():
        # Sockets in TIME_WAIT would make each round slower than the last.
        Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("0")
        workload, component = pipeline.directory / "workload", pipeline.directory / "kube-apiserver"
        finish("cc", "-O2", "-o", workload, REPOSITORY / "bench/connects.c")
        put(component, workload.read_bytes(), mode=0o755)

        nothing = cost(settings, None, workload, WORKLOAD_PORT, "accept")
        yield Row("connects, nothing attached", f"the whole connection {nothing.dialler:.0f} µs")
        peers = {}
        for name in PEERS:
            with peer(name, workload) as pid:
                peers[name] = cost(settings, pid, workload, WORKLOAD_PORT, "accept")
            yield Row(f"connects, {name}", str(peers[name]))
        del peers[EMPTY]

        pipeline.collector()
        pid = agent.start(pipeline, None).process.pid

        def row(work: str, dialler: Path, port: int, how: str) -> Row:
            ours = cost(settings, pid, dialler, port, how)
            is_met = ours.program <= 2 and all(ours.total < it.total for it in peers.values())
            return Row(f"connects, firstfault: {work}", str(ours), "2 µs, and the least", is_met)

        def counted() -> int:
            incidents = pipeline.ask("incidents", "--all")
            return sum(it["count"] for it in incidents if it["cause"] == "etcd.unreachable")

        yield row("a workload's", workload, WORKLOAD_PORT, "accept")
        yield row("a component's, refused", component, ETCD_PORT, "refuse")
        # Before any connect works, which would withdraw the incident.
        made = ROUNDS * settings.connects
        is_met = eventually(lambda: counted() == made, 30)
        yield Row("a storm of failed connects", f"{counted():,} of {made:,} counted", "all", is_met)
        yield row("a component's", component, ETCD_PORT, "accept")
