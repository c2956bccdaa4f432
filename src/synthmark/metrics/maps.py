"""Whole clouds of points: transport distance, 2-D maps, and the battery paper's three scores on such a map."""

import numpy as np

from synthmark import kernels
from synthmark.kernels.checks import Floats
from synthmark.metrics.applicability import require
from synthmark.metrics.columns import correlations

LINEAR_ENOUGH = 0.7


def wasserstein(real: Floats, synthetic: Floats) -> float:
    """The exact earth mover's distance.

    It holds all distances and takes cubic time: give a few thousand rows at most. Sides of unequal size need a
    linear program, which is slow from a few hundred rows on.

    Parameters
    ----------
    real, synthetic : ndarray of shape (points, dimensions)
        The two sides, with their columns scaled alike.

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
    >>> round(sm.metrics.wasserstein(x, x + [3, 4]), 6)
    5.0
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist
    from scipy.stats import wasserstein_distance_nd

    require(len(real) and len(synthetic), "one side is empty")
    sides = [np.reshape(side, (len(side), -1)) for side in (real, synthetic)]
    if len(real) != len(synthetic):
        return float(wasserstein_distance_nd(*sides))
    costs = cdist(*sides)
    return float(costs[linear_sum_assignment(costs)].mean())


def pca_map(real: Floats, *others: Floats) -> list[Floats]:
    """Each set's coordinates on the real set's two principal axes.

    Parameters
    ----------
    real : ndarray of shape (points, dimensions)
        It sets the axes.
    *others : ndarray of shape (points, dimensions)
        Further sets.

    Returns
    -------
    list of ndarray of shape (points, 2)
        The real set first.

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> sm.metrics.pca_map(x, x[:5])[1].shape
    (5, 2)
    """
    require(min(real.shape) >= 2, "a map needs two rows and two dimensions")
    centre = real.mean(axis=0)
    axes = np.linalg.svd(real - centre, full_matrices=False)[2][:2]
    return [(side - centre) @ axes.T for side in (real, *others)]


def tsne_map(real: Floats, synthetic: Floats, seed: int = 0) -> list[Floats]:
    """One joint t-SNE map of both sets, since separate maps have no axes in common.

    Parameters
    ----------
    real, synthetic : ndarray of shape (points, dimensions)
        The two sides, with their columns scaled alike.
    seed : int
        The same seed gives the same score.

    Returns
    -------
    list of two ndarray of shape (points, 2)

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> sm.metrics.tsne_map(x[:20], x[20:40])[0].shape
    (20, 2)
    """
    from sklearn.manifold import TSNE

    both = np.vstack([real, synthetic])
    require(len(both) >= 10 and both.shape[1] >= 2, "a map needs ten rows and two dimensions")
    points = TSNE(perplexity=min(40, (len(both) - 1) / 3), init="random", random_state=seed % 2**32).fit_transform(both)
    return np.split(points.astype(float), [len(real)])


def correlation_change(real: Floats, synthetic: Floats) -> float:
    """The relative change of the map's correlation when synthetic points join the real ones.

    Parameters
    ----------
    real, synthetic : ndarray of shape (points, 2)
        The two sides on one map, such as `tsne_map` gives.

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
    >>> round(sm.metrics.correlation_change(x @ [[1, 1], [0, 0.1]], x @ [[1, 1], [0, 0.1]]), 6)
    0.0
    """
    alone, joined = (correlations(points)[0, 1] for points in (real, np.vstack([real, synthetic])))
    require(min(alone**2, joined**2) >= LINEAR_ENOUGH, f"the map is not linear enough (R² is under {LINEAR_ENOUGH})")
    return float(abs(alone - joined) / abs(alone))


def map_dunn(real: Floats, synthetic: Floats) -> float:
    """The least distance between the sets, over the real set's diameter.

    Parameters
    ----------
    real, synthetic : ndarray of shape (points, 2)
        The two sides on one map, such as `tsne_map` gives.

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
    >>> sm.metrics.map_dunn(x, x + 100) > 1
    True
    """
    from scipy.spatial.distance import pdist

    diameter = pdist(real).max(initial=0)
    require(diameter > 0, "the real points coincide")
    return float(kernels.knn(synthetic, real, 1)[0].min() / diameter)


def map_silhouette(real: Floats, synthetic: Floats) -> float:
    """The size of the real points' mean silhouette against the synthetic ones. Near 0, the sets mingle.

    Parameters
    ----------
    real, synthetic : ndarray of shape (points, 2)
        The two sides on one map, such as `tsne_map` gives.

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
    >>> sm.metrics.map_silhouette(x, x + 100) > 0.9
    True
    """
    from scipy.spatial.distance import cdist

    require(len(real) >= 2 and len(synthetic), "it needs more rows")
    own, other = cdist(real, real).sum(axis=1) / (len(real) - 1), cdist(real, synthetic).mean(axis=1)
    require(np.maximum(own, other).all(), "the points coincide")
    return float(abs(np.mean((other - own) / np.maximum(own, other))))
