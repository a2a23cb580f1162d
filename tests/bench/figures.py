"""What a benchmark yields: hostprof's values for one measure, a peer's from the same run, and the goals."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self


@dataclass(frozen=True)
class Estimate:
    """A median. `low` and `high` are the extremes of the rounds, or else a 95% confidence interval."""

    median: float
    low: float
    high: float
    is_confidence_interval: bool = False

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(statistics.median(values), min(values), max(values))

    @classmethod
    def exactly(cls, value: float) -> Self:
        return cls(value, value, value)

    @classmethod
    def with_confidence(cls, values: Sequence[float]) -> Self:
        """The interval comes from the sign test, which assumes independent values but no distribution. It takes six."""
        ordered, count = sorted(values), len(values)
        skipped, outcomes = -1, 0
        while (outcomes := outcomes + math.comb(count, skipped + 1)) * 40 <= 2**count:
            skipped += 1
        if skipped < 0:
            return cls.of(values)
        return cls(statistics.median(ordered), ordered[skipped], ordered[-1 - skipped], is_confidence_interval=True)


@dataclass(frozen=True)
class Goal:
    limit: float
    is_ceiling: bool

    def admits(self, value: float) -> bool:
        return value <= self.limit if self.is_ceiling else value >= self.limit


def at_most(limit: float) -> Goal:
    return Goal(limit, is_ceiling=True)


def at_least(limit: float) -> Goal:
    return Goal(limit, is_ceiling=False)


class Judge(Enum):
    """The number that a figure's goals apply to."""

    VALUE = auto()  # hostprof's own; a peer is shown only for comparison
    RATIO = auto()  # hostprof's over the peer's
    SPEEDUP = auto()  # the peer's over hostprof's


class Verdict(Enum):
    HOLDS = "holds"
    MISSED = "MISSED"
    UNCLEAR = "unclear"  # the goal lies inside the confidence interval
    UNMEASURED = "not measured"


@dataclass(frozen=True)
class Figure:
    """One row of the results. With a `peer` but no `theirs`, the peer could not be run, and `note` says why."""

    measure: str
    unit: str
    ours: Estimate
    peer: str = ""
    theirs: Estimate | None = None
    judge: Judge = Judge.VALUE
    must: Goal | None = None
    aim: Goal | None = None
    note: str = ""

    @property
    def judged(self) -> float | None:
        if self.judge is Judge.VALUE:
            return self.ours.median
        if self.theirs is None:
            return None
        ours, theirs = self.ours.median, self.theirs.median
        return ours / theirs if self.judge is Judge.RATIO else theirs / ours

    def verdict(self, goal: Goal) -> Verdict:
        if self.judged is None:
            return Verdict.UNMEASURED
        has_interval = self.judge is Judge.VALUE and self.ours.is_confidence_interval
        if has_interval and goal.admits(self.ours.low) != goal.admits(self.ours.high):
            return Verdict.UNCLEAR
        return Verdict.HOLDS if goal.admits(self.judged) else Verdict.MISSED
