import numpy as np
import pmdarima_rs
import pytest
import ruptures
import ruptures_rs
from scipy import fft, signal
from statsforecast.models import ARIMA, AutoARIMA
from statsmodels.datasets import co2, sunspots

from bench.asv.common import arma_series, steps
from synthmark import kernels as k
from synthmark.generators.classical.pvsgen import PvsGen
from synthmark.studies.pvsgen.data import sensors
from synthmark.studies.pvsgen.paper_stack import PaperPvsGen
from synthmark.studies.pvsgen.trials import draw_slice

pytestmark = pytest.mark.filterwarnings("ignore")


def forecasts_agree(x):
    """Searches may settle on different orders, so one-step forecasts must agree to a part of a usual step."""
    return lambda ours, theirs: np.abs(np.subtract(ours, theirs)).mean() < 0.3 * np.diff(x).std()


@pytest.mark.parametrize("who", ["synthmark", "statsforecast", "pmdarima-rs"])
@pytest.mark.parametrize("case", ["250 points", "2,500 points", "sunspots", "CO2, season 12"])
def test_auto_arima(race, case, who):
    monthly = co2.load_pandas().data["co2"].resample("MS").mean().interpolate().to_numpy()[-150:]
    batch, m = {
        "250 points": ([arma_series(250, seed) for seed in range(4)], 1),
        "2,500 points": ([arma_series(2500, seed) for seed in range(2)], 1),
        "sunspots": ([sunspots.load_pandas().data["SUNACTIVITY"].to_numpy()], 1),
        "CO2, season 12": ([monthly], 12),
    }[case]
    calls = {  # one series at a time, so that no side gains from threads
        "synthmark": lambda: [k.auto_arima(x, season_length=m).forecast(1) for x in batch],
        "statsforecast": lambda: [AutoARIMA(season_length=m).fit(x).predict(1)["mean"] for x in batch],
        "pmdarima-rs": lambda: [pmdarima_rs.auto_arima(x, m=m, seasonal=m > 1).predict(1) for x in batch],
    }
    race(f"auto_arima, {len(batch)} x {case}", who, calls, forecasts_agree(batch[0]))


@pytest.mark.parametrize("who", ["synthmark", "statsforecast", "pmdarima-rs"])
def test_fit_arima(race, who):
    x = arma_series(1000)

    def ours():
        model = k.fit_arima(x, (2, 1, 1))
        return [*model.ar, *model.ma]

    calls = {
        "synthmark": ours,
        "statsforecast": lambda: list(ARIMA(order=(2, 1, 1)).fit(x).model_["coef"].values()),
        "pmdarima-rs": lambda: pmdarima_rs.ARIMA((2, 1, 1), with_intercept=False).fit(x).params()[:3],
    }
    race("fit_arima (2,1,1), 1,000 points", who, calls, lambda a, b: np.allclose(a, b, atol=0.005))


@pytest.mark.parametrize(
    ("n", "columns", "who"),
    [(10**4, 1, "ruptures")]
    + [(n, d, who) for n, d in [(10**4, 1), (10**6, 1), (10**5, 5)] for who in ("synthmark", "ruptures-rs")],
)
def test_binseg(race, n, columns, who):
    x = steps(n, columns)
    calls = {
        "synthmark": lambda: k.binseg(x, n_bkps=19),
        "ruptures": lambda: ruptures.Binseg(jump=1).fit(x).predict(19),
        "ruptures-rs": lambda: ruptures_rs.Binseg(jump=1).fit(x).predict(19),
    }
    race(f"binseg, {n:,} x {columns}", who, calls, lambda ours, theirs: ours == theirs)


@pytest.mark.parametrize("who", ["synthmark", "NumPy and lfilter"])
def test_simulate_arima(race, who):
    calls = {
        "synthmark": lambda: k.simulate_arima(10**7, ar=[0.5, -0.2], ma=[0.3], random_state=0),
        "NumPy and lfilter": lambda: signal.lfilter(
            [1, 0.3], [1, -0.5, 0.2], np.random.default_rng(0).standard_normal(10**7)
        ),
    }

    def covariances(x):
        return [np.mean(x[lag:] * x[: len(x) - lag]) for lag in range(3)]

    race("simulate_arima, 1e7", who, calls, lambda a, b: np.allclose(covariances(a), covariances(b), atol=0.01))


@pytest.mark.parametrize("who", ["synthmark", "scipy.fft"])
@pytest.mark.parametrize("shape", [(250,), (10_000, 250), (2**20,), (100_003,)], ids=str)
def test_por(race, shape, who):
    pair = np.random.default_rng(0).normal(size=(2, *shape))
    (a, b), weights = pair, np.where(2 * np.arange(shape[-1] // 2 + 1) % shape[-1], 2.0, 1.0)

    def with_scipy():  # both sides in one call, which lets it use its workers
        real, synthetic = np.abs(fft.rfft(pair, workers=k.get_threads() if pair.size > 10**4 else 1))
        power = real**2 @ weights
        return power / (power + (real - synthetic) ** 2 @ weights)

    calls = {"synthmark": lambda: k.por(a, b), "scipy.fft": with_scipy}
    race(
        f"por, {' x '.join(f'{size:,}' for size in shape)}",
        who,
        calls,
        np.allclose,
        loops=200 if shape == (250,) else 1,
    )


@pytest.mark.parametrize("who", ["synthmark", "numpy.interp"])
def test_resample(race, who):
    x = np.random.default_rng(0).normal(size=10**5)
    calls = {
        "synthmark": lambda: k.resample(x, 10**6),
        "numpy.interp": lambda: np.interp(np.linspace(0, len(x) - 1, 10**6), np.arange(len(x)), x),
    }
    race("resample, 1e5 to 1e6", who, calls, lambda a, b: np.allclose(a, b, atol=1e-8))


@pytest.mark.parametrize("who", ["synthmark", "statsforecast, ruptures"])
@pytest.mark.parametrize("n", [250, 1000])
def test_pvsgen_fit(race, n, who):
    x = draw_slice(sensors(None)[2], n, np.random.default_rng(0)).x
    calls = {
        "synthmark": lambda: PvsGen(random_state=0).fit(x),
        "statsforecast, ruptures": lambda: PaperPvsGen(random_state=0).fit(x),
    }

    def score(model):
        return k.por(x, [model.sample() for _ in range(32)], center=True).mean()

    race(f"fit pvsgen, {n:,} points", who, calls, lambda a, b: abs(score(a) - score(b)) < 0.05)
