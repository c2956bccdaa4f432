"""Makes a finished sample keep its recurrences."""

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.rules.keeping import Keeper
from synthmark.schema.rules.repair import without_ends
from synthmark.schema.schema import Schema


def keep_recurrences(
    frame: pd.DataFrame, schema: Schema, rng: np.random.Generator, given: Collection[Hashable] = ()
) -> None:
    """In place. A column that was given stays as it is."""
    columns, changed = {column.name: column for column in schema.columns}, set()
    for rule in schema.recurrences if len(frame) else ():
        if rule.target in given:
            continue
        sequences = schema.sequences(frame, rule)
        numbers = {name: columns[name].encode(frame[name])[sequences.rows] for name in rule.names}
        for name, values in rule.solve(numbers, sequences).items():
            _put(frame, columns[name], sequences.rows, columns[name].snap(values))
            changed.add(name)
    if any(changed.intersection(rule.names) for rule in schema.rules):
        _mend_the_others(frame, schema, rng, given)


def _mend_the_others(
    frame: pd.DataFrame, schema: Schema, rng: np.random.Generator, given: Collection[Hashable]
) -> None:
    """What other rules compute from the new values, such as a flag for an overdraft."""
    data = schema.encode(frame)
    drawn, rows = data.values.copy(), data.rule_rows
    fixed = {*given, *(name for rule in schema.recurrences for name in rule.names)}
    fixed |= {name for group in schema.groups for name in group.columns}
    fixed |= rows.find_constants() if schema.entity else set()
    # A level may have left its range, and takes along what follows from it.
    rows.columns.update({name: without_ends(c) for name, c in rows.columns.items() if c.role == "number"})
    Keeper(schema.rules, rows, rng, fixed, clock=schema.time).mend()
    for column, old, new in zip(schema.modelled, drawn.T, data.values.T, strict=True):
        if (is_new := ~np.isclose(old, new, rtol=0, atol=0, equal_nan=True)).any():
            _put(frame, column, data.rows[is_new], new[is_new])


def _put(frame: pd.DataFrame, column: Column, rows: np.ndarray, values: Floats) -> None:
    cells = frame[column.name].copy()
    cells.iloc[rows] = column.decode(values).array
    frame[column.name] = cells
