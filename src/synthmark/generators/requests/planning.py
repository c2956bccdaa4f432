"""Which runs a sample is made of: how long each is, and which real run it takes after."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from synthmark.generators.requests.arrivals import period_days
from synthmark.io.limits import MAX_CELLS, SAMPLE_BYTES
from synthmark.kernels import checks
from synthmark.runtime.memory import require_memory
from synthmark.schema.clock import DAY, wall_seconds
from synthmark.schema.schema import Run, Schema


def plan_runs(
    schema: Schema,
    lengths: np.ndarray,
    n: int | None,
    entities: int | None,
    rng: np.random.Generator,
) -> list[Run]:
    """Runs of n rows in all, or so many whole entities, each after one of those whose `lengths` are given."""
    runs = _sized_runs(schema, lengths, n, entities, rng)
    return with_clocks(runs, rng) if schema.clock and schema.clock.spacing else runs


def plan_period(
    schema: Schema, templates: Sequence[int], n: int | None, period: Any, rng: np.random.Generator
) -> list[Run]:
    """A run after each template, with the rows that its clock has in the period."""
    clock, column = schema.clock, schema.time_column
    if clock is None or column is None or column.role != "time" or column.is_duration:
        raise ValueError("period needs a series whose clock is a column of dates")
    if n is not None:
        raise ValueError("a series' period settles its rows, so give one or the other")
    if schema.entities_are_subjects and np.ptp(clock.starts) > np.median(schema.lengths * clock.steps) / 2:
        raise ValueError("period needs entities on one clock, and these start at times of their own")
    days = period_days(period)
    first, end = days[0] * DAY, (days[-1] + 1) * DAY
    runs = []
    for run in with_clocks([Run(template, 0) for template in templates], rng):
        # Uneven gaps may be shorter than the usual step, so more rows are tried until the period is passed.
        run = replace(run, start=clock.first_tick(column, run.template, first))
        tried = clock.rows_per_stamp * (int((end - first) / clock.steps[run.template]) + 2)
        while True:
            require_room(schema, tried * len(templates))
            is_within = wall_seconds(column, schema.stamps([replace(run, length=tried)])) < end
            if not is_within[-1]:
                break
            tried *= 2
        runs.append(replace(run, length=int(is_within.sum())))
    if not all(run.length for run in runs):
        raise ValueError(f"the series' clock has no tick in period {period!r}")
    return runs


def with_clocks(runs: list[Run], rng: np.random.Generator) -> list[Run]:
    """Gives the runs new gaps. The first runs after each real one share a seed, and so do the second ones."""
    seed, uses, seeded = int(rng.integers(2**62)), Counter[int](), []
    for run in runs:
        seeded.append(replace(run, seed=seed + uses[run.template]))
        uses[run.template] += 1
    return seeded


def _sized_runs(
    schema: Schema, lengths: np.ndarray, n: int | None, entities: int | None, rng: np.random.Generator
) -> list[Run]:
    require_request(schema, n, entities)
    if entities is not None:
        require_room(schema, entities * lengths.mean())
        return [Run(t, int(lengths[t])) for t in pick_templates(np.ones(len(lengths), int), entities, rng)]
    n = int(schema.lengths.sum()) if n is None else int(n)
    require_room(schema, n)
    if len(schema.lengths) == 1 or n == 0:
        return [Run(0, n)]
    order = list(range(len(lengths))) if n == lengths.sum() else pick_templates(lengths, n, rng)
    whole = [Run(t, int(lengths[t])) for t in order[:-1]]
    return [*whole, Run(order[-1], n - sum(run.length for run in whole))]


def require_request(schema: Schema, n: int | None, entities: int | None) -> None:
    """Refuses a size that this data cannot have."""
    if n is not None:
        checks.whole(n, "n")
    if entities is None:
        return
    if n is not None:
        raise ValueError("give n or entities, not both")
    if not schema.entity:
        raise ValueError("the data has no entities; name their column with entity= (--entity) when fitting")
    checks.whole(entities, "entities", 1)


def require_room(schema: Schema, rows: float) -> None:
    """Refuses a sample that passes the limit on cells."""
    if rows * len(schema.columns) > MAX_CELLS:
        raise ValueError(
            f"{rows:,.0f} rows pass the limit of {MAX_CELLS:,} cells in one sample; draw several smaller ones"
        )
    require_memory(
        SAMPLE_BYTES * rows * len(schema.columns), f"a sample of {rows:,.0f} rows", "draw several smaller ones"
    )


def pick_templates(sizes: np.ndarray, total: int, rng: np.random.Generator) -> list[int]:
    """Real runs in random order, each once before any twice, until their sizes reach the total."""
    rounds = np.tile(np.arange(len(sizes)), (-(-total // int(sizes.sum())), 1))
    order = rng.permuted(rounds, axis=1).ravel()
    return order[: np.searchsorted(np.cumsum(sizes[order]), total) + 1].tolist()
