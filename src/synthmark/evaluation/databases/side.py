"""One side of a comparison of databases, real or synthetic, as numbers under the real schema."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.database.inference import Database, as_tables, naming
from synthmark.schema.database.keys import ForeignKey, Tables
from synthmark.schema.database.lineage import Lineage
from synthmark.schema.database.schema import DatabaseSchema, TableSchema


class Matrix(NamedTuple):
    """Encoded columns, with their names and whether each is a category."""

    values: Floats
    names: list[str]
    categorical: list[bool]

    def rows(self, rows: np.ndarray) -> "Matrix":
        return self._replace(values=self.values[rows])


def scored_columns(table: TableSchema) -> list[Column]:
    """A table's own columns that vary. A number that serves as its key says nothing."""
    columns = table.schema.modelled if table.schema else []
    linking = {name for link in table.links for name in link.key.columns}
    return [c for c in columns if c.name in table.dtypes and c.name not in linking and [c.name] not in table.unique]


@dataclass
class Side:
    schema: DatabaseSchema
    lineage: Lineage
    _matrices: dict[str, Matrix] = field(default_factory=dict)

    @classmethod
    def of(cls, real: Database, data: Any, label: str) -> "Side":
        """Raises ValueError unless `data` has the real tables and columns."""
        tables = as_tables(data, label)
        for name in real.schema.names:
            if name not in tables:
                raise ValueError(f"the tables do not match: {label} lacks {name!r}")
            table = real.schema.tables[name]
            if lacking := [column for column in table.dtypes if column not in tables[name].columns]:
                raise ValueError(f"the columns do not match: {label} lacks {lacking[0]!r} in {name!r}")
        if extra := [name for name in tables if name not in real.schema.names]:
            raise ValueError(f"the tables do not match: {label} has the extra {extra[0]!r}")
        return cls(real.schema, replace(real.lineage, tables=tables, found_rows={}))

    @property
    def tables(self) -> Tables:
        return self.lineage.tables

    def matrix(self, name: str) -> Matrix:
        if name not in self._matrices:
            frame, columns = self.tables[name], scored_columns(self.schema.tables[name])
            values = np.empty((len(frame), len(columns)), order="F")
            with naming(name):
                for j, column in enumerate(columns):
                    values[:, j] = np.minimum(column.encode(frame[column.name]), _ceiling(column))
            names = [f"{name}.{column.name}" for column in columns]
            self._matrices[name] = Matrix(values, names, [column.role == "category" for column in columns])
        return self._matrices[name]

    def children(self, key: ForeignKey) -> np.ndarray:
        """How many children each parent has."""
        rows = self.lineage.rows_of(key)
        return np.bincount(rows[rows >= 0], minlength=len(self.tables[key.parent]))

    def with_aggregates(self, name: str) -> Matrix:
        """A table's columns; and of each child table the count, each number's mean and each label's distinct count."""
        own = self.matrix(name)
        aggregates: dict[Hashable, Any] = {}
        for key in (key for key in self.schema.foreign_keys if key.parent == name):
            rows, child = self.lineage.rows_of(key), self.matrix(key.child)
            by_parent = pd.DataFrame(child.values[rows >= 0]).groupby(rows[rows >= 0])
            by = f"by {', '.join(map(str, key.columns))}"
            aggregates[f"rows of {key.child} {by}"] = pd.Series(self.children(key))
            for j, (column, is_category) in enumerate(zip(child.names, child.categorical, strict=True)):
                statistic = "nunique" if is_category else "mean"
                aggregates[f"{'distinct' if is_category else 'mean'} {column} {by}"] = by_parent[j].agg(statistic)
        frame = pd.DataFrame(aggregates, index=pd.RangeIndex(len(own.values)), dtype=float)
        values = np.hstack([own.values, frame.to_numpy()])
        return Matrix(values, own.names + list(frame.columns), own.categorical + [False] * frame.shape[1])


def _ceiling(column: Column) -> float:
    """Labels that the real column lacks all get one code."""
    return len(column.categories) if column.role == "category" else np.inf
