"""Timestamps for a synthetic series, at the real spacing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.opening_hours import DAY as DAY
from synthmark.schema.opening_hours import OpeningHours
from synthmark.schema.spacing import Spacing
from synthmark.schema.splits import MANY_ENTITIES, by_piece

_MONTH, _SHORTEST_MONTH = 30.436875 * DAY, 28 * DAY
_LAST_DIGITS = 1e-9  # of a step; about what float64 loses in the difference of two large times


@dataclass
class Clock:
    """Each run has its own start and step, in the time column's encoded units."""

    starts: Floats
    steps: Floats
    first_rows: np.ndarray  # each run's first row, counted within its timestamp
    rows_per_stamp: int  # 24 for hourly rows that carry only a date
    calendar: str | None  # "day", "month" or "month end": steps that are even on the local calendar
    spacing: Spacing | None = None  # of a clock that is not even

    @classmethod
    def fit(cls, column: Column, runs: list[Floats]) -> "Clock":
        distinct = [np.unique(run, return_counts=True) for run in runs]
        gaps = [np.diff(stamps) for stamps, _ in distinct]
        pooled = np.concatenate(gaps)
        usual = _typical(pooled) if len(pooled) else column.tick / 1e9 if column.role == "time" else 1.0
        repeat = int(np.median(np.concatenate([counts for _, counts in distinct])))
        calendar, spacing = _calendar(column, np.concatenate(runs), usual), None
        if repeat == 1 and len(pooled) and calendar in (None, "day"):
            spacing = _fit_spacing(column, [stamps for stamps, _ in distinct], usual, is_local=calendar == "day")
        return cls(
            starts=np.array([run[0] for run in runs]),
            steps=np.array([_step(gap) if len(gap) else usual for gap in gaps]),
            first_rows=np.array([max(repeat - counts[0], 0) for _, counts in distinct]),
            rows_per_stamp=repeat,
            calendar=calendar,
            spacing=spacing,
        )

    def to_state(self) -> dict[str, Any]:
        spacing = self.spacing and self.spacing.to_state()
        return stored(self, "starts steps first_rows rows_per_stamp calendar") | {"spacing": spacing}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Clock":
        clock = cls(**state)
        clock.spacing = state["spacing"] and Spacing.from_state(state["spacing"])
        return clock

    def is_same(self, run: int, other: int) -> bool:
        """Whether two runs start together and tick alike."""
        return bool(self.starts[run] == self.starts[other] and self.steps[run] == self.steps[other])

    def positions(self, run: int, n: int, start: float | None = None) -> np.ndarray:
        """Each row's position among the rows that share its timestamp."""
        return self._row_numbers(run, n, start) % self.rows_per_stamp

    def _row_numbers(self, run: int, n: int, start: float | None) -> np.ndarray:
        return np.arange(n) + (self.first_rows[run] if start is None else 0)

    def first_tick(self, column: Column, run: int, local_seconds: float) -> float:
        """The encoded time of the run's first tick at or after a local time, had its clock always run."""
        real = wall_seconds(column, self.starts[[run]])[0]
        if self.calendar in ("month", "month end"):
            step = round(self.steps[run] / _MONTH)
            own, wanted = (np.datetime64(int(seconds), "s").astype("M8[M]") for seconds in (real, local_seconds))
            month = own - (own - wanted).astype(int) // step * step
            day = min(real - own.astype("M8[s]").astype(int), _SHORTEST_MONTH - DAY + real % DAY)
            return float(from_wall_seconds(column, np.array([month.astype("M8[s]").astype(int) + day]))[0])
        step = self.steps[run] if self.calendar is None else DAY * round(self.steps[run] / DAY)
        return float(from_wall_seconds(column, np.array([real + np.ceil((local_seconds - real) / step) * step]))[0])

    def stamps(self, column: Column, run: int, n: int, seed: int = 0, start: float | None = None) -> Floats:
        """n encoded times after a real run, from its own start or from `start`. `seed` settles uneven gaps."""
        count = self._row_numbers(run, n, start) // self.rows_per_stamp
        start = self.starts[run] if start is None else start
        if self.spacing is not None and n:
            return self._uneven_stamps(column, run, n, seed, start)
        if self.calendar is None:
            return start + self.steps[run] * count
        first = wall_times(column, np.array([start]))[0]
        day = first.astype("M8[D]")
        if self.calendar == "day":
            days = day + count * round(self.steps[run] / DAY)
        else:
            months = day.astype("M8[M]") + count * round(self.steps[run] / _MONTH)
            last = (months + 1).astype("M8[D]") - 1
            same_day = months.astype("M8[D]") + (day - day.astype("M8[M]"))
            days = last if self.calendar == "month end" else np.minimum(same_day, last)
        if n and days[-1] > np.datetime64("2262-01-01"):
            raise ValueError(
                f"column {column.name!r} would pass the year 2262, where timestamps end; ask for fewer rows"
            )
        return column.encode(pd.Series(days + (first - day)))

    def _uneven_stamps(self, column: Column, run: int, n: int, seed: int, start: float) -> Floats:
        assert self.spacing is not None
        # A few runs on one clock have their gaps together.
        is_few = len(self.starts) < 2 * MANY_ENTITIES
        leader = next(other for other in range(run + 1) if self.is_same(run, other)) if is_few else run
        if self.spacing.hours is None and self.calendar is None:
            return self.spacing.times(start, self.steps[run], n, [seed, leader])
        step = self.steps[run] if self.calendar is None else DAY * round(self.steps[run] / DAY)
        local_start = wall_seconds(column, np.array([start]))[0]
        return from_wall_seconds(column, self.spacing.times(local_start, step, n, [seed, leader]))


def _fit_spacing(column: Column, runs: list[Floats], step: float, is_local: bool) -> Spacing | None:
    """Opening hours and whole days go by the local clock."""
    if column.role != "time" or column.is_duration:
        return Spacing.fit(runs, None)
    local = by_piece(wall_seconds(column, np.concatenate(runs)).round(3), np.array([len(run) for run in runs]))
    local = [np.unique(run) for run in local]
    hours = OpeningHours.find(local, DAY * round(step / DAY) if is_local else step, column.tick / 1e9)
    return Spacing.fit(local if hours or is_local else runs, hours)


def wall_times(column: Column, values: Floats) -> np.ndarray:
    """Encoded times as a local clock shows them, to the microsecond."""
    times = column.to_times(np.round(values * 1e6).astype(np.int64) * 1000 + column.origin)
    return (times.dt.tz_localize(None) if column.zone else times).to_numpy()


def unwound(column: Column, stamps: Floats) -> Floats:
    """Local times in the order logged, with an hour added after each autumn clock change, so that they sort rightly."""
    steps = np.diff(stamps)
    if column.is_duration and len(steps) and stamps.max() + column.origin / 1e9 < DAY:
        next_day = steps < -3600  # a time of day that steps back this far, and so seldom, has passed midnight
        return stamps + DAY * np.cumsum(np.r_[False, next_day]) if next_day.mean() <= 0.01 else stamps
    if column.role != "time" or column.zone or len(steps) < 2 or not 0 < (usual := _typical(steps)) < 3600:
        return stamps
    # A late message also steps back, but time then jumps forward again.
    is_change = (np.abs(steps + 3600 - usual) <= usual / 2) & (np.r_[steps[1:], usual] < 1.5 * usual)
    return stamps + 3600 * np.cumsum(np.r_[False, is_change])


def _typical(gaps: Floats) -> float:
    return float(np.quantile(gaps, 0.5, method="lower"))


def _step(gaps: Floats) -> float:
    """The typical gap. One such as 1/12 of a year comes with errors in its last digits, which would add up."""
    typical = _typical(gaps)
    parts = round(1 / typical)
    return 1 / parts if abs(parts * typical - 1) < _LAST_DIGITS else typical


def _calendar(column: Column, stamps: Floats, step: float) -> str | None:
    if column.role != "time" or column.is_duration or step < 23 * 3600:
        return None
    days = wall_times(column, stamps).astype("M8[D]")
    if step >= 28 * DAY:
        if ((days + 1).astype("M8[M]") != days.astype("M8[M]")).all():
            return "month end"
        if np.ptp(days - days.astype("M8[M]")) <= np.timedelta64(3, "D") and len(days) > 2:
            return "month"
    if abs(step / DAY - round(step / DAY)) > 0.05:
        return None
    return "day" if column.zone and np.ptp(wall_times(column, stamps) - days) == np.timedelta64(0) else None


def weekday_of(days: Floats) -> Floats:
    """Of days since 1970. Monday is 0."""
    return (days + 3) % 7


def season_of(days: Floats) -> Floats:
    """The day of the year, from 0."""
    return _within_year(days, "D")


def month_of(days: Floats) -> Floats:
    """January is 0."""
    return _within_year(days, "M")


def _within_year(days: Floats, unit: str) -> Floats:
    dates = np.nan_to_num(days).astype(np.int64).view("M8[D]").astype(f"M8[{unit}]")
    return np.where(np.isnan(days), np.nan, (dates - dates.astype("M8[Y]")).astype(np.int64))


def calendar_parts(column: Column, values: Floats) -> dict[str, Floats]:
    """The local hour, minute, weekday and season of encoded times."""
    days, clock = np.divmod(wall_seconds(column, values), DAY)
    return {"hour": clock / 3600, "minute": clock / 60 % 60, "weekday": weekday_of(days), "season": season_of(days)}


def row_times(clock: Clock, stamps: Floats, lengths: np.ndarray) -> Floats:
    """A time for each row, where several share a timestamp: hourly rows that carry only a date get their hour."""
    if clock.rows_per_stamp == 1:
        return stamps
    rows = np.arange(len(stamps))
    opens = np.diff(stamps, prepend=np.nan) != 0
    opens[np.cumsum(lengths)[:-1]] = True
    first = np.maximum.accumulate(np.where(opens, rows, 0))
    position = rows - first
    # A run may begin late in its first timestamp.
    late = np.isin(first, np.cumsum(lengths) - lengths)
    position += late * np.maximum(clock.rows_per_stamp - np.bincount(first)[first], 0)
    return stamps + np.minimum(position / clock.rows_per_stamp, 1) * np.median(clock.steps)


def wall_seconds(column: Column, values: Floats) -> Floats:
    """Encoded times as seconds since 1970 on the local clock."""
    absent = np.isnan(values)
    return np.where(absent, np.nan, wall_times(column, np.where(absent, 0, values)).view(np.int64) / 1e9)


def from_wall_seconds(column: Column, seconds: Floats) -> Floats:
    return column.encode(pd.Series(pd.to_datetime(np.round(seconds * 1e6), unit="us")))
