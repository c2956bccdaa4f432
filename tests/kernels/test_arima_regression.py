"""ARIMA with regressors, gaps and Fourier terms."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from synthmark import kernels as k

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")


def demand(n, seed=0, d=0, gaps=0.0):
    """A series with two regressors, whose coefficients are 2 and -1."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([5 + np.sin(np.arange(n) / 9) + rng.normal(0, 0.3, n), rng.random(n) < 0.3])
    y = 10 + X @ [2, -1] + k.simulate_arima(n, ar=[0.6], ma=[0.3], d=d, random_state=seed)
    y[rng.random(n) < gaps] = np.nan
    return y, X


def twin(model, X, **options):
    """statsmodels' filter for the same model, and our estimates in its order."""
    n, m = len(model.x), model.season_length
    d, D = model.order[1], model.seasonal_order[1]
    columns, slopes = [X], [*model.beta]
    if model.has_constant:
        columns.append(np.arange(len(X)) / (m if D else 1) if d + D else np.ones(len(X)))
        slopes.append(model.constant)
    exog = np.column_stack(columns)
    seasonal_order = (*model.seasonal_order, m if m > 1 else 0)
    peer = sm.tsa.SARIMAX(model.x, exog[:n] if slopes else None, model.order, seasonal_order, **options)
    count = np.isfinite(model.x).sum() - d - m * D
    variance = model.sigma2 * (count - len(model.coefficients)) / count
    parameters = np.r_[slopes, model.ar, model.ma, model.seasonal_ar, model.seasonal_ma, variance]
    return peer, parameters, exog[n:] if slopes else None


@given(
    st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(0, 2)), st.tuples(*[st.integers(0, 1)] * 3),
    st.integers(0, 2), st.sampled_from([0, 0.02, 0.3]), st.integers(0, 99),
)  # fmt: skip
@settings(max_examples=40)
def test_likelihood_and_forecasts_are_those_of_the_exact_kalman_filter(order, seasonal, columns, gaps, seed):
    y, X = demand(166, seed, order[1], gaps)
    y, X = y[:160], X[:, :columns]
    differences = order[1] + seasonal[1]
    model = k.fit_arima(y, order, X=X[:160], seasonal_order=seasonal, season_length=4, include_drift=differences == 1)
    peer, parameters, ahead = twin(model, X, use_exact_diffuse=True)
    result = peer.filter(parameters, cov_type="none")
    lost = order[1] + 4 * seasonal[1]  # statsmodels keeps a constant for each of these
    assert model.loglik == pytest.approx(result.llf_obs.sum() + lost * np.log(2 * np.pi) / 2, abs=2e-3)
    forecast = result.get_forecast(6, exog=ahead)
    np.testing.assert_allclose(model.forecast(6, X[160:]), forecast.predicted_mean, atol=1e-3)
    np.testing.assert_allclose(model.fitted[60:], result.fittedvalues[60:], atol=1e-3)
    if gaps:
        low, high = model.forecast_interval(6, 68.2689492, X[160:])
        np.testing.assert_allclose((high - low) / 2 / model.sigma, forecast.se_mean / parameters[-1] ** 0.5, rtol=1e-3)


@pytest.mark.parametrize(("order", "gaps"), [((1, 0, 1), 0), ((1, 1, 1), 0), ((1, 0, 1), 0.2), ((2, 1, 0), 0.1)])
def test_the_optimum_and_the_standard_errors_are_statsmodels(order, gaps):
    y, X = demand(250, 1, order[1], gaps)
    y[0] = 20  # statsmodels' default start would charge for a gap here
    model = k.fit_arima(y, order, X=X)
    peer, parameters, _ = twin(model, X)
    assert model.loglik == pytest.approx(peer.fit(disp=False, maxiter=200, cov_type="none").llf, abs=0.01)
    theirs = dict(zip(peer.param_names, peer.smooth(parameters, cov_type="approx").bse, strict=True))
    names = {"x1": "x1", "x2": "x2", "ar1": "ar.L1", "ar2": "ar.L2", "ma1": "ma.L1", "mean": "const"}
    assert model.standard_errors == pytest.approx({name: theirs[names[name]] for name in model.coefficients}, rel=0.01)


def test_the_summary_names_each_coefficient():
    y, X = demand(300, gaps=0.1)
    model = k.fit_arima(y, (1, 0, 0), X=pd.DataFrame(X, columns=["heat", "mean"]))
    rows = {line.split()[0]: line.split()[1:] for line in model.summary().splitlines()[4:8]}
    assert list(rows) == ["ar1", "heat", "X.mean", "mean"]
    estimate, error, z, p = map(float, rows["heat"])
    assert (estimate, z, p) == pytest.approx((model.beta[0], estimate / error, 0), rel=1e-3)
    assert f"{np.isnan(y).sum()} missing" in model.summary()


@pytest.mark.parametrize(("n", "m", "gaps"), [(400, 1, 0), (400, 1, 0.15), (4000, 1, 0), (2500, 24, 0.03)])
def test_the_search_finds_planted_errors_and_reports_their_exact_likelihood(n, m, gaps):
    y, X = demand(n, 3, d=1, gaps=gaps)
    model = k.auto_arima(y, X=X, season_length=m, d=1)
    np.testing.assert_allclose(model.beta, [2, -1], atol=0.2)
    assert model.aicc < k.fit_arima(y, (1, 1, 1), X=X).aicc + 2
    assert model.apply(y, X).loglik == pytest.approx(model.loglik, abs=1e-5)


def test_differences_are_chosen_on_what_the_regressors_leave(rng):
    walk, time = rng.normal(size=(2, 500)).cumsum(axis=1), np.arange(500)
    assert k.auto_arima(3 * walk[0] + rng.normal(size=500), X=walk[0]).order[1] == 0
    with_trend = k.auto_arima(walk[1] + time, X=time)
    assert (with_trend.order[1], with_trend.has_constant) == (1, False)
    assert with_trend.beta[0] == pytest.approx(1, abs=0.2)


def test_a_season_shows_through_gaps(rng):
    y = np.resize(rng.normal(0, 5, 12), 252) + rng.normal(size=252)
    past = np.where(rng.random(240) < 0.2, np.nan, y[:240])
    past[100:130] = np.nan
    model = k.auto_arima(past, season_length=12)
    assert model.seasonal_order[1] == 1
    assert np.abs(model.forecast(12) - y[240:]).mean() < 1.3
    np.testing.assert_array_equal(np.isnan(model.residuals), np.isnan(past))
    past[5::12] = np.nan
    assert np.isfinite(k.auto_arima(past, season_length=12).forecast(12)).all()
    with pytest.raises(ValueError, match="every part of the season"):
        k.auto_arima(past, season_length=12, D=1)


@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e9), (1e-150, 0), (1e150, 0)])
def test_units_and_offsets_change_nothing(scale, offset):
    y, X = demand(205, gaps=0.05)
    moved = X / [scale, 1] + [offset, 0]
    plain = k.fit_arima(y[:200], (1, 0, 1), X=X[:200])
    model = k.fit_arima(y[:200] * scale + offset, (1, 0, 1), X=moved[:200])
    np.testing.assert_allclose((model.forecast(5, moved[200:]) - offset) / scale, plain.forecast(5, X[200:]), atol=2e-3)
    assert model.standard_errors["x2"] / scale == pytest.approx(plain.standard_errors["x2"], rel=0.02)


def test_exact_relations_go_on_exactly():
    _, X = demand(60)
    y = 7 + X @ [2, -1]
    model = k.auto_arima(y[:50], X=X[:50])
    assert model.sigma == 0
    np.testing.assert_allclose(model.forecast(10, X[50:]), y[50:])
    np.testing.assert_allclose(k.auto_arima([np.nan, 1, 2, np.nan, np.nan, 5, 6, 7, np.nan]).forecast(2), [9, 10])
    np.testing.assert_allclose(k.auto_arima([4, np.nan, 4, 4]).forecast_interval(1), [[4], [4]])


@given(st.lists(st.sampled_from([0, 1, -1, 1e-9, 1e9, np.nan]), max_size=40), st.sampled_from([1, 2, 5, 2.5, (3, 7)]))
def test_awkward_series_with_gaps_give_finite_forecasts(x, season_length):
    model = k.auto_arima([3, *x], season_length=season_length)
    assert np.isfinite(np.r_[*model.forecast_interval(3), model.simulate(9, 0)]).all()
    assert model.summary().startswith("ARIMA")


def two_seasons(n):
    angle = 2 * np.pi * np.arange(n)
    return 3 * np.sin(angle / 24) + np.cos(3 * angle / 24) + 2 * np.cos(2 * angle / 168 + 1)


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_fourier_terms_find_two_seasons(gaps):
    noise, X = demand(2100, gaps=gaps)
    model = k.auto_arima((two_seasons(2100) + noise)[:2000], X=X[:2000], season_length=(24, 168))
    assert 3 <= model.harmonics[24] <= 6 and 2 <= model.harmonics[168] <= 6
    expected = two_seasons(2100) + 10 + X @ [2, -1]
    assert np.abs(model.forecast(100, X[2000:]) - expected[2000:])[10:].mean() < 0.3


def test_a_fractional_season_keeps_its_phase(rng):
    wave = 5 * np.sin(2 * np.pi * np.arange(700) / 52.18)
    model = k.fit_arima(wave[:500] + rng.normal(size=500), (0, 0, 0), season_length=52.18)
    np.testing.assert_allclose(model.forecast(200), wave[500:], atol=0.6)
    assert k.auto_arima(wave[:40], season_length=52.18).harmonics == {}


def test_fourier_terms_leave_out_what_the_regressors_cover(rng):
    weekdays = np.eye(7)[np.arange(300) % 7][:, 1:]
    model = k.auto_arima(weekdays @ np.arange(6) + rng.normal(size=300), X=weekdays, season_length=(7,))
    assert model.harmonics == {}


def test_apply_is_statsmodels_apply():
    (y, X), (other, other_X) = demand(200, d=1), demand(93, 5, d=1, gaps=0.1)
    other[0] = 20
    model = k.fit_arima(y, (1, 1, 1), X=X)
    applied = pickle.loads(pickle.dumps(model.apply(other[:90], X=other_X[:90])))
    peer, parameters, _ = twin(model, X)
    theirs = peer.filter(parameters, cov_type="none").apply(other[:90], other_X[:90])
    assert applied.loglik == pytest.approx(theirs.llf, abs=0.01)
    np.testing.assert_allclose(applied.forecast(3, other_X[90:]), theirs.forecast(3, exog=other_X[90:]), atol=1e-3)
    assert (applied.coefficients, applied.standard_errors) == (model.coefficients, model.standard_errors)


@pytest.mark.parametrize(("first", "start"), [(0, None), (311, None), (1000, None), (1013, 1013)])
def test_apply_keeps_the_phase_of_fourier_terms(first, start, rng):
    y = two_seasons(1300) + rng.normal(0, 0.1, 1300)
    applied = k.auto_arima(y[:1000], season_length=(24, 168)).apply(y[first:1250], start=start)
    np.testing.assert_allclose(applied.forecast(50), two_seasons(1300)[1250:], atol=0.15)


def test_batches_take_shared_or_own_regressors():
    (a, X), (b, other_X) = demand(80), demand(80, 1)
    alone = [k.auto_arima(a, X=X).aicc, k.auto_arima(b, X=other_X).aicc]
    assert [model.aicc for model in k.auto_arima([a, b], X=[X, other_X])] == alone
    assert [model.aicc for model in k.auto_arima(np.array([a, b]), X=np.array([X, other_X]))] == alone
    with pytest.warns(k.SeriesWarning, match="series 1: X has 80 row"):
        assert k.auto_arima([a, b[:70]], X=X)[0].aicc == alone[0]


def test_named_regressors_are_matched_by_name():
    y, X = demand(100)
    frame = pd.DataFrame(X, columns=["heat", "holiday"])
    model = k.auto_arima(y, X=frame)
    np.testing.assert_array_equal(model.forecast(3, frame[["holiday", "heat"]][:3]), model.forecast(3, X[:3]))
    with pytest.raises(ValueError, match="was fitted on"):
        model.forecast(3, frame.rename(columns={"heat": "cold"})[:3])


@pytest.mark.parametrize("refit", [True, False])
def test_cross_validation_sees_only_the_past(refit):
    y, X = demand(150, gaps=0.05)
    result = k.cross_validate_arima(y, 4, X=X, windows=3, step=10, refit=refit, order=(1, 0, 0))
    assert result.cutoffs.tolist() == [126, 136, 146]
    seen = 146 if refit else 126
    model = k.fit_arima(y[:seen], (1, 0, 0), X=X[:seen]).apply(y[:146], X[:146])
    np.testing.assert_allclose(result.forecasts[-1], model.forecast(4, X[146:]))
    np.testing.assert_array_equal(result.actuals[0], y[126:130])


Y, REGRESSORS = demand(60)
HEAT = REGRESSORS[:, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: k.auto_arima(Y, X=REGRESSORS[1:]), "X has 59 row"),
        (lambda: k.auto_arima(pd.Series(Y), X=pd.DataFrame(REGRESSORS)[::-1]), "not aligned"),
        (lambda: k.auto_arima(Y, X=np.c_[REGRESSORS, REGRESSORS @ [0.1, 3]]), "collinear.*'x3'"),
        (lambda: k.auto_arima(Y, X=np.c_[HEAT, HEAT * 0]), "collinear.*'x2'"),
        (lambda: k.auto_arima(Y, X=np.eye(3)[np.arange(60) % 3]), "collinear with the mean.*allow_mean=False"),
        (lambda: k.auto_arima(Y.cumsum(), X=np.c_[HEAT, np.ones(60)]), "collinear with the mean"),
        (lambda: k.fit_arima(Y, (0, 1, 0), X=np.ones(60)), "collinear after differencing"),
        (lambda: k.fit_arima(Y, (0, 1, 0), X=np.arange(60) / 7, include_drift=True), "include_drift=False"),
        (lambda: k.auto_arima(np.r_[np.nan, Y[1:]], X=np.eye(60)[0]), "collinear"),
        (
            lambda: k.fit_arima(
                np.where(np.arange(60) == 31, np.nan, Y), (0, 0, 0), X=np.arange(60) % 3 == 1,
                seasonal_order=(0, 1, 0), season_length=3,
            ),
            "collinear after differencing",
        ),
        (lambda: k.auto_arima(Y, X=np.r_[HEAT[1:], np.nan]), r"X\[59, 0\] is nan"),
        (lambda: k.auto_arima(Y, X=["a"] * 60), "X must be an array of real numbers"),
        (lambda: k.auto_arima(Y[:3], X=REGRESSORS[:3]), "need at least 4"),
        (lambda: k.auto_arima([Y, Y], X=[HEAT] * 3), "regressors for 3 series"),
        (lambda: k.auto_arima([np.nan] * 9), "only gaps"),
        (lambda: k.auto_arima(Y, season_length=(7, 1.5)), "at least 2"),
        (lambda: k.fit_arima(Y, (0, 0, 0), seasonal_order=(1, 0, 0), season_length=(7, 30)), "one whole number"),
        (lambda: k.auto_arima(Y, X=HEAT).forecast(3), "X must give 3 row"),
        (lambda: k.auto_arima(Y, X=HEAT).forecast(3, HEAT[:4]), "X has 4 row"),
        (lambda: k.auto_arima(Y).forecast(3, HEAT[:3]), "was fitted on 0"),
        (lambda: k.fit_arima(Y, (0, 2, 0)).apply([1, 2]), "needs at least 3"),
        (lambda: k.cross_validate_arima(Y, 20, windows=3), "too few"),
    ],
)  # fmt: skip
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
