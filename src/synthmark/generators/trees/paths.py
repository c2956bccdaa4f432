"""One column of a long series, drawn whole, after the columns that drive it.

Its structure says what to expect at each row, and a step model draws what that leaves. The step model's table is:
zero, the calendar, the expected value, the heading, the volatility, the drivers, and last the column itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from synthmark.generators.decomposition.structure import Structure, is_multiplicative
from synthmark.generators.decomposition.timeline import Timeline
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.generators.trees.steps import FEW_LEVELS, HISTORY, LagMatrix, Step
from synthmark.io.model_file import stored
from synthmark.kernels._ext.stepping import run_steps
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.threads import spans
from synthmark.schema.columns import Column

_LUMPY = 0.1  # the share of rows that stand still or have one value; arithmetic on such a column would smear it
_STRAIGHT = 0.02  # of a step, by which the next may differ
_EXPLAINS_STEPS = 0.8  # the structure must leave less than this share of the steps' variance to be taken out
_HEADING_KNOTS = 100
_WARM_UP = 24  # steps drawn before the first row, so that it is as typical as any other
_STEPS_AT_ONCE = 1 << 13  # between which Ctrl-C is heard


def is_lumpy(x: Floats) -> bool:
    """Whether a column has few levels or a common value, or often stands still or runs straight, as if interpolated."""
    counts = np.unique(x, return_counts=True)[1]
    is_few = len(counts) <= min(FEW_LEVELS, len(x) // 4)
    steps = np.abs(np.diff(x))
    is_straight = np.abs(np.diff(x, 2)) <= _STRAIGHT * steps[1:]
    return bool(
        is_few or counts.max() > _LUMPY * len(x) or np.mean(steps == 0) > _LUMPY or is_straight.mean() > 3 * _LUMPY
    )


@dataclass
class Known:
    """What is settled before a column is drawn, for each of its rows."""

    timeline: Timeline
    drivers: Mapping[int, Floats]  # earlier columns, each on its working scale
    categories: Sequence[int]  # those of them that are labels
    expected: Floats | None = None
    slow: Floats | None = None  # where the residual is heading
    volatility: Floats | None = None


@dataclass
class PathModel:
    """A number with `is_residual` steps its distance from the expected value. Others step the value itself."""

    drivers: list[int]
    cycles: list[str]
    lags: list[int]  # rows back to the same time a day and a week ago
    structure: Structure | None = None  # a category has none
    is_residual: bool = False
    lasts: bool = False  # whether the column has a trend that goes on past the real end, its own or its drivers'
    ends: list[float] = field(default_factory=list)  # of what is stepped
    start: float = 0.0
    heading_map: Floats = field(default_factory=lambda: np.zeros((2, 0)))  # see `_fit_heading_map`
    step: Step | None = None

    @classmethod
    def of_number(cls, timeline: Timeline, x: Floats, drivers: list[int], is_hurried: bool) -> "PathModel":
        """With its trend and calendar, but no responses or step model yet."""
        structure = Structure.fit(timeline, x, not is_lumpy(x) and is_multiplicative(x), has_calendar=not is_hurried)
        return replace(cls.of_category(timeline, drivers), structure=structure, lasts=structure.trend.slope != 0)

    @classmethod
    def of_category(cls, timeline: Timeline, drivers: list[int]) -> "PathModel":
        return cls(drivers, timeline.covered_cycles(), timeline.seasonal_lags())

    def choose_form(self, x: Floats, expected: Floats) -> None:
        """Steps of the value keep its lattice and its still spells, so the residual must do clearly better."""
        assert self.structure is not None
        y = self.structure.to_scale(x)
        explains_steps = np.var(np.diff(y - expected)) < _EXPLAINS_STEPS * np.var(np.diff(y))
        is_regular = not is_lumpy(x)
        self.is_residual = bool(self.lasts or self.structure.is_logarithm or (is_regular and explains_steps))

    def fit_step(
        self,
        x: Floats,
        is_seen: np.ndarray,
        known: Known,
        column: Column,
        boosting: BoostingParameters,
        deadline: Deadline,
    ) -> None:
        stepped = x if self.structure is None else self.structure.to_scale(x)
        stepped = stepped - known.expected if self.is_residual and known.expected is not None else x
        self.ends = [float(stepped.min()), float(stepped.max())]
        levels, counts = np.unique(stepped, return_counts=True)
        self.start = float(levels[counts.argmax()]) if self.structure is None else 0.0
        table = self._table(known, self._history)
        if known.expected is not None and known.slow is not None and not self.is_residual:
            self.heading_map = _fit_heading_map(known.expected, known.slow)
        table[self._history : -1, -1] = stepped
        table[: self._history, -1] = stepped[0]

        own, first_driver = table.shape[1] - 1, 1 + len(self.cycles) + 3
        drivers = list(range(first_driver, own))
        labels = {first_driver + i for i, driver in enumerate(self.drivers) if driver in known.categories}
        expected, heading, volatility = range(first_driver - 3, first_driver)
        matrix = LagMatrix(
            table,
            rows=self._history + np.arange(1, len(x)),
            positions={c: position for position, c in enumerate([*drivers, own])},
            guides={} if self.structure is None or (self.is_residual and known.slow is None) else {own: heading},
            unordered=labels | ({own} if self.structure is None else set()),
            known={
                own: [
                    *range(1, expected),
                    *[expected] * self.is_residual,
                    *[volatility] * (known.volatility is not None),
                ]
            },
            others={own: drivers},
            lags=self.lags,
            drivers=set(drivers),
            scale=0 if known.volatility is None else volatility,
            is_centred=self.is_residual,
        )
        self.step = Step.fit(matrix, own, self._described(column), is_seen[1:], boosting, deadline)

    def draw(self, known: Known, column: Column, rng: np.random.Generator) -> Floats:
        assert self.step is not None
        table = self._table(known, self._history + _WARM_UP)
        heading = table[0, 1 + len(self.cycles) + 1]
        described = self._described(column)
        table[:, -1] = (
            self.start if self.structure is None else np.clip(described.snap(heading), self.ends[0], self.ends[1])
        )
        steps = [self.step.compiled(described)]
        for span in spans(len(known.timeline) + _WARM_UP, _STEPS_AT_ONCE):
            run_steps(steps, table, rng.random((span.stop - span.start, 1)), self._history + span.start)
        stepped = table[self._history + _WARM_UP : -1, -1].copy()
        if self.is_residual and self.structure is not None and known.expected is not None:
            return self.structure.from_scale(stepped + known.expected)
        return stepped

    @property
    def _history(self) -> int:
        return max([HISTORY, *(lag + 1 for lag in self.lags)])

    def _described(self, column: Column) -> Column:
        """The range and the grid of what is stepped."""
        return replace(column, low=self.ends[0], high=self.ends[1], decimals=None) if self.is_residual else column

    def _table(self, known: Known, padding: int) -> Floats:
        """The first row stands `padding` times before the run, and the last once after it, for a driver's next."""
        table = np.zeros((padding + len(known.timeline) + 1, self.width))
        rows, after_calendar = table[padding:-1], 1 + len(self.cycles)
        rows[:, 1:after_calendar] = known.timeline.features(self.cycles)
        if self.structure is not None and known.expected is not None:
            slow = 0.0 if known.slow is None else known.slow
            rows[:, after_calendar] = known.expected
            heading = known.expected + slow
            if self.heading_map.size:
                heading = np.interp(heading, *self.heading_map)
            rows[:, after_calendar + 1] = slow if self.is_residual else self.structure.from_scale(heading)
        if known.volatility is not None:
            rows[:, after_calendar + 2] = known.volatility
        for i, driver in enumerate(self.drivers):
            rows[:, after_calendar + 3 + i] = known.drivers[driver]
        table[:padding], table[-1] = rows[0], rows[-1]
        return table

    @property
    def width(self) -> int:
        return 1 + len(self.cycles) + 3 + len(self.drivers) + 1

    def to_state(self) -> dict[str, Any]:
        assert self.step is not None
        return stored(self, "drivers cycles lags is_residual lasts ends start heading_map") | {
            "structure": self.structure and self.structure.to_state(),
            "step": self.step.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "PathModel":
        model = cls(**state)
        model.structure = state["structure"] and Structure.from_state(state["structure"])
        model.step = Step.from_state(state["step"], model.width, model._history, ahead=1)
        return model


def _fit_heading_map(expected: Floats, slow: Floats) -> Floats:
    """Quantiles of a drawn heading, above those of the real one.

    In real data the slow part knows the expected value, so that their sum keeps to the column's bounds and favourite
    levels. A drawn one does not, and this map gives the sum the real distribution back.
    """
    shares = (np.arange(_HEADING_KNOTS) + 0.5) / _HEADING_KNOTS
    unrelated = expected + np.random.default_rng(0).permutation(slow)
    return np.array([np.quantile(heading, shares) for heading in (unrelated, expected + slow)])
