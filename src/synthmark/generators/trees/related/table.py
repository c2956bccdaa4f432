"""One table among related ones. Its rows are drawn after its parents', in four steps.

1. Each row of the table's *owner*, its first parent, gets the number of children that was drawn with it.
2. Each child draws what it wants of its further parents, its dates, and its own part of any unique combination.
   It is matched to such parents, unless it shares one with an earlier table, and repeats are mended.
3. It draws its other columns, given its parents, its previous sibling, and its owner's rows in earlier tables.
4. It draws its own numbers of children.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from synthmark.generators.trees.related import matching
from synthmark.generators.trees.related.association import SCREENED_ROWS, associations, most_telling
from synthmark.generators.trees.related.rows import COUNT, Parent, Rows, Shape, Unique, aligned, families
from synthmark.generators.trees.related.shared_parent import SharedParent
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
_COUNTS = 0.98  # of rows must have their number in the sequence, for a column to be a counter
_NEAR = 0.04  # of a table's rows, in the order of their further parents

Repair = Callable[[Floats], Floats]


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
    chains: dict[str, SiblingChains] = field(default_factory=dict)  # "wishes", "keys", "columns", "counts"
    shared: SharedParent | None = None
    counters: list[int] = field(default_factory=list)  # the unique combinations whose first column counts 1, 2, 3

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
        positions, family = families(links)
        dealt = self.shared.rows_in(self.shared.lead, links, tables) if self.shared else None
        beside = self._cousin_rows(links, tables, dealt)
        self._choose_features(parts, links, tables, beside, training.rng)
        self._find_counters(parts.values, links, tables)
        inherited, context = self._context(links, tables, family, beside, dealt)
        wishes = self._granted(links, tables)

        early, late = self._early, self._late
        keys = parts.columns(early) if self.shared else Block.joined(wishes, parts.columns(early))
        if self.shared:  # most wishes are then overruled, so nothing may depend on them
            self.chains["wishes"] = SiblingChains.fit(context, wishes, 0 * positions, training.share(8))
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
            targets = Block(np.column_stack(list(counts.values())).astype(float), [COUNT] * len(counts))
            self.chains["counts"] = SiblingChains.fit(Block.joined(own, inherited), targets, 0 * positions, training)
        return Rows(values, links, dict(counts), own, inherited)

    def _choose_features(
        self,
        parts: Block,
        links: np.ndarray,
        tables: Sequence[Rows],
        beside: list[np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        if not self.shape.parents:
            return
        rows = at_most(len(links), SCREENED_ROWS, rng)
        targets = parts.rows(rows)
        sources = [tables[parent.table].features.rows(links[rows, k]) for k, parent in enumerate(self.shape.parents)]
        sources += [tables[cousin].own.rows(theirs[rows]) for cousin, theirs in zip(self.cousins, beside, strict=True)]

        previous = np.where(families(links)[0][rows] > 0, rows - 1, -1)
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
            for_keys = most_telling(strengths[:, self._early], len(self._early))  # a wrong key spoils the most
            self.seen.append(sorted({*most_telling(strengths, most), *for_keys}))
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

    def _context(
        self,
        links: np.ndarray,
        tables: Sequence[Rows],
        family: Block,
        beside: list[np.ndarray],
        dealt: np.ndarray | None,
    ) -> tuple[Block, Block]:
        """What rows see of their owners; and that with their place in the family and their cousins' rows."""
        if not self.shape.parents:
            nothing = Block(np.zeros((len(links), 0)), [])
            return nothing, nothing
        owner = tables[self.shape.parents[0].table].features.columns(self.seen[0]).rows(links[:, 0])
        cousins = [
            tables[cousin].own.columns(seen).rows(rows)
            for cousin, seen, rows in zip(self.cousins, self.seen[len(self.shape.parents) :], beside, strict=True)
        ]
        if dealt is not None:  # a row's place among those that were dealt to the same one
            cousins.append(families(dealt[:, None])[1])
        return owner, Block.joined(owner, family, *cousins)

    def _cousin_rows(self, links: np.ndarray, tables: Sequence[Rows], dealt: np.ndarray | None) -> list[np.ndarray]:
        """For each cousin and row: its row with the same parents, or else the one that is as far through its family."""
        found = []
        for cousin in self.cousins:
            rows = aligned(links, tables[cousin])
            if self.shared and dealt is not None:
                same = dealt if cousin == self.shared.lead else self.shared.rows_in(cousin, links, tables)
                rows = np.where(same >= 0, same, rows)
            found.append(rows)
        return found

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
        dealt = self.shared.deal(links, tables, rng) if self.shared else None
        beside = self._cousin_rows(links, tables, dealt)
        positions, family = families(links)
        inherited, context = self._context(links, tables, family, beside, dealt)

        early, late = self._early, self._late
        parts = np.full((len(links), len(self.times.fields)), np.nan)
        if first_chains := [self.chains[name] for name in ("wishes", "keys") if name in self.chains]:
            keys = np.hstack([chains.draw(context.values, positions, rng) for chains in first_chains])
            wishes, parts[:, early] = np.hsplit(keys, [keys.shape[1] - len(early)])
            self._match(wishes, links, tables, rng)
            for number, unique in enumerate(self.shape.unique):
                self._mend(unique, parts, links, tables, rng)
                if number in self.counters:
                    self._renumber(unique, parts, links, tables)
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
            is_dealt = links[:, k] >= 0
            rows = np.flatnonzero((wishes[:, start] == 1) & ~is_dealt)
            wanted = wishes[rows, start + 1 : start + 1 + len(wished)]
            capacities = tables[self.shape.parents[k].table].counts[self.number, k]
            capacities = np.maximum(capacities - np.bincount(links[is_dealt, k], minlength=len(capacities)), 0)
            links[rows, k] = matching.match(wanted, self._offered(k, tables), capacities, links[rows, 0], rng)
            start += 1 + len(wished)

    def _mend(
        self, unique: Unique, parts: Floats, links: np.ndarray, tables: Sequence[Rows], rng: np.random.Generator
    ) -> None:
        for j in unique.columns:
            if (column := self.shape.columns[j]).role == "number":
                parts[:, j] = np.clip(column.snap(parts[:, j]), column.low, column.high)
        own = self._parts_of(unique.columns)
        k = unique.parents[-1][0] if unique.parents else 0
        if k > 0 and not (own and self.shared and self.shared.link == k):
            # A similar parent is the smallest change. A distant one is taken only if nothing else can change.
            rest = np.hstack([self._parent_codes(unique, links, tables)[:, :-1], parts[:, own]])
            keys = self._parent_keys(*unique.parents[-1], tables)
            matching.swap_repeats(rest, links[:, k], keys, self._offered(k, tables), _NEAR if own else np.inf, rng)
        if not own:
            return
        fixed, (*others, last) = self._parent_codes(unique, links, tables), own
        rows = np.flatnonzero(parts[:, last] != self.shape.columns[last].pooled_code)  # stand-ins differ later
        x, is_ordered = parts[rows, last], not self.times.fields[last].unordered
        matching.change_repeats(np.hstack([fixed, parts[:, others]])[rows], x, is_ordered, rng)
        parts[rows, last] = x

    def _parent_keys(self, k: int, columns: list[int], tables: Sequence[Rows]) -> Floats:
        parent = tables[self.shape.parents[k].table]
        return parent.values[:, columns] if columns else np.arange(len(parent.values), dtype=float)[:, None]

    def _parent_codes(self, unique: Unique, links: np.ndarray, tables: Sequence[Rows]) -> Floats:
        """A column for each parent in a unique combination. Rows with no parent all differ in it."""
        codes = np.empty((len(links), len(unique.parents)))
        for i, (k, columns) in enumerate(unique.parents):
            by_parent = np.append(matching.combination_codes(self._parent_keys(k, columns, tables)), 0)
            codes[:, i] = np.where(links[:, k] < 0, -1.0 - np.arange(len(links)), by_parent[links[:, k]])
        return codes

    def _find_counters(self, parts: Floats, links: np.ndarray, tables: Sequence[Rows]) -> None:
        for number, unique in enumerate(self.shape.unique):
            for j in unique.columns[:1] if unique.parents else []:
                offsets = parts[:, j] - matching.dense_ranks(self._parent_codes(unique, links, tables), parts[:, j])
                if self.shape.columns[j].role == "number" and np.mean(offsets == self.shape.columns[j].low) >= _COUNTS:
                    self.counters.append(number)

    def _renumber(self, unique: Unique, parts: Floats, links: np.ndarray, tables: Sequence[Rows]) -> None:
        """Closes the gaps in a counter, which matching and mending leave."""
        j = unique.columns[0]
        ranks = matching.dense_ranks(self._parent_codes(unique, links, tables), parts[:, j])
        parts[:, j] = self.shape.columns[j].low + ranks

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
            **stored(self, "number unowned cousins seen wishes counters"),
            "parents": [list(parent) for parent in self.shape.parents],
            "unique": [list(unique) for unique in self.shape.unique],
            "durations": self.times.to_state(),
            "sizes": [[*link, *sizes] for link, sizes in self.sizes.items()],
            "chains": {name: chains.to_state() for name, chains in self.chains.items()},
            "shared": self.shared and self.shared.to_state(),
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
            SharedParent.from_state(state["shared"]) if state.get("shared") else None,
            state.get("counters", []),
        )
