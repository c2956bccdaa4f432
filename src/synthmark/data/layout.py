"""Whether data is a table or a series, and which columns give its time and its entities."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from synthmark.data.columns import Column
from synthmark.kernels.checks import Floats

Names: TypeAlias = Hashable | Sequence[Hashable] | None

_TIME_NAME = re.compile(
    r"(?i)(^|[\W_])(time|timestamp|datetime|date|epoch|elapsed)($|[\W_])|^(t|ts|step|year|seconds?)$"
)


@dataclass
class Layout:
    kind: Literal["table", "series"]
    time: Hashable | None
    entity: list[Hashable]
    reason: str = field(default="", compare=False)  # why it was chosen, in words

    def __str__(self) -> str:
        if self.kind == "table":
            return "a table of independent rows"
        order = "in row order" if self.time is None else f"ordered by {self.time!r}"
        return f"a series {order}" + (f", with entities in {', '.join(map(repr, self.entity))}" if self.entity else "")


def find_column(frame: pd.DataFrame, name: Hashable, option: str) -> Hashable:
    """The column that the user means: letter case and outer spaces may differ."""
    if name in frame.columns:
        return name
    alike = [column for column in frame.columns if str(column).strip().casefold() == str(name).strip().casefold()]
    if len(alike) != 1:
        raise ValueError(f"{option}={name!r} is not a column; the columns are {', '.join(map(str, frame.columns))}")
    return alike[0]


def find_columns(frame: pd.DataFrame, names: Names, option: str) -> list[Hashable]:
    listed = [] if names is None else names if isinstance(names, list | tuple) else [names]
    return [find_column(frame, name, option) for name in listed]


def entity_codes(frame: pd.DataFrame, entity: Sequence[Hashable]) -> np.ndarray:
    """Each row's entity, numbered in order of appearance."""
    if not entity:
        return np.zeros(len(frame), np.intp)
    return frame.groupby(list(entity), sort=False, dropna=False, observed=True).ngroup().to_numpy()


def detect(frame: pd.DataFrame, columns: list[Column], kind: str, time: Hashable | None, entity: Names) -> Layout:
    if kind not in ("auto", "table", "series"):
        raise ValueError(f"kind must be 'auto', 'table' or 'series'; got {kind!r}")
    keys = find_columns(frame, None if entity is False else entity, "entity")
    if time is False and kind != "table":
        return Layout("series", None, keys)
    if kind == "table":
        if (time is not None and time is not False) or keys:
            raise ValueError("time and entity describe a series, so they do not go with kind='table'")
        return Layout("table", None, [])

    is_series = kind == "series" or time is not None or bool(keys)
    if time is None:
        clocks = [c for c in columns if c.role == "time" and c.varies]
        clocks += [c for c in columns if c.role == "number" and c.varies and _TIME_NAME.search(str(c.name))]
    else:
        time = find_column(frame, time, "time")
        clocks = [c for c in columns if c.name == time]
        if clocks[0].role not in ("time", "number") or clocks[0].missing == 1 or time in keys:
            raise ValueError(f"time={time!r} must be a column of dates or numbers, and not the entity")

    for clock in (c for c in clocks if c.name not in keys):
        stamps = pd.Series(clock.encode(frame[clock.name])).ffill().bfill().to_numpy()
        found = keys if keys or entity is False else _find_entity(frame, columns, stamps, clock.name)
        codes = entity_codes(frame, found)
        steps = _steps(stamps, codes)
        if time is None and clock.is_duration and (steps < 0).any() and (steps > 0).any():
            continue  # a time of day that passes midnight
        if time is not None or (
            _is_sorted(steps) and (is_series or _is_even(steps) or _follows_last_row(frame, columns, codes, clocks))
        ):
            return Layout("series", clock.name, found)
    if is_series or _follows_last_row(frame, columns, entity_codes(frame, keys), clocks):
        return Layout("series", None, keys)
    return Layout("table", None, [])


def _steps(stamps: Floats, codes: np.ndarray) -> Floats:
    order = np.argsort(codes, kind="stable")
    return np.diff(stamps[order])[np.diff(codes[order]) == 0]


def _is_sorted(steps: Floats) -> bool:
    """Oldest or newest first. Clock changes and late messages may put a few rows out of place."""
    forward, backward = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(forward + backward > 0 and min(forward, backward) <= 0.01 * (forward + backward))


def _is_even(steps: Floats) -> bool:
    typical = np.median(steps)
    return bool(typical != 0 and np.mean(np.abs(steps - typical) <= 0.12 * abs(typical)) >= 0.7)


def _follows_last_row(frame: pd.DataFrame, columns: list[Column], codes: np.ndarray, clocks: list[Column]) -> bool:
    if len(frame) < 9:
        return False
    rows = np.argsort(codes, kind="stable")[:100_000]
    within = np.diff(codes[rows]) == 0
    # A table sorted in groups also follows its last row somewhat, but its labels keep jumping, as a log's do not.
    labels = [frame[c.name].iloc[rows] for c in columns if c.role == "category"]
    bar = 0.85 if any(np.mean(np.diff(pd.factorize(label)[0]) != 0) > 0.4 for label in labels) else 0.5
    votes = []
    for column in columns:
        if column.role == "number" and column.low < column.high and column not in clocks:
            x = column.encode(frame[column.name].iloc[rows]) / max(-column.low, column.high)
            both = within & ~np.isnan(x[1:] + x[:-1])
            if both.sum() >= 8 and x[1:][both].std() * x[:-1][both].std() > 0:
                votes.append(np.corrcoef(x[1:][both], x[:-1][both])[0, 1] > max(bar, 3 / np.sqrt(both.sum())))
    return bool(votes) and sum(votes) > len(votes) / 2


def _find_entity(frame: pd.DataFrame, columns: list[Column], stamps: Floats, time: Hashable) -> list[Hashable]:
    """The columns that change where time restarts, or that tell apart rows with one timestamp."""
    steps = np.diff(stamps)
    restarts = steps < 0 if np.sum(steps > 0) >= np.sum(steps < 0) else steps > 0
    labels = [c for c in columns if c.name != time and c.role != "time"]
    if restarts.any() and restarts.mean() <= 1 / 3:
        changes = {
            c.name: np.diff(pd.factorize(frame[c.name])[0]) != 0
            for c in labels
            if c.role != "number" or c.decimals == 0
        }
        # A key changes nowhere but at restarts, or at least nowhere that time runs on as usual.
        boundary = restarts | (np.abs(steps) > 10 * np.median(np.abs(steps))) | (steps == 0)
        fitting = [
            name for name, changed in changes.items() if (changed & restarts).any() and not (changed & ~boundary).any()
        ]
        keys: list[Hashable] = []
        runs = np.count_nonzero(restarts) + 1
        for name in sorted(fitting, key=lambda name: -frame[name].nunique()):
            codes = entity_codes(frame, [*keys, name])
            if not keys or codes.max() > entity_codes(frame, keys).max():
                keys.append(name)
            if codes.max() + 1 >= runs and _is_sorted(_steps(stamps, codes)):
                return [c.name for c in columns if c.name in keys]
    if np.mean(steps == 0) >= 0.4:
        for column in labels:
            if column.role != "number" or re.search(r"(?i)id$|sensor|device|station|unit", str(column.name)):
                codes = entity_codes(frame, [column.name])
                within = _steps(stamps, codes)
                # Hours written as text also part the rows of a day, but they name no entity.
                is_clock = re.match(r"\d\d?[:.]\d\d", str(frame[column.name].iloc[0])) is not None
                if len(within) >= 0.75 * len(stamps) and within.all() and _is_even(within) and not is_clock:
                    return [column.name]
    return []
