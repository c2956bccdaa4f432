"""The rows that a method is fitted on: in the schema's ranges, and with no number that is one subject's own.

A number that too few subjects share is drawn afresh from the narrowest interval that holds enough of them. So the
noise is as small as it can be where values crowd, and large where one stands alone.
"""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY, Clock, from_wall_seconds, season_of, wall_seconds
from synthmark.schema.columns import Column
from synthmark.schema.disclosure.shared_values import common_ends
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.rules.relations import tied_columns
from synthmark.schema.schema import Dataset, Schema
from synthmark.schema.splits import piece_of_row, same_piece
from synthmark.schema.time_parts import TimeParts

_SHARE_OF_A_STEP = 0.1  # a series' noise stays this far below its own, so its texture is unchanged
_OUTLYING_SHARE = 0.25  # an entity with so many rows past an end is scaled back whole, not cut flat
_FAR_DAYS, _YEAR = 21, 365  # a date that moves further would change its season
_ORDERED = 0.7  # entities this correlated with the one before follow a course, as a battery's cycles do


def release(data: Dataset) -> Dataset:
    """The data as a method may see it. Its schema describes the entities in their new order.

    Raises
    ------
    ValueError
        If the data has fewer subjects than the schema's `min_subjects`.
    """
    schema = data.schema
    if schema.min_subjects == 1:
        return data
    if (count := len(pd.unique(data.subjects))) < schema.min_subjects:
        raise ValueError(
            f"the data has {count} subject(s), and nothing is released unless {schema.min_subjects} share it; "
            "min_subjects=1 (--min-subjects 1) lifts that"
        )
    noise = _Noise(data.sharing, schema.min_subjects, secret_rng(data.values), data.lengths, schema.is_series)
    values = np.empty_like(data.values)
    for j, column in enumerate(schema.modelled):
        if column.role == "category":
            values[:, j] = noise.labels(data.values[:, j], column)
        elif column.role == "number" or column.is_duration:
            values[:, j] = noise.numbers(data.values[:, j], (column.low, column.high))
    noise.timestamps(data.values, schema.modelled, values)
    if not schema.is_series:
        _keep_ties(data.values, schema.modelled, values)
    released = replace(data, values=values)
    return _hide_entities(released, noise.rng) if schema.entities_are_subjects else released


def _keep_ties(real: Floats, columns: list[Column], released: Floats) -> None:
    """A number that often stands in two cells of a row gets one noise for both. Two would also tell more of it."""
    numbers = [j for j, column in enumerate(columns) if column.role == "number"]
    for j, sources in tied_columns(real, numbers).items():
        for source in sources:
            rows = real[:, j] == real[:, source]
            released[rows, j] = np.clip(released[rows, source], columns[j].low, columns[j].high)


def secret_rng(values: Floats) -> np.random.Generator:
    """Seeded by the data: a fit can be repeated, and only someone who has the rows can undo the noise."""
    digest = hashlib.sha256(np.asfortranarray(values).T.data if values.size else b"").digest()
    return np.random.default_rng(list(digest))


@dataclass
class _Noise:
    subjects: Subjects
    min_subjects: int
    rng: np.random.Generator
    lengths: np.ndarray
    is_series: bool

    def labels(self, x: Floats, column: Column) -> Floats:
        """Where all the rare labels together are too few subjects', their stand-in would mark those subjects' rows."""
        if column.pooled_code is None:
            return x
        pooled = np.flatnonzero(x == column.pooled_code)
        if len(np.unique(self.subjects.codes[pooled])) >= self.min_subjects:
            return x
        x = x.copy()
        x[pooled] = 0  # the commonest label
        if not self.is_series:
            x[self.rng.choice(np.flatnonzero(x == 0), len(pooled), replace=False)] = column.pooled_code
        return x

    def numbers(self, x: Floats, ends: tuple[float, float] | None = None) -> Floats:
        """Within the ends, by default those that enough subjects reach, and with lone values drawn afresh."""
        ends = ends or common_ends(x, self.subjects, self.min_subjects)
        if ends is None:
            return np.where(np.isnan(x), np.nan, np.nanmean(x))
        if self.is_series and self.subjects.main:
            x = self._scaled_into(x, *ends)
        x = np.clip(x, *ends)
        distinct, index, sharers = self.subjects.count(x)
        is_lone = (sharers < self.min_subjects) & (distinct > ends[0]) & (distinct < ends[1])
        if not is_lone.any():
            return x
        lows, highs = _narrowest_intervals(distinct, sharers, self.min_subjects)
        known = np.flatnonzero(~np.isnan(x))
        rows, index = known[is_lone[index]], index[is_lone[index]]
        if self.is_series:
            # One draw for each value, so that what stood still, or was constant within an entity, still is.
            moves = self.rng.uniform(lows, highs) - distinct
            widths = (highs - lows)[index]
            x[rows] += moves[index] * (np.minimum(self._tolerable_move(x), widths) / widths)
        elif self.subjects.main:
            # One draw for each row, or a subject's new value would serve a model as that subject's key.
            x[rows] = self.rng.uniform(lows[index], highs[index])
        else:
            x[rows[np.argsort(index, kind="stable")]] = np.sort(self.rng.uniform(lows[index], highs[index]))
        return x

    def _tolerable_move(self, x: Floats) -> float:
        within = same_piece(self.lengths)
        if not np.nan_to_num(np.diff(x)[within]).any():
            return float(np.nanmax(x) - np.nanmin(x))
        bends = np.abs(np.diff(x, 2)[same_piece(self.lengths, 2)])
        bends = bends[bends > 0]
        return _SHARE_OF_A_STEP * float(np.median(bends)) if len(bends) else 0.0

    def _scaled_into(self, x: Floats, low: float, high: float) -> Floats:
        by_entity = pd.Series(x).groupby(piece_of_row(self.lengths))
        for sign, near, far in ((1, high, low), (-1, low, high)):
            share = _OUTLYING_SHARE if sign < 0 else 1 - _OUTLYING_SHARE
            level = np.repeat(by_entity.quantile(share).to_numpy(), self.lengths)
            rows = np.flatnonzero(sign * level > sign * near)
            x = x.copy()
            x[rows] = far + (x[rows] - far) * ((near - far) / (level[rows] - far))
        return x

    def timestamps(self, values: Floats, columns: list[Column], out: Floats) -> None:
        """Fills in `out`. A day, a time of day and the time until a related event each get their own noise."""
        parts = TimeParts.find(values, columns)
        for j in parts.anchors:
            out[:, j] = self.dates(values[:, j], columns[j])
        for late, early in parts.starts_first():
            shift = parts.shift(late)
            durations = (values[:, late] - values[:, early] + shift).round(6)
            out[:, late] = out[:, early] + columns[late].snap(self.numbers(durations)) - shift

    def dates(self, x: Floats, column: Column) -> Floats:
        """Lone days move by whole weeks, or by whole months where all are a month's first or last."""
        days, clock = np.divmod(wall_seconds(column, np.clip(x, column.low, column.high)), DAY)
        moves = self.numbers(days, (np.nanmin(days), np.nanmax(days))) - days
        moves = self._within_season(days, moves)
        moved = days + 7 * np.round(moves / 7)
        real_days = wall_seconds(column, x) // DAY
        for to_first in (0, 1):
            if np.array_equal(_month_starts(real_days + to_first), real_days + to_first, equal_nan=True):
                moved = _month_starts(np.round(days + moves) + 15) - to_first
        return column.snap(from_wall_seconds(column, moved * DAY + self.numbers(clock)))

    def _within_season(self, days: Floats, moves: Floats) -> Floats:
        """A date that moves far, among few in many years, gets its day of the year from its neighbours in that."""
        is_far = np.abs(moves) > _FAR_DAYS
        if not is_far.any() or np.nanmax(days) - np.nanmin(days) < 2 * _YEAR:
            return moves
        seasons = self.numbers(season_of(days), (0, _YEAR))
        moved = days + moves
        moved += (seasons - season_of(moved) + _YEAR / 2) % _YEAR - _YEAR / 2
        moved += _YEAR * ((moved < np.nanmin(days)) * 1 - (moved > np.nanmax(days)))
        return np.where(is_far, moved - days, moves)


def _month_starts(days: Floats) -> Floats:
    dates = np.nan_to_num(days).astype(np.int64).view("M8[D]")
    return np.where(np.isnan(days), np.nan, dates.astype("M8[M]").astype("M8[D]").astype(np.int64))


def _narrowest_intervals(distinct: Floats, sharers: np.ndarray, count: int) -> tuple[Floats, Floats]:
    """For each sorted value, the narrowest interval around it that holds `count` subjects' values."""
    repeats = np.minimum(sharers, count)
    values = np.repeat(distinct, repeats)
    own = np.cumsum(repeats) - repeats
    lows, highs = np.full(len(distinct), distinct[0]), np.full(len(distinct), distinct[-1])
    for before in range(count if len(values) >= count else 0):
        first = np.clip(own - before, 0, len(values) - count)
        low, high = values[first], values[first + count - 1]
        is_narrower = high - low < highs - lows
        lows[is_narrower], highs[is_narrower] = low[is_narrower], high[is_narrower]
    return lows, highs


def _hide_entities(data: Dataset, rng: np.random.Generator) -> Dataset:
    """A synthetic entity takes its start, spacing and length after a real one, so those get noise, and a new order."""
    schema, count = data.schema, len(data.lengths)
    firsts = np.cumsum(data.lengths) - data.lengths
    noise = _Noise(data.sharing.take(firsts).without_single_rows(), schema.min_subjects, rng, np.array([count]), False)
    order = np.arange(count) if _follow_a_course(data) else rng.permutation(count)

    # The longest entities share their rows evenly.
    lengths = data.lengths.copy()
    longest = np.argsort(-lengths, kind="stable")[: schema.min_subjects]
    total = lengths[longest].sum()
    lengths[longest] = (total + np.arange(len(longest))[::-1]) // len(longest)
    kept = np.minimum(lengths, data.lengths)[order]
    rows = np.repeat(firsts[order] - (np.cumsum(kept) - kept), kept) + np.arange(kept.sum())

    clock, stamps = schema.clock, data.stamps
    if clock is not None and stamps is not None:
        clock = _hidden_clock(schema, noise, order)
        stamps = stamps[rows] + np.repeat(clock.starts - stamps[firsts[order]], kept)
    counter = None if schema.counter is None else np.sort(schema.counter)
    if counter is not None and np.array_equal(order, np.arange(count)):
        counter = schema.counter
    hidden = replace(schema, lengths=lengths[order], clock=clock, counter=counter)
    return Dataset(hidden, data.values[rows], kept, data.rows[rows], stamps, data.sharing.take(rows))


def _hidden_clock(schema: Schema, noise: _Noise, order: np.ndarray) -> Clock:
    clock, column = schema.clock, schema.time_column
    assert clock is not None and column is not None
    if column.role == "time" and not column.is_duration:
        starts = noise.dates(clock.starts, column)
    else:
        starts = column.snap(noise.numbers(clock.starts))
    return replace(
        clock, starts=starts[order], steps=noise.numbers(clock.steps)[order], first_rows=clock.first_rows[order]
    )


def _follow_a_course(data: Dataset) -> bool:
    """Whether entities are one thing's successive runs: in length or in some level, each is much like the last."""
    numeric = [column.role == "number" for column in data.schema.modelled]
    by_entity = pd.DataFrame(data.values[:, numeric]).groupby(piece_of_row(data.lengths))
    # A column that is constant within entities may only be what people were sorted by.
    levels = by_entity.mean().loc[:, by_entity.var().max() > 0]
    ranks = levels.assign(length=data.lengths).rank()
    ranks = (ranks - ranks.mean()).fillna(0).to_numpy()
    return bool(((ranks[1:] * ranks[:-1]).sum(axis=0) > _ORDERED * (ranks**2).sum(axis=0)).any())
