"""Figures that set methods against each other: quality against cost, and the critical-difference diagram."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from synthmark.report.drawing import MUTED, REAL, WIDTH, log_scale, short

_LINE_INCHES = 0.2  # what a label needs
_OVERHANG = 0.03  # of a bar, in ranks, so that it shows where they are equal
_LEAST_SECONDS = 1e-3  # a log scale has no zero


class Point(NamedTuple):
    name: str
    seconds: float
    error: float
    deviation: float | None = None
    note: str = ""  # why it cannot be best; such a point is hollow


def quality_against_cost(points: Sequence[Point], colours: Mapping[str, str], measure: str) -> Figure:
    """The labels stand in one column, in the points' order from top to bottom, so that no two can overlap."""
    figure = Figure(figsize=(WIDTH * 0.8, max(3.4, _LINE_INCHES * len(points) + 1)), layout="constrained")
    axes = figure.subplots()
    for row, point in enumerate(sorted(points, key=lambda point: point.error)):
        position, shade = (max(point.seconds, _LEAST_SECONDS), point.error), colours[point.name]
        face = "white" if point.note else shade
        axes.errorbar(*position, yerr=point.deviation, fmt="o", color=shade, markerfacecolor=face, elinewidth=0.8)
        axes.annotate(
            short(point.name, 24) + (f" ({point.note})" if point.note else ""),
            position,
            (1.02, (row + 0.5) / len(points)),
            textcoords="axes fraction",
            va="center",
            color=shade,
            arrowprops={"arrowstyle": "-", "color": shade, "alpha": 0.3, "linewidth": 0.6, "relpos": (0, 0.5)},
        )
    log_scale(axes.xaxis)
    axes.margins(0.1)
    left, right = axes.get_xlim()
    axes.set_xlim(min(left, 0.1), max(right, 1))  # a log axis is labelled only at powers of ten
    axes.set(xlabel="seconds to fit and sample", ylabel=measure, ylim=(0, None))
    return figure


def cliques(ranks: Sequence[float], critical: float) -> list[tuple[int, int]]:
    """The first and last of each longest run of sorted ranks that lie within the critical difference."""
    lasts = np.searchsorted(ranks, np.add(ranks, critical), "right") - 1
    is_longest = np.diff(lasts, prepend=-1) > 0
    return [(first, int(last)) for first, last in enumerate(lasts) if last > first and is_longest[first]]


def critical_difference(mean_ranks: Mapping[str, float], critical: float, colours: Mapping[str, str]) -> Figure:
    """Demšar's diagram: the methods on an axis of mean rank, with a bar across those that cannot be told apart."""
    names = sorted(mean_ranks, key=mean_ranks.__getitem__)
    ranks, count = [mean_ranks[name] for name in names], len(names)
    bars = cliques(ranks, critical)
    on_left = (count + 1) // 2
    first_label = len(bars) / 2 + 1  # in lines below the axis
    depth = first_label + on_left

    figure = Figure(figsize=(WIDTH * 0.8, _LINE_INCHES * 1.2 * depth + 0.7), layout="constrained")
    axes = figure.subplots()
    for row, (first, last) in enumerate(bars, 1):
        span = [ranks[first] - _OVERHANG, ranks[last] + _OVERHANG]
        axes.plot(span, [row / 2] * 2, color=REAL, linewidth=3, zorder=3)
    for position, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        is_left = position < on_left
        height = first_label + (position if is_left else count - 1 - position)
        edge = 0.8 if is_left else count + 0.2
        axes.plot([rank, rank, edge], [0, height, height], color=colours[name])
        label = f" {short(name, 24)} ({rank:.2f}) "
        axes.text(edge, height, label, ha="right" if is_left else "left", va="center", color=colours[name])
    axes.set(xlim=(0.8, count + 0.2), ylim=(depth, 0), yticks=[], xticks=range(1, count + 1))
    axes.set_title(f"mean rank; the critical difference is {critical:.2f}")
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, color=MUTED)
    return figure
