import numpy as np
import pytest
import statsmodels.api as statsmodels

from synthmark.kernels import simulate_arima
from synthmark.metrics import estimates, forecasting, learners, links, replay, trends

N = np.array([2000])


def test_the_block_error_is_statsmodels_cluster_robust_one(rng):
    blocks = rng.integers(9, size=400)
    x = rng.normal(size=9)[blocks] + rng.normal(size=400)
    fit = statsmodels.OLS(x, np.ones(400)).fit(cov_type="cluster", cov_kwds={"groups": blocks})
    assert estimates.block_mean(x, blocks) == pytest.approx((fit.params[0], fit.bse[0], 400))
    means, variances, _ = estimates.block_means(x, np.zeros(400, int), blocks, 1)
    assert (means[0], variances[0]) == pytest.approx((fit.params[0], fit.bse[0] ** 2))


def test_the_error_of_a_correlation_is_its_closed_form(rng):
    x = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 20_000)
    correlations, variances = links.block_correlations(x, np.arange(20_000) % 500)
    assert correlations == pytest.approx(np.corrcoef(x.T))
    assert np.sqrt(variances[0, 1]) == pytest.approx((1 - 0.6**2) / np.sqrt(20_000), rel=0.1)


def test_walks_wander_and_seldom_trend_and_noise_does_neither(rng):
    walks = rng.normal(size=(100, 2000)).cumsum(axis=1)
    noises = simulate_arima(2000, ar=[0.9], paths=100, random_state=0)
    assert np.mean([trends.wanders(x, N) for x in walks]) > 0.9
    assert np.mean([trends.trends(x, N) for x in walks]) < 0.08
    assert not any(trends.wanders(x, N) or trends.trends(x, N) for x in noises)
    assert all(trends.trends(x + np.linspace(0, 20, 2000), N) for x in noises)


def test_a_forecaster_taught_by_a_random_walk_errs_by_the_closed_form():
    """It learns to repeat the last value, which on white noise is wrong by the root of two."""
    real, other, test = (forecasting.Series(x, N) for x in np.random.default_rng(0).normal(size=(3, 2000)))
    walk = forecasting.Series(other.values.cumsum(), N)
    assert forecasting.forecast_ratio(real, other, test, 1) == pytest.approx(1, abs=0.02)
    # The best that five lags and the last value can do is their mean.
    assert forecasting.forecast_ratio(real, walk, test, 1) == pytest.approx(np.sqrt(2 / (1 + 1 / 6)), abs=0.06)


def test_matching_the_training_histograms_does_not_flatter_the_detector(rng):
    real = rng.normal(size=(700, 12))
    fake = rng.permuted(real, axis=0)
    raw = learners.detector_auc(real, fake)
    assert raw < 0.42
    assert learners.corrected_for_training(raw, real, fake, ()) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("deviation", [1e-4, 1e-3, 1e-2])
def test_a_smooth_trend_with_almost_no_noise_is_no_replay(deviation, rng):
    steps = np.arange(1500)
    means = 5 / (1 + np.exp(-(steps - 750) / 125)) + np.sin(steps * 2 * np.pi / 52.18)
    for real, fresh in means + rng.normal(0, deviation, (4, 2, 1500)):
        assert replay.find_replay([real], [fresh]) is None
