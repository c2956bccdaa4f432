"""In which order a long series' columns are drawn, and which earlier ones each may respond to."""

from collections.abc import Sequence

import numpy as np

from synthmark.generators.decomposition.timeline import WEEK, Timeline
from synthmark.generators.trees.screening import standardised
from synthmark.generators.trees.steps import probe_of
from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column

MOST_DRIVERS = 10
_WEEKLY = 4.0  # the t statistic of weekends against the days beside them


def driving_order(
    values: Sequence[Floats], columns: list[Column], timeline: Timeline, is_gappy: Sequence[bool]
) -> list[int]:
    """Causes before effects, as far as the data tells.

    Labels and flags come first, since they are mostly states that numbers follow. The weather does not know what day
    of the week it is, so numbers that do come last. Otherwise the smoother goes first: an effect is its cause plus
    noise. A gappy column is smooth only where it was filled, so it follows the others. Columns with no name mark gaps,
    and may follow anything.
    """
    rows = probe_of(np.arange(1, len(timeline)))

    def rank(j: int) -> tuple[int, float]:
        if columns[j].role == "category" or (columns[j].decimals == 0 and columns[j].high - columns[j].low == 1):
            return (4 if columns[j].name is None else 0), float(np.count_nonzero(np.diff(values[j])))
        now, before = standardised(np.column_stack([values[j][rows], values[j][rows - 1]]))[0].T
        return 3 if is_gappy[j] else 1 + _is_weekly(values[j], timeline), -float(now @ before)

    return sorted(range(len(columns)), key=rank)


def _is_weekly(x: Floats, timeline: Timeline) -> bool:
    if not timeline.covers(WEEK, 4):
        return False
    weeks = ((timeline.days - timeline.days[0]) // 7).astype(np.intp)
    cells = 2 * weeks + timeline.cells("weekend")
    counts = np.bincount(cells, minlength=2 * weeks[-1] + 2).reshape(-1, 2)
    sums = np.bincount(cells, x / (np.abs(x).max() or 1), counts.size).reshape(-1, 2)
    is_whole = counts.all(axis=1)
    contrasts = np.diff(sums[is_whole] / counts[is_whole]).ravel()
    return len(contrasts) >= 4 and bool(abs(contrasts.mean()) * np.sqrt(len(contrasts)) > _WEEKLY * contrasts.std())


def choose_drivers(values: Sequence[Floats], order: list[int]) -> dict[int, list[int]]:
    """For each column, the earlier ones whose value or steps go most with its own, at once or a row apart."""
    if len(order) <= MOST_DRIVERS + 1:
        return {j: order[:position] for position, j in enumerate(order)}
    rows = probe_of(np.arange(2, len(values[0]) - 1))
    at = {lag: np.column_stack([values[j][rows - lag] for j in order]) for lag in (-1, 0, 1, 2)}
    value, distance = standardised(at[0]).astype(np.float32)
    step, step_size = standardised(at[0] - at[1]).astype(np.float32)
    comparisons = [
        (step, step),
        (value, value),
        (step, standardised(at[1] - at[2])[0]),
        (step, standardised(at[-1] - at[0])[0]),
        (value, distance),
    ]
    is_barred = ~np.tri(len(order), k=-1, dtype=bool)  # itself, and what comes later
    is_chosen = np.zeros_like(is_barred)
    strengths = [np.abs(own.T @ other.astype(np.float32)) for own, other in comparisons] + [step_size.T @ step_size]
    # Steps say most about the texture, so they get the most picks.
    for comparison in (0, 0, 0, 1, 1, 2, 3, 4, 5, 0):
        strength = np.where(is_barred | is_chosen, -np.inf, strengths[comparison])
        is_chosen[np.arange(len(order)), strength.argmax(axis=1)] = True
    is_chosen &= ~is_barred
    return {j: [order[i] for i in np.flatnonzero(row)] for j, row in zip(order, is_chosen, strict=True)}
