"""`trees` for a database: each table's schema, disclosure and rules as for one table, and a model of their links."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from synthmark.generators.base import Generator
from synthmark.generators.requests.across_rows import keep_across_rows, keep_in_parent, mend_the_others
from synthmark.generators.requests.planning import require_room
from synthmark.generators.trees.related.fitting import RealTable, fit_tables
from synthmark.generators.trees.related.keys import with_keys
from synthmark.generators.trees.related.rows import Parent, Rows, Shape, Unique
from synthmark.generators.trees.related.siblings import Training
from synthmark.generators.trees.related.table import RelatedTable
from synthmark.io.sqlite import FOREIGN_KEYS, PRIMARY_KEY
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema.columns import Column
from synthmark.schema.database.inference import Database, naming, with_parent_rows
from synthmark.schema.database.keys import NULL, Tables
from synthmark.schema.database.schema import DatabaseSchema, Link, TableSchema
from synthmark.schema.rules.aggregates import Aggregate
from synthmark.schema.rules.dependencies import whole_dependencies
from synthmark.schema.schema import Dataset, Run, Schema


@dataclass(kw_only=True, eq=False)
class _Table(Generator):
    """What every method does before and after its model, here for one table of a database."""

    name = "trees"

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        self._released = data.values

    @property
    def free_columns(self) -> list[Column]:
        """Those that no rule computes."""
        return self._schema.modelled

    def hand_over(self, shape: Shape, links: np.ndarray) -> RealTable:
        """The released rows, which it then forgets."""
        values = self.__dict__.pop("_released", np.zeros((len(links), 0)))
        lookups = whole_dependencies(self._schema.rules, self.free_columns)
        return RealTable(shape, values, links, lookups, self._schema.min_subjects)

    def repaired(self, values: Floats) -> Floats:
        return self._repaired(values)

    def completed(self, values: Floats, rng: np.random.Generator) -> Floats:
        """Whole rows that keep the rules. None is drawn again, since its parents count on it."""
        return self._free.complete(values.copy(), [Run(0, len(values))], rng)

    def _state(self) -> dict[str, Any]:
        return {}

    def _restore(self, state: dict[str, Any]) -> None:
        """Its model is the database's."""


@dataclass
class DatabaseModel:
    schema: DatabaseSchema
    tables: dict[str, _Table]  # of each table that has rows
    reference: dict[str, Floats]  # the encoded rows of the tables that are kept
    models: dict[str, RelatedTable]  # of the others, parents first

    @classmethod
    def fit(cls, database: Database, training: Training, repair: bool) -> "DatabaseModel":
        schema, tables, real = database.schema, {}, []
        drawn = [name for name in database.data if not schema.tables[name].is_reference]
        for name, data in database.data.items():
            with naming(name):
                tables[name] = _Table(random_state=0, repair=repair).fit_dataset(data)
            parents = [link for link in schema.tables[name].parents if link.key.parent in drawn]
            rows = [np.maximum(database.lineage.rows_of(link.key), NULL) for link in parents]
            links = np.array(rows, np.intp).reshape(len(parents), len(data.values)).T
            handed = tables[name].hand_over(_shape(schema.tables[name], parents, tables, drawn), links)
            if name in drawn:
                real.append(handed._replace(sums=_sums_of(name, database) if repair else ()))
        reference = {name: data.values for name, data in database.data.items() if name not in drawn}
        return cls(schema, tables, reference, dict(zip(drawn, fit_tables(real, training), strict=True)))

    def draw(self, factor: float, rng: np.random.Generator) -> Tables:
        """Every table, with `factor` times its rows unless it is reference data."""
        for name in self.models:
            require_room(self.tables[name].schema_, factor * self.schema.tables[name].rows)
        frames: Tables = {}
        whole: Tables = {}  # the same rows, with the columns that are modelled but not written
        drawn: list[Rows] = []
        for name, table in self.schema.tables.items():
            if name in self.reference:
                frames[name] = self._decoded(name, self.reference[name], rng)
            elif name in self.models:
                model = self.models[name]
                unowned = max(round(factor * model.unowned), int(not model.shape.parents))
                rows = model.draw(drawn, unowned, self.tables[name].repaired, rng)
                links = np.full((len(rows.values), len(table.parents)), NULL)
                links[:, [link.key.parent in self.models for link in table.parents]] = rows.links
                decoded = self._decoded(name, self.tables[name].completed(rows.values, rng), rng)
                parents = dict(zip((link.column for link in table.parents), links.T, strict=True))
                decoded = with_parent_rows(decoded, parents)
                if self.tables[name].repair:
                    keep_across_rows(decoded, self.tables[name].schema_, rng)
                frames[name] = with_keys(table, decoded, links, frames, rng)
                whole[name] = decoded.loc[frames[name].index].reset_index(drop=True)
                drawn.append(rows.take(frames[name].index.to_numpy()))
            else:
                frames[name] = pd.DataFrame({column: pd.Series(dtype=dtype) for column, dtype in table.dtypes.items()})
            frames[name] = frames[name].reset_index(drop=True)
        self._sum_up_children(frames, whole, rng)
        for name, table in self.schema.tables.items():
            keys = [[link.key.columns, link.key.parent, link.key.key] for link in table.links]
            frames[name].attrs = {PRIMARY_KEY: list(table.primary_key), FOREIGN_KEYS: keys}
        return {name: frames[name] for name in self.schema.names}

    def _sum_up_children(self, frames: Tables, whole: Tables, rng: np.random.Generator) -> None:
        """Sets what owners say of their children, such as an order's total. It starts from the last table."""
        changed: dict[str, set[Hashable]] = defaultdict(set)
        for name in (name for name in reversed(whole) if self.tables[name].repair):
            schema = self.tables[name].schema_
            changed[name] |= mend_the_others(whole[name], schema, rng, changed[name])
            for column in changed[name].intersection(frames[name].columns):
                frames[name][column] = whole[name][column]
            for owner, rule in _sums_in_owner(self.schema.tables[name], schema):
                if owner in whole:
                    target = self.tables[owner].schema_.column(rule.target, "target")
                    keep_in_parent(rule, whole[name], schema, whole[owner], target)
                    changed[owner].add(rule.target)

    def _decoded(self, name: str, values: Floats, rng: np.random.Generator) -> pd.DataFrame:
        return self.tables[name].schema_.decode(values, [Run(0, len(values))], rng)

    def to_state(self) -> dict[str, Any]:
        """Tables are listed, not keyed by name, since a name could be any text."""
        return {
            "tables": [[name, table.to_state()] for name, table in self.tables.items()],
            "reference": [list(pair) for pair in self.reference.items()],
            "models": [[name, model.to_state()] for name, model in self.models.items()],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: DatabaseSchema, repair: bool) -> "DatabaseModel":
        tables = {name: _Table(repair=repair).restore(table) for name, table in state["tables"]}
        for name, table in tables.items():
            schema.tables[name].schema = table.schema_
        models = {name: RelatedTable.from_state(model, tables[name].free_columns) for name, model in state["models"]}
        return cls(schema, tables, dict(state["reference"]), models)


def _sums_in_owner(table: TableSchema, schema: Schema) -> list[tuple[str, Aggregate]]:
    """The aggregates that are computed, each with the table that has its target.

    A further parent's children are only matched to it, so their sum would be far from any real one.
    """
    rules = [rule for rule in schema.aggregates if rule.in_parent]
    return [(link.key.parent, rule) for link in table.parents[:1] for rule in rules if rule.key == [link.column]]


def _sums_of(parent: str, database: Database) -> set[Hashable]:
    """The parent's columns that are computed from its children."""
    found = (_sums_in_owner(database.schema.tables[name], data.schema) for name, data in database.data.items())
    return {rule.target for sums in found for owner, rule in sums if owner == parent}


def _positions(table: _Table) -> dict[Hashable, int]:
    return {column.name: j for j, column in enumerate(table.free_columns)}


def _shape(table: TableSchema, parents: list[Link], tables: Mapping[str, _Table], drawn: list[str]) -> Shape:
    shape, theirs = Shape(tables[table.name].free_columns), [_positions(tables[link.key.parent]) for link in parents]
    for link, positions in zip(parents, theirs, strict=True):
        in_key = [positions[name] for name in link.key.key if name in positions]
        shape.parents.append(Parent(drawn.index(link.key.parent), in_key))
    for key in table.unique:
        if not any(table.roles.get(name) == "identifier" for name in key):  # stand-ins can always be made to differ
            unique = _unique(key, table, _positions(tables[table.name]), parents, theirs)
            shape.unique += [unique] if unique.columns or unique.parents else []
    return shape


def _unique(
    key: list[Hashable],
    table: TableSchema,
    positions: Mapping[Hashable, int],
    parents: list[Link],
    theirs: list[dict[Hashable, int]],
) -> Unique:
    """A key by the links and the modelled columns that it is made of."""
    unique = Unique([], [])
    for k, link in enumerate(parents):
        used = [name for own, name in zip(link.key.columns, link.key.key, strict=True) if own in key]
        is_part = len(used) < len(link.key.key) and all(name in theirs[k] for name in used)
        if used:
            unique.parents.append((k, [theirs[k][name] for name in used] if is_part else []))
    looked_up = {column: link.column for link in table.lookups for column in link.key.columns}
    names = dict.fromkeys(looked_up.get(name, name) for name in key)
    unique.columns.extend(positions[name] for name in names if name in positions)
    return unique
