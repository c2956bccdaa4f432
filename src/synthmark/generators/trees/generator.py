"""The generator: a table model or a series model behind the common contract."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from synthmark.generators.base import Generator
from synthmark.generators.requests import conditions
from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.requests.planning import plan_runs
from synthmark.generators.requests.scenarios import Counts
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.generators.trees.series import SeriesModel
from synthmark.generators.trees.tables import TableModel
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import rng_from
from synthmark.runtime.threads import single_threaded_blas
from synthmark.schema.columns import Column
from synthmark.schema.schema import Dataset, Run

_CANDIDATES = 20_000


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
        self, n: int | None, entities: int | None, given: Mapping[Hashable, Any], rng: np.random.Generator
    ) -> tuple[list[Run], Floats]:
        """A counting key picks the entities to take after, constants are drawn to fit, and other columns are held."""
        model, schema, rest = self._model, self._schema, dict(given)
        assert isinstance(model, SeriesModel)
        among = np.arange(len(schema.lengths))
        for name in given:
            if schema.counter is not None and schema.column(name, "given").name == schema.layout.entity[-1]:
                counter = Column(name, "number", "int64", 0, schema.counter.min(), schema.counter.max(), 0)
                among = among[conditions.to_bounds(counter, rest.pop(name)).holds(schema.counter)]
        bounds = self._bounds(rest)
        fixed = {model.constant_position(j): bounds.pop(j) for j in model.constant if j in bounds}
        for j, limits in bounds.items():
            if not limits.low == limits.high:
                raise ValueError(
                    f"given can hold {schema.modelled[j].name!r} at one value, but not within a range or "
                    "missing: it changes along the series"
                )

        candidates = np.resize(among, max(_CANDIDATES, len(among)) if len(among) else 0)
        constants = model.draw_constants(candidates.tolist(), rng)
        suits = conditions.within(constants, fixed)
        if not suits.any():
            raise ValueError(f"given {conditions.describe(given)} is impossible: no entity is like that")
        # Candidates that suit stand in for real runs, so lengths follow the condition too.
        picks = plan_runs(schema, schema.lengths[candidates[suits]], n, entities, rng)
        runs = [replace(pick, template=int(candidates[suits][pick.template])) for pick in picks]
        forced = {j: np.full(sum(run.length for run in runs), limits.low) for j, limits in bounds.items()}
        values = self._repaired(model.draw(runs, constants[suits][[pick for pick, _ in picks]], forced, rng))
        for j, path in forced.items():
            values[:, j] = path
        return runs, values

    def _state(self) -> dict[str, Any]:
        return self._model.to_state()

    def _restore(self, state: dict[str, Any]) -> None:
        is_series = self._schema.layout.kind == "series"
        self._model = (
            SeriesModel.from_state(state, self._schema)
            if is_series
            else TableModel.from_state(state, self._schema.modelled)
        )
