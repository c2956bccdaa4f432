"""The PVS-GEN paper's own stack: the same methods on statsforecast and ruptures, for timing against ours.

Simulation and PoR stay on our kernels, which favours this stack.
"""

import warnings

import numpy as np
import ruptures
from statsforecast.models import AutoARIMA, SimpleExponentialSmoothingOptimized

from synthmark.generators.classical.arima import Arima, Ses, Terms
from synthmark.generators.classical.pvsgen import PvsGen
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline


def _statsforecast_terms(x: Floats) -> Terms:
    with warnings.catch_warnings(action="ignore"):
        model = AutoARIMA().fit(x).model_
    (p, q, *_, d, _), coefficients = model["arma"], model["coef"]
    ar, ma = (
        np.array([coefficients[f"{part}{i + 1}"] for i in range(order)]) for part, order in (("ar", p), ("ma", q))
    )
    ar = np.clip(ar, -0.9999, 0.9999) if p == 1 else ar  # statsforecast lets a lone term reach the unit circle
    return Terms(
        ar, d, ma, float(np.sqrt(model["sigma2"])), coefficients.get("intercept", coefficients.get("drift", 0.0))
    )


class PaperPvsGen(PvsGen):
    def _parameterize(self, x: Floats, deadline: Deadline) -> Terms:
        return _statsforecast_terms(x)

    def _change_point(self, x: Floats) -> int:
        return ruptures.Binseg(min_size=self.min_length, jump=1).fit(x).predict(n_bkps=1)[0]


class PaperArima(Arima):
    def _terms(self, x: Floats, deadline: Deadline) -> Terms:
        return _statsforecast_terms(x)


class PaperSes(Ses):
    def _smoothing_weight(self, x: Floats) -> float:
        return float(SimpleExponentialSmoothingOptimized().fit(x).model_["alpha"])


GENERATORS = {"ses": PaperSes, "arima": PaperArima, "pvsgen": PaperPvsGen}
