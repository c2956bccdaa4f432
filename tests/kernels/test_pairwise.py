import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

from synthmark import kernels as k
from tests import naive

CLOUDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "map coordinates": lambda rng, shape: 6e6 + rng.normal(size=shape),
    "integer ties": lambda rng, shape: rng.integers(0, 3, shape).astype(float),
    "decimal ties": lambda rng, shape: rng.integers(0, 4, shape) / 10,
    "repeated rows": lambda rng, shape: np.random.default_rng(0).normal(size=(9, shape[1]))[
        rng.integers(9, size=shape[0])
    ],
    "far clusters": lambda rng, shape: rng.normal(size=shape) + 1e7 * rng.integers(0, 2, (shape[0], 1)),
    "mixed scales": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-25, 3, (shape[0], 1)),
}
clouds = st.builds(
    lambda kind, n, m, d, seed: [
        CLOUDS[kind](np.random.default_rng([seed, rows, i]), (rows, d)) for i, rows in enumerate((n, m))
    ],
    st.sampled_from(list(CLOUDS)),
    st.sampled_from([9, 33, 130, 600]),
    st.sampled_from([8, 64, 515]),
    st.sampled_from([1, 2, 7, 23, 60, 170]),
    st.integers(0, 99),
)


@pytest.mark.parametrize("repeat", range(2))
@given(clouds, st.integers(1, 7))
def test_neighbours_equal_brute_force_exactly(repeat, sets, count):
    real, synthetic = sets[::-1] if repeat else sets
    assert k.prdc(real, synthetic, count) == naive.prdc(real, synthetic, count)
    for ours, expected in zip(k.knn(real, synthetic, count), naive.knn(real, synthetic, count), strict=True):
        np.testing.assert_array_equal(ours, expected)


@given(clouds, st.sampled_from([None, 0.3]), st.integers(2, 7))
def test_sums_equal_brute_force(sets, gamma, clusters):
    real, synthetic = sets
    labels = np.random.default_rng(0).permutation(np.r_[np.arange(len(real) - 1) % clusters, 99])
    assert k.mmd(real, synthetic, gamma=gamma) == pytest.approx(naive.mmd(real, synthetic, gamma), rel=1e-7, abs=1e-11)
    assert k.silhouette(real, labels) == pytest.approx(naive.silhouette(real, labels), abs=1e-8)
    assert k.dunn(real, labels) == pytest.approx(naive.dunn(real, labels), rel=1e-7)


@pytest.mark.parametrize("d", [3, 170])
def test_many_tiles_on_any_number_of_threads(d, rng, set_threads):
    real, synthetic, labels = (rng.normal(size=(3300, d)), rng.normal(0.1, size=(3100, d)), rng.integers(3, size=3300))
    results = []
    for threads in (1, 3):
        set_threads(threads)
        results.append(
            [
                k.prdc(real, synthetic),
                k.mmd(real, synthetic, gamma=1 / d),
                k.silhouette(real, labels),
                k.dunn(real, labels),
            ]
        )
    assert results[0] == results[1]
    assert results[0][0] == naive.prdc(real, synthetic, 5)
    expected = [naive.mmd(real, synthetic, 1 / d), silhouette_score(real, labels), naive.dunn(real, labels)]
    assert results[0][1:] == pytest.approx(expected, rel=1e-6)
    np.testing.assert_array_equal(k.knn(real[:20], synthetic, 3100)[1], naive.knn(real[:20], synthetic, 3100)[1])


@given(st.integers(1, 4), st.sampled_from([2, 30, 10**6]), st.integers(1, 40), st.integers(3300, 4200))
def test_the_tree_equals_the_sweep_with_ties(d, levels, count, n):
    points, queries = (
        np.random.default_rng(n + i).integers(levels, size=(size, d)) / 7 for i, size in enumerate((n, 450))
    )
    swept = [k.knn(part, points, count) for part in np.split(queries, 2)]  # too few queries for a tree
    np.testing.assert_array_equal(k.knn(queries, points, count), np.concatenate(swept, axis=1))


def test_many_points_in_few_columns(rng):
    points, queries = 6e6 + rng.normal(size=(2, 9000, 2))
    for ours, expected in zip(k.knn(queries, points, 3), naive.knn(queries[:300], points, 3), strict=True):
        np.testing.assert_array_equal(ours[:300], expected)


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**-60, 2.0**70, 2.0**700])
@pytest.mark.parametrize("d", [3, 170])
def test_units_do_not_matter(scale, d, rng):
    real, synthetic = rng.normal(size=(2, 60, d))
    assert k.prdc(real * scale, synthetic * scale) == k.prdc(real, synthetic)
    assert k.mmd(real * scale, synthetic * scale) == pytest.approx(k.mmd(real, synthetic))
    np.testing.assert_array_equal(k.knn(real * scale, synthetic * scale, 2)[0], k.knn(real, synthetic, 2)[0] * scale)


def test_closed_forms():
    assert k.dunn([0, 1, 5, 7], list("aabb")) == 2
    assert (k.dunn([0, 0, 1, 1], [0, 0, 1, 1]), k.dunn([0, 0, 0], [0, 0, 1])) == (np.inf, 0)
    assert k.mmd([0], [1], gamma=2) == pytest.approx(2 - 2 * np.exp(-2))
    assert k.mmd([3, 3], [3]) == 0


def test_memory_stays_far_below_a_matrix(rng):
    real, synthetic = rng.normal(size=(2, 12_000, 7))
    tracemalloc.start()
    k.prdc(real, synthetic), k.mmd(real, synthetic)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # a matrix takes 1,152 MB


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: k.knn([[1, 2]], [[1]], 1), "queries has 2 column"),
        (lambda: k.knn([1], [1, 2], 3), "k must be at most 2"),
        (lambda: k.knn([1], [np.nan], 1), r"points\[0\] is nan"),
        (lambda: k.prdc(range(5), range(9)), "k=5 needs more than 5 rows"),
        (lambda: k.mmd(np.zeros((0, 2)), [[1, 2]]), "real is empty"),
        (lambda: k.mmd([1], [2], gamma=-1), "gamma"),
        (lambda: k.silhouette([1, 2, 3], [0, 1]), "labels must have one entry"),
        (lambda: k.silhouette([1, 2, 3], [0, 0, 0]), "labels must name from 2"),
        (lambda: k.dunn([1, 2, 3], [0, np.nan, 0]), "none missing"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("spread", [1.0, 1e-3])  # one cloud gets float32 products, and tight clusters float64
def test_wide_means_keep_their_precision(rng, spread):
    labels = np.arange(700) % 3
    a, b = rng.normal(size=(3, 200))[labels] * (spread < 1) + spread * rng.normal(size=(2, 700, 200))
    a[1], b = a[0], b + 0.01 * spread
    within, distances = (cdist(a, other) for other in (a, b))
    gamma = 1 / (200 * spread**2)
    kernels = [np.exp(-gamma * x**2).mean() for x in (within, cdist(b, b), distances)]
    assert k.mmd(a, b, gamma=gamma) == pytest.approx(kernels[0] + kernels[1] - 2 * kernels[2], rel=1e-6)
    assert k.silhouette(a, labels) == pytest.approx(silhouette_score(within, labels, metric="precomputed"), abs=1e-8)
