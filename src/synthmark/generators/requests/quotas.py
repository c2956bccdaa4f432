"""Quotas: how many rows each value of one column is to have, and drawing and discarding until they are met."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.generators.requests.conditions import to_bounds
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.progress import Progress
from synthmark.schema.columns import Column

MAX_LEVELS = 5000
_PATIENCE = 12  # rounds in a row that bring no wanted row
_LEAST_ROUND, _LARGEST_GUESS = 500, 20_000


class ValueCounts(NamedTuple):
    """A column's values, sorted with missing last, and how many rows have each."""

    levels: Floats
    counts: np.ndarray

    @classmethod
    def of_columns(cls, values: Floats, columns: list[Column]) -> dict[int, "ValueCounts"]:
        """By position, for categories and for whole numbers that repeat."""
        tallies = {}
        for j, column in enumerate(columns):
            if column.role != "time" and column.decimals == 0:
                value_counts = cls(*np.unique(column.snap(values[:, j]), return_counts=True))
                if len(value_counts.levels) <= min(MAX_LEVELS, len(values) // (1 if column.role == "category" else 10)):
                    tallies[j] = value_counts
        return tallies

    def resized(self, column: Column, changes: Mapping[Any, Any], option: str) -> "ValueCounts":
        """`quotas` replaces the counts, and `scale` multiplies those that it names."""
        counts = self.counts * float(option == "scale")
        for value, amount in changes.items():
            chosen = to_bounds(column, value, option).holds(self.levels)
            if not chosen.any():
                raise ValueError(f"{option} names {column.name}={value!r}, which no real row has")
            label = f"{option} for {column.name}={value!r}"
            if option == "scale":
                counts[chosen] *= checks.non_negative(amount, label)
            else:  # a range shares its count as the real rows do
                counts[chosen] = apportion(self.counts[chosen], checks.whole(amount, label))
        if not counts.any():
            raise ValueError(f"{option} leaves no rows to draw")
        return ValueCounts(self.levels, counts)


def level_of(levels: Floats, x: Floats) -> np.ndarray:
    """Each value's place among the levels, or -1."""
    return pd.Index(levels).get_indexer(x)


def rank_within(groups: np.ndarray) -> np.ndarray:
    """How many earlier rows are in each row's group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def apportion(weights: np.ndarray, total: int) -> np.ndarray:
    """Whole numbers in proportion that sum to the total, by largest remainder."""
    exact = weights * (total / weights.sum())
    counts = np.floor(exact + 1e-9).astype(np.int64)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return counts


class Filled(NamedTuple):
    values: Floats
    drawn: int
    counts: np.ndarray
    short: np.ndarray  # of the tolerance's lower end


def draw_and_discard(
    propose: Callable[[int, np.ndarray], Floats],
    group_of: Callable[[Floats], np.ndarray],
    wanted: np.ndarray,
    rng: np.random.Generator,
    tolerance: float = 0.0,
    limit: int | None = None,
) -> Filled:
    """Draws until every group is within the tolerance and the total is right, or `limit` rows have been drawn.

    `propose` is told about how many rows to draw, and what each group still lacks. Group -1 is unwanted.
    """
    total, slack = int(wanted.sum()), np.floor(wanted * tolerance + 1e-9).astype(np.int64)
    least, most = wanted - slack, np.append(wanted + slack, 0)
    have, kept, drawn, barren = np.zeros(len(most), np.int64), [], 0, 0
    size = total
    with Progress("Sampling", total) as progress:
        while barren < _PATIENCE and (limit is None or drawn < limit):
            values = propose(size, np.maximum(wanted - have[:-1], 0))[: None if limit is None else limit - drawn]
            groups = group_of(values)
            ranks = have[groups] + rank_within(groups)
            is_kept, is_needed = ranks < most[groups], ranks < np.append(least, 0)[groups]
            lacking = np.maximum(least - have[:-1], 0).sum()
            is_done = (np.cumsum(is_needed) >= lacking) & (have.sum() + np.cumsum(is_kept) >= total)
            used = int(is_done.argmax()) + 1 if is_done.any() else len(values)
            rows = np.flatnonzero(is_kept[:used])
            kept.append((values[rows], groups[rows], ranks[rows]))
            have += np.bincount(groups[rows], minlength=len(have))
            drawn, barren = drawn + used, 0 if len(rows) else barren + 1
            progress.advance(len(rows))
            if is_done.any():
                break
            guess = np.max(np.maximum(wanted - have[:-1], 0) * drawn / np.maximum(have[:-1], 0.5))
            size = int(np.clip(1.1 * guess, _LEAST_ROUND, max(_LARGEST_GUESS, total // 2)))
            size = size if limit is None else min(size, limit - drawn)
    values, groups, ranks = (np.concatenate(parts) for parts in zip(*kept, strict=True))
    short = np.maximum(least - have[:-1], 0)
    # The tolerance is used no more than it must be: rows go first to the groups that are least full.
    chosen = np.lexsort(((ranks + 0.5) / wanted[groups], ranks >= least[groups]))[: total - short.sum()]
    return Filled(values[rng.permutation(chosen)], drawn, np.bincount(groups[chosen], minlength=len(wanted)), short)


@dataclass
class QuotaReport:
    """`table` has each value's `quota`, the `rows` that it got, and how many `short` of the tolerance that is."""

    column: Hashable
    table: pd.DataFrame
    drawn: int

    @property
    def discarded(self) -> int:
        return self.drawn - int(self.table["rows"].sum())

    @property
    def shortfall(self) -> int:
        return int(self.table["short"].sum())

    def __str__(self) -> str:
        effort = f"{self.drawn:,} rows drawn, {self.discarded:,} discarded"
        short = self.table[self.table["short"] > 0].sort_values("short", ascending=False)
        if short.empty:
            return f"All {np.count_nonzero(self.table['quota']):,} quotas on {self.column!r} are met: {effort}."
        worst = ", ".join(f"{row.Index} ({row.rows:,} of {row.quota:,})" for row in short[:3].itertuples())
        return (
            f"{len(short):,} quota(s) on {self.column!r} fall short, by {self.shortfall:,} rows in all: "
            f"{worst}{', ...' * (len(short) > 3)}; {effort}."
        )
