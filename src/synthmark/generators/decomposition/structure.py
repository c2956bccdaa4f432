"""One column's expected value: trend, calendar and responses together, as a sum or as a product."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from synthmark.generators.decomposition.response import Response, choose_responses
from synthmark.generators.decomposition.robust import winsorised
from synthmark.generators.decomposition.seasonality import Seasonality
from synthmark.generators.decomposition.timeline import WEEK, Timeline
from synthmark.generators.decomposition.trend import Trend
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import in_units, safe_unit

_LEVELS = 5  # of the value, at which the size of its steps is compared
_WIDE_RANGE = 1.5  # the top level over the lowest; within less, a product and a sum are alike
_GROWING_STEPS = 0.45  # steps grow as the level to this power: 0 for a sum, 0.5 for counts, 1 for a product
_WEEKS_FOR_TWO_TRENDS, _GAIN = 40, 0.01  # weekends get their own if that explains this share of the steps
_WANDERING = 0.02  # a price's step over its range
_PRICE_RANGE = 4  # over a wider range, the steps must be seen to grow
_RESPONSE_ROWS = 20_000


def is_multiplicative(x: Floats) -> bool:
    """Whether a positive series takes larger steps where it is higher, or wanders like a price."""
    if len(x) < 4 * _LEVELS or x.min() <= 0:
        return False
    levels, steps = x[1:] / 2 + x[:-1] / 2, np.abs(np.diff(x))
    groups = np.array_split(np.argsort(levels, kind="stable"), _LEVELS)
    level, step = (np.array([values[rows].mean() for rows in groups]) for values in (levels, steps))
    if level[-1] < _WIDE_RANGE * level[0] or not step.all():
        return False
    if steps.mean() < _WANDERING * (level[-1] - level[0]) and level[-1] < _PRICE_RANGE * level[0]:
        return True
    return bool(np.polyfit(np.log(level), np.log(step), 1)[0] >= _GROWING_STEPS)


@dataclass
class Structure:
    """Its parts add up on a working scale: the logarithm, or the value in a `unit` whose squares cannot overflow."""

    is_logarithm: bool
    unit: float
    trend: Trend
    seasonality: Seasonality = field(default_factory=Seasonality)
    responses: list[Response] = field(default_factory=list)

    @classmethod
    def fit(cls, timeline: Timeline, x: Floats, is_logarithm: bool, has_calendar: bool = True) -> "Structure":
        structure = cls(is_logarithm, float(safe_unit(x)), Trend.shaped_for(timeline))
        structure._fit_times(timeline, structure.to_scale(x), has_calendar)
        return structure

    def _fit_times(self, timeline: Timeline, y: Floats, has_calendar: bool = True) -> None:
        self.trend.slope, self.trend.parts_weekends = 0.0, False
        self.trend.fit(timeline, y)
        if has_calendar:
            self.seasonality = Seasonality.fit(timeline, y - self.trend.at(timeline))
        adjusted = y - self.seasonality.at(timeline)
        if self.seasonality.effects:
            adjusted = winsorised(adjusted, self.trend.fit(timeline, adjusted).at(timeline))
            self.trend.fit(timeline, adjusted)
        left = adjusted - self.trend.at(timeline)
        if timeline.covers(WEEK, _WEEKS_FOR_TWO_TRENDS) and any("week" in term for term in self.seasonality.effects):
            parted = replace(self.trend, parts_weekends=True).fit(timeline, adjusted)
            if np.var(np.diff(adjusted - parted.at(timeline))) < (1 - _GAIN) * np.var(np.diff(left)):
                self.trend = parted
        self.trend.decide_slope(timeline, float(np.var(left)))

    def add_responses(
        self, timeline: Timeline, x: Floats, candidates: Sequence[Response], drivers: Mapping[int, Floats]
    ) -> None:
        """Keeps the responses that help, and fits the trend and the calendar again on what they leave."""
        rows = np.sort(np.random.default_rng(0).permutation(len(x))[:_RESPONSE_ROWS])
        some = timeline.take(rows)
        basis = np.linalg.qr(self.trend.design(some))[0]
        terms = [some.cells(term) for term in self.seasonality.effects]

        def anomalies(matrix: Floats) -> Floats:
            matrix = np.asfortranarray(matrix[rows])
            matrix -= basis @ (basis.T @ matrix)
            for cells in terms:
                counts = np.maximum(np.bincount(cells), 1)
                for column in matrix.T:
                    column -= (np.bincount(cells, column) / counts)[cells]
            return matrix

        y = self.to_scale(x)
        self.responses = choose_responses(list(candidates), drivers, y, anomalies)
        if self.responses:
            self._fit_times(timeline, y - self._responses_at(drivers, ()))

    def at(self, timeline: Timeline, drivers: Mapping[int, Floats], unbounded: Sequence[int] = ()) -> Floats:
        """On the working scale. `unbounded` drivers have lasting trends, which the responses follow all the way."""
        times = self.trend.at(timeline, self.is_logarithm) + self.seasonality.at(timeline)
        return times + self._responses_at(drivers, unbounded)

    @property
    def has_cycles(self) -> bool:
        return bool(self.seasonality.effects or self.trend.harmonics)

    def shift_cycles(self, timeline: Timeline, x: Floats, sign: int) -> Floats:
        """Takes the calendar's cycles out of a series (-1), or puts them in (1)."""
        cycles = self.seasonality.at(timeline) + self.trend.yearly(timeline)
        return x * np.exp(sign * cycles) if self.is_logarithm else x + sign * cycles * self.unit

    def _responses_at(self, drivers: Mapping[int, Floats], unbounded: Sequence[int]) -> Any:
        return sum(r.at(drivers[r.driver], r.driver not in unbounded) for r in self.responses)

    def to_scale(self, x: Floats) -> Floats:
        return np.log(np.maximum(x, np.finfo(float).tiny)) if self.is_logarithm else in_units(x, self.unit)

    def from_scale(self, y: Floats) -> Floats:
        return np.exp(y) if self.is_logarithm else y * self.unit

    def to_state(self) -> dict[str, Any]:
        return {
            "is_logarithm": self.is_logarithm,
            "unit": self.unit,
            "trend": self.trend.to_state(),
            "seasonality": self.seasonality.to_state(),
            "responses": [response.to_state() for response in self.responses],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Structure":
        responses = [Response(**response) for response in state["responses"]]
        trend, seasonality = Trend(**state["trend"]), Seasonality(state["seasonality"])
        return cls(state["is_logarithm"], state["unit"], trend, seasonality, responses)
