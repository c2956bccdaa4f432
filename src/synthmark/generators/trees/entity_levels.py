"""Each entity's own level, as a constant that its steps keep to. Without it, all entities would drift to one mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from synthmark.generators.decomposition.structure import is_multiplicative
from synthmark.generators.trees.paths import is_lumpy
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import safe_unit
from synthmark.schema.columns import Column
from synthmark.schema.keys.subjects import MIN_SUBJECTS
from synthmark.schema.splits import MANY_ENTITIES, same_piece

_OWN_LEVEL = 0.4  # the share of a column's variance that lies between entities, for it to get a level
_OWN_SCALE = 0.7  # and for a product to be modelled as a multiple of that level
_WANDERING = 0.5  # of the variance within entities that a random walk with the same steps would have
_FEWEST_ROWS = 12  # in a typical entity; a shorter one cannot drift far from its first row


@dataclass
class EntityLevel:
    column: int
    ratios: list[float]  # the range of the column over its level, where it is stepped as that

    def mean_column(self, columns: Sequence[Column]) -> Column:
        return Column(None, "number", "float64", 0.0, columns[self.column].low, columns[self.column].high)

    def stepped_column(self, column: Column) -> Column:
        return replace(column, low=self.ratios[0], high=self.ratios[1], decimals=None) if self.ratios else column


def split_levels(values: list[Floats], numeric: Sequence[int], lengths: np.ndarray) -> list[EntityLevel]:
    """Appends the levels to `values`, and divides by them the columns that scale with theirs."""
    if len(lengths) < MANY_ENTITIES or np.median(lengths) < _FEWEST_ROWS:
        return []
    found = []
    for j in numeric:
        x, unit = values[j], safe_unit(values[j])
        means = np.add.reduceat(x, np.cumsum(lengths) - lengths) / lengths
        between = np.var(np.repeat(means, lengths) / unit) / (np.var(x / unit) or 1)
        if between < _OWN_LEVEL or _wanders(x / unit, means / unit, lengths):
            continue
        level = EntityLevel(j, [])
        if between >= _OWN_SCALE and is_multiplicative(x) and not is_lumpy(x):
            values[j] = x / np.repeat(means, lengths)
            level.ratios = [float(values[j].min()), float(values[j].max())]
            means = np.clip(means, *np.sort(means)[[MIN_SUBJECTS - 1, -MIN_SUBJECTS]])
        values.append(np.repeat(means, lengths))
        found.append(level)
    return found


def _wanders(x: Floats, means: Floats, lengths: np.ndarray) -> bool:
    """Whether nothing draws a column back to its entity's mean. Its first row then says all that a level would."""
    within = np.mean((x - np.repeat(means, lengths)) ** 2)
    step_variance = np.mean(np.diff(x)[same_piece(lengths)] ** 2)
    # Over n steps, a random walk's variance about its own mean is n / 6 times that of a step.
    return bool(within > _WANDERING * step_variance * np.average(lengths, weights=lengths) / 6)
