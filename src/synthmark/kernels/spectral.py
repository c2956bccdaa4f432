"""The possibility of reproducibility (PoR) of the PVS-GEN paper, and the resampling that it needs."""

import math

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels._ext import spectral as compiled
from synthmark.kernels.checks import Floats
from synthmark.kernels.fft_plans import plans
from synthmark.runtime.threads import parallel_map, spans

_POINTS_PER_TRANSFORM = 4096  # a batch is transformed in pieces that stay in cache
_POINTS_PER_TASK = 1 << 17
_LONG = 1 << 16  # from here on, a transform is cut into short ones
_COLUMNS_PER_TRANSFORM = 16


def por(real: ArrayLike, synthetic: ArrayLike, *, center: bool = False) -> float | Floats:
    """How alike two magnitude spectra are, from 0 to 1: Σ|R|² / (Σ|R|² + Σ(|R| - |S|)²).

    Parameters
    ----------
    real, synthetic : array_like of shape (n,) or (series, n)
        The shorter is resampled to the longer one's length. One series beside a batch is compared with every row.
    center : bool
        Removes the means, without which a flat line at the right level scores almost 1.

    Returns
    -------
    float, or an ndarray for a batch

    Raises
    ------
    ValueError
        If a value is not finite, or two batches differ in size.

    Examples
    --------
    >>> wave = np.sin(2 * np.pi * np.arange(64) / 8)
    >>> round(k.por(wave, np.roll(wave, 3)), 6)
    1.0
    """
    n = compiled.ready_length(real, synthetic)
    if 0 < n < _LONG:
        score = plans.pair_scorer(1, n).one(real, synthetic, center)
        if score == score:
            return score
    first, second = checks.floats(real, "real", (1, 2)), checks.floats(synthetic, "synthetic", (1, 2))
    scores = _score_rows(np.atleast_2d(first), np.atleast_2d(second), center)
    if np.isnan(scores).any():
        checks.require_finite(first, "real")
        checks.require_finite(second, "synthetic")
    return float(scores[0]) if first.ndim == second.ndim == 1 else scores


def _score_rows(real: Floats, synthetic: Floats, center: bool) -> Floats:
    rows, n = max(len(real), len(synthetic)), max(real.shape[1], synthetic.shape[1])
    if {len(real), len(synthetic)} - {1, rows}:
        raise ValueError(f"real has {len(real)} series and synthetic has {len(synthetic)}; they must match")
    real, synthetic = _stretch(real, n), _stretch(synthetic, n)
    scores = np.empty(rows)
    pairs = min(max(_POINTS_PER_TRANSFORM // n, 1), rows)

    def score(span: slice) -> None:
        if n >= _LONG:
            row = span.start
            scores[row] = _score_long(real[row % len(real)], synthetic[row % len(synthetic)], center)
            if not math.isnan(scores[row]):
                return
        plans.pair_scorer(pairs, n).many(real, synthetic, center, scores, span.start, span.stop)

    parallel_map(score, spans(rows, 1 if n >= _LONG else _POINTS_PER_TASK // n // pairs * pairs))
    return scores


def _score_long(real: Floats, synthetic: Floats, center: bool) -> float:
    """NaN leaves the pair to the single transform: its values are extreme, or not finite."""
    n = len(real)
    height = next(h for h in range(math.isqrt(n), 0, -1) if n % h == 0)
    if height == 1:
        return _score_prime(real, synthetic, center)
    width = n // height
    pair = plans.long_pair(height, width)

    def columns(span: slice) -> None:
        short = plans.pair_scorer(_COLUMNS_PER_TRANSFORM, height)
        pair.transform_columns(short, real, synthetic, span.start, span.stop)

    def rows(span: slice) -> tuple[float, float, float, float]:
        return pair.transform_rows(plans.complex_rows(2, width), span.start, span.stop)

    parallel_map(columns, spans(width, (_LONG // 2 // height // _COLUMNS_PER_TRANSFORM + 1) * _COLUMNS_PER_TRANSFORM))
    power, miss, *levels = map(sum, zip(*parallel_map(rows, spans(height // 2 + 1, _LONG // 4 // width)), strict=True))
    return compiled.score_sums(power, miss, levels[0], levels[1], real[0], synthetic[0], n, center)


def _score_prime(real: Floats, synthetic: Floats, center: bool) -> float:
    """A prime length cannot be cut, so each transform becomes a convolution of a quick length (Bluestein)."""
    n = len(real)
    chirp, response = plans.chirps(n)

    def magnitudes(x: Floats) -> Floats:
        plan = plans.complex_rows(1, len(response))
        signal, spectrum = plan.input_array[0], plan.output_array[0]
        with np.errstate(all="ignore"):
            signal[n:] = 0
            np.multiply(x - x[0], chirp, out=signal[:n])
            plan.execute()
            np.multiply(spectrum, response, out=signal)
            plan.execute()  # a second forward transform is the inverse, read backwards
            return np.abs(spectrum[-(n // 2) :])

    a, b = parallel_map(magnitudes, [real, synthetic])
    with np.errstate(all="ignore"):
        power, miss, levels = 2 * np.sum(a * a), 2 * np.sum((a - b) ** 2), [np.sum(x - x[0]) for x in (real, synthetic)]
    return compiled.score_sums(power, miss, levels[0], levels[1], real[0], synthetic[0], n, center)


def resample(x: ArrayLike, n: int) -> Floats:
    """Interpolates the last axis linearly to n evenly spaced points, keeping both end points.

    Parameters
    ----------
    x : array_like of shape (m,) or (series, m)
    n : int

    Returns
    -------
    ndarray of shape (n,) or (series, n)

    Raises
    ------
    ValueError
        If x is empty or not finite, or n is under 1.

    Examples
    --------
    >>> k.resample([0, 2], 5)
    array([0. , 0.5, 1. , 1.5, 2. ])
    """
    signal, n = checks.finite_floats(x, "x", (1, 2)), checks.whole(n, "n", 1)
    if signal.shape[-1] == n:
        return signal.copy()
    return _stretch(np.atleast_2d(signal), n).reshape(*signal.shape[:-1], n)


def _stretch(rows: Floats, n: int) -> Floats:
    if rows.shape[1] == n:
        return rows
    out = np.empty((len(rows), n))
    parallel_map(lambda span: compiled.resample(rows[span], out[span]), spans(len(rows), _POINTS_PER_TASK // n))
    return out
