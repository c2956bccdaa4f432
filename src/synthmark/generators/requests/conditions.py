"""`given=`: the user's conditions, as bounds on encoded values."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.rules.dependencies import whole_dependencies
from synthmark.schema.schema import Schema


class Bounds(NamedTuple):
    """Both ends count. NaN at both asks for a missing value."""

    low: float
    high: float

    def holds(self, x: Floats) -> np.ndarray:
        return np.isnan(x) if np.isnan(self.low) else (x >= self.low) & (x <= self.high)


def within(values: Floats, bounds: Mapping[int, Bounds]) -> np.ndarray:
    return np.all([np.ones(len(values), bool), *(limits.holds(values[:, j]) for j, limits in bounds.items())], axis=0)


def describe(given: Mapping[Hashable, Any]) -> str:
    return " and ".join(f"{name}={value!r}" for name, value in given.items())


def to_bounds(column: Column, wanted: Any, option: str = "given") -> Bounds:
    """A value, None for missing, or a (low, high) pair with None for an open end. Text is read as the column's type."""

    def impossible(reason: str) -> ValueError:
        return ValueError(f"{option} {column.name}={wanted!r} is impossible: {reason}")

    is_range = isinstance(wanted, tuple | list)
    if not is_range and pd.isna(wanted):
        if not column.missing:
            raise impossible("the column is never missing")
        return Bounds(np.nan, np.nan)
    if column.missing == 1:
        raise impossible("the column is empty")
    if column.role == "category":
        exact = [i for i, level in enumerate(column.categories) if not is_range and level == wanted]
        alike = [
            i for i, level in enumerate(column.categories) if str(level).casefold() == str(wanted).strip().casefold()
        ]
        if len(exact or alike) != 1:
            levels = ", ".join(map(repr, column.categories[:12])) + ", ..." * (len(column.categories) > 12)
            raise impossible(f"it takes one of {levels}")
        return Bounds(*(exact or alike) * 2)
    if is_range and len(wanted) != 2:
        raise impossible("a range is (low, high)")
    try:
        ends = zip(wanted if is_range else (wanted, wanted), (column.low, column.high), strict=True)
        low, high = (limit if end is None else _encoded(column, end) for end, limit in ends)
    except (TypeError, ValueError):
        raise impossible(f"the column holds {column.role}s") from None
    low, high = max(low, column.low), min(high, column.high)
    if not low <= high:
        raise impossible(
            "the real values run from {} to {}".format(*column.decode(np.array([column.low, column.high])))
        )
    low, high = column.snap_up(np.array([low]))[0], -column.snap_up(np.array([-high]))[0]
    if low > high:
        raise impossible("the column is not that finely divided")
    return Bounds(float(low), float(high))


def _encoded(column: Column, value: Any) -> float:
    if column.role == "time":
        value = pd.Timedelta(value) if column.is_duration else pd.Timestamp(value)
    return float(column.encode(pd.Series([value]))[0])


def bounds_of(schema: Schema, given: Mapping[Hashable, Any]) -> dict[int, Bounds]:
    """By position among the modelled columns. A label that only one code has settles that code too."""
    bounds = {}
    for name, wanted in given.items():
        column = schema.column(name, "given")
        is_derived = column.name in schema.counter_names or (column.varies and column not in schema.modelled)
        if column.role in ("identifier", "drop") or is_derived:
            raise ValueError(
                f"given cannot set {column.name!r}: it is an identifier, a counter, dropped, or set by the clock"
            )
        limits = to_bounds(column, wanted)
        if column.varies:
            bounds[schema.modelled.index(column)] = limits
    for lookup in whole_dependencies(schema.rules, schema.modelled):
        if lookup.value in bounds:
            keys = lookup.keys[bounds[lookup.value].holds(lookup.values)]
            if lookup.key in bounds and not bounds[lookup.key].holds(keys).any():
                raise ValueError(f"given {describe(given)} is impossible: no real row has them together")
            if len(keys) == 1 and not schema.modelled[lookup.key].missing:
                bounds[lookup.key] = Bounds(keys[0], keys[0])
    return bounds
