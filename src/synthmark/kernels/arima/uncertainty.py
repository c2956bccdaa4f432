"""Standard errors, from the observed information."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from synthmark.kernels._ext import arima as compiled
from synthmark.kernels.arima.regression import Regression
from synthmark.kernels.checks import Floats

_STEP = 1e-3  # of a partial autocorrelation's distance from ±1


def standard_errors(regression: Regression, orders: "compiled.Orders", partials: Floats, constant: bool) -> Floats:
    """Of the ARMA coefficients, the regressors' and the constant. NaN where the likelihood has no proper peak.

    The Hessian is taken of the concentrated likelihood, in the partial autocorrelations. The delta method carries it
    to all coefficients, and those of the regressors add their variance at fixed ARMA parameters.
    """
    n = regression.differenced.count

    def cost_and_coefficients(at: Floats) -> Floats:
        estimate = regression.estimate(orders, at, constant)
        cost = n * np.log(estimate.root_squares) + estimate.log_sum / 2
        return np.r_[cost, compiled.to_coefficients(orders, at), estimate.coefficients]

    best = regression.estimate(orders, partials, constant)
    fixed = np.r_[np.zeros(len(partials)), np.hypot.reduce(best.inverse_root, axis=1)] * best.root_squares / np.sqrt(n)
    if len(partials) == 0:
        return fixed
    try:
        hessian, jacobian = _derivatives(cost_and_coefficients, partials, _STEP * (1 - np.abs(partials)))
        carried = np.linalg.solve(np.linalg.cholesky(hessian), jacobian)
    except np.linalg.LinAlgError:
        return np.where(np.arange(len(fixed)) < len(partials), np.nan, fixed)
    return np.hypot(fixed, np.hypot.reduce(carried, axis=0))


def _derivatives(function: Callable[[Floats], Floats], at: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """By central differences, in units of the steps: the first output's Hessian, and the others' Jacobian."""
    moves = np.diag(steps)
    centre = function(at)[0]
    up = np.array([function(at + move) for move in moves])
    down = np.array([function(at - move) for move in moves])
    hessian = np.diag(up[:, 0] - 2 * centre + down[:, 0])
    for i, j in combinations(range(len(at)), 2):
        both = moves[i] + moves[j]
        along_both = function(at + both)[0] - 2 * centre + function(at - both)[0]
        hessian[i, j] = hessian[j, i] = (along_both - hessian[i, i] - hessian[j, j]) / 2
    return hessian, (up - down)[:, 1:] / 2
