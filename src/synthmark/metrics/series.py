"""Scores of order in time. A side is one series, or a list of runs; no step or lag crosses from run to run."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import rfft

from synthmark.data.gaps import bridge
from synthmark.data.splits import same_piece
from synthmark.kernels.batch import is_batch
from synthmark.kernels.checks import Floats
from synthmark.metrics.applicability import mean_of, require
from synthmark.metrics.columns import present

Runs: TypeAlias = ArrayLike | Sequence[Floats]

BAND_FLOOR_DB = 30.0  # a band with no power at all counts as this far off
_CONSTANT = "the real series is constant"


def _runs(side: Runs) -> list[Floats]:
    many = isinstance(side, list | tuple) and is_batch(side)
    return [np.asarray(run, float) for run in (side if many else [side])]  # type: ignore[union-attr]


def steps(side: Runs) -> Floats:
    return present(np.concatenate([np.diff(run) for run in _runs(side)]))


def roughness(real: Runs, synthetic: Runs) -> float:
    """The spread of first differences, over the real one."""
    real_steps, synthetic_steps = steps(real), steps(synthetic)
    require(min(len(real_steps), len(synthetic_steps)) >= 2, "it needs three values in a row")
    require(real_steps.std() > 1e-9 * np.abs(real_steps).max(), "the real series has no uneven steps")
    return float(synthetic_steps.std() / real_steps.std())


def variety(real: ArrayLike, draws: ArrayLike) -> float:
    """The spread between draws of shape (draws, time), averaged over time, over the real spread."""
    paths, values = (np.array([bridge(path) for path in np.atleast_2d(np.asarray(draws, float))]), present(real))
    require(len(paths) >= 2, "it needs several draws of the whole series")
    require(len(values) and np.ptp(values) > 0, _CONSTANT)
    return float(paths.std(axis=0, ddof=1).mean() / values.std())


def band_powers(side: Runs, octaves: int) -> Floats:
    """The variance in each octave, from the fastest (2 to 4 steps a cycle) down."""
    total, points = np.zeros(octaves), 0
    for run in _runs(side):
        n = len(run)
        if n >= 2 and not np.isnan(run).all():
            x = bridge(run)
            power = np.abs(rfft(x - x[0])[1:]) ** 2
            octave = np.floor(np.log2(n / 2 / np.arange(1, len(power) + 1))).astype(int)
            total += 2 * np.bincount(octave, power, octaves)[:octaves] / n
            points += n
    return total / max(points, 1)


def octave_count(*sides: Runs) -> int:
    return int(np.log2(max(min(np.median([len(run) for run in _runs(side)]) for side in sides), 1)))


def band_error(real: Runs, synthetic: Runs) -> float:
    """The mean error of power over the octave bands, in decibels."""
    octaves = octave_count(real, synthetic)
    require(octaves >= 2, "it needs four values in a row")
    wanted, got = band_powers(real, octaves), band_powers(synthetic, octaves)
    require(wanted.any(), _CONSTANT)
    bands = wanted > 1e-20 * wanted.max()
    ratios = np.clip(got[bands] / wanted[bands], 10 ** (-BAND_FLOOR_DB / 10), 10 ** (BAND_FLOOR_DB / 10))
    return float(np.mean(np.abs(10 * np.log10(ratios))))


def lagged_correlations(side: Runs, lags: Sequence[int], *, cross: bool) -> Floats:
    """(lags, columns, columns), or without `cross` (lags, columns). NaN where a column is constant or too short."""
    runs = _runs(side)
    lengths = np.array([len(run) for run in runs])
    x = np.concatenate(runs).reshape(lengths.sum(), -1)
    known = ~np.isnan(x)
    counts = np.maximum(known.sum(axis=0), 1)
    x = np.where(known, x - x[known.argmax(axis=0), np.arange(x.shape[1])], 0)
    x = np.where(known, x - x.sum(axis=0) / counts, 0)
    has = known.astype(float)

    def products(a: Floats, b: Floats) -> Floats:
        return a.T @ b if cross else np.einsum("tc,tc->c", a, b)

    found = []
    for lag in lags:
        within = same_piece(lengths, lag)[:, None]
        early, early_has, late, late_has = (x[: len(within)] * within, has[: len(within)] * within, x[lag:], has[lag:])
        scale = np.sqrt(products(early * early, late_has) * products(early_has, late * late))
        found.append(products(early, late) / np.where(scale > 0, scale, np.nan))
    return np.array(found)


def autocorrelation_error(real: Runs, synthetic: Runs, lags: int = 24) -> float:
    """The mean change of autocorrelation over columns and lags. Runs are (time,) or (time, columns)."""
    wanted, got = (lagged_correlations(side, range(1, lags + 1), cross=False) for side in (real, synthetic))
    return mean_of(np.abs(wanted - np.nan_to_num(got)).ravel(), _CONSTANT)


def cross_correlation_error(real: Runs, synthetic: Runs, lags: Sequence[int] = (0, 1, 4)) -> float:
    """The mean change of correlation between different columns, at the same step and at the given lags."""
    wanted, got = (lagged_correlations(side, lags, cross=True) for side in (real, synthetic))
    different = ~np.eye(wanted.shape[1], dtype=bool)
    return mean_of(np.abs(wanted - np.nan_to_num(got))[:, different].ravel(), "it needs two numeric columns that vary")
