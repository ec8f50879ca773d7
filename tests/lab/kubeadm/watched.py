"""A command under `firstfault watch`, and what appears on the screen."""

import re
import subprocess
from collections.abc import Sequence
from typing import Self

from ..names import WORK
from ..node import Node
from ..product import NODE_BINARY
from ..shell import eventually

# An incident as `watch` prints it: a headline, then lines that are indented or empty.
INCIDENT = re.compile(r"^(?:PENDING|CRITICAL|WARNING|INFO)  .*\n(?:(?: .*)?\n)*", re.MULTILINE)


class Watched:
    """The command starts at once. Leaving the block waits for its end."""

    def __init__(self, node: Node, command: Sequence[str]) -> None:
        self._screen = WORK / f"{node.name}-watch.log"
        with self._screen.open("a") as screen:
            self._start = screen.tell()
            watch = [*node.entering(), NODE_BINARY, "watch", "--", *command]
            self._process = subprocess.Popen(watch, stdout=screen, stderr=screen)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.wait()

    def printed(self) -> str:
        return self._screen.read_bytes()[self._start :].decode(errors="replace")

    def incidents(self) -> list[str]:
        """Each on one line, and without what kubeadm itself printed."""
        return [" ".join(incident.split()) for incident in INCIDENT.findall(self.printed())]

    def reports(self, words: Sequence[str], seconds: float) -> bool:
        """Waits for an incident that holds all these words."""
        return eventually(
            lambda: any(all(word in it for word in words) for it in self.incidents()), seconds
        )

    def has_succeeded(self) -> bool:
        return self._process.wait() == 0
