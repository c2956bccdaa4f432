"""Finds the whole numbers that a counting clock settles: the month beside a count of months, and the year."""

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.rules.arithmetic import Formula
from synthmark.schema.rules.expressions import Expression, Name, call, weighted_sum
from synthmark.schema.rules.search.evidence import Search

_FEWEST_ROUNDS = 3  # fewer are a few phases, which need not come again


def find_parts_of_a_count(search: Search) -> None:
    whole = [name for name in search.with_role("number") if search.rows.columns[name].decimals == 0]
    if search.clock not in whole:
        return
    ticks = search.rows.numbers(search.clock)
    for name in search.in_time(filter(search.is_free, whole)):
        y, count = search.rows.numbers(name), len(search.distinct[name])
        if np.isnan(y).any() or np.ptp(y) != count - 1 or count < 2:
            continue
        for part in filter(None, (_remainder(search, ticks, y, count), _quotient(search, ticks, y, count))):
            rule = Formula(Name(name), part)
            if search.accept(rule, name, evidence=search.evidence_of_rows(rule, name)):
                break


def _remainder(search: Search, ticks: Floats, y: Floats, period: int) -> Expression | None:
    if np.ptp(ticks) < _FEWEST_ROUNDS * period - 1:
        return None
    shift = (y[0] - y.min() - ticks[0]) % period
    return weighted_sum([(1, call("%", _shifted(search, shift), period))], y.min())


def _quotient(search: Search, ticks: Floats, y: Floats, count: int) -> Expression | None:
    if count <= _FEWEST_ROUNDS:
        return None
    second, third = (ticks[y == y.min() + step].min() for step in (1, 2))  # the first round may be cut short
    period = third - second
    if period < 2:
        return None
    shift = -second % period
    return weighted_sum([(1, call("//", _shifted(search, shift), period))], y.min() + 1 - (second + shift) // period)


def _shifted(search: Search, shift: float) -> Expression:
    return weighted_sum([(1, Name(search.clock))], shift)
