"""A recording of every released format version still opens whole.

Each tests/recordings/NAME.hostprof is packed, and NAME.json holds what the release that made it reported. Neither is
ever made again. Later releases may add columns, so only those in the file are compared.
"""

import json

import pytest

from harness.runner import Recording
from harness.tools import CHECKOUT

RECORDINGS = CHECKOUT / "tests/recordings"


@pytest.mark.parametrize("name", ["version1"])
def test_it_reports_as_it_did(hostprof, name):
    recording = Recording(hostprof, RECORDINGS / f"{name}.hostprof")
    expected = json.loads((RECORDINGS / f"{name}.json").read_text())

    summary = recording.summary()
    assert {key: summary[key] for key in expected["summary"]} == expected["summary"]
    assert recording.report("--format=folded").splitlines() == expected["folded"]
    for view, rows in expected["views"].items():
        assert [{column: row[column] for column in rows[0]} for row in recording.rows(view)] == rows


def test_the_format_written_today_has_a_recording_here(hostprof):
    version = int.from_bytes(hostprof.record("true").path.read_bytes()[8:12], "little")
    assert (RECORDINGS / f"version{version}.hostprof").exists()
