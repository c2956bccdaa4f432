"""Recurrences: what ties a row to the one before, such as a running balance, a change or a lagged copy.

They span rows, and may name a counter, so they work on a finished frame and not on a batch of encoded rows.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.layout import group_codes
from synthmark.schema.rules.expressions import Expression, Name, call, weighted_sum

Form = Literal["sum", "lag", "ratio", "log"]
Numbers = Mapping[Hashable, Floats]  # by column, in the order of a `Sequences`


class Sequences(NamedTuple):
    """A frame's rows, key by key and each key's in their order."""

    rows: np.ndarray
    is_first: np.ndarray

    @classmethod
    def by_key(cls, frame: pd.DataFrame, key: list[Hashable], newest_first: bool) -> "Sequences":
        """A row with no key follows no other."""
        codes = group_codes(frame, key).astype(float)
        codes[codes < 0] = np.nan
        rows = np.arange(len(frame))[:: -1 if newest_first else 1]
        rows = rows[np.argsort(codes[rows], kind="stable")]
        return cls(rows, np.diff(codes[rows], prepend=np.nan) != 0)

    @classmethod
    def of_runs(cls, rows: np.ndarray, lengths: np.ndarray) -> "Sequences":
        return cls(rows, np.isin(np.arange(len(rows)), np.cumsum(lengths) - lengths))

    def previous(self, x: Floats) -> Floats:
        return np.where(self.is_first, np.nan, np.roll(x, 1))


def from_level(form: Form, now: Floats, before: Floats) -> Floats:
    """What the terms add up to."""
    with np.errstate(all="ignore"):
        if form in ("sum", "lag"):
            return now - before if form == "sum" else before
        values = now / before - 1 if form == "ratio" else np.log(now / before)
    return np.where(np.isinf(values), np.nan, values)


@dataclass
class Recurrence:
    """The weighted `terms` add up to the level's change, its last value, its relative change or its log return."""

    level: Hashable
    form: Form
    terms: list[Hashable]
    weights: list[float]
    target: Hashable  # the column that is computed: the level, or the only term
    tolerance: float
    key: list[Hashable]  # of a table's rows that follow each other; a series has its entities
    newest_first: bool = False
    start: Literal["own", "missing", "zero"] = "own"  # the term in a first row, or the level before it
    has_floor: bool = False  # whether the level is never negative

    def __str__(self) -> str:
        level, terms = Name(self.level), [(w, Name(name)) for w, name in zip(self.weights, self.terms, strict=True)]
        before = call("next" if self.newest_first else "previous", level)
        if self.target == self.level:
            return str(call("==", level, weighted_sum([(1, before), *terms])))
        forms: dict[Form, Expression] = {
            "sum": call("-", level, before),
            "lag": before,
            "ratio": call("-", call("/", level, before), 1),
            "log": call("log", call("/", level, before)),
        }
        return str(call("==", Name(self.target), weighted_sum([(1 / self.weights[0], forms[self.form])])))

    @property
    def names(self) -> list[Hashable]:
        return [self.level, *self.terms]

    def _contributions(self, numbers: Numbers) -> Floats:
        """A running total takes a blank for zero, as a statement's columns of debits and credits do."""
        terms = np.column_stack([numbers[name] for name in self.terms]) * self.weights
        return np.nan_to_num(terms) if self.target == self.level else terms

    def errors(self, numbers: Numbers, sequences: Sequences) -> Floats:
        """NaN in a first row, and where a value is missing."""
        level = numbers[self.level]
        expected = from_level(self.form, level, sequences.previous(level))
        return np.abs(expected - self._contributions(numbers).sum(axis=1))

    def solve(self, numbers: Numbers, sequences: Sequences) -> dict[Hashable, Floats]:
        """New values for the target, and for any term that must give way."""
        if self.target == self.level:
            return self._accumulate(numbers, sequences)
        level, own = numbers[self.level], numbers[self.target]
        values = from_level(self.form, level, sequences.previous(level)) / self.weights[0]
        first = {"own": own, "missing": own * np.nan, "zero": level / self.weights[0]}[self.start]
        return {self.target: np.where(sequences.is_first, first, np.where(np.isnan(values), own, values))}

    def _accumulate(self, numbers: Numbers, sequences: Sequences) -> dict[Hashable, Floats]:
        level, contributions = numbers[self.level], self._contributions(numbers)
        runs, steps = np.cumsum(sequences.is_first), contributions.sum(axis=1)
        if self.start != "zero":
            opening = pd.Series(level).groupby(runs).bfill().fillna(0).to_numpy()
            steps = np.where(sequences.is_first, opening, steps)
        totals, solved = pd.Series(steps).groupby(runs).cumsum().to_numpy(), {}
        if self.has_floor:  # a withdrawal takes only what there is
            refused = -pd.Series(np.minimum(totals, 0)).groupby(runs).cummin().to_numpy()
            totals, lacking = totals + refused, refused - np.nan_to_num(sequences.previous(refused))
            for name, weight, contribution in zip(self.terms, self.weights, contributions.T, strict=True):
                cut = np.clip(-contribution, 0, lacking)
                solved[name], lacking = numbers[name] + cut / weight, lacking - cut
        return solved | {self.level: np.where(np.isnan(level), np.nan, totals)}
