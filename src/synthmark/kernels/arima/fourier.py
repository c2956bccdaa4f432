"""Fourier terms for several or fractional seasons, and the choice of how many."""

from typing import NamedTuple

import numpy as np

from synthmark.kernels._ext import arima as compiled
from synthmark.kernels.arima.differencing import Differenced, Differencing, interpolate
from synthmark.kernels.arima.inputs import Observations
from synthmark.kernels.arima.regression import ordinary_residuals
from synthmark.kernels.checks import Floats

MAX_HARMONICS = 40  # for a week, waves down to four hours
_POINTS_PER_TERM = 3  # at the least
_LEAST_NEW_SHARE = 0.1  # of a term's norm, beside earlier columns; below it the series cannot tell them apart
_PILOT_LAGS = 5  # of the autoregression that stands in for the errors while the harmonics are counted
_SWEEPS = 2  # over the seasons: the second sees every other season at its chosen size


class Term(NamedTuple):
    """One column: sin or cos of 2π · harmonic · t / period, with t = 0 at the series' first point."""

    period: float
    harmonic: int
    wave: str

    def __str__(self) -> str:
        return f"{self.wave}({self.harmonic}/{self.period:g})"


def evaluate(terms: tuple[Term, ...], start: int, rows: int) -> Floats:
    """The (rows, terms) matrix from time `start` on."""
    times = np.arange(start, start + rows)
    columns = np.empty((len(terms), rows))
    for column, term in zip(columns, terms, strict=True):
        cycle = int(term.period) if term.period.is_integer() else rows  # whole periods repeat, which saves sines
        angles = 2 * np.pi / term.period * (term.harmonic * times[:cycle] % term.period)
        column[:] = np.resize(np.sin(angles) if term.wave == "sin" else np.cos(angles), rows)
    return columns.T


def candidates(data: Observations, periods: tuple[float, ...]) -> tuple[Term, ...]:
    """Every term that the data has room for and that says something new. A season longer than the series has none."""
    is_known = ~np.isnan(data.x)
    room = min(compiled.MAX_REGRESSORS, int(is_known.sum()) // _POINTS_PER_TERM) - data.X.shape[1]
    terms = [
        Term(period, harmonic, wave)
        for period in sorted(periods)  # so a wave that two seasons share belongs to the shorter
        for harmonic in range(1, min(int(period / 2), MAX_HARMONICS) + 1)
        for wave in ("sin", "cos")
        if period <= len(data.x)
    ]
    while terms and len(terms) > room:
        highest = max(term.harmonic for term in terms)
        terms = [term for term in terms if term.harmonic < highest]
    if not terms:
        return ()
    columns = np.column_stack([np.ones(len(data.x)), data.X, evaluate(tuple(terms), 0, len(data.x))])[is_known]
    new_norms = np.abs(np.diag(np.linalg.qr(columns, mode="r")))[-len(terms) :]
    is_new = new_norms > _LEAST_NEW_SHARE * np.sqrt(len(columns) / 2)
    return tuple(term for term, keep in zip(terms, is_new, strict=True) if keep)


def choose(data: Observations, terms: tuple[Term, ...], design: Floats, differencing: Differencing) -> np.ndarray:
    """Which of `terms` to keep: the first harmonics of each season, as many as AICc favours.

    `design` is X and then the terms. It is filtered once, under a pilot model of the errors, and every choice is
    then scored from that one Gram matrix.
    """
    plain = Differenced.of(data.x, differencing)
    columns = differencing.apply(interpolate(design, plain.is_gap))
    columns = np.column_stack([np.ones(len(columns)), columns / np.abs(columns).max(axis=0).clip(1e-300)])
    values = plain.values - plain.values.mean()
    residuals = plain._replace(values=ordinary_residuals(values, columns[:, 1:]))
    orders = (min(_PILOT_LAGS, plain.count // 10), 0, 0, 0, 1)
    partials = compiled.fit(residuals, orders, True, np.zeros(orders[0]))[1]
    gram = compiled.gram_matrix(plain._replace(values=values, columns=columns), orders, partials)[0]
    gram += np.diag(1e-12 * np.diag(gram) + 1e-200)  # an exact fit or a collinear X must not stop the factorisation

    first_term = len(gram) - len(terms)
    periods, harmonics = np.array([term[:2] for term in terms]).T
    is_kept = np.ones(len(terms), bool)
    for period in np.tile(np.unique(periods), _SWEEPS):
        is_own = periods == period
        fixed = np.r_[1:first_term, first_term + np.flatnonzero(is_kept & ~is_own)]
        order = np.r_[fixed, first_term + np.flatnonzero(is_own), 0]
        # With the series last, the Cholesky factor's last row holds what each column explains, then what none does.
        explained = np.linalg.cholesky(gram[np.ix_(order, order)])[-1, len(fixed) :] ** 2
        squares = np.cumsum(explained[::-1])[::-1]
        highest = np.r_[0, np.unique(harmonics[is_own])]
        sizes = np.searchsorted(harmonics[is_own], highest, side="right")
        parameters = len(fixed) + sizes + orders[0] + 1
        penalty = 2 * parameters * plain.count / np.maximum(plain.count - parameters - 1, 1e-9)
        best = np.argmin(plain.count * np.log(squares[sizes]) + penalty)
        is_kept[is_own] = harmonics[is_own] <= highest[best]
    return is_kept
