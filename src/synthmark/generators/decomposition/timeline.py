"""When each row of one run happens, in the terms that a trend and a calendar need."""

from dataclasses import dataclass, field

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.runtime.locks import cached_property
from synthmark.schema.clock import DAY, month_of, row_times, season_of, wall_seconds, weekday_of
from synthmark.schema.schema import Schema

WEEK, YEAR = 7 * DAY, 365.2425 * DAY
_FINEST_SLOT = 300.0  # seconds; a day has no finer habits than this
_SEASONS, _PARTS_OF_A_DAY = 6, 24  # how finely the daily profile may change over the year
_CYCLES_FOR_A_LAG, _LONGEST_LAG = 8, 20_000
_OUTAGE, _SHORTEST_OUTAGE = 0.02, 50  # a gap of this share of the rows, and of so many steps
_YEARS = (1700, 2200)  # a numeric clock within these counts years


@dataclass
class Timeline:
    """`times` are seconds on the local clock where rows are dated, and otherwise the clock's own units, or rows."""

    times: Floats
    step: float
    is_dated: bool
    period: int = 0  # rows in a cycle that an undated clock itself shows, such as the months of a year
    longest_gap: float = np.inf  # that a trend runs through; it stands still for the rest of an outage
    positions: Floats = field(default_factory=lambda: np.zeros(0))  # on the trend's axis

    def __post_init__(self) -> None:
        if len(self.positions) != len(self.times):
            self.positions = self.times - np.r_[0, np.cumsum(np.maximum(np.diff(self.times) - self.longest_gap, 0))]

    @classmethod
    def of(cls, schema: Schema, stamps: Floats | None, lengths: np.ndarray, template: int | None = None) -> "Timeline":
        """Of one run, which takes after `template`, or of several end to end."""
        clock, column = schema.clock, schema.time_column
        if stamps is None or clock is None or column is None:
            return cls(np.arange(lengths.sum(), dtype=float), 1.0, False)
        times = row_times(clock, stamps, lengths)
        step = float(np.median(clock.steps) if template is None else clock.steps[template]) / clock.rows_per_stamp
        has_hours = clock.spacing is not None and clock.spacing.hours is not None
        longest_gap = np.inf if has_hours else step * max(_OUTAGE * schema.lengths.max(), _SHORTEST_OUTAGE)
        if column.role == "time" and not column.is_duration:
            return cls(wall_seconds(column, times), step, True, 0, longest_gap)
        counts_years = _YEARS[0] <= column.low and column.high <= _YEARS[1] and step < 1
        return cls(times, step, False, round(1 / step) if counts_years else clock.rows_per_stamp, longest_gap)

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: np.ndarray, step: float | None = None) -> "Timeline":
        return Timeline(self.times[rows], step or self.step, self.is_dated, self.period, positions=self.positions[rows])

    @property
    def span(self) -> float:
        return float(np.ptp(self.times)) + self.step

    def covers(self, seconds: float, cycles: float) -> bool:
        """Whether a cycle is longer than a step, and comes round so often."""
        return self.is_dated and 1.5 * self.step < seconds <= self.span / cycles

    @cached_property
    def days(self) -> Floats:
        return self.times // DAY

    def rows_in(self, seconds: float) -> int:
        """How many rows back the same time lies, one such cycle earlier. Opening hours make them fewer."""
        rows = np.arange(0, len(self), max(len(self) // 200, 1))
        later = np.searchsorted(self.times, self.times[rows] + seconds - self.step / 2)
        counts = (later - rows)[later < len(self)]
        return max(int(np.median(counts)), 1) if len(counts) else len(self)

    def seasonal_lags(self) -> list[int]:
        """The rows back to the same time in each earlier cycle that the data has many of."""
        lags = [self.rows_in(seconds) for seconds in (DAY, WEEK) if self.covers(seconds, _CYCLES_FOR_A_LAG)]
        period = round(YEAR / self.step) if self.is_dated and self.step > 2 * WEEK else self.period
        return [lag for lag in [*lags, period] if 1 < lag <= min(len(self) / _CYCLES_FOR_A_LAG, _LONGEST_LAG)]

    def cells(self, term: str) -> np.ndarray:
        """Each row's cell in one of the calendar's tables. "phase N" is the position in a cycle of N steps."""
        if term.startswith("phase"):
            return np.round(self.times / self.step).astype(np.int64) % int(term.split()[1])
        cells = np.zeros(len(self), np.int64)
        for part in term.split(" by "):
            values, size = self._part(part)
            cells = cells * size + values.astype(np.int64)
        return cells

    def _part(self, name: str) -> tuple[Floats, int]:
        days = self.days
        if name in ("slot", "hour"):
            width = max(self.step, _FINEST_SLOT if name == "slot" else DAY / _PARTS_OF_A_DAY)
            return (self.times - days * DAY + 1e-3) // width, int(np.ceil(DAY / width)) + 1
        if name in ("weekday", "weekend"):
            return (weekday_of(days), 7) if name == "weekday" else (weekday_of(days) // 5, 2)
        if name in ("month", "season"):
            return (month_of(days), 12) if name == "month" else (month_of(days) * _SEASONS // 12, _SEASONS)
        dates = days.astype(np.int64).view("M8[D]")
        month = dates.astype("M8[M]")
        if name == "last week":  # weeks counted from the month's end, as for "the last Monday of May"
            return (((month + 1).astype("M8[D]") - dates).astype(np.int64) - 1) // 7, 5
        day = (dates - month).astype(np.int64)
        return (day // 7, 5) if name == "week" else (day, 31)

    def features(self, cycles: list[str]) -> Floats:
        """The position in each named cycle, for trees."""
        seconds = self.times - self.days * DAY
        parts = {
            "minute": lambda: seconds / 60 % 60,
            "hour": lambda: seconds / 3600,
            "weekday": lambda: weekday_of(self.days),
            "season": lambda: season_of(self.days),
        }
        columns = [parts[name]() if name in parts else self.cells(name) for name in cycles]
        return np.column_stack([np.empty((len(self), 0)), *columns])

    def covered_cycles(self) -> list[str]:
        """One that the data covers less than twice would only be learned by heart."""
        lengths = {"minute": 3600.0, "hour": DAY, "weekday": WEEK, "season": YEAR}
        cycles = [name for name, seconds in lengths.items() if self.covers(seconds, 2)]
        return cycles + [f"phase {self.period}"] * (1 < self.period <= len(self) / 2)
