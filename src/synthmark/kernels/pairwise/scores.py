"""Scores over all pairs of points, by Euclidean distance. None holds an n-by-n matrix."""

import math

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels._ext import pairwise as reducers
from synthmark.kernels.checks import Floats
from synthmark.kernels.pairwise.distance_engine import common_scale, nearest, sweep

MEDIAN_RULE_POINTS = 2000


def knn(queries: ArrayLike, points: ArrayLike, k: int) -> tuple[Floats, np.ndarray]:
    """The exact Euclidean distances to each query's k nearest points, and their indices.

    Parameters
    ----------
    queries, points : array_like of shapes (m, d) and (n, d)
        A 1-D array is one column.
    k : int

    Returns
    -------
    distances, indices : ndarray of shape (m, k)
        Nearest first. Ties go to the lower index.

    Raises
    ------
    ValueError
        If a value is not finite, or the two sets' columns differ in number, or k exceeds n.

    Examples
    --------
    >>> k.knn([0.0, 9.0], [1.0, 4.0, 8.0], 2)[1]
    array([[0, 1],
           [2, 1]])
    """
    scale, (left, right) = _two_sets(queries, "queries", points, "points")
    k = checks.whole(k, "k", 1, len(right))
    squares, indices = nearest(left, right, k)
    return np.sqrt(squares) / scale, indices


def prdc(real: ArrayLike, synthetic: ArrayLike, k: int = 5) -> dict[str, float]:
    """Precision, recall, density and coverage (Naeem et al., 2020), on open balls out to the k-th neighbour.

    Parameters
    ----------
    real, synthetic : array_like of shapes (m, d) and (n, d)
    k : int

    Returns
    -------
    dict
        `precision`, `recall` and `coverage`, from 0 to 1, and `density`, which is near 1 for real data.

    Raises
    ------
    ValueError
        If a value is not finite, or the two sets' columns differ in number, or a set has k rows or fewer.

    Examples
    --------
    >>> real, fake = np.random.default_rng(0).normal(size=(2, 500, 3))
    >>> k.prdc(real, fake + 100)["coverage"]
    0.0
    """
    _, (left, right) = _two_sets(real, "real", synthetic, "synthetic")
    if checks.whole(k, "k", 1) >= min(len(left), len(right)):
        raise ValueError(
            f"k={k} needs more than {k} rows on each side; real has {len(left)} and synthetic {len(right)}"
        )
    inside, recalled, precise = sweep(reducers.Balls(_radii(left, k), _radii(right, k)), left, right).result()
    return {
        "precision": float(precise.mean()),
        "recall": float(recalled.mean()),
        "density": float(inside.sum() / (k * len(right))),
        "coverage": float(np.mean(inside > 0)),
    }


def _radii(points: Floats, k: int) -> Floats:
    return np.sqrt(nearest(points, points, k + 1)[0][:, k])


def mmd(real: ArrayLike, synthetic: ArrayLike, *, gamma: float | None = None) -> float:
    """The squared maximum mean discrepancy, as the biased estimate, with the kernel exp(-gamma |x - y|²).

    Parameters
    ----------
    real, synthetic : array_like of shapes (m, d) and (n, d)
    gamma : float, optional
        By default 1 / (2 m²), where m is the median distance within the pooled rows: 2,000 of them at most, evenly
        spaced, and without the pairs that coincide.

    Returns
    -------
    float
        From 0, for equal sets, to 2.

    Raises
    ------
    ValueError
        If a value is not finite, or the two sets' columns differ in number.

    Examples
    --------
    >>> round(k.mmd([0.0], [1.0], gamma=np.log(2)), 6)
    1.0
    """
    scale, (left, right) = _two_sets(real, "real", synthetic, "synthetic")
    rate = median_rule(left, right) if gamma is None else checks.non_negative(gamma, "gamma") / scale / scale
    rate = min(rate, 1e300)

    def within(points: Floats) -> float:
        pairs = sweep(reducers.KernelSums(len(points), rate, True), points, points).result().sum()
        return (2 * pairs + len(points)) / len(points) ** 2

    between = sweep(reducers.KernelSums(len(left), rate, False), left, right).result().mean() / len(right)
    return max(float(within(left) + within(right) - 2 * between), 0.0)


def median_rule(left: Floats, right: Floats) -> float:
    total = len(left) + len(right)
    rows = np.linspace(0, total - 1, min(total, MEDIAN_RULE_POINTS)).round().astype(np.intp)
    pooled = np.concatenate([left[rows[rows < len(left)]], right[rows[rows >= len(left)] - len(left)]])
    squares = sweep(reducers.UpperTriangle(len(pooled)), pooled, pooled).result()
    apart = np.count_nonzero(squares)
    if apart == 0:
        return 1.0
    upper = len(squares) - apart + apart // 2
    squares.partition(upper)
    lower = squares[upper] if apart % 2 else squares[:upper].max()
    return 2 / (math.sqrt(lower) + math.sqrt(squares[upper])) ** 2


def silhouette(points: ArrayLike, labels: ArrayLike) -> float:
    """The mean silhouette (Rousseeuw, 1987). A point alone in its cluster scores 0.

    Parameters
    ----------
    points : array_like of shape (n, d)
    labels : array_like of shape (n,)
        Each point's cluster, as numbers or text.

    Returns
    -------
    float
        From -1 to 1.

    Raises
    ------
    ValueError
        If a value is not finite, a label is missing, or there are not from 2 to n - 1 clusters.

    Examples
    --------
    >>> round(k.silhouette([0, 1, 10, 11], ["a", "a", "b", "b"]), 2)
    0.9
    """
    ordered, ends = _by_cluster(points, labels)
    own, other = sweep(reducers.MeanDistances(ends), ordered, ordered).result()
    larger = np.maximum(own, other)
    counted = (np.bincount(ends)[ends] > 1) & (larger > 0)
    return float(np.sum((other - own)[counted] / larger[counted]) / len(ends))


def dunn(points: ArrayLike, labels: ArrayLike) -> float:
    """The least distance between clusters over the largest distance within one (Dunn, 1974).

    Parameters
    ----------
    points : array_like of shape (n, d)
    labels : array_like of shape (n,)
        Each point's cluster, as numbers or text.

    Returns
    -------
    float

    Raises
    ------
    ValueError
        If a value is not finite, a label is missing, or there are not from 2 to n - 1 clusters.

    Examples
    --------
    >>> k.dunn([0, 1, 10, 11], ["a", "a", "b", "b"])
    9.0
    """
    ordered, ends = _by_cluster(points, labels)
    own, other = sweep(reducers.Extremes(ends), ordered, ordered).result()
    gap, diameter = math.sqrt(other.min()), math.sqrt(own.max())
    return gap / diameter if diameter else math.inf if gap else 0.0


def _rows(value: ArrayLike, name: str) -> Floats:
    """1-D input is a column of numbers."""
    array = checks.finite_floats(value, name, (1, 2))
    return array.reshape(len(array), -1)


def _two_sets(first: ArrayLike, first_name: str, second: ArrayLike, second_name: str) -> tuple[float, list[Floats]]:
    left, right = _rows(first, first_name), _rows(second, second_name)
    if left.shape[1] != right.shape[1]:
        raise ValueError(f"{first_name} has {left.shape[1]} column(s) and {second_name} has {right.shape[1]}")
    return common_scale(left, right)


def _by_cluster(points: ArrayLike, labels: ArrayLike) -> tuple[Floats, np.ndarray]:
    """The points sorted by cluster, and for each the position where its cluster ends."""
    rows, names = common_scale(_rows(points, "points"))[1][0], np.asarray(labels)
    if names.shape != (len(rows),):
        raise ValueError(f"labels must have one entry for each of the {len(rows)} points; its shape is {names.shape}")
    try:
        if np.any(names != names):
            raise TypeError("one is NaN")
        _, codes, sizes = np.unique(names, return_inverse=True, return_counts=True)
    except TypeError as error:
        raise ValueError(f"labels must be all numbers or all text, with none missing: {error}") from None
    if not 2 <= len(sizes) < len(rows):
        raise ValueError(f"labels must name from 2 to {len(rows) - 1} clusters; they name {len(sizes)}")
    return rows[np.argsort(codes, kind="stable")], np.repeat(np.cumsum(sizes), sizes)
