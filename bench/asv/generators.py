import synthmark as sm

from .common import VERSION, error, log, table

# Fixed step counts: a time limit would make the work depend on the machine.
OPTIONS = {"lstm": {"epochs": 8}} | {name: {"epochs": 15} for name in ("tvae", "gan", "ctgan", "tinydiff", "tabddpm")}


class Methods:
    version = VERSION
    timeout = 240
    params = [[f"{method.name}, {kind}" for method in sm.methods() for kind in method.kinds]]

    def setup(self, case):
        self.name, kind = case.split(", ")
        self.real, self.holdout = ({"table": table, "series": log}[kind](3000, seed) for seed in (0, 1))
        self.model = self.fit()

    def fit(self):
        return sm.generator(self.name, random_state=0, **OPTIONS.get(self.name, {})).fit(self.real)

    def score(self, name):
        return sm.evaluate(self.real, self.model.sample(), self.holdout).scores.loc[name, "value"]

    def time_fit(self, case):
        self.fit()

    def time_sample(self, case):
        self.model.sample(30_000)

    def peakmem_fit_and_sample(self, case):
        self.model.sample(30_000)

    def track_detector_auc(self, case):
        return error(self.score("detector_auc"), 0.5)

    def track_shape_error(self, case):
        return error(self.score("shape_error"), 0.5)


class PvsGen:
    version = VERSION

    def setup(self):
        self.x = log(1000)["heat"].to_numpy()
        self.model = sm.generator("pvsgen", random_state=0).fit(self.x)

    def track_centred_por_error(self):
        return error(1 - sm.kernels.por(self.x, [self.model.sample() for _ in range(16)], center=True).mean(), 0.01)

    def track_numbers_per_point(self):
        return error(self.model.stored_per_point, 0.01)
