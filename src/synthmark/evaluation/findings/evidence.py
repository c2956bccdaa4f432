"""What every check of quality is given, and the words that findings share."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.scoring import Score, Scorer
from synthmark.metrics.estimates import Mean, block_mean, standard_errors

# No check judges fewer rows than this.
MIN_ROWS = 30
# A series covers the real dates if this share of the shorter one lies within the other.
_SAME_DATES = 0.9
# Real series drift, so a stretch from other dates is this many times further off than blocks within one suggest.
OTHER_DATES_ALLOWANCE = 2.0
_NAMES_LISTED = 4


class Finding(NamedTuple):
    code: str
    text: str


def listed(names: Iterable[object]) -> str:
    texts = [str(name) for name in names]
    more = f" and {len(texts) - _NAMES_LISTED} more" if len(texts) > _NAMES_LISTED else ""
    return ", ".join(texts[:_NAMES_LISTED]) + more


def where_known(flags: np.ndarray, x: np.ndarray) -> np.ndarray:
    """1 or 0 for each row, or NaN where `x` is missing."""
    return np.where(np.isnan(x), np.nan, flags)


@dataclass
class Evidence:
    """Both sides as features and as frames, and the scores that are already known."""

    scorer: Scorer
    synthetic: FeatureMatrix
    scores: dict[str, Score]
    frames: tuple[pd.DataFrame, pd.DataFrame]

    def __post_init__(self) -> None:
        self.featurizer, self.real = self.scorer.featurizer, self.scorer.real
        self.sides = (self.real, self.synthetic)
        self.has_enough_rows = min(map(len, self.sides)) >= MIN_ROWS

    def name(self, feature: int) -> str:
        return repr(self.featurizer.features[feature].name)

    def names(self, features: Iterable[int]) -> str:
        return listed(map(self.name, features))

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        """For each side, the block of each row."""
        return [self.featurizer.blocks(side) for side in self.sides]

    @cached_property
    def on_other_dates(self) -> bool:
        """Whether the synthetic data is one long series that stands for another time than the real one."""
        real, synthetic = self.real.stamps, self.synthetic.stamps
        if not self.featurizer.is_long_series or real is None or synthetic is None:
            return False
        overlap = min(real.max(), synthetic.max()) - max(real.min(), synthetic.min())
        return bool(overlap < _SAME_DATES * min(np.ptp(real), np.ptp(synthetic)))

    @property
    def allowance(self) -> float:
        return OTHER_DATES_ALLOWANCE if self.on_other_dates else 1.0

    def chance(self, comparisons: int) -> float:
        """The standard errors that a difference must pass, where a check makes so many comparisons of each feature."""
        return self.allowance * standard_errors(comparisons * len(self.featurizer.features))

    def means(self, values: Iterable[np.ndarray]) -> list[Mean]:
        """Of a quantity that is given for each row of each side."""
        return [block_mean(x, blocks) for x, blocks in zip(values, self.blocks, strict=True)]

    def shares_differ(self, real: Mean, synthetic: Mean, tolerance: float, comparisons: int = 1) -> bool:
        """Whether two shares of rows are further apart than `tolerance` and chance."""
        if not real.rows or not synthetic.rows:
            return False
        pooled = np.average([real.value, synthetic.value], weights=[real.rows, synthetic.rows])
        # Rows that come in spells, or from one subject, count as fewer. This is Kish's design effect.
        if_independent = real.value * (1 - real.value) / real.rows
        design_effect = max(real.error**2 / if_independent, 1) if if_independent > 0 else 1
        variance = max(pooled * (1 - pooled), real.value * (1 - real.value))
        error = np.sqrt(design_effect * variance * (1 / real.rows + 1 / synthetic.rows))
        return bool(abs(real.value - synthetic.value) > tolerance + self.chance(comparisons) * error)

    def sizes_differ(self, real: Mean, synthetic: Mean, factor: float, comparisons: int = 1) -> bool:
        """Whether two positive means are further apart than `factor` and chance, either way."""
        if min(real.rows, synthetic.rows) < MIN_ROWS or not real.value > 0:
            return False
        most = factor * (1 + self.chance(comparisons) * real.error_of_difference(synthetic) / real.value)
        return bool(np.isfinite(most) and not real.value / most <= synthetic.value <= real.value * most)
