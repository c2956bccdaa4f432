"""What the scores see of a frame: features without identifiers, with timestamps as calendar parts and durations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import standard_deviation
from synthmark.metrics.columns import present
from synthmark.schema import splits
from synthmark.schema.clock import DAY, calendar_parts, row_times
from synthmark.schema.columns import Column
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.rules.relations import offset, related_times
from synthmark.schema.schema import Dataset

_ONE_HOT_LEVELS = 16
_CYCLES = {"hour": DAY, "weekday": 7 * DAY, "season": 365 * DAY}


class Feature(NamedTuple):
    name: str
    column: Column
    is_category: bool
    is_plain: bool  # the column's own values, not something derived from a timestamp


@dataclass
class FeatureMatrix:
    values: Floats  # (rows, features)
    lengths: np.ndarray  # of the runs
    encoded: Floats  # the same rows in the schema's columns
    calendar: Floats  # parts of a series' clock
    stamps: Floats | None
    subjects: np.ndarray  # a number for each row's subject

    def __len__(self) -> int:
        return len(self.values)

    def runs(self, features: int | list[int]) -> list[Floats]:
        is_all = features == list(range(self.values.shape[1]))  # which needs no copy
        return splits.by_piece(self.values if is_all else self.values[:, features], self.lengths)

    def take(self, rows: np.ndarray | slice, lengths: np.ndarray | None = None) -> "FeatureMatrix":
        values = self.values[rows]
        stamps = None if self.stamps is None else self.stamps[rows]
        return FeatureMatrix(
            values,
            np.array([len(values)]) if lengths is None else lengths,
            values if self.encoded is self.values else self.encoded[rows],
            self.calendar[rows],
            stamps,
            self.subjects[rows],
        )


class Windows:
    """Windows of a matrix as flat points, built a slice at a time."""

    def __init__(self, values: Floats, starts: np.ndarray, length: int, as_points: Callable[[Floats], Floats]) -> None:
        self.values, self.starts, self.length, self._as_points = values, starts, length, as_points

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice) -> Floats:
        wanted = (self.starts[rows, None] + np.arange(self.length)).ravel()
        distinct, positions = np.unique(wanted, return_inverse=True)  # windows overlap
        points = self._as_points(self.values[distinct])
        return points[positions].reshape(-1, self.length * points.shape[1])


class Featurizer:
    """Made from the real data, and then applied alike to every side."""

    def __init__(self, real: Dataset) -> None:
        self.schema = real.schema
        self.is_series = real.schema.layout.kind == "series"
        self.window = splits.window_length(real.lengths) if self.is_series else 1
        self._starts = related_times(real.values, real.schema.modelled)
        derived = self._derive(real.values)
        self._kept = [i for i, (feature, x) in enumerate(derived) if feature.is_plain or len(pd.unique(x)) > 1]
        self.features = [derived[i][0] for i in self._kept]
        self.categorical = [feature.is_category for feature in self.features]
        self.numeric = [j for j, feature in enumerate(self.features) if not feature.is_category]
        # A cycle that the data hardly covers would only tell a detector which stretch a window is from.
        clock, span = real.schema.time_column, 0.0 if real.stamps is None else np.ptp(real.stamps)
        dated = clock is not None and clock.role == "time" and not clock.is_duration
        self._cycles = [part for part, seconds in _CYCLES.items() if dated and span >= 3 * seconds]
        self.real = self._view(real)

    def view(self, *frames: pd.DataFrame) -> FeatureMatrix:
        """Several frames become further runs of one view."""
        parts = [self.schema.encode(frame) for frame in frames]
        if len(parts) == 1:
            return self._view(parts[0])
        joined = [np.concatenate([getattr(part, name) for part in parts]) for name in ("values", "lengths", "rows")]
        stamps = [part.stamps for part in parts if part.stamps is not None]
        starts = np.cumsum([0, *(len(part.rows) for part in parts)])
        subjects = Subjects(starts[-1], [np.concatenate([p.subjects + s for p, s in zip(parts, starts, strict=False)])])
        return self._view(
            Dataset(self.schema, joined[0], joined[1], joined[2], np.concatenate(stamps) if stamps else None, subjects)
        )

    def _view(self, data: Dataset) -> FeatureMatrix:
        derived, n = self._derive(data.values), len(data.values)
        calendar, clock, column = np.empty((n, 0)), self.schema.clock, self.schema.time_column
        if self._cycles and clock and column and data.stamps is not None:
            parts = calendar_parts(column, row_times(clock, data.stamps, data.lengths))
            calendar = np.column_stack([parts[cycle] for cycle in self._cycles])
        if len(self.features) == data.values.shape[1] and all(feature.is_plain for feature in self.features):
            values = data.values
        else:
            values = np.column_stack([np.empty((n, 0)), *(derived[i][1] for i in self._kept)])
        return FeatureMatrix(values, data.lengths, data.values, calendar, data.stamps, data.subjects)

    def _derive(self, values: Floats) -> list[tuple[Feature, Floats]]:
        columns, derived = self.schema.modelled, []
        for j, column in enumerate(columns):
            if j in self._starts:
                start = columns[self._starts[j]]
                duration = values[:, j] - values[:, self._starts[j]] + (offset(column) - offset(start))
                derived.append(
                    (Feature(f"{column.name} (seconds after {start.name})", column, False, False), duration.round(6))
                )
            elif column.role == "time" and not column.is_duration:
                parts = calendar_parts(column, values[:, j])
                derived += [(Feature(f"{column.name} ({part})", column, False, False), parts[part]) for part in _CYCLES]
            else:
                name = f"{column.name} (increments)" if column.name in self.schema.counter_names else str(column.name)
                derived.append((Feature(name, column, column.role == "category", True), values[:, j]))
        return derived

    def points(self, values: Floats) -> Floats:
        """Rows as points for distances.

        A standard deviation, another category and a missing value are each one unit.
        """
        parts = [np.empty((len(values), 0))]
        for x, feature, placing in zip(values.T, self.features, self._placings, strict=True):
            absent = np.isnan(x)
            if feature.is_category:
                unseen = len(placing) - 2
                parts.append(placing[np.where(absent, unseen + 1, np.minimum(x, unseen)).astype(np.intp)])
            else:
                parts.append(np.where(absent, 0, np.clip((x - placing[0]) / placing[1], -1e6, 1e6))[:, None])
                if feature.column.missing:
                    parts.append(absent[:, None])
        return np.hstack(parts)

    def spread(self, feature: int) -> float:
        return float(self._placings[feature][1])

    @cached_property
    def _placings(self) -> list[Floats]:
        """For a number, its mean and spread. For a category, a corner for each level, then for unseen and missing."""
        rng, placings = np.random.default_rng(0), []
        for x, feature in zip(self.real.values.T, self.features, strict=True):
            levels = len(feature.column.categories) + bool(feature.column.rare_counts) + 2
            if not feature.is_category:
                known = present(x)
                placings.append(np.array([known.mean(), standard_deviation(known) or 1.0]))
            elif levels <= _ONE_HOT_LEVELS:
                placings.append(np.eye(levels) / np.sqrt(2))
            else:  # random directions are nearly as far apart, in far fewer dimensions
                corners = rng.normal(size=(levels, _ONE_HOT_LEVELS))
                placings.append(corners / np.linalg.norm(corners, axis=1, keepdims=True) / np.sqrt(2))
        return placings

    def items(self, view: FeatureMatrix, limit: int | None = None, seed: int = 0) -> Windows:
        """A side's rows, or its windows at every shift, as points: all of them, or a random `limit`."""
        starts = splits.sample_window_starts(view.lengths, self.window, limit or len(view), np.random.default_rng(seed))
        return Windows(view.values, starts, self.window, self.points)

    def split(self, view: FeatureMatrix, share: float, rng: np.random.Generator) -> tuple[FeatureMatrix, FeatureMatrix]:
        """The rest, and a held-out share: of subjects, or of whole blocks or entities."""
        if not self.is_series:
            subjects, distinct = pd.factorize(view.subjects)
            held = splits.hold_out(len(distinct), share, rng)[subjects]
            return view.take(~held), view.take(held)
        blocks = splits.cut_into_blocks(view.lengths, 2 * self.window)
        held = splits.hold_out(len(blocks), share, rng)
        rest, part = (view.take(np.repeat(side, blocks), blocks[side]) for side in (~held, held))
        return rest, part
