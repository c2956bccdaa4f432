"""Scores of order in time. A side is one series, or a list of runs; no step or lag crosses from run to run."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import rfft

from synthmark.kernels.batch import is_batch
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import in_units, safe_unit, standard_deviation
from synthmark.metrics.applicability import mean_of, require
from synthmark.metrics.columns import CELLS_AT_ONCE, centred, column_means, present
from synthmark.runtime.threads import spans
from synthmark.schema.gaps import interpolate
from synthmark.schema.splits import piece_of_row

Runs: TypeAlias = ArrayLike | Sequence[Floats]

BAND_FLOOR_DB = 30.0  # a band with no power at all counts as this far off
_CONSTANT = "the real series is constant"


def _runs(side: Runs) -> list[Floats]:
    many = isinstance(side, list | tuple) and is_batch(side)
    return [np.asarray(run, float) for run in (side if many else [side])]  # type: ignore[union-attr]


def steps(side: Runs) -> Floats:
    return present(np.concatenate([np.diff(run) for run in _runs(side)]))


def roughness(real: Runs, synthetic: Runs) -> float:
    """The standard deviation of first differences, over the real one.

    Parameters
    ----------
    real, synthetic : array or list of arrays
        One series, or the runs of several. No step or lag crosses from run to run.

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = k.simulate_arima(500, ar=[0.8], random_state=0)
    >>> round(sm.metrics.roughness(x, 2 * x), 6)
    2.0
    """
    real_steps, synthetic_steps = steps(real), steps(synthetic)
    require(min(len(real_steps), len(synthetic_steps)) >= 2, "it needs three values in a row")
    wanted = standard_deviation(real_steps)
    require(wanted > 1e-9 * np.abs(real_steps).max(), "the real series has no uneven steps")
    return float(standard_deviation(synthetic_steps) / wanted)


def variety(real: ArrayLike, draws: ArrayLike) -> float:
    """The standard deviation between draws, averaged over time, over the real one.

    Parameters
    ----------
    real : array_like of shape (time,)
        The real series.
    draws : array_like of shape (draws, time)
        Several synthetic ones.

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = k.simulate_arima(500, ar=[0.8], random_state=0)
    >>> sm.metrics.variety(x, [x, x])
    0.0
    """
    paths, values = (np.array([interpolate(path) for path in np.atleast_2d(np.asarray(draws, float))]), present(real))
    require(len(paths) >= 2, "it needs several draws of the whole series")
    require(len(values) and np.ptp(values) > 0, _CONSTANT)
    unit = safe_unit(values)
    return float(in_units(paths, unit).std(axis=0, ddof=1).mean() / in_units(values, unit).std())


def band_powers(side: Runs, octaves: int, unit: float = 1.0) -> Floats:
    """The variance in each octave, from the fastest (2 to 4 steps a cycle) down, in `unit` squared."""
    total, points = np.zeros(octaves), 0
    for run in _runs(side):
        n = len(run)
        if n >= 2 and not np.isnan(run).all():
            x = in_units(interpolate(run), unit)
            power = np.abs(rfft(x - x[0])[1:]) ** 2
            octave = np.floor(np.log2(n / 2 / np.arange(1, len(power) + 1))).astype(int)
            total += 2 * np.bincount(octave, power, octaves)[:octaves] / n
            points += n
    return total / max(points, 1)


def octave_count(*sides: Runs) -> int:
    return int(np.log2(max(min(np.median([len(run) for run in _runs(side)]) for side in sides), 1)))


def band_error(real: Runs, synthetic: Runs) -> float:
    """The mean error of power over the octave bands, in decibels.

    Parameters
    ----------
    real, synthetic : array or list of arrays
        One series, or the runs of several. No step or lag crosses from run to run.

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = k.simulate_arima(500, ar=[0.8], random_state=0)
    >>> round(sm.metrics.band_error(x, 10 * x), 1)
    20.0
    """
    octaves = octave_count(real, synthetic)
    require(octaves >= 2, "it needs four values in a row")
    unit = safe_unit(np.concatenate(_runs(real)))
    wanted, got = band_powers(real, octaves, unit), band_powers(synthetic, octaves, unit)
    require(wanted.any(), _CONSTANT)
    bands = wanted > 1e-20 * wanted.max()
    ratios = np.clip(got[bands] / wanted[bands], 10 ** (-BAND_FLOOR_DB / 10), 10 ** (BAND_FLOOR_DB / 10))
    return float(np.mean(np.abs(10 * np.log10(ratios))))


def lagged_correlations(side: Runs, lags: Sequence[int], *, cross: bool) -> Floats:
    """(lags, columns, columns), or without `cross` (lags, columns). NaN where a column is constant or too short."""
    runs = _runs(side)
    lengths = np.array([len(run) for run in runs])
    x = (runs[0] if len(runs) == 1 else np.concatenate(runs)).reshape(lengths.sum(), -1)
    means, unit, width = column_means(x), safe_unit(x), x.shape[1]
    run_of_row = piece_of_row(lengths)

    def products(a: Floats, b: Floats) -> Floats:
        return a.T @ b if cross else np.einsum("tc,tc->c", a, b)

    shape = (len(lags), width, width) if cross else (len(lags), width)
    covariances, early_squares, late_squares = np.zeros((3, *shape))
    for span in spans(len(x), max(CELLS_AT_ONCE // width, width)):
        rows = slice(span.start, span.stop + max(lags))  # a pair starts within the span, and may end past it
        deviations, known = centred(x[rows], means, unit)
        squares, run = deviations**2, run_of_row[rows]
        for i, lag in enumerate(lags):
            pairs = max(min(span.stop - span.start, len(run) - lag), 0)
            early, late = slice(0, pairs), slice(lag, lag + pairs)
            within = (run[early] == run[late])[:, None]
            late_known = known[late] * within
            covariances[i] += products(deviations[early], deviations[late] * within)
            early_squares[i] += products(squares[early], late_known)
            late_squares[i] += products(known[early] * within, squares[late])
    scale = np.sqrt(early_squares * late_squares)
    return covariances / np.where(scale > 0, scale, np.nan)


def autocorrelation_error(real: Runs, synthetic: Runs, lags: int = 24) -> float:
    """The mean change of autocorrelation over columns and lags. Runs are (time,) or (time, columns).

    Parameters
    ----------
    real, synthetic : array or list of arrays
        One series, or the runs of several. No step or lag crosses from run to run.
    lags : int
        Lags from 1 to this are compared.

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = k.simulate_arima(500, ar=[0.8], random_state=0)
    >>> round(sm.metrics.autocorrelation_error(x, x), 6)
    0.0
    """
    wanted, got = (lagged_correlations(side, range(1, lags + 1), cross=False) for side in (real, synthetic))
    return mean_of(np.abs(wanted - np.nan_to_num(got)).ravel(), _CONSTANT)


def cross_correlation_error(real: Runs, synthetic: Runs, lags: Sequence[int] = (0, 1, 4)) -> float:
    """The mean change of correlation between different columns, at the same step and at the given lags.

    Parameters
    ----------
    real, synthetic : array or list of arrays
        One series, or the runs of several. No step or lag crosses from run to run.
    lags : sequence of int
        At which pairs of columns are compared.

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> round(sm.metrics.cross_correlation_error(x, x), 6)
    0.0
    """
    wanted, got = (lagged_correlations(side, lags, cross=True) for side in (real, synthetic))
    different = ~np.eye(wanted.shape[1], dtype=bool)
    return mean_of(np.abs(wanted - np.nan_to_num(got))[:, different].ravel(), "it needs two numeric columns that vary")
