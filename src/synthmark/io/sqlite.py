"""SQLite files, with the keys that they declare. Every name is quoted, and every value is bound."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from synthmark.io import limits
from synthmark.io.dtypes import as_text

# In a frame's `attrs`: a list of columns, and a list of [columns, parent table, its columns].
PRIMARY_KEY, FOREIGN_KEYS = "primary_key", "foreign_keys"

_MAGIC = b"SQLite format 3\0"
_TYPES = {"b": "BOOLEAN", "i": "INTEGER", "u": "INTEGER", "f": "REAL", "M": "TIMESTAMP"}


def is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_sqlite(path: Path, missing: Sequence[Any] = ()) -> dict[str, pd.DataFrame]:
    """Its ordinary tables; no view is run. The file is opened for reading only."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            listed = connection.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 "
                r"AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"
            )
            tables = {name: _read_table(connection, name, missing) for (name,) in listed.fetchall()}
            for name, frame in tables.items():
                frame.attrs[FOREIGN_KEYS] = _foreign_keys(connection, name, tables)
    except (sqlite3.Error, ValueError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    return tables


def _quoted(name: Any) -> str:
    return '"' + str(name).replace('"', '""') + '"'


def _listed(names: Iterable[Any]) -> str:
    return ", ".join(map(_quoted, names))


def _read_table(connection: sqlite3.Connection, name: str, missing: Sequence[Any]) -> pd.DataFrame:
    columns = connection.execute("SELECT name, type, pk FROM pragma_table_xinfo(?)", [name]).fetchall()
    (rows,) = connection.execute(f"SELECT count(*) FROM {_quoted(name)}").fetchone()
    limits.require_size(rows, len(columns), f"table {name!r}")
    names = [column for column, _, _ in columns]
    cells = pd.DataFrame(connection.execute(f"SELECT {_listed(names)} FROM {_quoted(name)}"), None, names, object)
    blanks = [*missing, *pd.to_numeric(pd.Series(list(missing), dtype=object), errors="coerce").dropna()]
    frame = pd.DataFrame({c: _typed(cells[c].mask(cells[c].isin(blanks), None), kind) for c, kind, _ in columns})
    frame.attrs[PRIMARY_KEY] = [column for column, _, rank in sorted(columns, key=lambda c: c[2]) if rank]
    return frame


def _typed(cells: pd.Series, declared: str) -> pd.Series:
    """Text stays text, dates among it too: a schema reads those, and writes them back as they were."""
    is_blank = cells.isna() | cells.eq("")  # what the sqlite3 shell imports for an empty cell
    content = pd.api.types.infer_dtype(cells[~is_blank])
    if content == "bytes":
        return cells.map(bytes.hex, na_action="ignore")
    if content not in ("integer", "floating", "mixed-integer-float"):
        return cells if content in ("string", "empty") else cells.map(str, na_action="ignore")
    cells = cells.mask(is_blank, None)
    if content != "integer":
        return cells.astype(float)
    if "BOOL" in declared.upper() and cells.dropna().isin([0, 1]).all():
        return cells.astype("Int64").astype("boolean" if is_blank.any() else bool)
    return cells.astype("Int64" if is_blank.any() else "int64")


def _foreign_keys(connection: sqlite3.Connection, name: str, tables: Mapping[str, pd.DataFrame]) -> list[list[Any]]:
    """With names as the tables spell them, since SQLite ignores letter case. A key to no table is passed over."""

    def spelled(wanted: str, names: Iterable[str]) -> str:
        return next((known for known in names if known.lower() == wanted.lower()), wanted)

    query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq'
    keys = []
    for (_, table), parts in groupby(connection.execute(query, [name]).fetchall(), lambda row: row[:2]):
        _, _, columns, key = zip(*parts, strict=True)
        if (parent := spelled(table, tables)) in tables:
            theirs = [spelled(c, tables[parent]) for c in key] if all(key) else tables[parent].attrs[PRIMARY_KEY]
            keys.append([[spelled(column, tables[name]) for column in columns], parent, theirs])
    return keys


def write_sqlite(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Writes a new file, which declares the keys in the frames' `attrs`."""
    try:
        with closing(sqlite3.connect(path)) as connection, connection:
            for name, frame in tables.items():
                connection.execute(f"CREATE TABLE {_quoted(name)} ({', '.join(_definitions(name, tables))})")
                rows = zip(*(_cells(values) for _, values in frame.items()), strict=True)
                connection.executemany(f"INSERT INTO {_quoted(name)} VALUES ({', '.join('?' * frame.shape[1])})", rows)
    except (sqlite3.Error, OverflowError) as error:
        raise ValueError(f"SQLite cannot hold these tables: {error}") from None


def _definitions(name: str, tables: Mapping[str, pd.DataFrame]) -> list[str]:
    frame = tables[name]
    lines = [f"{_quoted(column)} {_TYPES.get(dtype.kind, 'TEXT')}" for column, dtype in frame.dtypes.items()]
    primary = frame.attrs.get(PRIMARY_KEY, [])
    if primary:
        lines.append(f"PRIMARY KEY ({_listed(primary)})")
    links = [link for table in tables.values() for link in table.attrs.get(FOREIGN_KEYS, [])]
    others = {_listed(key) for _, parent, key in links if parent == name and set(key) != set(primary)}
    lines += [f"UNIQUE ({key})" for key in sorted(others)]
    for columns, parent, key in frame.attrs.get(FOREIGN_KEYS, []):
        lines.append(f"FOREIGN KEY ({_listed(columns)}) REFERENCES {_quoted(parent)} ({_listed(key)})")
    return lines


def _cells(values: pd.Series) -> list[Any]:
    """As the Python objects that SQLite takes."""
    cells = np.array(values.to_numpy(object, na_value=None))
    is_known = values.notna().to_numpy()
    if values.dtype.kind == "m":
        cells[is_known] = as_text(values[is_known])
    elif values.dtype.kind == "M":
        cells[is_known] = values[is_known].astype(str)
    cells[~is_known] = None
    return [cell if cell is None or type(cell) in (int, float, str, bool) else _plain(cell) for cell in cells]


def _plain(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.generic) else str(cell)
