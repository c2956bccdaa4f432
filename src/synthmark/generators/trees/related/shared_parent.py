"""A further parent that a row shares with its owner's rows in an earlier table.

A pupil's marks are for the courses that the pupil enrolled in. No key declares that, yet marks that chose their
courses afresh would be plainly wrong. So each mark is dealt to one of the pupil's enrolments, and takes its course.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.generators.trees.related.rows import COUNT, Rows, Shape, families
from synthmark.generators.trees.related.siblings import Block, SiblingChains, Training
from synthmark.io.model_file import stored
from synthmark.schema.time_parts import Field

# So many of a table's rows must share their parent with the earlier table, and twice as many as would by chance.
_SHARING, _OVER_CHANCE = 0.7, 2
_FEWEST_ROWS = 50
_BALANCING_ROUNDS, _BALANCING_RATE = 12, 0.1
# In rows. Together these stay under one, so a place that was wanted always comes before one that was not.
_TIE_BREAK, _MOST_SHIFT = 0.2, 0.35
_USUAL_COUNTS = 0.995  # the quantile of the rows to one earlier row, above which none are dealt


@dataclass
class SharedParent:
    """Rows of `table` take the parent of their `link` from a row of `lead`, an earlier table with the same owner."""

    table: int
    link: int
    parent: int  # the table that the link leads to
    lead: int
    their_links: list[list[int]]  # each earlier table of the owner that has this parent too, with its link
    most: int  # rows that are dealt to one row of the lead
    counts: SiblingChains  # how many a row of the lead wants

    @classmethod
    def fit(
        cls,
        table: int,
        shape: Shape,
        links: np.ndarray,
        cousins: dict[int, Shape],
        tables: Sequence[Rows],
        training: Training,
    ) -> "SharedParent | None":
        """None where the rows choose their parents by themselves."""
        candidates = [
            (link, cousin, theirs)
            for link, parent in enumerate(shape.parents[1:], 1)
            for cousin, other in cousins.items()
            for theirs in range(1, len(other.parents))
            if other.parents[theirs].table == parent.table
        ]
        shares = [_sharing(links[:, [0, k]], tables[c].links[:, [0, j]], training.rng) for k, c, j in candidates]
        if max(shares, default=0) < _SHARING:
            return None
        best = int(np.argmax(shares))
        link, lead, lead_link = candidates[best]
        their_links = {c: j for k, c, j in candidates if k == link} | {lead: lead_link}
        parent = shape.parents[link].table
        model = cls(table, link, parent, lead, [*map(list, their_links.items())], 0, SiblingChains([], [], {}))

        dealt_to = model.rows_in(lead, links, tables)
        counts = np.bincount(dealt_to[dealt_to >= 0], minlength=len(tables[lead].links))
        rows, known, positions = model._takers(links, tables)
        model.most = max(int(np.quantile(counts[rows], _USUAL_COUNTS)), 1)
        wanted = Block(np.minimum(counts[rows, None], model.most).astype(float), [COUNT])
        model.counts = SiblingChains.fit(known, wanted, positions, training)
        return model

    def rows_in(self, cousin: int, links: np.ndarray, tables: Sequence[Rows]) -> np.ndarray:
        """For each row, the cousin's first that has the same owner and the same parent, or -1."""
        if cousin not in self._link_of:
            return np.full(len(links), -1)
        return _same_pairs(links[:, [0, self.link]], tables[cousin].links[:, [0, self._link_of[cousin]]])

    @property
    def _link_of(self) -> dict[int, int]:
        return {table: link for table, link in self.their_links}  # noqa: C416  mypy takes no list for a pair

    def _takers(self, links: np.ndarray, tables: Sequence[Rows]) -> tuple[np.ndarray, Block, np.ndarray]:
        """The lead's rows whose owner and parent have rows to deal; what is known of them; and their places."""
        lead, theirs = tables[self.lead], self._link_of[self.lead]
        owners, parents = lead.links[:, 0], lead.links[:, theirs]
        to_deal = np.searchsorted(links[links[:, 0] >= 0, 0], owners + np.array([[0], [1]]))
        to_deal = (to_deal[1] - to_deal[0]) * (owners >= 0)
        # Both the owner and the parent say how many rows there are to one of the lead's.
        children = tables[self.parent].counts
        by_parent = children[self.table, self.link] / np.maximum(children[self.lead, theirs], 1)
        rows = np.flatnonzero((to_deal > 0) & (np.append(by_parent, 0)[parents] > 0))
        positions, family = families(lead.links[rows])
        rates = np.column_stack([to_deal[rows] / family.values[:, 1], by_parent[parents[rows]]])
        return rows, Block.joined(Block(rates, [Field(False)] * 2), family, lead.own.rows(rows)), positions

    def deal(self, links: np.ndarray, tables: Sequence[Rows], rng: np.random.Generator) -> np.ndarray:
        """Fills in the link, and returns the lead's row for each. Both are -1 where the owner has no room there."""
        rows, known, positions = self._takers(links, tables)
        dealt = np.full(len(links), -1)
        if not len(rows):
            return dealt
        wanted = self.counts.draw(known.values, positions, rng)
        # Each row of the lead has `most` places. An owner fills first those that were wanted, and then the nearest.
        urgency = (wanted - np.arange(self.most) + _TIE_BREAK * rng.random((len(rows), 1))).ravel()
        owners, parents = tables[self.lead].links[np.repeat(rows, self.most)][:, [0, self._link_of[self.lead]]].T
        first, stop = np.searchsorted(links[links[:, 0] >= 0, 0], owners + np.array([[0], [1]]))
        has_room = families(owners[:, None])[0] < stop - first  # in the order of urgency

        # A parent that gets too many rows makes its places less urgent, so that it keeps its number of children.
        capacities = tables[self.parent].counts[self.table, self.link]
        capacities = capacities * (has_room.sum() / max(capacities.sum(), 1))
        shifts = np.zeros(len(capacities))
        for _ in range(_BALANCING_ROUNDS):
            filled = np.lexsort((-urgency - shifts[parents], owners))[has_room]
            counts = np.bincount(parents[filled], minlength=len(capacities))
            shifts += _BALANCING_RATE * np.log((capacities + 0.5) / (counts + 0.5))
            shifts = np.clip(shifts, -_MOST_SHIFT, _MOST_SHIFT)
        filled.sort()
        targets = first[filled] + families(owners[filled, None])[0]
        links[targets, self.link], dealt[targets] = parents[filled], rows[filled // self.most]
        return dealt

    def to_state(self) -> dict[str, Any]:
        return stored(self, "table link parent lead their_links most") | {"counts": self.counts.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SharedParent":
        parts: dict[str, Any] = {"counts": SiblingChains.from_state(state["counts"])}
        return cls(**(state | parts))


def _same_pairs(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each of our pairs of an owner and a parent, the first of theirs that is the same, or -1."""
    size = max(ours.max(initial=0), theirs.max(initial=0)) + 1
    our_codes, their_codes = (
        np.where((pairs < 0).any(axis=1), -1, pairs.astype(np.int64) @ [size, 1]) for pairs in (ours, theirs)
    )
    distinct, firsts = np.unique(their_codes, return_index=True)
    at = np.searchsorted(distinct, our_codes)
    is_found = (np.append(distinct, -1)[at] == our_codes) & (our_codes >= 0)
    return np.where(is_found, np.append(firsts, -1)[at], -1)


def _sharing(ours: np.ndarray, theirs: np.ndarray, rng: np.random.Generator) -> float:
    """The share of our pairs that they have too, or 0 if chance would give much of that."""
    if len(ours) < _FEWEST_ROWS:
        return 0.0
    shuffled = np.column_stack([ours[:, 0], rng.permutation(ours[:, 1])])
    share, by_chance = (float(np.mean(_same_pairs(pairs, theirs) >= 0)) for pairs in (ours, shuffled))
    return share if share > _OVER_CHANCE * by_chance else 0.0
