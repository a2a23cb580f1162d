"""Recording CPython."""

from collections.abc import Iterator

import overhead
import workloads
from figures import Figure, at_least
from lab import Lab


def measure(lab: Lab) -> Iterator[Figure]:
    return overhead.measure(lab, workloads.cpython(), rounds=6, whole=at_least(99), with_floor=True)
