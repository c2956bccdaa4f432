from typing import Any, TypeAlias

from synthmark.kernels.checks import Floats

# p, q, P, Q, season length
Orders: TypeAlias = tuple[int, int, int, int, int]
# orders, partial autocorrelations, constant, sigma, loglik, AICc
Fit: TypeAlias = tuple[Orders, Floats, float | None, float, float, float]
# An `arima.differencing.Differenced`. Where a model has regressors and a constant, that is the last column.
Differenced: TypeAlias = Any

MAX_COEFFICIENTS: int
MAX_REGRESSORS: int

# `start` holds partial autocorrelations near the optimum. Without it, several starts are tried.
def fit(differenced: Differenced, orders: Orders, constant: bool, start: Floats | None = None) -> Fit: ...
def search(
    differenced: Differenced, limits: Orders, constant: bool, max_order: int, max_models: int, stepwise: bool
) -> Fit: ...

# For a zero-mean series: the one-step errors; with gaps, their variances over the innovations'; the last state; the
# root of the standardised errors' sum of squares; the sum of the variances' logs; and the gaps left unsettled.
def innovations(
    differenced: Differenced, orders: Orders, partials: Floats
) -> tuple[Floats, Floats, Floats, float, float, int]: ...

# The Gram matrix of the standardised errors of values / scale and of the columns; that scale; and the sum of logs.
def gram_matrix(differenced: Differenced, orders: Orders, partials: Floats) -> tuple[Floats, float, float]: ...

# The AR, seasonal AR, MA and seasonal MA coefficients that partial autocorrelations stand for.
def to_coefficients(orders: Orders, partials: Floats) -> Floats: ...

# Doubles in a vector on the chosen instruction set: 2, 4 or 8.
def vector_width() -> int: ...
