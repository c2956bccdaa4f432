"""What is known about a row of a series before its values are drawn: its calendar, and its place in its entity."""

from typing import NamedTuple

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY, calendar_parts, row_times
from synthmark.schema.schema import Schema

_PERIODS = {
    "minute": (3600, 60),
    "hour": (DAY, 24),
    "weekday": (7 * DAY, 7),
    "season": (365 * DAY, 365.25),
}  # in seconds, and in its unit


class Context(NamedTuple):
    cycles: list[str]
    positions: bool

    @classmethod
    def choose(cls, schema: Schema, stamps: Floats | None, positions: bool) -> "Context":
        """A cycle that the data covers less than twice would only be learned by heart."""
        column = schema.time_column
        if stamps is None or column is None or column.role != "time" or column.is_duration:
            return cls([], positions)
        return cls([name for name, (seconds, _) in _PERIODS.items() if np.ptp(stamps) >= 2 * seconds], positions)

    def calendar(self, schema: Schema, stamps: Floats | None, n: int) -> Floats:
        if not self.cycles or stamps is None or schema.clock is None or schema.time_column is None:
            return np.empty((n, 0))
        parts = calendar_parts(schema.time_column, row_times(schema.clock, stamps, np.array([n])))
        return np.column_stack([parts[name] for name in self.cycles])

    def waves(self, calendar: Floats) -> Floats:
        """Three harmonics of each cycle, for a linear fit."""
        angles = 2 * np.pi * calendar / [_PERIODS[name][1] for name in self.cycles]
        return np.hstack([wave(harmonic * angles) for harmonic in (1, 2, 3) for wave in (np.sin, np.cos)])

    def place(self, n: int, whole: int) -> Floats:
        """Steps gone, steps left and the share gone, for the first n rows of an entity of `whole` rows."""
        gone, length = np.arange(n, dtype=float), max(n, whole)
        return np.column_stack([gone, length - gone, gone / length]) if self.positions else np.empty((n, 0))
