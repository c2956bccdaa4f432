"""Rows that break a rule which spans rows: a recurrence or an aggregate."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from synthmark.evaluation.findings.evidence import MIN_ROWS
from synthmark.metrics.columns import present
from synthmark.schema.columns import Column
from synthmark.schema.layout import group_codes
from synthmark.schema.rules.aggregates import Aggregate
from synthmark.schema.rules.recurrences import Recurrence
from synthmark.schema.rules.relations import plain_numbers
from synthmark.schema.schema import Schema

# The share of rows that may break one: well over the 2% that the search allows in its sample of real rows.
ACROSS_ROWS_TOLERANCE = 0.06

Breach = tuple[float, str]  # the share of rows, and that in words


def broken_across_rows(schema: Schema, frame: pd.DataFrame) -> Iterator[Breach]:
    """The rules within one table that too many rows break."""
    for recurrence in schema.recurrences:
        sequences = schema.sequences(frame, recurrence)
        numbers = {name: x[sequences.rows] for name, x in schema.plain_numbers(frame, recurrence.names).items()}
        yield from _breach(recurrence, present(recurrence.errors(numbers, sequences)) > recurrence.tolerance)
    for rule in (rule for rule in schema.aggregates if not rule.in_parent):
        yield from _breach(rule, rule.broken(schema.plain_numbers(frame, rule.names), group_codes(frame, rule.key)))


def broken_in_parent(
    rule: Aggregate, child: pd.DataFrame, schema: Schema, parent: pd.DataFrame, column: Column
) -> Iterator[Breach]:
    """The same, for a parent's column that sums up its children."""
    parents = child[rule.key[0]].fillna(-1).to_numpy(np.intp)
    values = rule.by_group(schema.plain_numbers(child, rule.sources), parents, len(parent))
    yield from _breach(rule, present(np.abs(values - plain_numbers(column, parent[column.name]))) > rule.tolerance)


def _breach(rule: Recurrence | Aggregate, is_broken: np.ndarray) -> Iterator[Breach]:
    if len(is_broken) >= MIN_ROWS and (share := float(is_broken.mean())) > ACROSS_ROWS_TOLERANCE:
        yield share, f"{str(rule.target)!r} breaks {rule} ({share:.1%} of rows)"
