"""Whose rows these are, and how many subjects share a value."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.keys.column_counts import ColumnCounts
from synthmark.schema.keys.identifiers import (
    MANY,
    find_fingerprint,
    has_attributes,
    hints_at_people,
    hints_at_things,
    is_part_of_a_name,
    names_people,
)
from synthmark.schema.layout import Layout, group_codes

MIN_SUBJECTS = 3  # the usual threshold in statistical disclosure control: two could each subtract their own value
FEWEST_PEOPLE = 10  # people count sooner than machines do, but a handful leave no range to release

Key = list[Hashable]  # columns that together name a subject


@dataclass
class SubjectKeys:
    """`main` names the subjects, the chief key first. `few` names people who are too few to count every column by."""

    main: list[Key] = field(default_factory=list)
    few: list[Key] = field(default_factory=list)

    @classmethod
    def find(cls, table: list[ColumnCounts], identifiers: set[Hashable], layout: Layout) -> "SubjectKeys":
        """Identifiers that repeat, and name people or many others; or many entities; or else a fingerprint."""
        keys = [c for c in table if c.name in identifiers and len(c.distinct) < c.rows]
        keys = [c for c in keys if c.name in layout.entity or not hints_at_things(c)]
        few = [c for c in keys if 1 < len(c.distinct) < FEWEST_PEOPLE and names_people(c)]
        keys = [c for c in keys if len(c.distinct) >= (FEWEST_PEOPLE if hints_at_people(c) else MANY)]
        # People who share a given name are not one subject, and only a whole name tells them apart.
        name_parts = [c for c in table if is_part_of_a_name(c.name) and c.name in identifiers]
        keys = [c for c in keys if c not in name_parts or len(name_parts) == 1]
        keys = sorted(keys, key=lambda c: _precedence(c, keys, layout))
        chosen: list[ColumnCounts] = []
        for key in keys:
            # Whatever enough customers share, enough of their orders do.
            is_covered = any(coarser in key.settled for coarser in chosen)
            if not chosen or (not is_covered and (hints_at_people(key) or has_attributes(key))):
                chosen.append(key)
        main = [[c.name] for c in chosen]
        entity = [c for c in table if c.name in layout.entity]
        if not main and entity and len(np.unique(np.column_stack([c.codes for c in entity]), axis=0)) >= MANY:
            main = [[c.name for c in entity]]
        if not main and len(name_parts) > 1 and _repeat_together(name_parts):
            main = [[c.name for c in name_parts]]
        if not main and layout.kind == "table" and (fingerprint := find_fingerprint(table)):
            main = [[fingerprint.name]]
        return cls(main, [[c.name] for c in few])

    def of(self, frame: pd.DataFrame) -> "Subjects":
        """The subjects of a frame's rows. Where it lacks a key, as synthetic data may, each row is its own."""

        def numbered(keys: list[Key]) -> list[np.ndarray]:
            return [_codes(frame, key) for key in keys if all(name in frame.columns for name in key)]

        return Subjects(len(frame), numbered(self.main), numbered(self.few))


def _precedence(key: ColumnCounts, keys: list[ColumnCounts], layout: Layout) -> tuple[bool, bool, int, int]:
    """The chief key names people, or else a series' entities, and is the one that the rows say most about.

    Among equals, a customer goes before their orders, and a player before the teams that they moved between.
    """
    is_entity = key.name in layout.entity
    is_nested = any(key in other.settled for other in keys)
    size = -len(key.distinct) if is_entity and not is_nested else len(key.distinct)
    return not hints_at_people(key), not is_entity, -_own_columns(key, keys), size


def _repeat_together(columns: list[ColumnCounts]) -> bool:
    """Whether their combinations come twice on average. A few namesakes do not make that."""
    combinations = np.unique(np.column_stack([column.codes for column in columns]), axis=0)
    return FEWEST_PEOPLE <= len(combinations) <= len(columns[0].codes) / 2


def _own_columns(key: ColumnCounts, keys: list[ColumnCounts]) -> int:
    """How many columns the key settles. One that lies within another, as orders do, counts none, unless of people."""
    is_nested = any(other in key.settled and key not in other.settled for other in keys)
    return 0 if is_nested and not hints_at_people(key) else len(key.settled)


def _codes(frame: pd.DataFrame, key: Key) -> np.ndarray:
    """A number for each subject. A row with no key is a subject of its own."""
    codes = group_codes(frame, key)
    unnamed = codes < 0
    codes[unnamed] = codes.max() + 1 + np.arange(np.count_nonzero(unnamed))
    return codes


@dataclass
class Subjects:
    """Each row's subject under each key. With no key, each row is a subject."""

    rows: int
    main: list[np.ndarray] = field(default_factory=list)
    few: list[np.ndarray] = field(default_factory=list)

    @property
    def codes(self) -> np.ndarray:
        """By the chief key."""
        return self.main[0] if self.main else np.arange(self.rows)

    def take(self, rows: np.ndarray) -> "Subjects":
        return Subjects(len(rows), [codes[rows] for codes in self.main], [codes[rows] for codes in self.few])

    def without_single_rows(self) -> "Subjects":
        """Without the keys under which each row is a subject anyway."""
        return Subjects(self.rows, [codes for codes in self.main if len(pd.unique(codes)) < self.rows], self.few)

    def keys_for(self, x: Floats) -> Sequence[np.ndarray]:
        """The keys that a column's values are counted by. A few people count only for what is their own."""
        own = [codes for codes in self.few if pd.Series(x).groupby(codes).nunique().max() == 1]
        return self.main + own

    def count(self, x: Floats) -> tuple[Floats, np.ndarray, np.ndarray]:
        """The distinct values, each known row's index among them, and how many subjects share each.

        Under several keys, such as patients and their doctors, the smallest count holds.
        """
        known = ~np.isnan(x)
        distinct, index, sharers = np.unique(x[known], return_inverse=True, return_counts=True)
        for codes in self.keys_for(x):
            pairs = pd.unique(codes[known].astype(np.int64) * len(distinct) + index)
            sharers = np.minimum(sharers, np.bincount(pairs % max(len(distinct), 1), minlength=len(distinct)))
        return distinct, index, sharers

    def reached_by(self, x: Floats, count: int) -> float:
        """The highest value that `count` subjects reach or pass. NaN if fewer have a value."""
        known = ~np.isnan(x)
        tops = [pd.Series(x[known]).groupby(codes[known]).max().to_numpy() for codes in self.keys_for(x)] or [x[known]]
        if any(len(values) < count for values in tops):
            return np.nan
        return min(float(np.partition(values, -count)[-count]) for values in tops)
