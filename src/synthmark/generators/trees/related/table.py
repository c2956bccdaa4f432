"""One table among related ones. Its rows are drawn after its parents', in four steps.

1. Each row of the table's *owner*, its first parent, gets the number of children that was drawn with it.
2. Each child draws what it wants of its further parents, its dates, and its own part of any unique combination.
   It is matched to such parents, and repeats are mended.
3. It draws its other columns, given its parents, its previous sibling, and its owner's rows in earlier tables.
4. It draws its own numbers of children.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from synthmark.generators.trees.related import matching
from synthmark.generators.trees.related.association import SCREENED_ROWS, associations, most_telling
from synthmark.generators.trees.related.siblings import Block, SiblingChains, Training
from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.keys.groups import Sizes
from synthmark.schema.rules.relations import FunctionalDependency
from synthmark.schema.splits import at_most
from synthmark.schema.time_parts import Field, TimeParts

# The most columns that a row sees of its owner, of each further parent, and of each earlier table of its owner.
_OF_OWNER, _OF_PARENT, _OF_COUSIN = 12, 6, 8
_MOST_WISHES = 3  # columns by which a further parent is chosen
_MOST_WISH_LEVELS = 16  # the quantiles of each that are told apart
_NEAR = 0.04  # of a table's rows, in the order of their further parents
_COUNT = Field(False, 0)

Repair = Callable[[Floats], Floats]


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
        return Block.joined(self.own, Block(counts, [_COUNT] * len(self.counts)), self.inherited)

    def take(self, rows: np.ndarray) -> "Rows":
        counts = {link: count[rows] for link, count in self.counts.items()}
        return Rows(self.values[rows], self.links[rows], counts, self.own.rows(rows), self.inherited.rows(rows))


@dataclass
class RelatedTable:
    """The model of one table. Positions count the columns of `times`, which has timestamps taken apart."""

    number: int
    shape: Shape
    times: TimeParts
    unowned: int  # real rows with no owner: all of a table without parents
    cousins: list[int]  # earlier tables with the same owner
    seen: list[list[int]] = field(default_factory=list)  # the features seen of each parent, and then of each cousin
    wishes: list[list[int]] = field(default_factory=list)  # for each further parent, the features that choose it
    sizes: dict[tuple[int, int], Sizes] = field(default_factory=dict)  # as `Rows.counts`
    chains: dict[str, SiblingChains] = field(default_factory=dict)  # for "keys", "columns" and "counts"

    # Fitting

    def fit(
        self,
        values: Floats,
        links: np.ndarray,
        counts: Mapping[tuple[int, int], np.ndarray],
        lookups: Sequence[FunctionalDependency],
        tables: Sequence[Rows],
        training: Training,
    ) -> Rows:
        """Learns from rows that are sorted by owner. Returns them as later tables see them."""
        parts = Block(self.times.split(values), self.times.fields)
        positions, family = _families(links)
        self._choose_features(parts, links, tables, training.rng)
        inherited, context = self._context(links, tables, family)
        wishes = self._granted(links, tables)

        early, late = self._early, self._late
        keys = Block.joined(wishes, parts.columns(early))
        if keys.fields:
            self.chains["keys"] = SiblingChains.fit(context, keys, positions, training.share(4))
        settled = early + self._calendar
        known = Block.joined(context, self._further_parents(links, tables), parts.columns(settled))
        if late:
            at = {j: len(known.fields) - len(settled) + i for i, j in enumerate(settled + late)}
            lookups = [lookup for lookup in lookups if not self.times.changes(lookup)] + self.times.lookups
            lookups = [replace(r, key=at[r.key], value=at[r.value]) for r in lookups if r.value in late]
            share = training.share(1.25 if counts else 1)
            self.chains["columns"] = SiblingChains.fit(known, parts.columns(late), positions, share, lookups)

        own = Block.joined(parts, wishes)
        if counts:
            targets = Block(np.column_stack(list(counts.values())).astype(float), [_COUNT] * len(counts))
            self.chains["counts"] = SiblingChains.fit(Block.joined(own, inherited), targets, 0 * positions, training)
        return Rows(values, links, dict(counts), own, inherited)

    def _choose_features(
        self, parts: Block, links: np.ndarray, tables: Sequence[Rows], rng: np.random.Generator
    ) -> None:
        if not self.shape.parents:
            return
        rows = at_most(len(links), SCREENED_ROWS, rng)
        targets = parts.rows(rows)
        sources = [tables[parent.table].features.rows(links[rows, k]) for k, parent in enumerate(self.shape.parents)]
        sources += [tables[cousin].own.rows(_aligned(links, tables[cousin])[rows]) for cousin in self.cousins]

        previous = np.where(_families(links)[0][rows] > 0, rows - 1, -1)
        owner = sources[0]
        for k, parent in enumerate(self.shape.parents[1:], 1):
            width = len(tables[parent.table].own.fields)
            offered = sources[k].columns(range(width))
            strengths = associations(*offered, *Block.joined(targets, owner)).max(axis=1, initial=0)
            before = tables[parent.table].own.rows(np.where(previous < 0, -1, links[previous, k]))
            for j in range(width):  # siblings may keep to parents of one kind
                strengths[j] = max(strengths[j], associations(*offered.columns([j]), *before.columns([j])).item())
            ranked = [int(j) for j in np.argsort(-strengths, kind="stable") if strengths[j] > 0]
            self.wishes.append(list(dict.fromkeys(parent.key + ranked))[: max(_MOST_WISHES, len(parent.key))])

        wishes = self._granted(links[rows], tables)
        limits = [_OF_OWNER] + [_OF_PARENT] * len(self.wishes) + [_OF_COUSIN] * len(self.cousins)
        for k, (source, most) in enumerate(zip(sources, limits, strict=True)):
            is_further_parent = 0 < k <= len(self.wishes)
            strengths = associations(*source, *(targets if is_further_parent else Block.joined(targets, wishes)))
            self.seen.append(sorted(most_telling(strengths, most)))
        # A row always sees its owner's first columns, since it passes them on to its own children.
        self.seen[0] = sorted({*self.seen[0], *range(min(len(owner.fields), _OF_OWNER - len(self.seen[0])))})

    # What fitting and drawing share

    def _parts_of(self, columns: Sequence[int]) -> list[int]:
        """The columns' positions, with a timestamp's time of day before its day."""
        clocks = [self.times.extras[j, "clock"] for j in columns if j in self.times.anchors]
        return [*clocks, *columns]

    @property
    def _early(self) -> list[int]:
        """The columns that are drawn first: a child's dates, and those that may change to mend a repeat."""
        dates = self.times.anchors if self.shape.parents else []
        return sorted(set(self._parts_of(dates + [j for unique in self.shape.unique for j in unique.columns])))

    @property
    def _calendar(self) -> list[int]:
        """The weekdays and seasons that the early dates settle."""
        return [at for (j, name), at in self.times.extras.items() if j in self._early and name != "clock"]

    @property
    def _late(self) -> list[int]:
        return sorted(set(range(len(self.times.fields))) - {*self._early, *self._calendar})

    def _context(self, links: np.ndarray, tables: Sequence[Rows], family: Block) -> tuple[Block, Block]:
        """What rows see of their owners; and that with their place in the family and their cousins' rows."""
        if not self.shape.parents:
            nothing = Block(np.zeros((len(links), 0)), [])
            return nothing, nothing
        owner = tables[self.shape.parents[0].table].features.columns(self.seen[0]).rows(links[:, 0])
        cousins = [
            tables[cousin].own.columns(seen).rows(_aligned(links, tables[cousin]))
            for cousin, seen in zip(self.cousins, self.seen[len(self.shape.parents) :], strict=True)
        ]
        return owner, Block.joined(owner, family, *cousins)

    def _further_parents(self, links: np.ndarray, tables: Sequence[Rows]) -> Block:
        blocks = [
            tables[parent.table].features.columns(self.seen[k]).rows(links[:, k])
            for k, parent in enumerate(self.shape.parents[1:], 1)
        ]
        return Block.joined(Block(np.zeros((len(links), 0)), []), *blocks)

    def _granted(self, links: np.ndarray, tables: Sequence[Rows]) -> Block:
        """For each further parent: whether the row has one, and the features that choose it."""
        blocks = [Block(np.zeros((len(links), 0)), [])]
        for k, wished in enumerate(self.wishes, 1):
            values, fields = tables[self.shape.parents[k].table].own.columns(wished).rows(links[:, k])
            blocks.append(Block((links[:, [k]] >= 0).astype(float), [Field(True, 0)]))
            # Only the rank of a wish counts. Unrounded, it can follow a line, as a season does a debut.
            blocks.append(Block(values, [f if f.unordered else f._replace(decimals=None) for f in fields]))
        return Block.joined(*blocks)

    # Drawing

    def draw(self, tables: Sequence[Rows], unowned: int, repair: Repair, rng: np.random.Generator) -> Rows:
        """The children of the rows in `tables`, and then so many rows that have no owner."""
        owners = np.zeros(0, np.intp)
        if self.shape.parents:
            counts = tables[self.shape.parents[0].table].counts[self.number, 0]
            owners = np.repeat(np.arange(len(counts)), counts)
        links = np.full((len(owners) + unowned, len(self.shape.parents)), -1)
        links[: len(owners), :1] = owners[:, None]
        positions, family = _families(links)
        inherited, context = self._context(links, tables, family)

        early, late = self._early, self._late
        parts = np.full((len(links), len(self.times.fields)), np.nan)
        if "keys" in self.chains:
            keys = self.chains["keys"].draw(context.values, positions, rng)
            wishes, parts[:, early] = np.hsplit(keys, [keys.shape[1] - len(early)])
            self._match(wishes, links, tables, rng)
            for unique in self.shape.unique:
                self._mend(unique, parts, links, tables, rng)
        if late:
            for lookup in self.times.lookups:
                parts[:, lookup.value] = lookup.value_for(parts[:, lookup.key])
            settled = parts[:, early + self._calendar]
            known = np.hstack([context.values, self._further_parents(links, tables).values, settled])
            parts[:, late] = self.chains["columns"].draw(known, positions, rng)
        values = self.times.join(parts)
        values = repair(values) if values.size else values

        split = self.times.split(values) if len(values) else parts
        own = Block.joined(Block(split, self.times.fields), self._granted(links, tables))
        return Rows(values, links, self._draw_counts(Block.joined(own, inherited), rng), own, inherited)

    def _offered(self, k: int, tables: Sequence[Rows]) -> Floats:
        """The features that choose each row of a further parent."""
        parent, wished = self.shape.parents[k], self.wishes[k - 1]
        values, fields = tables[parent.table].own.columns(wished)
        is_exact = [f.unordered or j in parent.key for j, f in zip(wished, fields, strict=True)]
        levels = min(int(np.ceil(len(values) ** (1 / max(len(wished), 1)))), _MOST_WISH_LEVELS)
        return matching.coarsened(values, is_exact, levels)

    def _match(self, wishes: Floats, links: np.ndarray, tables: Sequence[Rows], rng: np.random.Generator) -> None:
        start = 0
        for k, wished in enumerate(self.wishes, 1):
            rows = np.flatnonzero(wishes[:, start] == 1)
            wanted = wishes[rows, start + 1 : start + 1 + len(wished)]
            capacities = tables[self.shape.parents[k].table].counts[self.number, k]
            links[rows, k] = matching.match(wanted, self._offered(k, tables), capacities, links[rows, 0], rng)
            start += 1 + len(wished)

    def _mend(
        self, unique: Unique, parts: Floats, links: np.ndarray, tables: Sequence[Rows], rng: np.random.Generator
    ) -> None:
        def keys_of(k: int, columns: list[int]) -> Floats:
            parent = tables[self.shape.parents[k].table]
            return parent.values[:, columns] if columns else np.arange(len(parent.values), dtype=float)[:, None]

        def codes_of(k: int, columns: list[int]) -> Floats:
            codes = np.append(matching.combination_codes(keys_of(k, columns)), 0)[links[:, k]]
            return np.where(links[:, k] < 0, -1.0 - np.arange(len(links)), codes)[:, None]  # no parent, no repeat

        fixed = [np.zeros((len(links), 0)), *(codes_of(*part) for part in unique.parents)]
        for j in unique.columns:
            if (column := self.shape.columns[j]).role == "number":
                parts[:, j] = np.clip(column.snap(parts[:, j]), column.low, column.high)
        own = self._parts_of(unique.columns)
        if unique.parents and (k := unique.parents[-1][0]) > 0:
            # A similar parent is the smallest change. A distant one is taken only if nothing else can change.
            rest, keys = np.hstack([*fixed[:-1], parts[:, own]]), keys_of(*unique.parents[-1])
            matching.swap_repeats(rest, links[:, k], keys, self._offered(k, tables), _NEAR if own else np.inf, rng)
            fixed[-1] = codes_of(*unique.parents[-1])
        if own:
            *others, last = own
            rows = np.flatnonzero(parts[:, last] != self.shape.columns[last].pooled_code)  # stand-ins differ later
            x, is_ordered = parts[rows, last], not self.times.fields[last].unordered
            matching.change_repeats(np.hstack([*fixed, parts[:, others]])[rows], x, is_ordered, rng)
            parts[rows, last] = x

    def _draw_counts(self, known: Block, rng: np.random.Generator) -> dict[tuple[int, int], np.ndarray]:
        """The model ranks the rows, and the real distribution gives each rank its count."""
        if not self.sizes:
            return {}
        drawn = self.chains["counts"].draw(known.values, np.zeros(len(known.values), np.intp), rng)
        ties = rng.random(len(drawn))  # the same for all, so that counts that were drawn equal stay so
        counts = {}
        for (link, sizes), x in zip(self.sizes.items(), drawn.T, strict=True):
            counts[link] = np.empty(len(x), np.intp)
            counts[link][np.lexsort((ties, x))] = sizes.quantiles(len(x), rng)
        return counts

    # Storing

    def to_state(self) -> dict[str, Any]:
        return {
            **stored(self, "number unowned cousins seen wishes"),
            "parents": [list(parent) for parent in self.shape.parents],
            "unique": [list(unique) for unique in self.shape.unique],
            "durations": self.times.to_state(),
            "sizes": [[*link, *sizes] for link, sizes in self.sizes.items()],
            "chains": {name: chains.to_state() for name, chains in self.chains.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], columns: list[Column]) -> "RelatedTable":
        return cls(
            state["number"],
            Shape(columns, [Parent(*p) for p in state["parents"]], [Unique(*u) for u in state["unique"]]),
            TimeParts.from_state(state["durations"], columns),
            state["unowned"],
            state["cousins"],
            state["seen"],
            state["wishes"],
            {(table, link): Sizes(*sizes) for table, link, *sizes in state["sizes"]},
            {name: SiblingChains.from_state(chains) for name, chains in state["chains"].items()},
        )


def _families(links: np.ndarray) -> tuple[np.ndarray, Block]:
    """Each row's position among its owner's children; and that, the family's size and the siblings to come."""
    owners = links[:, 0] if links.shape[1] else np.full(len(links), -1)
    starts = np.flatnonzero((np.diff(owners, prepend=-1) != 0) | (owners < 0))
    lengths = np.diff(starts, append=len(owners))
    positions, sizes = np.arange(len(owners)) - np.repeat(starts, lengths), np.repeat(lengths, lengths)
    return positions, Block(np.column_stack([positions, sizes, sizes - positions - 1]).astype(float), [_COUNT] * 3)


def _aligned(links: np.ndarray, cousin: Rows) -> np.ndarray:
    """For each row, its owner's row that is as far through its family in another table, or -1."""
    owners, theirs = links[:, 0], cousin.links[cousin.links[:, 0] >= 0, 0]
    starts = np.searchsorted(theirs, owners)
    lengths = np.searchsorted(theirs, owners, "right") - starts
    positions, sizes, _ = _families(links)[1].values.T
    return np.where(lengths > 0, starts + ((positions + 0.5) / sizes * lengths).astype(np.intp), -1)
