"""`trees` for tables: a chain over the columns, with timestamps taken apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.trees.chain import LEAST_BATCH, Chain
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import rng_from, seed_from
from synthmark.runtime.threads import parallel_map
from synthmark.schema.clock import DAY, wall_seconds
from synthmark.schema.columns import Column
from synthmark.schema.rules.dependencies import whole_dependencies
from synthmark.schema.schema import Dataset
from synthmark.schema.time_parts import TimeParts

BATCH = 1 << 15


@dataclass
class TableModel:
    times: TimeParts
    chain: Chain

    @classmethod
    def fit(
        cls,
        data: Dataset,
        inputs: Mapping[int, Sequence[int]],
        boosting: BoostingParameters,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> "TableModel":
        values, schema, columns = data.values, data.schema, data.schema.modelled
        times = TimeParts.find(values, columns)
        lookups = [lookup for lookup in whole_dependencies(schema.rules, columns) if not times.changes(lookup)]
        lookups += times.lookups
        parts = times.split(values) if times.anchors else values  # a split is a copy
        subjects = len(np.unique(data.subjects))
        chain = Chain.fit(
            parts, times.fields, boosting, rng, deadline, lookups=lookups, inputs=inputs, subjects=subjects
        )
        return cls(times, chain)

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        out, seed = np.empty((n, len(self.times.columns)), order="F"), seed_from(rng)
        edges = np.linspace(0, n, -(-n // BATCH) + 1).astype(int)

        def fill(batch: int) -> None:
            start, stop = edges[batch : batch + 2]
            out[start:stop] = self.times.join(
                self.chain.draw(max(stop - start, LEAST_BATCH), rng_from(seed, batch))[: stop - start]
            )

        parallel_map(fill, range(len(edges) - 1))
        return out

    def draw_given(self, most: int, bounds: Mapping[int, Bounds], rng: np.random.Generator) -> Floats:
        """Some rows that are in or near the bounds; the caller keeps those that are within."""
        inner = {j: limits for j, limits in bounds.items() if j not in self.times.durations}
        for j in set(self.times.anchors) & set(inner):
            inner[j] = Bounds(*wall_seconds(self.times.columns[j], np.array(inner[j])) // DAY)
        if not inner:
            return self.draw(BATCH, rng)
        return self.times.join(self.chain.draw_given(BATCH, inner, most, rng))

    def draw_counts(self, column: int, levels: Floats, counts: np.ndarray, rng: np.random.Generator) -> Floats:
        """Rows that have each level of the column so many times."""
        batches, seed = -(-int(counts.sum()) // BATCH), seed_from(rng)

        def draw(batch: int) -> Floats:
            share = (counts + batch) // batches
            return self.times.join(self.chain.draw_counts(column, levels, share, rng_from(seed, batch)))

        return np.concatenate(parallel_map(draw, range(batches)))

    def to_state(self) -> dict[str, Any]:
        return {"durations": self.times.to_state(), "chain": self.chain.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], columns: list[Column]) -> "TableModel":
        return cls(TimeParts.from_state(state["durations"], columns), Chain.from_state(state["chain"]))
