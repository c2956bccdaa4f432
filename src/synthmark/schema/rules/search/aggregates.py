"""Finds aggregates: a group's columns that sum up its rows, and columns that share out a whole."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.layout import group_codes
from synthmark.schema.rules.aggregates import OF_A_GROUP, Aggregate
from synthmark.schema.rules.arithmetic import LOST_DIGITS
from synthmark.schema.rules.relations import plain_numbers
from synthmark.schema.rules.rows import unit_of

_MOST_COLUMNS, _MOST_FACTORS = 60, 8  # of the rows' columns that are tried alone, and in products of two
_GROUPS, _MOST_ROWS = 200, 20_000  # with several rows, that are searched
_FEWEST_GROUPS = 20  # fewer could match by chance
_FEWEST_VALUES = 5  # of a group's column; with fewer, its rows' extremes are often the same by chance
_MOST_EXCEPTIONS = 0.02  # of the groups
_WHOLES = (1.0, 100.0)  # a fraction, or a percentage
_COARSEST_PART = 0.02  # of a whole, for parts to miss it by their rounding; flags must meet it exactly


def find_in_table(frame: pd.DataFrame, columns: Sequence[Column], key: list[Hashable]) -> list[Aggregate]:
    """Under one key of a table or a series."""
    groups, rows = _searched(group_codes(frame, key))
    numbers = _numbers(frame, columns, rows) if len(rows) else {}
    firsts = np.unique(groups, return_index=True)[1]
    constant = [c for c, x in numbers.values() if np.array_equal(x, x[firsts][groups], equal_nan=True)]
    of_groups = {c.name: (c, numbers.pop(c.name)[1][firsts]) for c in constant}
    return [*_of_rows(numbers, groups, key), *_of_groups(numbers, of_groups, groups, key)]


def find_in_parent(
    child: pd.DataFrame,
    columns: Sequence[Column],
    parent: pd.DataFrame,
    parent_columns: Sequence[Column],
    key: Hashable,
) -> list[Aggregate]:
    """The child's column `key` holds the number of each row's parent."""
    parents = child[key].fillna(-1).to_numpy(np.intp)
    groups, rows = _searched(parents)
    if not len(rows):
        return []
    of_groups = _numbers(parent, parent_columns, np.unique(parents[rows]))
    found = _of_groups(_numbers(child, columns, rows), of_groups, groups, [key])
    return [replace(rule, in_parent=True) for rule in found]


_Numbers = dict[Hashable, tuple[Column, Floats]]


def _searched(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some whole groups of several rows: each of their rows' group, numbered afresh in the same order, and the rows."""
    sizes = np.bincount(codes[codes >= 0])
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(sizes > 1))[:_GROUPS]
    chosen = chosen[: max(np.searchsorted(np.cumsum(sizes[chosen]), _MOST_ROWS), _FEWEST_GROUPS)]
    rows = np.flatnonzero(np.isin(codes, chosen) & (len(chosen) >= _FEWEST_GROUPS))
    return np.unique(codes[rows], return_inverse=True)[1], rows


def _numbers(frame: pd.DataFrame, columns: Sequence[Column], rows: np.ndarray) -> _Numbers:
    usable = [c for c in columns if c.role in ("number", "time") and c.varies and not c.base and c.name in frame]
    return {c.name: (c, plain_numbers(c, frame[c.name].iloc[rows])) for c in usable[:_MOST_COLUMNS]}


def _tolerance(column: Column, x: Floats) -> float:
    """The column's rounding, and lost digits. Those go by a power of ten, which is no row's own."""
    spread = np.fmax.reduce(x, initial=-np.inf) - np.fmin.reduce(x, initial=np.inf)
    return unit_of(column) / 2 + (LOST_DIGITS * 10 ** np.floor(np.log10(spread)) if spread > 0 else 0.0)


def _of_groups(rows: _Numbers, of_groups: _Numbers, groups: np.ndarray, key: list[Hashable]) -> Iterator[Aggregate]:
    targets = {name: pair for name, pair in of_groups.items() if len(pd.unique(pair[1])) >= _FEWEST_VALUES}
    tolerances = {name: float(_tolerance(*pair)) for name, pair in targets.items()}
    numbers = {name: x for name, (_, x) in rows.items()}
    amounts = [name for name, (column, _) in rows.items() if column.role == "number"]
    candidates = [Aggregate(function, [name], None, key) for name, function in product(rows, OF_A_GROUP)]
    candidates += [Aggregate("sum", list(pair), None, key) for pair in combinations(amounts[:_MOST_FACTORS], 2)]
    for rule in candidates if targets else ():
        values, (source, x) = rule.by_group(numbers, groups, groups.max() + 1), rows[rule.sources[0]]
        # Where a group's rows are all alike, most functions give that value.
        is_telling = np.bincount(groups, np.abs(x - values[groups]) > unit_of(source) / 2) > 0
        for name, (column, y) in list(targets.items()):
            errors = np.abs(values - y)
            matches = np.count_nonzero(is_telling & (errors <= tolerances[name]))
            is_kept = np.count_nonzero(errors > tolerances[name]) <= _MOST_EXCEPTIONS * matches
            if column.role == source.role and matches >= _FEWEST_GROUPS and is_kept:
                del targets[name]
                yield replace(rule, target=name, tolerance=tolerances[name])


def _of_rows(rows: _Numbers, groups: np.ndarray, key: list[Hashable]) -> Iterator[Aggregate]:
    """Columns that add up to a whole in each group: as another column's shares if they are, or else by themselves."""
    numbers = {name: x for name, (column, x) in rows.items() if column.role == "number"}
    for name, scale in product(numbers, _WHOLES):
        unit = unit_of(rows[name][0])
        tolerance = float(unit / 2 * (unit < _COARSEST_PART * scale) + LOST_DIGITS * scale)
        whole = Aggregate("whole", [name], name, key, tolerance, scale)
        if not 0 <= np.fmin.reduce(numbers[name]) <= np.fmax.reduce(numbers[name]) <= scale:
            continue
        if np.mean(whole.broken(numbers, groups) | np.isnan(numbers[name])) <= _MOST_EXCEPTIONS:
            shares = (replace(whole, function="share", sources=[other]) for other in numbers if other != name)
            yield next((rule for rule in shares if _is_share(rule, numbers, groups)), whole)


def _is_share(rule: Aggregate, numbers: dict[Hashable, Floats], groups: np.ndarray) -> bool:
    errors = np.abs(rule.by_row(numbers, groups) - numbers[rule.target])
    return bool(np.mean(errors <= rule.tolerance) >= 1 - _MOST_EXCEPTIONS)
