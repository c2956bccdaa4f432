"""Settles a schema's rules: checks those that were declared against the real rows, and finds the rest."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from synthmark.runtime.deadline import Deadline
from synthmark.schema.declaration import Declaration
from synthmark.schema.rules.arithmetic import Bound
from synthmark.schema.rules.grids import Grid
from synthmark.schema.rules.parsing import NotReleasedError, parse
from synthmark.schema.rules.rows import Rows
from synthmark.schema.rules.rule import Rule
from synthmark.schema.rules.search import find_rules
from synthmark.schema.schema import Dataset, Schema

_STANDARD_ERRORS = 4  # by which other rows of the same source may pass a saved share of exceptions


def settle_rules(data: Dataset, frame: pd.DataFrame, asked: Declaration, deadline: Deadline | None) -> list[Rule]:
    """The declared rules, and then those that are found before the deadline.

    Raises
    ------
    ValueError
        If a declared rule cannot be read, or more rows break it than it allows.
    """
    rules: dict[str, Rule] = {}
    for text in asked.saved_rules:
        try:
            rule = _checked(text, data, frame, _STANDARD_ERRORS)
        except NotReleasedError as error:  # a role was changed, or these rows have fewer of a label
            warnings.warn(f"a rule of the schema is left out: {error}", stacklevel=2)
        else:
            rules[rule.statement] = rule
    for text in asked.rules:
        rule = _checked(text, data, frame, 0)
        rules[rule.statement] = rule
    declared = list(rules.values())
    if asked.lists_all_rules:
        return declared
    schema = data.schema
    found = find_rules(
        data.rule_rows, data.sharing, schema.min_subjects, schema.time, schema.is_series, declared, deadline
    )
    return declared + [rule for rule in found if not _comes_with_a_total(rule, schema)]


def _comes_with_a_total(rule: Rule, schema: Schema) -> bool:
    """A total's grid, and that none of its terms is above it, need no rule. Mending them would bend the terms."""
    totals = [aggregate for aggregate in schema.aggregates if aggregate.function in ("sum", "min", "max")]
    pairs = [{total.target, name} for total in totals for name in total.sources]
    pairs += [
        {total.level, name} for total in schema.recurrences if total.target == total.level for name in total.terms
    ]
    if isinstance(rule, Grid):
        return any(rule.name == aggregate.target for aggregate in schema.aggregates)
    return isinstance(rule, Bound) and set(rule.names) in pairs


def refit_rules(rules: Sequence[Rule], data: Dataset, frame: pd.DataFrame) -> list[Rule]:
    """The same rules, with their tables and rates from these rows alone. One that names a label they lack goes."""
    refitted = []
    for rule in rules:
        try:
            refitted.append(_fitted(parse(rule.statement, data.schema.columns), data, frame))
        except NotReleasedError:
            continue
    return refitted


def _checked(text: str, data: Dataset, frame: pd.DataFrame, standard_errors: float) -> Rule:
    declared = parse(text, data.schema.columns)
    rule, rows = _fitted(declared, data, frame), len(frame)
    count, allowed = round(rule.exceptions * rows), declared.exceptions * rows
    if count > allowed + standard_errors * np.sqrt(allowed) + 1e-6:
        raise ValueError(
            f"{count:,} of {rows:,} real rows break the rule {text!r}; correct it, or allow them: {str(rule)!r}"
        )
    return rule


def _fitted(rule: Rule, data: Dataset, frame: pd.DataFrame) -> Rule:
    return rule.fitted(_true_rows(rule, data, frame), data.sharing, data.schema.min_subjects)


def _true_rows(rule: Rule, data: Dataset, frame: pd.DataFrame) -> Rows:
    """A column that is released as one value may have had others."""
    rows = data.rule_rows
    for name in rule.names:
        if name not in rows.columns:
            raise NotReleasedError(
                f"the rule {rule.statement!r} names {name!r}, which is a counter or a part of the series' clock; "
                "those are made apart from the rules"
            )
        if not rows.columns[name].varies and name != data.schema.time:
            rows = rows.with_column(name, rows.columns[name].encode(frame[name])[data.rows])
    return rows
