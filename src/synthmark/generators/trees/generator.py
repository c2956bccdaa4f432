"""The generator: a table model or a series model behind the common contract."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.generators.base import Generator
from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.requests.scenarios import Counts
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.generators.trees.related.database import DatabaseModel
from synthmark.generators.trees.related.groups import GroupedModel, needs_parents
from synthmark.generators.trees.related.siblings import Training
from synthmark.generators.trees.series import SeriesModel
from synthmark.generators.trees.series_conditions import plan_given
from synthmark.generators.trees.tables import TableModel
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import rng_from
from synthmark.runtime.threads import single_threaded_blas
from synthmark.schema.database.inference import Database
from synthmark.schema.database.schema import DatabaseSchema
from synthmark.schema.schema import Dataset, Run


@dataclass(kw_only=True, eq=False)
class Trees(Generator):
    """A split must gain `evidence` more deviance than chance would, and leave `min_rows` on each side.

    Raising either keeps the model further from single rows, at some cost in fidelity. In a table of under 3,000
    subjects, a split needs more evidence than the default.
    """

    name = "trees"
    kinds = ("table", "series", "database")

    bins: int = 32
    rounds: int = 150
    learning_rate: float = 0.4
    evidence: float = 1.5
    min_rows: int = 20

    def _check_options(self) -> None:
        checks.whole(self.bins, "bins", 2, 1024)
        checks.whole(self.rounds, "rounds", 1, 200)
        checks.whole(self.min_rows, "min_rows", 1)
        checks.non_negative(self.evidence, "evidence")
        if not 0 < checks.non_negative(self.learning_rate, "learning_rate") <= 1:
            raise ValueError(f"learning_rate must be above 0 and at most 1; got {self.learning_rate}")

    @property
    def _boosting(self) -> BoostingParameters:
        return BoostingParameters(self.bins, self.rounds, self.learning_rate, self.evidence, self.min_rows)

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        boosting, rng = self._boosting, rng_from(seed)
        self._model: TableModel | SeriesModel | None = None
        self._grouped: GroupedModel | None = None
        with single_threaded_blas():  # its sums then do not depend on the number of cores
            if needs_parents(data.schema):
                # A series that is made of groups keeps its model of steps too, which alone can follow `given`.
                training = Training(boosting, rng, deadline.share(1 + data.schema.is_series))
                self._grouped = GroupedModel.fit(data, training)
            if data.schema.is_series:
                self._model = SeriesModel.fit(data, boosting, rng, deadline)
            elif not self._grouped:
                self._model = TableModel.fit(data, self._free.inputs(), boosting, rng, deadline)

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        if self._grouped and self._schema.is_series:
            return self._grouped.draw_entities(np.array([run.length for run in runs]), rng)
        if self._grouped:
            return self._grouped.draw(runs[0].length, rng)
        if isinstance(self._model, TableModel):
            return self._model.draw(runs[0].length, rng)
        assert self._model is not None
        return self._model.draw(runs, self._model.draw_constants([run.template for run in runs], rng), {}, rng)

    def _propose(
        self, size: int, bounds: Mapping[int, Bounds], counts: Counts | None, rng: np.random.Generator
    ) -> Floats:
        if self._grouped:
            return self._repaired(self._grouped.propose(size, bounds, counts, rng))
        assert isinstance(self._model, TableModel)
        if counts:
            return self._repaired(self._model.draw_counts(*counts, rng))
        if bounds:
            return self._repaired(self._model.draw_given(size + size // 10 + 10, bounds, rng))
        return super()._propose(size, bounds, counts, rng)

    def _series_given(
        self, n: int | None, entities: int | None, given: Mapping[Hashable, Any], period: Any, rng: np.random.Generator
    ) -> tuple[list[Run], Floats]:
        assert isinstance(self._model, SeriesModel)
        runs, constants, paths = plan_given(self._model, n, entities, given, period, rng)
        values = self._repaired(self._model.draw(runs, constants, paths, rng))
        for j, path in paths.items():
            values[:, j] = path
        return runs, values

    def _unbounded(self) -> set[Hashable]:
        if not self._schema.modelled or not isinstance(self._model, SeriesModel):
            return set()
        return {self._schema.modelled[j].name for j in self._model.unbounded}

    def _fit_database(self, database: Database, seed: int, deadline: Deadline) -> DatabaseModel:
        with single_threaded_blas():
            return DatabaseModel.fit(database, Training(self._boosting, rng_from(seed), deadline), self.repair)

    def _restore_database(self, state: dict[str, Any], schema: DatabaseSchema) -> DatabaseModel:
        return DatabaseModel.from_state(state, schema, self.repair)

    def _state(self) -> dict[str, Any]:
        return (self._model.to_state() if self._model else {}) | (self._grouped.to_state() if self._grouped else {})

    def _restore(self, state: dict[str, Any]) -> None:
        schema, self._model = self._schema, None
        self._grouped = GroupedModel.from_state(state, schema) if needs_parents(schema) else None
        if schema.is_series:
            self._model = SeriesModel.from_state(state, schema)
        elif not self._grouped:
            self._model = TableModel.from_state(state, schema.modelled)
