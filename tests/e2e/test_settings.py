"""The config file, and `hostprof check`."""

import shutil

import pytest

from harness.target import on_targets
from harness.tools import run


def write_config(hostprof, text):
    path = hostprof.config / "hostprof/config"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def settings(hostprof, *options):
    lines = hostprof.run("check", *options).stdout.splitlines()
    return [tuple(line.split(maxsplit=2)[1:]) for line in lines if line.startswith("setting")]


def test_the_everyday_command_needs_only_the_target(hostprof, sshd, build):
    program = build("known_split.c")
    run("strip", program, "-o", hostprof.cwd / "app")
    write_config(hostprof, f"[mic0]\nssh-config = {sshd.ssh_config}\nsymbols = {program.parent}\n")
    assert "heavy" in hostprof.run("--target=mic0", "./app", "0.2").stderr


def test_symbols_added_to_the_config_later_serve_a_report(hostprof, build):
    program = build("known_split.c")
    run("strip", program, "-o", hostprof.cwd / "app")
    recording = hostprof.record("./app", "0.2")
    assert recording.self_shares()["heavy"] == 0
    write_config(hostprof, f"[local]\nsymbols = {program}\n")
    assert recording.self_shares()["heavy"] > 30


@pytest.mark.parametrize(
    "text",
    [
        "[local]\nsysroot=~/my sdké\n",
        "\ufeff# saved on Windows\r\n\r\n[LOCAL]\r\n  SysRoot =  ~/my sdké \r\n",
        "# carriage returns\r[local]\rsysroot=~/my sdké\r",
        "[local]\n\u00a0sysroot\u00a0=\u00a0~/my sdké\u00a0\nsudo =\n",
        '[other, l*]\nsysroot = "~/my sdké"',
        "[other]\nsysroot=/absent\n[local]\nsysroot=~/my sdké\n[*]\nsysroot=/\n",
    ],
)
def test_a_config_file_as_people_save_it(hostprof, text):
    (hostprof.home / "my sdké").mkdir()
    write_config(hostprof, text)
    assert settings(hostprof) == [("sysroot", f"{hostprof.home}/my sdké")]


def test_options_come_before_the_config_file(hostprof):
    path = write_config(hostprof, "[*]\nsysroot=/usr\nsymbols=/usr/lib:here\nsudo=Yes\nobjdump=k1om-objdump\n")
    path.write_text(path.read_text() + "ssh-config=voilà\n")
    (path.parent / "here").mkdir()
    assert settings(hostprof, "--sysroot=/", "--symbols=/usr/bin", "--no-sudo") == [
        ("sysroot", "/"),
        ("symbols", "/usr/bin"),
        ("symbols", "/usr/lib"),
        ("symbols", f"{path.parent}/here"),
        ("ssh-config", f"{path.parent}/voilà"),
        ("objdump", "k1om-objdump"),
    ]


def test_a_home_path_and_a_time_are_read_as_in_other_options(hostprof):
    (hostprof.home / "own.metrics").write_text("[formulas]\nanswer = 42\n")
    recording = hostprof.record("true", options=["--metrics=~/own.metrics", "--link-timeout=2m"])
    rows = recording.rows("metrics", "--metrics=~/own.metrics")
    assert [row["value"] for row in rows if row["metric"] == "answer"] == [42]


def test_the_agent_comes_from_the_config_file(hostprof, sshd):
    shutil.copy("/bin/false", hostprof.cwd / "agent")
    write_config(hostprof, f"[mic0]\nagent = {hostprof.cwd}/agent\n")
    assert "agent" in hostprof.run("check", *sshd.target.options, status=125).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[other]\nsysrot=/\n", "in [other]: there is no setting 'sysrot'"),
        ("[local]\nsudo=maybe\n", "sudo cannot be 'maybe'"),
        ("sudo=yes\n", "[TARGET]"),
        ("[local]\nsysroot /usr\n", "sysroot /usr"),
    ],
)
def test_a_mistake_in_the_config_file_is_named(hostprof, text, words):
    path = write_config(hostprof, text)
    stderr = hostprof.run("true", status=125).stderr
    assert str(path) in stderr
    assert words in stderr


@on_targets("arm64")
def test_check_describes_the_target(hostprof, target):
    output = hostprof.run("check", *target.options).stdout
    assert target.run("uname -r").stdout.strip() in output
    assert "armv8" in output.lower()


def test_check_gives_a_command_that_unlocks_sampling_and_changes_nothing(hostprof, boards):
    board = boards("arm64")
    with board.sysctl("kernel.perf_event_paranoid", 3):
        output = hostprof.run("check", *board.user.options).stdout
        assert board.run("sysctl -n kernel.perf_event_paranoid").stdout == "3\n"
    assert "missing" in output
    assert "sysctl -w kernel.perf_event_paranoid=" in output
