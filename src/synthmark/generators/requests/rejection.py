"""A table's rows that keep the rules, from any method: a row that cannot be mended is drawn again."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.requests.free_columns import FreeColumns
from synthmark.generators.requests.quotas import draw_and_discard, level_of
from synthmark.generators.requests.scenarios import Counts, Proposer
from synthmark.kernels.checks import Floats
from synthmark.schema.schema import Run

_ROUNDS = 4  # of drawing again, before the rest borrow values
_LEAST_ROUND = 300  # a row is mended with the help of others, so a few are drawn among many
_MOST_PER_ROW = 3  # draws in one round, for each row of the sample
_SURPLUS = 1.3  # over the draws that a round is expected to need
_LEAST_POOL = 5000  # for a condition that the method cannot aim at
_DRAWS_PER_COUNT = 100  # for a quota that the method cannot aim at


@dataclass
class RowSource:
    """`method` proposes free columns, and this proposes whole rows."""

    free: FreeColumns
    method: Proposer

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """Exactly n rows."""
        parts, drawn, lacking, size = [], 0, n, n
        for _ in range(_ROUNDS + 1):
            parts.append(self.propose(size, {}, None, rng)[:lacking])
            drawn, lacking = drawn + size, lacking - len(parts[-1])
            if not lacking:
                return parts[0] if len(parts) == 1 else np.concatenate(parts)
            needed = _SURPLUS * lacking * drawn / max(n - lacking, 1)
            size = max(int(min(needed, _MOST_PER_ROW * n)), _LEAST_ROUND)
        free = self.method(size := max(lacking, _LEAST_ROUND), {}, None, rng)
        return np.concatenate([*parts, self.free.complete(free, [Run(0, size)], rng)[:lacking]])

    def propose(
        self, size: int, bounds: Mapping[int, Bounds], counts: Counts | None, rng: np.random.Generator
    ) -> Floats:
        """Up to about `size` rows. The method aims at the bounds and counts of the columns that it has."""
        if counts is not None:
            column, levels, wanted = counts
            if (position := self.free.position(column)) is None:
                return self._by_discarding(counts, rng)
            counts = (position, levels, wanted)
        positions = {j: self.free.position(j) for j in bounds}
        aimed = {position: bounds[j] for j, position in positions.items() if position is not None}
        size = size if len(aimed) == len(bounds) else max(size, _LEAST_POOL)
        return self.free.sound_rows(self.method(size, aimed, counts, rng), bounds, rng)

    def _by_discarding(self, counts: Counts, rng: np.random.Generator) -> Floats:
        column, levels, wanted = counts
        return draw_and_discard(
            lambda size, _: self.propose(size, {}, None, rng),
            lambda values: level_of(levels, values[:, column]),
            wanted,
            rng,
            limit=max(_DRAWS_PER_COUNT * int(wanted.sum()), _LEAST_POOL),
        ).values
