"""Notices when Kubernetes itself first sees that a node is broken."""

import contextlib
import threading
import time

from .api import Api
from .shell import TRANSIENT


class FirstNotReady:
    """Asks the API server each second, from now until a node is not ready."""

    def __init__(self, api: Api) -> None:
        self.time: float | None = None
        self._api = api
        threading.Thread(target=self._poll, daemon=True).start()

    def _poll(self) -> None:
        while self.time is None:
            with contextlib.suppress(*TRANSIENT):
                if not self._are_all_ready():
                    self.time = time.time()
            time.sleep(1)

    def _are_all_ready(self) -> bool:
        nodes = self._api.get("/api/v1/nodes")["items"]
        conditions = (it for node in nodes for it in node["status"]["conditions"])
        return all(it["status"] == "True" for it in conditions if it["type"] == "Ready")
