"""The PVS-GEN paper's SVR baseline: a Gaussian kernel, gamma 0.1 and C 10,000."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVR

from synthmark.generators.classical.autoregressive import Autoregressive, Weights
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline

_MAX_ITERATIONS = 100_000  # at so high a C the solver crawls on noisy data, long after its fit has settled
_ITERATIONS_PER_SECOND = 100_000  # a low estimate; the solver has no clock


@dataclass(kw_only=True, eq=False)
class Svr(Autoregressive):
    """Its support vectors are real windows, so it cannot be saved."""

    name = "svr"
    holds_real_data = True

    gamma: float = 0.1
    C: float = 1e4
    lags: int = 8
    max_windows: int = 1000

    def _check_options(self) -> None:
        checks.non_negative(self.gamma, "gamma")
        checks.non_negative(self.C, "C")
        checks.whole(self.lags, "lags", 1)
        checks.whole(self.max_windows, "max_windows", 2)

    def _fit_predictor(self, windows: Floats, rng: np.random.Generator, deadline: Deadline) -> Weights:

        # It fits its training windows almost exactly, so the noise is measured on others.
        cut = max(min(len(windows) * 4 // 5, self.max_windows), 1)
        train, test = windows[:cut], windows[min(cut, len(windows) - 1) :][: self.max_windows]
        iterations = int(min(_MAX_ITERATIONS, max(deadline.remaining * _ITERATIONS_PER_SECOND, 500)))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = SVR(gamma=self.gamma, C=self.C, max_iter=iterations).fit(train[:, :-1], train[:, -1])
        errors = test[:, -1] - model.predict(test[:, :-1])
        return {
            "vectors": model.support_vectors_,
            "duals": model.dual_coef_[0],
            "offset": model.intercept_,
            "noise": np.sqrt(np.mean(errors**2, keepdims=True)),
        }

    def _predictor(self, weights: Weights, start: Floats) -> Callable[[Floats], Floats]:
        window = np.tile(start[:, None], self.lags)
        vectors = weights["vectors"]

        def predict(value: Floats) -> Floats:
            window[:, :-1], window[:, -1] = window[:, 1:], value
            distances = cdist(window, vectors, "sqeuclidean")
            return np.einsum("ij,j", np.exp(-self.gamma * distances), weights["duals"]) + weights["offset"]

        return predict
