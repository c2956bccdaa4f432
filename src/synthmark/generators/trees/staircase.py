"""A dichotomy's first tree, which carries a regression's mean as eight steps along a line.

Trees that each need evidence of their own lose much of a smooth link, and in a small table most of it. The regression
has found that link in all the rows at once, so every dichotomy starts from it.
"""

from typing import NamedTuple

import numpy as np

from synthmark.kernels._ext.boosting import fit_staircase
from synthmark.kernels.checks import Floats

_LEAST_VARIANCE = 0.01  # of the normal scores about the mean; keeps the slope of the log-odds finite


class Location(NamedTuple):
    """By row: the normal score, and the regression's mean of it. Feature number `feature` is that mean, binned."""

    feature: int
    scores: Floats
    means: Floats
    variance: float

    @classmethod
    def of(cls, feature: int, scores: Floats, means: Floats) -> "Location | None":
        """None where the regression has found nothing."""
        if not np.ptp(means):
            return None
        return cls(feature, scores, means, max(float(np.var(scores - means)), _LEAST_VARIANCE))

    def staircase(self, codes: np.ndarray, rows: np.ndarray, yes: np.ndarray, bias: float) -> np.ndarray:
        """One TREE record, whose values add to `bias`. `codes` and `yes` are those of the `rows`."""
        return fit_staircase(codes, self.feature, yes, self.scores[rows], self.means[rows], self.variance, bias)
