"""Links between columns that a model can build on, by position: a key's table, and timestamps that stay close."""

from dataclasses import dataclass

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column

_NEAREST_TIMES = 20  # a timestamp's start is sought among so many others, by their medians


def offset(column: Column) -> float:
    """What brings encoded times of different columns onto one axis."""
    return column.origin / 1e9 if column.role == "time" else 0.0


@dataclass
class FunctionalDependency:
    """The `key` column settles the `value` column, as a code does its label."""

    key: int
    value: int
    keys: Floats  # sorted
    values: Floats

    def value_for(self, keys: Floats) -> Floats:
        """The value of each key, or of the next known one."""
        return self.values[np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)]


def related_times(values: Floats, columns: list[Column]) -> dict[int, int]:
    """For each timestamp that stays close to an earlier one, that one: their difference is a duration."""
    times = [j for j, column in enumerate(columns) if column.role == "time" and not column.is_duration]
    before: dict[int, tuple[float, int]] = {}
    middles = {j: float(np.nanmedian(values[:, j])) + offset(columns[j]) for j in times}
    for late in times:
        nearest = sorted((j for j in times if j != late), key=lambda j: abs(middles[j] - middles[late]))
        for early in nearest[:_NEAREST_TIMES]:
            gaps = values[:, late] + (offset(columns[late]) - offset(columns[early])) - values[:, early]
            # A duration needs its start: the earlier column must be there wherever the later one is.
            if np.isnan(gaps).sum() > np.isnan(values[:, late]).sum():
                continue
            typical = float(np.nanmedian(gaps))
            is_later = typical > 0 or (typical == 0 and early < late)
            if is_later and np.nanmedian(np.abs(gaps - typical)) < 0.1 * np.nanstd(values[:, early]):
                before[late] = min(before.get(late, (np.inf, 0)), (typical, early))
    links: dict[int, int] = {}
    for late, (_, early) in before.items():
        root = early
        while root in links:
            root = links[root]
        if root != late:  # medians need not be transitive, so a cycle is possible
            links[late] = early
    return links
