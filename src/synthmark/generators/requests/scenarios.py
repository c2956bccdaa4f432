"""A table's rows under conditions, quotas or for a period, from any method."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from synthmark.generators.requests import conditions
from synthmark.generators.requests.arrivals import Arrivals, period_days
from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.requests.quotas import (
    MAX_LEVELS,
    QuotaReport,
    ValueCounts,
    apportion,
    draw_and_discard,
    level_of,
)
from synthmark.io.model_file import stored
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY, month_of, wall_seconds
from synthmark.schema.rules.grids import DayGrid
from synthmark.schema.schema import Dataset, Schema
from synthmark.schema.time_parts import TimeParts

Counts = tuple[int, Floats, np.ndarray]  # a column, its levels, and the rows wanted of each
# Draws about so many rows, and may aim at the bounds and counts.
Proposer = Callable[[int, Mapping[int, Bounds], Counts | None, np.random.Generator], Floats]

DRAWS_PER_ROW = 3
_LEAST_LIMIT = 1000  # three times a tiny sample would fail by chance alone


@dataclass
class TableCounts:
    """What scenarios need to know of a real table, by position among the modelled columns."""

    value_counts: dict[int, ValueCounts]
    arrivals: dict[int, Arrivals]

    @classmethod
    def take(cls, data: Dataset) -> "TableCounts":
        if data.schema.layout.kind != "table":
            return cls({}, {})
        values, columns = data.values, data.schema.modelled
        anchors = sorted(TimeParts.find(values, columns).anchors, key=lambda j: columns[j].missing)
        return cls(ValueCounts.of_columns(values, columns), {j: Arrivals.fit(values, columns, j) for j in anchors})

    def to_state(self) -> dict[str, Any]:
        return {
            "value_counts": list(self.value_counts.items()),
            "arrivals": [stored(a, "column rates months unseen hours echoes") for a in self.arrivals.values()],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "TableCounts":
        return cls(
            {j: ValueCounts(*value_counts) for j, value_counts in state["value_counts"]},
            {a["column"]: Arrivals(**a) for a in state["arrivals"]},
        )


class Scenario:
    """One request for rows. Making it checks the request; `size` is how many rows it is for."""

    def __init__(
        self,
        schema: Schema,
        counts: TableCounts,
        n: int | None,
        given: Mapping[Hashable, Any] | None,
        quotas: Any,
        scale: Any,
        period: Any,
    ) -> None:
        if schema.layout.kind != "table":
            raise ValueError(f"quotas and scale are for tables, and the data was read as {schema.layout}")
        self._schema, self._counts, self._given = schema, counts, given or {}
        if given and (quotas is not None or scale is not None or (period is not None and n is None)):
            raise ValueError(
                "given changes how many rows to expect, so it goes with neither quotas nor scale, and with "
                "period only beside a number of rows"
            )
        self._arrivals: Arrivals | None = None
        if period is not None:
            self._arrivals, self._days = self._period(period)
        real_rows = schema.lengths.sum()
        size = self._arrivals.expected(self._days).sum() if self._arrivals else real_rows
        if self._arrivals:
            self._days = self._days_on_grid(self._arrivals, period)
        self._column: int | None = None
        self._value_counts = ValueCounts(np.zeros(1), np.array([size]))
        for option, request in (("quotas", quotas), ("scale", scale)):
            if request is not None:
                self._apply(option, request, size / real_rows)
        self.size = round(self._value_counts.counts.sum()) if n is None else checks.whole(n, "n")

    @property
    def anchor(self) -> int | None:
        """The position of the column whose dates the period sets."""
        return self._arrivals.column if self._arrivals else None

    def _days_on_grid(self, arrivals: Arrivals, period: Any) -> Floats:
        days, name = self._days, self._schema.modelled[arrivals.column].name
        for rule in self._schema.rules:
            if isinstance(rule, DayGrid) and rule.name == name and not rule.exceptions:
                days = days[rule.has(days)]
                if not arrivals.expected(days).any():
                    raise ValueError(f"period {period!r} has no day that keeps the rule {rule}")
        return days

    def _period(self, period: Any) -> tuple[Arrivals, Floats]:
        known = self._counts.arrivals
        names = [self._schema.modelled[j].name for j in known]
        if not known:
            raise ValueError("period needs a column of dates, and the data has none")
        if isinstance(period, Mapping):
            name, period = _only_item(period, "period")
        elif len(known) > 1:
            raise ValueError(f"say which of {names} the period is for: period={{column: ...}} (--period COL=...)")
        else:
            name = names[0]
        if (name := self._schema.column(name, "period").name) not in names:
            raise ValueError(f"period can be for {', '.join(map(repr, names))}, but not for {name!r}")
        arrivals, days = list(known.values())[names.index(name)], period_days(period)
        if not arrivals.expected(days).any():
            raise ValueError(f"the real data has no events on such days as period {period!r}")
        arrivals.warn_of_unseen_months(days)
        return arrivals, days

    def _apply(self, option: str, request: Any, growth: float) -> None:
        is_plain = option == "quotas" and not isinstance(request, Mapping)
        name, changes = (request, None) if is_plain else _only_item(request, option)
        if not isinstance(name, Hashable) or not (is_plain or isinstance(changes, Mapping | pd.Series)):
            raise ValueError(f"{option} takes {{column: {{value: number}}}}; got {request!r}")
        column, modelled = self._schema.column(name, option), self._schema.modelled
        j = modelled.index(column) if column in modelled else -1
        if j not in self._counts.value_counts:
            raise ValueError(
                f"{option} needs categories, or whole numbers that repeat, with 2 to {MAX_LEVELS:,} values; "
                f"{column.name!r} is neither"
            )
        if self._column not in (None, j):
            raise ValueError("quotas and scale must name the same column")
        if self._column is None:
            levels, counts = self._counts.value_counts[j]
            self._column, self._value_counts = j, ValueCounts(levels, counts * growth)
        if changes is not None:
            self._value_counts = self._value_counts.resized(column, changes, option)

    def draw(
        self, proposer: Proposer, bounds: Mapping[int, Bounds], tolerance: float, rng: np.random.Generator
    ) -> tuple[Floats, QuotaReport | None]:
        if not checks.non_negative(tolerance, "tolerance") < 1:
            raise ValueError(f"tolerance is a share, such as 0.02 for 2%; got {tolerance}")
        columns, arrivals = self._schema.modelled, self._arrivals
        if arrivals and any(columns[j].role == "time" and not columns[j].is_duration for j in bounds):
            raise ValueError("period sets the dates, so given cannot")
        if self.size == 0 or not columns:
            return np.empty((self.size, len(columns))), None
        wanted, column, levels = (
            apportion(self._value_counts.counts, self.size),
            self._column,
            self._value_counts.levels,
        )
        chances = arrivals.chances(self._days) if arrivals else np.ones(12)
        surplus = arrivals.months.sum() / (chances @ arrivals.months) if arrivals else 1.0

        def propose(size: int, lacking: np.ndarray) -> Floats:
            counts = None if column is None else (column, levels, np.ceil(lacking * surplus).astype(np.int64))
            values = proposer(int(np.ceil(size * surplus)), bounds, counts, rng)
            if arrivals is None:
                return values
            values = values[~np.isnan(values[:, arrivals.column])]
            months = month_of(wall_seconds(columns[arrivals.column], values[:, arrivals.column]) // DAY)
            return values[rng.random(len(values)) < chances[months.astype(np.intp)]]

        def group_of(values: Floats) -> np.ndarray:
            return conditions.within(values, bounds) - 1 if column is None else level_of(levels, values[:, column])

        limit = None if column is None else max(DRAWS_PER_ROW * self.size, _LEAST_LIMIT)
        filled, report = draw_and_discard(propose, group_of, wanted, rng, tolerance * (column is not None), limit), None
        if column is not None:
            index = pd.Index(columns[column].decode(levels), name=columns[column].name)
            table = pd.DataFrame({"quota": wanted, "rows": filled.counts, "short": filled.short}, index)
            report = QuotaReport(index.name, table, filled.drawn)
            if report.shortfall:
                warnings.warn(str(report), stacklevel=3)
        elif filled.short.any():
            asked = f"given {conditions.describe(self._given)}" if bounds else "the period's season"
            raise ValueError(f"{asked} is impossible, or too rare for this method to draw")
        return (arrivals.move(filled.values, columns, self._days, rng) if arrivals else filled.values), report


def _only_item(request: Any, option: str) -> tuple[Any, Any]:
    if not isinstance(request, Mapping) or len(request) != 1:
        raise ValueError(f"{option} takes a dict with one column as its key; got {request!r}")
    return next(iter(request.items()))
