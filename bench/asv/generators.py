from functools import cache

import numpy as np
import pandas as pd

import synthmark as sm

from .common import VERSION, error, log, table

# Fixed step counts: a time limit would make the work depend on the machine.
OPTIONS = {"lstm": {"epochs": 8}} | {name: {"epochs": 15} for name in ("tvae", "gan", "ctgan", "tinydiff", "tabddpm")}
OPTIONS |= {name: {"iterations": 150, "layers": 2} for name in ("timegan", "rtsgan")}
INPUTS = {"table": table, "series": log}


@cache
def sides(case):
    """Real data, and a holdout."""
    return [INPUTS[case.split(", ")[1]](3000, seed) for seed in (0, 1)]


def fit(case):
    name = case.split(", ")[0]
    return sm.generator(name, random_state=0, **OPTIONS.get(name, {})).fit(sides(case)[0])


fitted = cache(fit)  # asv runs `setup` again before every timed call


class Methods:
    version = VERSION
    timeout = 240
    repeat = (3, 10, 5.0)
    # Only our own models. `is_outside` would fail on the older commits that these benchmarks also run on.
    params = [[f"{m.name}, {k}" for m in sm.methods() if ".outside." not in m.home for k in m.kinds if k in INPUTS]]

    def setup(self, case):
        self.model = fitted(case)

    def score(self, case, name):
        real, holdout = sides(case)
        return sm.evaluate(real, self.model.sample(), holdout).scores.loc[name, "value"]

    def time_fit(self, case):
        fit(case)

    def time_sample(self, case):
        self.model.sample(10_000)

    def peakmem_fit_and_sample(self, case):
        self.model.sample(10_000)

    def track_detector_auc(self, case):
        return error(self.score(case, "detector_auc"), 0.5)

    def track_shape_error(self, case):
        return error(self.score(case, "shape_error"), 0.5)


class DrivingPreset:
    """The driving paper's networks, with its share of steps for each phase."""

    version = VERSION
    timeout = 400
    params = [["timegan", "rtsgan"]]
    number, repeat, rounds = 1, 3, 1

    def setup(self, name):
        rng = np.random.default_rng(0)
        self.real = sm.kernels.simulate_arima(2600, ar=[0.95], paths=4, random_state=0).T @ rng.normal(size=(4, 15))
        self.fit(name, 1)

    def fit(self, name, iterations, seed=0, **options):
        epochs = {"epochs": max(iterations // 5, 1)} if name == "rtsgan" else {}
        return sm.generator(name, "driving", iterations=iterations, random_state=seed, **epochs, **options).fit(
            self.real
        )

    def time_25_iterations(self, name):
        self.fit(name, 25)

    def time_25_iterations_in_float32(self, name):
        self.fit(name, 25, precision="float32")

    def track_shape_error(self, name):
        draws = [self.fit(name, 60, seed).sample_windows(500, 24).reshape(-1, 15) for seed in range(2)]
        return error(np.mean([sm.metrics.shape_error(self.real, draw, [False] * 15) for draw in draws]), 0.5)


class Scenarios:
    version = VERSION

    def setup(self):
        self.model = fitted("trees, table")

    def time_quotas(self):
        self.model.sample(30_000, scale={"job": {"job 3": 1.5}})


class PvsGen:
    version = VERSION

    def setup(self):
        self.x = log(1000)["heat"].to_numpy()
        self.model = sm.generator("pvsgen", random_state=0).fit(self.x)

    def track_centred_por_error(self):
        return error(1 - sm.kernels.por(self.x, [self.model.sample() for _ in range(16)], center=True).mean(), 0.01)

    def track_numbers_per_point(self):
        return error(self.model.stored_per_point, 0.01)


class Database:
    version = VERSION
    timeout = 240
    repeat = (3, 10, 5.0)

    def setup(self):
        if not hasattr(sm, "read_tables"):
            raise NotImplementedError("this commit has no databases")
        rng = np.random.default_rng(0)
        wealth = rng.random(2000)
        owners = np.repeat(np.arange(2000), rng.poisson(1 + 8 * wealth))
        amounts = (rng.gamma(2, 30, len(owners)) * (1 + wealth[owners])).round(2)
        self.tables = {
            "customers": pd.DataFrame({"customer_id": np.arange(2000), "income": (1e5 * wealth).round()}),
            "orders": pd.DataFrame({"customer_id": owners, "amount": amounts}),
        }

    def time_fit_and_sample(self):
        sm.generator("trees", random_state=0).fit(self.tables).sample()
