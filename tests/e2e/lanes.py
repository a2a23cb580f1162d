"""Runs the end-to-end tests of `./dev test`: most side by side, then those that need a quiet machine, one at a time.

The tests measure real programs, and a virtual machine can lose its CPU at any moment. So a test that fails runs once
more, alone, and is named in the output. Many failures are no such accident, and are final.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
MOST_REPEATED = 6
TESTS_FAILED = 1  # pytest's exit status


def failures_of(*arguments: str) -> list[str]:
    with tempfile.NamedTemporaryFile("r") as failures:
        command = [sys.executable, "-B", "-m", "pytest", "-q", f"--list-failures={failures.name}", *arguments]
        status = subprocess.run(command, cwd=FOLDER, check=False).returncode
        failed = failures.read().splitlines()
    if status and not (status == TESTS_FAILED and failed):
        sys.exit(status)
    return failed


def main() -> int:
    # One more than there are CPUs, since tests also wait.
    workers = min(len(os.sched_getaffinity(0)) + 1, 6)
    failed = failures_of("-m", "not slow and not quiet", f"-n{workers}", "--dist=loadgroup")
    failed += failures_of("-m", "not slow and quiet")
    if not failed:
        return 0
    if len(failed) > MOST_REPEATED or failures_of(*failed):
        return TESTS_FAILED
    print("These tests failed once, and passed when repeated alone:", *failed, sep="\n    ")
    return 0


if __name__ == "__main__":
    sys.exit(main())
