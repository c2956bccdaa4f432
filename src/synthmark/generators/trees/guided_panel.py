"""Draws from the long-series models that format 1 stored. Nothing fits one any more.

They step all columns together behind a guide of the values themselves, which no migration can turn into a trend.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from synthmark.generators.decomposition.timeline import Timeline
from synthmark.generators.marginal import Marginal
from synthmark.generators.trees import guide as guiding
from synthmark.generators.trees.guide import Guide
from synthmark.generators.trees.panel import PanelModel
from synthmark.generators.trees.steps import HISTORY, Step
from synthmark.kernels._ext.stepping import ColumnStep
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import standard_deviation
from synthmark.schema.columns import Column
from synthmark.schema.schema import Run, Schema

_PERIODS = {"minute": 60, "hour": 24, "weekday": 7, "season": 365.25}
_ASTRAY = 0.1  # a column whose standard deviation is this far off is mapped by rank onto the real distribution


class GuidedPanelModel(PanelModel):
    """`guided` holds each run's guide and its weights on the calendar, and each step's distribution and whether it
    only follows its guide."""

    guided: dict[str, Any]

    @property
    def heading_count(self) -> int:
        return len(self.moving)

    def _free_steps(self) -> list[Step]:
        return [step for step, is_regime in zip(self.steps, self.guided["regimes"], strict=True) if not is_regime]

    def _plan(self, runs: Sequence[Run], entities: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        for run, table in zip(runs, super()._plan(runs, entities, rng), strict=True):
            guide = Guide.from_state(self.guided["guides"][run.template])
            count = guide.count_for(run.length)
            rows = np.array([count * guiding.STRIDE])
            stamps = self.schema.stamps([Run(run.template, rows[0])]) if self.cycles else None
            angles = Timeline.of(self.schema, stamps, rows).features(self.cycles) / [_PERIODS[c] for c in self.cycles]
            waves = np.hstack([wave(2 * np.pi * k * angles) for k in (1, 2, 3) for wave in (np.sin, np.cos)])
            means = guide.draw(count, rng, guiding.local_means(waves) @ self.guided["guides"][run.template]["cycle"])
            for cell, path in zip(self.slots.headings, means.T, strict=True):
                table[HISTORY:, cell] = guiding.ahead(path, run.length)
            yield table

    def _step_through(self, table: Floats, steps: list[ColumnStep], held: set[int], rng: np.random.Generator) -> None:
        rows, cells = table[HISTORY:], [step.column for step in self.steps]
        parts = zip(cells, self.guided["levels"], self.guided["regimes"], strict=True)
        free = [(cell, Marginal(**levels), is_regime) for cell, levels, is_regime in parts if cell not in held]
        for cell, levels, is_regime in free:
            if is_regime:
                between = levels.lows[:-1] + np.diff(levels.lows) / 2
                rows[:, cell] = levels.lows[np.searchsorted(between, rows[:, cell - len(self.moving)])]
        super()._step_through(table, steps, held, rng)
        if len(rows) >= self.schema.lengths.min() - guiding.STRIDE:
            for cell, levels, is_regime in free:
                if not is_regime and self.described[cell].role != "category":
                    _map_by_rank(rows[:, cell], levels, rows[:, cell - len(self.moving)])

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"guided": self.guided}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, columns: list[Column]) -> "GuidedPanelModel":
        model = super().from_state(state, schema, columns)
        assert isinstance(model, cls)
        model.guided = state["guided"]
        return model


def _map_by_rank(x: Floats, levels: Marginal, heading: Floats) -> None:
    """In place. The further off the column was, the more its guide decides the ranks."""
    real = levels.values_at((np.arange(len(x)) + 0.5) / len(x))
    got, wanted = standard_deviation(x), standard_deviation(real)
    miss = abs(got - wanted) / max(got, wanted, 1e-300)
    if miss >= _ASTRAY:
        x[np.argsort(x + miss**4 * heading, kind="stable")] = real
