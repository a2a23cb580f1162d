"""--sudo, over SSH and locally."""

import shlex

import pytest

from harness.logins import assert_runs, record_command, refusal
from harness.runner import EXECUTABLE
from harness.target import Target, on_targets
from harness.terminal import Terminal
from harness.tools import require, run

pytest_plugins = ["harness.sandbox"]

# Prints the user that the agent, which is the program's parent, runs as.
AGENT_UID = "stat -c %u /proc/$PPID"


@pytest.fixture(params=["ssh", "local"])
def sudo_as(request, hostprof, sandbox):
    """sudo_as(USER) is a command that profiles with --sudo, as that account."""
    require("sudo")
    if request.param == "ssh":
        login_as = sandbox.openssh()
        return lambda user: [EXECUTABLE, *record_command(login_as(user), "--sudo", script=AGENT_UID)]
    return lambda user: sandbox.as_user(user, local_command(sandbox))


def local_command(sandbox, script=AGENT_UID):
    return shlex.join([sandbox.share(EXECUTABLE), *record_command(Target("x86_64", "local"), "--sudo", script=script)])


def without_terminal(hostprof, command, status):
    return run(*command, cwd=hostprof.cwd, env=hostprof.env, start_new_session=True, status=status)


def test_without_a_password(hostprof, sudo_as):
    assert without_terminal(hostprof, sudo_as("trusted"), 0).stdout == "0\n"


def test_with_a_password(hostprof, sandbox, sudo_as):
    with Terminal(hostprof, sudo_as("admin")) as terminal:
        terminal.answer("[sudo] password on", "wrong")
        terminal.expect("Sorry")
        terminal.answer("[sudo] password on", sandbox.password)
        assert terminal.finish() == "0\n"
    assert sandbox.password not in terminal.screen


def test_a_password_without_a_terminal(hostprof, sudo_as):
    message = without_terminal(hostprof, sudo_as("admin"), 125).stderr
    assert "wants a password, and there is no terminal" in message
    assert "NOPASSWD" in message


def test_a_user_who_may_not(hostprof, sandbox, sudo_as):
    with Terminal(hostprof, sudo_as("plain")) as terminal:
        terminal.answer("[sudo] password on", sandbox.password)
        terminal.finish(125)
    assert "not in the sudoers file" in terminal.screen


def test_a_local_password_is_remembered_and_no_agent_is_left(hostprof, sandbox):
    require("sudo")
    command = local_command(sandbox)
    with Terminal(hostprof, sandbox.as_user("admin", f"{command} && {command}")) as terminal:
        terminal.answer("[sudo] password on", sandbox.password)
        assert terminal.finish() == "0\n0\n"
    assert sandbox.run("find /home /tmp -name 'agent-*'").stdout == ""


def test_ctrl_c_under_local_sudo_reaches_only_the_program(hostprof, sandbox):
    require("sudo")
    script = "trap 'echo interrupted; exit 7' INT; echo started; while :; do sleep 0.1; done"
    with Terminal(hostprof, sandbox.as_user("trusted", f"exec {local_command(sandbox, script)}")) as terminal:
        assert terminal.process.stdout.readline() == "started\n"
        terminal.type("\x03")
        assert terminal.finish(7) == "interrupted\n"


def test_a_local_root_that_cannot_look_into_processes(hostprof, sandbox):
    """As in a container, where root lacks CAP_SYS_PTRACE and so cannot open the agent in hostprof's memory."""
    require("sudo")
    command = sandbox.as_user("trusted", local_command(sandbox), "--bounding-set=-sys_ptrace")
    assert without_terminal(hostprof, command, 0).stdout == "0\n"
    assert sandbox.run("find /home -name 'agent-*'").stdout != ""


@on_targets("arm64")
def test_root_needs_no_sudo_and_others_hear_that_there_is_none(hostprof, target):
    assert_runs(hostprof, target, "--sudo")
    assert "board-arm64 has no sudo" in refusal(hostprof, target.as_user("user"), "--sudo")
