from typing import TypeAlias

from synthmark.kernels.checks import Floats

# p, q, P, Q, season length
Orders: TypeAlias = tuple[int, int, int, int, int]
# orders, partial autocorrelations, coefficients (AR, seasonal AR, MA, seasonal MA), constant, sigma, loglik, AICc
Fit: TypeAlias = tuple[Orders, Floats, Floats, float | None, float, float, float]

MAX_COEFFICIENTS: int

def fit(w: Floats, orders: Orders, constant: bool) -> Fit: ...
def search(w: Floats, limits: Orders, constant: bool, max_order: int, max_models: int, stepwise: bool) -> Fit: ...

# The one-step errors of a zero-mean series, and the filter's state after it.
def innovations(w: Floats, orders: Orders, partials: Floats) -> tuple[Floats, Floats]: ...

# Doubles in a vector on the chosen instruction set: 2, 4 or 8.
def vector_width() -> int: ...
