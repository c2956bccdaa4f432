"""`trees` for series. A few long runs each get a structure of their own, and many or short ones are a panel."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synthmark.generators.decomposition.timeline import Timeline
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.generators.trees.entity_levels import EntityLevel, split_levels
from synthmark.generators.trees.guided_panel import GuidedPanelModel
from synthmark.generators.trees.long_series import LongModel
from synthmark.generators.trees.panel import PanelModel
from synthmark.generators.trees.regimes import FEWEST_SPELLS
from synthmark.io.model_file import pack, stored, unpack
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress
from synthmark.schema.columns import Column
from synthmark.schema.gaps import count_spells, draw_spells, interpolate
from synthmark.schema.keys.identifiers import MANY
from synthmark.schema.schema import Dataset, Run, Schema
from synthmark.schema.splits import by_piece

_SHORTEST_SERIES, _SHORTEST_ENTITY = 12, 48  # rows for a run to have a structure, alone and among others
_LONG_ENTITY = 1500  # from here on, a run is a log even if it starts like the others
_FEWEST_COURSES = 4  # entities, to tell a common course from chance
_ALIKE_IN_LENGTH = 0.9  # runs on one clock may each have dropped some rows
_MOST_PATTERNS = 32  # of missing columns, for the pattern to be learned like a label


@dataclass
class SeriesModel:
    """The parts see the modelled columns, then the pattern of gaps if it is learned, then the entities' levels."""

    schema: Schema
    constant: list[int]  # modelled columns that never change within an entity
    patterns: np.ndarray  # each distinct set of missing columns
    spells: list[np.ndarray]  # of those patterns by real run, or none where the pattern is learned
    levels: list[EntityLevel] = field(default_factory=list)
    panel: PanelModel | None = None
    groups: list[list[int]] = field(default_factory=list)  # the runs on each clock
    long_models: list[LongModel] = field(default_factory=list)  # one for each group
    run_constants: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # of those runs

    @property
    def _learns_gaps(self) -> bool:
        return len(self.patterns) > 1 and not self.spells

    @property
    def _columns(self) -> list[Column]:
        columns = list(self.schema.modelled)
        if self._learns_gaps:
            columns.append(Column(None, "category", "int64", 0.0, 0, len(self.patterns) - 1, 0))
        for level in self.levels:
            columns.append(level.mean_column(self.schema.modelled))
            columns[level.column] = level.stepped_column(columns[level.column])
        return columns

    @property
    def _moving(self) -> list[int]:
        return [j for j in range(len(self.schema.modelled) + self._learns_gaps) if j not in self.constant]

    @classmethod
    def fit(
        cls, data: Dataset, boosting: BoostingParameters, rng: np.random.Generator, deadline: Deadline
    ) -> "SeriesModel":
        schema, lengths = data.schema, data.lengths
        constant = [j for j, x in enumerate(data.values.T) if _is_constant(x, lengths)]
        patterns, pattern_of_row = _patterns_of_gaps(data.values, constant)
        model = cls(schema, constant, patterns, [])
        is_seen = [~np.isnan(x) for x in data.values.T]
        values = [x if j in constant else _filled(x, lengths, schema.modelled[j]) for j, x in enumerate(data.values.T)]
        if len(patterns) <= _MOST_PATTERNS and np.count_nonzero(np.diff(pattern_of_row)) >= FEWEST_SPELLS:
            values.append(pattern_of_row.astype(float))
            is_seen.append(np.ones(len(pattern_of_row), bool))
        else:
            model.spells = [count_spells(run) for run in data.by_run(pattern_of_row)]

        boosting = boosting._replace(evidence=boosting.evidence + 1)  # neighbouring steps are not separate evidence
        has_course = _has_course([values[j] for j in model._moving], lengths)
        model.groups = _groups_on_one_clock(data, has_course)
        if model.groups:
            model._fit_long(data, values, is_seen, boosting, deadline)
        else:
            model._fit_panel(data, values, is_seen, has_course, boosting, rng, deadline)
        return model

    def _fit_long(
        self,
        data: Dataset,
        values: list[Floats],
        is_seen: list[np.ndarray],
        boosting: BoostingParameters,
        deadline: Deadline,
    ) -> None:
        firsts = np.cumsum(data.lengths) - data.lengths
        self.run_constants = data.values[firsts][:, self.constant]
        for done, group in enumerate(self.groups):
            rows = _aligned_rows(data, group)
            stamps = None if data.stamps is None else data.stamps[rows[0]]
            timeline = Timeline.of(self.schema, stamps, data.lengths[group[:1]], group[0])
            wide, seen = ([side[j][own] for own in rows for j in self._moving] for side in (values, is_seen))
            share = deadline.share(len(self.groups) - done)
            self.long_models.append(LongModel.fit(wide, seen, self._wide_columns(group), timeline, boosting, share))

    def _wide_columns(self, group: list[int]) -> list[Column]:
        columns = self._columns
        return [columns[j] for j in self._moving] * len(group)

    def _fit_panel(
        self,
        data: Dataset,
        values: list[Floats],
        is_seen: list[np.ndarray],
        has_course: bool,
        boosting: BoostingParameters,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        schema, lengths, count = self.schema, data.lengths, len(values)
        has_patterns = self._learns_gaps and not _is_constant(values[-1], lengths)
        for j in np.flatnonzero(self.patterns.any(axis=0)) if has_patterns else ():
            values[j] = _filled(data.values[:, j], lengths, schema.modelled[j], is_held=True)
        numeric = [j for j in self._moving if self._columns[j].role != "category"]
        timeline = Timeline.of(schema, data.stamps, lengths)
        is_on_a_calendar = timeline.is_dated or timeline.period > 1
        if is_on_a_calendar or not has_course:  # a course is set by its start and its traits, and not by a level
            self.levels = split_levels(values, numeric, lengths)
        self.panel = PanelModel(
            schema,
            self._columns,
            constant=[j for j, x in enumerate(values) if j in self.constant or _is_constant(x, lengths)],
            traits=_traits(schema) if has_course else np.empty((len(lengths), 0)),
            cycles=timeline.covered_cycles(),
            has_positions=len(lengths) > 1,
            has_times=len(lengths) > 1 and (is_on_a_calendar or bool(schema.clock and schema.clock.spacing)),
            gaps=self.patterns if has_patterns else None,
        )
        means = {level.column: count + i for i, level in enumerate(self.levels) if not level.ratios}
        self.panel.fit(values, is_seen, lengths, data.stamps, means, boosting, rng, deadline)

    @property
    def unbounded(self) -> set[int]:
        """The modelled columns whose trend may carry them out of the real range."""
        moving = self._moving
        return {moving[wide % len(moving)] for model in self.long_models for wide in model.unbounded}

    def draw_constants(self, templates: Sequence[int], rng: np.random.Generator) -> Floats:
        """A row for each entity. `constant_position` says where a column is in it."""
        return self.panel.draw_constants(templates, rng) if self.panel else self.run_constants[list(templates)]

    def constant_position(self, j: int) -> int:
        return self.panel.traits.shape[1] + self.panel.constant.index(j) if self.panel else self.constant.index(j)

    def draw(
        self, runs: Sequence[Run], entities: Floats, given: Mapping[int, Floats], rng: np.random.Generator
    ) -> Floats:
        """Columns in `given` follow that path, which has a value for each row of all the runs."""
        width, lengths = len(self.schema.modelled), np.array([run.length for run in runs])
        if self.panel is None:
            out = self._draw_long(runs, entities, given, rng)
        else:
            out = self._draw_panel(runs, entities, given, rng)
        if self.patterns.any():
            if self._learns_gaps:
                pattern_of_row = out[:, width].astype(np.intp)
            else:
                pattern_of_row = np.concatenate([draw_spells(self.spells[r.template], r.length, rng) for r in runs])
            for j in set(np.flatnonzero(self.patterns.any(axis=0)).tolist()) - set(given):
                out[self.patterns[pattern_of_row, j], j] = np.nan
        assert len(out) == lengths.sum()
        return out[:, :width]

    def _draw_panel(
        self, runs: Sequence[Run], entities: Floats, given: Mapping[int, Floats], rng: np.random.Generator
    ) -> Floats:
        assert self.panel is not None
        first, lengths = len(self.schema.modelled) + self._learns_gaps, [run.length for run in runs]
        scales = {
            level.column: np.repeat(entities[:, self.constant_position(first + i)], lengths)
            for i, level in enumerate(self.levels)
            if level.ratios
        }
        out = self.panel.draw(runs, entities, {j: path / scales.get(j, 1) for j, path in given.items()}, rng)
        for j, scale in scales.items():
            out[:, j] *= scale
        return out

    def _draw_long(
        self, runs: Sequence[Run], entities: Floats, given: Mapping[int, Floats], rng: np.random.Generator
    ) -> Floats:
        """Each draw of a group serves one run after each of its members, so that those move together."""
        moving, lengths = self._moving, np.array([run.length for run in runs])
        starts = np.r_[0, np.cumsum(lengths)]
        out = np.empty((starts[-1], len(self.constant) + len(moving)), order="F")
        out[:, self.constant] = np.repeat(entities, lengths, axis=0)
        group_of = {template: number for number, group in enumerate(self.groups) for template in group}
        draws, uses = defaultdict(list), Counter[int]()
        for number, run in enumerate(runs):
            draws[group_of[run.template], uses[run.template]].append(number)
            uses[run.template] += 1
        with Progress("Sampling", len(out)) as progress:
            for (group, _), numbers in draws.items():
                longest = max((runs[number] for number in numbers), key=lambda run: run.length)
                stamps = self.schema.stamps([longest]) if self.schema.clock else None
                timeline = Timeline.of(self.schema, stamps, np.array([longest.length]), longest.template)
                offsets = {number: self.groups[group].index(runs[number].template) * len(moving) for number in numbers}
                paths = {
                    offset + moving.index(j): np.resize(path[starts[number] : starts[number + 1]], longest.length)
                    for number, offset in offsets.items()
                    for j, path in given.items()
                }
                for wide, x in self.long_models[group].draw(timeline, paths, rng):
                    for number, offset in offsets.items():
                        if 0 <= wide - offset < len(moving):
                            out[starts[number] : starts[number + 1], moving[wide - offset]] = x[: lengths[number]]
                progress.advance(lengths[numbers].sum())
        return out

    def to_state(self) -> dict[str, Any]:
        return stored(self, "constant patterns groups run_constants") | {
            "spells": pack(self.spells),
            "levels": [stored(level, "column ratios") for level in self.levels],
            "panel": self.panel and self.panel.to_state(),
            "long_models": [model.to_state() for model in self.long_models],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema) -> "SeriesModel":
        levels = [EntityLevel(**level) for level in state["levels"]]
        model = cls(schema, state["constant"], state["patterns"], unpack(state["spells"]), levels)
        model.groups, model.run_constants = state["groups"], state["run_constants"]
        if panel := state["panel"]:
            model.panel = (GuidedPanelModel if "guided" in panel else PanelModel).from_state(
                panel, schema, model._columns
            )
        for group, saved in zip(model.groups, state["long_models"], strict=True):
            model.long_models.append(LongModel.from_state(saved, model._wide_columns(group)))
        return model


def _is_constant(x: Floats, lengths: np.ndarray) -> bool:
    """Whether a column keeps its first value throughout each run."""
    return np.array_equal(x, np.repeat(x[np.cumsum(lengths) - lengths], lengths), equal_nan=True)


def _patterns_of_gaps(values: Floats, constant: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct set of missing moving columns, and which of them each row has."""
    absent = np.isnan(values)
    absent[:, constant] = False
    if not absent.any():
        return absent[:1].copy(), np.zeros(len(absent), np.uint8)
    patterns, pattern_of_row = np.unique(absent, axis=0, return_inverse=True)
    return patterns, pattern_of_row.ravel()


def _filled(x: Floats, lengths: np.ndarray, column: Column, *, is_held: bool = False) -> Floats:
    """With gaps interpolated. In a category, or if the column `is_held`, a gap keeps the value before it."""
    if not np.isnan(x).any():
        return x
    usual, runs = np.quantile(x[~np.isnan(x)], 0.5, method="lower"), []
    for run in by_piece(x, lengths):
        known = np.flatnonzero(~np.isnan(run))
        if (is_held or column.role == "category") and len(known):
            runs.append(run[known[np.maximum(np.searchsorted(known, np.arange(len(run)), "right") - 1, 0)]])
        else:
            runs.append(np.where(np.isnan(run), column.snap(interpolate(run, usual)), run))
    return np.concatenate(runs)


def _has_course(values: list[Floats], lengths: np.ndarray) -> bool:
    """Whether entities begin in a state of their own, as discharges do and stretches cut from a log do not."""
    if len(lengths) < _FEWEST_COURSES or np.median(lengths) >= _LONG_ENTITY:
        return False
    firsts = np.cumsum(lengths) - lengths
    for x in values:
        ranked = np.sort(x[:: max(len(x) // 20_000, 1)])
        ranks = (np.searchsorted(ranked, x[firsts], "left") + np.searchsorted(ranked, x[firsts], "right")) / 2
        # The mean quantile of the first rows, against about four standard errors of a uniform's mean.
        if abs(ranks.mean() / len(ranked) - 0.5) > min(0.05 + 1.2 / np.sqrt(len(lengths)), 0.4):
            return True
    return False


def _groups_on_one_clock(data: Dataset, has_course: bool) -> list[list[int]]:
    """The runs that start together and tick alike, longest first. None, where the data is a panel.

    Subjects are always a panel, since a trend of their own would be a likeness of each.
    """
    schema, lengths = data.schema, data.lengths
    if len(lengths) == 1:
        return [[0]] * int(lengths[0] >= _SHORTEST_SERIES)
    if schema.entities_are_subjects or len(lengths) >= MANY or lengths.min() < _SHORTEST_SERIES:
        return []
    groups: list[list[int]] = []
    for run in np.argsort(-lengths, kind="stable").tolist():
        for group in groups if schema.clock else []:
            if schema.clock.is_same(run, group[0]) and lengths[run] >= _ALIKE_IN_LENGTH * lengths[group[0]]:  # type: ignore[union-attr]
                group.append(run)
                break
        else:
            groups.append([run])
    timeline = Timeline.of(schema, data.stamps, lengths)
    share_a_calendar = len(groups) == 1 and (timeline.is_dated or timeline.period > 1)
    return groups if share_a_calendar or (not has_course and lengths.min() >= _SHORTEST_ENTITY) else []


def _aligned_rows(data: Dataset, group: list[int]) -> list[Any]:
    """For each run, its row at each of the first run's times."""
    firsts = np.cumsum(data.lengths) - data.lengths
    own = [slice(firsts[run], firsts[run] + data.lengths[run]) for run in group]
    if data.stamps is None:
        return own
    stamps, wanted = data.stamps, data.stamps[own[0]]
    return [
        rows
        if np.array_equal(stamps[rows], wanted)
        else np.minimum(rows.start + np.searchsorted(stamps[rows], wanted), rows.stop - 1)
        for rows in own
    ]


def _traits(schema: Schema) -> Floats:
    parts = [schema.lengths, schema.clock.steps if schema.clock else None, schema.counter]
    return np.column_stack([part for part in parts if part is not None]).astype(float)
