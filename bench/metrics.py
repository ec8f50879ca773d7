"""What the agent says of itself."""

import http.client
from contextlib import closing

AGENT = "127.0.0.1:7413"
FAULTS = 'signals_total{kind="fault"}'


def of_agent() -> dict[str, int]:
    with closing(http.client.HTTPConnection(AGENT, timeout=60)) as connection:
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name.removeprefix("firstfault_agent_"): int(value) for name, value in samples}
