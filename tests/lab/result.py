"""What one run of a scenario found."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Row:
    """One expected incident. Times are in seconds; None is never, or not measured."""

    cause: str
    nodes: list[str]
    severity: str
    # From the injection.
    pending: float | None
    opened: float | None
    logged: float | None
    # From the first connect that the fault broke.
    connect_to_pending: float | None
    connect_to_notified: float | None
    # From the healing.
    resolved: float | None


@dataclass
class Result:
    scenario: str
    failures: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error_lines: int | None = None
    notifications: list[str] = field(default_factory=list)
    # Unix times.
    injected_at: float | None = None
    healed_at: float | None = None

    def save(self, directory: Path) -> None:
        (directory / "result.json").write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(directory: Path) -> "Result":
        fields = json.loads((directory / "result.json").read_text())
        return Result(**{**fields, "rows": [Row(**row) for row in fields["rows"]]})
