import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, signal, stats

from synthmark import kernels as k
from tests import naive

small = st.lists(st.floats(-0.14, 0.14), max_size=6)


def test_the_noise_is_independent_and_normal_into_the_tails():
    z = k.simulate_arima(8_000_000, random_state=0)
    edges = np.r_[-np.inf, np.linspace(-4.4, 4.4, 177), np.inf]
    assert stats.chisquare(np.histogram(z, edges)[0], np.diff(stats.norm.cdf(edges)) * len(z)).pvalue > 1e-3
    for lag in (1, 2, 1 << 17):
        assert abs(np.mean(z[lag:] * z[:-lag])) < 4 / np.sqrt(len(z))


@given(small, small, st.integers(0, 3))
def test_paths_follow_the_recursion(ar, ma, d):
    noise = k.simulate_arima(1500, sigma=2.0, random_state=5)
    path = np.diff(k.simulate_arima(1500, ar=ar, ma=ma, d=d, sigma=2.0, random_state=5), d, prepend=[0] * d)
    np.testing.assert_allclose(k.filter_arima(noise[:50], ar=ar, ma=ma, d=d), naive.arima_filter(noise[:50], ar, ma, d))
    # The twin starts from zero, which a stationary process forgets.
    np.testing.assert_allclose(path[900:], naive.arima_filter(noise, ar, ma)[900:], atol=1e-5)


def test_the_state_carries_across_blocks():
    ar, ma = [0.5, 0, 0, 0.2], [0.4, 0, -0.3]
    noise, path = (k.simulate_arima(400_000, **terms, random_state=1) for terms in ({}, {"ar": ar, "ma": ma, "d": 1}))
    expected = signal.lfilter([1, *ma], [1, *(-np.array(ar))], noise)
    np.testing.assert_allclose(np.diff(path)[500:], expected[501:], atol=1e-9)


@pytest.mark.parametrize(("ar", "ma"), [([0.99], []), ([1.2, -0.5, 0.1], [0.7]), ([], [2, 0, 0, -1])])
def test_stationary_from_the_first_point(ar, ma):
    paths = k.simulate_arima(6, ar=ar, ma=ma, paths=200_000, random_state=0)
    expected = linalg.toeplitz(naive.arma_covariances(ar, ma, 6))
    np.testing.assert_allclose(np.cov(paths.T), expected, atol=0.015 * expected[0, 0])


@pytest.mark.parametrize(("n", "paths"), [(500_000, None), (140_000, 5), (300, 2000)])
def test_any_number_of_threads_gives_the_same_paths(n, paths, set_threads):
    results = []
    for threads in (1, 2, 5):
        set_threads(threads)
        results.append(k.simulate_arima(n, ar=[0.6], ma=[0.2], d=1, paths=paths, random_state=3))
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


def test_seeds(rng):
    assert k.simulate_arima(4)[0] != k.simulate_arima(4)[0]
    assert k.simulate_arima(4, random_state=rng)[0] != k.simulate_arima(4, random_state=rng)[0]
    assert k.simulate_arima(4, paths=1, sigma=0).tolist() == [[0, 0, 0, 0]]


@pytest.mark.parametrize(
    "options",
    [{"n": 0}, {"ar": [1.0]}, {"ar": [0.7, 0.7]}, {"ma": [np.nan]}, {"d": -1}, {"sigma": -1}, {"paths": 0},
     {"random_state": -1}, {"random_state": "a"}],
)  # fmt: skip
def test_bad_input(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} "):
        k.simulate_arima(**{"n": 5, **options})
