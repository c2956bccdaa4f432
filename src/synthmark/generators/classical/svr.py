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

# Errors within so many typical steps cost nothing. The paper gives no width. scikit-learn's tenth of a standard
# deviation is dozens of steps of a smooth series, and within one step the solver chases the noise of a rough one.
_TUBE = 2.0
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
        """At so high a C it fits noise with every lag that it gets, so lags are doubled only while that helps."""
        best = self._fit_lags(windows[:, -2:], deadline.share(2))
        for lags in np.unique(np.minimum(2 ** np.arange(1, int(self.lags).bit_length() + 1), self.lags)):
            longer = self._fit_lags(windows[:, -1 - lags :], deadline.share(2))
            if longer["noise"] >= best["noise"]:
                break
            best = longer
        return best

    def _fit_lags(self, windows: Floats, deadline: Deadline) -> Weights:
        # It fits its training windows almost exactly, so the noise is measured on others.
        cut = max(min(len(windows) * 4 // 5, self.max_windows), 1)
        train, test = windows[:cut], windows[min(cut, len(windows) - 1) :][: self.max_windows]
        iterations = int(min(_MAX_ITERATIONS, max(deadline.remaining * _ITERATIONS_PER_SECOND, 500)))
        typical_step = np.std(windows[:, -1] - windows[:, -2]) or 1.0
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = SVR(gamma=self.gamma, C=self.C, epsilon=_TUBE * typical_step, max_iter=iterations)
            model.fit(train[:, :-1], train[:, -1])
        errors = test[:, -1] - model.predict(test[:, :-1])
        return {
            "vectors": model.support_vectors_,
            "duals": model.dual_coef_[0],
            "offset": model.intercept_,
            "noise": np.sqrt(np.mean(errors**2, keepdims=True)),
        }

    def _predictor(self, weights: Weights, start: Floats) -> Callable[[Floats], Floats]:
        vectors = weights["vectors"]
        window = np.tile(start[:, None], vectors.shape[1])

        def predict(value: Floats) -> Floats:
            window[:, :-1], window[:, -1] = window[:, 1:], value
            distances = cdist(window, vectors, "sqeuclidean")
            return np.einsum("ij,j", np.exp(-self.gamma * distances), weights["duals"]) + weights["offset"]

        return predict
