"""ARIMA by exact maximum likelihood, with given orders or with Hyndman and Khandakar's search."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels._ext import arima as compiled
from synthmark.kernels._ext.differencing import kpss, seasonal_strength
from synthmark.kernels.arima.model import ArimaModel, difference
from synthmark.kernels.batch import is_batch, map_series
from synthmark.kernels.checks import Floats

if TYPE_CHECKING:
    from concurrent.futures import Executor

KPSS_AT_5_PERCENT = 0.463
STRONG_SEASON = 0.64
MAX_LAG = 5000  # starting the filter takes time in the square of the longest lag
_FEW_POINTS = 10  # below this, AICc's correction for small samples can outweigh even a plain mean
_LARGEST_VALUE = 1e300  # leaves room for differences


def fit_arima(
    x: ArrayLike | Sequence[ArrayLike],
    order: Sequence[int],
    *,
    seasonal_order: Sequence[int] = (0, 0, 0),
    season_length: int = 1,
    include_mean: bool = True,
    include_drift: bool = False,
    executor: "Executor | None" = None,
) -> Any:
    """Fits ARIMA(p, d, q)(P, D, Q)[season_length], and returns a stationary, invertible `ArimaModel`.

    `include_mean` applies without differencing, and `include_drift` with exactly one difference.
    A list of series, or a 2-D array with one in each row, gives a list, with a `SeriesError` for a bad series.
    `executor` spreads such a list over other processes or machines.
    """
    (p, d, q), (P, D, Q) = _order(order, "order"), _order(seasonal_order, "seasonal_order")
    m = checks.whole(season_length, "season_length", 1, MAX_LAG)
    if m == 1 and (P or D or Q):
        raise ValueError("seasonal_order needs a season_length of at least 2")
    if include_drift and d + D != 1:
        raise ValueError(f"include_drift needs exactly one difference, but order and seasonal_order ask for {d + D}")
    orders = _within_limits((p, q, P, Q, m), "order and seasonal_order")
    constant = include_drift if d + D else include_mean
    needed = d + m * D + max(p + q + P + Q + constant + (p + q + P + Q > 0), 1)

    def fit_one(values: Any) -> ArimaModel:
        series, rounding = _series(values)
        if len(series) < needed:
            raise ValueError(f"x has {len(series)} point(s), and this order needs at least {needed}")
        w = difference(difference(series, D, m), d)
        if _is_flat(w, rounding) and (constant or abs(w[0]) <= rounding):
            return _model(series, d, D, _exact_fit(w, orders, constant))
        return _model(series, d, D, compiled.fit(w, orders, constant))

    return map_series(fit_one, x, executor) if is_batch(x) else fit_one(x)  # type: ignore[arg-type]


def auto_arima(
    x: ArrayLike | Sequence[ArrayLike],
    *,
    season_length: int = 1,
    d: int | None = None,
    D: int | None = None,
    max_p: int = 5,
    max_q: int = 5,
    max_P: int = 2,
    max_Q: int = 2,
    max_d: int = 2,
    max_D: int = 1,
    max_order: int | None = None,
    max_models: int | None = None,
    allow_mean: bool = True,
    allow_drift: bool = True,
    stepwise: bool = True,
    executor: "Executor | None" = None,
) -> Any:
    """Chooses the differencing by tests and the orders by AICc, and returns the `ArimaModel`.

    `d` and `D` override the tests. `max_order` caps p + q + P + Q, and `max_models` the candidates fitted.
    `stepwise=False` tries every order within the limits. Every candidate is scored by exact likelihood.
    A list of series, or a 2-D array with one in each row, gives a list, with a `SeriesError` for a bad series.
    `executor` spreads such a list over other processes or machines.
    """
    m = checks.whole(season_length, "season_length", 1, MAX_LAG)
    given_d = None if d is None else checks.whole(d, "d", 0, 10)
    given_D = None if D is None else checks.whole(D, "D", 0, 10 if m > 1 else 0)
    max_p, max_q = checks.whole(max_p, "max_p"), checks.whole(max_q, "max_q")
    max_P, max_Q = checks.whole(max_P, "max_P") * (m > 1), checks.whole(max_Q, "max_Q") * (m > 1)
    max_d, max_D = checks.whole(max_d, "max_d", 0, 10), checks.whole(max_D, "max_D", 0, 10) * (m > 1)
    _within_limits((max_p, max_q, max_P, max_Q, m), "max_p, max_q, max_P and max_Q")
    most_terms = compiled.MAX_COEFFICIENTS if max_order is None else checks.whole(max_order, "max_order", 0, 2**30)
    most_models = 2**30 if max_models is None else checks.whole(max_models, "max_models", 1, 2**30)

    def fit_one(values: Any) -> ArimaModel:
        series, rounding = _series(values)
        n = len(series)
        if n <= (given_d or 0) + m * (given_D or 0):
            raise ValueError(f"x has {n} point(s), too few for the differences in d and D")
        D = _seasonal_differences(series, m, max_D, rounding) if given_D is None else given_D
        w = difference(series, D, m)
        d = _differences(w, max_d, rounding) if given_d is None else given_d
        w = difference(w, d)
        allowed = allow_drift if d + D else allow_mean
        if _is_flat(w, rounding) and (allowed or abs(w[0]) <= rounding):
            return _model(series, d, D, _exact_fit(w, (0, 0, 0, 0, m), allowed and abs(w[0]) > rounding))
        longest, seasons = n // 3, n // 3 // m
        if max_P or max_Q:
            longest = min(longest, m - 1)  # lag m belongs to the seasonal part
        limits = (min(max_p, longest), min(max_q, longest), min(max_P, seasons), min(max_Q, seasons), m)
        best = _model(
            series, d, D, compiled.search(w, limits, allowed and d + D < 2, most_terms, most_models, stepwise)
        )
        has_one_sign = w.min() >= 0 or w.max() <= 0
        if n < _FEW_POINTS and d + D == 0 and allowed and has_one_sign and not best.has_constant:
            # Values that all lie on one side of zero do not have a mean of zero.
            return _model(series, d, D, compiled.fit(w, (0, 0, 0, 0, m), True))
        return best

    return map_series(fit_one, x, executor) if is_batch(x) else fit_one(x)  # type: ignore[arg-type]


def _order(order: Any, name: str) -> tuple[int, int, int]:
    if not hasattr(order, "__len__") or len(order) != 3:
        raise ValueError(f"{name} must be three whole numbers; got {order!r}")
    return checks.whole(order[0], name), checks.whole(order[1], name, 0, 10), checks.whole(order[2], name)


def _within_limits(orders: "compiled.Orders", names: str) -> "compiled.Orders":
    p, q, P, Q, m = orders
    if p + q + P + Q > compiled.MAX_COEFFICIENTS:
        raise ValueError(f"{names} allow {p + q + P + Q} coefficients; the limit is {compiled.MAX_COEFFICIENTS}")
    if max(p + m * P, q + m * Q) > MAX_LAG:
        raise ValueError(f"{names} reach past the limit of {MAX_LAG} lags with season_length={m}")
    return orders


def _series(values: ArrayLike) -> tuple[Floats, float]:
    """The model's own copy, and the size below which a difference is only the input's rounding error."""
    series = checks.floats(values, "x", (1,))
    largest = float(np.abs(series).max())
    if not largest <= _LARGEST_VALUE:
        checks.require_finite(series, "x")
        raise ValueError(f"x has values beyond ±{_LARGEST_VALUE:g}")
    return series.copy(), 8 * math.ulp(largest)


def _is_flat(w: Floats, rounding: float) -> bool:
    return bool(abs(w[-1] - w[0]) <= rounding and np.ptp(w) <= rounding)


def _seasonal_differences(x: Floats, m: int, most: int, rounding: float) -> int:
    for D in range(most):
        if len(x) <= 2 * m or _is_flat(x, rounding) or seasonal_strength(x, m) <= STRONG_SEASON:
            return D
        x = difference(x, 1, m)
    return most


def _differences(x: Floats, most: int, rounding: float) -> int:
    for d in range(most):
        if len(x) < 3 or _is_flat(x, rounding):
            return d
        steps = difference(x, 1)
        tested = x[d:]  # statsforecast drops a further point with each difference; this keeps its choices
        stationary = len(tested) < 3 or _is_flat(tested, rounding) or kpss(tested) <= KPSS_AT_5_PERCENT
        # KPSS has too little power to see an exact ramp of a few points.
        if stationary and not _is_flat(steps, rounding):
            return d
        x = steps
    return most


def _exact_fit(w: Floats, orders: "compiled.Orders", constant: bool) -> "compiled.Fit":
    zeros = np.zeros(sum(orders[:4]))
    return (orders, zeros, zeros, float(w[0] + np.mean(w - w[0])) if constant else None, 0.0, math.inf, -math.inf)


def _model(series: Floats, d: int, D: int, fit: "compiled.Fit") -> ArimaModel:
    (p, q, P, Q, m), partials, coefficients, constant, sigma, loglik, aicc = fit
    return ArimaModel(
        order=(p, d, q),
        seasonal_order=(P, D, Q),
        season_length=m,
        ar=coefficients[:p],
        seasonal_ar=coefficients[p : p + P],
        ma=coefficients[p + P : p + P + q],
        seasonal_ma=coefficients[p + P + q :],
        constant=constant or 0.0,
        has_constant=constant is not None,
        sigma=sigma,
        loglik=loglik,
        aicc=aicc,
        x=series,
        _partials=partials,
    )
