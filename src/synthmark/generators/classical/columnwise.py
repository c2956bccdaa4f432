"""Series methods that model each column alone. Categories and gaps are drawn as spells, for all of them."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from synthmark.generators.base import Generator
from synthmark.generators.decomposition.structure import Structure, is_multiplicative
from synthmark.generators.decomposition.timeline import Timeline
from synthmark.io.model_file import pack, unpack
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import rng_from
from synthmark.runtime.threads import get_threads, parallel_map
from synthmark.schema.gaps import count_spells, draw_spells, interpolate
from synthmark.schema.schema import Dataset, Run
from synthmark.schema.splits import by_piece

Model = TypeVar("Model")

LEVEL_POINTS = 3  # a level is the mean of this many points, so that no real value is stored
_MISSING = -1
_SHORTEST_SEASONAL = 12  # rows: three years of quarters
_NEIGHBOURS = 40  # entities, in order of length, among which a column is exchanged


class ColumnWise(Generator):
    """A subclass sees only the numeric columns, with their gaps bridged."""

    kinds = ("series",)
    seasonal = False  # whether it is fitted with the calendar's cycles taken out, which sampling puts back

    @property
    def _numeric(self) -> list[int]:
        return [j for j, column in enumerate(self._schema.modelled) if column.role != "category"]

    @property
    def _with_spells(self) -> list[int]:
        return [j for j, column in enumerate(self._schema.modelled) if column.role == "category" or column.missing]

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        numeric, real_runs = self._numeric, self._unlinked(data, rng_from(seed, 2**30))
        means = [float(np.nanmean(data.values[:, j])) for j in numeric]
        runs = [[interpolate(run[j], mean) for j, mean in zip(numeric, means, strict=True)] for run in real_runs]
        seasons = self._take_out_seasons(data, runs, deadline) if self.seasonal else []
        self._kept = self._fit_numbers(runs, seed, deadline)
        self._seasons = [seasons[kept] for kept in self._kept] if seasons else []
        self._spells = [
            count_spells(np.where(np.isnan(run[j]), _MISSING, 0 if j in numeric else run[j]))
            for run in (real_runs[kept] for kept in self._kept)
            for j in self._with_spells
        ]

    def _take_out_seasons(
        self, data: Dataset, runs: list[list[Floats]], deadline: Deadline
    ) -> list[list[Structure | None]]:
        """Adjusts runs[run][column] in place. Many entities get none: each one's would be a likeness of it."""
        if data.schema.entities_are_subjects or data.lengths.min() < _SHORTEST_SEASONAL:
            return []
        stamps = [None] * len(runs) if data.stamps is None else data.by_run(data.stamps)
        seasons: list[list[Structure | None]] = []
        for number, run in enumerate(runs):
            timeline = Timeline.of(data.schema, stamps[number], data.lengths[[number]], number)
            seasons.append([None] * len(run))
            for column, x in enumerate(run):
                structure = Structure.fit(timeline, x, is_multiplicative(x), has_calendar=not deadline.expired)
                if structure.has_cycles:
                    seasons[-1][column], run[column] = structure, structure.shift_cycles(timeline, x, -1)
        return seasons

    def _put_in_seasons(self, values: Floats, slots: list[int], runs: Sequence[Run]) -> None:
        for rows, slot, run in zip(by_piece(values, np.array([run.length for run in runs])), slots, runs, strict=True):
            if any(self._seasons[slot]):
                stamps = self._schema.stamps([run]) if self._schema.clock else None
                timeline = Timeline.of(self._schema, stamps, np.array([run.length]), run.template)
                for j, season in zip(self._numeric, self._seasons[slot], strict=True):
                    if season is not None:
                        rows[:, j] = season.shift_cycles(timeline, rows[:, j], 1)

    def _unlinked(self, data: Dataset, rng: np.random.Generator) -> list[list[Floats]]:
        """runs[run][column]. Where entities are subjects, each column comes from another of about the same length.

        A new entity takes after one run, and would otherwise be one real subject under a new key.
        """
        runs = [list(run.T) for run in data.runs]
        if not data.schema.entities_are_subjects or data.schema.min_subjects == 1:
            return runs
        ranks = np.argsort(np.lexsort((rng.random(len(runs)), data.lengths)))
        for j, column in enumerate(zip(*runs, strict=True)):
            is_curve = any(np.nanmax(x) > np.nanmin(x) for x in column if not np.isnan(x).all())
            if not (self.follows_real_course and is_curve and j in self._numeric):
                donors = np.argsort(ranks + rng.uniform(0, _NEIGHBOURS, len(runs)))[ranks]
                for run, donor in zip(runs, donors, strict=True):
                    run[j] = column[donor]
        return runs

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        slots = {int(template): slot for slot, template in enumerate(self._kept)}
        asked, runs = runs, [Run(slots.get(template, template % len(slots)), n) for template, n in runs]
        numeric, with_spells = self._numeric, self._with_spells
        values = np.empty((sum(run.length for run in runs), len(self._schema.modelled)), order="F")
        with Progress("Sampling", len(numeric)) as progress:
            for number, j in enumerate(numeric):
                values[:, j] = np.concatenate(self._draw_numbers(number, runs, rng))
                progress.advance()
        if self._seasons:
            self._put_in_seasons(values, [run.template for run in runs], asked)
        for number, j in enumerate(with_spells):
            states = np.concatenate(
                [draw_spells(self._spells[slot * len(with_spells) + number], n, rng) for slot, n in runs]
            )
            values[:, j] = np.where(states == _MISSING, np.nan, values[:, j] if j in numeric else states)
        return values

    def _state(self) -> dict[str, Any]:
        seasons = [[season and season.to_state() for season in run] for run in self._seasons]
        return {"kept": self._kept, "spells": pack(self._spells), "seasons": seasons}

    def _restore(self, state: dict[str, Any]) -> None:
        self._kept, self._spells = state["kept"], unpack(state["spells"])
        self._seasons = [[saved and Structure.from_state(saved) for saved in run] for run in state["seasons"]]

    def _fit_numbers(self, runs: list[list[Floats]], seed: int, deadline: Deadline) -> np.ndarray:
        """Fits runs[run][column]. Returns the numbers of the runs that can serve as templates."""
        raise NotImplementedError

    def _draw_numbers(self, column: int, runs: Sequence[Run], rng: np.random.Generator) -> list[Floats]:
        """One path for each run. Templates count among those that `_fit_numbers` returned."""
        raise NotImplementedError


@dataclass(kw_only=True, eq=False)
class PerRun(ColumnWise, Generic[Model]):
    """A model for each column of each entity. A new entity is a fresh draw from one entity's models.

    `seasonal=False`, or `preset="paper"`, leaves the calendar's cycles to the model itself, as PVS-GEN's paper does.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": {"seasonal": False}}

    seasonal: bool = True

    def _fit_numbers(self, runs: list[list[Floats]], seed: int, deadline: Deadline) -> np.ndarray:
        width = len(runs[0])
        order = rng_from(seed).permutation(len(runs)).tolist()  # so that a time limit leaves a fair sample
        jobs = [(run, column) for run in order for column in range(width)]

        def fit(number: int) -> Model | None:
            run, column = jobs[number]
            if number >= width and deadline.expired:
                return None
            share = deadline.share((width - column) / get_threads())
            model = self._fit_one(runs[run][column], column, rng_from(seed, run, column), share)
            progress.advance()
            return model

        with Progress(f"Fitting {self.name}", len(jobs)) as progress:
            # On short runs the work is mostly Python's, and threads would only queue for the GIL.
            threaded = width and np.mean([len(run[0]) for run in runs]) >= 2000
            fitted = parallel_map(fit, range(len(jobs))) if threaded else [fit(i) for i in range(len(jobs))]
        by_run: dict[int, Any] = {run: fitted[i * width : (i + 1) * width] for i, run in enumerate(order)}
        kept = [run for run in range(len(runs)) if all(model is not None for model in by_run[run])]
        if len(kept) < len(runs):
            warnings.warn(f"time_limit left time for {len(kept)} of {len(runs)} entities", stacklevel=4)
        self.models_: list[list[Model]] = [by_run[run] for run in kept]
        return np.array(kept)

    def _draw_numbers(self, column: int, runs: Sequence[Run], rng: np.random.Generator) -> list[Floats]:
        return [self._draw_one(self.models_[slot][column], column, n, rng) for slot, n in runs]

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"models": pack([self._to_numbers(m) for run in self.models_ for m in run])}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        pieces, width = iter(unpack(state["models"])), len(self._numeric)
        self.models_ = [[self._from_numbers(next(pieces), column) for column in range(width)] for _ in self._kept]

    def _fit_one(self, x: Floats, column: int, rng: np.random.Generator, deadline: Deadline) -> Model:
        raise NotImplementedError

    def _draw_one(self, model: Model, column: int, n: int, rng: np.random.Generator) -> Floats:
        raise NotImplementedError

    def _to_numbers(self, model: Model) -> Floats:
        raise NotImplementedError

    def _from_numbers(self, numbers: Floats, column: int) -> Model:
        raise NotImplementedError
