"""Asks the collector for its incidents every second, and remembers each change."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from .api import Json
from .shell import LabError


@dataclass(frozen=True)
class Sighting:
    time: float
    incident: Json


class Observer:
    def __init__(self, fetch: Callable[[], list[Json]]) -> None:
        self.incidents: list[Json] = []
        self.history: list[Sighting] = []
        self._fetch = fetch
        threading.Thread(target=self._poll, daemon=True).start()

    def in_state(self, *states: str) -> list[Json]:
        return [incident for incident in self.incidents if incident["state"] in states]

    def _poll(self) -> None:
        while True:
            # Some scenarios stop the collector.
            with contextlib.suppress(LabError):
                known = {(incident["id"], incident["revision"]) for incident in self.incidents}
                incidents = self._fetch()
                fresh = [it for it in incidents if (it["id"], it["revision"]) not in known]
                self.history += [Sighting(time.time(), incident) for incident in fresh]
                self.incidents = incidents
            time.sleep(1)
