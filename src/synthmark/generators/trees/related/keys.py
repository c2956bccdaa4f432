"""Turns a drawn table's links into key columns that join."""

from collections.abc import Hashable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from synthmark.generators.trees.related.matching import match
from synthmark.kernels.checks import Floats
from synthmark.schema.columns import STAND_IN_PREFIX
from synthmark.schema.database.keys import NULL, find_rows, nullable
from synthmark.schema.database.schema import Link, TableSchema
from synthmark.schema.keys.fresh_keys import KEY_RANGE
from synthmark.schema.keys.groups import Sizes


def with_keys(
    table: TableSchema,
    frame: pd.DataFrame,
    links: np.ndarray,
    frames: Mapping[str, pd.DataFrame],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The finished table. Its index says which rows are left: one that can have no key of its own is taken out.

    `frame` has the decoded columns, `links` the row of each of `table.parents`, and `frames` the earlier tables.
    """
    is_sound = np.ones(len(frame), bool)
    for link, rows in zip(table.parents, links.T, strict=True):
        is_sound &= _fill(frame, link, rows, frames[link.key.parent], rng)
    for link in table.lookups:
        parent = frames[link.key.parent]
        is_sound &= _fill(frame, link, _reference_rows(table, link, frame, len(parent), rng), parent, rng)
    frame = frame[is_sound].copy(deep=False)
    for key in table.unique:
        if set(key) <= set(frame.columns):
            frame = _without_repeats(frame, key, table, rng)
    for link in table.hierarchies:
        depths, referrers = (frame[name].to_numpy(float, na_value=np.nan) for name in (link.column, link.referrers))
        _fill(frame, link, _superiors(depths, referrers, link, rng), frame, rng)
    return pd.DataFrame({name: _in_dtype(frame[name], dtype, table, name) for name, dtype in table.dtypes.items()})


def _fill(
    frame: pd.DataFrame,
    link: Link,
    rows: np.ndarray,
    parent: pd.DataFrame,
    rng: np.random.Generator,
) -> np.ndarray:
    """Adds the key's columns, and those copied from the parent. Returns which rows found the parent that they need."""
    pairs = list(zip(link.key.columns, link.key.key, strict=True))
    shared = [pair for pair in pairs if pair[0] in frame.columns]
    free = [pair for pair in pairs if pair not in shared]
    is_linked = rows >= 0
    if shared:  # an earlier key has set some of the columns, as a tenant's number is part of every key
        rows = _agreeing(frame[[own for own, _ in shared]], parent[[theirs for _, theirs in shared]], rows, rng)
    is_orphan = ~is_linked & (rng.random(len(rows)) < link.orphans)
    donors = np.where(is_orphan, rng.integers(len(parent), size=len(rows)), rows) if len(parent) else rows
    for own, theirs in [*free, *link.copies]:
        values = parent[theirs] if (donors >= 0).all() else nullable(parent[theirs])
        frame[own] = values.array.take(donors, allow_fill=True)
    if free and is_orphan.any():
        own, theirs = free[-1]
        frame[own] = _with_fresh_values(frame[own], is_orphan, parent[theirs], rng)
    return (rows >= 0) | ~is_linked


def _agreeing(wanted: pd.DataFrame, offered: pd.DataFrame, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same parents where they have the wanted values, and otherwise one that has, or `NULL`."""
    theirs, ours = find_rows(offered, offered), find_rows(wanted, offered)
    order = np.argsort(theirs, kind="stable")
    starts, stops = (np.searchsorted(theirs[order], ours, side) for side in ("left", "right"))
    picks = np.append(order, NULL)[starts + (rng.random(len(rows)) * (stops - starts)).astype(np.intp)]
    agrees = np.append(theirs, NULL)[rows] == ours
    return np.where((rows < 0) | (ours < 0), NULL, np.where(agrees, rows, picks))


def _reference_rows(
    table: TableSchema, link: Link, frame: pd.DataFrame, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A row that too few subjects refer to has a stand-in, which becomes one of the rows that are not common."""
    assert table.schema is not None
    rows = frame[link.column].to_numpy(np.int64, na_value=NULL, copy=True)
    common = table.schema.column(link.column, "a key").categories
    is_stand_in = (rows >= 0) & ~np.isin(rows, common)
    if is_stand_in.any():
        rare = rng.permutation(np.setdiff1d(np.arange(count), common))
        rows[is_stand_in] = rare[pd.factorize(rows[is_stand_in])[0] % len(rare)]
    return rows


def _superiors(depths: Floats, referrers: Floats, link: Link, rng: np.random.Generator) -> np.ndarray:
    """For each row, one of the level above, or `NULL` at the top. A row of no depth may refer to any.

    The drawn depths only rank the rows, since the few at the top of a real hierarchy were withheld from the model.
    """
    if link.levels:
        ranked = np.lexsort((-referrers, depths))[: np.count_nonzero(~np.isnan(depths))]
        depths = depths.copy()
        depths[ranked] = Sizes(np.arange(len(link.levels)), np.array(link.levels)).quantiles(len(ranked), rng)
    rows, referrers = np.full(len(depths), NULL), np.nan_to_num(referrers)
    levels = pd.Series(depths).groupby(depths).indices
    members = [levels[depth] for depth in sorted(levels)]
    pairs = [*zip(members[1:], members, strict=False), (np.flatnonzero(np.isnan(depths)), np.arange(len(depths)))]
    for below, above in pairs:
        no_wishes = np.zeros((len(below), 0)), np.zeros((len(above), 0))
        rows[below] = above[match(*no_wishes, referrers[above], below, rng)]
    if link.loops and members:
        rows[members[0]] = members[0]
    return rows


def _without_repeats(
    frame: pd.DataFrame, key: list[Hashable], table: TableSchema, rng: np.random.Generator
) -> pd.DataFrame:
    """Repeats are left only where values have run out. A key with a column of its own then gets new ones."""
    is_repeat = (frame.duplicated(key) & frame[key].notna().all(axis=1)).to_numpy()
    if not is_repeat.any():
        return frame
    own = [name for name in key if name in table.roles and frame[name].dtype.kind not in "bm"]
    if not (own and (key == table.primary_key or own == key)):
        return frame[~is_repeat].copy(deep=False)
    name = max(reversed(own), key=lambda name: table.roles[name] == "identifier")
    frame[name] = _with_fresh_values(frame[name], is_repeat, frame[name], rng)
    return frame


def _with_fresh_values(values: pd.Series, where: np.ndarray, taken: pd.Series, rng: np.random.Generator) -> pd.Series:
    """With values that `taken` lacks, all different: numbers or days past its last, or stand-ins."""
    steps = np.arange(1, np.count_nonzero(where) + 1)
    taken = pd.Series(taken.dropna().to_numpy(object)).infer_objects()
    fresh: list[object]
    if taken.dtype.kind in "iuf":
        fresh = list(int(taken.max()) + steps)
    elif taken.dtype.kind == "M":
        fresh = list(taken.max() + pd.to_timedelta(steps, unit="D"))
    else:
        fresh = [f"{STAND_IN_PREFIX}{number}" for number in rng.integers(KEY_RANGE) + steps]
    changed = values.to_numpy(object, copy=True)
    changed[where] = fresh
    return nullable(pd.Series(changed, values.index))


def _in_dtype(values: pd.Series, dtype: str, table: TableSchema, name: Hashable) -> pd.Series:
    """A key in its real column's dtype, unless that would change it."""
    if str(values.dtype) == dtype or (name in table.roles and not any(name in key for key in table.unique)):
        return values
    with suppress(TypeError, ValueError, OverflowError):
        cast = values.astype(dtype)
        if np.array_equal(*(x.to_numpy(object, na_value=None) for x in (cast, values))):
            return cast
    return values
