"""The one repair stage between a generator's raw numbers and its output."""

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.rules.relations import FunctionalDependency, Order, Relations, Sum


def repair(values: Floats, columns: list[Column], relations: Relations) -> Floats:
    """Rounds each column to its resolution, brings it into the range seen, and restores the relations. In place."""
    for j, column in enumerate(columns):
        values[:, j] = np.clip(column.snap(values[:, j]), column.low, column.high)
    settled = _restore_lookups(values, relations.lookups)
    _restore_orders(values, columns, relations.orders, settled)
    for total in relations.sums:
        _restore_sum(values, columns[total.total], total)
    return values


def _restore_lookups(values: Floats, lookups: list[FunctionalDependency]) -> set[int]:
    """Finer keys go first. Returns the columns that must not move again."""
    settled: set[int] = set()
    for lookup in sorted(lookups, key=lambda lookup: -len(lookup.keys)):
        rows = np.flatnonzero(~np.isnan(values[:, lookup.key]))
        if lookup.partial:
            rows = rows[np.isin(values[rows, lookup.key], lookup.keys)]
        values[rows, lookup.key] = lookup.keys[lookup.nearest(values[rows, lookup.key])]
        if lookup.value in settled and lookup.key not in settled:  # a second key must give way to the first
            wrong = ~lookup.holds(values)
            values[wrong, lookup.key] = lookup.key_for(values[wrong, lookup.value])
        else:
            values[rows, lookup.value] = lookup.value_for(values[rows, lookup.key])
        settled |= {lookup.key, lookup.value}
    return settled


def _restore_sum(values: Floats, column: Column, total: Sum) -> None:
    """A row whose total would leave the real range takes the terms of the last row whose total does not."""
    expected = column.snap(total.expected(values))
    outside = (expected < column.low - total.tolerance) | (expected > column.high + total.tolerance)
    donors = np.flatnonzero(~outside & ~np.isnan(expected))
    if len(donors):
        rows = np.flatnonzero(outside)
        given = donors[np.searchsorted(donors, rows) - 1]
        values[rows[:, None], total.terms], expected[rows] = values[given[:, None], total.terms], expected[given]
    known = ~np.isnan(expected + values[:, total.total])
    values[known, total.total] = np.clip(expected[known], column.low, column.high)


def _restore_orders(values: Floats, columns: list[Column], orders: list[Order], settled: set[int]) -> None:
    for _ in range(len(columns)):  # mending one pair may break the next
        mended = False
        for order in orders:
            if len(rows := np.flatnonzero(~order.holds(values))):
                low, high, mended = order.low, order.high, True
                if high in settled and low not in settled:
                    values[rows, low] = np.maximum(
                        -columns[low].snap_up(order.shift - values[rows, high]), columns[low].low
                    )
                else:
                    values[rows, high] = np.minimum(
                        columns[high].snap_up(values[rows, low] + order.shift), columns[high].high
                    )
        if not mended:
            break


def fold(path: Floats, low: float, high: float) -> Floats:
    """Reflects a path at the bounds. A random walk that was only clipped would lie flat along them."""
    if low == high:
        return np.full_like(path, low)
    width = high - low
    return np.where((low <= path) & (path <= high), path, high - np.abs((path - low) % (2 * width) - width))
