"""What an operator without firstfault would have had to read."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from .node import Node

# A warning or worse, as klog, logrus and zap mark it.
ERROR = re.compile(r'^[WEF]\d{4} |level=(warn|error|fatal)|"level":"(warn|error|fatal)|^Error: ')


@dataclass(frozen=True)
class Line:
    time: float
    text: str


def read(nodes: Sequence[Node], since: float) -> list[Line]:
    """Every node's journal and control-plane pod logs, without our own lines."""
    lines = (line for node in nodes for line in (*_journal(node), *_pod_logs(node)))
    return sorted((line for line in lines if line.time >= since), key=lambda line: line.time)


def first_match(lines: Sequence[Line], pattern: str) -> float | None:
    return next((line.time for line in lines if pattern and re.search(pattern, line.text)), None)


def count_errors(lines: Sequence[Line], until: float) -> int:
    return sum(1 for line in lines if line.time <= until and ERROR.search(line.text))


def _journal(node: Node) -> Iterator[Line]:
    for row in node.journal("-o", "json", "--output-fields=MESSAGE,_COMM").splitlines():
        entry = json.loads(row)
        if isinstance(entry.get("MESSAGE"), str) and entry.get("_COMM") != "firstfault":
            yield Line(int(entry["__REALTIME_TIMESTAMP"]) / 1e6, entry["MESSAGE"])


def _pod_logs(node: Node) -> Iterator[Line]:
    for path in node.path("/var/log/pods").glob("kube-system_*/*/*.log"):
        for row in path.read_text(errors="replace").splitlines():
            stamp, *_, text = row.split(" ", 3)
            yield Line(datetime.fromisoformat(stamp).timestamp(), text)
