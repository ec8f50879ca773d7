"""What is in a log must harm no one on its way from the node to a terminal."""

import base64
import json
import random
import sqlite3
import string
import textwrap
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.e2e.pipeline import append, faults
from tests.e2e.web import Client
from tests.lab.shell import put, run
from tests.lab.sink import Sink

SECRETS = {
    "Authorization: Bearer {}": "c2VjcmV0LXRva2Vu",
    "--token abcdef.{}": "q123456789abcdef",
    "eyJhbGciOiJub25lIn0.{}.c2ln": "eyJzdWIiOiJtZSJ9",
    "http://ops:{}@proxy.test": "hunter2hunter2",
    "https://blobs.test/a?X-Amz-Signature={}": "5ec2e7f00d",
    "AKIA{}": "IOSFODNN7EXAMPLE",
}

# Where programs print secrets, and the symbols that one may hold there. SECRET stands for it as it
# is, and QUOTED for it in quotes.
ANY = " ,:;{}[]<>\"'\\@/#=&"
PLACES = {
    "container &Container{Name:db,Image:db,Command:[sh -c SECRET],Args:[SECRET],"
    "Env:[]EnvVar{EnvVar{Name:A,Value:SECRET,ValueFrom:nil,},},} start failed in pod db-0": ANY,
    '{"annotations":{"a":QUOTED},"args":[QUOTED],"env":[{"name":"A","value":QUOTED}]}': ANY,
    'ExecSync cmd=["sh","-c",QUOTED]': ANY,
    "using postgres://app:SECRET@db.test:5432/shop": "@:/#?&=",
    "using https://blobs.test/a?sig=SECRET&se=1": "%/+=",
    "ran db --password QUOTED --v=2": ANY,
    "ran mysql -pSECRET shop": "@:/#?&=",
}
KLOG = "E{:%m%d %T.%f} 900 manager.go:9]"
LOGGERS = {
    "klog": lambda now, text: f"{KLOG.format(now)} {text}",
    "structured": lambda now, text: f'{KLOG.format(now)} "Failed" err={json.dumps(text)}',
    "logrus": lambda now, text: f'time="{now.isoformat()}" level=error msg={json.dumps(text)}',
    "zap": lambda now, text: json.dumps({"level": "error", "ts": now.isoformat(), "msg": text}),
    "json": lambda now, text: json.dumps({"level": "error", "msg": text}).replace("&", r"\u0026"),
}


def decompress(blob):
    """An LZ4 block after its size in four bytes, as the database holds its log and snapshots."""
    source, out = iter(blob[4:]), bytearray()

    def length(nibble):
        more = 255 if nibble == 15 else 0
        while more == 255:
            more = next(source)
            nibble += more
        return nibble

    for token in source:
        out.extend([next(source) for _ in range(length(token >> 4))])
        if (low := next(source, None)) is not None:
            distance = low | next(source) << 8
            for _ in range(length(token & 15) + 4):
                out.append(out[-distance])
    assert len(out) == int.from_bytes(blob[:4], "little")
    return bytes(out)


def files_in(folder):
    return "".join(p.read_text(errors="replace") for p in folder.rglob("*") if p.is_file())


def compressed_in(database):
    query = "SELECT entries FROM log UNION ALL SELECT snapshot FROM correlations"
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        blobs = [blob for (blob,) in connection.execute(query) if blob]
    return b"".join(map(decompress, blobs)).decode(errors="replace")


@pytest.mark.parametrize("logger", LOGGERS)
def test_planted_secrets_are_nowhere_and_the_words_beside_them_are_everywhere(pipeline, logger):
    chance, log_as = random.Random(logger), LOGGERS[logger]

    def word():
        return "Z" + "".join(chance.choices(string.ascii_letters + string.digits, k=11))

    lines, secrets, markers = [], [], []
    for number, (form, symbols) in enumerate(PLACES.items()):
        words = [word() for _ in range(3)]
        secret = words[0] + "".join("".join(chance.choices(symbols, k=2)) + w for w in words[1:])
        text = form.replace("SECRET", secret).replace("QUOTED", json.dumps(secret))
        secrets += words
        markers.append(word())
        text = f"{text} {markers[-1]} {faults(f's{number}', [0]).strip()}"
        lines.append(log_as(datetime.now().astimezone(), text) + "\n")

    pipeline.agent("a")
    append(pipeline.log_file("a"), "".join(lines))
    pipeline.wait_for("the spool", lambda: markers[-1] in files_in(pipeline.data_dir("a")))
    places = {"spool": files_in(pipeline.data_dir("a"))}

    sink = Sink()
    pipeline.cleanup.callback(sink.close)
    config = pipeline.directory / "firstfault.toml"
    receiver = f'[receivers.all]\ntype = "webhook"\nurl = "{sink.url}"\n'
    put(config, f'{receiver}[[routes]]\nreceivers = ["all"]\nmin-severity = "info"\n')
    pipeline.collector("--config", config)
    pipeline.expect({f"s{number}": 1 for number in range(len(lines))})
    pipeline.wait_for("the webhooks", lambda: len(sink.of_kind("opened")) >= len(lines))
    places["webhooks"] = repr(sink.received)
    pages = (Client().get(f"/incidents/{it['id']}") for it in pipeline.ask("incidents"))
    places["page"] = "".join(page.text for page in pages)
    data = pipeline.directory / "collector-7411"
    places["database"] = files_in(data)
    places["database, decompressed"] = compressed_in(data / "collector.db")
    # The first line is a workload's, which is shown in full only when it is alone.
    alone = pipeline.directory / "workload.log"
    put(alone, lines[0])
    for form in ("text", "json", "markdown", "html"):
        diagnose = (pipeline.binary, "diagnose", f"--rules={pipeline.rules}", f"--format={form}")
        logs = (pipeline.log_file("a"), alone)
        places[form] = "".join(run(*diagnose, log, check=False) for log in logs)

    for place, text in places.items():
        assert [secret for secret in secrets if secret in text] == [], place
        assert [marker for marker in markers if marker not in text] == [], place


def everything_said(pipeline):
    said = run(pipeline.binary, "nodes") + run(pipeline.binary, "incidents")
    for incident in pipeline.ask("incidents"):
        said += run(pipeline.binary, "incidents", incident["id"])
    return said + "".join(path.read_text() for path in pipeline.directory.glob("*.out"))


def test_secrets_reach_neither_the_spool_nor_the_collector(pipeline):
    key = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(48 * 4 + 20)).decode(), 64)
    pem = ["-----BEGIN PRIVATE KEY-----", *key, "-----END PRIVATE KEY-----"]
    # The last errors before an exit are its evidence, and here each is a line of the key.
    lines = [f"E0102 03:04:05.678901 1 load.go:9] {line}" for line in pem]
    lines.append("F0102 03:04:05.678901 1 load.go:10] the frobnicator gave up")
    stamp = f"{datetime.now(UTC).isoformat()} stderr F "
    root = pipeline.directory / "host"
    pod = root / "var/log/pods/kube-system_kube-apiserver-a_1/kube-apiserver/0.log"
    put(pod, "".join(f"{stamp}{line}\n" for line in lines))
    pipeline.agent("a", "--host-root", root, "--no-state", "--log-level", "debug")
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
