"""Differencing a series that may have gaps, and the tests that choose how often."""

from typing import NamedTuple

import numpy as np

from synthmark.kernels._ext.differencing import kpss, seasonal_strength
from synthmark.kernels.checks import Floats

KPSS_AT_5_PERCENT = 0.463
STRONG_SEASON = 0.64  # the threshold of R's forecast package


class Differencing(NamedTuple):
    """The operator (1 - B)ᵈ (1 - Bᵐ)ᴰ."""

    d: int
    D: int
    m: int

    @property
    def lost(self) -> int:
        """How many points it uses up."""
        return self.d + self.m * self.D

    @property
    def polynomial(self) -> Floats:
        """Its weights on lags 0 to `lost`."""
        impulse = np.zeros(2 * self.lost + 1)
        impulse[self.lost] = 1
        return self.apply(impulse)

    def apply(self, x: Floats) -> Floats:
        return difference(difference(x, self.D, self.m), self.d)


class Differenced(NamedTuple):
    """What the compiled filter reads. Gaps are filled before differencing; the likelihood does not depend on how."""

    values: Floats
    is_gap: np.ndarray | None = None  # for each point before differencing; None without gaps
    polynomial: Floats | None = None
    columns: Floats | None = None  # regressors, filled and differenced alike

    @classmethod
    def of(cls, x: Floats, differencing: Differencing) -> "Differenced":
        is_gap = np.isnan(x)
        if not is_gap.any():
            return cls(differencing.apply(x))
        return cls(differencing.apply(interpolate(x, is_gap)), is_gap, differencing.polynomial)

    @property
    def count(self) -> int:  # type: ignore[override]
        """The points that the likelihood has a term for."""
        return len(self.values) - (0 if self.is_gap is None else int(self.is_gap.sum()))


def difference(x: Floats, times: int, lag: int = 1) -> Floats:
    for _ in range(times):
        x = x[lag:] - x[:-lag]
    return x


def interpolate(x: Floats, is_gap: np.ndarray | None) -> Floats:
    """x, of shape (n,) or (n, k), with straight lines across the rows that are gaps."""
    if is_gap is None or not is_gap.any():
        return x
    gaps, known = np.flatnonzero(is_gap), np.flatnonzero(~is_gap)
    filled = x.copy()
    for column in filled.reshape(len(x), -1).T:
        column[gaps] = np.interp(gaps, known, column[known])
    return filled


def is_flat(x: Floats, rounding: float) -> bool:
    return bool(abs(x[-1] - x[0]) <= rounding and np.ptp(x) <= rounding)


def count_seasonal_differences(x: Floats, m: int, most: int, rounding: float) -> int:
    """Differences for as long as an STL fit finds a strong season."""
    for D in range(most):
        filled = _fill_by_season(x, m) if len(x) > 2 * m else None
        if filled is None or is_flat(filled, rounding) or seasonal_strength(filled, m) <= STRONG_SEASON:
            return D
        x = difference(x, 1, m)
    return most


def _fill_by_season(x: Floats, m: int) -> Floats | None:
    """Fills gaps with their season's mean, plus a line through the rest. None if a season has under two values."""
    is_gap = np.isnan(x)
    if not is_gap.any():
        return x
    season = np.arange(len(x)) % m
    counts = np.bincount(season[~is_gap], minlength=m)
    if counts.min() < 2:
        return None
    means = (np.bincount(season[~is_gap], x[~is_gap], m) / counts)[season]
    return means + interpolate(x - means, is_gap)


def count_differences(x: Floats, most: int, rounding: float) -> int:
    """Differences until KPSS finds the series stationary. The test sees the known values, closed up."""
    times = np.flatnonzero(~np.isnan(x))
    has_gaps = len(times) < len(x)
    x = x[times] if has_gaps else x
    for d in range(most):
        if len(x) < 3 or is_flat(x, rounding):
            return d
        steps = difference(x, 1)
        if has_gaps:
            steps = steps / np.diff(times[d:])  # or a drift would look like a jump at each gap
        tested = x[d:]  # statsforecast drops a further point with each difference; this keeps its choices
        stationary = len(tested) < 3 or is_flat(tested, rounding) or kpss(tested) <= KPSS_AT_5_PERCENT
        # KPSS has too little power to see an exact ramp of a few points.
        if stationary and not is_flat(steps, rounding):
            return d
        x = steps
    return most
