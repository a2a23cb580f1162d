"""The memory of `hostprof top`, while processes come and go."""

import re
from collections.abc import Iterator
from pathlib import Path

from figures import Estimate, Figure, at_most
from lab import Lab

# Each process runs for long enough to be sampled. Ten frames a second age the view ten times as fast as usual.
CHURN = "echo agent $PPID; while :; do sh -c 'i=0; while [ $i -lt 300 ]; do i=$((i + 1)); done'; done"


def private_mb(pid: int) -> float:
    """Mapped files are left out: their pages come in as names are looked up, and the kernel can drop them."""
    return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def measure(lab: Lab) -> Iterator[Figure]:
    frames = lab.rounds(4) * 150
    top = lab.hostprof.start("top", "--interval=0.1", "sh", "-c", CHURN)
    pids = {"hostprof": top.pid}
    readings: dict[str, list[float]] = {"hostprof": [], "the agent": []}
    for line in top.stdout:
        if line.startswith("agent "):
            pids["the agent"] = int(line.split()[1])
        if line.startswith("By CPU"):
            for name, pid in pids.items():
                readings[name].append(private_mb(pid))
        if len(readings["hostprof"]) == frames:
            break
    top.stdout.close()
    top.wait()
    for name, values in readings.items():
        middle, end = Estimate.of(values[frames * 4 // 10 : frames // 2]), Estimate.of(values[frames * 9 // 10 :])
        yield Figure(f"{name}, after {frames} frames", "MB", end)
        growth = Estimate.exactly(end.median - middle.median)
        yield Figure(f"{name}: growth over the second half", "MB", growth, must=at_most(1))
