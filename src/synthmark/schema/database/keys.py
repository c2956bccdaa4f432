"""Primary and foreign keys: checked against the tables, followed row by row, and put in order."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from synthmark.schema.layout import find_columns

Tables: TypeAlias = dict[str, pd.DataFrame]
PrimaryKeys: TypeAlias = dict[str, list[Hashable]]

NULL, ORPHAN = -1, -2  # in place of a parent's row: the key is missing, or no parent has it


class ForeignKey(NamedTuple):
    """The `columns` of the `child` table name a row of the `parent` table by its `key`."""

    child: str
    columns: list[Hashable]
    parent: str
    key: list[Hashable]

    def __str__(self) -> str:
        return f"{self.child}({', '.join(map(str, self.columns))}) -> {self.parent}({', '.join(map(str, self.key))})"

    @property
    def is_self_reference(self) -> bool:
        return self.child == self.parent

    def parent_rows(self, tables: Mapping[str, pd.DataFrame]) -> np.ndarray:
        """For each child row, the position of its parent, or `NULL` or `ORPHAN`."""
        return find_rows(tables[self.child][self.columns], tables[self.parent][self.key])


def find_rows(wanted: pd.DataFrame, keys: pd.DataFrame) -> np.ndarray:
    """For each row of `wanted`, the first equal row of `keys`, or `NULL` or `ORPHAN`. Columns pair up by position."""
    codes = np.zeros(len(keys) + len(wanted), np.int64)
    for (_, key), (_, x) in zip(keys.items(), wanted.items(), strict=True):
        index, distinct = pd.factorize(_comparable(key, x))
        codes = pd.factorize(codes * (len(distinct) + 1) + index + 1)[0]
    first_row = np.full(len(codes), ORPHAN)
    distinct, firsts = np.unique(codes[: len(keys)], return_index=True)
    first_row[distinct] = firsts
    return np.where(wanted.isna().any(axis=1), NULL, first_row[codes[len(keys) :]])


def _comparable(a: pd.Series, b: pd.Series) -> pd.Series:
    """Both columns as one. A key may be read as numbers in one file, and as floats or text in another."""
    if a.dtype == b.dtype:
        return pd.concat([a, b], ignore_index=True)
    sides = [pd.Series(x.to_numpy(object)).convert_dtypes() for x in (a, b)]
    if sides[0].dtype.kind != sides[1].dtype.kind and not all(x.dtype.kind in "iuf" for x in sides):
        sides = [x.astype("string") for x in sides]
    return pd.Series(np.concatenate([x.to_numpy(object, na_value=None) for x in sides]))


def find_table(tables: Iterable[str], name: Any, option: str) -> str:
    """The table that the user means: letter case may differ."""
    names = list(tables)
    alike = [name] if name in names else [table for table in names if table.casefold() == str(name).casefold()]
    if len(alike) != 1:
        raise ValueError(f"{option} names {name!r}, which is not a table; the tables are {', '.join(names)}")
    return alike[0]


def checked_primary_keys(tables: Tables, declared: Mapping[str, Any]) -> PrimaryKeys:
    """With the tables' own names. An empty list says that a table has no key."""
    if not isinstance(declared, Mapping):
        raise ValueError(f"primary_keys takes {{table: [columns]}}; got {declared!r}")
    keys = {}
    for name, columns in declared.items():
        table = find_table(tables, name, "primary_keys")
        keys[table] = find_columns(tables[table], columns, f"primary_keys[{table!r}]")
        _require_unique(tables, table, keys[table])
    return keys


def checked_foreign_keys(tables: Tables, declared: Iterable[Sequence[Any]]) -> list[ForeignKey]:
    """With the tables' own names, and each key once."""
    keys: list[ForeignKey] = []
    for entry in declared:
        if not isinstance(entry, list | tuple) or len(entry) != len(ForeignKey._fields):
            raise ValueError(f"a foreign key is (child table, [columns], parent table, [columns]); got {entry!r}")
        child, parent = (find_table(tables, name, "foreign_keys") for name in entry[::2])
        columns = find_columns(tables[child], entry[1], f"foreign_keys[{child!r}]")
        key = ForeignKey(child, columns, parent, find_columns(tables[parent], entry[3], f"foreign_keys[{parent!r}]"))
        if not key.columns or len(key.columns) != len(key.key):
            raise ValueError(f"the foreign key {key} must have as many columns on each side, and one at least")
        if key.is_self_reference and key.columns == key.key:
            raise ValueError(f"the foreign key {key} refers to its own columns")
        _require_unique(tables, parent, key.key)
        if key not in keys:
            keys.append(key)
    return keys


def count_repeats(frame: pd.DataFrame, key: Sequence[Hashable]) -> int:
    """The rows that have an earlier row's key. As in SQL, a key with a gap equals no other."""
    return int(frame[list(key)].dropna().duplicated().sum()) if key else 0


def _require_unique(tables: Tables, table: str, key: list[Hashable]) -> None:
    if repeats := count_repeats(tables[table], key):
        raise ValueError(
            f"{', '.join(map(repr, key))} cannot be a key of {table!r}: {repeats:,} row(s) repeat an earlier one's"
        )


def parents_first(tables: Iterable[str], keys: Sequence[ForeignKey]) -> list[str]:
    """The tables in an order that has each parent before its children.

    Raises
    ------
    ValueError
        If tables refer to each other in a cycle. One table may refer to itself.
    """
    parents = {name: [key.parent for key in keys if key.child == name != key.parent] for name in tables}
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = " -> ".join(map(repr, reversed(error.args[1])))
        raise ValueError(
            f"the tables {cycle} refer to each other in a cycle, so none can be drawn first; "
            "leave one of those keys out of foreign_keys (or the schema file), and drop its column"
        ) from None


def nullable(values: pd.Series) -> pd.Series:
    """The same values in a dtype that can hold a gap, so that whole numbers do not become floats."""
    converted = values.convert_dtypes()
    return values if isinstance(converted.dtype, pd.StringDtype) else converted
