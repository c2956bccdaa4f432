"""The one place where a generator is fitted, sampled and timed."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from synthmark.execution.environment import machine
from synthmark.execution.worker import peak_megabytes
from synthmark.generators.base import Generator
from synthmark.generators.requests.quotas import QuotaReport

_warmed: set[type] = set()


class Trial(NamedTuple):
    samples: list[Any]
    fit_seconds: float
    sample_seconds: list[float]
    peak_mb: float
    stored_per_point: float | None
    quota_report: QuotaReport | None  # of the last sample
    history: dict[str, list[float]]
    machine: dict[str, Any]


def run_trial(
    make: Callable[..., Any],
    data: Any,
    layout: dict[str, Any],
    seed: int,
    requests: Sequence[Mapping[str, Any]] = ({},),
) -> Trial:
    """Fits `make(random_state=seed)` with the keywords in `layout`, and draws a sample for each request.

    A request holds the keywords of `sample`, or with a `length` those of `sample_windows`.
    """
    model = make(random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "time_limit|.* fall short")  # the caller sees both in the trial
        if (
            isinstance(model, Generator) and type(model) not in _warmed
        ):  # libraries load on first use, which is no part of a method's cost
            _warm_up(model, layout.get("kind", "auto"))
        moments = [time.perf_counter()]
        model.fit(data, **layout)
        moments.append(time.perf_counter())
        samples = []
        for request in requests:
            samples.append((model.sample_windows if "length" in request else model.sample)(**request))
            moments.append(time.perf_counter())
    fit_seconds, *sample_seconds = np.diff(moments).tolist()
    return Trial(
        samples,
        fit_seconds,
        sample_seconds,
        peak_megabytes(),
        getattr(model, "stored_per_point", None),
        getattr(model, "quota_report_", None),
        getattr(model, "history_", {}),
        machine(),
    )


def _warm_up(model: Generator, kind: str) -> None:
    """With the method's own defaults, since the user's options may name columns or files."""
    device: dict[str, Any] = {"device": model.device} if "device" in model.option_names() else {}
    type(model)(random_state=0, time_limit=0, **device).fit(np.random.default_rng(0).normal(size=(40, 2)), kind).sample(
        2
    )
    _warmed.add(type(model))
