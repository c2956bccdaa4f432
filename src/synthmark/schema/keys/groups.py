"""Rows that belong together: a key that repeats, with the columns that are constant within it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.io.model_file import stored
from synthmark.schema.columns import Column
from synthmark.schema.keys.identifiers import is_part_of_a_name
from synthmark.schema.layout import Layout, entity_codes

_FEWEST_REPEATS = 0.05  # of a key's rows; fewer are slips in a key that should be unique
_FEWEST_GROUPS = 3  # fewer leave nothing to learn a parent table from
_MOST_GROUPS = 8  # keys that are modelled as parents; the tests between them grow with its square
_USUAL_SHARE = 0.9
_CHANCE_REPEATS = 10  # a combination is unique on purpose if shuffling a column makes so many repeats
_MOST_COMBINATIONS = 300  # that are tried for being unique
_ROWS_OF_A_LABEL = 3  # on average; a column whose values come more seldom is a reading
_TURNS = 0.25  # a number in random order rises, and falls, in half of its steps; a course hardly ever turns
_SCREENED_ROWS = 5000  # the first rows, which already rule out most columns


class Sizes(NamedTuple):
    """How many parents have each number of children."""

    children: np.ndarray
    parents: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray) -> "Sizes":
        return cls(*np.unique(counts, return_counts=True))

    @property
    def mean(self) -> float:
        return float(np.average(self.children, weights=self.parents))

    def quantiles(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """n counts in rising order, evenly spaced over the distribution."""
        points = (np.arange(n) + rng.random()) * self.parents.sum() / max(n, 1)
        return self.children[np.searchsorted(np.cumsum(self.parents)[:-1], points, "right")]


def pooled_sizes(counts: np.ndarray, min_subjects: int) -> np.ndarray:
    """Numbers of children with the same total, where parents whose number is rare share theirs evenly."""
    order = np.argsort(-counts, kind="stable")
    is_rare = np.bincount(counts)[counts[order]] < min_subjects
    if not is_rare.any():
        return counts
    is_rare[:min_subjects] = True  # so that there is a full pool
    rare, pooled = order[is_rare], counts.copy()
    for pool in np.array_split(rare, max(len(rare) // min_subjects, 1)):
        pooled[pool] = (counts[pool].sum() + np.arange(len(pool))[::-1]) // len(pool)
    return pooled


@dataclass(eq=False)
class Group:
    """A parent table in disguise."""

    key: Hashable
    columns: list[Hashable]  # constant within it, and within no coarser group
    within: list[Hashable]  # the keys of the coarser groups that it lies in
    sizes: Sizes  # in rows
    has_gaps: bool  # whether some rows have no key
    usual: list[Hashable]  # the other columns that nearly all its rows agree on

    def __str__(self) -> str:
        nesting = f", within {self.within[-1]!r}" if self.within else ""
        columns = f"; constant: {', '.join(map(repr, self.columns))}" if self.columns else ""
        return f"{self.key!r}: {self.sizes.parents.sum():,} groups of {self.sizes.mean:.1f} rows{nesting}{columns}"

    def to_state(self) -> dict[str, Any]:
        return stored(self, "key columns within has_gaps usual") | {"sizes": list(self.sizes)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Group":
        return cls(
            state["key"], state["columns"], state["within"], Sizes(*state["sizes"]), state["has_gaps"], state["usual"]
        )


def direct_parents(groups: Sequence[Group], child: Group | None) -> list[int]:
    """The groups that a group, or else a row, lies in with no other between."""
    above = [group for group in groups if child is None or group.key in child.within]
    further = {key for group in above for key in group.within}
    return [number for number, group in enumerate(groups) if group in above and group.key not in further]


def find_structure(
    frame: pd.DataFrame, columns: Sequence[Column], keys: Sequence[Hashable], layout: Layout, min_subjects: int
) -> tuple[list[Group], list[list[Hashable]]]:
    """The groups that the `keys` make, and the combinations of columns that are unique."""
    if layout.kind == "table":
        groups = find_groups(frame, columns, [key for key in keys if not is_part_of_a_name(key)], min_subjects)
        return groups, _unique_in_groups(frame, columns, groups) if groups else []
    if layout.entity and layout.time is None:
        key = layout.entity[-1]
        numbered = frame.copy(deep=False)
        numbered[key] = entity_codes(frame, layout.entity)
        return _entity_as_group(numbered, columns, key, min_subjects)
    return [], []


def find_groups(frame: pd.DataFrame, columns: Sequence[Column], keys: Sequence[Hashable], least: int) -> list[Group]:
    """The groups that those of the `keys` which repeat make, coarsest first. Sizes are pooled among `least`."""
    codes = {key: pd.factorize(frame[key])[0] for key in keys}
    repeating = [key for key in keys if _repeats(codes[key])]
    # Of two names for the same groups, the one with fewer gaps is the key, and the other its column.
    repeating.sort(key=lambda key: (codes[key].max() + np.count_nonzero(codes[key] < 0), (codes[key] < 0).sum()))
    modelled = {column.name for column in columns if column.varies}
    free = [column.name for column in columns if column.role == "identifier" or column.name in {*modelled, *keys}]
    groups: list[Group] = []
    for key in repeating:
        if key not in free or len(groups) == _MOST_GROUPS:
            continue
        if key not in modelled:  # a number that tells subjects apart is one of their columns too
            free.remove(key)
        constant = [name for name in free if is_constant(frame[name], codes[key])]
        free = [name for name in free if name not in constant]
        within = [group.key for group in groups if is_constant(frame[group.key], codes[key])]
        counts = np.bincount(codes[key][codes[key] >= 0])
        usual = [name for name in free if name in modelled and _agreement(frame[name], codes[key]) >= _USUAL_SHARE]
        sizes, has_gaps = Sizes.of(pooled_sizes(counts, least)), bool((codes[key] < 0).any())
        groups.append(Group(key, constant, within, sizes, has_gaps, usual))
    return groups


def _repeats(codes: np.ndarray) -> bool:
    return bool(_FEWEST_GROUPS <= codes.max() + 1 <= (1 - _FEWEST_REPEATS) * np.count_nonzero(codes >= 0))


def _agreement(values: pd.Series, groups: np.ndarray) -> float:
    """The share of rows that have the value of their group's previous row, of those that would not by chance."""
    order = np.argsort(groups, kind="stable")
    codes, is_pair = pd.factorize(values)[0][order], (np.diff(groups[order]) == 0) & (groups[order][1:] >= 0)
    by_chance = np.sum((np.bincount(codes + 1) / len(codes)) ** 2)
    return float((np.mean((np.diff(codes) == 0)[is_pair]) - by_chance) / max(1 - by_chance, 1e-9))


def is_constant(values: pd.Series, groups: np.ndarray) -> bool:
    """Whether each group's rows have one value. Being missing counts as a value."""
    for rows in (slice(_SCREENED_ROWS), slice(None)):
        is_named = groups[rows] >= 0
        codes, named = pd.factorize(values.iloc[rows])[0][is_named], groups[rows][is_named]
        one_of_each = np.zeros(groups.max() + 1, np.intp)
        one_of_each[named] = codes
        if (one_of_each[named] != codes).any():
            return False
    return True


def _unique_in_groups(frame: pd.DataFrame, columns: Sequence[Column], groups: Sequence[Group]) -> list[list[Hashable]]:
    keys = [groups[number].key for number in direct_parents(groups, None)]
    taken = {name for group in groups for name in group.columns}
    others = [column.name for column in columns if column.varies and column.name not in taken]
    return find_unique({name: pd.factorize(frame[name])[0] for name in keys + others}, keys, others)


def find_unique(
    codes: Mapping[Hashable, np.ndarray], keys: list[Hashable], others: list[Hashable]
) -> list[list[Hashable]]:
    """Two or three columns, a key among them, whose values never come together twice though by chance they would.

    `codes` numbers each column's values, with a negative number for none.
    """
    others = sorted(others, key=lambda name: -codes[name].max())  # the last is what changes to mend a repeat
    rng, found = np.random.default_rng(0), list[list[Hashable]]()
    candidates = (names for size in (2, 3) for names in combinations(keys + others, size) if names[0] in keys)
    for names in islice(candidates, _MOST_COMBINATIONS):
        parts = [codes[name] for name in names]
        if any(set(known) <= set(names) for known in found) or _count_repeats([p[:_SCREENED_ROWS] for p in parts]):
            continue
        if not _count_repeats(parts) and _count_repeats([*parts[:-1], rng.permutation(parts[-1])]) >= _CHANCE_REPEATS:
            found.append(list(names))
    return found


def _count_repeats(codes: Sequence[np.ndarray]) -> int:
    """Among the rows that have every value."""
    rows = np.array(codes)
    rows = rows[:, (rows >= 0).all(axis=0)]
    combined = np.zeros(rows.shape[1], np.int64)
    for x in rows:
        combined = pd.factorize(combined * (x.max(initial=0) + 1) + x)[0]
    return len(combined) - (combined.max(initial=-1) + 1)


def _entity_as_group(
    frame: pd.DataFrame, columns: Sequence[Column], key: Hashable, least: int
) -> tuple[list[Group], list[list[Hashable]]]:
    """A series' entity as a group, if its rows are a set and not a course: each has a different label, in any order."""
    groups = find_groups(frame, columns, [key], least)
    pairs = [names for names in _unique_in_groups(frame, columns, groups) if len(names) == 2]

    def is_label(name: Hashable) -> bool:
        is_number = frame[name].dtype.kind in "iufmM"
        ranks = pd.Series(pd.factorize(frame[name], sort=is_number)[0])
        steps = ranks.groupby(frame[key].to_numpy()).diff().dropna()
        is_shuffled = min((steps < 0).mean(), (steps > 0).mean()) > _TURNS
        return bool(ranks.max() < len(ranks) / _ROWS_OF_A_LABEL and (is_shuffled or not is_number))

    unique = [names for names in pairs if is_label(names[1])]
    return (groups, unique) if unique else ([], [])
