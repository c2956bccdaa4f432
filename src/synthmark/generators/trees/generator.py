"""The generator: a table model or a series model behind the common contract."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.generators.base import Generator
from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.requests.scenarios import Counts
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.generators.trees.series import SeriesModel
from synthmark.generators.trees.series_conditions import plan_given
from synthmark.generators.trees.tables import TableModel
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import rng_from
from synthmark.runtime.threads import single_threaded_blas
from synthmark.schema.schema import Dataset, Run


@dataclass(kw_only=True, eq=False)
class Trees(Generator):
    """A split must gain `evidence` more deviance than chance would, and leave `min_rows` on each side.

    Raising either keeps the model further from single rows, at some cost in fidelity.
    """

    name = "trees"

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

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        boosting, rng = (
            BoostingParameters(self.bins, self.rounds, self.learning_rate, self.evidence, self.min_rows),
            rng_from(seed),
        )
        self._model: TableModel | SeriesModel
        with single_threaded_blas():  # its sums then do not depend on the number of cores
            if data.schema.layout.kind == "series":
                self._model = SeriesModel.fit(data, boosting, rng, deadline)
            else:
                self._model = TableModel.fit(data.values, data.schema, boosting, rng, deadline)

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        if isinstance(self._model, TableModel):
            return self._model.draw(runs[0].length, rng)
        return self._model.draw(runs, self._model.draw_constants([run.template for run in runs], rng), {}, rng)

    def _propose(
        self, size: int, bounds: Mapping[int, Bounds], counts: Counts | None, rng: np.random.Generator
    ) -> Floats:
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

    def _state(self) -> dict[str, Any]:
        return self._model.to_state()

    def _restore(self, state: dict[str, Any]) -> None:
        is_series = self._schema.layout.kind == "series"
        self._model = (
            SeriesModel.from_state(state, self._schema)
            if is_series
            else TableModel.from_state(state, self._schema.modelled)
        )
