"""Random slices of sensor data, and the task that scores a method on one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from synthmark import metrics
from synthmark.evaluation.trials import run_trial
from synthmark.generators.base import Generator
from synthmark.kernels.checks import Floats
from synthmark.studies.pvsgen.data import Sensor

SLICE_LENGTHS = (250, 500, 1000)
SHORTEST = 25  # where the paper's Figure 10 begins
_TRIES = 200  # at finding a stretch that varies
_STRAIGHT = 1e-6  # steps that differ by less than this share of the range make a straight line


class Slice(NamedTuple):
    kind: str
    x: Floats


def draw_slice(sensor: Sensor, length: int, rng: np.random.Generator) -> Slice:
    """A random stretch that varies, within one recording. It is shorter where no recording is long enough."""
    length = min(length, max(map(len, sensor.runs)))
    runs = [run for run in sensor.runs if len(run) >= length]
    for _ in range(_TRIES if length >= SHORTEST else 0):
        run = runs[rng.integers(len(runs))]
        start = rng.integers(len(run) - length + 1)
        x = run[start : start + length]
        if np.ptp(np.diff(x)) > _STRAIGHT * np.ptp(x):
            return Slice(sensor.kind, x.copy())
    raise ValueError(f"{sensor.kind} in {sensor.source} has no stretch of {max(length, SHORTEST)} points that varies")


def draw_slices(kinds: Sequence[Sensor], count: int, rng: np.random.Generator) -> list[Slice]:
    """Kinds in turn, then lengths in turn, so that any first part is balanced."""
    slices = []
    for i in range(count):
        turn, kind = divmod(i, len(kinds))
        slices.append(draw_slice(kinds[kind], SLICE_LENGTHS[turn % len(SLICE_LENGTHS)], rng))
    return slices


def score_slice(make: Callable[..., Generator], x: Floats, seed: int, draws: int = 16) -> dict[str, Any]:
    """Fits one series, and scores fresh draws as the PVS-GEN study does. Also returns the first draw."""
    trial = run_trial(make, x, {"kind": "series", "min_subjects": 1}, seed, [{}] * draws)
    paths = np.array(trial.samples)
    return {
        "por": float(np.mean(metrics.por(x, paths))),
        "por_centred": float(np.mean(metrics.por(x, paths, center=True))),
        "variety": metrics.variety(x, paths),
        "roughness": float(np.mean([metrics.roughness(x, path) for path in paths])),
        "band_error": float(np.mean([metrics.band_error(x, path) for path in paths])),
        "stored": trial.stored_per_point,
        "seconds": trial.fit_seconds + float(np.mean(trial.sample_seconds)),
        "draw": paths[0],
    }
