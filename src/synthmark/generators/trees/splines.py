"""Sparse regression on hinges and products of the inputs, after Friedman's multivariate adaptive regression splines."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats

Inputs = Callable[[int], np.ndarray]  # an input's column by its number, so that only those in use are worked out

_ROWS_PER_TERM = 10
_MOST_TERMS = 40
_EXPANDED_TERMS = 6  # so many of the best terms are tried with hinges, and in products
_KNOTS = (-1.3, -0.6, 0.0, 0.6, 1.3)  # in normal scores: near the 10th, 30th, 50th, 70th and 90th percentiles
# Ridge penalties, as shares of a term's variance. Without one, a fit leans on tiny differences between near twins,
# and magnifies the errors that those have in synthetic rows.
_LINE_RIDGE, _SPLINE_RIDGE = 1e-4, 1e-3
_EXACT = 1e-12  # a share of the variance that is only rounding error
_ROUNDING_STEPS = 100  # a long sum is off by about so many of its type's smallest steps


class Shape(IntEnum):
    ONE = 0  # fills the second half of a term that is no product
    LINEAR = 1
    HINGE = 2  # how far the input is above the knot
    LEVEL = 3  # whether the input equals the knot


class Factor(NamedTuple):
    shape: Shape = Shape.ONE
    input: int = 0
    knot: float = 0.0


Term = tuple[Factor, Factor]


@dataclass
class Spline:
    """A weighted sum of terms, each the product of two factors."""

    terms: Floats  # (terms, 2, 3): the fields of each Factor
    weights: Floats
    intercept: float
    bounds: Floats  # of its predictions

    def predict(self, inputs: Inputs, n: int) -> Floats:
        total = np.full(n, self.intercept)
        for weight, term in zip(self.weights, self.terms.tolist(), strict=True):
            total += weight * _evaluate(term, inputs)
        return np.clip(total, *self.bounds)

    def to_state(self) -> dict[str, Any]:
        return stored(self, "terms weights intercept bounds")


def _evaluate(term: Sequence[Sequence[float]], inputs: Inputs) -> Floats:
    product: Any = 1.0
    for shape, number, knot in term:
        if shape == Shape.LINEAR:
            product = product * inputs(int(number))
        elif shape == Shape.HINGE:
            product = product * np.maximum(inputs(int(number)) - knot, 0)
        elif shape == Shape.LEVEL:
            product = product * (inputs(int(number)) == knot)
    return product


class Design:
    """The terms that splines choose from, worked out once on the training rows, each at a size of about one."""

    def __init__(
        self, factors: Sequence[Factor], inputs: Inputs, rows: int, least_f: float, dtype: type[np.floating]
    ) -> None:
        """A term enters a fit if its F statistic is over `least_f`.

        `dtype` must be float64 to find an exact sum. For normal scores float32 does, in half the time.
        """
        self._inputs, self._least_f = inputs, least_f
        self._terms: list[Term] = []
        room = len(factors) + _EXPANDED_TERMS * (len(_KNOTS) + _EXPANDED_TERMS) + 1
        self._table = np.empty((room, rows), dtype)
        self._centres, self._sizes = np.empty(room), np.empty(room)
        self.add([(factor, Factor()) for factor in factors])

    def add(self, terms: Iterable[Term]) -> None:
        for i, term in enumerate(terms, len(self._terms)):
            self._table[i], self._centres[i], self._sizes[i] = _standardised(_evaluate(term, self._inputs))
            self._terms.append(term)

    def keep_first(self, count: int) -> None:
        del self._terms[count:]

    def line(self, y: Floats, row_weights: Floats) -> Spline:
        """A sum of those of the terms that matter, best first."""
        return self._select(y, row_weights, _LINE_RIDGE, _MOST_TERMS)

    def spline(self, y: Floats, row_weights: Floats) -> Spline:
        """As `line`, with hinges and products of the best factors too. Inputs should be in normal scores."""
        plain = len(self._terms)
        line = self._select(y, row_weights, _SPLINE_RIDGE, _EXPANDED_TERMS)
        best = [Factor(Shape(int(shape)), int(number), knot) for shape, number, knot in line.terms[:, 0]]
        for factor in best:
            if factor.shape == Shape.LINEAR:
                self.add((Factor(Shape.HINGE, factor.input, knot), Factor()) for knot in _KNOTS)
        self.add(combinations(best, 2))
        spline = self._select(y, row_weights, _SPLINE_RIDGE, _MOST_TERMS)
        self.keep_first(plain)

        # A product can run wild on a new row. The bounds are rounded outwards, so that they are no real row's own.
        fitted = spline.predict(self._inputs, len(y))
        return replace(spline, bounds=np.array([np.floor(10 * fitted.min()), np.ceil(10 * fitted.max())]) / 10)

    def _select(self, y: Floats, row_weights: Floats, ridge: float, most: int) -> Spline:
        """Weighted least squares by forward selection. Each chosen term adds a row to a Cholesky factor."""
        n, count = len(y), len(self._terms)
        table = self._table[: count + 1]  # the target is its last row
        table[-1], y_centre, y_size = _standardised(y)
        shares = (row_weights / row_weights.sum()).astype(table.dtype)
        means = table @ shares

        def covariances_with(i: int) -> Floats:
            weighted = shares * (table[i] - means[i])
            return (table @ weighted - means * weighted.sum()).astype(float)

        # What the chosen terms leave of each variance, and of each covariance with the target.
        squares = np.einsum("ij,ij,j->i", table, table, shares).astype(float)
        rounding = _ROUNDING_STEPS * np.finfo(table.dtype).eps * squares + _EXACT**2
        variances = np.maximum(squares - means**2, 0)
        variances[:-1] = variances[:-1] * (1 + ridge) + rounding[:-1]
        covariances = covariances_with(count)[:-1]
        negligible = _EXACT * variances[-1] + rounding[-1]

        cholesky = np.zeros((min(most, n // _ROWS_PER_TERM, count), len(table)))
        chosen: list[int] = []
        for step, row in enumerate(cholesky):
            gains = covariances**2 / variances[:-1]
            best = int(gains.argmax())
            if variances[-1] <= negligible or gains[best] * (n - step) <= self._least_f * variances[-1]:
                break
            length = np.sqrt(variances[best])
            row[:] = (covariances_with(best) - cholesky[:step, best] @ cholesky[:step]) / length
            row[best] = length
            covariances -= row[-1] * row[:-1]
            variances -= row**2
            variances[best] = np.inf  # it is not chosen again
            chosen.append(best)

        cholesky = cholesky[: len(chosen)]
        slopes = y_size * np.linalg.solve(np.triu(cholesky[:, chosen]), cholesky[:, -1])
        weights = slopes / self._sizes[chosen]
        intercept = y_centre + y_size * float(means[-1]) - means[chosen] @ slopes - self._centres[chosen] @ weights
        kept = np.array([self._terms[i] for i in chosen], float).reshape(-1, 2, len(Factor._fields))
        return Spline(kept, weights, float(intercept), np.array([-np.inf, np.inf]))


def _standardised(x: Floats) -> tuple[Floats, float, float]:
    """Centred and within -1 to 1, or the squares of huge values would overflow. Then its centre and size."""
    centre = float(x.mean())
    size = float(max(x.max() - centre, centre - x.min())) or 1.0
    return (x - centre) * (1 / size), centre, size
