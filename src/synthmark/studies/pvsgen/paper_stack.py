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

_STATIONARY = 0.9999  # statsforecast lets a lone term reach the unit circle


def _statsforecast_terms(x: Floats) -> Terms:
    with warnings.catch_warnings(action="ignore"):
        model = AutoARIMA().fit(x).model_
    p, q, *_, d, _ = model["arma"]  # as in R: p, q, P, Q, the period, d and D
    coefficients = model["coef"]
    ar = np.array([coefficients[f"ar{lag}"] for lag in range(1, p + 1)])
    ma = np.array([coefficients[f"ma{lag}"] for lag in range(1, q + 1)])
    if p == 1:
        ar = np.clip(ar, -_STATIONARY, _STATIONARY)
    constant = coefficients.get("intercept", coefficients.get("drift", 0.0))
    return Terms(ar, d, ma, float(np.sqrt(model["sigma2"])), constant)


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
