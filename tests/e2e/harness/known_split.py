"""The truth about a run of tests/programs/known_split.c."""

from collections import Counter

import pytest

CALLERS = {"heavy": "first_phase", "medium": "second_phase", "light": "first_phase"}


def measured_seconds(recording):
    """The CPU time of each function, as the program itself printed it."""
    return Counter({name: float(seconds) for name, seconds in map(str.split, recording.stdout.splitlines())})


def assert_reported_split(recording, points):
    """Each function's share of the samples is within `points` percentage points of its measured share.

    An interrupt counts for the function that it interrupted, as it does on the program's clock.
    """
    seconds = measured_seconds(recording)
    rows = {row["function"]: row for row in recording.rows("functions")}
    sampled_s = sum(row["self_s"] for row in rows.values())
    reported = {function: 100 * rows[function]["total_s"] / sampled_s for function in CALLERS}
    measured = {function: 100 * seconds[function] / seconds.total() for function in CALLERS}
    print(f"reported {reported}, measured {measured}")
    assert reported == pytest.approx(measured, abs=points)
