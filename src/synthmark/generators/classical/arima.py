"""The PVS-GEN paper's statistical baselines: one ARIMA model for the whole series, and its special case SES."""

from typing import NamedTuple

import numpy as np

from synthmark import kernels
from synthmark.generators.classical.columnwise import LEVEL_POINTS, PerRun
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import root_mean_square
from synthmark.runtime.deadline import Deadline
from synthmark.schema.rules.repair import fold

_SMOOTHING_RANGE = (0.01, 0.99)  # as in statsforecast


class Terms(NamedTuple):
    """An ARIMA process. `constant` is the mean of the differenced series."""

    ar: Floats
    d: int
    ma: Floats
    sigma: float
    constant: float = 0.0

    def simulate(self, n: int, paths: int, rng: np.random.Generator) -> Floats:
        """Without the constant."""
        return kernels.simulate_arima(
            n, ar=self.ar, ma=self.ma, d=self.d, sigma=self.sigma, paths=paths, random_state=rng
        )

    def to_numbers(self) -> list[float]:
        """The orders as one number's digits, sigma, and the coefficients. Without the constant."""
        return [100 * len(self.ar) + 10 * self.d + len(self.ma), self.sigma, *self.ar, *self.ma]

    @classmethod
    def from_numbers(cls, numbers: Floats) -> tuple["Terms", Floats]:
        """Also returns the numbers that follow."""
        p, d, q = map(int, f"{int(numbers[0]):03}")
        return cls(numbers[2 : 2 + p], d, numbers[2 + p : 2 + p + q], float(numbers[1])), numbers[2 + p + q :]


def auto_terms(x: Floats, hurry: bool = False) -> Terms:
    model = kernels.auto_arima(x, max_models=2 if hurry else None)
    return Terms(model.ar, model.order[1], model.ma, model.sigma, model.constant)


class Started(NamedTuple):
    """A process, and the level at which its paths start."""

    terms: Terms
    level: float


class Arima(PerRun[Started]):
    name = "arima"

    def _terms(self, x: Floats, deadline: Deadline) -> Terms:
        return auto_terms(x, deadline.expired)

    def _fit_one(self, x: Floats, column: int, rng: np.random.Generator, deadline: Deadline) -> Started:
        return Started(self._terms(x, deadline), float(x[0] + np.mean(x[:LEVEL_POINTS] - x[0])))

    def _draw_one(self, model: Started, column: int, n: int, rng: np.random.Generator) -> Floats:
        terms, steps = model.terms, max(n, LEVEL_POINTS)
        path = terms.simulate(steps, 1, rng)[0] + kernels.filter_arima(np.full(steps, terms.constant), d=terms.d)
        if terms.d == 0:
            return path[:n]
        path = (path + (model.level - path[:LEVEL_POINTS].mean()))[:n]
        described = self._schema.modelled[self._numeric[column]]
        return fold(path, described.low, described.high) if self.repair else path

    def _to_numbers(self, model: Started) -> Floats:
        return np.array([*model.terms.to_numbers(), model.terms.constant, model.level])

    def _from_numbers(self, numbers: Floats, column: int) -> Started:
        terms, (constant, level) = Terms.from_numbers(numbers)
        return Started(terms._replace(constant=constant), level)


class Ses(Arima):
    """Smoothing with weight alpha is ARIMA(0,1,1) with ma = alpha - 1."""

    name = "ses"

    def _smoothing_weight(self, x: Floats) -> float:
        return float(np.clip(1 + kernels.fit_arima(x, (0, 1, 1)).ma[0], *_SMOOTHING_RANGE))

    def _terms(self, x: Floats, deadline: Deadline) -> Terms:
        ma = np.array([(self._smoothing_weight(x) if len(x) > 2 else _SMOOTHING_RANGE[1]) - 1])
        errors = kernels.filter_arima(np.diff(x), ar=-ma) if len(x) > 1 else np.zeros(1)
        return Terms(np.zeros(0), 1, ma, root_mean_square(errors))
