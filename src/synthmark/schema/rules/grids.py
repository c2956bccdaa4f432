"""Grids: the values that one column can take, such as steps of 250, times written as HHMM, or weekdays."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY, from_wall_seconds, weekday_of
from synthmark.schema.columns import Column
from synthmark.schema.rules import functions
from synthmark.schema.rules.arithmetic import float_error
from synthmark.schema.rules.expressions import Expression, Name, number_text, quoted
from synthmark.schema.rules.rows import Rows
from synthmark.schema.rules.rule import Rule

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
LAST_DAY = -1
# By name: from a number so written to a plain count of minutes, months or days, and back.
FORMATS = {
    "HHMM": (functions.from_hhmm, functions.to_hhmm),
    "YYYYMM": (functions.from_yyyymm, functions.to_yyyymm),
    "YYYYMMDD": (functions.from_yyyymmdd, functions.to_yyyymmdd),
}
_LONGEST_DECIMAL = 12  # characters; a longer step is written as a fraction, if it is one
_LONGEST_WAIT = 8 * 366  # in days, between two that a grid has: 29 February skips some centuries


@dataclass(frozen=True, eq=False, repr=False)
class Grid(Rule):
    """Timestamps are read on the local clock."""

    sets_target = False

    name: Hashable

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return (Name(self.name),)

    def nearest(self, x: Floats, steps: int = 0) -> Floats:
        """The nearest values on the grid, or those so many steps further."""
        raise NotImplementedError

    def _values(self, rows: Rows) -> Floats:
        return functions.to_wall(rows.numbers(self.name), rows.columns[self.name].zone)

    def _encode(self, rows: Rows, x: Floats) -> Floats:
        column = rows.columns[self.name]
        return from_wall_seconds(column, x) if column.zone else rows.encode(self.name, x)

    def broken(self, rows: Rows) -> np.ndarray:
        x = self._values(rows)
        return np.abs(x - self.nearest(x)) > float_error(rows, self.name)

    def targets(self, rows: Rows) -> list[Hashable]:
        return [self.name]

    def mend(self, rows: Rows, target: Hashable, chosen: np.ndarray, rng: np.random.Generator) -> None:
        """Moves values to the nearest on the grid that is within the released range."""
        column = rows.columns[target]
        x = self._scattered(self._values(rows.take(chosen, [target])), rng)
        new = self._encode(rows, self.nearest(x))
        for steps, is_outside in ((1, new < column.low), (-1, new > column.high)):
            new[is_outside] = self._encode(rows, self.nearest(x[is_outside], steps))
        rows.put(target, chosen, new)

    def _scattered(self, x: Floats, rng: np.random.Generator) -> Floats:
        """The values from which the nearest on the grid are taken. An even grid favours none of its own."""
        return x


@dataclass(frozen=True, eq=False, repr=False)
class Steps(Grid):
    """Multiples of a step, counted from a start. For times, both are in seconds."""

    step: float
    start: float = 0.0
    is_time: bool = False

    @property
    def statement(self) -> str:
        if self.is_time and self.step == DAY and self.start.is_integer():
            minutes, seconds = divmod(int(self.start), 60)
            return f"{quoted(self.name)} at {minutes // 60:02}:{minutes % 60:02}" + f":{seconds:02}" * bool(seconds)
        start = f" from {self._amount(self.start)}" if self.start else ""
        return f"{quoted(self.name)} in steps of {self._amount(self.step)}{start}"

    def _amount(self, value: float) -> str:
        if not self.is_time:
            is_recurring = len(number_text(value)) > _LONGEST_DECIMAL and (1 / value).is_integer()
            return f"1/{number_text(1 / value)}" if is_recurring else number_text(value)
        unit = next((u for u in ("days", "hours", "minutes") if value % functions.SPAN_UNITS[u] == 0), "seconds")
        return f"{number_text(value / functions.SPAN_UNITS[unit])} {unit}"

    def nearest(self, x: Floats, steps: int = 0) -> Floats:
        counts = np.round((x - self.start) / self.step) + steps
        per_unit = 1 / self.step  # 7 / 100 is the float nearest to 0.07, and 7 * 0.01 is not
        return self.start + (counts / per_unit if per_unit.is_integer() else counts * self.step)


@dataclass(frozen=True, eq=False, repr=False)
class Digits(Grid):
    """Whole numbers whose digits spell a time of day, a month or a date."""

    format: str

    @property
    def statement(self) -> str:
        return f"{quoted(self.name)} as {self.format}"

    def nearest(self, x: Floats, steps: int = 0) -> Floats:
        to_count, from_count = FORMATS[self.format]
        counts = to_count(np.round(x)) + steps
        return from_count(np.clip(counts, 0, functions.MINUTES_OF_A_DAY) if self.format == "HHMM" else counts)

    def recoded_column(self, rows: Rows) -> Column | None:
        column = rows.columns[self.name]
        to_count, from_count = FORMATS[self.format]
        ends = to_count(np.array([column.low, column.high]))
        first, last = from_count(ends)
        low, high = ends[0] + (first < column.low), ends[1] - (last > column.high)
        return replace(column, low=float(low), high=float(high)) if low < high else None

    def recode(self, rows: Rows) -> Floats:
        return FORMATS[self.format][0](rows.encoded[self.name])

    def restore(self, rows: Rows, recoded: Floats) -> None:
        rows.encoded[self.name][:] = FORMATS[self.format][1](np.round(recoded))


@dataclass(frozen=True, eq=False, repr=False)
class DayGrid(Grid):
    """Timestamps that fall on certain days only, at any time of day."""

    def has(self, days: Floats) -> np.ndarray:
        """Which of these days since 1970 are on the grid."""
        raise NotImplementedError

    def nearest(self, x: Floats, steps: int = 0) -> Floats:
        days, clock = np.divmod(x, DAY)
        if np.isnan(days).all():
            return x
        around = np.arange(np.nanmin(days) - _LONGEST_WAIT, np.nanmax(days) + _LONGEST_WAIT)
        allowed = around[self.has(around)]
        if not len(allowed):  # a declared day that no month has
            return x + DAY
        positions = np.searchsorted((allowed[1:] + allowed[:-1]) / 2, days) + steps
        return allowed[np.clip(positions, 0, len(allowed) - 1)] * DAY + clock


@dataclass(frozen=True, eq=False, repr=False)
class Weekdays(DayGrid):
    weekdays: tuple[int, ...]  # Monday is 0

    @property
    def statement(self) -> str:
        return f"{quoted(self.name)} on {', '.join(WEEKDAYS[day] for day in self.weekdays)}"

    def has(self, days: Floats) -> np.ndarray:
        return np.isin(weekday_of(days), self.weekdays)

    def _scattered(self, x: Floats, rng: np.random.Generator) -> Floats:
        """To any of the weekdays, within three days, or the weekend would pile up on Friday and Monday."""
        ahead = rng.choice(self.weekdays, len(x)) - weekday_of(x // DAY)
        return x + ((ahead + 3) % 7 - 3) * DAY


@dataclass(frozen=True, eq=False, repr=False)
class DayOfMonth(DayGrid):
    day: int  # from 1, or LAST_DAY
    months: tuple[int, ...] = tuple(range(12))  # January is 0

    @property
    def statement(self) -> str:
        day = "the last day" if self.day == LAST_DAY else f"day {self.day}"
        months = "the month" if len(self.months) == len(MONTHS) else ", ".join(MONTHS[m] for m in self.months)
        return f"{quoted(self.name)} on {day} of {months}"

    def has(self, days: Floats) -> np.ndarray:
        if self.day == LAST_DAY:
            is_the_day = functions.calendar_part("day", (days + 1) * DAY) == 1
        else:
            is_the_day = functions.calendar_part("day", days * DAY) == self.day
        return is_the_day & np.isin(functions.calendar_part("month", days * DAY) - 1, self.months)
