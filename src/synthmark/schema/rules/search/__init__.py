"""Finds the rules that real rows keep."""

from collections.abc import Hashable, Sequence

import numpy as np

from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.rules import relations
from synthmark.schema.rules.arithmetic import Bound, Formula
from synthmark.schema.rules.dependencies import Dependency
from synthmark.schema.rules.expressions import Name, weighted_sum
from synthmark.schema.rules.rows import Rows
from synthmark.schema.rules.rule import Rule


def find_rules(
    rows: Rows, subjects: Subjects, min_subjects: int, clock: Hashable, is_series: bool, declared: Sequence[Rule]
) -> list[Rule]:
    """The rules beside the declared ones."""
    columns = [column for column in rows.columns.values() if column.varies and column.name != clock]
    if not columns:
        return []
    values, names = np.column_stack([rows.encoded[c.name] for c in columns]), [Name(c.name) for c in columns]
    rules: list[Rule] = [
        Formula(names[s.total], weighted_sum(zip(s.weights, (names[j] for j in s.terms), strict=True), s.constant))
        for s in relations.find_sums(values, columns)
    ]
    rules += [Dependency((names[d.key],), names[d.value].name) for d in relations.find_lookups(values, columns)]
    rules += [Bound(names[order.low], names[order.high]) for order in relations.find_orders(values, columns)]
    known = {rule.statement for rule in declared}
    return [rule.fitted(rows, subjects, min_subjects) for rule in rules if rule.statement not in known]
