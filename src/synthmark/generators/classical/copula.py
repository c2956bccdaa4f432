"""A Gaussian copula: correlated normal variables, each mapped onto its column's own distribution.

Categories and repeated values hide part of their normal variable, so their plain correlations are too weak. Each
pair's correlation is instead chosen so that the output has the real covariance (Cario and Nelson's NORTA).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from synthmark.generators.classical.quantile_table import QuantileTable
from synthmark.generators.marginal import Marginal
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema.schema import Dataset
from synthmark.schema.splits import at_most

_MOST_CELLS = 5_000_000  # that correlations are estimated from; more rows would change them by under 0.02
_HERMITE_TERMS = 24  # the first that is left out weighs under 0.01 of the whole at a correlation of 0.9
_BISECTIONS = 12  # which find a correlation to within 0.0005


class _Variable(NamedTuple):
    """A normal variable that is seen only by the interval that it falls in."""

    intervals: np.ndarray  # of each row; -1 where it is not seen
    ends: Floats  # the quantile at which each interval ends

    @property
    def means(self) -> Floats:
        """The variable's mean within each interval."""
        densities = np.r_[0, _normal_density(ndtri(self.ends[:-1])), 0]
        return -np.diff(densities) / np.diff(self.ends, prepend=0)

    @property
    def scores(self) -> Floats:
        """Each row's expected value of the variable."""
        return np.r_[self.means, 0][self.intervals]

    def hermite_coefficients(self) -> Floats:
        """Of the step function from the variable to its score, in orthonormal Hermite polynomials from degree 1."""
        thresholds = ndtri(self.ends[:-1])
        weights = np.diff(self.means) * _normal_density(thresholds)
        coefficients = np.empty(_HERMITE_TERMS)
        previous, polynomial = np.zeros_like(thresholds), np.ones_like(thresholds)
        for k in range(_HERMITE_TERMS):
            coefficients[k] = weights @ polynomial / np.sqrt(k + 1)
            previous, polynomial = polynomial, (thresholds * polynomial - np.sqrt(k) * previous) / np.sqrt(k + 1)
        return coefficients


@dataclass(kw_only=True, eq=False)
class Copula(QuantileTable):
    """A Gaussian copula. It keeps each column's distribution, and links that only rise or only fall.

    Whether a number is missing is a variable of its own. It has no options but those of every method.

    Examples
    --------
    >>> import numpy as np, synthmark as sm
    >>> real = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 2000)
    >>> fake = sm.generator("copula", random_state=0).fit(real).sample()
    >>> float(np.corrcoef(fake.T)[0, 1].round(1))
    0.8
    """

    name = "copula"

    def _join(
        self,
        pieces: list[np.ndarray],
        categorical: list[bool],
        data: Dataset,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        rows = at_most(len(data.values), _MOST_CELLS // len(pieces), rng)
        variables = [_Variable(own[rows], m.ends) for own, m in zip(pieces, self._marginals, strict=True)]
        for j in self._with_gaps():
            intervals, missing = variables[j].intervals, self._marginals[j].missing
            variables[j] = _Variable(intervals - 1, (self._marginals[j].ends[1:] - missing) / (1 - missing))
            variables.append(_Variable(np.minimum(intervals, 1), np.array([missing, 1.0])))
        scores = np.column_stack([variable.scores for variable in variables])
        for j in np.flatnonzero(categorical).tolist():
            if deadline.expired:
                break
            self._marginals[j], variables[j] = _with_levels_ordered(self._marginals[j], variables[j], scores, j)
            scores[:, j] = variables[j].scores
        self._factor = _factor_of(_matching_correlations(variables, scores))

    def _with_gaps(self) -> list[int]:
        """The columns, other than categories, in which some values are missing."""
        columns = zip(self._marginals, self._times.fields, strict=True)
        return [j for j, (marginal, field) in enumerate(columns) if not field.unordered and 0 < marginal.missing < 1]

    def _draw_quantiles(self, rows: int, rng: np.random.Generator) -> Floats:
        quantiles = rng.standard_normal((rows, len(self._factor))) @ self._factor.T
        ndtr(quantiles, out=quantiles)
        width = len(self._marginals)
        for indicator, j in enumerate(self._with_gaps(), width):
            missing = self._marginals[j].missing
            is_present = quantiles[:, indicator] >= missing
            quantiles[:, j] = np.where(is_present, missing + (1 - missing) * quantiles[:, j], 0)
        return quantiles[:, :width]

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"factor": self._factor}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._factor = state["factor"]


def _normal_density(z: Floats) -> Floats:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _with_levels_ordered(
    marginal: Marginal, variable: _Variable, scores: Floats, column: int
) -> tuple[Marginal, _Variable]:
    """A category's levels, in their order along the direction in which they differ most in the other columns."""
    shares = np.diff(variable.ends, prepend=0)
    if len(shares) <= 2 or scores.shape[1] == 1:
        return marginal, variable
    others = (x for j, x in enumerate(scores.T) if j != column)
    sums = np.column_stack([np.bincount(variable.intervals, x, len(shares)) for x in others])
    weights = np.sqrt(shares)
    leading = np.linalg.svd(sums / weights[:, None], full_matrices=False)[0][:, 0]
    order = np.argsort(leading / weights, kind="stable")
    ordered = Marginal.of_categories(marginal.lows[order], shares[order])
    return ordered, _Variable(np.argsort(order)[variable.intervals], ordered.ends)


def _matching_correlations(variables: list[_Variable], scores: Floats) -> Floats:
    """The normal variables' correlations under which their scores have the covariances that were seen.

    By Mehler's formula, that covariance is a power series in the correlation. It only rises, so bisection inverts it.
    """
    seen = np.column_stack([variable.intervals >= 0 for variable in variables]).astype(float)
    pairs = np.maximum(seen.T @ seen, 1)
    means = scores.T @ seen / pairs  # entry (i, j) is the mean of i, over the rows that have j too
    covariances = scores.T @ scores / pairs - means * means.T
    coefficients = np.array([variable.hermite_coefficients() for variable in variables])
    correlations = np.zeros_like(covariances)
    for halving in range(1, _BISECTIONS + 1):
        implied = np.zeros_like(covariances)
        for term in coefficients.T[::-1]:  # Horner's rule
            implied += np.outer(term, term)
            implied *= correlations
        correlations += np.sign(covariances - implied) / 2**halving
    np.fill_diagonal(correlations, 1)
    return correlations


def _factor_of(correlations: Floats) -> Floats:
    """F with rows of length 1, such that F F' is near the correlations. Found pair by pair, they may be impossible."""
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    # The symmetric root, since it does not depend on the signs that the eigenvectors happen to get.
    factor = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)) @ eigenvectors.T
    return factor / np.linalg.norm(factor, axis=1, keepdims=True)
