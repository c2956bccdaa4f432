"""Whether synthetic rows, or windows, are real ones over again."""

from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from synthmark.kernels import knn
from synthmark.kernels.checks import Floats
from synthmark.metrics.applicability import require
from synthmark.runtime.threads import spans

NEAR = 0.2  # a near copy is this much closer to one real item than to any other
_IDENTIFYING = 0.99
_CELLS_AT_ONCE = 1 << 21


class Points(Protocol):
    """An array of points, or something that builds a slice of them on demand."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Floats: ...


class Copies(NamedTuple):
    exact: np.ndarray
    near: np.ndarray  # includes the exact ones


def nearest(queries: Floats, points: Points, k: int) -> tuple[Floats, np.ndarray]:
    """`knn` over all the points, a slice at a time."""
    distances, indices = np.empty((len(queries), 0)), np.empty((len(queries), 0), np.intp)
    for span in spans(len(points), _CELLS_AT_ONCE // queries.shape[1]):
        more, where = knn(queries, points[span], min(k, span.stop - span.start))
        distances, indices = np.hstack([distances, more]), np.hstack([indices, where + span.start])
        best = np.argsort(distances, axis=1, kind="stable")[:, :k]
        distances, indices = np.take_along_axis(distances, best, 1), np.take_along_axis(indices, best, 1)
    return distances, indices


def find_copies(real: Points, synthetic: Floats, window: int = 1) -> Copies:
    """With `window`, real holds overlapping windows in order, and those that overlap the nearest are no rivals."""
    require(len(real) >= 4 * window and len(synthetic), "it needs more rows")
    distances, indices = nearest(synthetic, real, 2 * window + 6)
    rivals = (np.abs(indices - indices[:, :1]) >= window) & (distances > distances[:, :1])  # nor are its duplicates
    rival = np.where(rivals, distances, distances[:, -1:]).min(axis=1)
    exact = distances[:, 0] < 1e-9
    return Copies(exact, exact | (distances[:, 0] < NEAR * rival))


def all_but_one_match(real: Floats, synthetic: Floats) -> np.ndarray:
    """Rows that equal a real row but for one column, where the other columns single out nearly every real row."""

    weights = 2 * pd.util.hash_array(np.arange(real.shape[1])) + 1

    def hashes(rows: Floats, j: int) -> np.ndarray:
        return pd.util.hash_array(rows[:, j] + 0.0) * weights[j]

    real_rows, synthetic_rows = (
        sum((hashes(rows, j) for j in range(len(weights))), np.zeros(len(rows), np.uint64))
        for rows in (real, synthetic)
    )
    distinct, matched = len(pd.unique(real_rows)), np.zeros(len(synthetic), bool)
    for j in range(real.shape[1] if real.shape[1] > 2 else 0):
        rest = pd.Index(pd.unique(real_rows - hashes(real, j)))
        if len(rest) >= _IDENTIFYING * distinct:
            matched |= rest.get_indexer(synthetic_rows - hashes(synthetic, j)) >= 0
    return matched


def copy_share(real: Floats, synthetic: Floats) -> float:
    """The share of synthetic rows that are exact or near copies of a real row. Scale the columns alike first.

    Parameters
    ----------
    real, synthetic : ndarray of shape (points, dimensions)
        The two sides, with their columns scaled alike.

    Returns
    -------
    float

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> sm.metrics.copy_share(x, x[:50])
    1.0
    """
    return float(np.mean(find_copies(real, synthetic).near | all_but_one_match(real, synthetic)))


def nearer_to_training(training: Points, holdout: Points, synthetic: Floats) -> float:
    """The share of synthetic points nearer to training than to held-out ones. With sides of one size, 0.5 is ideal.

    Parameters
    ----------
    training, holdout, synthetic : ndarray of shape (points, dimensions)
        With their columns scaled alike.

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
    >>> sm.metrics.nearer_to_training(x[:100], x[100:], x[:100])
    1.0
    """
    require(len(training) and len(holdout) and len(synthetic), "it needs more rows")
    seen, unseen = (nearest(synthetic, side, 1)[0][:, 0] for side in (training, holdout))
    return float(np.mean((seen < unseen) + 0.5 * (seen == unseen)))
