"""Measures hostprof beside its peers. `./dev bench` prepares for it, and docs/performance.md has the method.

A benchmark is a file in benchmarks/. Its docstring's first line is its title, and its `measure(lab)` yields figures.
One that sets USES_BOARD runs after the rest, which an idle emulator would disturb.
"""

import argparse
import contextlib
import importlib
import io
import os
import platform
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import TextIO

import pytest

import results
from figures import Verdict
from harness.runner import EXECUTABLE
from harness.tools import run
from lab import Lab

NAMES = sorted(path.stem for path in Path(__file__).with_name("benchmarks").glob("*.py"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description="Measures hostprof beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; all by default")
    parser.add_argument("--rounds", type=float, default=1, metavar="FACTOR", help="multiply the number of rounds")
    parser.add_argument("--markdown", type=argparse.FileType("w"), metavar="FILE", help="write Markdown tables too")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}: choose from {', '.join(NAMES)}")
    return arguments


def version(tool: str | Path) -> str:
    if not shutil.which(tool):
        return f"{tool} not installed"
    return run(tool, "--version", status=None).stdout.strip().replace(" version", "")


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else platform.machine()}"
        f"{', virtual' if ' hypervisor' in cpuinfo else ''}), {memory_gb:.0f} GB, Linux {platform.release()}, "
        f"as {'root' if os.geteuid() == 0 else 'an ordinary user'}, load average {os.getloadavg()[0]:.1f} at the start."
        f"\n{', '.join(map(version, (EXECUTABLE, 'perf', 'samply')))}."
    )


def run_benchmark(benchmark: ModuleType, lab: Lab, markdown: TextIO, verdicts: Counter[tuple[str, Verdict]]) -> bool:
    """Prints each figure as it comes. Returns false if the benchmark broke."""
    name, title = benchmark.__name__.rpartition(".")[2], benchmark.__doc__.splitlines()[0].rstrip(".")
    print(f"\n{name}: {title}", flush=True)
    print(f"\n### {title}\n\n`./dev bench {name}`\n\n{results.MARKDOWN_HEADER}", file=markdown)
    start_s = time.monotonic()
    try:
        for figure in benchmark.measure(lab):
            print(results.as_text(figure), flush=True)
            print(results.as_markdown(figure), file=markdown, flush=True)
            goals = {"must": figure.must, "aim": figure.aim}
            verdicts.update((kind, figure.verdict(goal)) for kind, goal in goals.items() if goal)
    except (pytest.skip.Exception, pytest.fail.Exception, Exception) as reason:
        skipped = isinstance(reason, pytest.skip.Exception)
        print(f"  SKIPPED: {reason}" if skipped else f"  FAILED: {traceback.format_exc()}")
        print("\nNot measured to the end:", str(reason).partition("\n")[0], file=markdown)
        return skipped
    print(f"  took {time.monotonic() - start_s:.0f} s")
    return True


def main() -> int:
    arguments = parse_arguments()
    # Unwinding as for Ctrl-C stops the server and powers off the board.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    benchmarks = [importlib.import_module(f"benchmarks.{name}") for name in arguments.names or NAMES]
    benchmarks.sort(key=lambda benchmark: getattr(benchmark, "USES_BOARD", False))
    verdicts: Counter[tuple[str, Verdict]] = Counter()
    with contextlib.ExitStack() as cleanup:
        markdown = cleanup.enter_context(arguments.markdown or io.StringIO())
        root = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hostprof-bench-")))
        lab = Lab(root, arguments.rounds, cleanup)
        machine = describe_machine()
        print(machine)
        print(machine, file=markdown)
        finished = [run_benchmark(benchmark, lab, markdown, verdicts) for benchmark in benchmarks]
    print()
    for kind in ("must", "aim"):
        counts = [f"{verdict.value} {verdicts[kind, verdict]}" for verdict in Verdict if verdicts[kind, verdict]]
        print(f"{kind}: {', '.join(counts) or 'none'}")
    return 0 if all(finished) and not verdicts["must", Verdict.MISSED] else 1


if __name__ == "__main__":
    sys.exit(main())
