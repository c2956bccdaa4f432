"""Rolling cross-validation of ARIMA forecasts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels.arima.fit import auto_arima, fit_arima
from synthmark.kernels.arima.inputs import Observations
from synthmark.kernels.arima.model import ArimaModel
from synthmark.kernels.checks import Floats
from synthmark.runtime.threads import parallel_map


class CrossValidation(NamedTuple):
    """A row for each window, the earliest first."""

    cutoffs: np.ndarray  # how many points the window's model had seen
    forecasts: Floats  # (windows, h)
    actuals: Floats  # (windows, h), with NaN in gaps


def cross_validate_arima(
    x: ArrayLike,
    h: int,
    *,
    X: ArrayLike | None = None,
    windows: int = 5,
    step: int | None = None,
    refit: bool = True,
    order: Sequence[int] | None = None,
    **options: Any,
) -> CrossValidation:
    """Forecasts the last stretches of a series, each from the points before it alone.

    Parameters
    ----------
    x : array_like of shape (n,)
        NaN is a gap.
    h : int
        The steps that each window forecasts. The last window ends with the series.
    X : array_like of shape (n, k), optional
        Regressors. Forecasts use their true values.
    windows : int
    step : int, optional
        The points between one cutoff and the next; h by default.
    refit : bool
        False fits only before the first window, and applies that model to the others.
    order : three ints, optional
        Fits these orders with `fit_arima`. By default `auto_arima` chooses them.
    **options
        For that function, such as `season_length`.

    Returns
    -------
    CrossValidation
        `cutoffs`, `forecasts` and `actuals`.

    Raises
    ------
    ValueError
        If the windows leave too few points to fit on, or as the fit does.

    Examples
    --------
    >>> result = k.cross_validate_arima(k.simulate_arima(200, ar=[0.8], random_state=0), 10, windows=3)
    >>> result.cutoffs
    array([170, 180, 190])
    >>> np.abs(result.forecasts - result.actuals).mean(axis=0).shape  # the error at each step ahead
    (10,)
    """
    data = Observations.read(x, X)
    h, windows = checks.whole(h, "h", 1), checks.whole(windows, "windows", 1)
    step = h if step is None else checks.whole(step, "step", 1)
    first = len(data.x) - h - step * (windows - 1)
    if first < 1:
        raise ValueError(f"x has {len(data.x):,} point(s), too few for {windows} window(s) of h={h} with step={step}")
    cutoffs = first + step * np.arange(windows)

    def fit(cutoff: int) -> ArimaModel:
        past, regressors = data.x[:cutoff], data.X[:cutoff]
        if order is None:
            return auto_arima(past, X=regressors, **options)
        return fit_arima(past, order, X=regressors, **options)

    fixed = None if refit else fit(first)

    def forecast(cutoff: int) -> Floats:
        model = fit(cutoff) if fixed is None else fixed.apply(data.x[:cutoff], data.X[:cutoff], start=0)
        ahead = data.X[cutoff : cutoff + h]
        lacks_regressors = np.isnan(ahead).any(axis=1)  # only in gaps, where there is nothing to score
        return np.where(lacks_regressors, np.nan, model.forecast(h, np.nan_to_num(ahead)))

    forecasts = np.array(parallel_map(forecast, cutoffs.tolist()))
    return CrossValidation(cutoffs, forecasts, data.x[cutoffs[:, None] + np.arange(h)])
