"""What the scores see of a frame: features without identifiers, with timestamps as calendar parts and durations."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import standard_deviation
from synthmark.metrics import trends
from synthmark.metrics.columns import present
from synthmark.schema import splits
from synthmark.schema.clock import DAY, calendar_parts, row_times
from synthmark.schema.columns import Column
from synthmark.schema.holdout import is_long_series
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.rules.plan import Plan
from synthmark.schema.rules.relations import offset, related_times
from synthmark.schema.rules.rows import Rows
from synthmark.schema.schema import Dataset

_ONE_HOT_LEVELS = 16
_CYCLES = {"hour": DAY, "weekday": 7 * DAY, "season": 365 * DAY}
PHASES = {"hour": 24, "weekday": 7, "season": 12}  # the bins of each cycle's profile
_CYCLES_SEEN = 3  # a cycle that the data covers less often would only tell which stretch a window is from
# Standard errors come from the spread between so many blocks: stretches of a long series, or else sets of subjects.
_SERIES_BLOCKS, _SUBJECT_BLOCKS = 12, 40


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
        self.is_long_series = is_long_series(real)
        self.window = splits.window_length(real.lengths) if self.is_series else 1
        self._starts = related_times(real.values, real.schema.modelled)
        derived = self._derive(real.values)
        self._kept = [i for i, (feature, x) in enumerate(derived) if feature.is_plain or len(pd.unique(x)) > 1]
        self.features = [derived[i][0] for i in self._kept]
        self.categorical = [feature.is_category for feature in self.features]
        self.numeric = [j for j, feature in enumerate(self.features) if not feature.is_category]
        clock, span = real.schema.time_column, 0.0 if real.stamps is None else np.ptp(real.stamps)
        self.is_dated = clock is not None and clock.role == "time" and not clock.is_duration
        self.cycles = [part for part, seconds in _CYCLES.items() if self.is_dated and span >= _CYCLES_SEEN * seconds]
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
        if self.cycles and clock and column and data.stamps is not None:
            parts = calendar_parts(column, row_times(clock, data.stamps, data.lengths))
            calendar = np.column_stack([parts[cycle] for cycle in self.cycles])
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

    @cached_property
    def own_columns(self) -> list[int]:
        """The modelled columns that tell of a row itself, and so can show a copy.

        Not those that a rule settles, nor the constants of machines or sites, which are released as they are.
        """
        schema, known = self.schema, self._plan.settled
        if schema.entity and not schema.entities_are_subjects:
            known = known | self._rule_rows.find_constants()
        return [j for j, column in enumerate(schema.modelled) if column.name not in known]

    @cached_property
    def settled_by_the_clock(self) -> set[Hashable]:
        """The columns that rules compute from a series' clock and nothing else."""
        plan = self._plan
        return {name for name in plan.settled if plan.sources(name) - plan.settled == {self.schema.time}}

    @property
    def _rule_rows(self) -> Rows:
        return self.schema.rule_rows(self.real.encoded, self.real.stamps, self.real.lengths)

    @cached_property
    def _plan(self) -> Plan:
        return Plan(self.schema.rules, self._rule_rows, {self.schema.time})

    def own_values(self, view: FeatureMatrix) -> FeatureMatrix:
        """With zero for the features of all but `own_columns`."""
        return self._only(view, {self.schema.modelled[j].name for j in self.own_columns})

    def without_the_clock(self, view: FeatureMatrix) -> FeatureMatrix:
        """With zero for what is `settled_by_the_clock`."""
        return self._only(view, {column.name for column in self.schema.modelled} - self.settled_by_the_clock)

    def _only(self, view: FeatureMatrix, names: set[Hashable]) -> FeatureMatrix:
        is_own = np.array([feature.column.name in names for feature in self.features])
        return view if is_own.all() or not is_own.any() else replace(view, values=np.where(is_own, view.values, 0))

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
            held = splits.hold_out(view.subjects, share, rng)
            return view.take(~held), view.take(held)
        blocks = splits.cut_into_blocks(view.lengths, 2 * self.window)
        owners = (
            view.subjects[np.cumsum(blocks) - blocks] if self.schema.entities_are_subjects else np.arange(len(blocks))
        )
        held = splits.hold_out(owners, share, rng)
        rest, part = (view.take(np.repeat(side, blocks), blocks[side]) for side in (~held, held))
        return rest, part

    def halves_in_time(self, view: FeatureMatrix) -> tuple[FeatureMatrix, FeatureMatrix]:
        """The first half of each run, and the second."""
        is_late = trends.stretch_of_row(view.lengths, 2) == 1
        late = view.lengths // 2
        return view.take(~is_late, view.lengths - late), view.take(is_late, late[late > 0])

    def units(self, view: FeatureMatrix) -> np.ndarray:
        """Numbers what can be taken as independent: subjects, entities, or else a long series' windows."""
        if self.is_long_series:
            return np.arange(len(view)) // self.window
        return splits.piece_of_row(view.lengths) if self.is_series else view.subjects

    def independent_units(self, view: FeatureMatrix) -> int:
        return len(pd.unique(self.units(view)))

    def blocks(self, view: FeatureMatrix) -> np.ndarray:
        """Each row's block. Blocks hardly depend on each other, so the spread between them gives standard errors."""
        if self.is_long_series or (self.is_series and len(view.lengths) < splits.MANY_ENTITIES):
            return np.arange(len(view)) * _SERIES_BLOCKS // len(view)
        units, distinct = pd.factorize(view.subjects if self.schema.entities_are_subjects else self.units(view))
        return np.random.default_rng(0).permutation(len(distinct))[units] % _SUBJECT_BLOCKS

    def wanders(self, feature: int) -> bool:
        """Whether the real column moves like a price."""
        return feature in self._wandering

    @cached_property
    def _wandering(self) -> set[int]:
        numbers = self.numeric if self.is_series else []
        return {j for j in numbers if trends.wanders(self.real.values[:, j], self.real.lengths)}

    @cached_property
    def unbounded(self) -> set[int]:
        """The features that may leave their real range, since they wander or trend over time.

        Curves that each start afresh, as a battery's do, all run the same way and yet keep their range.
        """
        numbers = self.numeric if self.is_long_series or (self.is_series and self.is_dated) else []
        return self._wandering | {j for j in numbers if trends.trends(self.real.values[:, j], self.real.lengths)}

    def scaled(self, feature: int, *views: FeatureMatrix) -> list[Floats]:
        """Each side's column, in real standard deviations. What grows by factors, as a price does, is in logarithms."""
        columns = [view.values[:, feature] for view in views]
        if self.categorical[feature]:
            return columns
        real, unit = self.real.values[:, feature], self.spread(feature)
        if feature in self.unbounded and not any((x <= 0).any() for x in (real, *columns)):
            columns, unit = [np.log(x) for x in columns], float(np.nanstd(np.log(real)))
        return [x / unit for x in columns]

    def phases(self, view: FeatureMatrix, cycle: str) -> np.ndarray:
        """Each row's hour, weekday or twelfth of the year."""
        part = np.nan_to_num(view.calendar[:, self.cycles.index(cycle)])
        # Two days are added so that the first of each month falls in its own twelfth.
        return ((part + 2) * PHASES[cycle] // 365.25 if cycle == "season" else part).astype(np.intp) % PHASES[cycle]

    @cached_property
    def periods(self) -> list[int]:
        """The rows in a typical day, week and year of the real series, where it covers those."""
        found = []
        for cycle in self.cycles:
            starts = np.flatnonzero(np.diff(self.phases(self.real, cycle)) < 0)
            found += [int(np.median(np.diff(starts)))] if len(starts) > 1 else []
        return found
