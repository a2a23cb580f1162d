"""A long system-wide run, with processes coming and going: neither side's memory nor its descriptors may grow."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.runner import Recording

MINUTES = float(os.environ.get("HOSTPROF_SOAK_MINUTES", "20"))
HELD_MODULES = 192  # the most that the agent keeps open; how many it does follows what is running
# Each round runs a program that no round has run before, as a build does.
CHURN = 'while :; do cp "$0" app$((n += 1)) && ./app$n 0.004 >/dev/null; rm app$n; sleep 0.1; done'


def usage(pid):
    heap_kb = int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    return heap_kb, len(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.slow
def test_memory_and_descriptors_stay_flat(hostprof, sshd, build):
    process = hostprof.start("record", *sshd.target.options, "--system-wide", "sh", "-c", "echo $PPID; exec sleep 1d")
    sides = {"agent": int(process.stdout.readline()), "host": process.pid}
    readings = []
    with subprocess.Popen(["sh", "-c", CHURN, build("known_split.c")], cwd=hostprof.cwd) as churn:
        try:
            for _ in range(10):
                time.sleep(6 * MINUTES)
                readings.append({side: usage(pid) for side, pid in sides.items()})
                print(f"(kB, descriptors): {readings[-1]}", flush=True)
        finally:
            churn.kill()
    process.send_signal(signal.SIGINT)
    process.communicate()

    for side in sides:
        heap_kb, descriptors = zip(*(reading[side] for reading in readings))
        assert heap_kb[-1] < heap_kb[2] + 1024, side
        assert max(descriptors) <= (HELD_MODULES if side == "agent" else 0) + 16 + 8 * os.cpu_count(), side
    summary = Recording(hostprof, hostprof.cwd / "system.hostprof").summary()
    print({key: summary[key] for key in ("elapsed_s", "samples", "lost_samples")})
    assert summary["complete"]
