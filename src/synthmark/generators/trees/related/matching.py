"""Gives children their further parents, and keeps unique what must be."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from synthmark.generators.requests.quotas import apportion
from synthmark.kernels.checks import Floats

_ROUNDS = 60  # of mending repeats, each of which looks a little further for a free value
_FIRST_REACH = 4  # in rows
_GROWTH = 1.25  # of that distance, from one round to the next
_MOST_VALUES_TRIED = 200  # one by one, for the repeats that are left


def match(
    wanted: Floats, offered: Floats, capacities: np.ndarray, families: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A parent for each child, like the one that it wants, with children in proportion to the `capacities`.

    Each parent gets a slot for each child. Both sides are sorted by the first column and paired by rank; where slots
    tie, the next column decides. That is optimal transport in one dimension, applied again within each tie.
    Children who want the same are ranked by their `families`, so that siblings are all moved the same way.
    """
    count = len(wanted)
    if not count or not len(capacities):
        return np.full(count, -1)
    shuffled = rng.permutation(len(capacities))  # so that rounding favours no one
    weights = capacities[shuffled] if capacities.any() else np.ones(len(capacities))
    slots = rng.permutation(np.repeat(shuffled, apportion(weights, count)))
    distinct, family = np.unique(families, return_inverse=True)
    children = np.lexsort((rng.random(count), rng.permutation(len(distinct))[family]))
    ties = np.zeros(count, np.intp)
    for wish, offer in zip(wanted.T, np.nan_to_num(offered, nan=-np.inf).T, strict=True):
        slots = slots[np.lexsort((offer[slots], ties))]
        children = children[np.lexsort((np.nan_to_num(wish[children], nan=-np.inf), ties))]
        is_new = (np.diff(ties) != 0) | (offer[slots[1:]] != offer[slots[:-1]])
        ties = np.r_[0, np.cumsum(is_new)]
    parents = np.empty(count, np.intp)
    parents[children] = slots[np.lexsort((rng.random(count), ties))]
    return parents


def change_repeats(fixed: Floats, x: Floats, is_ordered: bool, rng: np.random.Generator) -> None:
    """Changes `x` in place where it repeats within rows of equal `fixed`, to a value that a similar row has."""
    groups = combination_codes(fixed)
    order = np.argsort(x, kind="stable") if is_ordered else np.lexsort((rng.random(len(x)), groups))
    pool, position = x[order], np.argsort(order)
    rows, repeats = _repeats_among(np.arange(len(x)), groups, x)
    for round_ in range(_ROUNDS):
        if not len(repeats):
            return
        x[repeats] = pool[_nearby(position[repeats], round_, len(x), rng)]
        rows, repeats = _repeats_among(rows, groups, x, last=repeats)
    for value in rng.permutation(pd.unique(pool))[:_MOST_VALUES_TRIED]:
        if not len(repeats):
            return
        x[repeats] = value
        rows, repeats = _repeats_among(rows, groups, x, last=repeats)


def swap_repeats(
    fixed: Floats, parents: np.ndarray, keys: Floats, offered: Floats, reach: float, rng: np.random.Generator
) -> None:
    """Where a parent's key repeats within rows of equal `fixed`, swaps it in place for a similar parent.

    A swap leaves every parent its number of children. The rows that swap are at most the share `reach` of all rows
    apart, in the order of their parents' features.
    """
    groups, linked = combination_codes(fixed), np.flatnonzero(parents >= 0)
    key_codes = combination_codes(keys)
    order = linked[np.lexsort((rng.random(len(linked)), *offered[parents[linked]].T[::-1]))]
    groups = groups[order] * len(keys)
    for round_ in range(_ROUNDS):
        chosen = key_codes[parents[order]]
        taken = pd.Index(groups + chosen)
        repeats = np.flatnonzero(taken.duplicated())
        if not len(repeats) or _FIRST_REACH * _GROWTH**round_ > reach * len(order):
            return
        partners = _nearby(repeats, round_, len(order), rng)
        taken = taken.unique()
        is_free = taken.get_indexer(groups[repeats] + chosen[partners]) < 0
        is_free &= taken.get_indexer(groups[partners] + chosen[repeats]) < 0
        pairs = np.column_stack([repeats, partners])[is_free]
        is_busy = pd.Index(pairs.ravel()).duplicated().reshape(-1, 2).any(axis=1)  # a row swaps once in a round
        a, b = order[pairs[~is_busy]].T
        parents[a], parents[b] = parents[b], parents[a]


def combination_codes(columns: Floats) -> np.ndarray:
    """A number for each distinct row, rising with the first column."""
    codes = np.zeros(len(columns), np.int64)
    for x in columns.T:
        distinct, index = np.unique(x, return_inverse=True)
        codes = np.unique(codes * len(distinct) + index, return_inverse=True)[1]
    return codes


def dense_ranks(fixed: Floats, x: Floats) -> Floats:
    """How many distinct values below each one the rows of equal `fixed` have."""
    return pd.Series(x).groupby(combination_codes(fixed)).rank(method="dense").to_numpy() - 1


def coarsened(offered: Floats, is_exact: Sequence[bool], levels: int) -> Floats:
    """With numbers cut into quantiles, so that they tie and leave the next column something to decide."""
    coarse = offered.copy()
    for j in range(offered.shape[1] - 1):
        if not is_exact[j]:
            coarse[:, j] = np.ceil(pd.Series(offered[:, j]).rank(pct=True) * levels)
    return coarse


def _nearby(positions: np.ndarray, round_: int, count: int, rng: np.random.Generator) -> np.ndarray:
    reach = int(min(_FIRST_REACH * _GROWTH**round_, count))
    return rng.integers(np.maximum(positions - reach, 0), np.minimum(positions + reach + 1, count))


def _repeats_among(
    rows: np.ndarray, groups: np.ndarray, x: Floats, last: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the groups that still have repeats, and the repeats. Of two equal rows, one in `last` repeats."""
    if last is not None:
        rows = np.r_[rows[~np.isin(rows, last)], last]
    is_repeat = pd.DataFrame({"group": groups[rows], "x": x[rows]}).duplicated().to_numpy() & ~np.isnan(x[rows])
    repeats = rows[is_repeat]
    return rows[np.isin(groups[rows], groups[repeats])], repeats
