"""`trees` for series: entity constants, then a first row, then one step after another."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from synthmark.generators.trees import guide as guiding
from synthmark.generators.trees.chain import Chain
from synthmark.generators.trees.context import Context
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.generators.trees.envelope import Envelope
from synthmark.generators.trees.guide import Guide
from synthmark.generators.trees.screening import screen
from synthmark.generators.trees.steps import HISTORY, LagMatrix, Step, probe_of
from synthmark.io.model_file import pack, unpack
from synthmark.kernels._ext.stepping import ColumnStep, run_steps
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.locks import cached_property
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import rng_from, seed_from
from synthmark.runtime.threads import parallel_map, spans
from synthmark.schema.gaps import count_spells, draw_spells, interpolate
from synthmark.schema.schema import Dataset, Run, Schema
from synthmark.schema.splits import by_piece, piece_of_row
from synthmark.schema.time_parts import Field, field_of

_LONG_ENTITY = 1500
_START_ROWS, _START_SPACING = 3000, 8
_STEPS_AT_ONCE = 1 << 13
_ATTEMPTS = 6


@dataclass
class SeriesModel:
    """A row of the stepping table is: zero, calendar, place, traits, constants, guides, values."""

    schema: Schema
    context: Context
    constant: list[int]  # modelled columns that never change within an entity
    traits: Floats  # by real run: its length, spacing and ordered key, where entities have a course of their own
    guides: list[Guide]
    patterns: np.ndarray  # each distinct set of missing columns
    spells: list[np.ndarray]  # of those patterns, by real run
    constants: Chain
    first_row: Chain
    steps: list[Step]
    corridor: Envelope | None = None

    @cached_property
    def moving(self) -> list[int]:
        return [j for j in range(len(self.schema.modelled)) if j not in self.constant]

    @classmethod
    def fit(
        cls, data: Dataset, boosting: BoostingParameters, rng: np.random.Generator, deadline: Deadline
    ) -> "SeriesModel":
        schema, columns = data.schema, data.schema.modelled
        firsts = np.cumsum(data.lengths) - data.lengths
        constant = [j for j, x in enumerate(data.values.T) if _is_constant(x, firsts, data.lengths)]
        patterns, pattern_of_row = _patterns_of_gaps(data.values, constant)
        guided = data.lengths.min() >= guiding.MIN_ROWS and (
            len(firsts) == 1 or np.median(data.lengths) >= _LONG_ENTITY
        )
        runs = _filled(data)
        has_course = len(firsts) >= 4 and not guided and _has_course(runs)
        model = cls(
            schema,
            Context.choose(schema, data.stamps, positions=len(firsts) > 1 and not guided),
            constant,
            _traits(schema) if has_course else np.empty((len(firsts), 0)),
            [],
            patterns,
            [count_spells(run) for run in data.by_run(pattern_of_row)],
            Chain([]),
            Chain([]),
            [],
        )
        known = [Field(False)] * model.traits.shape[1]
        fields = known + [field_of(columns[j]) for j in constant]
        entities = np.hstack([model.traits, data.values[firsts][:, constant]])
        model.constants = Chain.fit(entities, fields, boosting, rng, deadline.share(10), known=len(known))
        if not model.moving:
            return model

        model.corridor = Envelope.fit([run[:, model.moving] for run in runs]) if has_course else None
        table = model._training_table(data, runs, entities, guided, rng)
        del runs  # with gaps, they are a copy of the data
        rows = np.arange(len(data.values)) + HISTORY * (1 + piece_of_row(data.lengths))  # the data's, in the table
        model._fit_first_row(table, rows[firsts] if has_course else rows, has_course, boosting, rng, deadline.share(5))
        rows, pattern_of_row = np.delete(rows, firsts), np.delete(pattern_of_row, firsts)
        model._fit_steps(table, rows, pattern_of_row, boosting, deadline)
        return model

    def _training_table(
        self, data: Dataset, runs: list[Floats], entities: Floats, guided: bool, rng: np.random.Generator
    ) -> Floats:
        """The real runs as one stepping table. Each follows HISTORY copies of its first row."""
        stamps = data.by_run(data.stamps) if data.stamps is not None else [None] * len(runs)
        calendars = [
            self.context.calendar(self.schema, times, len(run)) for run, times in zip(runs, stamps, strict=True)
        ]
        if guided:  # first, since the table's width depends on them
            for run, calendar in zip(runs, calendars, strict=True):
                self.guides.append(Guide.fit(run[:, self.moving], self.context.waves(calendar), rng))

        table = np.empty((len(data.values) + HISTORY * len(runs), self._width))
        parts = by_piece(table, data.lengths + HISTORY)
        for part, run, calendar, entity in zip(parts, runs, calendars, entities, strict=True):
            values = part[HISTORY:, -len(self.moving) :]
            for position, j in enumerate(self.moving):
                values[:, position] = run[:, j]
            self._fill_known(part, calendar, len(run), entity, guiding.block_means(values) if guided else None)
            part[:HISTORY] = part[HISTORY]
        return table

    def _fill_known(self, table: Floats, calendar: Floats, whole: int, entity: Floats, means: Floats | None) -> None:
        """Writes all but the moving columns of one run's table, from row HISTORY on. `means` are its guide's."""
        rows, start = table[HISTORY:], 0
        for part in (np.zeros(1), calendar, self.context.place(len(rows), whole), np.nan_to_num(entity, nan=-1)):
            rows[:, start : start + part.shape[-1]] = part
            start += part.shape[-1]
        if means is not None:
            guiding.ahead(means, out=rows[:, start : start + len(self.moving)])

    @cached_property
    def _width(self) -> int:
        entity = self.traits.shape[1] + len(self.constant)
        return (
            1
            + len(self.context.cycles)
            + 3 * self.context.positions
            + entity
            + len(self.moving) * (1 + bool(self.guides))
        )

    @cached_property
    def _described(self) -> dict[int, Any]:
        """The schema's column for each column of the table that holds one."""
        first, guides = self._width - len(self.moving), len(self.moving) * bool(self.guides)
        places = [*range(first - guides - len(self.constant), first - guides), *range(first, self._width)]
        return dict(zip(places, (self.schema.modelled[j] for j in self.constant + self.moving), strict=True))

    @cached_property
    def _start_columns(self) -> list[int]:
        """All but the zero and the place, since any row may stand for a first one."""
        place = 1 + len(self.context.cycles)
        return [*range(1, place), *range(place + 3 * self.context.positions, self._width)]

    def _fit_first_row(
        self,
        table: Floats,
        rows: np.ndarray,
        has_course: bool,
        boosting: BoostingParameters,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        if not has_course:  # neighbouring rows would count as separate evidence for the same thing
            rows = rows[:: max(min(_START_SPACING, len(rows) // 100), len(rows) // _START_ROWS, 1)]
            boosting = boosting._replace(evidence=boosting.evidence + 6)
        fields = [field_of(self._described[c]) if c in self._described else Field(False) for c in self._start_columns]
        self.first_row = Chain.fit(
            table[rows[:, None], self._start_columns],
            fields,
            boosting,
            rng,
            deadline,
            known=len(fields) - len(self.moving),
        )

    def _fit_steps(
        self,
        table: Floats,
        rows: np.ndarray,
        pattern_of_row: np.ndarray,
        boosting: BoostingParameters,
        deadline: Deadline,
    ) -> None:
        first, guides = self._width - len(self.moving), len(self.moving) * bool(self.guides)
        order = sorted(range(first, self._width), key=lambda c: -len(np.unique(table[:, c])))
        first_constant = first - guides - len(self.constant)
        constants = screen(table, probe_of(rows), order, list(range(first_constant, first - guides)))
        matrix = LagMatrix(
            table,
            rows,
            positions={c: position for position, c in enumerate(order)},
            guides={c: c - guides for c in order if guides and guiding.is_slow(table[:, c])},
            unordered={c for c, column in self._described.items() if column.role == "category"},
            known={c: [*range(1, first_constant), *constants[c]] for c in order},
            others=screen(table, probe_of(rows), order, order),
        )
        boosting = boosting._replace(
            evidence=boosting.evidence + 1
        )  # neighbouring steps are not quite separate evidence
        with Progress("Fitting trees", len(order)) as progress:
            for done, c in enumerate(order):
                share = deadline.share(len(order) - done)
                is_seen = ~self.patterns[pattern_of_row, self.moving[c - first]]
                self.steps.append(Step.fit(matrix, c, self._described[c], is_seen, boosting, share))
                progress.advance()

    def draw_constants(self, templates: Sequence[int], rng: np.random.Generator) -> Floats:
        """A row for each entity: its template's traits, and new constants."""
        traits = self.traits[list(templates)]
        return self.constants.draw(len(traits), rng, traits) if self.constant else traits

    def draw(
        self, runs: Sequence[Run], entities: Floats, forced: Mapping[int, float], rng: np.random.Generator
    ) -> Floats:
        """`forced` holds some modelled columns at one value."""
        out = np.empty((sum(run.length for run in runs), len(self.schema.modelled)), order="F")
        starts = np.cumsum([0, *(run.length for run in runs)])
        out[:, self.constant] = np.repeat(entities[:, self.traits.shape[1] :], np.diff(starts), axis=0)
        if not self.moving:
            return out
        first, seed = self._width - len(self.moving), seed_from(rng)
        held = {first + self.moving.index(j): value for j, value in forced.items()}
        steps = [
            step.compiled(self._described[step.column])
            for step in self.steps
            if step.column not in held and not step.is_regime
        ]

        def fill(job: tuple[int, Floats, Floats]) -> None:
            number, table, first_row = job
            own, rows, template = (
                rng_from(seed, number),
                out[starts[number] : starts[number + 1]],
                runs[number].template,
            )
            fewest = np.inf
            for _ in range(_ATTEMPTS):
                path = self._step_through(table, first_row, steps, held, own, progress)
                violations = (
                    self.corridor.violations(path, self.schema.lengths[template]) if self.corridor and not held else 0
                )
                if violations < fewest:
                    rows[:, self.moving], fewest = path, violations
                if not violations:
                    break
            if self.patterns.any():
                gaps = self.patterns[draw_spells(self.spells[template], len(rows), own)]
                gaps[:, list(forced)] = False
                rows[gaps] = np.nan

        with Progress("Sampling", len(out)) as progress:
            for group in spans(len(runs), 1024):
                tables = [
                    self._plan_run(run, entity, rng) for run, entity in zip(runs[group], entities[group], strict=True)
                ]
                inputs = np.array([table[HISTORY, self._start_columns[: -len(self.moving)]] for table in tables])
                first_rows = self.first_row.draw(len(tables), rng, inputs)[:, -len(self.moving) :]
                parallel_map(fill, list(zip(range(group.start, group.stop), tables, first_rows, strict=True)))
        return out

    def _plan_run(self, run: Run, entity: Floats, rng: np.random.Generator) -> Floats:
        """A run's stepping table, with all that is known before its values are drawn."""
        guide, n = self.guides[run.template] if self.guides else None, run.length
        covered = max(n, guide.rows) + guiding.BLOCK if guide else n
        stamps = self.schema.stamps([Run(run.template, covered)]) if self.context.cycles else None
        calendar = self.context.calendar(self.schema, stamps, covered)
        means = guide.draw(self.context.waves(calendar), rng) if guide else None
        table = np.empty((HISTORY + n, self._width))
        self._fill_known(table, calendar[:n], self.schema.lengths[run.template], entity, means)
        return table

    def _step_through(
        self,
        table: Floats,
        first_row: Floats,
        steps: list[ColumnStep],
        held: Mapping[int, float],
        rng: np.random.Generator,
        progress: Progress,
    ) -> Floats:
        """Draws the moving columns of the table, in place, and returns them."""
        table[HISTORY:, -len(self.moving) :] = first_row
        table[:HISTORY] = table[HISTORY]
        for step in self.steps:
            if step.is_regime:
                table[:, step.column] = step.nearest_level(table[:, step.column - len(self.moving)])
        table[:, list(held)] = list(held.values())
        for span in spans(len(table) - HISTORY - 1 if steps else 0, _STEPS_AT_ONCE):
            run_steps(steps, table, rng.random((span.stop - span.start, len(steps))), HISTORY + 1 + span.start)
            progress.advance(span.stop - span.start)
        table = table[HISTORY:]
        if self.guides and len(table) >= min(guide.rows for guide in self.guides):
            for step in self.steps:
                if not (step.column in held or step.is_regime or self._described[step.column].role == "category"):
                    table[:, step.column] = step.recalibrated(
                        table[:, step.column], table[:, step.column - len(self.moving)]
                    )
        return table[:, -len(self.moving) :]

    def to_state(self) -> dict[str, Any]:
        return {
            "context": self.context,
            "constant": self.constant,
            "traits": self.traits,
            "guides": [guide.to_state() for guide in self.guides],
            "patterns": self.patterns,
            "spells": pack(self.spells),
            "constants": self.constants.to_state(),
            "first_row": self.first_row.to_state(),
            "corridor": self.corridor and asdict(self.corridor),
            "steps": [step.to_state() for step in self.steps],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema) -> "SeriesModel":
        model = cls(
            schema,
            Context(*state["context"]),
            state["constant"],
            state["traits"],
            [Guide.from_state(guide) for guide in state["guides"]],
            state["patterns"],
            unpack(state["spells"]),
            Chain.from_state(state["constants"]),
            Chain.from_state(state["first_row"]),
            [],
        )
        model.corridor = state["corridor"] and Envelope(**state["corridor"])
        model.steps = [Step.from_state(step, model._width) for step in state["steps"]]
        return model


def _is_constant(x: Floats, firsts: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether a column keeps its first value throughout each run."""
    return np.array_equal(x, np.repeat(x[firsts], lengths), equal_nan=True)


def _patterns_of_gaps(values: Floats, constant: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct set of missing moving columns, and which of them each row has."""
    absent = np.isnan(values)
    absent[:, constant] = False
    if not absent.any():
        return absent[:1].copy(), np.zeros(len(absent), np.uint8)
    patterns, pattern_of_row = np.unique(absent, axis=0, return_inverse=True)
    return patterns, pattern_of_row.ravel()


def _filled(data: Dataset) -> list[Floats]:
    """The runs with their gaps bridged. A category's gap keeps the category before it."""
    usual = [np.quantile(x[~np.isnan(x)], 0.5, method="lower") for x in data.values.T]
    runs = []
    for run in data.runs:
        with_gaps = np.flatnonzero(np.isnan(run).any(axis=0))
        filled = run.copy() if len(with_gaps) else run
        for j in with_gaps:
            known, column = np.flatnonzero(~np.isnan(run[:, j])), data.schema.modelled[j]
            if column.role == "category" and len(known):
                filled[:, j] = run[known[np.maximum(np.searchsorted(known, np.arange(len(run)), "right") - 1, 0)], j]
            else:
                filled[:, j] = column.snap(interpolate(run[:, j], usual[j]))
        runs.append(filled)
    return runs


def _has_course(runs: list[Floats]) -> bool:
    """Whether entities begin in a state of their own, as discharges do and blocks cut from a log do not."""
    everything = np.concatenate(runs)[:: max(sum(map(len, runs)) // 20_000, 1)]
    firsts = np.array([run[0] for run in runs])
    for x, starts in zip(np.sort(everything, axis=0).T, firsts.T, strict=True):
        places = (np.searchsorted(x, starts, "left") + np.searchsorted(x, starts, "right")) / 2 / len(x)
        if abs(places.mean() - 0.5) > min(0.05 + 1.2 / np.sqrt(len(runs)), 0.4):
            return True
    return False


def _traits(schema: Schema) -> Floats:
    parts = [schema.lengths, schema.clock.steps if schema.clock else None, schema.counter]
    return np.column_stack([part for part in parts if part is not None]).astype(float)
