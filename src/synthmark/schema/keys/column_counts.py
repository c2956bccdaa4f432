"""How each column's values repeat, and which other columns they settle: the facts from which keys are told."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from synthmark.schema.columns import Column

_MOST_ROWS, _MOST_CELLS = 200_000, 4_000_000  # a larger table is judged on a sample
_SAMPLED_VALUES = 200  # enough to tell a share to a few percent
_SAMPLED_PAIRS = 3000  # of rows with one value, to see what else they agree on
_SCREENING_PAIRS = 24  # these few rule out most columns at once
_LEAST_PAIRS = 15  # fewer could all agree by chance
_AGREEMENT = 0.97  # a key's rows may disagree now and then: people move, and clerks mistype


def header_words(name: Hashable) -> str:
    """A column's or table's name in lower case, with spaces between its words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", str(name))
    return re.sub(r"[\W_]+", " ", spaced).strip().lower()


@dataclass(eq=False)
class ColumnCounts:
    """One column of a table whose values are numbered by appearance, with -1 for missing."""

    name: Hashable
    role: str
    distinct: np.ndarray
    position: int
    table_codes: np.ndarray  # (rows, columns)
    table: list["ColumnCounts"]

    @classmethod
    def of_columns(cls, frame: pd.DataFrame, columns: list[Column]) -> list["ColumnCounts"]:
        """From the first rows, where sorted keys repeat, and as many from all over."""
        half = max(min(_MOST_ROWS, _MOST_CELLS // frame.shape[1]) // 2, 1)
        if len(frame) > 2 * half:
            later = half + np.sort(np.random.default_rng(0).choice(len(frame) - half, half, replace=False))
            frame = frame.iloc[np.r_[np.arange(half), later]]
        codes = np.empty((len(frame), len(columns)), np.int32)
        table: list[ColumnCounts] = []
        for position, column in enumerate(columns):
            values = frame[column.name]
            if column.role == "drop":
                values = np.zeros(len(values))
            elif column.role == "time" or (column.role == "number" and values.dtype.kind not in "iu"):
                values = column.encode(values) + column.base
            try:
                codes[:, position], distinct = pd.factorize(values)
            except TypeError:
                raise ValueError(
                    f"column {column.name!r} holds lists or other containers; give each cell one value"
                ) from None
            table.append(cls(column.name, column.role, np.asarray(distinct), position, codes, table))
        return table

    @property
    def codes(self) -> np.ndarray:
        return self.table_codes[:, self.position]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.distinct))

    @property
    def rows(self) -> int:
        """That have a value."""
        return int(self.counts.sum())

    @property
    def is_measured(self) -> bool:
        """Whether it holds numbers or times."""
        return self.role in ("number", "time")

    @cached_property
    def is_whole(self) -> bool:
        is_numeric = self.role == "number" or self.distinct.dtype.kind in "iu"
        return is_numeric and len(self.distinct) > 0 and bool((self.distinct % 1 == 0).all())

    @property
    def is_dense(self) -> bool:
        """Whether the values are whole numbers that fill most of their range, as serial numbers and codes do."""
        return self.is_whole and float(self.distinct.max()) - float(self.distinct.min()) < 2 * len(self.distinct)

    @cached_property
    def texts(self) -> list[str]:
        """Some of its distinct texts."""
        some = self.distinct[:: max(len(self.distinct) // _SAMPLED_VALUES, 1)]
        return [] if self.is_measured else [text for text in some if isinstance(text, str) and text.strip()]

    @cached_property
    def header(self) -> str:
        return header_words(self.name)

    @cached_property
    def settled(self) -> list["ColumnCounts"]:
        """The other columns on which rows that share a value agree, far more than any two rows do."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self.codes >= 0))  # no favour to a log's neighbours
        rows = rows[np.argsort(self.codes[rows], kind="stable")]
        shared = np.flatnonzero(self.codes[rows[1:]] == self.codes[rows[:-1]])
        if not len(shared):
            return []
        shared = shared[:: max(len(shared) // _SAMPLED_PAIRS, 1)]
        pairs = np.array([rows[shared], rows[shared + 1]])
        first, second = self.table_codes[pairs[:, :: max(len(shared) // _SCREENING_PAIRS, 1)]]
        possible = np.mean((first == second) | (first < 0) | (second < 0), axis=0) > 0.7
        others = [self.table[position] for position in np.flatnonzero(possible) if position != self.position]
        return [other for other in others if other._agrees(pairs)]

    def _agrees(self, pairs: np.ndarray) -> bool:
        first, second = self.codes[pairs]
        commonest = self.counts.argmax() if self.rows else -1
        # Agreeing on a gap, or on the value that most rows have, shows nothing.
        telling = (first >= 0) & (second >= 0) & ((first != commonest) | (second != commonest))
        if np.count_nonzero(telling) < min(_LEAST_PAIRS, max(len(first) // 3, 2)):
            return False
        return bool(np.mean(first[telling] == second[telling]) >= _AGREEMENT)
