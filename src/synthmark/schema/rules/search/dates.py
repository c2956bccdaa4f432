"""Finds formulas of dates: their calendar parts, the time between two, and sums of times written as HHMM."""

from collections.abc import Hashable, Iterator
from itertools import permutations

import numpy as np

from synthmark.schema.rules.arithmetic import Formula
from synthmark.schema.rules.expressions import Call, Expression, Name, call, evaluate, names_in, weighted_sum
from synthmark.schema.rules.functions import CALENDAR_PARTS, MINUTES_OF_A_DAY, SPAN_UNITS
from synthmark.schema.rules.grids import Digits
from synthmark.schema.rules.rows import unit_of
from synthmark.schema.rules.search.evidence import MOST_EXCEPTIONS, Search
from synthmark.schema.rules.search.regression import FEWEST_ROWS

_MOST_DATES = 12  # whose pairs are tried
_AGREEMENT = 0.95  # of the probe's rows, for a match to be checked on all
YEARS = (1000, 3000)  # a numeric clock within these counts years
_SLOWER_PARTS = ("year", "quarter", "month")  # which a few rows of a short series could match by chance
_FIRST_LOOK = 200  # rows
_AS_FINE = 0.99  # of another date's distinct values; chance repeats make such a difference


def find_date_formulas(search: Search) -> None:
    digits = {rule.name: rule.format for rule in search.rules if isinstance(rule, Digits)}
    dates: list[Expression] = [Name(name) for name in search.timestamps]
    dates += [call("yyyymmdd", Name(name)) for name, format in digits.items() if format == "YYYYMMDD"]
    times_of_day = [name for name, format in digits.items() if format == "HHMM"][:_MOST_DATES]
    matcher = _Matcher(search)
    dates = _finest_first(search, dates)
    for date in search.in_time(dates[:_MOST_DATES]):
        _find_same_days(search, date, dates)
        matcher.match(list(_parts(date)))
    for late, early in search.in_time(permutations(dates[:_MOST_DATES], 2)):
        spans = evaluate(call("-", late, early), search.probe)
        if np.count_nonzero(spans > 0) > np.count_nonzero(spans < 0):
            matcher.match(list(_spans(late, early)))
    if search.clock in search.with_role("number"):
        matcher.match(list(_parts_of_years(search)))
    for end, start in search.in_time(permutations(times_of_day, 2)):
        _find_minutes_between(search, matcher, end, start)


def _finest_first(search: Search, dates: list[Expression]) -> list[Expression]:
    """After the clock, since a timestamp settles its date and not the other way round.

    Those that are about as fine keep their order, so that a year which suits both a start and an end is the start's.
    """
    counts = np.array([len(search.distinct[names_in(date)[0]]) for date in dates])

    def rank(date: Expression) -> tuple[bool, int, float]:
        name = names_in(date)[0]
        finer = int(np.count_nonzero(_AS_FINE * counts > len(search.distinct[name])))
        return name != search.clock, finer, unit_of(search.rows.columns[name]) if isinstance(date, Name) else np.inf

    return sorted(dates, key=rank)


def _parts(date: Expression) -> Iterator[Expression]:
    part = {name: call(name, date) for name in CALENDAR_PARTS}
    yield from part.values()
    yield call("%", call("+", part["weekday"], 1), 7)  # a week that starts on Sunday
    yield weighted_sum([(100, part["year"]), (1, part["month"])])
    yield weighted_sum([(100, part["hour"]), (1, part["minute"])])
    yield weighted_sum([(60, part["hour"]), (1, part["minute"])])
    yield weighted_sum([(3600, part["hour"]), (60, part["minute"]), (1, part["second"])])
    yield call("+", part["hour"], call("/", part["minute"], 60))
    yield call(">=", part["weekday"], 5)
    yield call("<", part["weekday"], 5)


def _spans(late: Expression, early: Expression) -> Iterator[Expression]:
    span = call("-", late, early)
    yield span
    for unit in SPAN_UNITS:
        yield call(unit, span)
        yield call("floor", call(unit, span))
        yield call("ceil", call(unit, span))
    yield call("days", call("-", call("date", late), call("date", early)))
    yield call("whole_years", early, late)
    yield call("//", call("days", span), 365)
    yield call("/", call("days", span), 365)
    years, months = (call("-", call(part, late), call(part, early)) for part in ("year", "month"))
    yield years
    yield weighted_sum([(12, years), (1, months)])


def _parts_of_years(search: Search) -> Iterator[Expression]:
    """Of a clock such as 2015.25."""
    clock, values = Name(search.clock), search.distinct[search.clock]
    if YEARS[0] <= values[0] and values[-1] <= YEARS[1] and (values % 1).any():
        yield call("floor", clock)
        for periods in (12, 4):
            yield call("*", periods, call("-", clock, call("floor", clock)))


class _Matcher:
    """Compares expressions with every column of amounts."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.rows = search.probe.take(np.arange(min(len(search.probe), _FIRST_LOOK)))
        self.values = search.matrix(search.amounts)[:_FIRST_LOOK]
        units = np.array([unit_of(search.rows.columns[name]) for name in search.amounts])
        self._tolerances = units / 2 + 1e-6
        self._known = ~np.isnan(self.values)

    def agrees(self, gaps: np.ndarray) -> np.ndarray:
        """For each column, whether its gaps from an expression are nearly all zero."""
        known = (~np.isnan(gaps)).sum(axis=0)
        return ((np.abs(gaps) <= self._tolerances).sum(axis=0) >= _AGREEMENT * known) & (known >= FEWEST_ROWS / 2)

    def match(self, expressions: list[Expression]) -> None:
        """Each column takes the expression that has the fewest exceptions. It may count from 0 or from 1."""
        search, found = self._search, dict[Hashable, list[Formula]]()
        for expression in expressions:
            values = evaluate(expression, self.rows)
            if not np.nanmax(values, initial=-np.inf) > np.nanmin(values, initial=np.inf):
                continue
            for constant in (0, 1, -1):
                for j in np.flatnonzero(self.agrees(self.values - (values[:, None] + constant))):
                    target = search.amounts[j]
                    if search.is_free(target) and search.can_follow(target, *names_in(expression)):
                        right = weighted_sum([(1, expression)], constant)
                        found.setdefault(target, []).append(Formula(Name(target), right))
        for target, formulas in found.items():
            best = min(formulas, key=lambda formula: (formula.broken(search.rows).sum(), len(formula.statement)))
            _accept(search, best, target)


def _accept(search: Search, formula: Formula, target: Hashable) -> None:
    is_slow = isinstance(formula.right, Call) and formula.right.function in _SLOWER_PARTS
    is_coarse = len(search.distinct[target]) <= 2 and not is_slow
    search.accept(formula, target, MOST_EXCEPTIONS, None if is_coarse else search.evidence_of_rows(formula, target))


def _find_same_days(search: Search, date: Expression, dates: list[Expression]) -> None:
    """Another column that holds this one's date."""
    day = call("date", date)
    for other in dates[dates.index(date) + 1 :]:
        target, formula = names_in(other)[0], Formula(other, day, 0.0)
        if isinstance(other, Name) and search.rows.columns[target].zone:
            continue
        if search.is_free(target) and formula.broken(search.probe).mean() < 1 - _AGREEMENT:
            _accept(search, Formula(other, day), target)


def _find_minutes_between(search: Search, matcher: _Matcher, late: Hashable, early: Hashable) -> None:
    end, start = call("hhmm", Name(late)), call("hhmm", Name(early))
    gaps = (matcher.values - evaluate(call("-", end, start), matcher.rows)[:, None]) % MINUTES_OF_A_DAY
    for j in np.flatnonzero(matcher.agrees(gaps)):
        minutes = search.amounts[j]
        if search.is_free(late) and search.can_follow(late, early, minutes):
            _accept(search, Formula(end, call("%", call("+", start, Name(minutes)), MINUTES_OF_A_DAY)), late)
