"""The one place where a generator is fitted, sampled and timed."""

import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from synthmark import metrics
from synthmark.generators.base import Generator
from synthmark.harness.worker import peak_megabytes
from synthmark.kernels.checks import Floats

_warmed: set[type] = set()


class Trial(NamedTuple):
    samples: list[Any]
    fit_seconds: float
    sample_seconds: float  # for one sample
    peak_mb: float
    stored_per_point: float | None


def run_trial(make: Callable[..., Generator], data: Any, layout: dict[str, Any], seed: int, draws: int = 1) -> Trial:
    """Fits `make(random_state=seed)` with the keywords in `layout`, and draws samples of the data's size."""
    model = make(random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "time_limit")  # the caller sees it from the time
        if type(model) not in _warmed:  # libraries load on first use, which is no part of a method's cost
            toy = np.random.default_rng(0).normal(size=(40, 2))
            make(random_state=0, time_limit=0).fit(toy, kind=layout.get("kind", "auto")).sample(2)
            _warmed.add(type(model))
        started = time.perf_counter()
        model.fit(data, **layout)
    fitted = time.perf_counter()
    samples = [model.sample() for _ in range(draws)]
    sample_seconds = (time.perf_counter() - fitted) / draws
    return Trial(samples, fitted - started, sample_seconds, peak_megabytes(), getattr(model, "stored_per_point", None))


def score_slice(make: Callable[..., Generator], x: Floats, seed: int, draws: int = 16) -> dict[str, Any]:
    """Fits one series, and scores fresh draws as the PVS-GEN study does. Also returns the first draw."""
    trial = run_trial(make, x, {"kind": "series"}, seed, draws)
    paths = np.array(trial.samples)
    return {
        "por": float(np.mean(metrics.por(x, paths))),
        "por_centred": float(np.mean(metrics.por(x, paths, center=True))),
        "variety": metrics.variety(x, paths),
        "roughness": float(np.mean([metrics.roughness(x, path) for path in paths])),
        "band_error": float(np.mean([metrics.band_error(x, path) for path in paths])),
        "stored": trial.stored_per_point,
        "seconds": trial.fit_seconds + trial.sample_seconds,
        "draw": paths[0],
    }
