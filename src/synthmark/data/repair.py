"""The one repair stage between a generator's raw numbers and its output."""

import numpy as np

from synthmark.data.columns import Column
from synthmark.data.relations import Relations
from synthmark.kernels.checks import Floats


def repair(values: Floats, columns: list[Column], relations: Relations) -> Floats:
    """Rounds each column to its resolution, brings it into the range seen, and restores the relations. In place."""
    for j, column in enumerate(columns):
        values[:, j] = np.clip(column.snap(values[:, j]), column.low, column.high)
    # Finer keys go first. A column that a key has settled is not moved again, or the lookup would break.
    settled: set[int] = set()
    for lookup in sorted(relations.lookups, key=lambda lookup: -len(lookup.keys)):
        rows = np.flatnonzero(~np.isnan(values[:, lookup.key]))
        at = lookup.nearest(values[rows, lookup.key])
        values[rows, lookup.key], values[rows, lookup.value] = lookup.keys[at], lookup.values[at]
        settled |= {lookup.key, lookup.value}
    for _ in range(len(columns)):  # mending one pair may break the next
        mended = False
        for order in relations.orders:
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
    return values


def fold(path: Floats, low: float, high: float) -> Floats:
    """Reflects a path at the bounds. A random walk that was only clipped would lie flat along them."""
    if low == high:
        return np.full_like(path, low)
    width = high - low
    return np.where((low <= path) & (path <= high), path, high - np.abs((path - low) % (2 * width) - width))
