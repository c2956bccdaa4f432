"""A table's timestamps, taken apart for a model: an anchor's day, time of day, weekday and season, and durations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY, from_wall_seconds, season_of, wall_seconds, weekday_of
from synthmark.schema.columns import Column
from synthmark.schema.rules.relations import FunctionalDependency, offset, related_times

_YEAR = 365


class Field(NamedTuple):
    """How a column is held. `decimals` is None where values are not rounded."""

    unordered: bool
    decimals: int | None = None
    periodic: bool = False
    is_day: bool = False  # counted from 1970


def field_of(column: Column) -> Field:
    if column.role == "time":
        return Field(False, 0 if column.tick >= 10**9 else None)
    return Field(column.role == "category", column.decimals)


@dataclass
class TimeParts:
    """The parts are the schema's columns, with days and durations in the timestamps' places, and then `extras`."""

    columns: list[Column]
    durations: dict[int, int]  # each later timestamp's start

    @classmethod
    def find(cls, values: Floats, columns: list[Column]) -> "TimeParts":
        return cls(columns, related_times(values, columns))

    @property
    def anchors(self) -> list[int]:
        return [
            j for j, c in enumerate(self.columns) if c.role == "time" and not c.is_duration and j not in self.durations
        ]

    @property
    def extras(self) -> dict[tuple[int, str], int]:
        """The position of each anchor's further parts. Within one year, the day tells the season."""
        names = [
            (j, name)
            for j in self.anchors
            for name in ("clock", "weekday", "season")[: 2 + (self.columns[j].high > _YEAR * DAY)]
        ]
        return {name: len(self.columns) + i for i, name in enumerate(names)}

    @property
    def fields(self) -> list[Field]:
        fields = [field_of(column) for column in self.columns]
        fields += [Field(False, fields[j].decimals if name == "clock" else 0, True) for j, name in self.extras]
        for late, early in self.durations.items():
            fields[late] = Field(False, 0 if min(self.columns[late].tick, self.columns[early].tick) >= 10**9 else None)
        for j in self.anchors:
            fields[j] = Field(False, 0, is_day=True)
        return fields

    @property
    def lookups(self) -> list[FunctionalDependency]:
        """What an anchor's day settles."""
        return [
            FunctionalDependency(j, at, self._days(j), (weekday_of if name == "weekday" else season_of)(self._days(j)))
            for (j, name), at in self.extras.items()
            if name != "clock"
        ]

    def changes(self, lookup: FunctionalDependency) -> bool:
        """Whether the parts hold its key or its value in another form."""
        return "time" in (self.columns[lookup.key].role, self.columns[lookup.value].role)

    def split(self, values: Floats) -> Floats:
        extras = self.extras
        parts = np.empty((len(values), len(self.columns) + len(extras)), order="F")
        parts[:, : len(self.columns)] = values
        for late, early in self.durations.items():
            parts[:, late] = (values[:, late] - values[:, early] + self.shift(late)).round(6)
        for j in self.anchors:
            parts[:, j], clock = np.divmod(wall_seconds(self.columns[j], values[:, j]), DAY)
            parts[:, extras[j, "clock"]] = np.nan_to_num(clock, nan=np.nanmedian(clock))
            parts[:, extras[j, "weekday"]] = weekday_of(parts[:, j])
            if (j, "season") in extras:
                parts[:, extras[j, "season"]] = season_of(parts[:, j])
        return parts

    def reconcile(self, parts: Floats) -> Floats:
        """Moves each day to the nearest that has the row's season, and then its weekday, if the data spans it."""
        extras = self.extras
        for j in self.anchors:
            first, last = self._days(j)[[0, -1]]
            days = parts[:, j].round()
            for name, of_day, period in (("season", season_of, _YEAR), ("weekday", weekday_of, 7)):
                if (j, name) in extras:
                    moved = days + (parts[:, extras[j, name]].round() - of_day(days) + period // 2) % period
                    moved -= period // 2
                    moved += period * ((moved < first) * 1 - (moved > last))
                    days = np.where((moved >= first) & (moved <= last), moved, days)
            parts[:, j] = days
        return parts

    def join(self, parts: Floats) -> Floats:
        values, extras = parts[:, : len(self.columns)], self.extras
        for j in self.anchors:
            values[:, j] = from_wall_seconds(self.columns[j], parts[:, j] * DAY + parts[:, extras[j, "clock"]])
        for late, early in self.starts_first():
            values[:, late] += values[:, early] - self.shift(late)
        return values

    def starts_first(self) -> Iterator[tuple[int, int]]:
        """Each later timestamp with its start, in an order that has a start before whatever counts from it."""
        waiting = dict(self.durations)
        while waiting:
            late = next(late for late, early in waiting.items() if early not in waiting)
            yield late, waiting.pop(late)

    def _days(self, anchor: int) -> Floats:
        column = self.columns[anchor]
        first, last = wall_seconds(column, np.array([column.low, column.high])) // DAY
        return np.arange(first, last + 1)

    def shift(self, late: int) -> float:
        return offset(self.columns[late]) - offset(self.columns[self.durations[late]])

    def to_state(self) -> list[Any]:
        return list(self.durations.items())

    @classmethod
    def from_state(cls, state: list[Any], columns: list[Column]) -> "TimeParts":
        return cls(columns, dict(state))
