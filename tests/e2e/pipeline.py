"""Real agents and collectors that can be killed and restarted, and faults that can be counted."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tests.e2e.machines import Machine
from tests.lab.shell import Word, eventually, put, run, wait_for

PATIENCE = 90
RULE = """
title = ["Numbered fault {subject} on {nodes}", "A numbered fault on {nodes}"]
explanation = "A test logged it."
fix = ["Nothing needs doing."]
hold = 0
quiet = 3600
one_per = "subject"

[[rule]]
printed_by = "tests"
text = ["numbered fault {number} of {group} here"]
subject = "{group}"
examples = ["numbered fault 1 of a here"]
counterexamples = ["all is well"]
"""


def faults(group: str, numbers: Iterable[int]) -> str:
    """Lines that make the incident whose subject is `group`."""
    return "".join(f"numbered fault {number} of {group} here\n" for number in numbers)


def append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


class Service:
    """A process, whose output goes to `log`."""

    def __init__(self, command: list[Word], log: Path, environment: Mapping[str, str]) -> None:
        self.command, self.log = command, log
        self._environment = {**os.environ, **environment}
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            words = [str(word) for word in self.command]
            self.process = subprocess.Popen(words, stdout=log, stderr=log, env=self._environment)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        assert self.process.poll() is None, f"it had ended: {self.log.read_text()}"
        self.kill()
        self.start()

    def stop(self) -> float:
        """Sends SIGTERM, and returns the seconds that a clean exit took."""
        started = time.monotonic()
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()
        return time.monotonic() - started

    def wait_to_say(self, words: str) -> None:
        assert eventually(lambda: words in self.log.read_text(), PATIENCE), self.log.read_text()


class Pipeline:
    """Make it inside `private_network`, where every port is free."""

    def __init__(self, binary: Path, directory: Path, cleanup: ExitStack) -> None:
        self.binary, self.directory, self.cleanup = binary, directory, cleanup
        self.rules = directory / "rules"
        put(self.rules / "test.numbered.toml", RULE)

    def start(self, name: str, *words: Word, **environment: str) -> Service:
        service = Service([self.binary, *words], self.directory / f"{name}.out", environment)
        self.cleanup.callback(service.kill)
        return service

    def collector(self, *flags: Word, port: int = 7411, knows_rule: bool = True) -> Service:
        name = f"collector-{port}"
        service = self.start(
            name,
            *("collector", "--listen", f"127.0.0.1:{port}", "--http", f"127.0.0.1:{port + 1}"),
            *("--data-dir", self.directory / name, *flags),
            *([f"--rules={self.rules}"] if knows_rule else []),
        )
        service.wait_to_say("listening")
        return service

    def agent(
        self,
        node: str,
        *flags: Word,
        journal: Path | None = None,
        knows_rule: bool = True,
        ebpf: bool = False,
        **environment: str,
    ) -> Service:
        """An agent that follows `journal`, or else the file that `log` writes."""
        if journal is None:
            journal = self.directory / "no-journal"
            journal.mkdir(exist_ok=True)
            self.log_file(node).touch()
            flags = (*flags, "--log-file", self.log_file(node))
        return self.start(
            node,
            *("agent", "--node", node, f"--data-dir={self.data_dir(node)}"),
            *flags,
            *(f"--journal-dir={journal}", "--no-probes", *([] if ebpf else ["--no-ebpf"])),
            *([f"--rules={self.rules}"] if knows_rule else []),
            **environment,
        )

    def data_dir(self, node: str) -> Path:
        return self.directory / f"{node}.data"

    def log_file(self, node: str) -> Path:
        return self.directory / f"{node}.txt"

    def log(self, node: str, group: str, numbers: Iterable[int]) -> None:
        append(self.log_file(node), faults(group, numbers))

    def machine(self, journald_settings: str = "") -> Machine:
        settings = self.directory / "node-1/systemd/journald.conf.d/test.conf"
        put(settings, f"[Journal]\n{journald_settings}\n")
        machine = Machine(1, self.directory, hosts="")
        self.cleanup.callback(machine.close)
        return machine

    def small_disk(self, path: Path, size: str) -> None:
        path.mkdir()
        run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", path)
        self.cleanup.callback(run, "umount", "--lazy", path)

    def cgroup(self, path: str) -> str:
        """Makes a cgroup below this process's, and returns shell that moves into it."""
        moves = []
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            is_hybrid = Path("/sys/fs/cgroup/unified").is_dir()
            mount = {"name=systemd": "systemd", "": "unified" if is_hybrid else "."}
            if controllers in mount:
                folder = Path("/sys/fs/cgroup", mount[controllers], own.lstrip("/"))
                for part in path.split("/"):
                    folder /= part
                    if not folder.is_dir():
                        folder.mkdir(exist_ok=True)
                        self.cleanup.callback(run, "rmdir", folder, check=False)
                moves.append(f"echo $$ > {folder}/cgroup.procs")
        return "; ".join(moves)

    def ask(self, command: str, *flags: Word, port: int = 7411) -> list[dict[str, Any]]:
        url = f"http://127.0.0.1:{port}"
        text = run(self.binary, command, "--collector", url, "--format", "json", *flags)
        return list(json.loads(text)[command])

    def node(self, name: str, port: int = 7411) -> dict[str, Any]:
        return {node["name"]: node for node in self.ask("nodes", port=port)}[name]

    def source(self, node: str, name: str) -> dict[str, Any]:
        return dict({source["name"]: source for source in self.node(node)["sources"]}[name])

    def wait_for(self, what: str, holds: Callable[[], object]) -> None:
        wait_for(what, holds, PATIENCE)

    def wait_for_state(self, node: str, state: str, port: int = 7411) -> None:
        self.wait_for(f"{node} to be {state}", lambda: self.node(node, port)["state"] == state)

    def counts(self, port: int = 7411) -> dict[str, int]:
        """How often each group of numbered faults was seen."""
        counts: dict[str, int] = {}
        for incident in self.ask("incidents", "--all", port=port):
            if incident["cause"] == "test.numbered":
                subject = incident["subject"]
                counts[subject] = counts.get(subject, 0) + incident["count"]
        return counts

    def expect(self, counts: dict[str, int], port: int = 7411) -> None:
        """Waits for `counts`. Log a new group last: a repeat would arrive before it."""

        def have_arrived() -> bool:
            seen = self.counts(port)
            return all(seen.get(group, 0) >= count for group, count in counts.items())

        self.wait_for("the collector", lambda: self.ask("nodes", port=port) is not None)
        eventually(have_arrived, PATIENCE)
        seen = self.counts(port)
        assert seen == counts, {k: (seen.get(k), counts.get(k)) for k in seen | counts}
