"""What ten times the entries, text, rules, nodes and history cost."""

import random
import string
from collections.abc import Iterator
from pathlib import Path

from tests.lab.shell import put

from . import agent, collector, diagnose
from .settings import REPOSITORY, Row, Settings

# Two measurements of the same work differ by about this much.
NOISE = 1.2
CAUSE = """
title = ["Made up on {nodes}", "Made up on {nodes}"]
explanation = "A benchmark wrote it."
fix = ["Nothing needs doing."]
"""
RULE = """
[[rule]]
printed_by = "nothing"
text = ["{text}"]
examples = ["{text}"]
counterexamples = ["all is well"]
"""


def ratio_row(work: str, small: float, large: float, unit: str = "CPU-s") -> Row:
    measured = f"{small:.3g} to {large:.3g} {unit}; {large / small:.1f}×"
    return Row(f"ten times the {work}", measured, "10×", large <= 10 * NOISE * small)


def more_rules(settings: Settings) -> Path:
    """Nine made-up rules for each built-in one, in the words that logs use."""
    words = ["failed to", "error", "unable to", "cannot", "container", "connection", "node", "pod"]
    pick, folder = random.Random(1), settings.work / "rules"

    def rule() -> str:
        rare = "".join(pick.choices(string.ascii_lowercase, k=7))
        return RULE.format(text=f"{pick.choice(words)} {rare} {pick.choice(words)}")

    for number, file in enumerate(sorted((REPOSITORY / "catalog/causes").glob("*.toml"))):
        rules = (rule() for _ in range(9 * file.read_text().count("[[rule]]")))
        if text := "".join(rules):
            put(folder / f"bench.made-up-{number}.toml", CAUSE + text)
    return folder


def growth(settings: Settings) -> Iterator[Row]:
    """The agent and `diagnose` at a tenth of the size, and with ten times the rules."""
    small, large = (agent.follow(settings, "healthy", settings.entries // n) for n in (10, 1))
    yield ratio_row("entries", small.cpu, large.cpu)
    before, after = small.memory.peak, large.memory.peak
    measured = f"{before:.1f} to {after:.1f} MB"
    yield Row("agent's memory, ten times the entries", measured, "flat", after <= NOISE * before)
    ruled = agent.follow(settings, "healthy", settings.entries, "--rules", more_rules(settings))
    yield ratio_row("rules", large.cpu, ruled.cpu)
    texts = (diagnose.haystack(settings, settings.megabytes // n) for n in (10, 1))
    less, more = (diagnose.read(settings, text)[0].cpu for text in texts)
    yield ratio_row("text", less, more)


def fleet(settings: Settings) -> Iterator[Row]:
    """The collector with a tenth of the agents and history, beside all of them."""
    small, large = collector.load(settings, 10), collector.load(settings)
    # By the work done, in case the larger load was not all taken.
    cores = large.cores * 10 * small.signals / large.signals
    yield ratio_row("nodes", small.cores, cores, "cores")
    yield ratio_row("history", small.listing_median, large.listing_median, "ms a listing")
