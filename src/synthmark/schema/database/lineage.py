"""Whose rows each table holds: its owner among its parents, and the subjects that its rows descend from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.database.keys import NULL, ForeignKey, PrimaryKeys, Tables
from synthmark.schema.keys.identifiers import MANY
from synthmark.schema.keys.subjects import FEWEST_PEOPLE


@dataclass
class Lineage:
    tables: Tables
    parents: dict[str, list[ForeignKey]]  # of each table that is drawn: its keys to other such tables, the owner first
    people: list[str]  # the tables of enough people to count by, the chief one first
    subject: str | None
    found_rows: dict[str, np.ndarray]

    @classmethod
    def find(
        cls,
        tables: Tables,
        primary_keys: PrimaryKeys,
        keys: Sequence[ForeignKey],
        order: Sequence[str],
        reference: Sequence[str],
        people: Sequence[str],
        subject: str | None,
    ) -> "Lineage":
        """`order` has parents first. The `subject` is the user's choice, if there is one."""
        drawn = [key for key in keys if key.parent not in reference and not key.is_self_reference]
        above: dict[str, set[str]] = {}  # each table's ancestors, and itself
        for name in order:
            above[name] = {name}.union(*(above[key.parent] for key in drawn if key.child == name))

        # Customers outnumber their salespeople. A table that only adds columns to people is not more people.
        extensions = {key.child for key in drawn if set(key.columns) == set(primary_keys[key.child])}
        crowds = [name for name in people if len(tables[name]) >= FEWEST_PEOPLE and name not in extensions]
        crowds.sort(key=lambda name: -len(tables[name]))
        crowds = list(dict.fromkeys([subject, *crowds])) if subject else crowds
        lineage = cls(tables, {}, crowds, subject, {})

        def claim(key: ForeignKey) -> tuple[object, ...]:
            """An owner is seldom missing, leads to the subjects, is part of the child's key, and has many rows."""
            rank = min((crowds.index(name) for name in above[key.parent] if name in crowds), default=len(crowds))
            is_identifying = set(key.columns) <= set(primary_keys[key.child])
            is_optional = 2 * np.count_nonzero(lineage.rows_of(key) < 0) > len(tables[key.child])
            return is_optional, rank, not is_identifying, -len(tables[key.parent])

        lineage.parents = {name: sorted((key for key in drawn if key.child == name), key=claim) for name in order}
        candidates = [name for name in order if name not in reference and len(tables[name])]
        if crowds:
            lineage.subject = crowds[0]
        elif candidates:
            largest = max(candidates, key=lambda name: (len(above[name]) > 1, len(tables[name])))
            lineage.subject = next(iter(lineage.subjects_of(largest)), largest)
        return lineage

    def rows_of(self, key: ForeignKey) -> np.ndarray:
        """For each child row, the position of its parent, or `NULL` or `ORPHAN`."""
        if repr(key) not in self.found_rows:
            self.found_rows[repr(key)] = key.parent_rows(self.tables)
        return self.found_rows[repr(key)]

    def ancestors(self, table: str, ancestor: str) -> np.ndarray | None:
        """Each row's row in another table, by the first path to it, or a negative number. None if there is no path."""
        if table == ancestor:
            return np.arange(len(self.tables[table]))
        for key in self.parents[table]:
            if (further := self.ancestors(key.parent, ancestor)) is not None:
                return np.append(further, NULL)[np.maximum(self.rows_of(key), NULL)]
        return None

    def subjects_of(self, table: str) -> dict[str, np.ndarray]:
        """The other tables that a table's values are counted by, each with `ancestors`.

        They are all the people above it. With none, it is its highest owner that has rows enough to hide among.
        """
        found = {name: self.ancestors(table, name) for name in self.people}
        if all(rows is None for rows in found.values()):
            owners, name = [], table
            while self.parents[name]:
                owners.append(name := self.parents[name][0].parent)
            found = {name: self.ancestors(table, name) for name in owners if len(self.tables[name]) >= MANY}
            found = dict(list(found.items())[-1:])
        return {name: rows for name, rows in found.items() if rows is not None and name != table}


def depths(parents: np.ndarray) -> Floats:
    """Each row's steps up to a row that has no parent, or is its own. NaN where the steps go round in a circle."""
    rows = np.arange(len(parents))
    is_top = (parents < 0) | (parents == rows)
    reached, steps = np.where(is_top, rows, parents), (~is_top).astype(float)
    for _ in range(len(parents).bit_length()):  # each round doubles the distance covered
        reached, steps = reached[reached], steps + steps[reached]
    return np.where(is_top[reached], steps, np.nan)
