"""What a related table is made of, and its rows with each owner's children together."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from synthmark.generators.trees.related.siblings import Block
from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.time_parts import Field

COUNT = Field(False, 0)


class Parent(NamedTuple):
    """A table's link to a parent table. `key` lists the parent's columns that are part of its key, such as a year."""

    table: int
    key: list[int]


class Unique(NamedTuple):
    """A combination that no two rows share. The last of `columns`, or else of `parents`, changes to keep it so."""

    parents: list[tuple[int, list[int]]]  # a link, and those of its parent's columns that count; none for all of it
    columns: list[int]


@dataclass
class Shape:
    """What a table is made of. Tables are numbered with parents first."""

    columns: list[Column]
    parents: list[Parent] = field(default_factory=list)
    unique: list[Unique] = field(default_factory=list)


@dataclass
class Rows:
    """A table's rows, real or drawn, with each owner's children together."""

    values: Floats
    links: np.ndarray  # (rows, parents): the row of each parent, or -1
    counts: dict[tuple[int, int], np.ndarray]  # by child table and its link: each row's children
    own: Block  # the columns as they are modelled, and what was wanted of further parents
    inherited: Block  # what the rows saw of their owners

    @property
    def features(self) -> Block:
        """What a child may see of these rows."""
        counts = np.column_stack([np.zeros((len(self.values), 0)), *self.counts.values()])
        return Block.joined(self.own, Block(counts, [COUNT] * len(self.counts)), self.inherited)

    def take(self, rows: np.ndarray) -> "Rows":
        counts = {link: count[rows] for link, count in self.counts.items()}
        return Rows(self.values[rows], self.links[rows], counts, self.own.rows(rows), self.inherited.rows(rows))


def families(links: np.ndarray) -> tuple[np.ndarray, Block]:
    """Each row's position among its owner's children; and that, the family's size and the siblings to come."""
    owners = links[:, 0] if links.shape[1] else np.full(len(links), -1)
    starts = np.flatnonzero((np.diff(owners, prepend=-1) != 0) | (owners < 0))
    lengths = np.diff(starts, append=len(owners))
    positions, sizes = np.arange(len(owners)) - np.repeat(starts, lengths), np.repeat(lengths, lengths)
    return positions, Block(np.column_stack([positions, sizes, sizes - positions - 1]).astype(float), [COUNT] * 3)


def aligned(links: np.ndarray, cousin: Rows) -> np.ndarray:
    """For each row, its owner's row that is as far through its family in another table, or -1."""
    owners, theirs = links[:, 0], cousin.links[cousin.links[:, 0] >= 0, 0]
    starts = np.searchsorted(theirs, owners)
    lengths = np.searchsorted(theirs, owners, "right") - starts
    positions, sizes, _ = families(links)[1].values.T
    return np.where(lengths > 0, starts + ((positions + 0.5) / sizes * lengths).astype(np.intp), -1)
