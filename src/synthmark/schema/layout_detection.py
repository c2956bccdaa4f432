"""Decides whether data is a table or a series, and finds a series' clock and entities.

A series needs a clock that never repeats within an entity and that ticks evenly, or values that follow the row
before them more closely than a sort could explain.
"""

import re
from collections.abc import Hashable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY, wall_seconds, weekday_of
from synthmark.schema.columns import Column
from synthmark.schema.keys.column_counts import header_words
from synthmark.schema.keys.identifiers import is_measure_word
from synthmark.schema.layout import Layout, find_column, find_columns
from synthmark.schema.row_order import OUT_OF_PLACE, ROWS_OF_A_RUN, Runs, SampledRows, is_sorted

_TIME_HEADER = re.compile(
    r"(?i)(^|[\W_])(time|timestamp|datetime|date|epoch|elapsed)($|[\W_])|^(t|ts|step|year(_?id)?|seconds?)$"
)
_VISIT_HEADER = re.compile(r"(?i)(^|[\W_])(days?|weeks?|months?|hours?|minutes?|period|wave|visit|cycle|age)($|[\W_])")
_UNIT_HEADER = re.compile(r"(?i)id$|sensor|device|station|unit|site|store|machine")
_CALENDAR_HEADER = re.compile(r"\b(month|mon|quarter|qtr|week|day|hour)\b")

_MOST_KEYS, _MOST_CLOCKS = 8, 6  # columns of each sort that are tried
_FAR_BACK = 0.05  # of the whole span; neither a clock change nor a late message goes back so far
_EVEN_SHARE, _EVEN_WITHIN = 0.7, 0.12  # so many steps lie so near the usual one; months differ by a tenth
_FEWEST_TIMES = 4  # rows that share fewer timestamps are the waves of a survey
_SMOOTHER = 0.7  # a less obvious key must make steps this much smaller


class _Option(NamedTuple):
    """One way to read the data by a clock."""

    runs: Runs
    repeats: bool  # whether a timestamp has several rows, as a date has its hours
    is_even: bool
    restarts: int  # how often time goes far back, as it does where a key is lacking


def detect(frame: pd.DataFrame, columns: list[Column], kind: str, time: Any, entity: Any) -> Layout:
    """What is given holds. `time` and `entity` are looked for where they are None, and not where they are False."""
    if kind not in ("auto", "table", "series"):
        raise ValueError(f"kind must be 'auto', 'table' or 'series'; got {kind!r}")
    keys = find_columns(frame, None if entity is False else entity, "entity")
    has_time = time is not None and time is not False
    if kind == "table":
        if has_time or keys:
            raise ValueError("time and entity describe a series, so they do not go with kind='table'")
        return Layout("table", None, [], "as declared")

    rows = SampledRows(frame, columns)
    is_declared = kind == "series" or has_time or bool(keys)
    given_keys = keys if keys or entity is False else None
    if has_time:
        clock = _declared_clock(frame, columns, time, keys)
        option = None if given_keys is not None else _best_option(rows, clock, None, any_order=True)
        return Layout("series", clock.name, option.runs.keys if option else keys, "as declared")
    for clock, needs_keys in [] if time is False else _clocks(columns, keys):
        option = _best_option(rows, clock, given_keys)
        if option is None or (needs_keys and not _restarts(option, rows.numbers(clock))):
            continue
        if option.is_even and (not option.repeats or _is_subdivided(option)):
            return Layout("series", clock.name, option.runs.keys, "its clock ticks evenly")
        if is_declared or _follows_in_time(option):
            return Layout("series", clock.name, option.runs.keys, "values follow the last row in time")

    runs = Runs(rows, given_keys if given_keys is not None else _keys_in_blocks(rows))
    if is_declared:
        return Layout("series", None, runs.keys, "as declared")
    if not runs.follow_last_row():
        return Layout("table", None, [], "it has no even clock, and values do not follow the last row")
    if runs.could_be_sorted():
        return Layout("table", None, [], "its order is explained by a sort")
    return Layout("series", None, runs.keys, "values follow the last row")


def _is_subdivided(option: _Option) -> bool:
    """Whether a part of the calendar counts through the rows of each timestamp, as months do beside a year."""
    rows = option.runs.rows
    at_one_time = Runs(rows, [*option.runs.keys, option.runs.clock])
    parts = [x for name, x in rows.ranks.items() if _CALENDAR_HEADER.search(header_words(name))]
    return any(np.mean(at_one_time.steps(x) > 0) > 1 - OUT_OF_PLACE for x in parts if len(at_one_time.steps(x)))


def _follows_in_time(option: _Option) -> bool:
    """Whether values follow the last row, and not only because they share a label or a timestamp with it."""
    runs = option.runs
    if not runs.follow_last_row():
        return False
    if option.repeats:
        at_one_time = Runs(runs.rows, [*runs.keys, runs.clock])
        has_many_times = at_one_time.count >= _FEWEST_TIMES * runs.count
        return has_many_times and at_one_time.drift(at_one_time.moving)
    # Events in one town are alike without following each other. A subject's visits need not do more.
    is_keyed = any(column.role == "identifier" for column in runs.rows.columns if column.name in runs.keys)
    return not runs.keys or is_keyed or runs.drift(runs.moving)


def _declared_clock(frame: pd.DataFrame, columns: list[Column], time: Hashable, keys: list[Hashable]) -> Column:
    name = find_column(frame, time, "time")
    clock = next(column for column in columns if column.name == name)
    if clock.role not in ("time", "number") or clock.missing == 1 or name in keys:
        raise ValueError(f"time={name!r} must be a column of dates or numbers, and not the entity")
    return clock


def _clocks(columns: list[Column], keys: list[Hashable]) -> list[tuple[Column, bool]]:
    """The likeliest first, each with whether it is a clock only where it starts afresh in each entity."""
    usable = [column for column in columns if column.varies and column.name not in keys]
    numbers = [column for column in usable if column.role == "number"]
    named = [column for column in numbers if _TIME_HEADER.search(str(column.name))]
    named.sort(key=lambda column: column.decimals == 0 and "year" in str(column.name).lower())  # the finer first
    others = [column for column in numbers if column not in named]
    others.sort(key=lambda column: not _VISIT_HEADER.search(str(column.name)))
    likely = [column for column in usable if column.role == "time"] + named
    return [(c, False) for c in likely[:_MOST_CLOCKS]] + [(c, True) for c in others[:_MOST_CLOCKS]]


def _restarts(option: _Option, stamps: Floats) -> bool:
    """Whether a number rises through each entity, from where most others start or under a name for time."""
    runs = option.runs
    if not runs.keys or option.repeats or np.median(runs.steps(stamps)) < 0:
        return False
    starts = pd.Series(stamps).groupby(runs.rows.codes(*runs.keys)).first()
    return bool(_VISIT_HEADER.search(str(runs.clock))) or starts.value_counts().max() > max(len(starts) / 2, 1)


def _best_option(
    rows: SampledRows, clock: Column, keys: list[Hashable] | None, any_order: bool = False
) -> _Option | None:
    """The most obvious keys under which the clock runs properly, unless others make the values far smoother."""
    stamps = pd.Series(rows.numbers(clock)).ffill().bfill().to_numpy()
    options: list[_Option] = []
    for candidate in [keys] if keys is not None else _candidate_keys(rows, clock, stamps):
        if len(candidate) > 1 and any(not (option.repeats or option.restarts) for option in options):
            break
        runs = Runs(rows, candidate, clock.name)
        if keys is None and candidate and len(rows) < ROWS_OF_A_RUN * runs.count:
            continue
        if option := _judge(runs, clock, stamps, any_order):
            options.append(option)
    options.sort(key=lambda option: (option.restarts, option.repeats))
    best = options[0] if options else None
    for option in options[1:]:
        assert best is not None
        moving = [x for x in option.runs.moving if any(x is other for other in best.runs.moving)]
        is_sound = option.restarts <= best.restarts and (option.runs.keys or not option.repeats)
        if is_sound and option.runs.roughness(moving) < _SMOOTHER * best.runs.roughness(moving):
            best = option
    return best


def _judge(runs: Runs, clock: Column, stamps: Floats, any_order: bool) -> _Option | None:
    """None unless, within each run, time goes one way and each timestamp has about equally many rows."""
    steps = runs.steps(stamps)
    if clock.is_duration and (steps < 0).any() and (steps > 0).any() and not any_order:
        return None  # a time of day that passes midnight
    if not is_sorted(steps):
        if not any_order:
            return None
        codes = runs.rows.codes(*runs.keys)
        order = np.lexsort((stamps, codes))
        steps = np.diff(stamps[order])[np.diff(codes[order]) == 0]
    moves = steps[steps != 0]
    if not len(moves):
        return None
    repeats = len(moves) < _EVEN_SHARE * len(steps)
    if repeats and (runs.keys or any_order):
        sizes = np.diff(np.flatnonzero(steps))
        if len(sizes) and np.mean(sizes == np.median(sizes)) < _EVEN_SHARE:
            return None
    elif runs.keys and len(moves) < (1 - 5 * OUT_OF_PLACE) * len(steps):
        return None
    usual = np.median(moves)
    is_even = np.mean(np.abs(moves - usual) <= _EVEN_WITHIN * abs(usual)) >= _EVEN_SHARE
    restarts = np.count_nonzero(np.sign(usual) * moves < -max(_FAR_BACK * np.ptp(stamps), 10 * abs(usual)))
    return _Option(runs, repeats, bool(is_even), int(restarts))


def _candidate_keys(rows: SampledRows, clock: Column, stamps: Floats) -> Iterator[list[Hashable]]:
    """In order of preference: identifiers in blocks, no key, single keys, and pairs. A measure is never a key."""
    steps = np.diff(stamps)
    forward = steps > 0 if np.sum(steps > 0) >= np.sum(steps < 0) else steps < 0
    runs_on = forward & (np.abs(steps) <= 10 * np.median(np.abs(steps)))
    in_blocks = _keys_in_blocks(rows)
    names: list[tuple[bool, int, int, Hashable]] = []
    for column in rows.columns:
        if column.role == "time" or column is clock or (column.role == "number" and column.decimals != 0):
            continue
        codes = rows.codes(column.name)
        changes = np.diff(codes) != 0
        if column.role == "number":
            # It changes only where time restarts or jumps, and then seldom; or its header names a unit.
            is_label = not (changes & runs_on).any() and changes.mean() < 1 / ROWS_OF_A_RUN and not column.missing
            is_label = is_label and not is_measure_word(header_words(column.name))
            is_label = is_label or _UNIT_HEADER.search(str(column.name)) is not None
        else:  # hours written as text also part the rows of a day, but they name no entity
            is_label = not re.match(r"\d\d?[:.]\d\d", str(rows.frame[column.name].iloc[0]))
        if is_label and 0 < codes.max() < len(rows) / ROWS_OF_A_RUN and not _is_weekday(codes, clock, stamps):
            names.append((column.role != "identifier", -int(codes.max()), len(names), column.name))
    keys = [name for *_, name in sorted(names)][:_MOST_KEYS]
    position = {column.name: i for i, column in enumerate(rows.columns)}
    yield from [in_blocks] * bool(in_blocks)
    yield []
    # Of two labels that both part the runs, the coarser does it, and the finer also changes for other reasons.
    yield from ([name] for name in sorted(keys, key=lambda name: _obviousness(rows, name)))
    yield from (sorted(pair, key=position.__getitem__) for pair in combinations(keys, 2))


def _is_weekday(codes: np.ndarray, clock: Column, stamps: Floats) -> bool:
    """Whether the clock's weekday settles a label. Every Monday is like the last, yet Mondays are no entity."""
    if clock.role != "time" or clock.is_duration or codes.max() >= 7 or np.ptp(stamps) < 14 * DAY:
        return False
    weekdays = weekday_of(wall_seconds(clock, stamps) // DAY)
    return bool(pd.Series(codes).groupby(weekdays).nunique().max() == 1)


def _obviousness(rows: SampledRows, name: Hashable) -> tuple[bool, int]:
    role = next(column.role for column in rows.columns if column.name == name)
    return role != "identifier", int(rows.codes(name).max())


def _keys_in_blocks(rows: SampledRows) -> list[Hashable]:
    """The finest identifier whose rows stand together, if one has enough rows for each value."""
    found: list[tuple[int, int, Hashable]] = []
    for column in rows.columns:
        if column.role == "identifier" and not column.missing:
            codes = rows.codes(column.name)
            if 0 < np.count_nonzero(np.diff(codes)) == codes.max() < len(rows) / ROWS_OF_A_RUN:
                found.append((int(codes.max()), -len(found), column.name))
    return [max(found)[2]] if found else []
