"""The checkout and the outside programs that tests rely on."""

import ctypes
import os
import shlex
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[3]

# Only a guard against hangs: no test judges by elapsed time.
TIMEOUT_S = 300

# The other variables of whoever runs the tests could lead a program to that person's files.
BARE_ENV = {
    **{name: value for name, value in os.environ.items() if name in ("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS")},
    "LANG": "C.UTF-8",
}


class Process(subprocess.Popen):
    """A Popen whose waits have a timeout, so that a hang fails one test and does not stop the whole run."""

    def communicate(self, input=None, timeout=TIMEOUT_S):
        return super().communicate(input, timeout)

    def wait(self, timeout=TIMEOUT_S):
        return super().wait(timeout)


def require(tool):
    """Returns the path of a program, or skips the test if it is not installed."""
    search_path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    return shutil.which(tool, path=search_path) or pytest.skip(f"{tool} is not installed")


def require_sampling_privilege():
    """Skips the test unless this user may sample whole CPUs, and so the kernel too.

    It asks the kernel. Going by what hostprof reports would turn the loss of a feature into a skip.
    """
    perf_event_open, software_event, attr_bytes = 298, 1, 64  # on x86-64
    attr = struct.pack("II", software_event, attr_bytes).ljust(attr_bytes, b"\0")
    fd = ctypes.CDLL(None).syscall(perf_event_open, attr, -1, min(os.sched_getaffinity(0)), -1, 0)
    if fd < 0:
        pytest.skip("this user may not sample the whole system")
    os.close(fd)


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
