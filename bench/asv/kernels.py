import numpy as np

from synthmark import kernels as k

from .common import VERSION, arma_series, calls, chain, demand, error, steps


class _Kernel:
    """Time and peak memory of `call`, which `setup` prepares."""

    version = VERSION

    def time_call(self, *params):
        self.call()

    def peakmem_call(self, *params):
        self.call()


class Por(_Kernel):
    params = [["1000 single pairs of 250", "10000 x 250", "1 x 1048576"]]

    def setup(self, shape):
        rows, n = int(shape.split()[0]), int(shape.split()[-1])
        a, b = np.random.default_rng(0).normal(size=(2, rows, n))
        self.call = (lambda: list(map(k.por, a, b))) if "single" in shape else (lambda: k.por(a, b))
        self.call()


class Resample(_Kernel):
    params = [[10**5, 10**7]]

    def setup(self, n):
        x = np.random.default_rng(0).normal(size=n // 3)
        self.call = lambda: k.resample(x, n)


class Binseg(_Kernel):
    params = [[10**4, 10**6], [1, 5]]

    def setup(self, n, columns):
        x = steps(n, columns)
        self.call = lambda: k.binseg_batch([x] * (10**6 // n), n_bkps=19)


class BinsegOnOff(_Kernel):
    params = [[10**5, 10**6]]

    def setup(self, n):
        x = np.arange(n) // 100 % 2.0
        self.call = lambda: k.binseg(x, pen=1)


class Pelt(_Kernel):
    params = [["l2", "normal", "linear", "poisson", "rbf"], ["given", "default"]]

    def setup(self, cost, penalty):
        x = np.abs(steps({"l2": 10**6, "rbf": 10**4}.get(cost, 10**5)))
        self.call = lambda: k.pelt(x, cost=cost, pen=40 if penalty == "given" else None)


class ArimaRegression(_Kernel):
    params = [["regressors", "gaps", "two seasons", "cross-validation"], [365, 8760]]

    def setup(self, work, n):
        y, X = demand(n, 3)
        with_gaps = np.where(np.arange(n) % 41 == 20, np.nan, y)
        self.call = {
            "regressors": lambda: k.auto_arima(y, X=X),
            "gaps": lambda: k.auto_arima(with_gaps, X=X),
            "two seasons": lambda: k.auto_arima(y, X=X, season_length=(24, 168)),
            "cross-validation": lambda: k.cross_validate_arima(y, 7, X=X),
        }[work]


class Arima(_Kernel):
    params = [["fit_arima", "auto_arima", "auto_arima, seasonal"], [250, 2500]]

    def setup(self, kernel, n):
        batch = [arma_series(n, seed) for seed in range(8)]
        seasons = [x + 9 * np.resize(np.sin(np.arange(12)), n) for x in batch]
        self.call = {
            "fit_arima": lambda: k.fit_arima(batch, (2, 1, 1)),
            "auto_arima": lambda: k.auto_arima(batch),
            "auto_arima, seasonal": lambda: k.auto_arima(seasons, season_length=12),
        }[kernel]


class Simulation(_Kernel):
    params = [["simulate_arima", "filter_arima"], [10**6, 10**7]]

    def setup(self, kernel, n):
        terms = {"ar": [0.5, -0.2], "ma": [0.3]}
        first, seed = (n, {"random_state": 0}) if kernel == "simulate_arima" else (np.ones(n), {})
        self.call = lambda: getattr(k, kernel)(first, **terms, **seed)


class Pairwise(_Kernel):
    params = [["knn", "prdc", "mmd", "silhouette", "dunn"], ["2000 x 10", "20000 x 7", "2600 x 360"]]

    def setup(self, kernel, shape):
        a, b = np.random.default_rng(0).normal(size=(2, *map(int, shape.split(" x "))))
        labels = np.arange(len(a)) % 4
        arguments = {"knn": (a, b, 5), "silhouette": (a, labels), "dunn": (a, labels)}.get(kernel, (a, b))
        self.call = lambda: getattr(k, kernel)(*arguments)


class Dispatch(_Kernel):
    params = [[5000, 500_000]]

    def setup(self, n):
        inputs = calls(n)
        self.call = lambda: k.dispatch(*inputs)
        k.dispatch(*calls(9))


class Markov(_Kernel):
    params = [["bin_states", "transition_matrix", "transition_power", "augment"], [10**6, 10**7]]

    def setup(self, kernel, n):
        rng, edges = np.random.default_rng(0), np.tile(np.linspace(0.05, 0.95, 19), (10, 1))
        arguments = {
            "bin_states": lambda: (rng.random(n), edges[0]),
            "transition_matrix": lambda: (chain(n), 20),
            "transition_power": lambda: (rng.dirichlet(np.ones(16), (n // 256, 16)), 50),
            "augment": lambda: (
                rng.random((100, 10)),
                edges,
                rng.dirichlet(np.ones(20), (10, 20)),
                rng.random((10, 20, 64)),
                n // 10,
            ),
        }[kernel]()
        self.call = lambda: getattr(k, kernel)(*arguments)
        self.call()  # Numba loads on first use


def track_arima_forecast_error():
    series = np.array([arma_series(260, seed) for seed in range(100)])
    forecasts = [model.forecast(10) for model in k.auto_arima(series[:, :250])]
    return error(np.abs(forecasts - series[:, 250:]).mean(), 0.01)


def track_binseg_misplacement():
    return error(np.abs(k.binseg(steps(10**4, 5), n_bkps=19) - np.arange(1, 21) * 500).mean(), 0.5)


def track_simulated_variance_error():
    return error(abs(k.simulate_arima(10**6, ar=[0.6], random_state=0).var() * (1 - 0.6**2) - 1), 0.01)


def timeraw_first_numba_call():
    return "from synthmark.kernels import transition_matrix; transition_matrix([0, 1], 2)"


def timeraw_import():
    return "import synthmark.kernels"
