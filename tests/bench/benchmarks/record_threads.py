"""Recording 64 threads."""

from collections.abc import Iterator

import overhead
import workloads
from figures import Figure
from lab import Lab


def measure(lab: Lab) -> Iterator[Figure]:
    return overhead.measure(lab, workloads.threads(lab), rounds=3)
