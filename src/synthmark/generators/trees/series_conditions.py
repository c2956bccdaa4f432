"""`given=` for a series: which entities to draw, and the paths that columns must follow."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from synthmark.generators.requests import conditions
from synthmark.generators.requests.planning import plan_period, plan_runs
from synthmark.generators.trees.series import SeriesModel
from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.schema import Run, Schema

_CANDIDATES = 20_000  # entities that are drawn, to pick those that suit


def plan_given(
    model: SeriesModel,
    n: int | None,
    entities: int | None,
    given: Mapping[Hashable, Any],
    period: Any,
    rng: np.random.Generator,
) -> tuple[list[Run], Floats, dict[int, Floats]]:
    """The runs, their constants, and by modelled column a value for each of their rows.

    A counting key picks the entities to take after, and constants are drawn to fit. Another column is held at one
    value, or follows a path.
    """
    schema = model.schema
    paths = {name: wanted for name, wanted in given.items() if _is_path(wanted)}
    rest = {name: wanted for name, wanted in given.items() if name not in paths}
    among = _take_counting_key(schema, rest)
    bounds = conditions.bounds_of(schema, rest)
    fixed = {model.constant_position(j): bounds.pop(j) for j in model.constant if j in bounds}
    for j, limits in bounds.items():
        if limits.low != limits.high:
            raise ValueError(
                f"given can hold {schema.modelled[j].name!r} at one value or to a path, but not within a range or "
                "missing: it changes along the series"
            )
    encoded = dict(_encode_path(model, name, path) for name, path in paths.items())

    candidates = np.resize(among, max(_CANDIDATES, len(among)) if fixed and len(among) else len(among))
    constants = model.draw_constants(candidates.tolist(), rng) if len(among) else np.empty((0, 0))
    suits = conditions.within(constants, fixed) if len(among) else np.zeros(0, bool)
    if not suits.any():
        raise ValueError(f"given {conditions.describe(rest)} is impossible: no entity is like that")
    # Candidates that suit stand in for real runs, so lengths follow the condition too.
    candidates = candidates[suits]
    by_entity = period is not None or (bool(paths) and n is None)
    if by_entity and schema.entity and entities is None:
        entities = len(np.unique(candidates))
    picks = plan_runs(schema, schema.lengths[candidates], n, entities, rng)
    runs = [replace(pick, template=int(candidates[pick.template])) for pick in picks]
    if period is not None:
        runs = plan_period(schema, [run.template for run in runs], n, period, rng)
    elif by_entity:
        runs = _along_path(schema, runs, next(iter(paths.values())))
    if fixed:
        constants = constants[suits][[pick.template for pick in picks]]
    else:
        constants = model.draw_constants([run.template for run in runs], rng)
    held = {j: np.full(sum(run.length for run in runs), limits.low) for j, limits in bounds.items()}
    return runs, constants, held | {j: _for_runs(x, runs, schema.modelled[j]) for j, x in encoded.items()}


def _is_path(wanted: Any) -> bool:
    """A list of two is a range."""
    return isinstance(wanted, np.ndarray | pd.Series | pd.Index) or (
        isinstance(wanted, list | tuple) and len(wanted) > 2
    )


def _take_counting_key(schema: Schema, given: dict[Hashable, Any]) -> np.ndarray:
    """The real runs that the key allows. Its condition leaves `given`."""
    among = np.arange(len(schema.lengths))
    for name in list(given):
        if schema.counter is not None and schema.column(name, "given").name == schema.entity[-1]:
            counter = Column(name, "number", "int64", 0, schema.counter.min(), schema.counter.max(), 0)
            among = among[conditions.to_bounds(counter, given.pop(name)).holds(schema.counter)]
    return among


def _encode_path(model: SeriesModel, name: Hashable, path: Any) -> tuple[int, Floats]:
    """A path may leave the real range, as a hotter summer does."""
    schema = model.schema
    column = schema.column(name, "given")
    j = schema.modelled_positions.get(column.name)
    if j is None or j in model.constant or column.name in schema.counter_names:
        raise ValueError(f"given cannot give {column.name!r} a path: it is no measure or label that changes freely")
    try:
        x = column.encode(pd.Series(path))
    except (TypeError, ValueError):
        raise ValueError(f"the path given for {column.name!r} must be one row of {column.role}s") from None
    if not len(x) or not np.isfinite(x).all():
        raise ValueError(f"the path given for {column.name!r} is empty, or has gaps; fill them first")
    if column.role == "category" and x.max() >= len(column.categories):
        raise ValueError(f"the path given for {column.name!r} has a label that the model does not know")
    return j, x


def _along_path(schema: Schema, runs: list[Run], path: Any) -> list[Run]:
    """Each run is as long as the path, and starts at its first date if it has dates."""
    column, start = schema.time_column, None
    is_dated = isinstance(path, pd.Series) and isinstance(path.index, pd.DatetimeIndex)
    if is_dated and column is not None and column.role == "time":
        start = float(column.encode(pd.Series(path.index[:1]))[0])
    return [replace(run, length=len(path), start=start) for run in runs]


def _for_runs(path: Floats, runs: list[Run], column: Column) -> Floats:
    """One path serves each entity in turn."""
    rows = sum(run.length for run in runs)
    if len(path) != rows and any(run.length != len(path) for run in runs):
        raise ValueError(f"the path given for {column.name!r} has {len(path):,} values, and the sample {rows:,} rows")
    return np.resize(path, rows)
