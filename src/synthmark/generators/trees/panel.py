"""`trees` for many or short entities: each one's constants, then its first row, then all columns step by step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from synthmark.generators.decomposition.timeline import Timeline
from synthmark.generators.trees.chain import Chain
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.generators.trees.envelope import Envelope
from synthmark.generators.trees.screening import screen
from synthmark.generators.trees.steps import HISTORY, LagMatrix, Step, probe_of
from synthmark.io.model_file import stored
from synthmark.kernels._ext.stepping import ColumnStep, run_steps
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.locks import cached_property
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import rng_from, seed_from
from synthmark.runtime.threads import parallel_map, spans
from synthmark.schema.columns import Column
from synthmark.schema.schema import Run, Schema
from synthmark.schema.splits import by_piece, piece_of_row
from synthmark.schema.time_parts import Field, field_of

_START_ROWS, _START_SPACING = 3000, 8  # rows that stand for first ones: so many at most, so far apart
_STEPS_AT_ONCE = 1 << 13  # between which Ctrl-C is heard
_ENTITIES_AT_ONCE = 1024
_ATTEMPTS = 6  # to stay within the envelope
_ALWAYS = 0.98  # of the steps; the others are where the released range cut a real entity's count short
_ERAS = 16  # parts of the whole span; finer ones would tell what happened on a given day


class Slots(NamedTuple):
    """Where each part lies in a row of the stepping table. Cell 0 is zero."""

    calendar: range
    position: range
    entity: range  # its traits, and then its constants
    headings: range
    moving: range


@dataclass
class PanelModel:
    schema: Schema
    columns: list[Column]
    constant: list[int]  # columns that never change within an entity
    traits: Floats  # by real run: its length, spacing and ordered key, where entities have a course of their own
    cycles: list[str]
    has_positions: bool  # whether a step knows how far along its entity it is
    has_times: bool  # whether it knows its era, and the gaps before and after it
    # Where the last moving column numbers the patterns of gaps: by pattern, which columns it lacks. A column keeps
    # its last value through a gap, in fitting and drawing alike, so that the others see the same thing in both.
    gaps: np.ndarray | None = None
    constants: Chain = field(default_factory=lambda: Chain([]))
    first_row: Chain = field(default_factory=lambda: Chain([]))
    steps: list[Step] = field(default_factory=list)
    envelope: Envelope | None = None

    @cached_property
    def moving(self) -> list[int]:
        return [j for j in range(len(self.columns)) if j not in self.constant]

    @property
    def heading_count(self) -> int:
        return 0

    @cached_property
    def slots(self) -> Slots:
        sizes = [
            len(self.cycles) + 3 * self.has_times,
            3 * self.has_positions,
            self.traits.shape[1] + len(self.constant),
            self.heading_count,
            len(self.moving),
        ]
        ends = 1 + np.cumsum(sizes)
        return Slots(*(range(end - size, end) for end, size in zip(ends.tolist(), sizes, strict=True)))

    @cached_property
    def described(self) -> dict[int, Column]:
        """The column that each of the table's constant and moving cells holds."""
        cells = [*self.slots.entity[self.traits.shape[1] :], *self.slots.moving]
        return dict(zip(cells, (self.columns[j] for j in self.constant + self.moving), strict=True))

    @cached_property
    def _start_cells(self) -> list[int]:
        """What a first row is drawn from. Not its position, since any row may stand for a first one."""
        return [*self.slots.calendar, *self.slots.entity, *self.slots.headings]

    def fit(
        self,
        values: Sequence[Floats],
        is_seen: Sequence[np.ndarray],
        lengths: np.ndarray,
        stamps: Floats | None,
        means: Mapping[int, int],
        boosting: BoostingParameters,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> "PanelModel":
        """Moving columns come with their gaps filled. `means` names the constant that holds a column's entity mean."""
        firsts, has_course = np.cumsum(lengths) - lengths, self.traits.shape[1] > 0
        fields = [Field(False)] * self.traits.shape[1] + [field_of(self.columns[j]) for j in self.constant]
        entities = np.column_stack([self.traits, *(values[j][firsts] for j in self.constant)])
        self.constants = Chain.fit(entities, fields, boosting, rng, deadline.share(10), known=self.traits.shape[1])
        if not self.moving:
            return self

        table = self._tables(lengths, lengths, stamps, entities)
        rows = np.arange(lengths.sum()) + HISTORY * (1 + piece_of_row(lengths))  # the data's, in the table
        for cell, j in zip(self.slots.moving, self.moving, strict=True):
            table[rows, cell] = values[j]
        for before in range(1, HISTORY + 1):
            table[rows[firsts] - before] = table[rows[firsts]]
        if has_course:
            self.envelope = Envelope.fit(by_piece(table[rows, self.slots.moving.start :], lengths))
        self._fit_first_row(table, rows[firsts] if has_course else rows, has_course, boosting, rng, deadline.share(5))
        later = np.delete(np.arange(len(rows)), firsts)
        self._fit_steps(table, rows[later], [is_seen[j][later] for j in self.moving], means, boosting, deadline)
        return self

    def _tables(self, lengths: np.ndarray, wholes: np.ndarray, stamps: Floats | None, entities: Floats) -> Floats:
        """The runs' stepping tables end to end, each after HISTORY rows, with all that is known before the values.

        `wholes` are the lengths that the entities would have if none were cut short.
        """
        slots, run = self.slots, piece_of_row(lengths)
        table = np.zeros((lengths.sum() + HISTORY * len(lengths), slots.moving.stop))
        rows = np.arange(len(run)) + HISTORY * (1 + run)
        known = []
        if slots.calendar:
            known += list(Timeline.of(self.schema, stamps, lengths).features(self.cycles).T)
        if self.has_times and stamps is not None and self.schema.time_column is not None:
            low, high = self.schema.time_column.low, self.schema.time_column.high
            gaps = np.diff(stamps) * (np.diff(run) == 0)
            known += [np.floor(_ERAS * (stamps - low) / (high - low or 1)), np.r_[0, gaps], np.r_[gaps, 0]]
        if self.has_positions:
            gone = np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]
            whole = np.maximum(lengths, wholes)[run]
            known += [gone, whole - gone, gone / whole]
        known += [x[run] for x in np.nan_to_num(entities, nan=-1).T]
        for cell, x in enumerate(known, 1):
            table[rows, cell] = x
        return table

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
        cells = [*self._start_cells, *self.slots.moving]
        fields = [field_of(self.described[cell]) if cell in self.described else Field(False) for cell in cells]
        known = len(self._start_cells)
        self.first_row = Chain.fit(table[rows[:, None], cells], fields, boosting, rng, deadline, known=known)

    def _fit_steps(
        self,
        table: Floats,
        rows: np.ndarray,
        is_seen: list[np.ndarray],
        means: Mapping[int, int],
        boosting: BoostingParameters,
        deadline: Deadline,
    ) -> None:
        slots, cell_of = self.slots, dict(zip(self.constant + self.moving, self.described, strict=True))
        order = sorted(slots.moving, key=lambda cell: (self._turn(cell), -len(np.unique(table[:, cell]))))
        first_constant = slots.entity.stop - len(self.constant)
        constants = screen(table, probe_of(rows), order, list(range(first_constant, slots.entity.stop)))
        matrix = LagMatrix(
            table,
            rows,
            positions={cell: position for position, cell in enumerate(order)},
            guides={cell_of[j]: cell_of[mean] for j, mean in means.items()},
            unordered={cell for cell, column in self.described.items() if column.role == "category"},
            known={cell: [*range(1, first_constant), *constants[cell]] for cell in order},
            others=screen(table, probe_of(rows), order, order),
        )
        with Progress("Fitting trees", len(order)) as progress:
            for done, cell in enumerate(order):
                seen, share = is_seen[cell - slots.moving.start], deadline.share(len(order) - done)
                self.steps.append(Step.fit(matrix, cell, self.described[cell], seen, boosting, share))
                progress.advance()

    def _turn(self, cell: int) -> int:
        """Columns that are never missing go first, since they may cause gaps. The pattern of gaps is next."""
        if self.gaps is None:
            return 0
        return 1 if cell == self.slots.moving[-1] else 2 * bool(self._is_gap(cell).any())

    def _is_gap(self, cell: int) -> np.ndarray:
        """By pattern."""
        assert self.gaps is not None
        return np.ascontiguousarray(self.gaps[:, self.moving[cell - self.slots.moving.start]])

    def _compiled(self, step: Step) -> ColumnStep:
        compiled, cells = step.compiled(self.described[step.column]), self.slots.moving
        if self._turn(step.column) > 1:
            compiled.hold_in_gaps(cells[-1], step.column - cells.stop, self._is_gap(step.column))
        return compiled

    def draw_constants(self, templates: Sequence[int], rng: np.random.Generator) -> Floats:
        """A row for each entity: its template's traits, and new constants."""
        traits = self.traits[list(templates)]
        return self.constants.draw(len(traits), rng, traits) if self.constant else traits

    def draw(
        self, runs: Sequence[Run], entities: Floats, given: Mapping[int, Floats], rng: np.random.Generator
    ) -> Floats:
        """Columns in `given` follow that path, which has a value for each row of all the runs."""
        lengths = np.array([run.length for run in runs])
        starts = np.r_[0, np.cumsum(lengths)]
        out = np.empty((starts[-1], len(self.columns)), order="F")
        out[:, self.constant] = np.repeat(entities[:, self.traits.shape[1] :], lengths, axis=0)
        if not self.moving:
            return out
        first, seed = self.slots.moving.start, seed_from(rng)
        held = {first + self.moving.index(j): path for j, path in given.items()}
        steps = [self._compiled(step) for step in self._free_steps() if step.column not in held]

        def fill(job: tuple[int, Floats, Floats]) -> None:
            number, table, first_row = job
            rows, own_rng, fewest = slice(*starts[number : number + 2]), rng_from(seed, number), np.inf
            whole = self.schema.lengths[runs[number].template]
            for _ in range(_ATTEMPTS):
                table[HISTORY:, first:] = first_row
                for cell, path in held.items():
                    table[HISTORY:, cell] = path[rows]
                self._step_through(table, steps, set(held), own_rng)
                values = table[HISTORY:, first:]
                violations = self.envelope.violations(values, whole) if self.envelope and not held else 0
                if violations < fewest:
                    out[rows, self.moving], fewest = values, violations
                if not violations:
                    break
            progress.advance(runs[number].length)

        with Progress("Sampling", len(out)) as progress:
            for group in spans(len(runs), _ENTITIES_AT_ONCE):
                tables = list(self._plan(runs[group], entities[group], rng))
                inputs = np.array([table[HISTORY, self._start_cells] for table in tables])
                first_rows = self.first_row.draw(len(tables), rng, inputs)[:, -len(self.moving) :]
                self._leave_room_to_count(first_rows, lengths[group])
                parallel_map(fill, list(zip(range(group.start, group.stop), tables, first_rows, strict=True)))
        return out

    def _leave_room_to_count(self, first_rows: Floats, lengths: np.ndarray) -> None:
        """A column that always takes one step, as an age does, starts far enough from its end not to stop there."""
        for step in self.steps:
            sizes, column = step.model.marginal, self.described[step.column]
            is_from_last = step.base == step.column - self.slots.moving.stop
            shares = np.diff(sizes.ends, prepend=0)
            if is_from_last and shares.max() > _ALWAYS:
                x = first_rows[:, step.column - self.slots.moving.start]
                total = sizes.lows[shares.argmax()] * (lengths - 1)
                x[:] = np.clip(np.clip(x + total, column.low, column.high) - total, column.low, column.high)

    def _free_steps(self) -> list[Step]:
        return self.steps

    def _plan(self, runs: Sequence[Run], entities: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        lengths = np.array([run.length for run in runs])
        stamps = self.schema.stamps(runs) if self.slots.calendar else None
        table = self._tables(lengths, self.schema.lengths[[run.template for run in runs]], stamps, entities)
        return iter(by_piece(table, lengths + HISTORY))

    def _step_through(self, table: Floats, steps: list[ColumnStep], held: set[int], rng: np.random.Generator) -> None:
        """Draws the rows after the first, in place."""
        table[:HISTORY] = table[HISTORY]
        for span in spans(len(table) - HISTORY - 1 if steps else 0, _STEPS_AT_ONCE):
            run_steps(steps, table, rng.random((span.stop - span.start, len(steps))), HISTORY + 1 + span.start)

    def to_state(self) -> dict[str, Any]:
        return stored(self, "constant traits cycles has_positions has_times gaps") | {
            "constants": self.constants.to_state(),
            "first_row": self.first_row.to_state(),
            "steps": [step.to_state() for step in self.steps],
            "envelope": self.envelope and stored(self.envelope, "lows highs"),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, columns: list[Column]) -> "PanelModel":
        model = cls(
            schema, columns, *(state[key] for key in ["constant", "traits", "cycles", "has_positions", "has_times"])
        )
        model.constants, model.first_row = Chain.from_state(state["constants"]), Chain.from_state(state["first_row"])
        model.gaps = state.get("gaps")
        model.steps = [Step.from_state(step, model.slots.moving.stop) for step in state["steps"]]
        model.envelope = state["envelope"] and Envelope(**state["envelope"])
        return model
