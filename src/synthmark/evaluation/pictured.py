"""The sides that a report draws, and the rules by which it may draw them.

A report is passed on like the output. So every side is cut to the range that enough real subjects reach, values are
rounded to what a plot can show, and subjects' curves are drawn as means of several.
"""

from functools import cached_property
from typing import Any

import numpy as np

from synthmark.evaluation.features import FeatureMatrix, Featurizer
from synthmark.kernels.checks import Floats
from synthmark.metrics.columns import present
from synthmark.schema.disclosure.shared_values import common_ends
from synthmark.schema.keys.subjects import Subjects

LEVELS_IN_A_PLOT = 200  # about as many as a panel has pixels

Record = dict[str, Any]


class Sides:
    """The real data, named "real", and then the others. Columns are cut one at a time, so no side is copied whole."""

    def __init__(self, featurizer: Featurizer, others: dict[str, FeatureMatrix]) -> None:
        self.featurizer, self.schema = featurizer, featurizer.schema
        self.views = {"real": featurizer.real, **others}

    @cached_property
    def ends(self) -> Floats:
        """For each feature, the lowest and the highest value that may be shown."""
        real = self.featurizer.real
        pairs = zip(real.values.T, self.featurizer.categorical, strict=True)
        ends = [(-np.inf, np.inf) if is_category else self.range_of(x, real.subjects) for x, is_category in pairs]
        return np.array(ends).reshape(-1, 2)

    def range_of(self, x: Floats, subjects: np.ndarray) -> tuple[float, float]:
        """With too few subjects for a range, nothing is shown but zero."""
        return common_ends(x, Subjects(len(x), [subjects]), self.schema.min_subjects) or (0.0, 0.0)

    def column(self, feature: int) -> dict[str, Floats]:
        """By side, the feature's values within the range that may be shown."""
        return {name: np.clip(view.values[:, feature], *self.ends[feature]) for name, view in self.views.items()}

    def base(self, feature: int) -> int:
        """What must be added to the feature's values, where they are integers too long for a float."""
        own = self.featurizer.features[feature]
        return own.column.base if own.is_plain and own.column.name not in self.schema.counter_names else 0

    def heading(self, feature: int) -> Record:
        """What a panel needs to label the feature's axis. The base is text, which JSON cannot round."""
        base = self.base(feature)
        return {"name": self.featurizer.features[feature].name} | ({"base": f"{base:+}"} if base else {})


def plain(values: Any) -> list[Any]:
    """Nested lists for JSON, with None for NaN."""
    array = np.asarray(values, float)
    return np.where(np.isfinite(array), array, None).tolist()  # type: ignore[call-overload]


def plot_step(real: Floats) -> float:
    """A step that is small beside the real range, and that is no grid of the data's own."""
    known = present(real)
    return float(np.ptp(known)) / LEVELS_IN_A_PLOT if len(known) else 0.0


def coarse(x: Floats, step: float) -> list[Any]:
    """Each value as the middle of its step."""
    return plain((np.floor(x / step) + 0.5) * step if step else x)
