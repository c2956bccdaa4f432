"""Finds the keys that no one declared. Whole numbers need a name that fits, since any 1, 2, 3 lies within any other."""

import re
from collections.abc import Hashable
from itertools import combinations

import numpy as np
import pandas as pd

from synthmark.schema.database.keys import NULL, ForeignKey, PrimaryKeys, Tables, count_repeats
from synthmark.schema.keys.column_counts import header_words

_KEY_WORD = re.compile(r"\b(id|uuid|guid|key|code|no|nr|num|number|sku|ref)$")
_SUPERIOR = re.compile(r"\b(parent|manager|supervisor|boss|reports to|reply to|referred by|referrer|previous|mentor)\b")
_FOUND_BY_NAME, _FOUND_BY_VALUES = (
    0.5,
    0.9,
)  # the share of a column's rows that must have a parent; the rest are orphans
_FEWEST_TEXTS = 3  # different texts that must agree, where the names say nothing
_MOST_KEY_COLUMNS = 6  # among which a composite key of two or three is sought


def singular(name: Hashable) -> str:
    """A table's name as that of one row, in lower case with spaces between its words."""
    words = header_words(name)
    for plural, one in (("people$", "person"), ("ies$", "y"), ("(?<=ss|ch|sh|us)es$", ""), ("(?<![su])s$", "")):
        if re.search(plural, words):
            return re.sub(plural, one, words)
    return words


def find_primary_key(name: str, tables: Tables) -> list[Hashable]:
    """A column that is named as the table's key; else a first one that could be; else two or three key columns."""
    frame = tables[name]
    whole = [c for c in frame.columns if _can_be_key(frame[c])]
    elsewhere = {header_words(c) for other, table in tables.items() if other != name for c in table.columns}
    named = [c for c in whole if _KEY_WORD.sub("", header_words(c)).replace(" ", "") in ("", _stem(name))]
    first = [c for c in whole[:1] if c == frame.columns[0] and frame[c].dtype.kind == "O"]
    shared = [c for c in whole if header_words(c) in elsewhere and _is_key_like(frame[c])]
    keyed = [c for c in whole if _KEY_WORD.search(header_words(c))]
    for column in named + [c for c in keyed + shared if c == frame.columns[0]] + shared + first:
        if frame[column].is_unique:
            return [column]
    keyed = keyed[:_MOST_KEY_COLUMNS]
    composites = (list(key) for size in (2, 3) for key in combinations(keyed, size))
    return next((key for key in composites if not count_repeats(frame, key)), [])


def find_foreign_keys(tables: Tables, primary_keys: PrimaryKeys) -> list[ForeignKey]:
    """Columns whose values are another table's key, and whose names or texts show that it is no accident."""
    found: list[ForeignKey] = []
    for child, frame in tables.items():
        fits = [
            (fit, key)
            for parent, columns in primary_keys.items()
            for key in _candidates(child, frame, parent, columns)
            if (fit := _fit(key, tables, primary_keys)) > 0
        ]
        taken: set[Hashable] = set()
        # A composite key goes before its parts. Among equals, the largest table is the parent of the others.
        for _, key in sorted(fits, key=lambda pair: (-len(pair[1].key), -pair[0], -len(tables[pair[1].parent]))):
            if not taken.issuperset(key.columns):
                taken.update(key.columns)
                found.append(key)
    return found


def _stem(table: str) -> str:
    return singular(table).replace(" ", "")


def _can_be_key(values: pd.Series) -> bool:
    return len(values) > 0 and values.dtype.kind in "iuO" and not values.hasnans


def _is_key_like(values: pd.Series) -> bool:
    return _KEY_WORD.search(header_words(values.name)) is not None


def _candidates(child: str, frame: pd.DataFrame, parent: str, key: list[Hashable]) -> list[ForeignKey]:
    if len(key) == 1:
        return [ForeignKey(child, [c], parent, key) for c in frame.columns if (child, c) != (parent, key[0])]
    by_words = {header_words(c): c for c in frame.columns}
    if key and child != parent and all(header_words(c) in by_words for c in key):
        return [ForeignKey(child, [by_words[header_words(c)] for c in key], parent, key)]
    return []


def _fit(key: ForeignKey, tables: Tables, primary_keys: PrimaryKeys) -> float:
    """Above 0 if the key holds, and higher for better evidence."""
    values, theirs = tables[key.child][key.columns[0]], tables[key.parent][key.key[0]]
    name_fit = _name_fit(key)
    is_text = all(pd.api.types.infer_dtype(x.iloc[:100].astype(object)) == "string" for x in (values, theirs))
    if not name_fit and not (is_text and values.nunique() >= _FEWEST_TEXTS):
        return 0
    if set(key.columns) == set(primary_keys[key.child]) and not _extends(key, tables):
        return 0
    rows = key.parent_rows(tables)
    share = float(np.mean(rows[rows != NULL] >= 0)) if (rows != NULL).any() else 0.0
    least = _FOUND_BY_NAME if name_fit and not key.is_self_reference else _FOUND_BY_VALUES
    return name_fit + share if share >= least else 0


def _name_fit(key: ForeignKey) -> int:
    """2 where the column is named after the parent, 1 where it is named as the parent's key, and otherwise 0."""
    column, theirs = header_words(key.columns[0]), header_words(key.key[0])
    if len(key.key) > 1:
        return 1
    stem = _KEY_WORD.sub("", column).replace(" ", "")
    is_keyed = _KEY_WORD.search(column) is not None
    if stem == _stem(key.parent) or (is_keyed and re.search(rf"\b{re.escape(singular(key.parent))} \w+$", column)):
        return 2
    if key.is_self_reference:
        return int(_SUPERIOR.search(column) is not None)
    is_bare = not _KEY_WORD.sub("", theirs)  # every table may have an "id"
    return int(not is_bare and (column == theirs or column.endswith(f" {theirs}")))


def _extends(key: ForeignKey, tables: Tables) -> bool:
    """Of two tables with one key, whether the child adds to the parent, and not the other way round."""

    def rank(table: str) -> tuple[bool, int, int]:
        is_named_for_key = _stem(table) == _KEY_WORD.sub("", header_words(key.key[0])).replace(" ", "")
        return is_named_for_key, len(tables[table]), -list(tables).index(table)

    return _name_fit(key) == 2 or rank(key.parent) > rank(key.child)
