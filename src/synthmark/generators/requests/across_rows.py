"""Makes a finished sample keep the rules that span rows: its recurrences and its aggregates."""

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.keys.fresh_keys import align_groups
from synthmark.schema.layout import group_codes
from synthmark.schema.rules.aggregates import Aggregate
from synthmark.schema.rules.keeping import Keeper
from synthmark.schema.rules.relations import offset, plain_numbers
from synthmark.schema.rules.repair import without_ends
from synthmark.schema.rules.rows import same
from synthmark.schema.schema import Schema


def keep_across_rows(
    frame: pd.DataFrame, schema: Schema, rng: np.random.Generator, given: Collection[Hashable] = ()
) -> None:
    """In place. A column in `given` stays as it is."""
    columns, changed = {column.name: column for column in schema.columns}, set[Hashable]()
    if not len(frame):
        return
    for recurrence in (rule for rule in schema.recurrences if rule.target not in given):
        sequences = schema.sequences(frame, recurrence)
        numbers = {name: x[sequences.rows] for name, x in schema.plain_numbers(frame, recurrence.names).items()}
        for name, values in recurrence.solve(numbers, sequences).items():
            _put_numbers(frame, columns[name], sequences.rows, values)
            changed.add(name)
    for rule in (rule for rule in schema.aggregates if rule.target not in given and not rule.in_parent):
        numbers, column = schema.plain_numbers(frame, rule.names), columns[rule.target]
        is_flag = column.decimals == 0 and rule.scale == 1
        values = rule.solve(numbers, group_codes(frame, rule.key), is_flag, rng.random(len(frame)))
        _put_numbers(frame, column, np.arange(len(frame)), values)
        changed.add(rule.target)
    mend_the_others(frame, schema, rng, changed, given)


def keep_in_parent(rule: Aggregate, child: pd.DataFrame, schema: Schema, parent: pd.DataFrame, column: Column) -> None:
    """Sets the parent's column from its children, in place. With none, a sum is zero unless the column has gaps."""
    parents = child[rule.key[0]].fillna(-1).to_numpy(np.intp)
    values = rule.by_group(schema.plain_numbers(child, rule.sources), parents, len(parent))
    if not column.missing:
        childless = 0 if rule.function == "sum" else plain_numbers(column, parent[column.name])
        values = np.where(np.isnan(values), childless, values)
    _put_numbers(parent, column, np.arange(len(parent)), values)


def mend_the_others(
    frame: pd.DataFrame,
    schema: Schema,
    rng: np.random.Generator,
    changed: Collection[Hashable],
    given: Collection[Hashable] = (),
) -> set[Hashable]:
    """Mends what other rules compute from changed columns, such as a flag for an overdraft. Returns their names."""
    if not any(set(changed).intersection(rule.names) for rule in schema.rules):
        return set()
    data = schema.encode(frame)
    drawn, rows = data.values.copy(), data.rule_rows
    rows.constant = rows.find_constants() if schema.entity else set()
    spanning = {name for rule in schema.recurrences + schema.aggregates for name in rule.names}
    # A total may have left its range, and takes along what follows from it.
    rows.columns.update({name: without_ends(c) for name, c in rows.columns.items() if c.role == "number"})
    # Where no other column can give way, a row's own rules go before those that span rows.
    for fixed in ({*given, *changed, *spanning}, given):
        if Keeper(schema.rules, rows, rng, fixed, clock=schema.time).mend().all():
            break
    is_negative = (data.values < 0) & [column.low >= 0 for column in schema.modelled]
    data.values[is_negative] = drawn[is_negative]  # a broken rule is the lesser fault
    if schema.groups and not schema.is_series:  # each row was mended alone
        keys = [np.where(data.keys[group.key] < 0, np.nan, data.keys[group.key]) for group in schema.groups]
        aligned = np.column_stack([data.values, *keys])
        align_groups(schema.groups, aligned, schema.modelled_positions)
        data.values[:] = aligned[:, : len(schema.modelled)]
    mended = set()
    for column, old, new in zip(schema.modelled, drawn.T, data.values.T, strict=True):
        if (is_new := ~same(old, new)).any():
            _put(frame, column, data.rows[is_new], new[is_new])
            mended.add(column.name)
    return mended


def _put_numbers(frame: pd.DataFrame, column: Column, rows: np.ndarray, numbers: Floats) -> None:
    _put(frame, column, rows, column.snap(numbers - offset(column)))


def _put(frame: pd.DataFrame, column: Column, rows: np.ndarray, encoded: Floats) -> None:
    """By joining old and new cells, so that the column widens where a total has outgrown its integers."""
    sources = np.arange(len(frame))
    sources[rows] = len(frame) + np.arange(len(rows))
    frame[column.name] = pd.concat([frame[column.name], column.decode(encoded)]).take(sources).set_axis(frame.index)
