"""The page works out metrics under its own filters. On simulated PMUs, they must be those of `hostprof report`."""

import re

import pytest

from harness.browser import assert_usage_matches, count, write_page
from harness.simulation import big_little, knights_corner


def assert_metrics_match(rows, expected_rows, name):
    """Returns how many cells are flagged."""
    shown = {row[name]: row for row in rows}
    assert expected_rows
    for expected in expected_rows:
        row = shown[str(expected[name])]
        cells = {key.removeprefix("metric."): text for key, text in row.items() if key.startswith("metric.")}
        assert len(cells) >= 3
        assert row["verdict"] == (expected["verdict"] or "")
        assert sorted(key for key, text in cells.items() if text.endswith("!")) == sorted(expected["flagged"])
        for key, text in cells.items():
            digits = text.strip("~%!<").replace(",", "")
            last_digit = 10 ** -len(digits.partition(".")[2])
            assert expected[key] == (None if digits == "–" else pytest.approx(float(digits), abs=last_digit)), key
    return sum(len(expected["flagged"]) for expected in expected_rows)


def assert_spelled_as_in_text(rows, text):
    """The digits, and the marks of rough and of flagged values, which only text has. Returns how many are rough."""
    header, *lines = text.split("\n\n")[1].splitlines()
    shown = {row["function"]: row for row in rows}
    ends = {word[0]: word.end() for word in re.finditer(r"\S+", header) if f"metric.{word[0]}" in rows[0]}
    assert ends
    for line in lines:
        for key, end in ends.items():
            assert shown[line.split()[-1]][f"metric.{key}"].replace("–", "-") == line[: end + 1].split()[-1], key
    return "".join(lines).count("~")


@pytest.mark.parametrize("machine", [knights_corner, big_little])
def test_metrics_flags_and_verdicts_are_those_of_the_report(open_page, hostprof, machine):
    recording = machine().record(hostprof, 10, "--analysis=general")
    page = open_page(write_page(recording))
    flags = []
    rough_values = 0
    # The shorter a range, the more values are too uncertain to show or to flag.
    for end_s in (10, 1.3):
        page.run(f"location.hash = 'pane=bottom-up&us=1000000-{round(end_s * 1e6)}'")
        option = f"--time=1-{end_s}"
        functions = recording.rows("functions", option)
        rows = page.settle().show("bottom-up").grid_rows()
        flags.append(assert_metrics_match(rows, functions, "function"))
        rough_values += assert_spelled_as_in_text(rows, recording.report("--view=functions", option))
        assert_metrics_match(page.show("top-down").grid_rows(), recording.rows("top-down", option), "function")
    threads = [row for row in recording.rows("threads", option) if row["samples"]]
    assert_metrics_match(page.show("threads").grid_rows(), threads, "tid")
    assert flags[0]
    assert rough_values


def test_flags_explain_themselves_and_open_to_their_children(open_page, hostprof):
    recording = knights_corner().record(hostprof, 10, "--analysis=memory")
    table = hostprof.cwd / "child.metrics"
    table.write_text("[formulas]\nl1_cost = 100 - l1_hit_rate\n[metric l1_cost]\nparent = l1_hit_rate\n")
    summary = recording.summary(f"--metrics={table}")
    page = open_page(write_page(recording, f"--metrics={table}"))
    flagged = "return [...document.querySelectorAll('.metric:has(.flagged)')].filter((row) => row.checkVisibility())"
    assert sorted(page.run(f"{flagged}.map((row) => row.dataset.metric)")) == sorted(summary["flagged_metrics"])
    assert page.texts("[data-metric=l1_cost]")
    assert not page.click("[data-metric=l1_hit_rate]").texts("[data-metric=l1_cost]")
    tooltip = page.hover("[data-metric=latency_impact]")
    assert "Flagged: it is" in tooltip
    assert "Try: " in tooltip
    assert "hostprof --analysis=" in page.text("#card-next")
    assert "Est. bandwidth" in page.texts(".track .name")

    page.run("location.hash = 'pane=summary&us=2000000-6000000'")
    assert recording.summary()["usage_source"] == "samples"
    assert_usage_matches(page.settle(), recording, "--time=2-6")
    heaviest = recording.rows("traffic", "--time=2-6")[0]
    assert page.settle().text("#card-traffic .name") == heaviest["function"]
    assert count(page.text("#card-traffic td + td").removesuffix(" MB")) == round(heaviest["traffic_mb"])
    assert "Flagged: it is" in page.keys("2", "!").text(".tooltip")
