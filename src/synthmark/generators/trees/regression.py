"""Where a number is expected to lie, and how closely, given its parents: a location-scale regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from synthmark.generators.marginal import Marginal
from synthmark.generators.trees.splines import Design, Factor, Inputs, Shape, Spline
from synthmark.kernels.checks import Floats

_LEAST_LEVEL_ROWS, _MOST_LEVELS = 10, 200  # for a category's level to get a term of its own
_CHANCE_F = 1.5  # a little over the mean F statistic of a useless term, which is 1
_LEAST_ERROR = 1e-4  # in normal scores; keeps the logarithm of an exact fit's errors finite
_SMALL_ERROR_SHARE = 0.2  # of the median error: smaller ones are luck, and must not pull the scale down
_OUTLIER_ERRORS = 3  # a row this many typical errors off has half the weight
_LARGEST_LOG = 700  # its exponential is still finite
_PARTS = ("sums", "products", "mean", "log_scale")


class Parents(NamedTuple):
    values: Inputs  # of a numeric parent, with no gaps
    scores: Sequence[np.ndarray]  # a number's normal scores, or a category's codes
    rows: int


class Prediction(NamedTuple):
    value: Floats
    mean: Floats  # of the normal score
    scale: Floats  # the typical distance of the normal score from that mean


@dataclass
class Regression:
    """Two lines predict the value itself. They and the parents then predict its normal score, and that one's error."""

    sums: Spline  # a line in the parents' values
    products: Spline  # a line in their logarithms
    mean: Spline
    log_scale: Spline

    @classmethod
    def fit(
        cls, x: Floats, marginal: Marginal, parents: Parents, unordered: Sequence[bool], evidence: float
    ) -> "Regression":
        """As a tree's split must, a term must gain `evidence` more deviance than chance would."""
        least_f = _CHANCE_F + evidence
        values = cache(parents.values)
        numeric = [i for i, is_category in enumerate(unordered) if not is_category]
        sums = _robust_line(numeric, values, x, least_f)
        positive = [i for i in numeric if x.min() > 0 and values(i).min() > 0]
        logarithms = np.log(x) if positive else np.zeros(len(x))
        products = _robust_line(positive, cache(_logarithms(values)), logarithms, least_f)

        inputs = _inputs(sums, products, marginal, parents)[1]
        factors = [Factor(Shape.LINEAR, i) for i in (*numeric, len(inputs) - 2, len(inputs) - 1)]
        factors += _common_levels(parents.scores, unordered)
        design = Design(factors, inputs.__getitem__, len(x), least_f, np.float32)

        # The second pass weighs each row by its precision, so a link that is tight in part of the range stays tight.
        scores, equal = marginal.normal_scores(x), np.ones(len(x))
        row_weights = equal
        for _ in range(2):
            mean = design.spline(scores, row_weights)
            expected = mean.predict(inputs.__getitem__, len(x))
            errors = np.abs(scores - expected)
            log_errors = np.log(errors + _SMALL_ERROR_SHARE * np.median(errors) + _LEAST_ERROR)

            # The scale may depend on the mean too.
            inputs.append(expected)
            design.add([(Factor(Shape.LINEAR, len(inputs) - 1), Factor())])
            log_scale = design.spline(log_errors, equal)
            scale = np.exp(log_scale.predict(inputs.__getitem__, len(x)))
            design.keep_first(len(factors))
            inputs.pop()
            row_weights = 1 / (scale**2 + (errors / _OUTLIER_ERRORS) ** 2)
        return cls(sums, products, mean, log_scale)

    def predict(self, marginal: Marginal, parents: Parents) -> Prediction:
        value, inputs = _inputs(self.sums, self.products, marginal, parents)
        mean = self.mean.predict(inputs.__getitem__, parents.rows)
        log_scale = self.log_scale.predict([*inputs, mean].__getitem__, parents.rows)
        return Prediction(value, mean, np.exp(log_scale))

    def to_state(self) -> dict[str, Any]:
        return {part: getattr(self, part).to_state() for part in _PARTS}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Regression":
        return cls(*(Spline(**state[part]) for part in _PARTS))


def _inputs(sums: Spline, products: Spline, marginal: Marginal, parents: Parents) -> tuple[Floats, list[np.ndarray]]:
    """The value that `sums` predicts; and the parents' scores, followed by the scores of both lines' predictions."""
    value = sums.predict(parents.values, parents.rows)
    logarithm = products.predict(_logarithms(parents.values), parents.rows)
    product = np.exp(np.minimum(logarithm, _LARGEST_LOG))
    return value, [*parents.scores, marginal.normal_scores(value), marginal.normal_scores(product)]


def _logarithms(values: Inputs) -> Inputs:
    # A parent that was positive in training may be given as zero when drawing.
    return lambda i: np.log(np.maximum(values(i), np.finfo(float).tiny))


def _robust_line(among: Sequence[int], inputs: Inputs, y: Floats, least_f: float) -> Spline:
    """Fitted again with less weight on outliers, so that it finds a relation that only most rows keep."""
    design = Design([Factor(Shape.LINEAR, i) for i in among], inputs, len(y), least_f, np.float64)
    line = design.line(y, np.ones(len(y)))
    errors = np.abs(y - line.predict(inputs, len(y)))
    if not errors.any():
        return line
    errors /= errors.max()
    typical = np.median(errors) + _LEAST_ERROR * errors.mean()
    return design.line(y, 1 / (typical**2 + (errors / _OUTLIER_ERRORS) ** 2))


def _common_levels(codes: Sequence[np.ndarray], unordered: Sequence[bool]) -> list[Factor]:
    levels = []
    for i in np.flatnonzero(unordered).tolist():
        counts = np.bincount(codes[i])
        for code in np.flatnonzero(counts >= _LEAST_LEVEL_ROWS).tolist():
            levels.append((counts[code], Factor(Shape.LEVEL, i, code)))
    return [factor for _, factor in sorted(levels, reverse=True)[:_MOST_LEVELS]]
