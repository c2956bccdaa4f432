"""ARIMA by exact maximum likelihood, with given orders or with Hyndman and Khandakar's search."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels._ext import arima as compiled
from synthmark.kernels.arima import fourier
from synthmark.kernels.arima.differencing import Differencing, count_differences, count_seasonal_differences, difference
from synthmark.kernels.arima.inputs import Observations, pair_up
from synthmark.kernels.arima.model import ArimaModel
from synthmark.kernels.arima.problem import Problem, explain
from synthmark.kernels.arima.regression import CollinearError, ordinary_residuals
from synthmark.kernels.batch import Batch, OneSeries, SeriesError, is_batch, map_series
from synthmark.kernels.checks import Floats

if TYPE_CHECKING:
    from concurrent.futures import Executor

MAX_LAG = 5000  # starting the filter takes time in the square of the longest lag
MAX_DIFFERENCES = 10
_FEW_POINTS = 10  # below this, AICc's correction for small samples can outweigh even a plain mean
_NO_LIMIT = 2**30  # fits a C int

Seasons: TypeAlias = float | Sequence[float]
Models: TypeAlias = list[ArimaModel | SeriesError]


class _SharedOptions(TypedDict, total=False):
    X: Any
    season_length: Seasons
    executor: "Executor | None"


class _FitOptions(_SharedOptions, total=False):
    seasonal_order: Sequence[int]
    include_mean: bool
    include_drift: bool


class _SearchOptions(_SharedOptions, total=False):
    d: int | None
    D: int | None
    max_p: int
    max_q: int
    max_P: int
    max_Q: int
    max_d: int
    max_D: int
    max_order: int | None
    max_models: int | None
    allow_mean: bool
    allow_drift: bool
    stepwise: bool


@overload
def fit_arima(x: OneSeries, order: Sequence[int], **options: Unpack[_FitOptions]) -> ArimaModel: ...
@overload
def fit_arima(x: Batch, order: Sequence[int], **options: Unpack[_FitOptions]) -> Models: ...  # type: ignore[overload-overlap]
@overload
def fit_arima(x: ArrayLike, order: Sequence[int], **options: Unpack[_FitOptions]) -> ArimaModel: ...
def fit_arima(
    x: Any,
    order: Sequence[int],
    *,
    X: Any = None,
    seasonal_order: Sequence[int] = (0, 0, 0),
    season_length: Seasons = 1,
    include_mean: bool = True,
    include_drift: bool = False,
    executor: "Executor | None" = None,
) -> ArimaModel | Models:
    """Fits an ARIMA model of given orders by exact maximum likelihood.

    Parameters
    ----------
    x : array_like of shape (n,), or a batch
        NaN is a gap. A batch is a list of series, or a 2-D array with one in each row.
    order, seasonal_order : three ints each
        (p, d, q) and (P, D, Q).
    X : array_like of shape (n, k), optional
        Regressors, whose errors the ARIMA process then describes. A batch takes one matrix for all its series, or a
        list with one for each.
    season_length : int, float or sequence of float
        A whole number is the lag of the seasonal terms. A fraction or a sequence, such as (48, 336), gives each
        season Fourier terms instead, as many as AICc favours.
    include_mean : bool
        Applies without differencing.
    include_drift : bool
        Needs exactly one difference.
    executor : concurrent.futures.Executor, optional
        Spreads a batch over other processes or machines.

    Returns
    -------
    ArimaModel or list
        Stationary and invertible. A batch gives a list, with a `SeriesError` in the place of a bad series.

    Raises
    ------
    ValueError
        If x is too short or not finite, X is collinear or not aligned with x, or an option is out of range.

    Examples
    --------
    >>> heat = np.sin(np.arange(400) / 9)
    >>> load = 3 * heat + k.simulate_arima(400, ar=[0.5], sigma=0.1, random_state=0)
    >>> load[100:110] = np.nan
    >>> k.fit_arima(load, (1, 0, 0), X=heat).beta.round(1)
    array([3.])
    """
    (p, d, q), (P, D, Q) = _order(order, "order"), _order(seasonal_order, "seasonal_order")
    m, periods = _seasons(season_length)
    if m == 1 and (P or D or Q):
        raise ValueError("seasonal_order needs a season_length that is one whole number, of at least 2")
    if include_drift and d + D != 1:
        raise ValueError(f"include_drift needs exactly one difference, but order and seasonal_order ask for {d + D}")
    orders = _within_limits((p, q, P, Q, m), "order and seasonal_order")
    differencing = Differencing(d, D, m)
    constant = include_drift if d + D else include_mean
    lags = p + q + P + Q

    def fit_one(values: Any, regressors: Any) -> ArimaModel:
        data = Observations.read(values, regressors)
        known = _count_known(data)
        slopes = len(data.names)
        needed = differencing.lost + max(lags + slopes + constant + (lags + slopes > 0), 1)
        if known < needed:
            raise ValueError(f"x has {known} point(s), and this order needs at least {needed}")
        terms, design = _choose_terms(data, *_candidate_terms(data, periods), differencing)
        try:
            problem = Problem(data, terms, design, differencing, constant)
        except CollinearError as error:
            raise explain(error, [*data.names, *map(str, terms)], differencing, "include") from None
        return problem.exact_fit(orders, drop_zero_constant=False) or problem.fit(orders, constant)

    return _fit_each(fit_one, x, X, executor)


@overload
def auto_arima(x: OneSeries, **options: Unpack[_SearchOptions]) -> ArimaModel: ...
@overload
def auto_arima(x: Batch, **options: Unpack[_SearchOptions]) -> Models: ...  # type: ignore[overload-overlap]
@overload
def auto_arima(x: ArrayLike, **options: Unpack[_SearchOptions]) -> ArimaModel: ...
def auto_arima(
    x: Any,
    *,
    X: Any = None,
    season_length: Seasons = 1,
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
) -> ArimaModel | Models:
    """Chooses an ARIMA model's differencing by tests and its orders by AICc, and fits it.

    Parameters
    ----------
    x : array_like of shape (n,), or a batch
        NaN is a gap. A batch is a list of series, or a 2-D array with one in each row.
    X : array_like of shape (n, k), optional
        Regressors, whose errors the ARIMA process then describes. A batch takes one matrix for all its series, or a
        list with one for each.
    season_length : int, float or sequence of float
        A whole number is the lag of the seasonal terms. A fraction or a sequence, such as (48, 336), gives each
        season Fourier terms instead, as many as AICc favours.
    d, D : int, optional
        The plain and the seasonal differences, in place of what the tests choose.
    max_p, max_q, max_P, max_Q, max_d, max_D : int
        The highest of each order.
    max_order : int, optional
        The highest p + q + P + Q.
    max_models : int, optional
        The most candidates to fit.
    allow_mean, allow_drift : bool
        Whether a model without differences may have a mean, and one with a single difference a drift.
    stepwise : bool
        False tries every order within the limits.
    executor : concurrent.futures.Executor, optional
        Spreads a batch over other processes or machines.

    Returns
    -------
    ArimaModel or list
        Stationary and invertible. A batch gives a list, with a `SeriesError` in the place of a bad series.

    Raises
    ------
    ValueError
        If x is too short or not finite, X is collinear or not aligned with x, or an option is out of range.

    Examples
    --------
    >>> k.auto_arima(k.simulate_arima(3000, ar=[0.6, -0.5], d=1, random_state=0) + np.arange(3000)).order
    (2, 1, 0)
    >>> hours = np.arange(1000)
    >>> load = np.sin(2 * np.pi * hours / 24) + k.simulate_arima(1000, sigma=0.1, random_state=0)
    >>> k.auto_arima(load, season_length=(24, 168)).forecast(48).shape
    (48,)
    """
    m, periods = _seasons(season_length)
    given_d = None if d is None else checks.whole(d, "d", 0, MAX_DIFFERENCES)
    given_D = None if D is None else checks.whole(D, "D", 0, MAX_DIFFERENCES if m > 1 else 0)
    max_p, max_q = checks.whole(max_p, "max_p"), checks.whole(max_q, "max_q")
    max_P, max_Q = checks.whole(max_P, "max_P") * (m > 1), checks.whole(max_Q, "max_Q") * (m > 1)
    max_d = checks.whole(max_d, "max_d", 0, MAX_DIFFERENCES)
    max_D = checks.whole(max_D, "max_D", 0, MAX_DIFFERENCES) * (m > 1)
    _within_limits((max_p, max_q, max_P, max_Q, m), "max_p, max_q, max_P and max_Q")
    most_terms = _NO_LIMIT if max_order is None else checks.whole(max_order, "max_order", 0, _NO_LIMIT)
    most_models = _NO_LIMIT if max_models is None else checks.whole(max_models, "max_models", 1, _NO_LIMIT)

    def test_differences(data: Observations, design: Floats) -> Differencing:
        """On what the regressors leave, as R's forecast does."""
        noise = ordinary_residuals(data.x, design)
        D = count_seasonal_differences(noise, m, max_D, data.rounding) if given_D is None else given_D
        d = count_differences(difference(noise, D, m), max_d, data.rounding) if given_d is None else given_d
        return Differencing(d, D, m)

    def pose(data: Observations, terms: tuple[fourier.Term, ...], design: Floats, wanted: Differencing) -> Problem:
        """Gives up a drift or a difference that the user did not ask for, where the regressors already cover it."""
        constant = allow_drift if wanted.lost else allow_mean
        try:
            try:
                return Problem(data, terms, design, wanted, constant)
            except CollinearError as error:
                if not wanted.lost or error.column < design.shape[1]:
                    raise
                return Problem(data, terms, design, wanted, False)
        except CollinearError as error:
            if wanted.D and given_D is None:
                return pose(data, terms, design, wanted._replace(D=wanted.D - 1))
            if wanted.d and given_d is None:
                return pose(data, terms, design, wanted._replace(d=wanted.d - 1))
            raise explain(error, [*data.names, *map(str, terms)], wanted, "allow") from None

    def fit_one(values: Any, regressors: Any) -> ArimaModel:
        data = Observations.read(values, regressors)
        n, slopes = _count_known(data), len(data.names)
        if n <= (given_d or 0) + m * (given_D or 0):
            raise ValueError(f"x has {n} point(s), too few for the differences in d and D")
        if slopes and n < slopes + 2:
            raise ValueError(f"x has {n} point(s), and {slopes} regressor(s) need at least {slopes + 2}")
        terms, design = _candidate_terms(data, periods)
        differencing = test_differences(data, design)
        problem = pose(data, *_choose_terms(data, terms, design, differencing), differencing)
        white_noise = (0, 0, 0, 0, m)
        if exact := problem.exact_fit(white_noise, drop_zero_constant=True):
            return exact
        if problem.constant and problem.differencing.d + problem.differencing.D > 1:
            # Only an exact parabola keeps a constant after two differences: with noise, that trend is unsafe.
            problem = Problem(data, problem.terms, problem.design, problem.differencing, False)

        longest, seasons = n // 3, n // 3 // m
        if max_P or max_Q:
            longest = min(longest, m - 1)  # lag m belongs to the seasonal part
        limits = (min(max_p, longest), min(max_q, longest), min(max_P, seasons), min(max_Q, seasons), m)
        best = problem.search(limits, most_terms, most_models, stepwise)
        may_lose_mean = n < _FEW_POINTS and problem.constant and not problem.differencing.lost
        if may_lose_mean and not best.has_constant and (np.nanmin(data.x) >= 0 or np.nanmax(data.x) <= 0):
            # Values that all lie on one side of zero do not have a mean of zero.
            return problem.fit(white_noise, True)
        return best

    return _fit_each(fit_one, x, X, executor)


def _fit_each(
    fit_one: Callable[[Any, Any], ArimaModel], x: Any, X: Any, executor: "Executor | None"
) -> ArimaModel | Models:
    if not is_batch(x):
        return fit_one(x, X)
    return map_series(lambda pair: fit_one(*pair), pair_up(x, X), executor, points=np.size(x[0]), stacklevel=4)


def _count_known(data: Observations) -> int:
    return len(data.x) - int(np.count_nonzero(np.isnan(data.x)))


def _candidate_terms(data: Observations, periods: tuple[float, ...]) -> tuple[tuple[fourier.Term, ...], Floats]:
    """The Fourier terms to choose from, and the matrix of X and those."""
    terms = fourier.candidates(data, periods) if periods else ()
    return terms, np.column_stack([data.X, fourier.evaluate(terms, 0, len(data.x))]) if terms else data.X


def _choose_terms(
    data: Observations, terms: tuple[fourier.Term, ...], design: Floats, differencing: Differencing
) -> tuple[tuple[fourier.Term, ...], Floats]:
    if not terms:
        return terms, design
    is_kept = fourier.choose(data, terms, design, differencing)
    kept = tuple(term for term, keep in zip(terms, is_kept, strict=True) if keep)
    return kept, design[:, np.r_[np.ones(len(data.names), bool), is_kept]]


def _seasons(season_length: Any) -> tuple[int, tuple[float, ...]]:
    """The lag of the seasonal terms, and the periods that get Fourier terms."""
    if isinstance(season_length, int | np.integer):
        return checks.whole(season_length, "season_length", 1, MAX_LAG), ()
    periods = checks.finite_floats(season_length, "season_length", (0, 1))
    if periods.ndim == 0 and float(periods).is_integer():
        return _seasons(int(periods))
    if periods.min() < 2:
        raise ValueError(f"each season_length must be at least 2; got {season_length!r}")
    return 1, tuple(np.unique(periods).tolist())


def _order(order: Any, name: str) -> tuple[int, int, int]:
    if not hasattr(order, "__len__") or len(order) != 3:
        raise ValueError(f"{name} must be three whole numbers; got {order!r}")
    return checks.whole(order[0], name), checks.whole(order[1], name, 0, MAX_DIFFERENCES), checks.whole(order[2], name)


def _within_limits(orders: "compiled.Orders", names: str) -> "compiled.Orders":
    p, q, P, Q, m = orders
    if p + q + P + Q > compiled.MAX_COEFFICIENTS:
        raise ValueError(f"{names} allow {p + q + P + Q} coefficients; the limit is {compiled.MAX_COEFFICIENTS}")
    if max(p + m * P, q + m * Q) > MAX_LAG:
        raise ValueError(f"{names} reach past the limit of {MAX_LAG} lags with season_length={m}")
    return orders
