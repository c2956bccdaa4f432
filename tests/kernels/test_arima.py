import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from synthmark import kernels as k
from synthmark.kernels._ext.differencing import kpss, seasonal_strength
from tests import naive


def expanded(model):
    def product(plain, seasonal):
        spread = np.zeros(model.season_length * len(seasonal) + 1)
        spread[:: model.season_length] = np.r_[1, seasonal]
        return np.polymul(np.r_[1, plain], spread)[1:]

    return -product(-model.ar, -model.seasonal_ar), product(model.ma, model.seasonal_ma)


def test_published_fits(data_dir):
    series = pd.read_csv(data_dir / "arima_classics.csv").groupby("series")["value"]
    for row in pd.read_csv(data_dir / "arima_published.csv").fillna("").itertuples():
        x = series.get_group(row.series)
        model = k.fit_arima(x, (row.p, row.d, row.q), seasonal_order=(row.P, row.D, row.Q), season_length=row.m)
        published = [float(term.split("=")[1]) for term in row.coefficients.split()]
        np.testing.assert_allclose(np.r_[model.ar, model.ma, model.seasonal_ma], published, atol=3e-3)
        assert model.loglik == pytest.approx(row.loglik, abs=0.02)
        assert (model.aic, model.aicc, model.bic) == pytest.approx((row.aic, row.aicc, row.bic), abs=0.04)
        # R also sums the residuals of the points that differencing uses up.
        assert model.sigma2 == pytest.approx(row.sigma2, rel=0.04)


@given(st.integers(0, 6), st.integers(0, 5), st.integers(0, 1), st.integers(0, 1), st.integers(0, 99))
def test_likelihood_and_forecasts_are_those_of_the_full_normal(p, q, P, Q, seed):
    x = 5 + k.simulate_arima(150, ar=[0.5], ma=[0.3], random_state=seed)
    model = k.fit_arima(x, (p, 0, q), seasonal_order=(P, 0, Q), season_length=7)
    ar, ma = expanded(model)
    ar_roots, ma_roots = np.abs(np.roots(np.r_[1, -ar])), np.abs(np.roots(np.r_[1, ma]))
    assert np.all(np.r_[ar_roots, ma_roots] < 1)
    if np.all(ar_roots < 0.999):  # else the twin's impulse response is too short
        w = x - model.constant
        assert model.loglik == pytest.approx(naive.arma_loglik(w, ar, ma), abs=1e-4)
        np.testing.assert_allclose(model.forecast(9) - model.constant, naive.arma_forecast(w, ar, ma, 9), atol=1e-5)
        assert model.fitted[20] - model.constant == pytest.approx(naive.arma_forecast(w[:20], ar, ma, 1)[0], abs=1e-5)


def test_no_general_optimiser_improves_on_the_fit():
    x = k.simulate_arima(60, ar=[0.6], ma=[0.4], random_state=2)
    best = optimize.minimize(lambda v: -naive.arma_loglik(x - v[2], v[:1], v[1:2]), [0.1, 0.1, 0], method="Nelder-Mead")
    model = k.fit_arima(x, (1, 0, 1))
    assert model.loglik == pytest.approx(-best.fun, abs=1e-5)
    np.testing.assert_allclose(np.r_[model.ar, model.ma, model.constant], best.x, atol=2e-3)


def test_seasonal_forecasts_and_intervals_match_statsmodels(rng):
    x = np.tile([5, -2, 0, 3], 50) + k.simulate_arima(200, ar=[0.4], d=1, random_state=1)
    model = k.fit_arima(x, (1, 1, 1), seasonal_order=(1, 1, 0), season_length=4)
    peer = sm.tsa.SARIMAX(x, order=(1, 1, 1), seasonal_order=(1, 1, 0, 4))
    peer = peer.filter(np.r_[model.ar, model.ma, model.seasonal_ar, model.sigma2])
    np.testing.assert_allclose(model.fitted[6:], peer.fittedvalues[6:], atol=1e-3)
    np.testing.assert_allclose(model.forecast(12), peer.forecast(12), atol=1e-4)
    for level in (80, 0.8):
        np.testing.assert_allclose(
            model.forecast_interval(12, level), peer.get_forecast(12).conf_int(alpha=0.2).T, atol=0.02
        )


def test_a_model_recovers_from_its_own_simulation():
    model = k.fit_arima(
        np.arange(400) / 2 + k.simulate_arima(400, ar=[0.7], d=1, random_state=0), (1, 1, 0), include_drift=True
    )
    path = pickle.loads(pickle.dumps(model)).simulate(100_000, random_state=1)
    again = k.fit_arima(path, (1, 1, 0), include_drift=True)
    assert path[0] == model.x[0]
    assert (again.ar[0], again.constant, again.sigma2) == pytest.approx(
        (model.ar[0], model.constant, model.sigma2), abs=0.04
    )


@pytest.mark.parametrize(("n", "m"), [(9, 4), (30, 2), (61, 12), (200, 7), (500, 24)])
def test_differencing_tests_match_statsmodels(n, m, rng):
    x = rng.normal(size=n).cumsum() + np.resize(rng.normal(size=m), n)
    stl = sm.tsa.STL(x, period=m, seasonal=11, seasonal_deg=0).fit()
    assert seasonal_strength(x, m) == pytest.approx(1 - stl.resid.var() / (stl.resid + stl.seasonal).var())
    with warnings.catch_warnings(action="ignore"):
        assert kpss(x) == pytest.approx(sm.tsa.kpss(x, "c", nlags=int(3 * n**0.5 / 13))[0])


def test_the_search_finds_a_planted_order_and_keeps_its_limits():
    x = k.simulate_arima(3000, ar=[0.6, -0.5], d=1, random_state=0) + np.arange(3000)
    model = k.auto_arima(x)
    assert (model.order, model.has_constant) == ((2, 1, 0), True)
    assert not k.auto_arima(x, allow_drift=False).has_constant
    assert not k.auto_arima(np.diff(x), allow_mean=False).has_constant
    assert k.auto_arima(x, max_p=1, max_q=0).order == (1, 1, 0)
    assert k.auto_arima(x, max_models=1).order == k.auto_arima(x, max_order=0).order == (0, 1, 0)
    assert (k.auto_arima(x, d=2).order[1], k.auto_arima(x, max_d=0).order[1]) == (2, 0)
    exhaustive = k.auto_arima(x, stepwise=False, max_p=2, max_q=1)
    assert exhaustive.aicc == pytest.approx(naive.best_aicc(x, k.fit_arima, 1, 2, 1), abs=0.01)


@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e9), (1e-200, 0), (1e200, 0)])
@pytest.mark.parametrize("d", [0, 1])
def test_units_and_offsets_change_nothing(scale, offset, d):
    x = 20 + k.simulate_arima(300, ar=[0.5], ma=[0.3], d=d, random_state=4)
    plain, moved = k.auto_arima(x), k.auto_arima(x * scale + offset)
    assert moved.order == plain.order
    assert moved.loglik == pytest.approx(plain.loglik - (300 - plain.order[1]) * np.log(scale), abs=1e-3)
    np.testing.assert_allclose((moved.forecast(5) - offset) / scale, plain.forecast(5), atol=1e-3)


@pytest.mark.parametrize("n", [3, 5, 12, 500])
@pytest.mark.parametrize(("start", "slope"), [(0, 0), (0.1, 0), (1e9, 0), (3, 0.1), (1e9, -0.1), (0, 1e-8)])
@pytest.mark.parametrize("m", [1, 4])
def test_constants_and_ramps_go_on_exactly(n, start, slope, m):
    line = start + slope * np.arange(n + 5)
    model = k.auto_arima(line[:n], season_length=m)
    assert model.sigma2 == 0
    np.testing.assert_allclose(model.forecast_interval(5, 95), [line[n:]] * 2, rtol=1e-12)
    np.testing.assert_allclose(model.simulate(n + 5), line, rtol=1e-12)


def test_exact_seasons_and_parabolas_go_on_exactly():
    np.testing.assert_allclose(k.auto_arima([1, 5, 2] * 8, season_length=3).forecast(4), [1, 5, 2, 1])
    np.testing.assert_allclose(k.auto_arima(np.arange(50) ** 2).forecast(2), [2500, 2601])
    np.testing.assert_allclose(k.fit_arima(np.full(30, 7), (1, 0, 1)).forecast(2), [7, 7])
    np.testing.assert_allclose(k.fit_arima(np.arange(30), (1, 1, 0)).forecast(2), [30, 31], atol=1e-3)


@pytest.mark.parametrize("x", [[4.0], [4, 6], [4, 7, 4]])
def test_very_short_series_forecast_their_mean(x):
    assert k.auto_arima(x).forecast(1)[0] == pytest.approx(np.mean(x))


@given(st.lists(st.sampled_from([0, 0, 1, -1, 1e-9, 1e9]), min_size=1, max_size=40), st.sampled_from([1, 2, 5]))
def test_awkward_series_give_finite_models(x, m):
    model = k.auto_arima(x, season_length=m)
    assert np.isfinite(np.r_[*model.forecast_interval(3, 95), model.simulate(9, 0), model.residuals]).all()
    assert not np.isnan(model.aicc)


def test_a_batch_keeps_the_good_series(rng):
    series = [rng.normal(size=n).cumsum() for n in (50, 80, 120)]
    with pytest.warns(k.SeriesWarning, match=r"2 of 5 series failed.*series 0: x is empty"):
        models = k.auto_arima([[], *series, [1, np.inf]])
    assert [m.aicc for m in filter(None, models)] == [k.auto_arima(x).aicc for x in series]
    assert "x[1] is inf" in str(models[4])
    assert len(k.fit_arima(rng.normal(size=(3, 40)), (1, 0, 0))) == 3


def test_the_model_keeps_its_own_copy(rng):
    x = rng.normal(size=40).cumsum()
    model, expected = k.auto_arima(x), k.auto_arima(x).forecast(2)
    x[:] = 0
    np.testing.assert_array_equal(model.forecast(2), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: k.auto_arima([]), "x is empty"),
        (lambda: k.auto_arima([1, np.inf, 2]), r"x\[1\] is inf"),
        (lambda: k.auto_arima(np.ones((9, 1))), "x must be 1-D"),
        (lambda: k.auto_arima([1, 2], d=2), "too few"),
        (lambda: k.auto_arima([1, 2], season_length=0), "season_length"),
        (lambda: k.auto_arima([1, 2], max_p=99), "max_p"),
        (lambda: k.fit_arima([1, 2, 4], (2, 1, 2)), "needs at least 6"),
        (lambda: k.fit_arima(range(9), (1, -1, 0)), "order must be at least 0"),
        (lambda: k.fit_arima(range(9), (1, 1)), "order must be three"),
        (lambda: k.fit_arima(range(9), (0, 0, 0), seasonal_order=(1, 0, 0)), "season_length"),
        (lambda: k.fit_arima(range(9), (0, 0, 0), include_drift=True), "include_drift"),
        (lambda: k.auto_arima(range(9)).forecast(0), "h must"),
        (lambda: k.auto_arima(range(9)).forecast_interval(1, 100), "level"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("n", range(2, 10))
@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_values_of_one_sign_keep_their_level(rng, n, sign):
    for model in k.auto_arima(sign * rng.uniform(20_000, 95_000, (100, n)), d=0):
        assert 20_000 < sign * model.forecast(50)[-1] < 95_000
