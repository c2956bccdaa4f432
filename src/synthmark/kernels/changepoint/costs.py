"""The costs of a segment. Each is made for one signal without gaps, and gives the searches what they need."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from synthmark.kernels._ext import changepoints as compiled
from synthmark.kernels.checks import Floats
from synthmark.kernels.pairwise.scores import median_rule
from synthmark.kernels.scaling import in_units, safe_unit

NAMES = ("l2", "normal", "linear", "poisson", "rbf")
VARIANCE_FLOOR = 1e-6  # ruptures adds this, so that a constant stretch has a finite cost
_LARGEST_COUNT = 1e100
_SMALLEST_FLOOR, _LARGEST_PENALTY = 1e-200, 1e200  # after scaling; beyond these nothing changes, and sums stay finite


@dataclass
class MomentCost:
    """A cost that follows from a segment's count, means and sums of products."""

    name: str
    values: Floats  # (n, d); for "linear", time is the last column
    unit: float = 1.0  # the costs of `values` are the signal's, over the square of this
    floor: float = VARIANCE_FLOOR

    def in_own_units(self, amount: float) -> float:
        return min(amount / self.unit / self.unit, _LARGEST_PENALTY)

    def partition(self, penalty: float, min_size: int) -> list[int]:
        """The ends of the segments whose costs, with a penalty for each, have the least sum."""
        return compiled.partition(self.values, compiled.KINDS[self.name], self.floor, penalty, min_size)

    def from_ends(self, start: int, end: int) -> tuple[Floats, Floats]:
        """The costs of a segment's first 1, 2, ... points, and of its last."""
        return compiled.costs_from_ends(self.values[start:end], compiled.KINDS[self.name], self.floor)


@dataclass
class KernelCost:
    """The scatter around the mean in the feature space of exp(-gamma |x - y|²). No Gram matrix is held."""

    values: Floats
    gamma: float

    def in_own_units(self, amount: float) -> float:
        return min(amount, _LARGEST_PENALTY)

    def partition(self, penalty: float, min_size: int) -> list[int]:
        return compiled.kernel_partition(np.ascontiguousarray(self.values.T), self.gamma, penalty, min_size)

    def from_ends(self, start: int, end: int) -> tuple[Floats, Floats]:
        return compiled.kernel_costs_from_ends(np.ascontiguousarray(self.values[start:end].T), self.gamma)


Cost: TypeAlias = MomentCost | KernelCost


def check_name(name: str) -> None:
    if not isinstance(name, str) or name not in NAMES:
        raise ValueError(f"cost must be one of {', '.join(map(repr, NAMES))}; got {name!r}")


def make_cost(name: str, values: Floats, times: np.ndarray | None) -> Cost:
    """`times` are the rows' positions among the gaps, or None if there are none."""
    low, high = float(values.min()), float(values.max())
    if name == "poisson":
        if low < 0 or high > _LARGEST_COUNT:
            raise ValueError(
                f'cost="poisson" needs counts from 0 to {_LARGEST_COUNT:g}; x runs from {low:g} to {high:g}'
            )
        return MomentCost(name, values)
    unit = float(safe_unit(np.array([low, high])))
    if name == "normal":
        if values.shape[1] > compiled.MOST_NORMAL_COLUMNS:
            raise ValueError(f'cost="normal" takes {compiled.MOST_NORMAL_COLUMNS} columns; x has {values.shape[1]}')
        unit = max(unit, 1.0)  # tiny values are lost beside the floor in any case
        return MomentCost(name, in_units(values, unit), floor=max(VARIANCE_FLOOR / unit / unit, _SMALLEST_FLOOR))
    values = in_units(values, unit)
    if name == "rbf":
        return KernelCost(values, 2 * median_rule(values, values[:0]))  # 1 / median², as in ruptures
    if name == "linear":
        values = np.column_stack([values, np.arange(len(values)) if times is None else times])
    return MomentCost(name, values, unit)
