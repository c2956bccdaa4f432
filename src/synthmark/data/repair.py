"""The one repair stage between a generator's raw numbers and its output."""

import numpy as np

from synthmark.data.schema import Schema
from synthmark.kernels.checks import Floats


def repair(values: Floats, schema: Schema) -> Floats:
    """Rounds each column to its resolution, and brings it into the range seen. Works in place."""
    for j, column in enumerate(schema.modelled):
        values[:, j] = np.clip(column.snap(values[:, j]), column.low, column.high)
    return values


def fold(path: Floats, low: float, high: float) -> Floats:
    """Reflects a path at the bounds. A random walk that was only clipped would lie flat along them."""
    if low == high:
        return np.full_like(path, low)
    width = high - low
    return np.where((low <= path) & (path <= high), path, high - np.abs((path - low) % (2 * width) - width))
