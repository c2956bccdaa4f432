"""Regression with ARMA errors: an orthonormal basis for the regressors, and generalised least squares on it."""

from typing import NamedTuple

import numpy as np

from synthmark.kernels._ext import arima as compiled
from synthmark.kernels.arima.differencing import Differenced, Differencing, interpolate
from synthmark.kernels.checks import Floats

WHITE_NOISE = (0, 0, 0, 0, 1)
# Of a column's largest value: what is left of it beside the earlier columns is then within 1,000 roundings of nothing.
_COLLINEAR = 1e-13
_HIDDEN_BY_GAPS = 1e-6  # the same for a unit vector, through a Gram matrix, which has half the digits


class CollinearError(ValueError):
    """A column adds nothing to those before it."""

    def __init__(self, column: int) -> None:
        super().__init__(column)
        self.column = column


class Estimate(NamedTuple):
    """Generalised least squares under given ARMA parameters."""

    coefficients: Floats  # of the regressors, and last of the constant
    inverse_root: Floats  # their covariance is sigma² times this times its transpose
    root_squares: float  # of the standardised residuals
    log_sum: float  # of the one-step variances


class Regression:
    """A series and its regressors, differenced. The filter gets an orthonormal basis, and the residuals on it.

    That keeps the normal equations well conditioned, whatever the regressors' units. The constant comes last,
    so the basis without it still spans the regressors.
    """

    def __init__(self, x: Floats, design: Floats, differencing: Differencing, constant: bool) -> None:
        plain = Differenced.of(x, differencing)
        filled = interpolate(design, plain.is_gap)
        largest = np.abs(filled).max(axis=0)
        self._units = np.where(largest > 0, largest, 1)
        columns = differencing.apply(filled / self._units)
        if constant:
            columns = np.column_stack([columns, np.ones(len(columns))])
            self._units = np.append(self._units, 1)
        self.regressors = design.shape[1]

        basis, self._triangle = np.linalg.qr(columns)
        _require_independent(np.abs(np.diag(self._triangle)) > _COLLINEAR * np.sqrt(len(columns)), columns.shape[1])
        self._start = basis.T @ plain.values
        self._start[self.regressors :] = 0  # the search may drop the constant, so it stays in the values
        self.differenced = plain._replace(values=plain.values - basis @ self._start, columns=basis)
        if plain.is_gap is not None and columns.shape[1]:
            self._require_known_rows_to_tell_apart()

    def _require_known_rows_to_tell_apart(self) -> None:
        gram = compiled.gram_matrix(self.differenced, WHITE_NOISE, np.zeros(0))[0][1:, 1:]
        ridge = _HIDDEN_BY_GAPS**2 / 10 * np.eye(len(gram))  # lets the factorisation finish
        _require_independent(np.diag(np.linalg.cholesky(gram + ridge)) > _HIDDEN_BY_GAPS * 10, len(gram))

    def estimate(self, orders: "compiled.Orders", partials: Floats, constant: bool) -> Estimate:
        """The best coefficients for these ARMA parameters."""
        used = self.regressors + constant
        if used == 0:
            *_, root_squares, log_sum, _ = compiled.innovations(
                self.differenced._replace(columns=None), orders, partials
            )
            return Estimate(np.zeros(0), np.zeros((0, 0)), root_squares, log_sum)
        gram, scale, log_sum = compiled.gram_matrix(self.differenced, orders, partials)
        if not np.isfinite(gram).all():
            raise np.linalg.LinAlgError("rounding broke the filter")
        inverse_root = np.linalg.inv(np.linalg.cholesky(gram[1 : used + 1, 1 : used + 1])).T
        step = scale * inverse_root @ (inverse_root.T @ gram[1 : used + 1, 0])

        # The Gram matrix would give the sum of squares as a difference, without its digits where the fit is close.
        assert self.differenced.columns is not None
        residuals = self.differenced.values - self.differenced.columns[:, :used] @ step
        root_squares = compiled.innovations(
            self.differenced._replace(values=residuals, columns=None), orders, partials
        )[3]
        to_columns = np.linalg.inv(self._triangle[:used, :used]) / self._units[:used, None]
        return Estimate(to_columns @ (self._start[:used] + step), to_columns @ inverse_root, root_squares, log_sum)


def _require_independent(is_new: np.ndarray, columns: int) -> None:
    if not is_new.all() or len(is_new) < columns:
        raise CollinearError(int(np.append(is_new, False).argmin()))


def ordinary_residuals(x: Floats, design: Floats) -> Floats:
    """What is left of x beside a constant and the regressors, with its gaps."""
    if design.shape[1] == 0:
        return x
    is_known = ~np.isnan(x)
    columns = design[is_known] - design[is_known].mean(axis=0)
    largest = np.abs(columns).max(axis=0)
    columns /= np.where(largest > 0, largest, 1)
    values = x[is_known] - x[is_known].mean()
    residuals = x.copy()
    residuals[is_known] = values - columns @ np.linalg.lstsq(columns, values)[0]
    return residuals
