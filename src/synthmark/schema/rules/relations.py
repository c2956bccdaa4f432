"""Links between columns that a model can build on, by position: a key's table, ties, and close timestamps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.splits import at_most

_NEAREST_TIMES = 20  # a timestamp's start is sought among so many others, by their medians
# Two columns are tied if this share of the rows, and so many, have one value in both. Columns that are merely close
# are often equal too, so a difference of zero must also be this many times as common as any other.
_TIED_SHARE, _TIED_ROWS, _TIES_OVER_OTHERS = 0.02, 20, 2.5
_COMMON_SHARE = 0.1  # a value that fills this much of a column, as zero may, is no evidence of a tie
_TIES_TRIED = 6  # for each column
_TIE_ROWS, _TIE_COMPARISONS = (300, 4000), 10**8  # a wide table is searched on fewer rows


def offset(column: Column) -> float:
    """What brings encoded times of different columns onto one axis."""
    return column.origin / 1e9 if column.role == "time" else 0.0


@dataclass
class FunctionalDependency:
    """The `key` column settles the `value` column, as a code does its label."""

    key: int
    value: int
    keys: Floats  # sorted
    values: Floats

    def value_for(self, keys: Floats) -> Floats:
        """The value of each key, or of the next known one."""
        return self.values[np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)]


def tied_columns(values: Floats, numbers: Sequence[int]) -> dict[int, list[int]]:
    """For each of the columns `numbers` that often equals some before it in that list: those, the most often first."""
    size = int(np.clip(2 * _TIE_COMPARISONS // max(len(numbers), 1) ** 2, *_TIE_ROWS))
    rows = at_most(len(values), size, np.random.default_rng(0))
    sample = np.array([_without_common_values(values[rows, j]) for j in numbers])
    least, ties = max(_TIED_SHARE * len(rows), _TIED_ROWS), {}
    for i in range(1, len(numbers)):
        equal = np.count_nonzero(sample[:i] == sample[i], axis=1)
        often = np.argsort(-equal, kind="stable")[: min(np.count_nonzero(equal >= least), _TIES_TRIED)]
        tied = [k for k in often if equal[k] > _TIES_OVER_OTHERS * _commonest_count(sample[i] - sample[k])]
        if tied:
            ties[numbers[i]] = [numbers[k] for k in tied]
    return ties


def _commonest_count(differences: Floats) -> int:
    """Of those that are neither zero nor missing."""
    others = differences[np.abs(differences) > 0].round(9)
    return int(np.unique(others, return_counts=True)[1].max(initial=0))


def _without_common_values(x: Floats) -> Floats:
    _, index, counts = np.unique(x, return_inverse=True, return_counts=True)
    return np.where(counts[index] > _COMMON_SHARE * len(x), np.nan, x)


def related_times(values: Floats, columns: list[Column]) -> dict[int, int]:
    """For each timestamp that stays close to an earlier one, that one: their difference is a duration."""
    times = [j for j, column in enumerate(columns) if column.role == "time" and not column.is_duration]
    before: dict[int, tuple[float, int]] = {}
    middles = {j: float(np.nanmedian(values[:, j])) + offset(columns[j]) for j in times}
    for late in times:
        nearest = sorted((j for j in times if j != late), key=lambda j: abs(middles[j] - middles[late]))
        for early in nearest[:_NEAREST_TIMES]:
            gaps = values[:, late] + (offset(columns[late]) - offset(columns[early])) - values[:, early]
            # A duration needs its start: the earlier column must be there wherever the later one is.
            if np.isnan(gaps).sum() > np.isnan(values[:, late]).sum():
                continue
            typical = float(np.nanmedian(gaps))
            is_later = typical > 0 or (typical == 0 and early < late)
            if is_later and np.nanmedian(np.abs(gaps - typical)) < 0.1 * np.nanstd(values[:, early]):
                before[late] = min(before.get(late, (np.inf, 0)), (typical, early))
    links: dict[int, int] = {}
    for late, (_, early) in before.items():
        root = early
        while root in links:
            root = links[root]
        if root != late:  # medians need not be transitive, so a cycle is possible
            links[late] = early
    return links


def plain_numbers(column: Column, values: pd.Series) -> Floats:
    """A frame's column of numbers as floats, or of times as seconds since 1970."""
    return column.encode(values) + offset(column)
