"""What is in a log must harm no one on its way from the node to a terminal."""

import base64
import random
import textwrap
from datetime import UTC, datetime

from tests.e2e.pipeline import append, faults
from tests.lab.shell import put, run

SECRETS = {
    "Authorization: Bearer {}": "c2VjcmV0LXRva2Vu",
    "--token abcdef.{}": "q123456789abcdef",
    "eyJhbGciOiJub25lIn0.{}.c2ln": "eyJzdWIiOiJtZSJ9",
    "http://ops:{}@proxy.test": "hunter2hunter2",
    "https://blobs.test/a?X-Amz-Signature={}": "5ec2e7f00d",
    "AKIA{}": "IOSFODNN7EXAMPLE",
}


def everything_said(pipeline):
    said = run(pipeline.binary, "nodes") + run(pipeline.binary, "incidents")
    for incident in pipeline.ask("incidents"):
        said += run(pipeline.binary, "incidents", incident["id"])
    return said + "".join(path.read_text() for path in pipeline.directory.glob("*.out"))


def test_secrets_reach_neither_the_spool_nor_the_collector(pipeline):
    key = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(48 * 4)).decode(), 64)
    pem = ["-----BEGIN PRIVATE KEY-----", *key, "-----END PRIVATE KEY-----"]
    # The last errors before an exit are its evidence, and here each is a line of the key.
    lines = [f"E0102 03:04:05.678901 1 load.go:9] {line}" for line in pem]
    lines.append("F0102 03:04:05.678901 1 load.go:10] the frobnicator gave up")
    stamp = f"{datetime.now(UTC).isoformat()} stderr F "
    root = pipeline.directory / "host"
    pod = root / "var/log/pods/kube-system_kube-apiserver-a_1/kube-apiserver/0.log"
    put(pod, "".join(f"{stamp}{line}\n" for line in lines))
    pipeline.agent("a", "--host-root", root, "--log-level", "debug")
    for number, (form, secret) in enumerate(SECRETS.items()):
        append(pipeline.log_file("a"), f"{form.format(secret)} {faults(f's{number}', [0])}")

    spool = pipeline.data_dir("a") / "spool/events"
    last = (b"frobnicator", f"of s{len(SECRETS) - 1}".encode())
    pipeline.wait_for("the spool", lambda: all(it in spool.read_bytes() for it in last))
    spooled = spool.read_text(errors="replace")
    pipeline.collector()
    pipeline.expect({f"s{number}": 1 for number in range(len(SECRETS))})
    for text in (
        spooled,
        everything_said(pipeline),
        run(pipeline.binary, "diagnose", pod, check=False),
    ):
        assert "REDACTED" in text
        assert [secret for secret in (*SECRETS.values(), *key) if secret in text] == []

    for data in (pipeline.data_dir("a"), pipeline.directory / "collector-7411"):
        assert [path for path in (data, *data.rglob("*")) if path.stat().st_mode & 0o077] == []


def test_log_text_puts_no_escape_sequence_on_a_terminal(pipeline):
    pipeline.collector()
    pipeline.agent("a")
    # A subject, too, and spelt as Go and JSON quote it.
    for group in ("raw\x9b2J\x1b]0;title\x07\u202e", r"quoted\u009b2J\u007f\u001b"):
        pipeline.log("a", group, [0])
    pipeline.wait_for("both", lambda: len(pipeline.counts()) == 2)
    said = everything_said(pipeline)
    assert "raw" in said and "quoted" in said
    assert not set("\x1b\x9b\x07\x7f\u202e") & set(said)
