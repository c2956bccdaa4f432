"""Aggregates: what ties a group to its rows, such as an order's total, or shares that add up to 100.

Like recurrences, they work on finished frames.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.rules.expressions import Name, call, weighted_sum

Function = Literal["sum", "mean", "min", "max", "first", "share", "whole"]
OF_A_GROUP: tuple[Function, ...] = ("sum", "mean", "min", "max", "first")


@dataclass
class Aggregate:
    """The target is a function of the product of the `sources`, over the rows of a group.

    It is a column of the group, or else of each row: its "share" of the sum, or a part of a constant "whole".
    """

    function: Function
    sources: list[Hashable]
    target: Hashable
    key: list[Hashable]
    tolerance: float = 0.0  # of a "whole", for each row
    scale: float = 1.0  # the whole, such as 100
    in_parent: bool = False  # whether the target is in the parent table that the key refers to

    def __str__(self) -> str:
        factors = [Name(name) for name in self.sources]
        source = call("*", *factors) if len(factors) > 1 else factors[0]
        if self.function == "whole":
            return str(call("==", call("sum", source), self.scale))
        if self.function == "share":
            share = call("/", weighted_sum([(self.scale, source)]), call("sum", source))
            return str(call("==", Name(self.target), share))
        return str(call("==", Name(self.target), call(self.function, source)))

    @property
    def names(self) -> list[Hashable]:
        """The columns in the rows' own table."""
        return self.sources if self.in_parent else list(dict.fromkeys([*self.sources, self.target]))

    def by_group(self, numbers: Mapping[Hashable, Floats], groups: np.ndarray, count: int) -> Floats:
        """The function's value for each of `count` groups, or NaN where it has no rows. Other forms give the sum."""
        rows = pd.Series(np.prod([numbers[name] for name in self.sources], axis=0)).groupby(groups)
        is_sum = self.function in ("sum", "share", "whole")
        return (rows.sum(min_count=1) if is_sum else rows.agg(self.function)).reindex(range(count)).to_numpy()

    def by_row(self, numbers: Mapping[Hashable, Floats], groups: np.ndarray) -> Floats:
        """What the target should be. NaN for a row with no key."""
        values = np.append(self.by_group(numbers, groups, groups.max() + 1), np.nan)[groups]
        if self.function in OF_A_GROUP:
            return values
        return self.scale * numbers[self.sources[0]] / np.where(values == 0, np.nan, values)

    def broken(self, numbers: Mapping[Hashable, Floats], groups: np.ndarray) -> np.ndarray:
        """Marks the rows of the groups that break it."""
        if self.function != "whole":
            return np.abs(self.by_row(numbers, groups) - numbers[self.target]) > self.tolerance
        errors = np.abs(self.by_group(numbers, groups, groups.max() + 1) - self.scale)
        return np.append(errors > self.tolerance * np.bincount(groups[groups >= 0]), False)[groups]

    def solve(self, numbers: Mapping[Hashable, Floats], groups: np.ndarray, is_flag: bool, draws: Floats) -> Floats:
        """The target's new values. Of flags that make a whole, one stays set: by the uniform `draws`, among equals."""
        own = numbers[self.target]
        if self.function == "whole" and is_flag:
            is_chosen = pd.Series(own + draws).groupby(groups).rank(ascending=False) == 1
            return np.where((groups < 0) | np.isnan(own), own, is_chosen)
        values = self.by_row(numbers, groups)
        return np.where(np.isnan(values), own, values)
