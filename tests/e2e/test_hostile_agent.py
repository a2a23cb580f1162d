"""An agent that says what no real one would, played from a script through --agent."""

import stat

import pytest

CONTROL, AGENT_RECORD = 1, 3


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def frame(kind, number, body=b""):
    """A message of proto/control.proto or proto/record.proto, whose oneof holds field `number`."""
    payload = field(number, body)
    return len(payload).to_bytes(3, "little") + bytes([kind]) + payload


def file_chunk(name):
    return frame(CONTROL, 11, field(1, b"planted") + field(2, 1) + field(3, name) + field(4, stat.S_IFREG | 0o644))


HELLO = frame(CONTROL, 2, field(1, 1))
STARTED = HELLO + frame(CONTROL, 8)
FINISHED = STARTED + frame(AGENT_RECORD, 7) + frame(CONTROL, 14)
FETCHED = frame(CONTROL, 12)

SPEECHES = {
    "parent folder": (FINISHED + file_chunk(b"../planted") + FETCHED, "leads out of the folder"),
    "absolute name": (FINISHED + file_chunk(b"/planted") + FETCHED, "leads out of the folder"),
    "unasked file": (STARTED + file_chunk(b""), "not asked for"),
    "unoffered upload": (HELLO + frame(CONTROL, 5, field(3, 7)), "not offered"),
    "another descriptor": (STARTED + frame(CONTROL, 9, field(1, 3) + field(2, b"x")), "does not allow"),
    "escape codes": (HELLO + frame(CONTROL, 3, field(1, b"\x1b[2J")), r"\x1b[2J"),
    "oversized frame": (HELLO + b"\xff\xff\xff\x01", "protocol"),
}


@pytest.mark.parametrize("name", SPEECHES)
def test_the_host_refuses_it_and_writes_only_the_recording(hostprof, tmp_path, name):
    speech, words = SPEECHES[name]
    (tmp_path / "speech").write_bytes(speech)
    agent = tmp_path / "agent"
    agent.write_text(f'#!/bin/sh\n[ "$1" = --probe ] && exit\ncat {tmp_path}/speech\ncat >/dev/null\n')
    (hostprof.cwd / "out").mkdir()
    result = hostprof.run("record", f"--agent={agent}", "--download=/remote/out", "true", status=125)
    assert words in result.stderr
    assert {path.name for path in hostprof.cwd.rglob("*")} <= {"out", "true.hostprof"}
