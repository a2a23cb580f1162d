"""What the tests of SSH logins share: a configuration to edit, a run that proves a login, and a terminal to type on."""

import fcntl
import os
import select
import signal
import subprocess
import termios
import time
from dataclasses import replace

import pytest

from harness.runner import EXECUTABLE
from harness.tools import TIMEOUT_S


def configured(server, *more_blocks, alias="mic0", **settings):
    """The server as a target, with its ssh_config changed as in OpenSshServer.host_block."""
    path = server.folder / f"ssh config {time.monotonic_ns()}"
    path.write_text(server.host_block(alias, **settings) + "".join(more_blocks))
    return replace(server.target, destination=alias, ssh_config=path)


def record_command(target, *options, script="echo it-ran"):
    return ["record", *target.options, *options, "--", "sh", "-c", script]


def assert_runs(hostprof, target, *options, **run_options):
    """Profiles a command, whose output must come back with nothing added. Returns hostprof's stderr."""
    result = hostprof.run(*record_command(target, *options), **run_options)
    assert result.stdout == "it-ran\n"
    return result.stderr


def refusal(hostprof, target, *options, **run_options):
    """Returns the message of a run that must fail before the program starts."""
    result = hostprof.run(*record_command(target, *options), status=125, **run_options)
    assert result.stdout == ""
    return result.stderr


class Terminal:
    """A command in the foreground of a new terminal. Its stdout is a pipe, so `screen` has only messages."""

    def __init__(self, command, **popen_options):
        self._master, self._slave = os.openpty()
        self.screen = ""
        self._seen = 0
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._slave,
            text=True,
            start_new_session=True,
            preexec_fn=self._take_terminal,  # noqa: PLW1509
            **popen_options,
        )

    @classmethod
    def recording(cls, hostprof, target, *options, **script):
        return cls([EXECUTABLE, *record_command(target, *options, **script)], cwd=hostprof.cwd, env=hostprof.env)

    @staticmethod
    def _take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(2, termios.TIOCSCTTY, 0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        os.close(self._master)
        os.close(self._slave)

    def _read_until(self, done, what):
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            ended = self.process.poll() is not None
            while select.select([self._master], [], [], 0.01)[0]:
                self.screen += os.read(self._master, 65536).decode(errors="replace")
            if done():
                return
            if ended or time.monotonic() > deadline:
                pytest.fail(f"waited in vain for {what}; the terminal shows:\n{self.screen}")

    def expect(self, text):
        self._read_until(lambda: text in self.screen[self._seen :], repr(text))
        self._seen = self.screen.index(text, self._seen) + len(text)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def answer(self, prompt, line):
        self.expect(prompt)
        self.type(line + "\n")

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._slave)[3] & termios.ECHO)

    def finish(self, status=0):
        """Waits for the end, and returns the rest of stdout."""
        self._read_until(lambda: self.process.returncode is not None, "the end")
        assert self.process.returncode == status, self.screen
        return self.process.stdout.read()
