"""When a connect was first tried, by the firewall's clock and not the product's."""

import itertools
import re
import time
from collections.abc import Sequence
from typing import Protocol

from .shell import Word

LIFETIME = 3600
UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
# An element that is added again keeps its first expiry, which so dates the first SYN.
TABLE = """
table ip {table} {{
    set seen {{ type inet_service; flags dynamic, timeout; timeout {lifetime}s; size 64; }}
    chain out {{
        type filter hook output priority -20;
        {match} tcp flags & (syn | ack) == syn add @seen {{ tcp dport }}
    }}
}}
"""
_tables = (f"syns{number}" for number in itertools.count())


class Machine(Protocol):
    """Anything with a network namespace."""

    def run(self, *command: Word, stdin: str = ...) -> str: ...


class FirstSyn:
    """Watches, from now on, for SYNs that these machines send and that an nftables match fits."""

    def __init__(self, machines: Sequence[Machine], match: str) -> None:
        self._machines, self._table = machines, next(_tables)
        rules = TABLE.format(table=self._table, lifetime=LIFETIME, match=match)
        for machine in machines:
            machine.run("nft", "-f", "-", stdin=rules)

    def time(self) -> float | None:
        times = []
        for machine in self._machines:
            asked = time.time()
            listing = machine.run("nft", "list", "set", "ip", self._table, "seen")
            for left in re.findall(r"expires (\w+)", listing):
                parts = re.findall(r"(\d+)([a-z]+)", left)
                times.append(asked + sum(int(n) * UNITS[unit] for n, unit in parts) - LIFETIME)
        return min(times, default=None)
