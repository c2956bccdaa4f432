"""The weekdays of sparse dates. A day that few rows share is drawn from a smooth stretch, which has all weekdays."""

import numpy as np

from synthmark.generators.marginal import Marginal
from synthmark.kernels.checks import Floats
from synthmark.kernels.sampling import systematic_counts
from synthmark.schema.clock import weekday_of

_WEEK = 7
_UNEVEN = 16.8  # chi-squared with six degrees of freedom, at the 1% level


def weekday_shares(days: Floats, marginal: Marginal) -> Floats | None:
    """Among the days that are no point mass. None where chance explains how they differ."""
    counts = np.bincount(weekday_of(days[_is_sparse(days, marginal)]).astype(np.intp), minlength=_WEEK)
    return counts / counts.sum() if np.sum((counts - counts.mean()) ** 2) > _UNEVEN * counts.mean() else None


def onto_weekdays(days: Floats, shares: Floats, marginal: Marginal, rng: np.random.Generator) -> Floats:
    """Moves each day that is no point mass to the nearest with a weekday drawn from the shares, within the range."""
    rows = np.flatnonzero(_is_sparse(days, marginal))
    if not len(rows):
        return days
    wanted = rng.permutation(np.repeat(np.arange(_WEEK), systematic_counts(shares * len(rows), rng)))
    moved = days[rows] + (wanted - weekday_of(days[rows]) + _WEEK // 2) % _WEEK - _WEEK // 2
    moved += _WEEK * ((moved < np.nanmin(marginal.lows)) * 1 - (moved > np.nanmax(marginal.highs)))
    days[rows] = np.where(marginal.covers(moved), moved, days[rows])
    return days


def _is_sparse(days: Floats, marginal: Marginal) -> np.ndarray:
    return ~np.isnan(days) & ~np.isin(days, marginal.lows[marginal.lows == marginal.highs])
