"""Follows the collector's incidents, and remembers each change."""

import json
import subprocess
import threading
import time
from dataclasses import dataclass

from .api import Json
from .names import WORK


@dataclass(frozen=True)
class Sighting:
    time: float
    incident: Json


class Observer:
    """`command` is an `incidents --watch` that prints JSON."""

    def __init__(self, command: list[str]) -> None:
        self.incidents: list[Json] = []
        self.history: list[Sighting] = []
        with (WORK / "observer.log").open("w") as log:
            self._watch = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def in_state(self, *states: str) -> list[Json]:
        return [incident for incident in self.incidents if incident["state"] in states]

    def is_alive(self) -> bool:
        return self._reader.is_alive()

    def _read(self) -> None:
        latest: dict[str, Json] = {}
        for line in self._watch.stdout or ():
            change = json.loads(line)
            # A withdrawal holds only the id and the state.
            incident = latest[change["id"]] = latest.get(change["id"], {}) | change
            self.history.append(Sighting(time.time(), incident))
            self.incidents = [it for it in latest.values() if it["state"] != "withdrawn"]
