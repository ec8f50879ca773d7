"""The words that scenarios are written in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Concatenate, ParamSpec

from .api import Json
from .cluster import Layout
from .lab import Lab

P = ParamSpec("P")

# Something done to the lab.
Step = Callable[[Lab], None]
# Entering it injects a fault, and leaving it heals the fault.
Fault = Callable[[Lab], AbstractContextManager[None]]


def step(action: Callable[Concatenate[Lab, P], None]) -> Callable[P, Step]:
    """Lets a scenario give a function's arguments now, and the lab later."""
    return lambda *args, **kwargs: lambda lab: action(lab, *args, **kwargs)


def fault(action: Callable[Concatenate[Lab, P], Iterator[None]]) -> Callable[P, Fault]:
    """The same for a generator that injects, yields, and heals."""
    return lambda *args, **kwargs: lambda lab: contextmanager(action)(lab, *args, **kwargs)


@dataclass(frozen=True)
class Expect:
    """One incident. `cause` and `severity` may offer equally right answers, as `a|b`."""

    cause: str
    nodes: Sequence[int]
    severity: str = "critical"
    # Its subject or title holds this.
    subject: str = ""
    # Its title or findings hold these.
    says: Sequence[str] = ()
    # A regular expression for the log lines that name the cause. It is only measured.
    logged: str = ""
    # For a network fault, an nftables match for the connects that it breaks. From the first of
    # them, the incident must be pending within 10 s and notified within 45 s.
    connects: str = ""
    # The node's state shows it. From the end of the injection, the incident must be pending within
    # 10 s, and notified before any node is NotReady.
    is_state: bool = False

    def has_cause(self, incident: Json) -> bool:
        return incident["cause"] in self.cause.split("|")

    def differences(self, incident: Json) -> list[str]:
        """How an incident with the right cause is otherwise wrong."""
        nodes = [f"node{number}" for number in self.nodes]
        named = f"{incident['subject']} {incident['title']}"
        said = " ".join([incident["title"], *incident["findings"]])
        wrong = {
            f"is on {incident['nodes']}, not {nodes}": sorted(incident["nodes"]) != nodes,
            f"is {incident['severity']}, not {self.severity}": (
                incident["severity"] not in self.severity.split("|")
            ),
            f"does not name {self.subject}": self.subject not in named,
            **{f"does not say {words!r}": words not in said for words in self.says},
        }
        return [difference for difference, holds in wrong.items() if holds]


@dataclass(frozen=True)
class Scenario:
    """Boot, prepare, inject, expect these incidents to open, heal, expect them to resolve.

    With nothing expected, nothing may open. Times are in seconds.
    """

    name: str
    inject: Sequence[Fault] = ()
    expect: Sequence[Expect] = ()
    # Steps before the nodes boot, before the injection, and straight after it.
    configure: Sequence[Step] = ()
    prepare: Sequence[Step] = ()
    then: Sequence[Step] = ()
    layout: Layout = field(default_factory=Layout)
    # The nodes that boot with an agent. Steps may install others, in any way.
    agents: Sequence[int] = (1, 2, 3)
    # How often each node gets a Job; 0 for never. Jobs take most of a running lab's CPU.
    job_period: float = 20
    opens_within: float = 120
    # How long the incidents must then stay as they are.
    stays: float = 15
    resolves_within: float = 120
    # Causes that may open beside those expected, if they notify no one.
    tolerate: Sequence[str] = ()
    in_ci: bool = False
    # Roughly how long a run takes. The longest start first.
    minutes: float = 2
