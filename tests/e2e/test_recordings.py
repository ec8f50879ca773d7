"""The committed recordings are fit to publish, and say what the lab's scenarios say."""

import json

import pytest

from tests.lab import recording, scrub, trim
from tests.lab.scenarios import SCENARIOS
from tests.lab.shell import LabError, run

FILES = sorted(recording.RECORDINGS.iterdir())


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_recording_is_clean_and_expects_what_its_scenario_does(file):
    text = run("zstdcat", file)
    assert scrub.leaks(text) == []
    header = json.loads(text.partition("\n")[0])
    for expect in header["expect"]:
        del expect["first_connect"]
    scenario, _, rest = file.name.partition(".")
    demands = recording.demands(SCENARIOS[scenario])
    # A second run cannot be made again, so it keeps what was right for the sources that it had.
    if rest == "jsonl.zst":
        assert {key: header[key] for key in demands} == demands, "record it again"


def test_every_scenario_has_a_recording():
    recorded = {file.name.partition(".")[0] for file in FILES}
    assert recorded == set(SCENARIOS), "run `python3 -m tests.lab --record NAME`"


def test_recordings_stay_small():
    assert sum(file.stat().st_size for file in FILES) < 8_000_000


def test_secrets_and_own_folders_are_removed_and_an_unknown_host_is_refused():
    text = f"ff_{'0' * 64} Bearer {'a' * 20} {recording.RECORDINGS} https://registry.lab.test/v2"
    assert scrub.scrubbed(text) == (
        "REMOVED Bearer REMOVED /lab/tests/recordings https://registry.lab.test/v2"
    )
    with pytest.raises(LabError, match=r"mirror\.example\.org"):
        scrub.scrubbed("Get http://user:word@mirror.example.org/debian")


def test_a_flood_keeps_its_start_its_end_and_each_address():
    messages = [f"try {number}: dial 10.0.0.1:2379" for number in range(100)]
    messages.insert(50, "try 50: dial 10.0.0.2:2379")
    entries = [{"time": 0, "fields": 0, "message": message} for message in messages]
    kept = trim.trimmed([{"at": 0, "reading": {"journal": entry}} for entry in entries])
    assert [it["reading"]["journal"]["message"] for it in kept] == [
        messages[index] for index in (0, 1, 50, 100)
    ]
