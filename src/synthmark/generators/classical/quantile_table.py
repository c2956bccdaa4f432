"""What `copula` and `bayesnet` share: each column keeps its own distribution, and the method only joins them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.generators.base import Generator
from synthmark.generators.marginal import Marginal
from synthmark.io.model_file import pack, unpack
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import rng_from
from synthmark.schema.schema import Dataset, Run
from synthmark.schema.time_parts import TimeParts

_MARGINAL_KEYS = ("ends", "lows", "highs")


@dataclass(kw_only=True, eq=False)
class QuantileTable(Generator):
    """A table method that draws a quantile for each cell. Timestamps are taken apart first, as in `trees`."""

    kinds = ("table",)

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        self._times = TimeParts.find(data.values, data.schema.modelled)
        parts = self._times.split(data.values)
        categorical = [field.unordered for field in self._times.fields]
        self._marginals = [_marginal_of(x, is_category) for x, is_category in zip(parts.T, categorical, strict=True)]
        pieces = [_piece_of(marginal, x) for marginal, x in zip(self._marginals, parts.T, strict=True)]
        self._join(pieces, categorical, data, rng_from(seed), deadline)

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        parts = self._draw_quantiles(runs[0].length, rng)
        for j, marginal in enumerate(self._marginals):
            parts[:, j] = marginal.values_at(parts[:, j])
        return self._times.join(self._times.reconcile(parts))

    def _state(self) -> dict[str, Any]:
        marginals = {key: pack([getattr(marginal, key) for marginal in self._marginals]) for key in _MARGINAL_KEYS}
        return {"durations": self._times.to_state(), "marginals": marginals}

    def _restore(self, state: dict[str, Any]) -> None:
        self._times = TimeParts.from_state(state["durations"], self._schema.modelled)
        arrays = [unpack(state["marginals"][key]) for key in _MARGINAL_KEYS]
        self._marginals = [Marginal(*own) for own in zip(*arrays, strict=True)]

    # What a method supplies.

    def _join(
        self,
        pieces: list[np.ndarray],
        categorical: list[bool],
        data: Dataset,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        """Learns how the columns depend on each other, from the piece of its marginal that each cell lies in."""
        raise NotImplementedError

    def _draw_quantiles(self, rows: int, rng: np.random.Generator) -> Floats:
        """From 0 to 1, with a column for each marginal."""
        raise NotImplementedError


def _marginal_of(x: Floats, is_category: bool) -> Marginal:
    if is_category:
        return Marginal.of_categories(*np.unique(x, return_counts=True))
    return Marginal.of_numbers(x)


def _piece_of(marginal: Marginal, x: Floats) -> np.ndarray:
    first, last = marginal.span_of(x)
    pieces = np.searchsorted(marginal.ends[:-1], (first + last) / 2, "right")
    return pieces.astype(np.int32)
