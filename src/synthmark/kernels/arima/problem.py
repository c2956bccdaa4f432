"""One series, with its regressors and its differencing settled, from the compiled fits to an `ArimaModel`."""

import math

import numpy as np

from synthmark.kernels._ext import arima as compiled
from synthmark.kernels.arima.differencing import Differenced, Differencing, is_flat
from synthmark.kernels.arima.fourier import Term
from synthmark.kernels.arima.inputs import Observations
from synthmark.kernels.arima.model import ArimaModel, require_settled
from synthmark.kernels.arima.regression import WHITE_NOISE, CollinearError, Regression
from synthmark.kernels.checks import Floats

# Past these, the search runs on a stand-in series, and only the winner is fitted exactly.
_LONG_SERIES = 2000  # points; the regressors' coefficients then hardly depend on the orders
_COSTLY_GAPS = 2_000_000  # points, times lags, times gaps in the filter at once: a few milliseconds a pass
_FEW_GAPS = 0.1  # of the points; filling more would sway the choice


class Problem:
    """`design` holds X and then the Fourier terms. `constant` says whether a model may have one."""

    def __init__(
        self, data: Observations, terms: tuple[Term, ...], design: Floats, differencing: Differencing, constant: bool
    ) -> None:
        self.data, self.terms, self.design = data, terms, design
        self.differencing, self.constant = differencing, constant
        self.differenced = Differenced.of(data.x, differencing)
        if self.differenced.is_gap is not None:
            require_settled(compiled.innovations(self.differenced, WHITE_NOISE, np.zeros(0))[-1])
        self.regression = Regression(data.x, design, differencing, constant) if design.shape[1] else None
        if self.regression is not None:
            self.differenced = self.regression.differenced

    def exact_fit(self, orders: "compiled.Orders", drop_zero_constant: bool) -> ArimaModel | None:
        """The model without noise, if the constant and the regressors leave only rounding error."""
        w, rounding = self.differenced.values, self.data.rounding
        if self.regression is None and self.differenced.is_gap is None:
            if not (is_flat(w, rounding) and (self.constant or abs(w[0]) <= rounding)):
                return None
            level = float(w[0] + np.mean(w - w[0]))
        else:
            regression = self.regression or Regression(self.data.x, self.design, self.differencing, self.constant)
            estimate = regression.estimate(WHITE_NOISE, np.zeros(0), self.constant)
            if estimate.root_squares > rounding * math.sqrt(self.differenced.count):
                return None
            level = float(estimate.coefficients[-1]) if self.constant else 0.0
        has_constant = self.constant and not (drop_zero_constant and abs(level) <= rounding)
        return self.model((orders, np.zeros(sum(orders[:4])), level if has_constant else None, 0, math.inf, -math.inf))

    def fit(self, orders: "compiled.Orders", constant: bool, start: Floats | None = None) -> ArimaModel:
        differenced = self.differenced
        if differenced.columns is not None and self.constant and not constant:
            differenced = differenced._replace(columns=differenced.columns[:, :-1])
        return self.model(compiled.fit(differenced, orders, constant, start))

    def search(self, limits: "compiled.Orders", max_order: int, max_models: int, stepwise: bool) -> ArimaModel:
        stand_in = self._stand_in(limits)
        best = compiled.search(stand_in or self.differenced, limits, self.constant, max_order, max_models, stepwise)
        if stand_in is None:
            return self.model(best)
        orders, partials, constant, *_ = best
        return self.fit(orders, constant is not None, partials)

    def _stand_in(self, limits: "compiled.Orders") -> Differenced | None:
        """Where exact fits are costly: the errors of a pilot model's regression, with its forecasts in the gaps."""
        p, q, P, Q, m = limits
        n = len(self.differenced.values)
        gaps = n - self.differenced.count
        lags = max(p + m * P + self.differencing.lost, q + m * Q)
        fill = gaps <= _FEW_GAPS * n and n * lags * min(gaps, lags) > _COSTLY_GAPS
        if not (fill or (self.regression is not None and n >= _LONG_SERIES)):
            return None
        orders = (min(p, 2), min(q, 1), min(P, 1 - min(self.differencing.D, 1)), min(Q, 1), m)
        pilot = self.fit(orders, self.constant, np.zeros(sum(orders[:4])))
        noise = pilot._noise
        if fill:
            noise = np.where(np.isnan(noise), pilot._predictions(noise, pilot._filtered), noise)
            unsettled = np.flatnonzero(np.isnan(noise))  # the first gaps, which nothing forecasts
            if len(unsettled) and unsettled[-1] < n // 2:
                noise = noise[unsettled[-1] + 1 :]
        return Differenced.of(noise, self.differencing)

    def model(self, fit: "compiled.Fit") -> ArimaModel:
        orders, partials, constant, sigma, loglik, aicc = fit
        p, q, P, Q, m = orders
        slopes = np.zeros(0)
        if self.regression is not None:
            slopes = self.regression.estimate(orders, partials, constant is not None).coefficients
            if constant is not None:
                slopes, constant = slopes[:-1], float(slopes[-1])
        coefficients = compiled.to_coefficients(orders, partials)
        return ArimaModel(
            order=(p, self.differencing.d, q),
            seasonal_order=(P, self.differencing.D, Q),
            season_length=m,
            ar=coefficients[:p],
            seasonal_ar=coefficients[p : p + P],
            ma=coefficients[p + P : p + P + q],
            seasonal_ma=coefficients[p + P + q :],
            constant=constant or 0.0,
            has_constant=constant is not None,
            sigma=float(sigma),
            loglik=loglik,
            aicc=aicc,
            _data=self.data,
            _partials=partials,
            _slopes=slopes,
            _terms=self.terms,
        )


def explain(error: CollinearError, names: list[str], differencing: Differencing, option: str) -> ValueError:
    """The error for a user. `option` is the prefix of the keywords that switch the constant off."""
    after = f" after differencing (d={differencing.d}, D={differencing.D})" if differencing.lost else ""
    if error.column < len(names):
        cause = "is zero" if error.column == 0 else "is zero or a combination of the columns before it"
        return ValueError(f"X is collinear{after}: its column {names[error.column]!r} {cause}; drop that column")
    constant = "drift" if differencing.lost else "mean"
    return ValueError(
        f"X is collinear with the {constant}{after}: a column is constant, or several add up to a constant; "
        f"drop one, or pass {option}_{constant}=False"
    )
