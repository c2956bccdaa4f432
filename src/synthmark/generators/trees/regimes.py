"""A label that changes too seldom to learn when, such as a season in one year of data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats
from synthmark.schema.gaps import count_spells, draw_spells

FEWEST_SPELLS = 30  # to learn from; with fewer, a step model's shares would be far off
_SHORTEST_PHASE = 0.08  # of the rows; a shorter spell is an event, and its date is not kept
_PHASE_GRID = 40  # phases change at a multiple of one part in so many of the rows


@dataclass
class Regimes:
    """A few long phases come back in their order, like a trend. Other spells keep only their shares."""

    levels: Floats
    spells: np.ndarray  # for each level: its index, its rows and its spells
    phases: np.ndarray  # each phase's level and its end, in rows

    @classmethod
    def fit(cls, x: Floats, has_days: bool) -> "Regimes | None":
        """None for a column that changes often enough. Without days, there is no date of an event to hide."""
        ends = np.r_[np.flatnonzero(np.diff(x)) + 1, len(x)]
        if len(ends) >= min(FEWEST_SPELLS, len(x) // 10 + 2):
            return None
        levels, states = np.unique(x, return_inverse=True)
        phases = np.zeros((0, 2), np.int64)
        if not has_days or np.diff(ends, prepend=0)[:-1].min(initial=len(x)) >= _SHORTEST_PHASE * len(x):
            grid = _PHASE_GRID if has_days else len(x)
            rounded = np.round(ends / len(x) * grid) * len(x) // grid
            phases = np.column_stack([states[ends - 1], rounded]).astype(np.int64)
        return cls(levels, count_spells(states), phases)

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        if not len(self.phases):
            return self.levels[draw_spells(self.spells, n, rng)]
        states, ends = self.phases.T
        rows = ends[-1] - 0.5 - np.abs(np.arange(n) % (2 * ends[-1]) - (ends[-1] - 0.5))  # back and forth, as a trend
        return self.levels[states[np.searchsorted(ends, rows, "right")]]

    def to_state(self) -> dict[str, Any]:
        return stored(self, "levels spells phases")
