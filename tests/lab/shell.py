"""Running commands, writing files and waiting."""

import http.client
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

Word = str | int | Path


class LabError(Exception):
    """The lab itself could not do something. It says nothing about the product."""


# What a cluster that is starting, or broken on purpose, answers with.
TRANSIENT = (OSError, KeyError, LabError, http.client.HTTPException)


def run(*command: Word, stdin: str = "", check: bool = True) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, errors="replace")
    if check and done.returncode:
        raise LabError(f"`{' '.join(words)}` failed: {done.stderr.strip()}")
    return done.stdout


def put(path: Path, data: str | bytes, mode: int = 0o644) -> None:
    """Writes a file in one step, since its reader may be watching it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(data.encode() if isinstance(data, str) else data)
    draft.chmod(mode)
    draft.replace(path)


def eventually(holds: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.25)
    return True


def wait_for(what: str, holds: Callable[[], object], seconds: float = 240) -> None:
    """Waits through transient errors, and raises if `what` never comes."""
    last_error = ""

    def holds_now() -> object:
        nonlocal last_error
        try:
            return holds()
        except TRANSIENT as error:
            last_error = f": {error!r}"
            return False

    if not eventually(holds_now, seconds):
        raise LabError(f"waited {seconds:.0f} s for {what}{last_error}")
