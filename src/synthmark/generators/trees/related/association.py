"""Which of many columns say most about some others. It keeps a child's model small, however wide its parents are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.time_parts import Field

SCREENED_ROWS = 3000  # enough to rank columns
_LEVELS = 10  # a number's quantiles, or the commonest labels; missing is one more
_CHANCE_MARGIN = 4  # standard deviations of chi-squared that a link must pass


def associations(a: Floats, a_fields: Sequence[Field], b: Floats, b_fields: Sequence[Field]) -> Floats:
    """For each column of `a` and each of `b`, chi-squared per row, less what chance gives. It is 0 for no link."""
    b_levels = [_levels(x, field) for x, field in zip(b.T, b_fields, strict=True)]
    strengths = np.zeros((a.shape[1], b.shape[1]))
    for i, (x, field) in enumerate(zip(a.T, a_fields, strict=True)):
        levels = _levels(x, field)
        strengths[i] = [_excess_chi_squared(levels, other) for other in b_levels]
    return strengths


def most_telling(strengths: Floats, most: int) -> list[int]:
    """Up to `most` rows of `strengths`: first the best for each column, then the second best, and so on."""
    if not strengths.size:
        return []
    ranks = np.argsort(np.argsort(-strengths, axis=0, kind="stable"), axis=0, kind="stable")
    best_rank = np.where(strengths > 0, ranks, len(strengths)).min(axis=1)
    order = np.lexsort((-strengths.sum(axis=1), best_rank))
    return [int(i) for i in order[:most] if strengths[i].any()]


def _levels(x: Floats, field: Field) -> np.ndarray:
    is_missing = np.isnan(x)
    if is_missing.all():
        return np.zeros(len(x), np.intp)
    if field.unordered:
        levels = pd.Series(x).value_counts().index[: _LEVELS - 1].get_indexer(x) + 1
    else:
        cuts = np.unique(np.quantile(x[~is_missing], np.arange(1, _LEVELS) / _LEVELS))
        levels = np.searchsorted(cuts, x)
    return np.where(is_missing, _LEVELS, levels)


def _excess_chi_squared(a: np.ndarray, b: np.ndarray) -> float:
    size = _LEVELS + 1
    counts = np.bincount(a * size + b, minlength=size * size).reshape(size, size)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    if not len(a) or freedom == 0:
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(a)
    chi_squared = np.sum((counts - expected) ** 2 / expected)
    return float(max(chi_squared - freedom - _CHANCE_MARGIN * np.sqrt(2 * freedom), 0) / len(a))
