"""Tasks: the CPU time of one begin and end, in a loop of half a million."""

from collections.abc import Iterator
from pathlib import Path

from figures import Estimate, Figure, at_most
from harness.programs import HEADER_FLAGS, itt_flags
from harness.tools import run
from lab import Lab


def beyond_clock_ns(lab: Lab, program: Path) -> float:
    pair_ns, clock_ns = map(float, lab.hostprof.record(program).stdout.split())
    return pair_ns - clock_ns


def measure(lab: Lab) -> Iterator[Figure]:
    for name, flags in {"hostprof.h": HEADER_FLAGS, "libittnotify.a": itt_flags()}.items():
        if not flags:
            continue
        program = lab.build("task_cost.c", *flags)
        costs = [beyond_clock_ns(lab, program) for _ in range(lab.rounds(5))]
        yield Figure(f"A task of {name}, beyond its two clock reads", "ns", Estimate.of(costs), must=at_most(100))
        alone = [float(run(program).stdout.split()[0]) for _ in range(lab.rounds(5))]
        yield Figure(f"A task of {name}, when not profiled", "ns", Estimate.of(alone))
