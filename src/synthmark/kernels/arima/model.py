"""A fitted ARIMA model: its figures, forecasts and simulations."""

import math
from dataclasses import dataclass, field

import numpy as np

from synthmark.kernels import checks
from synthmark.kernels._ext.arima import innovations
from synthmark.kernels._ext.simulate import recurse
from synthmark.kernels.arima.simulation import simulate_arima
from synthmark.kernels.checks import Floats
from synthmark.runtime.locks import cached_property, importing
from synthmark.runtime.seeds import RandomState


def difference(x: Floats, times: int, lag: int = 1) -> Floats:
    for _ in range(times):
        x = x[lag:] - x[:-lag]
    return x


def _multiply(plain: Floats, seasonal: Floats, m: int) -> Floats:
    """The c of 1 + Σ c[i] Bⁱ⁺¹ = (1 + Σ plain[i] Bⁱ⁺¹)(1 + Σ seasonal[i] Bᵐ⁽ⁱ⁺¹⁾)."""
    spread = np.zeros(m * len(seasonal) + 1)
    spread[::m] = [1, *seasonal]
    return np.convolve([1, *plain], spread)[1:]


@dataclass(eq=False, repr=False)
class ArimaModel:
    """φ(B) Φ(Bᵐ) (w - constant) = θ(B) Θ(Bᵐ) ε, where w is the differenced series.

    Signs follow R and statsmodels: φ(B) = 1 - Σ ar[i] Bⁱ⁺¹ and θ(B) = 1 + Σ ma[i] Bⁱ⁺¹. `constant` is the mean
    of w: the series' mean, or its drift. `sigma` is ε's standard deviation, corrected for the number of
    coefficients as R's forecast and statsforecast do. An exact fit has `sigma` 0 and an infinite `loglik`.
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
    x: Floats
    _partials: Floats = field(repr=False)

    def __repr__(self) -> str:
        name = "ARIMA({},{},{})".format(*self.order)
        if any(self.seasonal_order):
            name += "({},{},{})[{}]".format(*self.seasonal_order, self.season_length)
        if self.has_constant:
            name += " with drift" if self.order[1] + self.seasonal_order[1] else " with mean"
        return f"<{name}: sigma2={self.sigma2:.6g}, aicc={self.aicc:.2f}>"

    @property
    def sigma2(self) -> float:
        return self.sigma * self.sigma

    @property
    def aic(self) -> float:
        return -2 * self.loglik + 2 * self._parameter_count

    @property
    def bic(self) -> float:
        return -2 * self.loglik + math.log(len(self.x) - len(self._integration)) * self._parameter_count

    @cached_property
    def residuals(self) -> Floats:
        """One-step forecast errors. The points that differencing uses up have none, and get 0."""
        return np.concatenate([np.zeros(len(self._integration)), self._filtered[0]])

    @cached_property
    def fitted(self) -> Floats:
        """One-step forecasts: `x - residuals`."""
        return self.x - self.residuals

    def forecast(self, h: int) -> Floats:
        """The expected next h values."""
        future = np.zeros(checks.whole(h, "h", 1))
        state = self._filtered[1][:h]
        future[: len(state)] = state
        recurse(future, self._full_ar, 0)
        known = len(self._integration)
        return self._integrate(self.x[len(self.x) - known :], future)[known:]

    def forecast_interval(self, h: int, level: float = 95) -> tuple[Floats, Floats]:
        """Lower and upper bounds for the next h values. `level` is in percent (95) or a share (0.95)."""
        with importing:
            from statistics import NormalDist

        if not 0 < checks.non_negative(level, "level") < 100:
            raise ValueError(f"level must lie between 0 and 100; got {level!r}")
        centre = self.forecast(h)
        response = np.concatenate([[1.0], self._full_ma, np.zeros(h)])[:h]
        recurse(response, self._full_ar, 0)
        recurse(response, self._integration, 0)
        z = NormalDist().inv_cdf(0.5 + (level if level < 1 else level / 100) / 2)
        half_width = z * self.sigma * np.sqrt(np.cumsum(response**2))
        return centre - half_width, centre + half_width

    def simulate(self, n: int, random_state: RandomState = None) -> Floats:
        """A new series of n points from this model. A differenced model starts where the real series did."""
        noise = simulate_arima(n, ar=self._full_ar, ma=self._full_ma, sigma=self.sigma, random_state=random_state)
        return self._integrate(self.x[: len(self._integration)], noise)[:n]

    def _integrate(self, start: Floats, deviations: Floats) -> Floats:
        path = np.concatenate([start, deviations + self.constant])
        recurse(path, self._integration, len(start))
        return path

    @property
    def _parameter_count(self) -> int:
        return len(self._partials) + self.has_constant + 1

    @cached_property
    def _full_ar(self) -> Floats:
        return -_multiply(-self.ar, -self.seasonal_ar, self.season_length)

    @cached_property
    def _full_ma(self) -> Floats:
        return _multiply(self.ma, self.seasonal_ma, self.season_length)

    @cached_property
    def _integration(self) -> Floats:
        """The weights on past values that undo the differencing."""
        product = np.zeros(0)
        for lag in [1] * self.order[1] + [self.season_length] * self.seasonal_order[1]:
            product = _multiply(product, -np.ones(1), lag)
        return -product

    @cached_property
    def _filtered(self) -> tuple[Floats, Floats]:
        (p, d, q), (P, D, Q), m = self.order, self.seasonal_order, self.season_length
        w = difference(difference(self.x, D, m), d) - self.constant
        return innovations(w, (p, q, P, Q, m), self._partials)
