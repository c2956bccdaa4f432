"""Finds each column's grid. The evidence is in distinct values, since a value that repeats says nothing new."""

from collections.abc import Hashable, Iterator

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY, weekday_of
from synthmark.schema.rules.arithmetic import Formula, float_error
from synthmark.schema.rules.functions import MINUTES_OF_A_DAY, calendar_part, to_wall
from synthmark.schema.rules.grids import LAST_DAY, DayOfMonth, Digits, Grid, Steps, Weekdays
from synthmark.schema.rules.rows import unit_of
from synthmark.schema.rules.search.evidence import MOST_EXCEPTIONS, PROBE_ROWS, Search

_FORMAT_RANGES = {"HHMM": (0, 2400), "YYYYMM": (1700_01, 2260_12), "YYYYMMDD": (1700_01_01, 2260_12_31)}
_CHANCE_OF_FORMAT = {"HHMM": 0.6, "YYYYMM": 0.12, "YYYYMMDD": 0.04}  # that a number has such digits
_FEWEST_HOURS = 6  # within fewer hundreds, a few clusters could look like times
_ROUND_STEPS = sorted({float(f"{digits}e{power}") for digits in (1, 2.5, 5) for power in range(-4, 7)})
_FRACTIONS = (3, 6, 7, 8, 12, 16, 24, 32, 60, 64)  # of a whole
_MINUTES = (60, 30, 20, 15, 10, 6, 5)
_MOST_OFF_GRID = 0.25  # of rows and of distinct values, where most are rounded and the rest are not at all
_FEW_OFF_GRID = 0.1  # of distinct values, otherwise
_MUCH_FINER = 1000  # a column's rounding beside a step, for its other values to count as not rounded
_FEWEST_VALUES = 5


def find_digits(search: Search) -> None:
    """Whole numbers that spell a time of day or a date."""
    for name in search.with_role("number"):
        values = search.distinct[name]
        if search.rows.columns[name].decimals != 0 or search.rows.columns[name].base or not len(values):
            continue
        for format, (low, high) in _FORMAT_RANGES.items():
            if values[0] < low or values[-1] > high:
                continue
            if format == "HHMM" and len(np.unique(values // 100)) < _FEWEST_HOURS:
                continue
            telling = np.count_nonzero(values % 50)  # round amounts are valid times too
            _accept(search, Digits(name, format), -telling * np.log(_CHANCE_OF_FORMAT[format]))


def find_grids(search: Search) -> None:
    formatted = {rule.name for rule in search.rules if isinstance(rule, Digits)}
    for name in search.in_time(search.with_role("number") + search.with_role("time")):
        if name == search.clock or name in formatted or len(search.distinct[name]) < _FEWEST_VALUES:
            continue
        if name in search.timestamps:
            _find_calendar(search, name)
        elif not isinstance(search.settled.get(name), Formula):
            _find_steps(search, name)


def _accept(search: Search, rule: Grid, evidence: float, most_exceptions: float = 0.0) -> bool:
    """The evidence must allow for the exceptions already."""
    if evidence < search.least_evidence or any(rule.statement == known.statement for known in search.rules):
        return False
    fitted = search.fit(rule)
    if fitted.exceptions <= most_exceptions:
        search.add(fitted, rule.name)
    return fitted.exceptions <= most_exceptions


def _find_steps(search: Search, name: Hashable) -> None:
    """The coarsest step that all values keep, and a coarser one that most do."""
    column = search.rows.columns[name]
    values = search.rows.with_column(name, search.distinct[name]).numbers(name)
    values = values[:: len(values) // PROBE_ROWS + 1]
    error = float_error(search.rows, name)
    finest = max(unit_of(column), 2 * error)
    has_loose_step, telling = False, len(values)
    for step, start in _candidate_steps(values, unit_of(column), column.role == "time"):
        if step < 1.5 * finest or np.ptp(values) < 2 * step:
            continue
        rule = Steps(name, step, start, column.role == "time")
        is_off = np.abs(values - rule.nearest(values)) > error
        off_grid = is_off.mean()
        # A start is fitted to one value, and a step to another.
        evidence = (telling * (1 - 3 * off_grid) - 2) * np.log(min(step / finest, _MUCH_FINER))
        if off_grid == 0 and _accept(search, rule, evidence):
            return
        is_unrounded = step >= _MUCH_FINER * finest and step <= 1
        if (
            not has_loose_step
            and step >= _ROUND_STEPS[0]
            and off_grid <= (_MOST_OFF_GRID if is_unrounded else _FEW_OFF_GRID)
        ):
            has_loose_step = _accept(search, rule, evidence, _MOST_OFF_GRID if is_unrounded else MOST_EXCEPTIONS)
            telling = int(is_off.sum()) if has_loose_step else telling  # the others are on finer grids anyway


def _candidate_steps(values: Floats, unit: float, is_span: bool) -> list[tuple[float, float]]:
    """Steps with their starts, the coarsest first."""
    steps = [60.0 * minutes for minutes in _MINUTES] if is_span else [*_ROUND_STEPS, *(1 / n for n in _FRACTIONS)]
    candidates = {(step, 0.0) for step in steps if not unit or _is_multiple(step, unit) or step > _MUCH_FINER**3 * unit}
    if unit and np.abs(values).max() < 2**53 * unit:
        counts = np.round(values / unit).astype(np.int64)
        common = int(np.gcd.reduce(np.diff(counts)))
        if common:
            candidates.add((float(f"{common * unit:.12g}"), float(f"{counts[0] % common * unit:.12g}")))
    return sorted(candidates, reverse=True)


def _is_multiple(step: float, unit: float) -> bool:
    return abs(step / unit - round(step / unit)) < 1e-6


def _find_calendar(search: Search, name: Hashable) -> None:
    column = search.rows.columns[name]
    wall = to_wall(search.rows.with_column(name, search.distinct[name]).numbers(name), column.zone)
    days, clock = np.divmod(wall, DAY)
    for rule, chance in _days(name, np.unique(days)):
        if _accept(search, rule, -len(np.unique(days)) * np.log(chance), MOST_EXCEPTIONS / 2):
            break
    if unit_of(column) >= DAY and not column.zone:
        return
    times, counts = np.unique(clock, return_counts=True)
    usual = float(times[counts.argmax()])
    is_daily = usual.is_integer() and counts.max() >= (1 - MOST_EXCEPTIONS) * len(wall)
    if is_daily and _accept(search, Steps(name, DAY, usual, True), len(wall) * np.log(24), MOST_EXCEPTIONS):
        return
    for step in (60.0 * minutes for minutes in (MINUTES_OF_A_DAY // 4, MINUTES_OF_A_DAY // 8, *_MINUTES)):
        if step > unit_of(column) and np.mean(clock % step > 0) <= MOST_EXCEPTIONS:
            evidence = len(wall) / 2 * np.log(step / unit_of(column))
            if _accept(search, Steps(name, step, 0.0, True), evidence, MOST_EXCEPTIONS):
                return


def _days(name: Hashable, days: Floats) -> Iterator[tuple[Grid, float]]:
    """Grids that nearly all these distinct days are on, each with the chance that any one day is."""
    months = (calendar_part("year", days * DAY) * 12 + calendar_part("month", days * DAY) - 1).astype(int)
    every = int(np.gcd.reduce([12, *np.diff(months)]))
    for day in (int(np.median(calendar_part("day", days * DAY))), LAST_DAY)[::-1]:
        rule = DayOfMonth(name, day, tuple(range(months[0] % every, 12, every)))
        if rule.has(days).mean() >= 1 - _FEW_OFF_GRID:
            yield rule, 1 / 30
    counts = np.bincount(weekday_of(days).astype(np.intp), minlength=7)
    usual = np.flatnonzero(counts > _FEW_OFF_GRID * counts.max())
    if len(usual) < 7:
        yield Weekdays(name, tuple(usual.tolist())), len(usual) / 7
