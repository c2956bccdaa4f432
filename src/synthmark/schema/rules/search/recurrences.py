"""Finds recurrences among the numbers of rows that follow each other."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations, product
from typing import get_args

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import standard_deviation
from synthmark.schema.columns import Column
from synthmark.schema.rules.arithmetic import LOST_DIGITS
from synthmark.schema.rules.functions import SPAN_UNITS
from synthmark.schema.rules.recurrences import Form, Numbers, Recurrence, Sequences, from_level
from synthmark.schema.rules.relations import plain_numbers
from synthmark.schema.rules.rows import unit_of

_MOST_COLUMNS = 100
_MOST_COLUMNS_OF = {2: 40, 3: 12}  # among which so many terms are tried; their number grows with that power
_SEARCHED_ROWS = 20_000  # the first ones
_FIRST_LOOK, _AGREEING = 8, 7  # rows in which the level moves, and those of them that must match for a check on all
_FEWEST_MOVES = 30  # of the level; fewer could match by chance
_FEWEST_VALUES = 5  # of what the terms must match; a count of the rows matches any column of ones
_MOST_EXCEPTIONS = 0.02  # of the moves
_LEAST_SPREAD = 3  # in tolerances; with less, rounding alone would make the match
# By the level's role and the form, the weights that a term may have. 0.01 is for a percentage.
_WEIGHTS: dict[tuple[str, str], tuple[float, ...]] = {
    ("number", "sum"): (1.0, -1.0),
    ("number", "lag"): (1.0,),
    ("number", "ratio"): (1.0, 0.01),
    ("number", "log"): (1.0, 0.01),
    ("time", "sum"): tuple(SPAN_UNITS.values()),
    ("time", "lag"): (1.0,),
}


def find_recurrences(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    sequences: Sequences,
    fixed: Collection[Hashable] = (),
    key: Sequence[Hashable] = (),
    newest_first: bool = False,
) -> list[Recurrence]:
    """In an order in which they can be computed. `fixed` columns, such as the clock, are never the target."""
    columns = [c for c in columns if c.role in ("number", "time") and c.varies and not c.base][:_MOST_COLUMNS]
    sequences = Sequences(*(part[:_SEARCHED_ROWS] for part in sequences))
    if len(columns) < 2 or np.count_nonzero(~sequences.is_first) < _FEWEST_MOVES:
        return []
    numbers = {column.name: plain_numbers(column, frame[column.name].iloc[sequences.rows]) for column in columns}
    units, found = {column.name: unit_of(column) for column in columns}, list[Recurrence]()
    for column, form in product(columns, get_args(Form)):
        level, tried = column.name, _WEIGHTS.get((column.role, form), ())
        x, before = numbers[level], sequences.previous(numbers[level])
        moves = np.flatnonzero(np.abs(x - before) > 0)
        wanted = from_level(form, x[moves], before[moves])
        if not tried or len(moves) < _FEWEST_MOVES or len(pd.unique(wanted.round(9))) < _FEWEST_VALUES:
            continue
        names = [c.name for c in columns if c.role == (column.role if form == "lag" else "number")]
        look = np.linspace(0, len(moves) - 1, _FIRST_LOOK).astype(int)
        rows = np.nan_to_num([numbers[name][moves[look]] for name in names]).reshape(len(names), _FIRST_LOOK).T
        may_add_up = (column.role, form) == ("number", "sum")
        candidates = _candidates(tried, may_add_up, wanted[look], rows, np.array([units[name] for name in names]))
        for positions, weights in candidates:
            terms = [names[j] for j in positions]
            tolerance = float(_tolerance(np.array([units[name] for name in terms]), np.array(weights), wanted))
            for target in (_targets(level, terms, names) if may_add_up else terms) if level not in terms else ():
                rule = Recurrence(level, form, terms, weights, target, tolerance, list(key), newest_first)
                if target not in fixed and _is_free(rule, found) and _holds(rule, numbers, sequences, moves, wanted):
                    found.append(_with_its_start(rule, numbers, sequences))
                    break
    return _in_order(found)


def find_by_keys(frame: pd.DataFrame, columns: Sequence[Column], keys: Sequence[list[Hashable]]) -> list[Recurrence]:
    """In a table: under the first key that has any, with its rows oldest or newest first."""
    for key, newest_first in product(keys, (False, True)):
        sequences = Sequences.by_key(frame, key, newest_first)
        if found := find_recurrences(frame, columns, sequences, key=key, newest_first=newest_first):
            return found
    return []


def _spread(x: Floats) -> float:
    return float(standard_deviation(x[~np.isnan(x)]))


def _tolerance(units: Floats, weights: Floats, wanted: Floats) -> Floats:
    """The terms' rounding, along the last axis, and lost digits. Those go by a power of ten, which is no row's own."""
    size = 10 ** np.floor(np.log10(max(_spread(wanted), np.finfo(float).tiny)))
    return (units * np.abs(weights)).max(axis=-1) / 2 + LOST_DIGITS * size


def _candidates(
    tried: Sequence[float], may_add_up: bool, wanted: Floats, rows: Floats, units: Floats
) -> Iterator[tuple[list[int], list[float]]]:
    """The columns, the fewest first, and the weights with which they give most of what is wanted in these rows."""
    for count in (1, *_MOST_COLUMNS_OF) if may_add_up else (1,):
        choices = _combinations(min(len(units), _MOST_COLUMNS_OF.get(count, _MOST_COLUMNS)), count)
        for weights in map(np.array, product(tried, repeat=count)):
            errors = np.abs(rows[:, choices] @ weights - wanted[:, None])
            agreeing = (errors <= _tolerance(units[choices], weights, wanted)).sum(axis=0)
            yield from ((choice.tolist(), weights.tolist()) for choice in choices[agreeing >= _AGREEING])


@cache
def _combinations(columns: int, count: int) -> np.ndarray:
    return np.array(list(combinations(range(columns), count)), np.intp).reshape(-1, count)


def _targets(level: Hashable, terms: list[Hashable], names: list[Hashable]) -> list[Hashable]:
    """Of a level and its change, the later column is the likelier result."""
    return [level] if len(terms) > 1 else sorted([level, terms[0]], key=names.index, reverse=True)


def _is_free(rule: Recurrence, found: list[Recurrence]) -> bool:
    """Whether the rule says something new, and its target could be computed without a circle."""
    if any(rule.target == other.target or (other.level, other.form) == (rule.level, rule.form) for other in found):
        return False
    return len(_in_order([*found, rule])) > len(found)


def _holds(rule: Recurrence, numbers: Numbers, sequences: Sequences, moves: np.ndarray, wanted: Floats) -> bool:
    errors = rule.errors(numbers, sequences)
    is_exact = rule.tolerance < 1 and rule.form in ("sum", "lag") and (wanted % 1 == 0).all()
    if not is_exact and _spread(wanted) < _LEAST_SPREAD * rule.tolerance:
        return False
    matches = np.count_nonzero(errors[moves] <= rule.tolerance)
    return bool(matches >= _FEWEST_MOVES and np.count_nonzero(errors > rule.tolerance) <= _MOST_EXCEPTIONS * matches)


def _with_its_start(rule: Recurrence, numbers: Numbers, sequences: Sequences) -> Recurrence:
    level = numbers[rule.level]
    terms = np.column_stack([numbers[name][sequences.is_first] for name in rule.terms])
    rule = replace(rule, has_floor=bool(np.nanmin(level) >= 0))
    if rule.target != rule.level and np.isnan(terms).all():
        return replace(rule, start="missing")
    errors = np.abs(np.nan_to_num(terms) @ rule.weights - level[sequences.is_first])
    return replace(rule, start="zero") if rule.form == "sum" and (errors <= rule.tolerance).all() else rule


def _in_order(rules: list[Recurrence]) -> list[Recurrence]:
    """Each after those whose targets it needs. Any that form a circle are left out."""
    done, waiting = list[Recurrence](), list(rules)
    while ready := [r for r in waiting if not any(o is not r and o.target in r.names for o in waiting)]:
        done, waiting = done + ready, [rule for rule in waiting if rule not in ready]
    return done
