"""Runs a cluster for an hour of ordinary work and three real faults. Only those may page."""

import argparse
import os
import random
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from . import cache, cgroups, faults, isolation, keep, steps, verdict
from .cluster import Layout
from .kubeadm import services
from .kubeadm import steps as kubeadm
from .lab import Lab
from .scenario import Expect, Fault, Scenario, Step
from .shell import LabError, eventually
from .trial import Trial

CLUSTER = Scenario(
    "hour",
    layout=Layout(kubeadm=True),
    prepare=[*kubeadm.CLUSTER, services.await_pod_network(), steps.start_churn()],
    job_period=30,
)
# In seconds.
PATIENCE, FAULT_STAYS = 120, 30


@dataclass(frozen=True)
class RealFault:
    inject: Fault
    expect: Expect

    def __call__(self, lab: Lab) -> None:
        """Injects it, and heals it a while after its page."""
        injected = time.time()
        with self.inject(lab):
            if eventually(lambda: self._was_sent(lab, "opened"), PATIENCE):
                lab.notes.append(f"{self.expect.cause} paged after {time.time() - injected:.0f} s.")
            time.sleep(FAULT_STAYS)
            alone = Scenario(self.expect.cause, expect=[self.expect])
            lab.failures += verdict.unmet(alone, lab.observer.incidents)
        if not eventually(lambda: self._was_sent(lab, "resolved"), PATIENCE):
            lab.failures.append(f"{self.expect.cause} was not resolved")

    def _was_sent(self, lab: Lab, kind: str) -> bool:
        return any(self.expect.has_cause(it.incident) for it in lab.product.sink.of_kind(kind))


FAULTS = [
    RealFault(faults.stopped("containerd", 2), Expect("component.stopped", [2])),
    RealFault(services.rules_flushed(3), Expect("proxy.rules-missing", [3])),
    RealFault(faults.drop(2, "output", "tcp dport 6443"), Expect("net.firewall", [2])),
]


def drain_and_reboot(lab: Lab) -> None:
    for step in (kubeadm.drain(3), steps.reboot(3), kubeadm.uncordon(3)):
        step(lab)


ROUTINE = [
    drain_and_reboot,
    kubeadm.upgrade_kubelet(1, 2, 3),
    steps.rolling_restart("containerd", 1, 2, 3),
    steps.rolling_restart("kubelet", 1, 2, 3),
    steps.restart_agents(),
    steps.restart_collector(down=30),
    services.roll_out("deployment/coredns"),
    services.roll_out("daemonset/kube-proxy"),
]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.lab.hour", description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, metavar="N", help="default: 60")
    parser.add_argument("--seed", type=int, default=random.randrange(1000), help="default: any")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to save the run")
    return parser.parse_args()


def live(lab: Lab, seconds: float, seed: int) -> None:
    """Each act has an equal part of the time, and begins anywhere in the first half of that."""
    chance, began = random.Random(seed), time.monotonic()
    acts: list[Step] = [*FAULTS, *ROUTINE]
    chance.shuffle(acts)
    for number, act in enumerate(acts):
        due = began + (number + chance.uniform(0, 0.5)) * seconds / len(acts)
        time.sleep(max(0, due - time.monotonic()))
        act(lab)
    time.sleep(max(0, began + seconds - time.monotonic()))


def run(binary: Path, minutes: float, seed: int, directory: Path) -> bool:
    """This is PID 1 of the lab's namespaces."""
    cgroups.raise_priority()
    lab = Lab(binary, CLUSTER.layout)
    trial = Trial(CLUSTER, lab)
    print(f"The seed is {seed}. The run is saved in {directory}.", flush=True)
    directory.mkdir(parents=True, exist_ok=True)
    try:
        trial.prepare()
        live(lab, minutes * 60, seed)
    finally:
        keep.save(lab, trial.result, directory)
    pages = [verdict.describe(it.incident) for it in lab.product.sink.of_kind("opened")]
    if len(pages) != len(FAULTS):
        lab.failures.append(f"it sent {len(pages)} pages, not {len(FAULTS)}")
    print(*lab.notes, *(f"page: {it}" for it in pages), sep="\n")
    print(*(f"FAILED: {it}" for it in lab.failures), sep="\n")
    return not lab.failures


def main() -> int:
    options = arguments()
    binary = Path(os.environ.get("FIRSTFAULT_BIN") or "target/release/firstfault").resolve()
    if os.getpid() == 1:
        directory = options.keep or Path(tempfile.mkdtemp(prefix="firstfault-hour-"))
        return 0 if run(binary, options.minutes, options.seed, directory) else 1
    isolation.check_machine()
    if not binary.exists():
        raise LabError(f"there is no {binary}; run scripts/build, or set FIRSTFAULT_BIN")
    # There is no route out once it is isolated.
    for fetch in (cache.root_tree, cache.programs, cache.coredns):
        fetch()
    return isolation.run_isolated([sys.executable, "-m", "tests.lab.hour", *sys.argv[1:]])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"lab: {error}")
