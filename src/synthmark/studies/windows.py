"""Tasks that fit a series method and map its windows, as the driving and battery papers do."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from synthmark import metrics
from synthmark.evaluation.trials import Trial, run_trial
from synthmark.generators.base import Generator
from synthmark.kernels.checks import Floats
from synthmark.runtime.threads import parallel_map
from synthmark.schema import splits
from synthmark.schema.inference import prepare
from synthmark.schema.schema import Run

Maker = Callable[..., Generator]
_FEWEST_WINDOWS = 10  # with fewer, the scores have nothing to test on


def real_windows(frame: pd.DataFrame, layout: dict[str, Any]) -> Floats:
    """Every window that lies within one entity, as (windows, steps, numeric columns)."""
    data = prepare(frame, **layout)
    starts = splits.window_starts(data.lengths, splits.WINDOW)
    if len(starts) < _FEWEST_WINDOWS:
        raise ValueError(f"the study needs ten windows of {splits.WINDOW} steps, and the data has {len(starts)}")
    runs = [Run(entity, length) for entity, length in enumerate(data.lengths)]
    numbers = data.schema.numbers(data.values, runs)
    return numbers[starts[:, None] + np.arange(splits.WINDOW)]


def draw_windows(make: Maker, frame: pd.DataFrame, layout: dict[str, Any], seed: int, count: int) -> Trial:
    return run_trial(make, frame, layout, seed, [{"n": count, "length": splits.WINDOW}])


def window_maps(real: Floats, synthetic: Floats, points: int, seeds: Sequence[int]) -> list[dict[str, list[Floats]]]:
    """For each seed, PCA and t-SNE maps of so many windows a side.

    As in TimeGAN's paper, a window is the mean of its features, each scaled to 0..1, at every step.
    """
    from threadpoolctl import threadpool_limits

    low, ranges = real.min(axis=(0, 1)), np.ptp(real, axis=(0, 1))
    ranges[ranges == 0] = 1

    def as_points(windows: Floats, rng: np.random.Generator) -> Floats:
        chosen = windows[splits.at_most(len(windows), points, rng)]
        return ((chosen - low) / ranges).mean(axis=2)

    def maps(seed: int) -> dict[str, list[Floats]]:
        rng = np.random.default_rng(seed)
        first, second = as_points(real, rng), as_points(synthetic, rng)
        with threadpool_limits(1, "openmp"):  # maps this small gain more from running side by side
            return {"pca": metrics.pca_map(first, second), "tsne": metrics.tsne_map(first, second, seed)}

    return parallel_map(maps, seeds)
