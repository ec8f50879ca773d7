"""What one run of the benchmarks is given, and what each gives back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.e2e.machines import private_network
from tests.e2e.pipeline import Pipeline

REPOSITORY = Path(__file__).resolve().parent.parent


class BenchError(Exception):
    """There is no figure to give: something is missing, or the work was not done."""


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    goal: str = ""
    is_met: bool = True

    def __str__(self) -> str:
        verdict = self.goal and ("met" if self.is_met else "**missed**")
        return f"| {self.work} | {self.measured} | {self.goal} | {verdict} |"


@dataclass(frozen=True)
class Settings:
    binary: Path
    load: Path
    lab: Path | None
    work: Path
    entries: int
    megabytes: int
    connects: int
    agents: int
    crowd: int
    signals: int
    history: int
    pods: int
    seconds: int
    minutes: int

    @contextmanager
    def pipeline(self) -> Iterator[Pipeline]:
        """Agents and collectors in a network namespace with no route out."""
        with TemporaryDirectory(dir=self.work) as folder, private_network(), ExitStack() as cleanup:
            yield Pipeline(self.binary, Path(folder), cleanup)
