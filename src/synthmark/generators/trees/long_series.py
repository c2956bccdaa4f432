"""`trees` for a long series: structure first, then texture, one whole column after another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synthmark.generators.decomposition.response import Response
from synthmark.generators.decomposition.structure import Structure
from synthmark.generators.decomposition.timeline import Timeline
from synthmark.generators.trees import guide as guiding
from synthmark.generators.trees.conditional import is_hurried
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.generators.trees.drivers import choose_drivers, driving_order
from synthmark.generators.trees.guide import Guide
from synthmark.generators.trees.paths import Known, PathModel, is_lumpy
from synthmark.generators.trees.regimes import Regimes
from synthmark.generators.trees.steps import FEW_LEVELS
from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress
from synthmark.schema.clock import DAY
from synthmark.schema.columns import Column
from synthmark.schema.rules.repair import fold

_FEWEST_DAYS = 20  # for a column that holds all day to be modelled day by day
_WANDERING = 0.1  # the variance of steps over that of values; for noise it is 2
_TOGETHER = 0.8  # the correlation of two columns' volatilities
_CALMEST = 0.1  # of the mean step; steps are divided by their local size, which must not vanish
_MOSTLY_SEEN = 0.9  # with more gaps than this leaves, a column is largely the lines that fill them
_MEMORY = 24  # steps in a driver's longer moving average, where the series has no days


@dataclass
class Stage:
    """How one column is drawn."""

    column: int
    model: PathModel | Regimes
    is_daily: bool = False  # it holds for the day, so it has one step a day
    slow: int | None = None  # which of the guide's paths its residual follows
    volatility: int | None = None  # and which one the size of its steps
    wanders: bool = False  # whether that residual is nearly a random walk, as a price's is

    def to_state(self) -> dict[str, Any]:
        kind = "regimes" if isinstance(self.model, Regimes) else "path"
        return stored(self, "column is_daily slow volatility wanders") | {kind: self.model.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Stage":
        model = Regimes(**state["regimes"]) if "regimes" in state else PathModel.from_state(state["path"])
        return cls(state["column"], model, state["is_daily"], state["slow"], state["volatility"], state["wanders"])


@dataclass
class LongModel:
    """The columns of one run, or of a few runs on one clock side by side."""

    columns: list[Column]
    stages: list[Stage] = field(default_factory=list)
    guide: Guide | None = None

    @classmethod
    def fit(
        cls,
        values: Sequence[Floats],
        is_seen: Sequence[np.ndarray],
        columns: list[Column],
        timeline: Timeline,
        boosting: BoostingParameters,
        deadline: Deadline,
    ) -> "LongModel":
        """`values` holds each column with its gaps filled, and `is_seen` marks what was not filled."""
        model, scaled, local_means = cls(columns), dict[int, Floats](), list[Floats]()
        is_gappy = [seen.mean() < _MOSTLY_SEEN for seen in is_seen]
        order = driving_order(values, columns, timeline, is_gappy)
        drivers = choose_drivers(values, order)
        # A filled gap is a straight line, from which the pattern of gaps would learn a cause that no draw has.
        for j in (j for j in order if columns[j].name is None):
            drivers[j] = [other for other in drivers[j] if not is_gappy[other]]
        with Progress("Fitting trees", len(order)) as progress:
            for done, j in enumerate(order):
                share = deadline.share(len(order) - done)
                stage, known, rows = model._plan_stage(j, values[j], drivers[j], scaled, timeline, share)
                if isinstance(stage.model, PathModel):
                    if stage.model.structure is not None:
                        paths = [
                            s.volatility for s in model.stages if s.column in drivers[j] and s.volatility is not None
                        ]
                        _fit_structure(stage, values[j][rows], known, local_means, paths, share)
                    stage.model.fit_step(values[j][rows], is_seen[j][rows], known, columns[j], boosting, share)
                model.stages.append(stage)
                scaled[j] = _on_working_scale(stage, values[j])
                progress.advance()
        model.guide = Guide.fit(np.column_stack(local_means)) if local_means else None
        return model

    def _plan_stage(
        self,
        j: int,
        x: Floats,
        drivers: list[int],
        scaled: Mapping[int, Floats],
        timeline: Timeline,
        deadline: Deadline,
    ) -> tuple[Stage, Known, Any]:
        """The stage with no step model yet, what it will know, and the rows that it models."""
        firsts = _first_rows_of_days(timeline)
        changes = np.flatnonzero(np.diff(x)) + 1
        is_daily = _FEWEST_DAYS <= len(firsts) <= len(x) // 2 and bool(np.isin(changes, firsts).all())
        rows = firsts if is_daily else slice(None)
        drivers = [] if is_hurried(deadline) else drivers
        known = self._known(drivers, scaled, timeline, is_daily)
        is_category = self.columns[j].role == "category"
        regimes = Regimes.fit(x[rows], has_days=len(firsts) > 2) if is_category or len(changes) <= FEW_LEVELS else None
        if regimes is not None and (is_category or len(regimes.levels) <= len(x) // FEW_LEVELS + 1):
            return Stage(j, regimes, is_daily), known, rows
        if is_category:
            return Stage(j, PathModel.of_category(known.timeline, drivers), is_daily), known, rows
        return (
            Stage(j, PathModel.of_number(known.timeline, x[rows], drivers, is_hurried(deadline)), is_daily),
            known,
            rows,
        )

    def _known(self, drivers: list[int], scaled: Mapping[int, Floats], timeline: Timeline, is_daily: bool) -> Known:
        labels = [j for j in drivers if self.columns[j].role == "category"]
        if not is_daily:
            return Known(timeline, {j: scaled[j] for j in drivers}, labels)
        firsts = _first_rows_of_days(timeline)
        sizes = np.diff(firsts, append=len(timeline))
        daily = {j: scaled[j][firsts] if j in labels else np.add.reduceat(scaled[j], firsts) / sizes for j in drivers}
        return Known(timeline.take(firsts, DAY), daily, labels)

    @property
    def unbounded(self) -> list[int]:
        """The columns that have a lasting trend, and so may leave the real range."""
        return [stage.column for stage in self.stages if isinstance(stage.model, PathModel) and stage.model.lasts]

    def draw(
        self, timeline: Timeline, given: Mapping[int, Floats], rng: np.random.Generator
    ) -> Iterator[tuple[int, Floats]]:
        """Each column with its values. Those in `given` follow that path, and the columns after them respond."""
        n, unbounded = len(timeline), self.unbounded
        means = self.guide.draw(self.guide.count_for(n), rng) if self.guide else np.empty((0, 0))
        scaled: dict[int, Floats] = {}
        for stage in self.stages:
            j, model = stage.column, stage.model
            known = self._known(model.drivers if isinstance(model, PathModel) else [], scaled, timeline, stage.is_daily)
            if j in given:
                x = given[j]
            elif isinstance(model, Regimes):
                x = model.draw(len(known.timeline), rng)
            else:
                if model.structure is not None:
                    known.expected = model.structure.at(known.timeline, known.drivers, unbounded)
                _follow_guide(stage, means, known)
                x = model.draw(known, self.columns[j], rng)
                if model.is_residual and j not in unbounded:
                    x = _into_range(x, self.columns[j], stage.wanders)
            if stage.is_daily and j not in given:
                x = np.repeat(x, np.diff(_first_rows_of_days(timeline), append=n))
            scaled[j] = _on_working_scale(stage, x)
            yield j, x

    def to_state(self) -> dict[str, Any]:
        return {"stages": [stage.to_state() for stage in self.stages], "guide": self.guide and self.guide.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], columns: list[Column]) -> "LongModel":
        stages = [Stage.from_state(stage) for stage in state["stages"]]
        return cls(columns, stages, state["guide"] and Guide.from_state(state["guide"]))


def _fit_structure(
    stage: Stage, x: Floats, known: Known, local_means: list[Floats], volatilities: list[int], deadline: Deadline
) -> None:
    """Adds the responses, fills in what the step model knows, and adds to `local_means` what needs a guide.

    `volatilities` are the paths that the column's drivers have for the size of their steps.
    """
    model, timeline = stage.model, known.timeline
    assert isinstance(model, PathModel) and model.structure is not None
    memory = timeline.rows_in(DAY) if timeline.covers(DAY, 2) else _MEMORY
    candidates = [
        Response.shaped_for(j, known.drivers[j], j in known.categories, min(memory, len(x))) for j in model.drivers
    ]
    if candidates and not is_hurried(deadline):
        model.structure.add_responses(timeline, x, candidates, known.drivers)
    known.expected = model.structure.at(timeline, known.drivers)
    model.choose_form(x, known.expected)
    if len(x) < guiding.MIN_ROWS or stage.is_daily:
        return
    residual = model.structure.to_scale(x) - known.expected
    stage.wanders = bool(np.var(np.diff(residual)) < _WANDERING * np.var(residual))
    if guiding.is_slow(means := guiding.local_means(residual)):
        stage.slow, known.slow = len(local_means), guiding.ahead(means, len(x))
        local_means.append(means)
    steps = np.abs(np.diff(residual, prepend=residual[0]))
    if not is_lumpy(x) and guiding.is_slow(means := guiding.local_means(steps)) and _clusters(timeline, steps):
        means = np.maximum(means, _CALMEST * means.mean())
        # Columns that are turbulent together share one path, so that their storms coincide exactly.
        alike = [path for path in volatilities if _correlation(means, local_means[path]) > _TOGETHER]
        stage.volatility = alike[0] if alike else len(local_means)
        local_means += [] if alike else [means]
        known.volatility = guiding.ahead(local_means[stage.volatility], len(x))


def _clusters(timeline: Timeline, steps: Floats) -> bool:
    """Whether large steps come in spells that the calendar does not explain. The trees learn those that it does."""
    adjusted = Structure.fit(timeline, steps, is_logarithm=False).shift_cycles(timeline, steps, -1)
    return guiding.is_slow(guiding.local_means(adjusted))


def _correlation(a: Floats, b: Floats) -> float:
    return float(np.nan_to_num(np.corrcoef(a / a.max(), b / b.max())[0, 1]))


def _into_range(x: Floats, column: Column, wanders: bool) -> Floats:
    """A wandering path is reflected at the ends, since it would lie flat along them if it were cut."""
    return fold(x, column.low, column.high) if wanders else np.clip(x, column.low, column.high)


def _follow_guide(stage: Stage, means: Floats, known: Known) -> None:
    """A wandering path runs faster while steps are large, or calm spells would have to keep up with it."""
    n = len(known.timeline)
    if stage.volatility is not None:
        known.volatility = guiding.ahead(means[:, stage.volatility], n)
    if stage.slow is not None:
        slow = means[:, stage.slow]
        if stage.volatility is not None and stage.wanders:
            variances = (means[:, stage.volatility] / means[:, stage.volatility].max()) ** 2
            slow = np.interp((np.cumsum(variances) - variances) / variances.mean(), np.arange(len(slow)), slow)
        known.slow = guiding.ahead(slow, n)


def _first_rows_of_days(timeline: Timeline) -> np.ndarray:
    return np.flatnonzero(np.diff(timeline.days, prepend=np.nan) != 0) if timeline.is_dated else np.zeros(1, np.intp)


def _on_working_scale(stage: Stage, x: Floats) -> Floats:
    if isinstance(stage.model, PathModel) and stage.model.structure is not None:
        return stage.model.structure.to_scale(x)
    return x
