"""A webhook receiver that remembers what it was sent."""

import http.server
import json
import threading
import time
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Notification:
    time: float
    kind: str  # opened, updated or resolved
    incident: dict[str, Any]
    id: str  # the same in every attempt


class Sink:
    """Listens on a free loopback port."""

    def __init__(self) -> None:
        self.received: list[Notification] = []
        received = self.received

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                kind = body["type"].removeprefix("incident.")
                received.append(
                    Notification(time.time(), kind, body["data"], self.headers["webhook-id"])
                )
                self.send_response(204)
                self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def of_kind(self, kind: str) -> list[Notification]:
        return [notification for notification in self.received if notification.kind == kind]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
