"""Results as a Markdown table, aligned so that it reads well in a terminal too."""

from collections.abc import Iterator, Sequence

from .result import Result

HEADINGS = (
    *("scenario", "result", "cause", "nodes", "pending", "open", "NotReady", "first log line"),
    *("connect to pending", "connect to notified", "resolved", "error lines", "sent"),
)


def render(results: Sequence[Result]) -> str:
    rows = [HEADINGS, *(row for result in results for row in _rows(result))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    table = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    remarks = [f"- `{it.scenario}`: {note}" for it in results for note in it.notes]
    remarks += [f"- `{it.scenario}` failed: {why}" for it in results for why in it.failures]
    passed = sum(not result.failures for result in results)
    parts = ["\n".join(table), "\n".join(remarks), f"{passed} of {len(results)} scenarios passed."]
    return "\n\n".join(filter(None, parts)) + "\n"


def _rows(result: Result) -> Iterator[tuple[str, ...]]:
    head = (result.scenario, "FAIL" if result.failures else "pass")
    tail = (_number(result.error_lines), ", ".join(result.notifications) or "none")
    if not result.rows:
        yield (*head, "none", *[""] * 8, *tail)
    for row in result.rows:
        cause = row.cause if row.severity == "critical" else f"{row.cause} ({row.severity})"
        nodes = ",".join(node.removeprefix("node") for node in row.nodes)
        connects = (row.connect_to_pending, row.connect_to_notified)
        times = (row.pending, row.opened, row.not_ready, row.logged, *connects, row.resolved)
        yield (*head, cause, nodes, *map(_number, times), *tail)
        head = tail = ("", "")


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:z,.0f}"
