"""Relations between columns that hold in every real row, found without being declared."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from synthmark.data.columns import Column
from synthmark.kernels.checks import Floats

_PROBE_ROWS = 200
_EVIDENCE = 15  # rows that would break a relation by chance, had it not been one
_MAX_KEYS = 5000

SharedValues = Callable[[Floats], Floats]  # of a column's values, those that enough subjects share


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
    partial: bool = False  # whether some real keys are withheld, and so settle nothing here

    def value_for(self, keys: Floats) -> Floats:
        """The value of each key, or of the next known one."""
        return self.values[self.nearest(keys)]

    def key_for(self, values: Floats) -> Floats:
        """A key that has each value."""
        order = np.argsort(self.values, kind="stable")
        return self.keys[order[np.minimum(np.searchsorted(self.values[order], values), len(order) - 1)]]

    def nearest(self, keys: Floats) -> np.ndarray:
        return np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)

    def holds(self, values: Floats) -> np.ndarray:
        """A key that was never seen breaks no rule here."""
        at = self.nearest(values[:, self.key])
        return (self.keys[at] != values[:, self.key]) | _same(values[:, self.value], self.values[at])


@dataclass
class Sum:
    """total = constant + Σ weight · term, with whole weights."""

    total: int
    terms: list[int]
    weights: list[int]
    constant: float
    tolerance: float

    def expected(self, values: Floats) -> Floats:
        return self.constant + np.einsum("tc,c->t", values[:, self.terms], np.array(self.weights, float))

    def holds(self, values: Floats) -> np.ndarray:
        return ~(np.abs(values[:, self.total] - self.expected(values)) > self.tolerance)


@dataclass
class Relations:
    orders: list[Order]
    lookups: list[Lookup]
    sums: list[Sum]

    @classmethod
    def find(cls, values: Floats, columns: list[Column], shared_values: SharedValues | None = None) -> "Relations":
        """With `shared_values`, a lookup lists only the keys that may be released."""
        lookups = find_lookups(values, columns)
        if shared_values is not None:
            lookups = [_released(lookup, values, columns, shared_values) for lookup in lookups]
        lookups = [lookup for lookup in lookups if len(lookup.keys)]
        return cls(find_orders(values, columns), lookups, find_sums(values, columns))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Relations":
        return cls(
            [Order(**order) for order in state["orders"]],
            [Lookup(**lookup) for lookup in state["lookups"]],
            [Sum(**total) for total in state["sums"]],
        )


def _released(lookup: Lookup, values: Floats, columns: list[Column], shared_values: SharedValues) -> Lookup:
    kept = np.isin(lookup.keys, shared_values(values[:, lookup.key]))
    partial = not kept.all() or columns[lookup.key].pooled_code is not None
    return Lookup(lookup.key, lookup.value, lookup.keys[kept], lookup.values[kept], partial)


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
        rows = np.flatnonzero(~np.isnan(values[:, key]) & (values[:, key] != column.pooled_code))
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


def find_sums(values: Floats, columns: list[Column]) -> list[Sum]:
    """Columns that are exact sums or differences of others. The one that varies most is taken as the total."""
    numeric = [j for j, column in enumerate(columns) if column.role == "number" and column.low < column.high]
    probe = values[:: max(len(values) // (5 * _PROBE_ROWS), 1), numeric]
    probe = probe[~np.isnan(probe).any(axis=1)]
    if len(numeric) < 2 or len(probe) < len(numeric) + _EVIDENCE:
        return []
    spreads = np.ptp(probe, axis=0)
    order = [i for i in np.argsort(spreads, kind="stable") if spreads[i] > 0]
    # In a QR factorisation, a column that earlier ones explain leaves nothing on the diagonal.
    triangle = np.asarray(np.linalg.qr((probe - probe.mean(axis=0))[:, order] / spreads[order], mode="r"))
    free, sums = np.abs(np.diagonal(triangle)) > 1e-7, []
    for place in np.flatnonzero(~free):
        before, total = np.flatnonzero(free[:place]), order[place]
        scaled = np.linalg.lstsq(triangle[:, before], triangle[:, place])[0]
        terms = np.array(order)[before][np.abs(scaled) > 1e-6]
        weights = np.round(scaled[np.abs(scaled) > 1e-6] * spreads[total] / spreads[terms])
        if len(terms) and np.abs(weights).max() < 2**31:
            constant = float(np.median(probe[:, total] - probe[:, terms] @ weights))
            found = Sum(
                numeric[total],
                [numeric[i] for i in terms],
                weights.astype(int).tolist(),
                constant,
                1e-9 * (columns[numeric[total]].high - columns[numeric[total]].low),
            )
            if found.holds(values).all():
                sums.append(found)
    return sums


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
