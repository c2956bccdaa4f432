"""Finds values that never come together, though each is common: the structural zeros of a contingency table."""

from collections.abc import Hashable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from synthmark.schema.rules.conditionals import Conditional
from synthmark.schema.rules.expressions import Name, call
from synthmark.schema.rules.search.evidence import Search
from synthmark.schema.rules.search.states import State, StateCounts, condition_of, constant_of, count_states

# Rows that chance would put in a cell, for its being empty to count beside a cell that is convincing alone.
_FURTHER_CELL = 5
_NEARLY_EMPTY = 2  # rows; where many cells have so few, the empty ones are rare and not impossible
_MOST_RULES = 30  # the strongest; each is checked and kept in every batch, and read by a person


class _Exclusion(NamedTuple):
    expected: float  # the rows that would break it by chance
    cause: State
    excluded: list[State]


def find_exclusions(search: Search) -> None:
    """In a series without subjects, two slow labels miss each other by chance, so it has none."""
    if search.is_series and not search.subjects.main:
        return
    names = [name for name in search.names if search.is_free(name)]
    counts, found = count_states(search, names), 0
    linked = {pair for rule in search.rules for pair in combinations(sorted(map(str, rule.names)), 2)}
    for _, cause, excluded in search.in_time(sorted(_candidates(search, counts), key=lambda each: -each.expected)):
        target = excluded[0].name
        if found < _MOST_RULES and tuple(sorted(map(str, (cause.name, target)))) not in linked:
            found += search.accept(_rule(search, cause, excluded), target)


def _candidates(search: Search, counts: StateCounts) -> Iterator[_Exclusion]:
    """For each two columns, from the side that needs fewer rules."""
    states, owners, together, rows = counts
    sizes = np.diagonal(together)
    is_value = np.array([state.kind != "missing" for state in states], bool)
    by_chance = np.outer(sizes * is_value, sizes * is_value) / rows * (owners[:, None] != owners)
    expected = by_chance * (together == 0)
    is_convincing = expected >= search.least_evidence
    is_nearly_empty = (by_chance >= search.least_evidence) & (together > 0) & (together <= _NEARLY_EMPTY)
    for pair in np.unique(owners[np.argwhere(np.triu(is_convincing))], axis=0):
        first, second = (np.flatnonzero(owners == owner) for owner in pair)
        cells = is_convincing[np.ix_(first, second)]
        if 2 * is_nearly_empty[np.ix_(first, second)].sum() > cells.sum():
            continue
        causes, targets = (first, second) if cells.any(axis=1).sum() <= cells.any(axis=0).sum() else (second, first)
        for i in causes[is_convincing[np.ix_(causes, targets)].any(axis=1)]:
            empty = targets[expected[i, targets] >= _FURTHER_CELL]
            yield _Exclusion(expected[i, empty].sum(), states[i], [states[j] for j in empty])


def _rule(search: Search, cause: State, excluded: list[State]) -> Conditional:
    target: Hashable = excluded[0].name
    values = [constant_of(search.rows, target, state.value) for state in excluded]
    claim = call("!=", Name(target), *values) if len(values) == 1 else call("not", call("in", Name(target), *values))
    return Conditional(claim, condition_of(search, [cause], [cause]))
