"""The lab's journals, repeated to size with varying names and times."""

import gzip
import itertools
import json
import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .faults import fault
from .settings import BenchError, Settings

Entry = dict[str, str]

JOURNAL_REMOTE = "/lib/systemd/systemd-journal-remote"
_ID = re.compile(r"\b[0-9a-f]{8}(?=[0-9a-f]{24}|-[0-9a-f]{4}-)")
_HOUR = re.compile(r"\d{4}-\d\d-\d\dT\d\d(?=:)")
_COMPLAINT = re.compile(r'^[WEF]\d{4} |level"?[=:]"?(warn|error|fatal)')


def lab_entries(settings: Settings) -> list[Entry]:
    """Every node's entries, oldest first."""
    files = sorted(settings.lab.glob("logs/*.json.gz")) if settings.lab else []
    if not files:
        raise BenchError(
            "no journals; run `python3 -m tests.lab quiet-churn --keep DIR`, "
            "and give `--lab DIR/quiet-churn`"
        )
    lines = (line for file in files for line in gzip.decompress(file.read_bytes()).splitlines())
    entries = [
        {name: value for name, value in entry.items() if isinstance(value, str)}
        for entry in map(json.loads, lines)
        if isinstance(entry.get("MESSAGE"), str)
    ]
    return sorted(entries, key=lambda entry: int(entry["__REALTIME_TIMESTAMP"]))


def rounds(text: str) -> Iterator[str]:
    """`text` again and again, two hours later each time, with other pods and containers."""
    hours = sorted({datetime.fromisoformat(hour) for hour in _HOUR.findall(text)})
    text = _ID.sub("\x01", text)
    for number in itertools.count():
        varied = text.replace("\x01", f"{number:08x}")
        for hour in hours:
            moved = hour.replace(year=2020, month=1) + timedelta(hours=2 * number)
            for form in ("%Y-%m-%dT%H:", "%m%d %H:"):
                varied = varied.replace(f"{hour:{form}}", f"{moved:{form}}")
        yield varied


def healthy(entries: list[Entry]) -> Iterator[tuple[Entry, str]]:
    for messages in rounds("\0".join(entry["MESSAGE"] for entry in entries)):
        yield from zip(entries, messages.split("\0"), strict=True)


def calm(entries: list[Entry]) -> Iterator[tuple[Entry, str]]:
    """Without warnings and errors, by each line's own level and not by our rules."""
    return healthy([entry for entry in entries if not _COMPLAINT.search(entry["MESSAGE"])])


def storm(entries: list[Entry], names: int | None) -> Iterator[tuple[Entry, str]]:
    kubelet = next(entry for entry in entries if entry.get("_COMM") == "kubelet")
    return ((kubelet, fault(number, names)) for number in itertools.count())


def write_journal(folder: Path, messages: Iterable[tuple[Entry, str]]) -> None:
    """Journal files of one boot, a microsecond apart from now, with all the entries' fields."""
    folder.mkdir()
    command = [JOURNAL_REMOTE, "--split-mode=none", f"--output={folder}/bench.journal", "-"]
    now = time.time_ns() // 1000
    fields: dict[int, bytes] = {}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as remote:
        assert remote.stdin
        for number, (entry, message) in enumerate(messages, start=1):
            if id(entry) not in fields:
                fields[id(entry)] = b"".join(
                    _field(name, value)
                    for name, value in entry.items()
                    if name not in ("MESSAGE", "_BOOT_ID") and not name.startswith("__")
                )
            times = f"__REALTIME_TIMESTAMP={now + number}\n__MONOTONIC_TIMESTAMP={number}\n"
            head = f"{times}_BOOT_ID={'b' * 32}\n".encode()
            remote.stdin.write(head + fields[id(entry)] + _field("MESSAGE", message) + b"\n")
    if remote.returncode:
        raise BenchError(f"{JOURNAL_REMOTE} exited {remote.returncode}")


def _field(name: str, value: str) -> bytes:
    data = value.encode()
    if b"\n" in data:
        return name.encode() + b"\n" + len(data).to_bytes(8, "little") + data + b"\n"
    return name.encode() + b"=" + data + b"\n"


def as_text(entries: list[Entry]) -> str:
    """As `journalctl -o short-iso-precise` prints them."""
    lines = []
    for entry in entries:
        when = datetime.fromtimestamp(int(entry["__REALTIME_TIMESTAMP"]) / 1e6, UTC)
        program = f"{entry.get('SYSLOG_IDENTIFIER', 'unknown')}[{entry.get('_PID', 1)}]"
        head = f"{when:%Y-%m-%dT%H:%M:%S.%f%z} {entry['_HOSTNAME']} {program}: "
        lines.append(head + entry["MESSAGE"].replace("\n", "\n" + " " * len(head)) + "\n")
    return "".join(lines)
