"""Means with standard errors that hold where neighbouring rows, or one subject's rows, are not independent."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from synthmark.kernels.checks import Floats

# The chance that any of one check's many comparisons passes its bar of standard errors, before its tolerance is added.
SIGNIFICANCE = 0.005
# The spread between fewer blocks says too little.
MIN_BLOCKS = 4


class Mean(NamedTuple):
    value: float
    error: float
    rows: int

    def error_of_difference(self, other: "Mean") -> float:
        """If both came from this one's source. The other's own error is not used, so being erratic excuses nothing."""
        return float(self.error * np.sqrt(1 + self.rows / max(other.rows, 1)))


def block_mean(values: np.ndarray, blocks: np.ndarray) -> Mean:
    """The mean of the values that are not NaN, with the cluster-robust standard error over `blocks`."""
    known = ~np.isnan(values)
    counts, sums = np.bincount(blocks[known]), np.bincount(blocks[known], values[known])
    rows, filled = int(counts.sum()), np.count_nonzero(counts)
    if not rows:
        return Mean(np.nan, np.inf, 0)
    mean = float(sums.sum() / rows)
    if filled < MIN_BLOCKS:
        return Mean(mean, np.inf, rows)
    squares = np.sum((sums - mean * counts) ** 2)
    return Mean(mean, float(np.sqrt(squares * filled / (filled - 1)) / rows), rows)


def block_means(values: Floats, bins: np.ndarray, blocks: np.ndarray, size: int) -> tuple[Floats, Floats, Floats]:
    """For each of `size` bins: the mean, its squared standard error, and the rows. NaN where two blocks lack it."""
    known, block_count = ~np.isnan(values), int(blocks.max()) + 1
    cells = bins[known] * block_count + blocks[known]
    counts = np.bincount(cells, minlength=size * block_count).reshape(size, -1)
    sums = np.bincount(cells, values[known], size * block_count).reshape(size, -1)
    rows, filled = counts.sum(axis=1), np.count_nonzero(counts, axis=1)
    means = sums.sum(axis=1) / np.where(rows > 0, rows, np.nan)
    squares = np.sum((sums - means[:, None] * counts) ** 2, axis=1)
    return means, squares * filled / np.where(filled > 1, (filled - 1) * rows**2.0, np.nan), rows


def standard_errors(comparisons: int) -> float:
    """How many standard errors none of so many comparisons passes by chance, by Bonferroni's bound."""
    return float(-ndtri(SIGNIFICANCE / 2 / max(comparisons, 1)))
