import numpy as np
import pmdarima_rs
import pytest
import rustima
from statsforecast.models import AutoARIMA
from statsmodels.tsa.statespace.sarimax import SARIMAX

from bench.asv.common import demand
from synthmark import kernels as k

pytestmark = pytest.mark.filterwarnings("ignore")
CASES = {"365 days, 3 regressors": (365, 3, 7, 28), "26,280 hours, 2 regressors": (26_280, 2, 1, 168)}


@pytest.mark.parametrize(
    ("case", "who"),
    [("365 days, 3 regressors", who) for who in ("synthmark", "statsforecast", "pmdarima-rs", "rustima")]
    + [("26,280 hours, 2 regressors", who) for who in ("synthmark", "statsforecast")],
)
def test_auto_arima_with_regressors(race, case, who):
    """To keep the hourly case short, it has no seasonal lags, and statsforecast searches by its approximation."""
    n, regressors, m, h = CASES[case]
    series, columns = demand(n + h, regressors, season=7 if m == 7 else 24)
    y, X, ahead = series[:n], columns[:n], columns[n:]
    calls = {
        "synthmark": lambda: k.auto_arima(y, X=X, season_length=m).forecast(h, ahead),
        "statsforecast": lambda: AutoARIMA(season_length=m, approximation=n > 1000).fit(y, X).predict(h, ahead)["mean"],
        "pmdarima-rs": lambda: pmdarima_rs.auto_arima(y, X, m=m).predict(h, ahead),
        "rustima": lambda: rustima.auto_arima(y, X, s=m).result.forecast(h, exog=ahead).predicted_mean,
    }

    def as_good(ours, theirs):
        return np.abs(ours - series[n:]).mean() < 1.1 * np.abs(theirs - series[n:]).mean()

    race(f"auto_arima, {case}", who, calls, as_good, slow=who != "synthmark")


@pytest.mark.parametrize("who", ["synthmark", "statsmodels"])
def test_fit_arima_with_gaps(race, who):
    y, X = demand(1000, 2)
    y[5:][np.random.default_rng(0).random(995) < 0.1] = np.nan
    calls = {
        "synthmark": lambda: k.fit_arima(y, (2, 0, 1), X=X).loglik,
        "statsmodels": lambda: SARIMAX(y, np.c_[X, np.ones(1000)], (2, 0, 1)).fit(disp=0, cov_type="none").llf,
    }
    race("fit_arima, 1,000 points, 10% gaps", who, calls, lambda ours, theirs: abs(ours - theirs) < 0.05)
