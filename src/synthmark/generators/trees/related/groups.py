"""A table whose keys repeat, modelled as the parent tables that it has in disguise."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from synthmark.generators.requests import conditions
from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.requests.quotas import level_of, rank_within
from synthmark.generators.requests.scenarios import Counts
from synthmark.generators.trees.related.fitting import RealTable, fit_tables
from synthmark.generators.trees.related.rows import Parent, Rows, Shape, Unique
from synthmark.generators.trees.related.siblings import Training
from synthmark.generators.trees.related.table import RelatedTable
from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.keys.column_counts import header_words
from synthmark.schema.keys.groups import Group, direct_parents
from synthmark.schema.keys.identifiers import is_key_word, is_person_word
from synthmark.schema.rules.aggregates import OF_A_GROUP
from synthmark.schema.rules.dependencies import whole_dependencies
from synthmark.schema.schema import Dataset, Schema
from synthmark.schema.splits import piece_of_row

# A row with no key is a group of its own, marked by this column.
_UNNAMED = Column("(no key)", "category", "bool", 0.0, 0.0, 1.0, 0)
_WIDE = 10  # modelled columns
_SURPLUS = 1.05  # a draw that came out too small is made again, this much larger than it should need to be
_LEAST_POOL, _LARGEST_POOL = 5000, 1 << 18  # rows from which those that meet a condition are taken
_MOST_POOLS = 20  # for one set of quotas
_KEY_RANGE = 2**50
_NEAREST_SHARE = 0.02  # of a pool: the rows that speak for a number which no row has exactly


def needs_parents(schema: Schema) -> bool:
    """Whether a table's groups are worth a model of their own.

    They are not where a wide table only mentions something that has no column to itself, as a flight does its plane.
    Its rows are then closer to real ones if they are drawn alone, and dealt their keys afterwards.
    """

    def is_parent(group: Group) -> bool:
        words = header_words(group.key)
        return bool(group.columns or group.within) or is_key_word(words) or is_person_word(words)

    return any(map(is_parent, schema.groups)) or bool(schema.unique or (schema.groups and len(schema.modelled) < _WIDE))


@dataclass
class GroupedModel:
    """A model for each group, coarsest first, and one for the rows.

    Drawn rows have the modelled columns, and then for each group the number of the row's key, or NaN.
    """

    schema: Schema
    models: list[RelatedTable]

    @classmethod
    def fit(cls, data: Dataset, training: Training) -> "GroupedModel":
        schema, groups = data.schema, data.schema.groups
        codes = [piece_of_row(data.lengths)] if schema.is_series else [_with_unnamed(data.keys[g.key]) for g in groups]
        real, sums = [], {rule.target for rule in schema.aggregates if rule.function in OF_A_GROUP}
        for number, (group, columns) in enumerate(zip([*groups, None], _columns_by_table(schema), strict=True)):
            rows = np.arange(len(data.values)) if group is None else np.unique(codes[number], return_index=True)[1]
            parents = _owner_first(schema, direct_parents(groups, group))
            shape = Shape(_described(schema, number), [Parent(parent, []) for parent in parents])
            values = data.values[:, columns][rows]
            if group is None:
                shape.unique = _unique(schema, parents, columns)
            elif len(shape.columns) > len(columns):
                values = np.column_stack([values, data.keys[group.key][rows] < 0])
            links = np.array([codes[parent][rows] for parent in parents], np.intp).reshape(-1, len(rows)).T
            lookups = whole_dependencies(schema.rules, shape.columns)
            real.append(RealTable(shape, values, links, lookups, schema.min_subjects, sums))
        return cls(schema, fit_tables(real, training))

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """Exactly n rows. All but the last of the owner's groups are whole."""
        factor = n / self.schema.lengths.sum()
        while len(values := self._joined(self._draw_tables(factor, rng))) < n:
            factor *= _SURPLUS * n / max(len(values), 1)
        return values[:n]

    def draw_entities(self, lengths: np.ndarray, rng: np.random.Generator) -> Floats:
        """Groups of these sizes, one after another, where the only group is a series' entity."""
        entity, rows = self.models
        entities = entity.draw([], len(lengths), lambda values: values, rng)
        like_sized = np.empty(len(lengths), np.intp)
        like_sized[np.argsort(lengths, kind="stable")] = np.argsort(entities.counts[1, 0], kind="stable")
        entities = replace(entities.take(like_sized), counts={(1, 0): lengths})
        return self._joined([entities, rows.draw([entities], 0, lambda values: values, rng)])

    def propose(
        self, size: int, bounds: Mapping[int, Bounds], counts: Counts | None, rng: np.random.Generator
    ) -> Floats:
        """Rows for a scenario to choose from. Those for bounds or for quotas come from larger pools."""
        if counts:
            return self._with_counts(*counts, rng)
        if bounds:
            return self._near(self._pool(int(np.clip(4 * size, _LEAST_POOL, _LARGEST_POOL)), rng), bounds)
        return self._pool(size, rng)

    def _pool(self, size: int, rng: np.random.Generator) -> Floats:
        pool = self.draw(size, rng)
        pool[:, len(self.schema.modelled) :] += rng.integers(_KEY_RANGE)  # or two pools would share their groups
        return pool

    def _with_counts(self, column: int, levels: Floats, counts: np.ndarray, rng: np.random.Generator) -> Floats:
        """The first rows of each level. Where the column is a group's, groups stay whole."""
        parts, lacking, size = [], counts, max(int(counts.sum()), 1)
        for _ in range(_MOST_POOLS):
            pool = self._pool(size, rng)
            found = level_of(levels, pool[:, column])
            is_kept = rank_within(found) < np.append(lacking, 0)[found]
            parts.append(pool[is_kept])
            lacking = lacking - np.bincount(found[is_kept], minlength=len(counts))
            if not lacking.any():
                break
            seen = np.bincount(found[found >= 0], minlength=len(counts))
            size = int(min(2 * size * np.max(lacking / np.maximum(seen, 1)) + 1, _LARGEST_POOL))
        return np.concatenate(parts)

    def _near(self, pool: Floats, bounds: Mapping[int, Bounds]) -> Floats:
        """The rows within the bounds. Where a number's are too narrow for many, the nearest rows are moved in."""
        columns = self.schema.modelled
        numbers = {j: b for j, b in bounds.items() if columns[j].role != "category" and not np.isnan(b.low)}
        pool = pool[conditions.within(pool, {j: b for j, b in bounds.items() if j not in numbers})]
        if not numbers or not len(pool):
            return pool
        distance = sum(
            np.abs(pool[:, j] - np.clip(pool[:, j], *b)) / (np.nanstd(pool[:, j]) or 1) for j, b in numbers.items()
        )
        distance = np.nan_to_num(distance, nan=np.inf)
        pool = pool[distance <= np.quantile(distance, _NEAREST_SHARE, method="lower")]
        for j, limits in numbers.items():
            pool[:, j] = np.clip(pool[:, j], *limits)
        return pool

    def _draw_tables(self, factor: float, rng: np.random.Generator) -> list[Rows]:
        tables: list[Rows] = []
        for model in self.models:
            unowned = max(round(factor * model.unowned), 1) if model.unowned else 0
            tables.append(model.draw(tables, unowned, lambda values: values, rng))
        return tables

    def _joined(self, tables: Sequence[Rows]) -> Floats:
        """Each row beside the columns and keys of its groups."""
        width, last = len(self.schema.modelled), len(tables) - 1
        joined = np.empty((len(tables[last].values), width + last), order="F")
        rows = {last: np.arange(len(joined))}
        for number, columns in reversed(list(enumerate(_columns_by_table(self.schema)))):
            values = tables[number].values[rows[number]]
            joined[:, columns] = values[:, : len(columns)]
            if number < last:
                is_unnamed = values[:, len(columns) :].any(axis=1)
                joined[:, width + number] = np.where(is_unnamed, np.nan, rows[number])
            for k, parent in enumerate(self.models[number].shape.parents):
                rows.setdefault(parent.table, tables[number].links[rows[number], k])
        return joined

    def to_state(self) -> dict[str, Any]:
        return {"tables": [model.to_state() for model in self.models]}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema) -> "GroupedModel":
        tables = enumerate(state["tables"])
        return cls(schema, [RelatedTable.from_state(table, _described(schema, number)) for number, table in tables])


def _columns_by_table(schema: Schema) -> list[list[int]]:
    """The modelled columns of each group, and then those of the rows."""
    names = [column.name for column in schema.modelled]
    of_groups = [[j for j, name in enumerate(names) if name in group.columns] for group in schema.groups]
    taken = {j for columns in of_groups for j in columns}
    return [*of_groups, [j for j in range(len(names)) if j not in taken]]


def _described(schema: Schema, number: int) -> list[Column]:
    columns = [schema.modelled[j] for j in _columns_by_table(schema)[number]]
    has_gaps = number < len(schema.groups) and schema.groups[number].has_gaps
    return [*columns, _UNNAMED] if has_gaps else columns


def _with_unnamed(codes: np.ndarray) -> np.ndarray:
    """Numbers the groups from 0, with one for each row that has no key."""
    return np.unique(np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]


def _owner_first(schema: Schema, parents: list[int]) -> list[int]:
    """Rows belong to their subject's group. Otherwise they belong to the finest."""

    def is_of_subject(group: Group) -> bool:
        return schema.subject in (group.key, *group.within)

    return sorted(parents, key=lambda parent: (not is_of_subject(schema.groups[parent]), -parent))


def _unique(schema: Schema, parents: list[int], columns: list[int]) -> list[Unique]:
    links: dict[Hashable, int] = {schema.groups[parent].key: k for k, parent in enumerate(parents)}
    positions = {schema.modelled[j].name: i for i, j in enumerate(columns)}
    return [
        Unique(
            sorted((links[name], []) for name in names if name in links),
            [positions[name] for name in names if name in positions],
        )
        for names in schema.unique
        if set(names) <= {*links, *positions}
    ]
