"""How each profiler is told to record and to report, and what can be read from its recording."""

import re
import shutil
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from figures import Estimate
from harness.runner import Recording
from harness.tools import run
from lab import Command, Lab

Result = TypeVar("Result")


def installed(*peers: str) -> list[str]:
    return [peer for peer in peers if shutil.which(peer)]


def able_to_record(lab: Lab, recorders: Mapping[str, Command]) -> list[str]:
    """samply, for one, refuses unless kernel.perf_event_paranoid is below 2."""
    able = []
    for peer in installed(*recorders):
        try:
            lab.cost([*recorders[peer], "true"])
            able.append(peer)
        except ChildProcessError as refusal:
            print(textwrap.indent(str(refusal).strip(), "  | "))
    return able


def peer_fields(
    label: str, peer: str, results: Mapping[str, Sequence[Result | None]], value: Callable[[Result], float]
) -> dict[str, Any]:
    """The arguments of a Figure that describe the peer, which `results` lacks if it could not be run.

    A result is None if the peer could not read its recording.
    """
    if peer not in results:
        return {"peer": label, "note": f"{peer} {'cannot record here' if installed(peer) else 'is not installed'}"}
    if values := [value(result) for result in results[peer] if result is not None]:
        return {"peer": label, "theirs": Estimate.of(values)}
    return {"peer": label, "note": f"{peer} cannot read its own recording"}


def hostprof_record(path: Path, *options: str) -> Command:
    return ["hostprof", "record", *options, "-o", path, "--"]


def perf_record(path: Path, *options: str, frequency_hz: int = 1000, stacks: bool = True) -> Command:
    """Spares perf its pass over the finished file for build-ids, and its search for BPF programs."""
    sampling = ["-e", "cpu-clock", "-F", str(frequency_hz), *(["--call-graph", "dwarf"] if stacks else [])]
    return ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", *sampling, *options, "-o", path, "--"]


def samply_record(path: Path) -> Command:
    return ["samply", "record", "--save-only", "-o", path, "--"]


def function_report(path: Path) -> Command:
    return ["hostprof", "report", path, "--view=functions"]


def summary(lab: Lab, path: Path) -> dict[str, Any]:
    return Recording(lab.hostprof, path).summary()


def perf_count(lab: Lab, path: Path) -> int | None:
    """The number of samples in a perf.data. perf 6.1 cannot read some files that its -z wrote."""
    statistics = run("perf", "report", "--stats", "-i", path, env=lab.hostprof.env, status=None)
    if statistics.returncode != 0 or "failed to process" in statistics.stderr:
        return None
    by_event = statistics.stdout.partition("cpu-clock")[2]
    match = re.search(r"^ *SAMPLE events: *(\d+)", by_event, re.MULTILINE)
    return int(match[1]) if match else 0


def perf_lost(lab: Lab, path: Path) -> int | None:
    """The samples that found a ring full. perf's own total also has the periods for which the timer came late."""
    script = run("perf", "script", "--show-lost-events", "-F", "tid", "-i", path, env=lab.hostprof.env, status=None)
    if script.returncode != 0 or "failed to process" in script.stderr:
        return None
    return sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", script.stdout)))


def perf_whole_percent(lab: Lab, path: Path) -> float:
    """The share of stacks that reach the C library's start-up code."""
    script = run("perf", "script", "--no-inline", "--max-stack=1024", "-F", "ip,sym", "-i", path, env=lab.hostprof.env)
    stacks = script.stdout.strip().split("\n\n")
    entry = re.compile(r" (_start|_dl_start_user|\w*clone3?|__libc_start_\S*|start_thread)$", re.MULTILINE)
    return 100 * sum(bool(entry.search(stack)) for stack in stacks) / len(stacks)
