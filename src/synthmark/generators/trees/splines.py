"""Sparse regression on hinges and products of the inputs, after Friedman's multivariate adaptive regression splines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats

Inputs = Callable[[int], np.ndarray]  # an input's column by its number, so that only those in use are worked out

_LEAST_F = 8.0  # F statistic for a term to enter: about what the best of a hundred useless terms reaches
_ROWS_PER_TERM = 10
_MOST_TERMS = 25
_EXPANDED_TERMS = 6  # so many of the best terms are tried with hinges, and in products
_KNOTS = (-1.3, -0.6, 0.0, 0.6, 1.3)  # in normal scores: near the 10th, 30th, 50th, 70th and 90th percentiles
# Ridge penalties, as shares of a term's variance. Without one, a fit leans on tiny differences between near twins,
# and magnifies the errors that those have in synthetic rows.
_LINE_RIDGE, _SPLINE_RIDGE = 1e-4, 1e-3
_EXACT = 1e-12  # a share of the variance that is only rounding error


class Shape(IntEnum):
    ONE = 0  # fills the second half of a term that is no product
    LINEAR = 1
    HINGE = 2  # how far the input is above the knot
    LEVEL = 3  # whether the input equals the knot


class Factor(NamedTuple):
    shape: Shape = Shape.ONE
    input: int = 0
    knot: float = 0.0


@dataclass
class Spline:
    """A weighted sum of terms, each the product of two factors."""

    terms: Floats  # (terms, 2, 3): the fields of each Factor
    weights: Floats
    intercept: float
    bounds: Floats  # of its predictions

    @classmethod
    def fit_line(cls, factors: Sequence[Factor], inputs: Inputs, y: Floats, row_weights: Floats) -> "Spline":
        """A sum of those of the factors that matter, best first."""
        return _select([(factor, Factor()) for factor in factors], inputs, y, row_weights, _LINE_RIDGE)

    @classmethod
    def fit(cls, factors: Sequence[Factor], inputs: Inputs, y: Floats, row_weights: Floats) -> "Spline":
        """As `fit_line`, with hinges and products of the best factors too. Inputs should be in normal scores."""
        terms = [(factor, Factor()) for factor in factors]
        line = _select(terms, inputs, y, row_weights, _SPLINE_RIDGE, _EXPANDED_TERMS)
        best = [Factor(Shape(int(shape)), int(number), knot) for shape, number, knot in line.terms[:, 0]]
        for factor in best:
            if factor.shape == Shape.LINEAR:
                terms += [(Factor(Shape.HINGE, factor.input, knot), Factor()) for knot in _KNOTS]
        terms += combinations(best, 2)
        spline = _select(terms, inputs, y, row_weights, _SPLINE_RIDGE)

        # A product can run wild on a new row. The bounds are rounded outwards, so that they are no real row's own.
        fitted = spline.predict(inputs, len(y))
        return replace(spline, bounds=np.array([np.floor(10 * fitted.min()), np.ceil(10 * fitted.max())]) / 10)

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


def _select(
    terms: Sequence[tuple[Factor, Factor]],
    inputs: Inputs,
    y: Floats,
    row_weights: Floats,
    ridge: float,
    most: int = _MOST_TERMS,
) -> Spline:
    """Weighted least squares by forward selection. Each chosen term adds a row to a Cholesky factor."""
    n = len(y)
    table = np.array([*(_evaluate(term, inputs) for term in terms), y], float)  # the target is its last row
    sizes = np.abs(table).max(axis=1)
    sizes[sizes == 0] = 1
    table /= sizes[:, None]  # or the squares of huge values would overflow
    shares = row_weights / row_weights.sum()
    means = table @ shares
    table -= means[:, None]
    table *= np.sqrt(shares)

    # What the chosen terms leave of each variance, and of each covariance with the target.
    variances = np.einsum("ij,ij->i", table, table)
    variances[:-1] = variances[:-1] * (1 + ridge) + _EXACT**2
    covariances = table[:-1] @ table[-1]
    negligible = _EXACT * variances[-1] + _EXACT**2

    cholesky = np.zeros((min(most, n // _ROWS_PER_TERM, len(terms)), len(table)))
    chosen: list[int] = []
    for step, row in enumerate(cholesky):
        gains = covariances**2 / variances[:-1]
        best = int(gains.argmax())
        if variances[-1] <= negligible or gains[best] * (n - step) <= _LEAST_F * variances[-1]:
            break
        length = np.sqrt(variances[best])
        row[:] = (table @ table[best] - cholesky[:step, best] @ cholesky[:step]) / length
        row[best] = length
        covariances -= row[-1] * row[:-1]
        variances -= row**2
        variances[best] = np.inf  # it is not chosen again
        chosen.append(best)

    cholesky = cholesky[: len(chosen)]
    weights = np.linalg.solve(np.triu(cholesky[:, chosen]), cholesky[:, -1])
    intercept = float(sizes[-1] * (means[-1] - means[chosen] @ weights))
    kept = np.array([terms[i] for i in chosen], float).reshape(-1, 2, len(Factor._fields))
    return Spline(kept, weights * sizes[-1] / sizes[chosen], intercept, np.array([-np.inf, np.inf]))
