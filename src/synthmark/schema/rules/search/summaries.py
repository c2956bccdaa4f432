"""Finds columns that sum up a group of others: their largest, their smallest, and the mean of the same group."""

from collections.abc import Hashable

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.rules.expressions import Name, call
from synthmark.schema.rules.rows import unit_of
from synthmark.schema.rules.search.evidence import Search
from synthmark.schema.rules.search.formulas import accept_formula, fitted_formula

_AGREEMENT = 0.95  # of the probe's rows, for a match to be checked on all
_FIRST_LOOK = 300  # rows
_FEWEST_VALUES = 10  # with fewer, keys or bounds say it better
_FEWEST_FOR_A_MEAN = 3  # the mean of two is found as a sum


def find_summaries(search: Search) -> None:
    numbers = [name for name in search.with_role("number") if name not in search.settled]
    names = [name for name in numbers if len(search.distinct[name]) >= _FEWEST_VALUES]
    x = search.matrix(names)
    for j, target in search.in_time(enumerate(names)):
        for function, sign in (("max", 1), ("min", -1)):
            if not search.is_free(target):
                continue
            members = [k for k in _members(sign * x, j) if search.can_follow(target, names[k])]
            if len(members) > 1 and _is_reached(sign * x, j, members):
                group = [names[k] for k in members]
                formula = fitted_formula(search, target, call(function, *map(Name, group)))
                if formula and accept_formula(search, formula, target) and len(group) >= _FEWEST_FOR_A_MEAN:
                    _find_mean(search, names, x, members)


def _members(x: Floats, j: int) -> list[int]:
    """The columns that never pass column j, and that sometimes come near it."""
    others = np.flatnonzero(~(x[:_FIRST_LOOK] > x[:_FIRST_LOOK, [j]]).any(axis=0))
    gaps = x[:, [j]] - x[:, others]
    others, gaps = others[~(gaps < 0).any(axis=0)], gaps[:, ~(gaps < 0).any(axis=0)]
    is_member = ((gaps == 0) & (x[:, [j]] != 0)).any(axis=0) & (others != j)
    chosen = others[is_member].tolist()
    # Of hourly readings, one between two members belongs too, though it may never have been the day's highest.
    return [k for k in others.tolist() if chosen and chosen[0] <= k <= chosen[-1] and k != j]


def _is_reached(x: Floats, j: int, members: list[int]) -> bool:
    gaps = x[:, j] - np.fmax.reduce(x[:, members], axis=1)
    is_telling = ~np.isnan(gaps) & (x[:, j] != 0)
    return bool(is_telling.any() and np.mean(gaps[is_telling] == 0) >= _AGREEMENT)


def _find_mean(search: Search, names: list[Hashable], x: Floats, members: list[int]) -> None:
    group = [names[k] for k in members]
    gaps = np.abs(x - x[:, members].mean(axis=1, keepdims=True))
    units = np.array([unit_of(search.rows.columns[name]) for name in names])
    is_close = (gaps <= units + 1e-9).sum(axis=0) > _AGREEMENT * (~np.isnan(gaps)).sum(axis=0)
    for target in (names[j] for j in np.flatnonzero(is_close)):
        if search.is_free(target) and search.can_follow(target, *group):
            formula = fitted_formula(search, target, call("mean", *map(Name, group)))
            if formula:
                accept_formula(search, formula, target)
