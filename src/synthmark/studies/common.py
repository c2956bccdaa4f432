"""What the studies share: fitting through the harness, and saying what was left out."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any

from synthmark.generators.registry import find_method
from synthmark.harness.tasks import Task, run
from synthmark.nn.availability import INSTALL_HINT, has_torch


def available(names: Iterable[str]) -> tuple[list[str], list[str]]:
    """The methods that can run here, and a line for the verdict if some cannot."""
    lacking = [name for name in names if find_method(name).needs_torch and not has_torch()]
    lines = [f"Left out: {', '.join(lacking)}. A network {INSTALL_HINT}."] if lacking else []
    return [name for name in names if name not in lacking], lines


def results_of(tasks: Sequence[Task], verdict: list[str], executor: Executor | None = None) -> dict[str, Any]:
    """Each task's value by its label. One that fails is named in the verdict instead."""
    outcomes = dict(zip((task.label for task in tasks), run(tasks, executor), strict=True))
    failures = [f"{label} failed: {o.error}" for label, o in outcomes.items() if o.error is not None]
    if tasks and len(failures) == len(tasks):
        raise RuntimeError(failures[0])
    verdict += failures
    return {label: outcome.value for label, outcome in outcomes.items() if outcome.error is None}


def extent(full: bool, reduction: str) -> str:
    return "This is the full run." if full else f"This is a reduced run: {reduction}. --full lifts that."
