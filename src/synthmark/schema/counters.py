"""Counters, such as a meter, are held as their increments.

A counter's sorted readings are its whole history, so even its distribution would tell what happened on each day.
"""

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.gaps import interpolate
from synthmark.schema.splits import by_piece, same_piece

_ONE_WAY = 0.7  # net change over the sum of all steps' sizes; it is 1 for a counter, and near 0 for a random walk
_FEWEST_MOVES = 50  # in each run; fewer make a curve or a few levels, not a count


def is_counter(x: Floats, lengths: np.ndarray, may_count_rows: bool = False) -> bool:
    """Whether runs move nearly always one way: by steps that differ, or if they may, by the same step in every row."""
    every_step = np.diff(x)[same_piece(lengths)]
    steps = every_step[np.abs(every_step) > 0]
    if len(steps) < _FEWEST_MOVES * len(lengths):
        return False
    if np.allclose(steps, steps[0], atol=0):
        return may_count_rows and len(steps) == len(every_step)
    # A falling curve is no counter unless it stands alone, like the fuel that is left.
    net = steps.sum() if len(lengths) > 1 else abs(steps.sum())
    return bool(net >= _ONE_WAY * np.abs(steps).sum())


def to_increments(x: Floats, lengths: np.ndarray) -> Floats:
    """A gap's rise is shared among its steps, and a run's first increment repeats its second."""
    runs = []
    for run in by_piece(x, lengths):
        steps = np.diff(interpolate(run))
        runs.append(np.r_[steps[0] if len(steps) else 0.0, steps])
    return np.where(np.isnan(x), np.nan, np.concatenate(runs))


def to_readings(increments: Floats, lengths: np.ndarray, starts: Floats) -> Floats:
    """The counter goes on counting through a gap."""
    pieces = zip(by_piece(increments, lengths), starts, strict=True)
    runs = [start + np.cumsum(interpolate(run)) for run, start in pieces]
    return np.where(np.isnan(increments), np.nan, np.concatenate(runs))


def first_readings(x: Floats, lengths: np.ndarray) -> Floats:
    """Where each run's counter stood before its first step, to about the size of a step, so that it is no reading."""
    increments = to_increments(x, lengths)
    step = float(np.nanmean(np.abs(increments)))
    unit = 10.0 ** np.ceil(np.log10(step))
    firsts = np.array([interpolate(run)[0] for run in by_piece(x - increments, lengths)])
    return np.where(firsts < 0, np.ceil(firsts / unit), np.floor(firsts / unit)) * unit + 0.0
