"""`trees` for tables. Timestamps are taken apart for the chain: an anchor's day and time of day, and durations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.data.clock import DAY, from_wall_seconds, wall_seconds
from synthmark.data.columns import Column
from synthmark.data.conditions import Bounds
from synthmark.data.relations import Lookup, offset, related_times
from synthmark.generators.trees.chain import Chain, Field
from synthmark.generators.trees.questions import Effort
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import rng_from, seed_from
from synthmark.runtime.threads import parallel_map

BATCH = 1 << 15
_LEAST_BATCH = 300  # calibration needs a crowd, so a small sample is cut from a larger one


@dataclass
class TableModel:
    """The chain has the schema's columns, and then for each anchor its time of day and weekday."""

    columns: list[Column]
    durations: dict[int, int]  # each later timestamp's start
    chain: Chain

    @classmethod
    def fit(
        cls,
        values: Floats,
        columns: list[Column],
        lookups: list[Lookup],
        effort: Effort,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> "TableModel":
        model = cls(columns, related_times(values, columns), Chain([]))
        parts, fields = list(values.T), [field_of(column) for column in columns]
        lookups = [lookup for lookup in lookups if columns[lookup.value].role != "time"]
        for late, early in model.durations.items():
            parts[late] = (values[:, late] - values[:, early] + model._shift(late)).round(6)
            fields[late] = Field(False, 0 if min(columns[late].tick, columns[early].tick) >= 10**9 else None)
        for j in model._anchors:
            parts[j], clock = np.divmod(wall_seconds(columns[j], values[:, j]), DAY)
            days = np.arange(np.nanmin(parts[j]), np.nanmax(parts[j]) + 1)
            lookups.append(Lookup(j, len(parts) + 1, days, (days + 3) % 7))
            parts += [np.nan_to_num(clock, nan=np.nanmedian(clock)), (parts[j] + 3) % 7]
            fields += [fields[j], Field(False, 0)]
            fields[j] = Field(False, 0)
        model.chain = Chain.fit(
            np.column_stack([values[:, :0], *parts]), fields, effort, rng, deadline, lookups=lookups
        )
        return model

    @property
    def _anchors(self) -> list[int]:
        return [
            j for j, c in enumerate(self.columns) if c.role == "time" and not c.is_duration and j not in self.durations
        ]

    def _shift(self, late: int) -> float:
        return offset(self.columns[late]) - offset(self.columns[self.durations[late]])

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        out, seed = np.empty((n, len(self.columns)), order="F"), seed_from(rng)
        edges = np.linspace(0, n, -(-n // BATCH) + 1).astype(int)

        def fill(batch: int) -> None:
            start, stop = edges[batch : batch + 2]
            out[start:stop] = self._put_together(
                self.chain.draw(max(stop - start, _LEAST_BATCH), rng_from(seed, batch))[: stop - start]
            )

        parallel_map(fill, range(len(edges) - 1))
        return out

    def draw_given(self, most: int, bounds: Mapping[int, Bounds], rng: np.random.Generator) -> Floats:
        """Some rows that are in or near the bounds; the caller keeps those that are within."""
        inner = {j: limits for j, limits in bounds.items() if j not in self.durations}
        for j in set(self._anchors) & set(inner):
            inner[j] = Bounds(*wall_seconds(self.columns[j], np.array(inner[j])) // DAY)
        if not inner:
            return self.draw(BATCH, rng)
        return self._put_together(self.chain.draw_given(BATCH, inner, most, rng))

    def _put_together(self, parts: Floats) -> Floats:
        values = parts[:, : len(self.columns)]
        for i, j in enumerate(self._anchors):
            values[:, j] = from_wall_seconds(self.columns[j], parts[:, j] * DAY + parts[:, len(self.columns) + 2 * i])
        waiting = dict(self.durations)
        while waiting:
            late = next(late for late, early in waiting.items() if early not in waiting)
            values[:, late] += values[:, waiting.pop(late)] - self._shift(late)
        return values

    def to_state(self) -> dict[str, Any]:
        return {"durations": list(self.durations.items()), "chain": self.chain.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], columns: list[Column]) -> "TableModel":
        return cls(columns, dict(state["durations"]), Chain.from_state(state["chain"]))


def field_of(column: Column) -> Field:
    if column.role == "time":
        return Field(False, 0 if column.tick >= 10**9 else None)
    return Field(column.role == "category", column.decimals)
