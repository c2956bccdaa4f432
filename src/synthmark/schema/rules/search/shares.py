"""Finds rates between two amounts: one's share of both, and the change from one to the other.

A search for products finds such a relation too, but solves it for an amount. That is then rounded, and the rate no
longer fits it.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from synthmark.schema.rules.arithmetic import LOST_DIGITS, Formula
from synthmark.schema.rules.expressions import Expression, Name, call, weighted_sum
from synthmark.schema.rules.rows import Rows, unit_of
from synthmark.schema.rules.search.evidence import Search
from synthmark.schema.rules.search.formulas import accept_formula, fitted_formula

_FEWEST_VALUES = 20  # of a rate; with fewer it was chosen, as a discount is, and the amount follows from it
_MOST_COLUMNS = 100  # the cost grows with the cube of their number
_FIRST_LOOK, _AGREEING = 8, 6  # rows, and those of them that must match for a check on all
_SCALES = (1, 100)  # a fraction, or a percentage
_LEAST_ERROR = 0.15  # in steps of the rate; rounding it leaves a quarter on average


def find_shares(search: Search) -> None:
    names = [name for name in search.with_role("number") if name != search.clock][:_MOST_COLUMNS]
    if len(names) < 3:
        return
    x = search.matrix(names)
    for j, target in search.in_time(enumerate(names)):
        is_telling = np.abs(x[:, j]) > 0
        if len(search.distinct[target]) < _FEWEST_VALUES or is_telling.sum() < _FIRST_LOOK:
            continue
        rows = x[is_telling][:_FIRST_LOOK]
        for rate, pair in _matches(rows, j, unit_of(search.rows.columns[target]), names):
            if search.is_free(target) and search.can_follow(target, *pair):
                formula = fitted_formula(search, target, rate)
                if formula and _came_last(formula, search.probe, target):
                    accept_formula(search, formula, target)


def _came_last(formula: Formula, rows: Rows, rate: Hashable) -> bool:
    """Whether the errors are those of rounding the rate. If an amount was rounded, they are larger or far smaller."""
    has_no_margin = (formula.within or 0) <= LOST_DIGITS * np.nanmax(np.abs(rows.numbers(rate)))
    return bool(has_no_margin and np.nanmean(formula.discrepancy(rows)) >= _LEAST_ERROR * unit_of(rows.columns[rate]))


def _rates(a: Expression, b: Expression) -> list[tuple[Expression, Expression]]:
    """Each as its numerator and denominator."""
    return [(a, call("+", a, b)), (call("-", a, b), b), (call("-", a, b), a)]


def _matches(
    rows: np.ndarray, j: int, unit: float, names: list[Hashable]
) -> Iterator[tuple[Expression, tuple[Hashable, Hashable]]]:
    """The rates of two other columns that equal column j in most of the rows."""
    a, b, y = rows[:, :, None], rows[:, None, :], rows[:, j, None, None]
    for form, values in enumerate([a / (a + b), (a - b) / b, (a - b) / a]):
        for scale in _SCALES:
            is_near = np.abs(scale * values - y) <= unit / 2 + LOST_DIGITS * np.abs(y)
            for first, second in np.argwhere(is_near.sum(axis=0) >= _AGREEING):
                if len({j, first, second}) == 3:
                    above, below = _rates(Name(names[first]), Name(names[second]))[form]
                    yield call("/", weighted_sum([(scale, above)]), below), (names[first], names[second])
