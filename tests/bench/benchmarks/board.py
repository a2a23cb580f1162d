"""The agent's CPU time on the emulated arm64 board, as a share of the program's."""

from collections.abc import Iterator

import workloads
from figures import Estimate, Figure
from lab import Lab

USES_BOARD = True

# The shell's parent is the agent, and the first number of schedstat is its time on a CPU in nanoseconds.
SCRIPT = 'cat /proc/$PPID/schedstat; ./many_threads "$@" >/dev/null; cat /proc/$PPID/schedstat'


def agent_percent(lab: Lab, threads: int) -> float:
    options = [f"--upload={workloads.threads_program(lab, 'arm64')}"]
    command = ["sh", "-c", SCRIPT, "sh", str(threads), str(256 // threads)]
    recording = lab.hostprof.record(*command, target=lab.board.root, options=options)
    before_ns, after_ns = (int(line.split()[0]) for line in recording.stdout.splitlines())
    return 100 * (after_ns - before_ns) / 1e9 / recording.summary()["cpu_s"]


def measure(lab: Lab) -> Iterator[Figure]:
    shares = lab.in_turns(
        {"One thread": lambda: agent_percent(lab, 1), "64 threads": lambda: agent_percent(lab, 64)}, 3
    )
    for title, percents in shares.items():
        yield Figure(title, "%", Estimate.of(percents))
