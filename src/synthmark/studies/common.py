"""What the studies share: fitting as tasks, and saying what was left out."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from synthmark.evaluation.records import number
from synthmark.execution.tasks import Task, run
from synthmark.generators.registry import find_method
from synthmark.nn.availability import INSTALL_HINT, has_torch


def available(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The methods that can run here, and a line for the verdict if some cannot."""
    lacking = [name for name in names if find_method(name).needs_torch and not has_torch()]
    lines = [f"Left out: {', '.join(lacking)}. A network {INSTALL_HINT}."] if lacking else []
    return [name for name in names if name not in lacking], lines


def results_of(tasks: Mapping[Any, Task], verdict: list[str]) -> dict[Any, Any]:
    """Each task's value under its key. One that fails is named in the verdict instead."""
    outcomes = dict(zip(tasks, run(list(tasks.values())), strict=True))
    failures = [f"{tasks[key].label} failed: {o.error}" for key, o in outcomes.items() if o.error is not None]
    if tasks and len(failures) == len(tasks):
        raise RuntimeError(failures[0])
    verdict += failures
    return {key: outcome.value for key, outcome in outcomes.items() if outcome.error is None}


def mean_and_deviation(values: Sequence[float]) -> list[float | None]:
    """The mean and the standard deviation, or None where there are too few values."""
    series = pd.Series(values, dtype=float)
    return [number(series.mean()), number(series.std())]


def extent(full: bool, reduction: str) -> str:
    """The verdict's line on how much of the paper's protocol was run."""
    return "This is the full run." if full else f"This is a reduced run: {reduction}. --full lifts that."
