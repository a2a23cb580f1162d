"""Start-up: recording `true` with the agent in place."""

from collections.abc import Iterator

from figures import Figure, Judge, at_most
from harness.target import Target
from lab import Lab, elapsed_s

USES_BOARD = True

# What hostprof agrees on with both servers. OpenSSH's own first choice, sntrup761, takes longer.
SAME_KEY_EXCHANGE = "KexAlgorithms=curve25519-sha256"


def against_ssh(lab: Lab, place: str, target: Target) -> Iterator[Figure]:
    ssh, *arguments = target.shell("true")
    commands = {
        "hostprof": ["hostprof", "record", *target.options, "-o", "true.hostprof", "true"],
        "ssh": [ssh, *arguments],
        "same": [ssh, "-o", SAME_KEY_EXCHANGE, *arguments],
    }
    lab.cost(commands["hostprof"])
    times = {name: elapsed_s(costs) for name, costs in lab.costs(commands, rounds=9).items()}
    ours = times["hostprof"]
    yield Figure(place, "s", ours, "`ssh HOST true`", times["ssh"], Judge.RATIO, must=at_most(2), aim=at_most(1.2))
    yield Figure(place, "s", ours, f"with `{SAME_KEY_EXCHANGE}`", times["same"], Judge.RATIO)


def measure(lab: Lab) -> Iterator[Figure]:
    yield from against_ssh(lab, "OpenSSH on loopback", lab.sshd.target)
    yield from against_ssh(lab, "Dropbear on the emulated arm64 board, as root", lab.board.root)
