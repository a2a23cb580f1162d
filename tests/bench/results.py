"""Prints figures, as text for a terminal or as the Markdown tables of docs/performance.md."""

import math

from figures import Estimate, Figure, Goal, Judge

MARKDOWN_HEADER = "| Measure | hostprof | Peer | Ratio | Must | Aim |\n|---|---|---|---|---|---|"


def number(value: float, unit: str = "") -> str:
    """Three significant digits, but no exponent and no rounding of whole numbers. 99.96% stays short of 100%."""
    if value == round(value):
        return f"{value:,.0f}"
    decimals = 2 if unit == "%" else min(4, max(0, 2 - math.floor(math.log10(abs(value)))))
    return f"{value:,.{decimals}f}"


def quantity(value: float, unit: str) -> str:
    return number(value, unit) + (unit if unit in ("", "%") else f" {unit}")


def estimate_text(estimate: Estimate, unit: str) -> str:
    low, high = number(estimate.low, unit), number(estimate.high, unit)
    kind = "95%: " if estimate.is_confidence_interval else ""
    return quantity(estimate.median, unit) + ("" if low == high else f" ({kind}{low} to {high})")


def peer_text(figure: Figure) -> str:
    if not figure.peer:
        return ""
    return f"{figure.peer}: {estimate_text(figure.theirs, figure.unit) if figure.theirs else 'not measured'}"


def ratio_text(figure: Figure) -> str:
    if figure.judge is Judge.VALUE or figure.judged is None:
        return ""
    return f"{number(figure.judged)} {'times as fast' if figure.judge is Judge.SPEEDUP else 'times'}"


def goal_text(figure: Figure, goal: Goal | None) -> str:
    if goal is None:
        return ""
    unit = figure.unit if figure.judge is Judge.VALUE else ""
    limit = f"{goal.limit:.3g}" + (unit if unit in ("", "%") else f" {unit}")
    return f"{'≤' if goal.is_ceiling else '≥'} {limit}: {figure.verdict(goal).value}"


def as_markdown(figure: Figure) -> str:
    cells = [
        figure.measure + (f" ({figure.note})" if figure.note else ""),
        estimate_text(figure.ours, figure.unit),
        peer_text(figure),
        ratio_text(figure),
        goal_text(figure, figure.must),
        goal_text(figure, figure.aim),
    ]
    return f"| {' | '.join(cells)} |"


def as_text(figure: Figure) -> str:
    values = [f"hostprof: {estimate_text(figure.ours, figure.unit)}", peer_text(figure), ratio_text(figure)]
    goals = [f"{name} {goal_text(figure, goal)}" for name, goal in (("must", figure.must), ("aim", figure.aim)) if goal]
    details = ["; ".join(filter(None, values)), "; ".join(goals), figure.note]
    return "\n      ".join([f"  {figure.measure}", *filter(None, details)]).replace("`", "")
