"""A fitted ARIMA model: its figures, forecasts and simulations."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels._ext import arima as compiled
from synthmark.kernels._ext.simulate import recurse
from synthmark.kernels.arima import fourier, uncertainty
from synthmark.kernels.arima.differencing import Differenced, Differencing, interpolate
from synthmark.kernels.arima.inputs import Observations
from synthmark.kernels.arima.regression import Regression
from synthmark.kernels.arima.simulation import simulate_arima
from synthmark.kernels.checks import Floats
from synthmark.runtime.locks import cached_property, importing
from synthmark.runtime.seeds import RandomState

_SHARED_POINTS = 8  # a run this long that two series share is no coincidence


class _Filtered(NamedTuple):
    """The filter's pass over the regression's errors."""

    errors: Floats  # of each one-step forecast; in a gap, from the value that filled it
    variances: Floats  # of those, over sigma²; only where there are gaps
    state: Floats
    root_squares: float
    log_sum: float
    unsettled: int


def _multiply(plain: Floats, seasonal: Floats, m: int) -> Floats:
    """The c of 1 + Σ c[i] Bⁱ⁺¹ = (1 + Σ plain[i] Bⁱ⁺¹)(1 + Σ seasonal[i] Bᵐ⁽ⁱ⁺¹⁾)."""
    at_seasonal_lags = np.zeros(m * len(seasonal) + 1)
    at_seasonal_lags[::m] = [1, *seasonal]
    return np.convolve([1, *plain], at_seasonal_lags)[1:]


@dataclass(eq=False, repr=False)
class ArimaModel:
    """A regression with ARIMA errors, as `fit_arima` and `auto_arima` return it.

    φ(B) Φ(Bᵐ) (w - constant) = θ(B) Θ(Bᵐ) ε, where w is x less its regressors and Fourier terms, differenced.
    Signs follow R and statsmodels: φ(B) = 1 - Σ ar[i] Bⁱ⁺¹ and θ(B) = 1 + Σ ma[i] Bⁱ⁺¹.

    Attributes
    ----------
    order, seasonal_order, season_length
        (p, d, q), (P, D, Q) and m, which is 1 where Fourier terms carry the seasons.
    ar, ma, seasonal_ar, seasonal_ma, beta : ndarray
        The coefficients. `beta` has one for each column of X.
    constant, has_constant
        The mean of w: the intercept, or the drift.
    sigma : float
        ε's standard deviation, corrected for the number of coefficients as R's forecast and statsforecast do.
    loglik, aicc : float
        Of the differenced series. An exact fit has `sigma` 0 and an infinite `loglik`.

    Examples
    --------
    >>> model = k.fit_arima(k.simulate_arima(500, ar=[0.6], random_state=0), (1, 0, 0))
    >>> list(model.coefficients)
    ['ar1', 'mean']
    >>> model.forecast(3).shape
    (3,)
    """

    order: tuple[int, int, int]
    seasonal_order: tuple[int, int, int]
    season_length: int
    ar: Floats
    ma: Floats
    seasonal_ar: Floats
    seasonal_ma: Floats
    constant: float
    has_constant: bool
    sigma: float
    loglik: float
    aicc: float
    _data: Observations
    _partials: Floats
    _slopes: Floats  # of X's columns, then of the Fourier terms
    _terms: tuple[fourier.Term, ...] = ()
    _start: int = 0  # the first point's time, for the Fourier terms
    _fitted_model: "ArimaModel | None" = None  # after `apply`, the model that the estimates came from

    def __repr__(self) -> str:
        return f"<{self._title}: sigma2={self.sigma2:.6g}, aicc={self.aicc:.2f}>"

    @property
    def x(self) -> Floats:
        """The series, with NaN in its gaps."""
        return self._data.x

    @property
    def beta(self) -> Floats:
        return self._slopes[: len(self._data.names)]

    @property
    def harmonics(self) -> dict[float, int]:
        """The highest harmonic of each season that has Fourier terms."""
        return {term.period: term.harmonic for term in self._terms}

    @property
    def sigma2(self) -> float:
        return self.sigma * self.sigma

    @property
    def aic(self) -> float:
        return -2 * self.loglik + 2 * self._parameter_count

    @property
    def bic(self) -> float:
        return -2 * self.loglik + math.log(self._count) * self._parameter_count

    @property
    def coefficients(self) -> dict[str, float]:
        """Every estimate by its name: ar1, sar1, ma1, sma1, X's columns, Fourier terms, and mean or drift."""
        parts = {"ar": self.ar, "sar": self.seasonal_ar, "ma": self.ma, "sma": self.seasonal_ma}
        arma = [f"{name}{lag + 1}" for name, part in parts.items() for lag in range(len(part))]
        own = [*map(str, self._terms), *[self._constant_name] * self.has_constant]
        regressors = [f"X.{name}" if name in arma + own else name for name in self._data.names]
        values = np.concatenate([*parts.values(), self._slopes, [self.constant] * self.has_constant])
        return dict(zip(arma + regressors + own, values.tolist(), strict=True))

    @cached_property
    def standard_errors(self) -> dict[str, float]:
        """Of `coefficients`, from the observed information. NaN where the likelihood has no proper peak."""
        if self._fitted_model is not None:
            return self._fitted_model.standard_errors
        if self.sigma == 0:
            return dict.fromkeys(self.coefficients, 0.0)
        regression = Regression(self.x, self._design(self._data.X, 0), self._differencing, self.has_constant)
        errors = uncertainty.standard_errors(regression, self._orders, self._partials, self.has_constant)
        return dict(zip(self.coefficients, errors.tolist(), strict=True))

    def summary(self) -> str:
        """A table to print: each coefficient with its standard error, z score and two-sided p-value.

        Returns
        -------
        str
        """
        gaps = int(np.isnan(self.x).sum())
        width = max(map(len, self.coefficients), default=0)
        lines = [self._title, f"{len(self.x):,} points" + (f", of which {gaps:,} missing" if gaps else ""), ""]
        lines.append(f"{'':<{width}}{'estimate':>14}{'std. error':>14}{'z':>10}{'p':>8}")
        for name, estimate in self.coefficients.items():
            error = self.standard_errors[name]
            z = estimate / error if error else math.nan
            p_value = math.erfc(abs(z) / math.sqrt(2))
            lines.append(f"{name:<{width}}{estimate:>14.6g}{error:>14.4g}{z:>10.2f}{p_value:>8.3f}")
        criteria = f"AIC {self.aic:.2f}, AICc {self.aicc:.2f}, BIC {self.bic:.2f}"
        return "\n".join([*lines, "", f"sigma2 {self.sigma2:.6g}, log-likelihood {self.loglik:.2f}, {criteria}"])

    @cached_property
    def residuals(self) -> Floats:
        """One-step forecast errors: NaN in a gap, and 0 for the points that differencing uses up."""
        errors = np.where(np.isinf(self._filtered.variances), 0, self._filtered.errors)
        return np.where(np.isnan(self.x), np.nan, np.r_[np.zeros(self._differencing.lost), errors])

    @cached_property
    def fitted(self) -> Floats:
        """One-step forecasts: `x - residuals`, and in a gap the forecast from the points before it."""
        is_gap = np.isnan(self.x)
        if not is_gap.any():
            return self.x - self.residuals
        in_gaps = self._regression_part(self._data.X, 0) + self._predictions(self._noise, self._filtered)
        return np.where(is_gap, in_gaps, self.x - self.residuals)

    def forecast(self, h: int, X: ArrayLike | None = None) -> Floats:
        """The expected next h values.

        Parameters
        ----------
        h : int
        X : array_like of shape (h, k), optional
            The regressors at those steps, if the model has any. Named columns may come in any order.

        Returns
        -------
        ndarray of shape (h,)

        Raises
        ------
        ValueError
            If X is missing, or does not have h rows of the model's columns.
        """
        h = checks.whole(h, "h", 1)
        explained = self._regression_part(self._data.ahead(X, h, f"h={h}"), len(self.x))
        if np.isnan(self.x).any():
            return explained + self._filter_ahead(h)[0]
        future = np.zeros(h)
        state = self._filtered.state[:h]
        future[: len(state)] = state
        recurse(future, self._full_ar, 0)
        known = self._differencing.lost
        return explained + self._integrate(self._noise[len(self.x) - known :], future)[known:]

    def forecast_interval(self, h: int, level: float = 95, X: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """Bounds for the next h values. They leave out the error of the estimates, and take X as known.

        Parameters
        ----------
        h : int
        level : float
            In percent (95) or as a share (0.95).
        X : array_like of shape (h, k), optional
            As for `forecast`.

        Returns
        -------
        low, high : ndarray of shape (h,)

        Raises
        ------
        ValueError
            If `level` is out of range, or as `forecast` does.
        """
        with importing:
            from statistics import NormalDist

        if not 0 < checks.non_negative(level, "level") < 100:
            raise ValueError(f"level must lie between 0 and 100; got {level!r}")
        centre = self.forecast(h, X)
        if np.isnan(self.x).any():
            variances = self._filter_ahead(h)[1]
        else:
            response = np.concatenate([[1.0], self._full_ma, np.zeros(h)])[:h]
            recurse(response, self._full_ar, 0)
            recurse(response, self._integration, 0)
            variances = np.cumsum(response**2)
        z = NormalDist().inv_cdf(0.5 + (level if level < 1 else level / 100) / 2)
        half_width = z * self.sigma * np.sqrt(variances)
        return centre - half_width, centre + half_width

    def simulate(self, n: int, random_state: RandomState = None, *, X: ArrayLike | None = None) -> Floats:
        """A new series from this model. A differenced model starts where the real series did.

        Parameters
        ----------
        n : int
        random_state : int or Generator, optional
        X : array_like of shape (n, k), optional
            The regressors, if the model has any.

        Returns
        -------
        ndarray of shape (n,)
        """
        noise = simulate_arima(n, ar=self._full_ar, ma=self._full_ma, sigma=self.sigma, random_state=random_state)
        start = interpolate(self._noise, np.isnan(self._noise))[: self._differencing.lost]
        return self._regression_part(self._data.ahead(X, n, f"n={n}"), 0) + self._integrate(start, noise)[:n]

    def apply(self, x: ArrayLike, X: ArrayLike | None = None, *, start: int | None = None) -> "ArimaModel":
        """The same estimates on other data, without a refit. Forecasts then go on from the end of that data.

        Parameters
        ----------
        x : array_like of shape (n,)
            A whole series, such as the old one with new points added. NaN is a gap.
        X : array_like of shape (n, k), optional
            Its regressors, if the model has any.
        start : int, optional
            Only for Fourier terms: how many steps after this model's first point x begins. By default, where x's
            first values occur in this model's series; failing that, at its start or right after its end, whichever
            is likelier.

        Returns
        -------
        ArimaModel
            With the residuals and the likelihood of x.

        Raises
        ------
        ValueError
            If x is too short for the differences, or X does not match it and the model.
        """
        data = Observations.read(x, X, self._data)
        known = int(np.count_nonzero(~np.isnan(data.x)))
        if known <= self._differencing.lost:
            raise ValueError(f"x has {known} point(s), and this model needs at least {self._differencing.lost + 1}")
        starts = self._likely_starts(data.x) if start is None else [checks.whole(start, "start", -(2**53), 2**53)]
        return max((self._on(data, self._start + offset) for offset in starts), key=lambda model: model.loglik)

    def _likely_starts(self, x: Floats) -> list[int]:
        head = x[:_SHARED_POINTS]
        if not self._terms or len(self.x) < len(head):
            return [0]
        windows = np.lib.stride_tricks.sliding_window_view(self.x, len(head))
        matches = np.flatnonzero(((windows == head) | np.isnan(windows) & np.isnan(head)).all(axis=1))
        for offset in matches.tolist():
            shared = min(len(x), len(self.x) - offset)
            if np.array_equal(self.x[offset : offset + shared], x[:shared], equal_nan=True):
                return [offset]
        return [0, len(self.x)]

    def _on(self, data: Observations, start: int) -> "ArimaModel":
        origin = self._fitted_model or self
        model = replace(self, _data=data, _start=start, _fitted_model=origin)
        filtered, n, parameters = model._filtered, model._count, self._parameter_count
        require_settled(filtered.unsettled)
        if self.sigma == 0:
            model.loglik = math.inf if filtered.root_squares <= data.rounding * math.sqrt(n) else -math.inf
        else:
            sigma = origin._filtered.root_squares / math.sqrt(origin._count)  # the likeliest, without the correction
            ratio = filtered.root_squares / sigma
            model.loglik = -n * math.log(math.sqrt(2 * math.pi) * sigma) - (filtered.log_sum + ratio * ratio) / 2
        model.aicc = -2 * model.loglik + 2 * parameters * n / (n - parameters - 1) if n > parameters + 1 else math.inf
        return model

    def _design(self, X: Floats, first: int) -> Floats:
        return np.column_stack([X, fourier.evaluate(self._terms, self._start + first, len(X))])

    def _regression_part(self, X: Floats, first: int) -> Floats | float:
        return self._design(X, first) @ self._slopes if len(self._slopes) else 0.0

    def _integrate(self, start: Floats, deviations: Floats) -> Floats:
        path = np.concatenate([start, deviations + self.constant])
        recurse(path, self._integration, len(start))
        return path

    def _filter(self, noise: Floats) -> _Filtered:
        differenced = Differenced.of(noise, self._differencing)
        centred = differenced._replace(values=differenced.values - self.constant)
        return _Filtered(*compiled.innovations(centred, self._orders, self._partials))

    def _predictions(self, noise: Floats, filtered: _Filtered) -> Floats:
        """One-step forecasts of the regression's errors, or NaN where the earlier points do not settle them."""
        errors = np.where(np.isinf(filtered.variances), np.nan, filtered.errors)
        return interpolate(noise, np.isnan(noise)) - np.r_[np.full(self._differencing.lost, np.nan), errors]

    def _filter_ahead(self, h: int) -> tuple[Floats, Floats]:
        """Forecasts and their variances over sigma². The future is one more gap, so those before it count in both."""
        noise = np.r_[self._noise, np.full(h, np.nan)]
        filtered = self._filter(noise)
        return self._predictions(noise, filtered)[-h:], filtered.variances[-h:]

    @property
    def _title(self) -> str:
        name = "ARIMA({},{},{})".format(*self.order)
        if any(self.seasonal_order):
            name += "({},{},{})[{}]".format(*self.seasonal_order, self.season_length)
        extras = [self._constant_name] * self.has_constant
        if self._data.names:
            extras.append(f"{len(self._data.names)} regressor(s)")
        extras += [f"{highest} harmonic(s) of {period:g}" for period, highest in self.harmonics.items()]
        return f"{name} with {', '.join(extras)}" if extras else name

    @property
    def _constant_name(self) -> str:
        return "drift" if self._differencing.lost else "mean"

    @property
    def _orders(self) -> "compiled.Orders":
        (p, _, q), (P, _, Q) = self.order, self.seasonal_order
        return p, q, P, Q, self.season_length

    @property
    def _differencing(self) -> Differencing:
        return Differencing(self.order[1], self.seasonal_order[1], self.season_length)

    @property
    def _count(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.x))) - self._differencing.lost

    @property
    def _parameter_count(self) -> int:
        return len(self._partials) + len(self._slopes) + self.has_constant + 1

    @cached_property
    def _full_ar(self) -> Floats:
        return -_multiply(-self.ar, -self.seasonal_ar, self.season_length)

    @cached_property
    def _full_ma(self) -> Floats:
        return _multiply(self.ma, self.seasonal_ma, self.season_length)

    @cached_property
    def _integration(self) -> Floats:
        """The weights on past values that undo the differencing."""
        return -self._differencing.polynomial[1:]

    @cached_property
    def _noise(self) -> Floats:
        """The regression's errors, which follow the ARIMA process."""
        return self.x - self._regression_part(self._data.X, 0)

    @cached_property
    def _filtered(self) -> _Filtered:
        return self._filter(self._noise)


def require_settled(unsettled: int) -> None:
    if unsettled:
        raise ValueError(
            "x has too many gaps for these differences: a seasonal difference needs values in every part of the "
            "season; use D=0, or give the season as a tuple to model it by Fourier terms"
        )
