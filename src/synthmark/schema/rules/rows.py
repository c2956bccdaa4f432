"""Encoded rows as rules see them: by column name, and in the units that a person would write."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.rules.relations import offset

_STAND_IN = -1.0  # the number of every withheld label; those of other labels count from zero


def holds_text(column: Column) -> bool:
    """Whether the column's values can only be told apart. Truth values and numeric labels can also be added up."""
    return column.role == "category" and not all(isinstance(label, Real | np.bool_) for label in column.categories)


def unit_of(column: Column) -> float:
    """The step to which a column is rounded, or 0."""
    if column.role == "time":
        return column.tick / 1e9
    if column.role == "category" or column.decimals is None:
        return 0.0
    return 10.0**-column.decimals


@dataclass
class Rows:
    """Some rows, with an array of encoded values for each column that a rule may name."""

    columns: dict[Hashable, Column]
    encoded: dict[Hashable, Floats]
    runs: np.ndarray  # each row's run; a table is one run
    constant: set[Hashable] = field(default_factory=set)  # columns that keep one value within each run
    _label_numbers: dict[str, float] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.runs)

    def take(self, rows: np.ndarray, names: Iterable[Hashable] | None = None) -> "Rows":
        encoded = {name: self.encoded[name][rows] for name in (self.encoded if names is None else names)}
        return replace(self, encoded=encoded, runs=self.runs[rows])

    def with_column(self, name: Hashable, encoded: Floats) -> "Rows":
        return replace(self, encoded=self.encoded | {name: encoded})

    def label_number(self, label: Any) -> float:
        """A number that stands for the label in every column, so that labels compare as numbers do."""
        return self._label_numbers.setdefault(str(label), float(len(self._label_numbers)))

    def numbers(self, name: Hashable) -> Floats:
        """A column's values. Timestamps are seconds since 1970, spans are seconds, and truth values are 0 and 1."""
        column, x = self.columns[name], self.encoded[name]
        if column.role != "category":
            shift = offset(column) + column.base
            return x + shift if shift else x
        by_code = self._numbers_by_code(column)
        codes = np.nan_to_num(np.minimum(x, len(by_code) - 1), nan=-1).astype(np.intp)
        return np.append(by_code, np.nan)[codes]

    def encode(self, name: Hashable, numbers: Floats) -> Floats:
        """The inverse of `numbers`, to the column's rounding. NaN for a label that the column lacks."""
        column = self.columns[name]
        if column.role != "category":
            return column.snap(numbers - (offset(column) + column.base))
        known, codes = np.unique(self._numbers_by_code(column)[:-1], return_index=True)
        return np.append(codes, np.nan)[pd.Index(known).get_indexer(np.round(numbers, 9))]

    def _numbers_by_code(self, column: Column) -> Floats:
        """For each label, and last for the withheld ones."""
        if holds_text(column):
            return np.array([*map(self.label_number, column.categories), _STAND_IN])
        return np.array([*column.categories, np.nan], float)

    def put(self, name: Hashable, rows: np.ndarray, encoded: Floats | float) -> None:
        """Writes values at the row numbers. A column that is constant within runs takes each run's largest change."""
        x = self.encoded[name]
        if name not in self.constant or not len(rows):
            x[rows] = encoded
            return
        new = np.broadcast_to(encoded, len(rows))
        order = np.argsort(np.abs(new - x[rows]), kind="stable")
        by_run = pd.Series(new[order], self.runs[rows][order])
        by_run = by_run[~by_run.index.duplicated(keep="last")]
        found = by_run.index.get_indexer(self.runs)
        x[found >= 0] = by_run.to_numpy()[found[found >= 0]]

    def find_constants(self) -> set[Hashable]:
        """The columns that never change within a run."""
        within = np.diff(self.runs) == 0
        return {name for name, x in self.encoded.items() if same(x[1:], x[:-1])[within].all()}


def same(a: Floats, b: Floats) -> np.ndarray:
    """Equality under which a missing value equals another."""
    return (a == b) | (np.isnan(a) & np.isnan(b))


def combination_codes(arrays: Iterable[Floats]) -> np.ndarray:
    """Numbers each row's combination of values, from zero, in order of appearance. Missing is a value."""
    codes: Any = 0
    for x in arrays:
        own, distinct = pd.factorize(x, use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + own)[0]
    return codes


def hot_deck(is_donor: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """For each row, the last donor before it in its group, or else the next, or else the row itself.

    A table's rows come in random order, so there the donor is a random one. In a series it is a neighbour.
    """
    rows = np.arange(len(is_donor))
    donors = pd.Series(np.where(is_donor, rows, np.nan)).groupby(np.zeros_like(rows) if groups is None else groups)
    return donors.ffill().fillna(donors.bfill()).fillna(pd.Series(rows)).to_numpy(np.intp)
