"""When a table's events happen: a rate by month and weekday, and each weekday's hours. It dates rows for any period."""

import calendar
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from synthmark.generators.requests.quotas import apportion
from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY, from_wall_seconds, month_of, season_of, wall_seconds, weekday_of
from synthmark.schema.columns import Column

_HOUR = 3600.0
_STRAYS = 0.001  # of the events, at either end
_ECHO_SHARE = 0.95  # of rows; the noise on lone dates moves a few into another month
_CALENDAR = ("year", "quarter", "month", "day", "day_of_year", "day_of_week", "hour", "minute")


@dataclass
class Arrivals:
    column: int
    rates: Floats  # events a day, by month and weekday
    months: np.ndarray  # events in each
    unseen: np.ndarray  # months that the data does not reach
    hours: np.ndarray  # events by weekday and hour
    echoes: list[tuple[int, str, float]]  # columns that repeat a part of the timestamp, plus a constant

    @classmethod
    def fit(cls, values: Floats, columns: list[Column], column: int) -> "Arrivals":
        values = values[~np.isnan(values[:, column])]
        wall = wall_seconds(columns[column], values[:, column])
        days, clock = np.divmod(wall, DAY)
        # One mistyped year would spread the events over decades, so far-off strays do not count.
        inner = np.quantile(days, [_STRAYS, 1 - _STRAYS], method="nearest")
        days = days[np.abs(days - inner.mean()) <= 0.55 * np.ptp(inner) + 1]
        events, exposure = (_by_month_and_weekday(d) for d in (days, np.arange(days.min(), days.max() + 1)))
        by_month, by_weekday = np.ones(12), np.ones(7)
        for _ in range(20):  # Poisson maximum likelihood for month times weekday
            by_month = _ratio(events.sum(axis=1), exposure @ by_weekday)
            by_weekday = _ratio(events.sum(axis=0), by_month @ exposure)
        hours = np.bincount((weekday_of(wall // DAY) * 24 + clock // _HOUR).astype(np.intp), minlength=168)
        return cls(
            column,
            np.outer(by_month, by_weekday),
            events.sum(axis=1),
            exposure.sum(axis=1) == 0,
            hours.reshape(7, 24),
            _find_echoes(values, columns, wall),
        )

    def expected(self, days: Floats) -> Floats:
        """Events on each day."""
        months = month_of(days).astype(np.intp)
        return self.rates[months, weekday_of(days).astype(np.intp)]

    def warn_of_unseen_months(self, days: Floats) -> None:
        if unseen := [calendar.month_name[m + 1] for m in np.unique(month_of(days)).astype(int) if self.unseen[m]]:
            warnings.warn(f"the data has no days in {', '.join(unseen)}, so they get its mean rate", stacklevel=5)

    def chances(self, days: Floats) -> Floats:
        """By month: the share of a generator's rows to keep, so that they come from the period's seasons."""
        wanted = np.bincount(month_of(days).astype(np.intp), self.expected(days), 12)
        shares = np.where(self.unseen, 0, wanted) + wanted[self.unseen].sum() * self.months / self.months.sum()
        ratios = shares / np.maximum(self.months, 1)
        return ratios / ratios.max()

    def move(self, values: Floats, columns: list[Column], days: Floats, rng: np.random.Generator) -> Floats:
        """Gives the rows new times in the period, and sorts them. A row's other timestamps move with it.

        Rows and times are matched by rank in season, weekday and hour, so links to each of those are kept.
        """
        anchor, n = columns[self.column], len(values)
        old_days, old_clock = np.divmod(wall_seconds(anchor, values[:, self.column]), DAY)
        slots = rng.choice(days, n, p=(expected := self.expected(days)) / expected.sum())
        slots = slots[np.argsort(season_of(slots), kind="stable")]
        rows, months = np.lexsort((rng.random(n), season_of(old_days))), month_of(slots)
        new = np.empty(n)
        new[rows[np.lexsort((rng.random(n), weekday_of(old_days[rows]), months))]] = slots[
            np.lexsort((weekday_of(slots), months))
        ]
        weekdays = weekday_of(new)
        new *= DAY
        for weekday, hours in enumerate(self.hours):
            rows = np.flatnonzero(weekdays == weekday)
            hours = hours + 20 * self.hours.sum(axis=0) / self.hours.sum()  # a thin weekday leans on the others
            starts = np.repeat(np.arange(24) * _HOUR, apportion(hours, len(rows)))
            tick = min(anchor.tick / 1e9, _HOUR)
            clock = starts + np.floor(rng.random(len(rows)) * _HOUR / tick) * tick
            new[rows[np.lexsort((rng.random(len(rows)), old_clock[rows]))]] += np.sort(clock)
        moved = from_wall_seconds(anchor, new)
        shift = moved - values[:, self.column]
        for j, column in enumerate(columns):
            if column.role == "time" and not column.is_duration:
                values[:, j] += shift
        for j, part, constant in self.echoes:
            values[:, j] = _calendar_part(wall_seconds(anchor, moved), part) + constant
        return values[np.argsort(moved, kind="stable")]


def period_days(period: Any) -> Floats:
    """Days since 1970, of a year, quarter, month or date, or of a (first, last) pair of them."""
    ends = period if isinstance(period, tuple | list) else (period, period)
    try:
        # Dates that start with the year cannot be read two ways.
        if not all(str(end).strip()[:4].isdecimal() for end in ends):
            raise ValueError
        first, last = (_span(end) for end in ends)
        days = np.array([first.start_time, last.end_time], "M8[D]").astype(np.int64)
    except ValueError:
        raise ValueError(
            "period must be a year, month or date from 1678 to 2261, such as 2027, '2027-07' or '2027-07-14', "
            f"or a (first, last) pair of them; got {period!r}"
        ) from None
    if days[1] < days[0]:
        raise ValueError(f"period {period!r} ends before it starts")
    return np.arange(days[0], days[1] + 1, dtype=float)


def _span(end: Any) -> pd.Period:
    span = pd.Period(str(end).strip().removesuffix(" 00:00:00"))
    if not 1678 <= span.year <= 2261 or span.end_time - span.start_time < pd.Timedelta(hours=23):
        raise ValueError
    return span


def _by_month_and_weekday(days: Floats) -> np.ndarray:
    return np.bincount((month_of(days) * 7 + weekday_of(days)).astype(np.intp), minlength=84).reshape(12, 7)


def _ratio(events: np.ndarray, exposure: Floats) -> Floats:
    """Where there is no exposure, the overall ratio."""
    return np.divide(events, exposure, out=np.full(len(events), events.sum() / exposure.sum()), where=exposure > 0)


def _calendar_part(wall: Floats, part: str) -> Floats:
    return np.asarray(getattr(pd.DatetimeIndex(np.floor(wall).astype("M8[s]")), part), float)


def _find_echoes(values: Floats, columns: list[Column], wall: Floats) -> list[tuple[int, str, float]]:
    echoes, step = {}, max(len(values) // 2000, 1)
    for part in _CALENDAR:
        gaps = values[::step] - _calendar_part(wall[::step], part)[:, None]
        usual = np.median(gaps, axis=0)
        is_echo = (np.mean(gaps == usual, axis=0) >= _ECHO_SHARE) & (np.abs(usual) <= 1)
        for j in np.flatnonzero(is_echo).tolist():
            if columns[j].role == "number" and np.mean(values[::step, j] == np.median(values[::step, j])) < _ECHO_SHARE:
                echoes[j] = (j, part, float(usual[j]))
    return list(echoes.values())
