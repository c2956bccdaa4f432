"""The way in for real data of any shape: one table, a series or a database."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from synthmark.schema.columns import Role
from synthmark.schema.database.inference import is_database, prepare_database
from synthmark.schema.database.schema import DatabaseSchema
from synthmark.schema.inference import prepare
from synthmark.schema.keys.subjects import MIN_SUBJECTS
from synthmark.schema.layout import Names


def inspect(
    real: Any,
    kind: str = "auto",
    time: Hashable = None,
    entity: Names = None,
    subject: Names = None,
    roles: Mapping[Hashable, Role] | None = None,
    rules: Sequence[str] | None = None,
    min_subjects: int = MIN_SUBJECTS,
    *,
    primary_keys: Mapping[str, Names] | None = None,
    foreign_keys: Sequence[Sequence[Any]] | None = None,
) -> Any:
    """Works out what synthmark will take the data to be. Whatever is not given is inferred.

    Parameters
    ----------
    real : DataFrame, Series, array or {name: DataFrame}
        The real data.
    kind : {"auto", "table", "series"}
        Whether rows are independent, or in time order.
    time : column name, optional
        A series' clock.
    entity : column name or list of them, optional
        What tells several series apart.
    subject : column name or list of them, optional
        What says whose rows these are, such as a patient's number. In a database, a table.
    roles : dict, optional
        By column: "number", "time", "category", "identifier" (replaced by stand-ins) or "drop" (left out).
        In a database, by "table.column", or as {table: {column: role}}.
    rules : list of str, optional
        Rules that rows keep, such as "start <= end", beside those that are found.
        In a database, each starts with "table:", or they are given as {table: [rules]}.
    min_subjects : int
        A label or an exact number is released only if so many subjects share it.
    primary_keys : dict, optional
        Of a database: {table: [columns]}.
    foreign_keys : list, optional
        Of a database: (child table, [columns], parent table, [columns]). If given, no others are sought.

    Returns
    -------
    Schema or DatabaseSchema
        Print it to read it, `save` it to edit it, and pass it as `schema=` to `fit`, `evaluate` or `compare`.

    Raises
    ------
    ValueError
        If the data is empty or too large, a column is unknown or cannot have its role, or real rows break a rule.

    Examples
    --------
    >>> import pandas as pd, synthmark as sm
    >>> real = pd.DataFrame({"email": [f"u{i}@example.org" for i in range(30)], "plan": ["a", "b", "b"] * 10})
    >>> sm.inspect(real).roles
    {'email': 'identifier', 'plan': 'category'}
    """
    layout = {"kind": kind, "time": time, "entity": entity, "subject": subject}
    limits = {"roles": roles, "rules": rules, "min_subjects": min_subjects}
    return understand(real, primary_keys, foreign_keys, **layout, **limits).schema


def understand(data: Any, primary_keys: Any = None, foreign_keys: Any = None, **keywords: Any) -> Any:
    """A `Database` for `{name: DataFrame}`, and a `Dataset` for anything else. The keywords are those of `prepare`."""
    if is_database(data):
        return prepare_database(data, primary_keys=primary_keys, foreign_keys=foreign_keys, **keywords)
    require_no_keys(primary_keys, foreign_keys, keywords.get("schema"))
    return prepare(data, **keywords)


def require_no_keys(primary_keys: Any, foreign_keys: Any, schema: Any) -> None:
    """Refuses, for one table, what only a database takes."""
    if primary_keys is not None or foreign_keys is not None or isinstance(schema, DatabaseSchema):
        raise ValueError("keys, and a database's schema, are for several tables: {name: DataFrame}")
