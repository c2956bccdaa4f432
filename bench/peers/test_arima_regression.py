import numpy as np
import pmdarima_rs
import pytest
import rustima
from statsforecast.models import AutoARIMA
from statsmodels.tsa.statespace.sarimax import SARIMAX

from bench.asv.common import demand
from synthmark import kernels as k

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("who", ["synthmark", "statsforecast", "pmdarima-rs", "rustima"])
def test_auto_arima_with_regressors(race, who):
    n, m, h = 365, 7, 28
    series, columns = demand(n + h, 3, season=m)
    y, X, ahead = series[:n], columns[:n], columns[n:]
    calls = {
        "synthmark": lambda: k.auto_arima(y, X=X, season_length=m).forecast(h, ahead),
        "statsforecast": lambda: AutoARIMA(season_length=m).fit(y, X).predict(h, ahead)["mean"],
        "pmdarima-rs": lambda: pmdarima_rs.auto_arima(y, X, m=m).predict(h, ahead),
        "rustima": lambda: rustima.auto_arima(y, X, s=m).result.forecast(h, exog=ahead).predicted_mean,
    }

    def as_good(ours, theirs):
        return np.abs(ours - series[n:]).mean() < 1.1 * np.abs(theirs - series[n:]).mean()

    race("auto_arima, 365 days, 3 regressors", who, calls, as_good, slow=who != "synthmark")


@pytest.mark.parametrize("who", ["synthmark", "pmdarima-rs"])
def test_fit_arima_on_three_years_of_hours(race, who):
    """With given orders, since a peer's search is too slow for a race. pmdarima-rs stops a little short of the peak."""
    series, columns = demand(26_280 + 24, 2)
    y, X, ahead = series[:-24], columns[:-24], columns[-24:]
    calls = {
        "synthmark": lambda: k.fit_arima(y, (2, 0, 1), X=X).forecast(24, ahead),
        "pmdarima-rs": lambda: pmdarima_rs.ARIMA((2, 0, 1)).fit(y, X).predict(24, ahead),
    }

    def agree(ours, theirs):
        return np.abs(ours - theirs).mean() < 0.1 * y.std()

    race("fit_arima, 26,280, 2 regressors", who, calls, agree, slow=who != "synthmark")


@pytest.mark.parametrize("who", ["synthmark", "statsmodels"])
def test_fit_arima_with_gaps(race, who):
    y, X = demand(1000, 2)
    y[5:][np.random.default_rng(0).random(995) < 0.1] = np.nan
    calls = {
        "synthmark": lambda: k.fit_arima(y, (2, 0, 1), X=X).loglik,
        "statsmodels": lambda: SARIMAX(y, np.c_[X, np.ones(1000)], (2, 0, 1)).fit(disp=0, cov_type="none").llf,
    }
    race("fit_arima, 1,000 points, 10% gaps", who, calls, lambda ours, theirs: abs(ours - theirs) < 0.05)
