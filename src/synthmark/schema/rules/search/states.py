"""The states that a column can be in (missing, zero, or one of a few levels), and how often two come together."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.rules.expressions import Constant, Expression, Name, call
from synthmark.schema.rules.rows import Rows, holds_text, same
from synthmark.schema.rules.search.evidence import Search

_COUNTED_ROWS = 10_000  # in which states are counted together
_MOST_LEVELS = 30  # of a category, for each to be a state of its own
_MOST_NUMBERS = 6  # the same, of a number
_MOST_STATES = 1500
_MOST_LISTED = 4  # labels in one condition


def constant_of(rows: Rows, name: Hashable, encoded: float) -> Constant:
    column = rows.columns[name]
    if column.role != "category":
        return Constant(float(encoded + column.base))
    label: Any = column.categories[int(encoded)]
    if holds_text(column):
        return Constant(str(label))
    return Constant(bool(label) if isinstance(label, bool | np.bool_) else float(label))


def released_levels(search: Search, name: Hashable, most: int) -> list[float]:
    """A column's values, if it has only a few, but for those that may not be named."""
    column, values = search.rows.columns[name], search.distinct[name]
    if column.role == "time" or len(values) > most:
        return []
    if column.role == "category":
        return values[values < len(column.categories)].tolist()
    distinct, _, sharers = search.subjects.count(search.rows.encoded[name])
    return distinct[sharers >= search.min_subjects].tolist()


class State(NamedTuple):
    """Something that a column's value can be."""

    name: Hashable
    kind: str  # "missing", "zero" or "level"
    value: float = np.nan

    def holds(self, rows: Rows) -> np.ndarray:
        return same(rows.encoded[self.name], np.array(self.value))


def _states(search: Search, name: Hashable) -> list[State]:
    column = search.rows.columns[name]
    levels = released_levels(search, name, _MOST_LEVELS if column.role == "category" else _MOST_NUMBERS)
    states = [State(name, "missing")] if column.missing else []
    has_zero = column.role == "number" and not column.base and column.low <= 0 <= column.high
    if has_zero and len(search.distinct[name]) > 2 and search.is_shared(search.rows.encoded[name] == 0):
        states.append(State(name, "zero", 0.0))
        levels = [level for level in levels if level]
    return states + [State(name, "level", level) for level in levels]


def condition_of(search: Search, states: list[State], chosen: list[State]) -> Expression | None:
    """That a column is in one of the chosen states, in the fewest words."""
    rows, name = search.rows, states[0].name
    others = [state for state in states if state not in chosen]
    values = [state for state in chosen if state.kind != "missing"]
    other_values = [state for state in others if state.kind != "missing"]
    missing = call("missing", Name(name))
    if not values:
        return missing
    is_inverted = 0 < len(other_values) < len(values) == len(search.distinct[name]) - len(other_values)
    listed = [constant_of(rows, name, state.value) for state in (other_values if is_inverted else values)]
    if len(listed) > _MOST_LISTED or len(values) == len(search.distinct[name]):
        return None
    if len(listed) == 1:
        condition = call("!=" if is_inverted else "==", Name(name), listed[0])
    else:
        condition = call("in", Name(name), *listed)
        condition = call("not", condition) if is_inverted else condition
    return call("or", condition, missing) if len(values) < len(chosen) else condition


class StateCounts(NamedTuple):
    states: list[State]
    owners: np.ndarray  # each state's column, by its position among the names
    together: Floats  # the rows that each two states share
    rows: int  # that were counted


def count_states(search: Search, names: list[Hashable]) -> StateCounts:
    """Where there are too many, gaps and zeros go before levels."""
    states = [state for name in names for state in _states(search, name)]
    states = sorted(states, key=lambda state: state.kind == "level")[:_MOST_STATES]
    states.sort(key=lambda state: names.index(state.name))
    rows = search.rows.take(search.rng.permutation(len(search.rows))[:_COUNTED_ROWS])
    indicators = np.array([state.holds(rows) for state in states], np.float32).reshape(len(states), len(rows))
    owners = np.array([names.index(state.name) for state in states], np.intp)
    return StateCounts(states, owners, (indicators @ indicators.T).astype(float), len(rows))
