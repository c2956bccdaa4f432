"""Works out the schema of a database, and encodes each table as a single table is encoded."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from synthmark.io.dtypes import dtype_name
from synthmark.io.files import FilePath
from synthmark.io.sqlite import FOREIGN_KEYS, PRIMARY_KEY
from synthmark.kernels import checks
from synthmark.runtime.deadline import Deadline
from synthmark.schema.columns import Column, describe
from synthmark.schema.database.contents import Contents, find_reference_tables
from synthmark.schema.database.declaration import DatabaseDeclaration, by_table, read_database_declaration
from synthmark.schema.database.key_detection import find_foreign_keys, find_primary_key
from synthmark.schema.database.keys import (
    NULL,
    ORPHAN,
    ForeignKey,
    PrimaryKeys,
    Tables,
    checked_foreign_keys,
    checked_primary_keys,
    find_table,
    parents_first,
)
from synthmark.schema.database.lineage import Lineage, depths
from synthmark.schema.database.schema import DatabaseSchema, Link, TableSchema
from synthmark.schema.declaration import Declaration
from synthmark.schema.inference import prepare, prepare_part
from synthmark.schema.keys.column_counts import header_words
from synthmark.schema.keys.groups import find_unique
from synthmark.schema.keys.identifiers import is_thing_word
from synthmark.schema.keys.subjects import MIN_SUBJECTS
from synthmark.schema.layout import find_column
from synthmark.schema.rules.search.aggregates import find_in_parent, find_in_table
from synthmark.schema.rules.search.recurrences import find_by_keys
from synthmark.schema.schema import Dataset, Schema, as_frame

_FIRST_LOOK = 200  # rows that rule out most columns as copies of a parent's
_FEWEST_COPIED_VALUES = 2  # a constant equals any other by chance


@dataclass
class Database:
    """Real tables under their schema."""

    schema: DatabaseSchema
    frames: Tables
    data: dict[str, Dataset]  # of each table that has rows
    lineage: Lineage


def is_database(data: Any) -> bool:
    return isinstance(data, Mapping)


def as_tables(data: Any, label: str = "data") -> Tables:
    """Frames with a plain index. A table may have no rows."""
    if not is_database(data) or not data:
        raise ValueError(f"{label} must be a database: {{name: DataFrame}}, with one table at least")
    tables = {}
    for name, frame in data.items():
        if not isinstance(name, str) or not isinstance(frame, pd.DataFrame):
            raise ValueError(f"a database is {{name: DataFrame}}, and {label} has {name!r}: {type(frame).__name__}")
        plain = frame.reset_index(drop=not any(frame.index.names) or set(frame.index.names) <= set(frame.columns))
        tables[name] = as_frame(plain, f"table {name!r}") if len(plain) else plain
        tables[name].attrs = frame.attrs
    return tables


@contextmanager
def naming(table: str) -> Iterator[None]:
    """Says in an error which table it is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in table {table!r}, {error}") from None


def prepare_database(
    data: Any,
    kind: str = "auto",
    time: Any = None,
    entity: Any = None,
    roles: Mapping[Any, Any] | None = None,
    subject: Any = None,
    min_subjects: int | None = None,
    *,
    rules: Any = None,
    schema: Any = None,
    primary_keys: Mapping[str, Any] | None = None,
    foreign_keys: Any = None,
    deadline: Deadline | None = None,
) -> Database:
    """Real tables with their schema. The keywords are those of `inspect`, and they overrule `schema`.

    The tables share the time until the `deadline` for their search for rules.
    """
    if kind not in ("auto", "table", "database") or time is not None or entity:
        raise ValueError("kind, time and entity are for one table or series; a database's rows are tied by its keys")
    tables = as_tables(data)
    if not any(len(frame) for frame in tables.values()):
        raise ValueError("the database has no rows")
    by_name = by_table(list(tables), roles, rules)
    asked = DatabaseDeclaration(primary_keys or {}, foreign_keys, subject, min_subjects, tables=by_name)
    if schema is not None:
        asked = asked.over(_declaration_of(schema))
    least = MIN_SUBJECTS if asked.min_subjects is None else checks.whole(asked.min_subjects, "min_subjects", 1)
    declared = {find_table(tables, name, "the schema"): table for name, table in asked.tables.items()}

    primary, foreign = _keys(tables, asked)
    order = parents_first(tables, foreign)
    contents = {}
    for name, frame in tables.items():
        with naming(name):
            linking = [column for key in foreign if key.child == name for column in key.columns]
            contents[name] = Contents(name, frame, primary[name], linking)
    reference = _reference_tables(tables, contents, foreign, order, asked)
    chief = None if asked.subject is None else find_table(tables, asked.subject, "subject")
    people = [name for name in order if contents[name].are_people and name not in reference]
    lineage = Lineage.find(tables, primary, foreign, order, reference, people, chief)

    database = Database(DatabaseSchema({}, list(tables), lineage.subject, least), tables, {}, lineage)
    for position, name in enumerate(order):
        share = deadline and deadline.share(len(order) - position)
        frame, said = tables[name], declared.get(name, Declaration())
        dtypes = {column: dtype_name(dtype) for column, dtype in frame.dtypes.items()}
        table = database.schema.tables[name] = TableSchema(name, len(frame), dtypes, primary[name], name in reference)
        with naming(name):
            said = replace(said, roles={find_column(frame, c, "roles"): role for c, role in said.roles.items()})
            _describe_links(table, database, foreign, said)
            if table.is_reference:
                database.data[name] = _encode_reference(frame, said, contents[name], table)
            elif len(frame):
                database.data[name] = _encode_table(table, database, said, share)
        if name in database.data:
            table.schema = database.data[name].schema
    return database


def _declaration_of(schema: DatabaseSchema | FilePath) -> DatabaseDeclaration:
    if isinstance(schema, Schema):
        raise ValueError("schema is that of one table, and the data is a database")
    return schema.declaration() if isinstance(schema, DatabaseSchema) else read_database_declaration(schema)


def _keys(tables: Tables, asked: DatabaseDeclaration) -> tuple[PrimaryKeys, list[ForeignKey]]:
    """What the user says; else what the tables' own source declared; else what their names and values show."""
    carried = {name: frame.attrs[PRIMARY_KEY] for name, frame in tables.items() if frame.attrs.get(PRIMARY_KEY)}
    carried = {name: key for name, key in carried.items() if set(key) <= set(tables[name].columns)}
    primary = checked_primary_keys(tables, asked.primary_keys)
    primary |= checked_primary_keys(tables, {name: key for name, key in carried.items() if name not in primary})
    primary = {name: primary[name] if name in primary else find_primary_key(name, tables) for name in tables}
    if asked.foreign_keys is not None:
        return primary, checked_foreign_keys(tables, asked.foreign_keys)
    carried_links = [
        (name, columns, parent, key)
        for name, frame in tables.items()
        for columns, parent, key in frame.attrs.get(FOREIGN_KEYS, [])
        if parent in tables and set(columns) <= set(frame.columns) and set(key) <= set(tables[parent].columns)
    ]
    return primary, checked_foreign_keys(tables, carried_links) or find_foreign_keys(tables, primary)


def _reference_tables(
    tables: Tables, contents: dict[str, Contents], keys: list[ForeignKey], order: list[str], asked: DatabaseDeclaration
) -> list[str]:
    said = {find_table(tables, name, "the schema"): is_kept for name, is_kept in asked.reference.items()}
    if asked.subject is not None:
        said[find_table(tables, asked.subject, "subject")] = False
    found, kept = find_reference_tables(tables, contents, keys, order), list[str]()
    for name in order:
        drawn = [key.parent for key in keys if key.child == name != key.parent and key.parent not in kept]
        if said.get(name) and drawn:
            raise ValueError(f"{name!r} cannot be kept as reference data: it refers to {drawn[0]!r}, which is not")
        if said.get(name, name in found) and not drawn and len(tables[name]):
            kept.append(name)
    return kept


def _describe_links(table: TableSchema, database: Database, foreign: list[ForeignKey], said: Declaration) -> None:
    """Sorts the table's foreign keys by what they refer to, and notes its other keys."""
    lineage, own = database.lineage, [key for key in foreign if key.child == table.name]
    referred = [key.key for key in foreign if key.parent == table.name]
    for names in filter(None, [table.primary_key, *referred]):
        if not any(set(known) == set(names) for known in table.unique):
            table.unique.append(names)
    linking = {column for key in own for column in key.columns}
    for column, role in said.roles.items():
        if column in linking or (role == "drop" and any(column in key for key in table.unique)):
            raise ValueError(f"{column!r} is part of a key, so it cannot have the role {role}; change the keys first")
        if role == "drop":
            del table.dtypes[column]

    taken = linking | set(said.roles) | {column for key in table.unique for column in key}
    for key in lineage.parents[table.name] + [key for key in own if key not in lineage.parents[table.name]]:
        rows = lineage.rows_of(key)
        link = Link(key, float(np.mean(rows[rows < 0] == ORPHAN)) if (rows < 0).any() else 0.0)
        if key.is_self_reference:
            link.loops = bool(np.count_nonzero(rows == np.arange(len(rows))) > np.count_nonzero(rows == NULL))
            depth = depths(rows)
            link.levels = np.bincount(depth[~np.isnan(depth)].astype(np.intp)).tolist()
            table.hierarchies.append(link)
            continue
        parent = database.schema.tables[key.parent]
        (table.lookups if parent.is_reference else table.parents).append(link)
        if len(rows) and (rows >= 0).all() and not table.is_reference:
            frame = database.frames[table.name]
            theirs = database.frames[key.parent][list(parent.dtypes)]
            link.copies = _copied_columns(frame.drop(columns=list(taken)), theirs, rows)
            taken |= {column for column, _ in link.copies}


def _copied_columns(frame: pd.DataFrame, parent: pd.DataFrame, rows: np.ndarray) -> list[list[Hashable]]:
    """The columns that repeat one of the parent's in every row, as an invoice repeats its customer's address."""

    def are_equal(a: pd.Series, b: pd.Series) -> bool:
        return np.array_equal(*(x.to_numpy(object, na_value=None) for x in (a, b)))

    head, copies = parent.iloc[rows[:_FIRST_LOOK]], []
    for name, values in frame.items():
        for theirs in (other for other in parent.columns if are_equal(values.iloc[:_FIRST_LOOK], head[other])):
            if are_equal(values, parent[theirs].iloc[rows]) and values.nunique() >= _FEWEST_COPIED_VALUES:
                copies.append([name, theirs])
                break
    return copies


def _encode_reference(frame: pd.DataFrame, said: Declaration, contents: Contents, table: TableSchema) -> Dataset:
    """Every value is kept, but for people's names, addresses and numbers."""
    keys = {column for key in table.unique for column in key}
    roles = {name: "identifier" for name in contents.personal_columns if name not in keys} | said.roles
    roles = {name: roles.get(name) or describe(values).role for name, values in frame.items()}
    return _prepared(frame, Declaration("table", subject=False, roles=roles, min_subjects=1, lists_all_rules=True))


def _encode_table(table: TableSchema, database: Database, said: Declaration, deadline: Deadline | None) -> Dataset:
    """The table's own columns, with columns that stand for its subjects, its reference rows and its hierarchies."""
    lineage, frame = database.lineage, database.frames[table.name]
    filled = {column for link in table.links for column in [*link.key.columns, *(own for own, _ in link.copies)]}
    # A self-reference may share a column with the key that it refers to, as (tenant, boss) does with (tenant, id).
    filled -= {column for link in table.hierarchies for column in link.key.key}
    filled |= {column for link in table.parents + table.lookups for column in link.key.columns}
    own = frame.drop(columns=list(filled))
    roles = _key_roles(own, table) | said.roles
    extras: dict[Hashable, Any] = {}
    for link in table.lookups:
        rows = lineage.rows_of(link.key)
        extras[link.column], roles[link.column] = pd.Series(rows, dtype="Int64").mask(rows < 0), "category"
    for link in table.hierarchies:
        rows = lineage.rows_of(link.key)
        below = rows[(rows >= 0) & (rows != np.arange(len(rows)))]
        extras |= {link.column: depths(rows), link.referrers: np.bincount(below, minlength=len(rows))}
        roles |= {link.column: "number", link.referrers: "number"}

    subjects = lineage.subjects_of(table.name)
    table.counted_by = list(subjects)
    keys: list[Hashable] = [f"(row of {name})" for name in subjects]
    for name, key, rows in zip(subjects, keys, subjects.values(), strict=True):
        # The rows of a subject table may themselves be several to a person.
        extras[key] = pd.Series(database.data[name].subjects[rows], dtype="Int64").mask(rows < 0)
    if own.empty and not extras:
        extras["(row)"] = np.arange(len(frame))
    roles |= {name: "identifier" for name in extras if name not in roles}
    own = pd.concat([own, pd.DataFrame(extras, index=own.index)], axis=1)

    said = replace(said, kind="table", roles=roles, min_subjects=database.schema.min_subjects)
    data = _prepared(own, said, deadline)
    if lacking := [[key] for key in keys if [key] not in data.schema.subject_keys.main]:
        data.schema.subject_keys.main[:0] = lacking
        data = prepare_part(data.schema, own)
    _find_rules_across_rows(table, data.schema, own, database)
    table.unique += _other_unique_columns(table, data.schema, own, lineage)
    return data


def _find_rules_across_rows(table: TableSchema, schema: Schema, own: pd.DataFrame, database: Database) -> None:
    """By each parent. The columns that stand for subjects are left out, since their stand-ins follow no parent."""
    rows = with_parent_rows(own, {link.column: database.lineage.rows_of(link.key) for link in table.parents})
    columns = _written(table, schema)
    keys: list[list[Hashable]] = [[link.column] for link in table.parents]
    own_recurrences = [rule for rule in schema.recurrences if rule.key[0] in table.dtypes]
    schema.recurrences = find_by_keys(rows, columns, keys) or own_recurrences
    aggregates = [rule for rule in schema.aggregates if rule.key[0] in table.dtypes]
    for link in table.parents:
        name = link.key.parent
        aggregates += find_in_table(rows, columns, [link.column])
        if name in database.data:
            theirs = _written(database.schema.tables[name], database.data[name].schema)
            aggregates += find_in_parent(rows, columns, database.frames[name], theirs, link.column)
    schema.aggregates = aggregates


def _written(table: TableSchema, schema: Schema) -> list[Column]:
    """The modelled columns that the table really has, and that are no part of a key."""
    keys = {name for key in table.unique for name in key}
    return [column for column in schema.modelled if column.name in table.dtypes and column.name not in keys]


def with_parent_rows(frame: pd.DataFrame, parents: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """With a column for each parent's row number, which is missing where a row has none."""
    return frame.assign(**{name: np.where(rows < 0, np.nan, rows) for name, rows in parents.items()})


def _prepared(frame: pd.DataFrame, said: Declaration, deadline: Deadline | None = None) -> Dataset:
    return prepare(frame, schema=Schema.from_declaration(said), deadline=deadline)


def _key_roles(own: pd.DataFrame, table: TableSchema) -> dict[Hashable, Any]:
    """A key of one column gets stand-ins, unless it is a date. In a composite key, a thing's label is kept."""
    roles: dict[Hashable, Any] = {}
    for key in table.unique:
        for name in (name for name in key if name in own.columns):
            role = describe(own[name]).role
            if len(key) == 1 and role != "time":
                roles[name] = "identifier"
            elif len(key) > 1 and is_thing_word(header_words(name)):
                roles.setdefault(name, role)
    return roles


def _other_unique_columns(
    table: TableSchema, schema: Schema, own: pd.DataFrame, lineage: Lineage
) -> list[list[Hashable]]:
    """Combinations with a foreign key in them that no two rows share, such as an order and a product."""
    links: dict[Hashable, Link] = {link.column: link for link in table.parents + table.lookups}
    codes = {name: lineage.rows_of(link.key) for name, link in links.items()}
    others = [column.name for column in schema.modelled if column.name in table.dtypes]
    if not links or len(table.primary_key) > 1:  # a composite key has said what tells rows apart
        return []
    codes |= {name: pd.factorize(own[name])[0] for name in others}
    return [
        list(dict.fromkeys(c for name in names for c in (links[name].key.columns if name in links else [name])))
        for names in find_unique(codes, list(links), others)
    ]
