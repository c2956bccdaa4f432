"""Brings a generator's raw numbers within what each column can hold."""

from dataclasses import replace

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column


def repair(values: Floats, columns: list[Column]) -> Floats:
    """Rounds each column to its resolution, and brings it into the released range. In place."""
    for j, column in enumerate(columns):
        values[:, j] = np.clip(column.snap(values[:, j]), column.low, column.high)
    return values


def without_ends(column: Column) -> Column:
    """For a column with a trend. One that was never negative stays so."""
    return replace(column, low=0.0 if column.low >= 0 else -np.inf, high=np.inf)


def fold(path: Floats, low: float, high: float) -> Floats:
    """Reflects a path at the bounds. A random walk that was only clipped would lie flat along them."""
    if low == high:
        return np.full_like(path, low)
    width = high - low
    return np.where((low <= path) & (path <= high), path, high - np.abs((path - low) % (2 * width) - width))
