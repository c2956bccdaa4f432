"""The keys of synthetic rows: which rows share one, and where a sample's keys start."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.keys.groups import Group

# Two samples of a million rows each then overlap once in half a million pairs, and a spreadsheet holds every digit.
KEY_RANGE = 10**12
_FLOAT_DIGITS = {4: 2**24, 2: 2**11}  # by a float's bytes: the whole numbers that it holds exactly


def first_key(column: Column, count: int, room: int, rng: np.random.Generator) -> int:
    """Where in `room` a sample's stand-ins start, so that two samples share none. A key that only counts has 0."""
    if column.counts_rows and column.origin <= 1:
        return 0
    if pd.api.types.is_numeric_dtype(column.dtype):
        dtype = pd.api.types.pandas_dtype(column.dtype)
        native = np.dtype(getattr(dtype, "numpy_dtype", dtype))
        largest = np.iinfo(native).max if native.kind in "iu" else _FLOAT_DIGITS.get(native.itemsize, 2**53)
        room = min(room, int(largest) - column.origin - count)
    return int(rng.integers(max(room, 1)))


def by_appearance(keys: Floats) -> np.ndarray:
    """Numbers groups from 0 as they first appear. Each row with no key is a group of its own, after those."""
    numbers = pd.factorize(keys)[0]
    is_unnamed = numbers < 0
    numbers[is_unnamed] = numbers.max(initial=-1) + 1 + np.arange(np.count_nonzero(is_unnamed))
    return numbers


def align_groups(groups: Sequence[Group], values: Floats, positions: Mapping[Hashable, int]) -> None:
    """Gives all rows of a group its first row's constant columns, in place. The keys are the last columns."""
    for group, keys in zip(groups, values[:, len(positions) :].T, strict=True):
        columns = [positions[name] for name in group.columns if name in positions]
        numbers = by_appearance(keys)
        values[:, columns] = values[np.ix_(np.unique(numbers, return_index=True)[1][numbers], columns)]


def repeated_rows(
    unique: Sequence[Sequence[Hashable]], groups: Sequence[Group], values: Floats, columns: Sequence[Column]
) -> np.ndarray:
    """Marks the rows that repeat a unique combination. Withheld labels are yet to get their stand-ins."""
    by_name = {c.name: np.where(x == c.pooled_code, np.nan, x) for c, x in zip(columns, values.T, strict=False)}
    by_name |= {group.key: keys for group, keys in zip(groups, values[:, len(columns) :].T, strict=True)}
    is_repeat = np.zeros(len(values), bool)
    for names in unique:
        parts = pd.DataFrame(np.column_stack([by_name[name] for name in names]))
        is_repeat |= (parts.duplicated() & parts.notna().all(axis=1)).to_numpy()
    return is_repeat


def deal_keys(
    groups: Sequence[Group],
    values: Mapping[Hashable, Floats],
    missing: Mapping[Hashable, float],
    n: int,
    rng: np.random.Generator,
    runs: Mapping[Hashable, np.ndarray] | None = None,
) -> Floats:
    """For a method that draws each row alone: in a column for each group, the number of each row's key, or NaN.

    Keys repeat as the real ones do, and go to rows that are alike in the group's columns and lie in one coarser group.
    A key that is in `runs` goes to successive rows of one run instead.
    """
    numbers: dict[Hashable, Floats] = {}
    for group in groups:
        outer = [np.nan_to_num(numbers[key], nan=-1) for key in group.within]
        alike = [values[name] for name in group.usual + group.columns if name in values]
        order = np.lexsort((rng.random(n), *alike, *outer))
        if runs and group.key in runs:
            order, outer = np.arange(n), [*outer, runs[group.key]]
        order = order[rng.random(n) >= missing[group.key]]
        count = int(np.ceil(len(order) / group.sizes.mean))
        sizes = np.resize(rng.permutation(group.sizes.quantiles(count, rng)), len(order))
        is_first = np.isin(np.arange(len(order)), np.cumsum(sizes))
        for key in outer:
            is_first[1:] |= np.diff(key[order]) != 0
        numbers[group.key] = np.full(n, np.nan)
        numbers[group.key][order] = np.cumsum(is_first)
    return np.column_stack(list(numbers.values()))


def keys_by_column(groups: Sequence[Group], keys: Floats) -> dict[Hashable, Floats]:
    """A group's other identifiers, such as the clinic's name beside its number, go with its key."""
    pairs = zip(groups, keys.T, strict=True)
    return {name: x for group, x in pairs for name in (group.key, *group.columns)}
