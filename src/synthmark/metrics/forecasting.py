"""A forecaster that is trained on one series and tested on another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.metrics.applicability import require
from synthmark.schema import splits

# The most cases that are drawn from a side, and the fewest for each coefficient.
CASES, CASES_PER_COEFFICIENT = 5000, 5
# The ridge penalty, as a share of the inputs' mean variance. It only steadies inputs that are nearly the same.
_RIDGE = 1e-3
# Errors under this share of the series' standard deviation count as that: a ratio of tiny errors means little.
_LEAST_ERROR = 1e-3
_RECENT_LAGS = (1, 2, 3, 5, 8)


class Series(NamedTuple):
    values: Floats
    lengths: np.ndarray

    def split(self, share: float) -> tuple["Series", "Series"]:
        """The start of each run, and its last `share`."""
        late = (share * self.lengths).astype(int)
        is_late = np.arange(len(self.values)) >= np.repeat(np.cumsum(self.lengths) - late, self.lengths)
        return Series(self.values[~is_late], self.lengths - late), Series(self.values[is_late], late)


def forecast_ratio(real: Series, synthetic: Series, test: Series, horizon: int, periods: Sequence[int] = ()) -> float:
    """The mean absolute error on `test` of a linear forecaster trained on `synthetic`, over one trained on `real`.

    Parameters
    ----------
    real, synthetic, test : Series
        One column, with NaN for missing, and the lengths of its runs.
    horizon : int
        It forecasts one step ahead and this many. The two ratios are averaged.
    periods : sequence of int
        The steps in a day, a week or a year. The forecaster sees the same time in the last of each that fits.

    Returns
    -------
    float
        1 where the synthetic series teaches as much as the real one.

    Raises
    ------
    NotApplicable
        If a side is too short.
    """
    room = min(np.median(side.lengths) for side in (real, synthetic, test)) / 2
    ratios = []
    for ahead in sorted({1, horizon}):
        lags = {lag for lag in _RECENT_LAGS if lag < room}
        for period in periods:
            back = -(-ahead // period) * period  # whole periods, to a time that is already known
            lags |= {back - ahead, back} if back + ahead < room else set()
        cases = [_cases(side, ahead, sorted(lags - {0})) for side in (real, synthetic, test)]
        if min(len(changes) for _, changes in cases) >= CASES_PER_COEFFICIENT * (len(lags) + 1) and lags:
            (inputs, changes), floor = cases[2], _LEAST_ERROR * np.nanstd(real.values)
            errors = [np.abs(inputs @ _coefficients(*side) - changes).mean() for side in cases[:2]]
            ratios.append(max(errors[1], floor) / max(errors[0], floor) if floor else 1.0)
    require(ratios, "it needs longer runs")
    return float(np.mean(ratios))


def _cases(side: Series, ahead: int, lags: list[int]) -> tuple[Floats, Floats]:
    """Earlier values and the one to forecast, all less the latest, so that a drifting level does no harm."""
    reach = max(lags, default=0)
    now = reach + splits.sample_window_starts(side.lengths, reach + ahead + 1, CASES, np.random.default_rng(0))
    table = side.values[now[:, None] - np.array([*lags, -ahead])] - side.values[now, None]
    table = table[~np.isnan(table).any(axis=1)]
    return table[:, :-1], table[:, -1]


def _coefficients(inputs: Floats, changes: Floats) -> Floats:
    products = inputs.T @ inputs
    penalty = _RIDGE * np.trace(products) / len(products) * np.eye(len(products))
    return np.linalg.lstsq(products + penalty, inputs.T @ changes)[0]
