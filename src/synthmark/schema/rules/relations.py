"""Relations between columns that hold in every real row, found without being declared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column

_PROBE_ROWS = 200
_UNUSUAL_ROWS = 8
_FIRST_LOOK = 20  # every so many of the probe's rows, which already rule out most pairs
_EVIDENCE = 15  # rows that would break a relation by chance, had it not been one
_MAX_KEYS = 5000
_NEAREST_TIMES = 20  # a timestamp's start is sought among so many others, by their medians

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
class FunctionalDependency:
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
    lookups: list[FunctionalDependency]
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
            [FunctionalDependency(**lookup) for lookup in state["lookups"]],
            [Sum(**total) for total in state["sums"]],
        )


def _released(
    lookup: FunctionalDependency, values: Floats, columns: list[Column], shared_values: SharedValues
) -> FunctionalDependency:
    kept = np.isin(lookup.keys, shared_values(values[:, lookup.key]))
    partial = not kept.all() or columns[lookup.key].pooled_code is not None
    return FunctionalDependency(lookup.key, lookup.value, lookup.keys[kept], lookup.values[kept], partial)


def _same(a: Floats, b: Floats) -> np.ndarray:
    return (a == b) | (np.isnan(a) & np.isnan(b))


def find_orders(values: Floats, columns: list[Column]) -> list[Order]:
    """Pairs that never cross although their ranges overlap enough that they would by chance.

    An order that follows from others, as a ≤ c does from a ≤ b and b ≤ c, is left out.
    """
    offsets = np.array([offset(column) for column in columns])
    roles = np.array([column.role for column in columns])
    lows, highs = (offsets + extreme.reduce(values, axis=0, initial=np.nan) for extreme in (np.fmin, np.fmax))
    probe = values[:: max(len(values) // _PROBE_ROWS, 1)]
    mixed = np.random.default_rng(0).permutation(len(values))
    is_complete = [not np.isnan(x).any() for x in values.T]
    ascending = np.argsort(lows / 2 + highs / 2, kind="stable")
    descending = ascending[::-1]

    orders, is_below = [], np.eye(len(columns), dtype=bool)  # is_below[high, low]: known never to cross
    for high in ascending[roles[ascending] != "category"].tolist():
        candidates = descending[((roles == roles[high]) & (highs >= lows[high]))[descending]]
        for rows in (probe[::_FIRST_LOOK], probe):
            shifted = rows[:, candidates] + (offsets[candidates] - offsets[high])
            candidates = candidates[~(shifted > rows[:, [high]] + 1e-6).any(axis=0)]
        for low in candidates.tolist():
            if is_below[high, low]:
                continue
            order = Order(low, high, float(offsets[low] - offsets[high]))
            if not order.holds(values).all():
                continue
            if is_complete[low]:  # a gap would break the chain
                is_below[high] |= is_below[low]
            if np.count_nonzero(values[mixed, low] + order.shift > values[:, high]) >= _EVIDENCE:
                orders.append(order)
    return orders


def find_lookups(values: Floats, columns: list[Column]) -> list[FunctionalDependency]:
    """Keys whose repeats always agree on another column."""
    lookups, unusual = [], _unusual_rows(values)
    every = np.arange(len(columns))
    probe = np.arange(0, len(values), max(len(values) // _PROBE_ROWS, 1))[:, None]
    for key, column in enumerate(columns):
        if column.role == "time" or (column.role == "number" and column.decimals != 0):
            continue
        rows = np.flatnonzero(~np.isnan(values[:, key]) & (values[:, key] != column.pooled_code))
        keys, first, codes = np.unique(values[rows, key], return_index=True, return_inverse=True)
        if not 2 <= len(keys) <= min(_MAX_KEYS, len(rows) // 10):
            continue
        # Each row must agree with the first that has its key. A row without a key is compared with itself.
        twin = np.arange(len(values))
        twin[rows] = rows[first][codes]
        candidates = np.flatnonzero(_same(values[unusual, every], values[twin[unusual], every]).all(axis=0))
        candidates = candidates[_same(values[probe, candidates], values[twin[probe], candidates]).all(axis=0)]
        for value in candidates.tolist():
            if value != key and _same(values[:, value], values[twin, value]).all():
                usual = np.unique(values[rows, value], return_counts=True)[1].max()
                if len(rows) - usual >= _EVIDENCE:
                    lookups.append(FunctionalDependency(key, value, keys, values[rows[first], value]))
    return lookups


def _unusual_rows(values: Floats) -> np.ndarray:
    """For each column, a few rows at which it changes. Other rows of a sparse column would agree with any key."""
    rows = np.zeros((_UNUSUAL_ROWS, values.shape[1]), np.intp)
    for j, x in enumerate(values.T):
        if len(changes := np.flatnonzero(~_same(x[1:], x[:-1]))):
            before = changes[np.linspace(0, len(changes) - 1, _UNUSUAL_ROWS // 2).astype(np.intp)]
            rows[:, j] = np.concatenate([before, before + 1])
    return rows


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
    if free.all():
        return []
    solutions = np.linalg.lstsq(triangle[:, free], triangle[:, ~free])[0]
    for place, scaled in zip(np.flatnonzero(~free), solutions.T, strict=True):
        total, terms = order[place], np.array(order)[free][np.abs(scaled) > 1e-6]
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
