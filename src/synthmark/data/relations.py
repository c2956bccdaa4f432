"""Relations between columns that hold in every real row, found without being declared."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from synthmark.data.columns import Column
from synthmark.kernels.checks import Floats

_PROBE_ROWS = 200
_EVIDENCE = 15  # rows that would break a relation by chance, had it not been one
_MAX_KEYS = 5000


def offset(column: Column) -> float:
    """What brings encoded times of different columns onto one axis."""
    return column.origin / 1e9 if column.role == "time" else 0.0


@dataclass
class Order:
    """low ≤ high, by position among the modelled columns. `shift` is added to `low` to compare."""

    low: int
    high: int
    shift: float

    def holds(self, values: Floats) -> np.ndarray:
        return ~(values[:, self.low] + self.shift > values[:, self.high] + (1e-6 if self.shift else 0))


@dataclass
class Lookup:
    """The `key` column settles the `value` column, as a code does its label."""

    key: int
    value: int
    keys: Floats  # sorted
    values: Floats

    def value_for(self, keys: Floats) -> Floats:
        """The value of each key, or of the next known one."""
        return self.values[self.nearest(keys)]

    def nearest(self, keys: Floats) -> np.ndarray:
        return np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)

    def holds(self, values: Floats) -> np.ndarray:
        """A key that was never seen breaks no rule here."""
        at = self.nearest(values[:, self.key])
        return (self.keys[at] != values[:, self.key]) | _same(values[:, self.value], self.values[at])


@dataclass
class Relations:
    orders: list[Order]
    lookups: list[Lookup]

    @classmethod
    def find(cls, values: Floats, columns: list[Column]) -> "Relations":
        return cls(find_orders(values, columns), find_lookups(values, columns))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Relations":
        return cls([Order(**order) for order in state["orders"]], [Lookup(**lookup) for lookup in state["lookups"]])


def _same(a: Floats, b: Floats) -> np.ndarray:
    return (a == b) | (np.isnan(a) & np.isnan(b))


def find_orders(values: Floats, columns: list[Column]) -> list[Order]:
    """Pairs that never cross although their ranges overlap enough that they would by chance."""
    probe = values[:: max(len(values) // _PROBE_ROWS, 1)]
    mixed = np.random.default_rng(0).permutation(len(values))
    orders = []
    for low, column in enumerate(columns):
        shifts = np.array([offset(column) - offset(other) for other in columns])
        crossed = (probe[:, [low]] + shifts > probe + 1e-6).any(axis=0)
        for high in np.flatnonzero(~crossed).tolist():
            if high != low and column.role == columns[high].role != "category":
                order = Order(low, high, float(shifts[high]))
                by_chance = np.sum(values[mixed, low] + order.shift > values[:, high])
                if by_chance >= _EVIDENCE and order.holds(values).all():
                    orders.append(order)
    return orders


def find_lookups(values: Floats, columns: list[Column]) -> list[Lookup]:
    """Keys whose repeats always agree on another column."""
    lookups = []
    for key, column in enumerate(columns):
        if column.role == "time" or (column.role == "number" and column.decimals != 0):
            continue
        rows = np.flatnonzero(~np.isnan(values[:, key]))
        keys, first, codes = np.unique(values[rows, key], return_index=True, return_inverse=True)
        if not 2 <= len(keys) <= min(_MAX_KEYS, len(rows) // 10):
            continue
        table, step = values[rows[first]], max(len(rows) // _PROBE_ROWS, 1)
        for value in np.flatnonzero(_same(values[rows[::step]], table[codes[::step]]).all(axis=0)).tolist():
            if value != key and _same(values[rows, value], table[codes, value]).all():
                usual = np.unique(values[rows, value], return_counts=True)[1].max()
                if len(rows) - usual >= _EVIDENCE:
                    lookups.append(Lookup(key, value, keys, table[:, value]))
    return lookups


def related_times(values: Floats, columns: list[Column]) -> dict[int, int]:
    """For each timestamp that stays close to an earlier one, that one: their difference is a duration."""
    times = [j for j, column in enumerate(columns) if column.role == "time" and not column.is_duration]
    before: dict[int, tuple[float, int]] = {}
    for early, late in permutations(times, 2):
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
