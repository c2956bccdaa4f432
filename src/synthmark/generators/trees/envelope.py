"""Where real entities go at each stage of their course.

One wrong step can derail a curve for good, and this sees it.
"""

from dataclasses import dataclass

import numpy as np

from synthmark.kernels.checks import Floats

_MOST_STAGES = 64


@dataclass
class Envelope:
    lows: Floats  # (stages, columns)
    highs: Floats

    @classmethod
    def fit(cls, runs: list[Floats]) -> "Envelope":
        stages = int(np.clip(np.median([len(run) for run in runs]) // 3, 1, _MOST_STAGES))
        stage, values = np.concatenate([_stages(len(run), len(run), stages) for run in runs]), np.concatenate(runs)
        lows, highs = (
            np.array([extreme(values[stage == s], axis=0) for s in range(stages)]) for extreme in (np.min, np.max)
        )
        # Room for what a few real entities have not shown.
        margin = (0.1 + 3 / len(runs)) * (highs - lows) + 0.02 * np.ptp(values, axis=0)
        return cls(lows - margin, highs + margin)

    def violations(self, values: Floats, whole: int) -> int:
        """How many values lie outside, in the first rows of an entity of `whole` rows."""
        stage = _stages(len(values), max(whole, len(values)), len(self.lows))
        return int(np.sum((values < self.lows[stage]) | (values > self.highs[stage])))


def _stages(n: int, whole: int, stages: int) -> np.ndarray:
    return np.arange(n) * stages // whole
