"""A series as window networks take it, and back: numbers from 0 to 1, and categories as codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from synthmark.generators.neural.encoders import Coded, OneHot, flags_at_rate
from synthmark.generators.requests.quotas import rank_within
from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.gaps import interpolate
from synthmark.schema.schema import Dataset
from synthmark.schema.splits import piece_of_row

# Entities have a course if cutting each into so many stages explains this share of some column's variance.
_STAGES, _EXPLAINED_BY_A_COURSE = 10, 0.3


@dataclass
class WindowEncoder:
    """A step is the numeric columns, a flag for each column with gaps, its position if any, and then the categories.

    Where entities have a course, as discharges do, each step carries its position in the entity.
    """

    columns: list[Column]
    categories: dict[int, OneHot]
    constants: list[int]  # columns that never change within an entity
    has_course: bool

    @classmethod
    def fit(cls, data: Dataset) -> "WindowEncoder":
        columns, frame = data.schema.modelled, pd.DataFrame(data.values)
        categories = {
            j: OneHot.fit(frame[j].dropna().to_numpy()) for j, c in enumerate(columns) if c.role == "category"
        }
        if len(data.lengths) == 1:
            return cls(columns, categories, [], False)
        changes = frame.groupby(piece_of_row(data.lengths)).nunique(dropna=False).max() > 1
        numbers = frame.drop(columns=list(categories))
        stages = (_positions(data.lengths) * _STAGES).astype(int)
        explained = numbers.groupby(stages).transform("mean").var() / numbers.var()
        has_course = bool(explained.max() > _EXPLAINED_BY_A_COURSE)
        return cls(columns, categories, np.flatnonzero(~changes).tolist(), has_course)

    @property
    def _numeric(self) -> list[int]:
        return [j for j in range(len(self.columns)) if j not in self.categories]

    @property
    def _gappy(self) -> list[int]:
        return [j for j, column in enumerate(self.columns) if column.missing]

    @property
    def numbers(self) -> int:
        return len(self._numeric) + len(self._gappy) + self.has_course

    @property
    def position(self) -> int | None:
        return self.numbers - 1 if self.has_course else None

    @property
    def sizes(self) -> list[int]:
        return [encoder.shape[1][0] for encoder in self.categories.values()]

    def encode(self, data: Dataset, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Numbers as float32 and codes as int64. Gaps are interpolated, or hold the last category."""
        numbers = np.empty((len(data.values), self.numbers), np.float32)
        for i, j in enumerate(self._numeric):
            column, mean = self.columns[j], float(np.nanmean(data.values[:, j]))
            x = np.concatenate([interpolate(run, mean) for run in data.by_run(data.values[:, j])])
            numbers[:, i] = (x - column.low) / (column.high - column.low or 1)
        numbers[:, len(self._numeric) : self.position] = np.isnan(data.values[:, self._gappy])
        if self.has_course:
            numbers[:, -1] = _positions(data.lengths)
        codes = np.empty((len(numbers), len(self.categories)), np.int64)
        for i, (j, encoder) in enumerate(self.categories.items()):
            codes[:, i] = encoder.encode(pd.Series(data.values[:, j]).ffill().bfill().to_numpy(), rng).codes[0]
        return numbers, codes

    def decode(self, steps: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> Floats:
        """Steps hold the numbers, and then each level's probability."""
        values = np.empty((len(steps), len(self.columns)), order="F")
        for i, j in enumerate(self._numeric):
            column = self.columns[j]
            values[:, j] = column.low + steps[:, i].astype(float) * (column.high - column.low)
        blocks = np.split(steps[:, self.numbers :], np.cumsum(self.sizes, dtype=int), axis=1)
        for (j, encoder), probabilities in zip(self.categories.items(), blocks, strict=False):
            values[:, j] = encoder.decode(Coded([], [probabilities.argmax(axis=1)]), rng)
        for i, j in enumerate(self._gappy, len(self._numeric)):
            values[flags_at_rate(steps[:, i], self.columns[j].missing, rng), j] = np.nan
        first_rows = np.cumsum(lengths) - lengths
        values[:, self.constants] = np.repeat(values[first_rows][:, self.constants], lengths, axis=0)
        return values

    def to_state(self) -> dict[str, Any]:
        categories = [[j, encoder.to_state()] for j, encoder in self.categories.items()]
        return {"categories": categories, "constants": self.constants, "has_course": self.has_course}

    @classmethod
    def from_state(cls, state: dict[str, Any], columns: list[Column]) -> "WindowEncoder":
        categories = {j: OneHot(**fields) for j, fields in state["categories"]}
        return cls(columns, categories, state["constants"], state["has_course"])


def _positions(lengths: np.ndarray) -> Floats:
    """How far through its entity each row lies, from 0 to 1."""
    return (rank_within(piece_of_row(lengths)) + 0.5) / np.repeat(lengths, lengths)
