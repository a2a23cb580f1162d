"""Every way of logging in, on OpenSSH and Dropbear."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.logins import assert_runs, configured, record_command, refusal, run_on_terminal
from harness.openssh import make_key
from harness.tools import require, run

pytest_plugins = ["harness.sandbox"]

PASSPHRASE = "open sesame"
NO_KEY = {"PubkeyAuthentication": "no"}


def locked_key(path, *options):
    return make_key(path, "-N", PASSPHRASE, "-a", "1", *options)


@pytest.fixture
def ssh_agent(hostprof, tmp_path):
    """ssh_agent(KEY...) adds keys to a private ssh-agent, and returns its socket."""
    # libssh 0.10 leaks its previous list of keys each time that it asks for one.
    (tmp_path / "leaks").write_text("leak:ssh_buffer_new\n")
    hostprof.env["LSAN_OPTIONS"] = f"suppressions={tmp_path}/leaks"
    path = tmp_path / "agent"
    with subprocess.Popen([require("ssh-agent"), "-D", "-a", path], stdout=subprocess.PIPE) as process:
        process.stdout.readline()

        def add(*keys):
            run("ssh-add", *keys, env={"PATH": os.environ["PATH"], "SSH_AUTH_SOCK": str(path)})
            return str(path)

        yield add
        process.terminate()


@pytest.fixture(params=["openssh", "dropbear"])
def login_as(request, sandbox):
    if request.param == "dropbear":
        return sandbox.dropbear("-B")
    return sandbox.openssh("PermitEmptyPasswords yes", "KbdInteractiveAuthentication no")


def test_a_refused_login_names_what_was_tried(hostprof, sshd, tmp_path):
    key = make_key(tmp_path / "stranger")
    message = refusal(hostprof, configured(sshd, IdentityFile=key))
    assert f"mic0 refused the login as {sshd.user}: it accepts publickey; tried the key {key}" in message
    assert "ssh-copy-id" in message


def test_a_file_that_is_no_key_is_named(hostprof, sshd, tmp_path):
    (tmp_path / "notes").write_text("no key\n")
    assert f"cannot load the key {tmp_path}/notes" in refusal(
        hostprof, configured(sshd, IdentityFile=tmp_path / "notes")
    )


@pytest.mark.parametrize("kind", [(), ("-t", "ecdsa", "-m", "PEM")], ids=["openssh", "pem"])
def test_an_encrypted_key(hostprof, make_sshd, tmp_path, kind):
    key, unwanted = locked_key(tmp_path / "key", *kind), locked_key(tmp_path / "unwanted")
    Path(f"{key}.pub").rename(tmp_path / "authorized")
    server = make_sshd(f"AuthorizedKeysFile {tmp_path}/authorized")
    target = configured(server, f"IdentityFile {key}\n", IdentityFile=unwanted)
    assert f"no terminal to ask for the passphrase of {key}" in refusal(hostprof, target)
    with run_on_terminal(hostprof, target) as terminal:
        terminal.answer(f"passphrase for key '{key}'", "wrong")
        terminal.answer(f"passphrase for key '{key}'", PASSPHRASE)
        assert terminal.finish() == "it-ran\n"
    assert PASSPHRASE not in terminal.screen
    assert "unwanted" not in terminal.screen


def test_ssh_agent_and_identity_agent(hostprof, sshd, ssh_agent, tmp_path):
    agent = ssh_agent(make_key(tmp_path / "stranger"), sshd.identity)
    keyless = {"IdentityFile": tmp_path / "absent", "IdentitiesOnly": "no"}
    assert_runs(hostprof, configured(sshd, **keyless), env={"SSH_AUTH_SOCK": agent})
    assert_runs(hostprof, configured(sshd, IdentityAgent=agent, **keyless))
    assert_runs(hostprof, configured(sshd, IdentityAgent="$MINE", **keyless), env={"MINE": agent})
    message = refusal(hostprof, configured(sshd, IdentityAgent="none", **keyless), env={"SSH_AUTH_SOCK": agent})
    assert "no key was found" in message


def test_identities_only_and_the_order_of_keys(hostprof, make_sshd, ssh_agent, tmp_path):
    server = make_sshd("MaxAuthTries 2")
    agent = ssh_agent(*(make_key(tmp_path / f"stranger{i}") for i in range(3)), server.identity)
    public_half = shutil.copy(f"{server.identity}.pub", tmp_path)
    assert_runs(hostprof, configured(server, IdentityAgent=agent, IdentityFile=public_half, IdentitiesOnly="no"))
    unnamed = {"IdentityAgent": agent, "IdentityFile": tmp_path / "absent"}
    assert "no key was found" in refusal(hostprof, configured(server, **unnamed))
    assert "IdentitiesOnly" in refusal(hostprof, configured(server, IdentitiesOnly="no", **unnamed))


@pytest.mark.parametrize("kind", [(), ("-t", "rsa", "-b", "2048")], ids=["ed25519", "rsa"])
def test_user_certificates(hostprof, make_sshd, ssh_agent, tmp_path, kind):
    authority, key = make_key(tmp_path / "authority"), make_key(tmp_path / "key", *kind)
    server = make_sshd(f"TrustedUserCAKeys {authority}.pub")
    agent = ssh_agent(key)
    run("ssh-keygen", "-s", authority, "-I", "test", "-n", server.user, f"{key}.pub")
    assert_runs(hostprof, configured(server, IdentityFile=key))

    certificate = shutil.copy(f"{key}-cert.pub", tmp_path / "elsewhere")
    by_agent = {"IdentityFile": tmp_path / "absent", "IdentityAgent": agent, "IdentitiesOnly": "no"}
    assert_runs(hostprof, configured(server, CertificateFile=certificate, **by_agent))
    ssh_agent(key)  # now with its certificate
    assert_runs(hostprof, configured(server, **by_agent))


def test_a_blank_password_needs_no_terminal(hostprof, login_as):
    assert_runs(hostprof, login_as("blank", **NO_KEY))


def test_a_password(hostprof, sandbox, login_as):
    with run_on_terminal(hostprof, login_as("plain", **NO_KEY)) as terminal:
        terminal.answer("plain@127.0.0.1's password: ", "wrong")
        terminal.expect("try again")
        terminal.answer("password: ", sandbox.password)
        assert terminal.finish() == "it-ran\n"
        assert terminal.echoes
    assert sandbox.password not in terminal.screen


def test_a_password_is_never_read_from_stdin(hostprof, sandbox, login_as):
    message = refusal(hostprof, login_as("plain", **NO_KEY), input=sandbox.password + "\n")
    assert "no terminal to ask for a password" in message


def test_batch_mode_and_the_number_of_prompts(hostprof, sandbox):
    login_as = sandbox.dropbear()
    with run_on_terminal(hostprof, login_as("plain", BatchMode="yes", **NO_KEY)) as terminal:
        terminal.finish(125)
    assert "BatchMode forbids asking for a password" in terminal.screen
    with run_on_terminal(hostprof, login_as("plain", NumberOfPasswordPrompts=1, **NO_KEY)) as terminal:
        terminal.answer("password: ", "wrong")
        terminal.finish(125)
    assert "the password was wrong" in terminal.screen


def test_ctrl_c_at_a_prompt_restores_echo(hostprof, sandbox):
    with run_on_terminal(hostprof, sandbox.dropbear()("plain", **NO_KEY)) as terminal:
        terminal.expect("password: ")
        assert not terminal.echoes
        terminal.type("half a passw\x03")
        terminal.finish(-2)
        assert terminal.echoes


def test_no_password_goes_to_a_host_whose_key_changed(hostprof, sandbox):
    lax = {"HostKeyAlias": "board", "StrictHostKeyChecking": "no"}
    hostprof.run(*record_command(sandbox.dropbear()("plain", **lax)))
    with run_on_terminal(hostprof, sandbox.dropbear()("plain", **lax, **NO_KEY)) as terminal:
        terminal.finish(125)
    assert "no password is sent" in terminal.screen


def test_keyboard_interactive_as_a_second_factor(hostprof, sandbox):
    login_as = sandbox.openssh("UsePAM yes", "AuthenticationMethods publickey,keyboard-interactive")
    with run_on_terminal(hostprof, login_as("plain")) as terminal:
        terminal.answer("(plain@127.0.0.1) Password: ", "wrong")
        terminal.answer("(plain@127.0.0.1) Password: ", sandbox.password)
        assert terminal.finish() == "it-ran\n"
    assert sandbox.password not in terminal.screen


def test_preferred_authentications(hostprof, sandbox):
    target = sandbox.openssh("UsePAM yes")("plain", PreferredAuthentications="gssapi-with-mic,password,publickey")
    with run_on_terminal(hostprof, target) as terminal:
        terminal.answer("plain@127.0.0.1's password: ", sandbox.password)
        assert terminal.finish() == "it-ran\n"
