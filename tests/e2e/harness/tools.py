"""The checkout and the outside programs that tests rely on."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[3]

# Only a guard against hangs: no test judges by elapsed time.
TIMEOUT_S = 300


def require(tool):
    """Returns the path of a program, or skips the test if it is not installed."""
    search_path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    return shutil.which(tool, path=search_path) or pytest.skip(f"{tool} is not installed")


def run(*command, status=0, timeout=TIMEOUT_S, **popen_options):
    """Runs a command and captures its output as text. Its exit status must be `status`, unless that is None."""
    command = [str(word) for word in command]
    if popen_options.get("input") is None:
        popen_options.setdefault("stdin", subprocess.DEVNULL)
    if popen_options.setdefault("text", True):
        popen_options.setdefault("errors", "backslashreplace")
    result = subprocess.run(command, capture_output=True, timeout=timeout, check=False, **popen_options)
    if status is not None and result.returncode != status:
        pytest.fail(
            f"{shlex.join(command)}\nexited with {result.returncode}, not {status}\n"
            f"stdout: {result.stdout[-2000:]}\nstderr: {result.stderr[-4000:]}"
        )
    return result
