"""Sparse regressions that leave almost no residual, in all but a few rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.rules.search.evidence import roundest

FEWEST_ROWS = 12  # beyond the number of terms
_INLIERS = 0.9  # the share of rows that a trimmed fit keeps
_MOSTLY_THERE = 0.7  # of rows
_TRIMMINGS = 3
_RIDGE = 1e-10  # lets columns that are exact sums of others be solved for
_MOST_TERMS = 60
_MOST_PATTERNS = 20  # of gaps, each of which is searched on its own
_STANDARD_ERRORS = 4  # within which a weight is rounded
_FLOAT_ERROR = 1e-11  # of a weight, as a share of it


class Block(NamedTuple):
    """Rows and columns without gaps. `new` are the positions, among its columns, of those worth explaining in it."""

    rows: np.ndarray
    columns: np.ndarray
    new: np.ndarray


def complete_blocks(x: Floats) -> Iterator[Block]:
    """For each pattern of gaps, the fullest first: the columns that are there whenever it is.

    Last comes one block of all that are mostly there, for a sum of columns whose gaps differ.
    """
    is_there = ~np.isnan(x)
    counts = is_there.sum(axis=0)
    is_covered = counts < FEWEST_ROWS
    for _ in range(_MOST_PATTERNS):
        if is_covered.all():
            break
        rows = np.flatnonzero(is_there[:, np.argmax(np.where(is_covered, -1, counts))])
        columns = np.flatnonzero(is_there[rows].all(axis=0))
        yield Block(rows, columns, np.flatnonzero(~is_covered[columns]))
        is_covered[columns] = True
    columns = np.flatnonzero(counts >= _MOSTLY_THERE * len(x))
    rows = np.flatnonzero(is_there[:, columns].all(axis=1))
    if len(columns) and len(rows) >= FEWEST_ROWS and (counts[columns] < len(x)).sum() > 1:
        yield Block(rows, columns, np.flatnonzero(counts[columns] < len(x)))


def standardized(x: Floats) -> Floats:
    """Centred, and of length 1 or 0."""
    centred = x - x.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(np.ptp(x, axis=0) > 0, lengths, np.inf)


def unexplained_shares(x: Floats) -> Floats:
    """For each column, the share of its variance that a regression on all the others leaves."""
    z = standardized(x)
    precision = np.linalg.inv(z.T @ z + _RIDGE * np.eye(x.shape[1]))
    return np.where(z.any(axis=0), 1 / np.diagonal(precision), 1.0)


def find_terms(x: Floats, y: Floats, tolerance: float) -> tuple[list[int], np.ndarray] | None:
    """A few columns of x whose weighted sum is y, and the rows in which it is."""
    if len(y) < x.shape[1] + FEWEST_ROWS:  # all the columns together would fit anything
        strongest = forward_selection(x, y, tolerance, (len(y) - FEWEST_ROWS) // 3)
        found = find_terms(x[:, strongest], y, tolerance) if strongest else None
        return found and ([strongest[j] for j in found[0]], found[1])
    inliers = _inliers(x, y, tolerance)
    if inliers is None:
        return None
    x, y = x[inliers], y[inliers]
    terms = forward_selection(x, y, tolerance, _MOST_TERMS)
    if not terms or np.abs(least_squares(x[:, terms], y)[1]).max() > tolerance:
        return None
    for term in list(terms):  # a greedy choice may have been made needless by later ones
        others = [other for other in terms if other != term]
        if others and np.abs(least_squares(x[:, others], y)[1]).max() <= tolerance:
            terms = others
    return sorted(terms), inliers


def _inliers(x: Floats, y: Floats, tolerance: float) -> np.ndarray | None:
    """The rows that a regression on all columns fits, if those are nearly all."""
    z, is_kept, previous = standardized(x), np.ones(len(y), bool), np.inf
    for _ in range(_TRIMMINGS + 1):
        centred, level = z - z[is_kept].mean(axis=0), y[is_kept].mean()
        kept = centred[is_kept]
        weights = np.linalg.solve(kept.T @ kept + _RIDGE * np.eye(z.shape[1]), kept.T @ (y[is_kept] - level))
        residuals = np.abs(y - level - centred @ weights)
        usual = np.quantile(residuals, _INLIERS)
        if residuals[is_kept].max() <= tolerance:
            return np.flatnonzero(residuals <= tolerance)
        if usual > previous / 2 and usual > tolerance:  # without its outliers, a formula would fit far better
            return None
        is_kept, previous = residuals <= max(usual, tolerance / 2), usual
    return None


def forward_selection(x: Floats, y: Floats, tolerance: float, most: int) -> list[int]:
    """Adds the column that explains most of what is left, until little is."""
    z, left, terms = standardized(x), y - y.mean(), list[int]()
    while len(terms) < min(most, x.shape[1]) and np.abs(left).max() > tolerance:
        lengths = np.einsum("ij,ij->j", z, z)
        gains = np.where(lengths > _RIDGE, (left @ z) ** 2 / lengths, 0)
        if not gains.any():
            break
        terms.append(int(gains.argmax()))
        direction = z[:, terms[-1]] / np.sqrt(lengths[terms[-1]])
        left -= direction * (direction @ left)
        z -= np.outer(direction, direction @ z)
    return terms


def least_squares(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """The weights, the residuals, and the weights' standard errors. A constant is fitted too."""
    centred = x - x.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    lengths[lengths == 0] = 1
    inverse = np.linalg.pinv(centred / lengths) / lengths[:, None]
    weights = inverse @ (y - y.mean())
    residuals = y - y.mean() - centred @ weights
    return weights, residuals, residuals.std() * np.linalg.norm(inverse, axis=1)


def round_weights(x: Floats, y: Floats) -> tuple[list[float], float]:
    """The roundest weights and constant that fit about as well as the best."""
    rounded, left = [], y
    for j in range(x.shape[1]):
        weights, residuals, errors = least_squares(x[:, j:], left)
        # Errors of rounding need not be even, so a change that moves no row by more than they do is also allowed.
        harmless = np.abs(residuals).max() / (np.ptp(x[:, j]) or 1)
        rounded.append(round_factor(weights[0], max(_STANDARD_ERRORS * errors[0], harmless)))
        left = left - rounded[-1] * x[:, j]
    margin = max(np.ptp(left) / 4, _FLOAT_ERROR * np.abs(y).max())
    middle = left.min() / 2 + left.max() / 2
    return rounded, roundest(middle - margin, middle + margin)


def round_factor(factor: float, margin: float) -> float:
    """The roundest number within the margin, or one over a rounder one, such as 1 / 365.25."""
    margin = max(margin, _FLOAT_ERROR * abs(factor))
    plain = roundest(factor - margin, factor + margin)
    if not plain:
        return plain
    divisor = roundest(*sorted((1 / (factor - margin), 1 / (factor + margin))))
    return 1 / divisor if digits(divisor) < digits(plain) else plain


def digits(number: float) -> int:
    return len(f"{abs(number):.14e}".split("e")[0].rstrip("0"))
