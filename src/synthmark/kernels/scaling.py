"""Arithmetic on values so large or so small that their squares would overflow or vanish."""

from typing import Any

import numpy as np

from synthmark.kernels.checks import Floats

_ORDINARY_EXPONENT = 100  # within 2**±100, sums of squares and their products are safe in float64


def safe_unit(x: Floats) -> Any:
    """For each column, a power of two that brings it near 1, or exactly 1 if its size is ordinary.

    Dividing by a power of two rounds nothing. Missing values are ignored.
    """
    largest = np.maximum(np.fmax.reduce(x, axis=0, initial=0), -np.fmin.reduce(x, axis=0, initial=0))
    exponent = np.frexp(largest)[1] - 1
    return np.ldexp(1.0, np.where(np.abs(exponent) > _ORDINARY_EXPONENT, exponent, 0))


def in_units(x: Floats, unit: Any) -> Floats:
    """x / unit, which is x itself and no copy where every unit is 1."""
    return x if np.all(unit == 1) else x / unit


def standard_deviation(x: Floats) -> Any:
    """Of each column."""
    unit = safe_unit(x)
    return in_units(x, unit).std(axis=0) * unit


def root_mean_square(x: Floats) -> float:
    """Of all the values."""
    unit = safe_unit(x.ravel())
    return float(np.sqrt(np.mean(in_units(x, unit) ** 2)) * unit)
