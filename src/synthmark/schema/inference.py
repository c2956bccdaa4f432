"""Works out the schema of real data: roles, layout, subjects, and what may be released."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from synthmark.io.dates import parse_digit_dates
from synthmark.io.files import FilePath
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema import counters
from synthmark.schema.clock import Clock
from synthmark.schema.columns import Column, Role, describe, first_stand_in
from synthmark.schema.declaration import Declaration, read_declaration
from synthmark.schema.disclosure import shared_values as disclosure
from synthmark.schema.keys.column_counts import ColumnCounts
from synthmark.schema.keys.groups import find_structure
from synthmark.schema.keys.identifiers import MANY, find_identifiers, is_free_text
from synthmark.schema.keys.series_keys import SeriesKeys
from synthmark.schema.keys.subjects import MIN_SUBJECTS, SubjectKeys, Subjects
from synthmark.schema.layout import Layout, Names, entity_codes, find_column, find_columns
from synthmark.schema.layout_detection import detect
from synthmark.schema.rule_inference import refit_rules, settle_rules
from synthmark.schema.rules.recurrences import Recurrence, Sequences
from synthmark.schema.rules.search.aggregates import find_in_table
from synthmark.schema.rules.search.recurrences import find_by_keys, find_recurrences
from synthmark.schema.schema import INDEX, Dataset, Schema, as_frame
from synthmark.schema.splits import MANY_ENTITIES

_MINUTE = 60 * 10**9  # in nanoseconds
_FIRST_ROWS = 1000  # which rule out most numbers as dates
_USUAL_ROUNDS = 0.9  # of the timestamps have the same count; a clock change or a late message upsets a few


def prepare(
    data: Any,
    kind: str = "auto",
    time: Hashable = None,
    entity: Names = None,
    roles: Mapping[Hashable, Role] | None = None,
    subject: Names = None,
    min_subjects: int | None = None,
    *,
    rules: Sequence[str] | None = None,
    schema: Schema | FilePath | None = None,
    deadline: Deadline | None = None,
) -> Dataset:
    """Real data with its schema. The keywords are those of `inspect`, and they overrule `schema`.

    The values are the true ones; `noise.release` gives those that a method may see. The search for rules ends at
    the `deadline`.
    """
    asked = Declaration(kind, time, entity, subject, dict(roles or {}), _as_texts(rules), min_subjects)
    if schema is not None:
        asked = asked.over(schema.declaration() if isinstance(schema, Schema) else read_declaration(schema))
    frame = as_frame(data)
    index_name = data.index.name if INDEX in frame.columns else None
    if index_name is not None and asked.time == index_name:
        asked = replace(asked, time=INDEX)
    decided = replace(_decide(frame, asked), container=_container(data), index_name=index_name)
    dataset = _learn(decided, frame)
    dataset.schema.rules = settle_rules(dataset, frame, asked, deadline)
    return dataset


def prepare_part(schema: Schema, frame: pd.DataFrame) -> Dataset:
    """Some of a data set's rows, under its schema. Nothing is guessed again, and only they set labels, ranges
    and what the rules hold.
    """
    columns = [replace(describe(frame[c.name], c.role), free_text=c.free_text) for c in schema.columns]
    kept = {name: getattr(schema, name) for name in ("subject_keys", "min_subjects")}
    dataset = _learn(Schema(columns, schema.layout, schema.container, schema.index_name, **kept), frame)
    dataset.schema.rules = refit_rules(schema.rules, dataset, frame)
    return dataset


def _as_texts(rules: Sequence[str] | None) -> list[str]:
    return [rules] if isinstance(rules, str) else [str(rule) for rule in rules or []]


def _decide(frame: pd.DataFrame, asked: Declaration) -> Schema:
    """Settles the roles, the layout and the subjects."""
    min_subjects = MIN_SUBJECTS if asked.min_subjects is None else checks.whole(asked.min_subjects, "min_subjects", 1)
    given = _given_roles(frame, asked.roles, None if asked.time is False else asked.time)
    subject_key = find_columns(frame, None if asked.subject is False else asked.subject, "subject")

    # A dropped column may still tell whose rows these are, so it is judged like any other.
    dropped = [name for name, role in given.items() if role == "drop"]
    columns = _describe_columns(frame, given)
    table = ColumnCounts.of_columns(frame, columns)
    undecided = {c.name for c in columns if c.role != "drop" and (c.name not in given or c.name in dropped)}
    identifiers = find_identifiers(table, undecided) | {name for name, role in given.items() if role == "identifier"}
    identifiers |= {c.name for c in columns if c.name in subject_key and c.name in undecided and c.role != "time"}
    columns = _with_roles(frame, columns, dict.fromkeys(identifiers, "identifier") | dict.fromkeys(dropped, "drop"))

    # A number such as 20241231 is a time if it is the clock. Elsewhere a rule keeps its digits.
    numbers = [c.name for c in columns if c.role == "number" and c.decimals == 0 and c.name not in given]
    as_times = {name: "time" for name in numbers if parse_digit_dates(frame[name].head(_FIRST_ROWS))}
    kept = [c for c in _with_roles(frame, columns, as_times) if c.role != "drop"]
    layout = detect(frame, kept, asked.kind, asked.time, asked.entity)
    columns = _with_roles(frame, columns, {name: "time" for name in as_times if name == layout.time})
    entity_keys = _entity_keys(frame, layout, table, given)
    columns = _with_roles(frame, columns, dict.fromkeys(entity_keys, "identifier"))

    keys = SubjectKeys() if asked.subject is False else SubjectKeys.find(table, identifiers | entity_keys, layout)
    if subject_key and keys.main[:1] != [subject_key]:
        keys.main = [subject_key]
    free_texts = {c.name for c in table if c.name in undecided and is_free_text(c)}
    free_texts |= set(find_columns(frame, asked.free_text, "free_text"))
    for column in columns:
        column.free_text = column.role == "category" and column.name in free_texts
    return Schema(columns, layout, "frame", subject_keys=keys, min_subjects=min_subjects)


def _learn(schema: Schema, frame: pd.DataFrame) -> Dataset:
    """Fills in what the rows say under a settled schema, and encodes them."""
    subjects = [key[0] for key in schema.subject_keys.main if len(key) == 1]
    _withhold(schema, frame)
    keys = [c.name for c in schema.columns if c.role == "identifier" or (c.name in subjects and c.role != "category")]
    schema.groups, schema.unique = find_structure(frame, schema.columns, keys, schema.layout, schema.min_subjects)
    data = _with_runs(schema, frame)
    data.schema.recurrences = _find_recurrences(data, frame)
    own = [column for column in data.schema.modelled if column.name not in data.schema.counter_names]
    found = [rule for key in _group_keys(schema) for rule in find_in_table(frame, own, key)]
    data.schema.aggregates = list({rule.target: rule for rule in found}.values())  # by the finest key
    return data


def _group_keys(schema: Schema) -> list[list[Hashable]]:
    return [schema.entity] if schema.entity else [[group.key] for group in schema.groups]


def _find_recurrences(data: Dataset, frame: pd.DataFrame) -> list[Recurrence]:
    schema = data.schema
    if schema.is_series:
        fixed = {column.name for column in schema.columns} - set(schema.modelled_positions)
        return find_recurrences(frame, schema.columns, Sequences.of_runs(data.rows, data.lengths), fixed)
    return find_by_keys(frame, schema.columns, _group_keys(schema))


def _given_roles(frame: pd.DataFrame, roles: Mapping[Hashable, Role] | None, time: Hashable) -> dict[Hashable, Role]:
    given = {find_column(frame, name, "roles"): role for name, role in (roles or {}).items()}
    if unknown := set(given.values()) - set(get_args(Role)):
        raise ValueError(f"roles must be number, time, category, identifier or drop; got {unknown.pop()!r}")
    if time is not None and given.setdefault(find_column(frame, time, "time"), "time") == "drop":
        raise ValueError(f"time={time!r} orders the series, so it cannot be dropped")
    if len(given) == frame.shape[1] and set(given.values()) == {"drop"}:
        raise ValueError("roles drops every column")
    return given


def _describe_columns(frame: pd.DataFrame, given: Mapping[Hashable, Role]) -> list[Column]:
    columns = []
    for name, values in frame.items():
        column = describe(values, given.get(name))
        if column.role == "drop":
            with suppress(ValueError, TypeError):  # it may be dropped just because nothing can be made of it
                pd.factorize(values)
                column = describe(values)
        columns.append(column)
    return columns


def _with_roles(frame: pd.DataFrame, columns: list[Column], roles: Mapping[Hashable, Any]) -> list[Column]:
    return [describe(frame[c.name], roles[c.name]) if roles.get(c.name, c.role) != c.role else c for c in columns]


def _container(data: Any) -> str:
    if isinstance(data, pd.DataFrame | pd.Series):
        return "frame" if data.ndim == 2 else "series"
    return "matrix" if np.ndim(data) == 2 else "vector"


def _entity_keys(
    frame: pd.DataFrame, layout: Layout, table: list[ColumnCounts], given: Mapping[Hashable, Role]
) -> set[Hashable]:
    """The columns that name entities. A label that each entity has to itself joins the layout's keys."""
    if not layout.entity:
        return set()
    if dropped := [name for name in layout.entity if given.get(name) == "drop"]:
        raise ValueError(f"entity={dropped[0]!r} tells the series apart, so it cannot be dropped")
    codes = entity_codes(frame, layout.entity)
    entities = codes.max() + 1
    if entities >= MANY_ENTITIES:
        labels = [c.name for c in table if c.texts and c.name not in [*given, *layout.entity]]
        own = [name for name in labels if frame[name].nunique() == entities]
        layout.entity[:0] = [name for name in own if frame[name].groupby(codes).nunique().max() == 1]
    # An outer key that never changes, such as one cell's name, stays as it is.
    return {name for name in layout.entity if name == layout.entity[-1] or frame[name].nunique(dropna=False) > 1}


def _withhold(schema: Schema, frame: pd.DataFrame) -> None:
    """Leaves in each column only the labels and the range that enough subjects share."""
    subjects, min_subjects = schema.subject_keys.of(frame), schema.min_subjects
    for i, column in enumerate(schema.columns):
        values = frame[column.name]
        if column.role == "category":
            disclosure.keep_common_labels(column, column.plain(values), subjects, min_subjects)
            if column.free_text and not column.categories:
                schema.columns[i] = describe(values, "identifier")
        elif column.role in ("number", "time") and (column.name != schema.layout.time or subjects.main):
            disclosure.keep_common_range(column, column.encode(values), subjects, min_subjects)
        elif column.counts_rows and column.name not in schema.layout.entity and not values.is_unique:
            column.origin = first_stand_in(values.max())  # fresh keys of its own kind would name real subjects


def _with_runs(schema: Schema, frame: pd.DataFrame) -> Dataset:
    """Encodes the frame, and fills in what the schema says of its runs: their lengths, keys, clock and counters."""
    encoded, layout = schema.encode(frame), schema.layout
    schema.lengths = encoded.lengths
    if not schema.is_series:
        return encoded
    if layout.entity and schema.column(layout.entity[-1], "entity").counts_rows:
        last_rows = encoded.rows[np.cumsum(encoded.lengths) - 1]
        keys = pd.to_numeric(frame[layout.entity[-1]]).to_numpy(float, na_value=np.nan)[last_rows]
        schema.counter = keys if keys.min() < keys.max() else None
    if others := [c.name for c in schema.columns if c.role == "identifier" and c.name not in layout.entity]:
        columns = [c for c in schema.columns if c.name in others or c in schema.modelled]
        in_order = frame.iloc[encoded.rows]
        schema.series_keys = SeriesKeys.find(in_order, others, columns, encoded.lengths, schema.min_subjects)
    cycles: dict[int, Floats] = {}
    if schema.time_column is not None and encoded.stamps is not None:
        if schema.time_column.zone:  # a later clock change moves local midnight by less than a day
            schema.time_column.tick = min(schema.time_column.tick, _MINUTE)
        schema.clock = Clock.fit(schema.time_column, encoded.by_run(encoded.stamps))
        cycles = _find_cycles(encoded, schema.clock.rows_per_stamp)
    first_readings = _find_counters(encoded)
    if cycles or first_readings:
        return replace(schema, cycles=cycles, first_readings=first_readings).encode(frame)
    return encoded


def _find_counters(data: Dataset) -> dict[int, Floats]:
    """Describes each counter by its increments, and returns where it starts. Many entities hide each other."""
    schema, first_readings = data.schema, {}
    if schema.min_subjects == 1 or (schema.subject_keys.main and len(data.lengths) >= MANY):
        return {}
    # Beside an even clock, a count of the rows is a line in time. Beside another, it is a counter with one step.
    may_count_rows = bool(schema.clock and schema.clock.spacing) and len(schema.modelled) > 1
    for x, column in zip(data.values.T, schema.modelled, strict=True):
        if column.role == "number" and counters.is_counter(x, data.lengths, may_count_rows):
            first_readings[schema.columns.index(column)] = column.snap(counters.first_readings(x, data.lengths))
            increments = column.snap(counters.to_increments(x, data.lengths))
            disclosure.keep_common_range(column, increments, Subjects(len(x)), schema.min_subjects)
    return first_readings


def _find_cycles(data: Dataset, period: int) -> dict[int, Floats]:
    """Columns that run through the same values within each timestamp, as the hour does beside a date.

    What such a count settles, such as a flag for night, is one of them too.
    """
    if period == 1 or data.stamps is None:
        return {}
    starts = np.flatnonzero(np.diff(data.stamps, prepend=np.nan, append=np.nan) != 0)
    full = starts[:-1][np.diff(starts) == period]
    cycles, counts_rows = {}, False
    for j, column in enumerate(data.schema.modelled if len(full) >= 2 else []):
        rounds = data.values[full[:, None] + np.arange(period), j]
        alike = (rounds == rounds[0]).all(axis=1).mean()
        is_count = len(np.unique(rounds[0])) == period and alike >= _USUAL_ROUNDS
        is_settled = alike == 1 and len(full) >= MIN_SUBJECTS and np.isin(data.values[:, j], rounds[0]).all()
        if is_count or is_settled:
            cycles[data.schema.columns.index(column)] = rounds[0]
            counts_rows |= is_count
    return cycles if counts_rows else {}
