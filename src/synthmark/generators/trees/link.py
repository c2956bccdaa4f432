"""One column of a chain, and the rows that a chain is fitted on or has drawn so far."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synthmark.generators.marginal import Marginal
from synthmark.generators.trees.conditional import Conditional
from synthmark.generators.trees.regression import Regression
from synthmark.generators.trees.ties import Ties
from synthmark.io.model_file import stored
from synthmark.kernels._ext.boosting import bin_values
from synthmark.kernels.checks import Floats
from synthmark.runtime.threads import spans
from synthmark.schema.rules.relations import FunctionalDependency

_ROWS_AT_ONCE = 1 << 16  # keeps temporary arrays small beside the table


@dataclass
class Link:
    """One column of the chain. A known column is only a feature, and has neither `model` nor `lookup`."""

    column: int
    unordered: bool
    decimals: int | None
    edges: Floats  # bin it as a feature
    marginal: Marginal  # of a category: its values, most frequent first
    parents: list[int] = field(default_factory=list)  # positions in the chain
    regression: Regression | None = None
    prediction_edges: list[Floats] = field(default_factory=list)  # bin the regression's predictions as features
    residual: bool = False  # whether `model` is of the standardised residual of the normal score
    model: Conditional | None = None
    lookup: FunctionalDependency | None = None
    ties: Ties | None = None  # with them, `regression` and `model` are of the other rows
    weekdays: Floats | None = None  # their shares, for a column of sparse dates

    def feature(self, x: Floats) -> Floats:
        if not self.unordered:
            return x
        return np.searchsorted(self.marginal.ends[:-1], np.mean(self.marginal.span_of(x), axis=0)).astype(float)

    def draw_own(self, codes: np.ndarray, rng: np.random.Generator, calibrated: bool) -> Floats:
        """What `model` gives for these features. Labels are drawn together, so that each rare one gets its rows."""
        assert self.model is not None
        if calibrated or self.unordered:
            return self.model.marginal.values_at(self.model.dichotomies.draw(codes, rng, calibrated))
        return self.model.marginal.values_at(self.model.dichotomies.draw_singly(codes, rng))

    def rounded(self, x: Floats) -> Floats:
        return x if self.decimals is None else np.round(x, self.decimals)

    def to_state(self) -> dict[str, Any]:
        return stored(self, "column unordered decimals edges parents prediction_edges residual weekdays") | {
            "marginal": self.marginal.to_state(),
            "regression": self.regression and self.regression.to_state(),
            "model": self.model and self.model.to_state(),
            "lookup": self.lookup and stored(self.lookup, "key value keys values"),
            "ties": self.ties and self.ties.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Link":
        features = len(state["parents"]) + len(state["prediction_edges"])
        parts: dict[str, Any] = {
            "marginal": Marginal(**state["marginal"]),
            "regression": state["regression"] and Regression.from_state(state["regression"]),
            "model": state["model"] and Conditional.from_state(state["model"], features),
            "lookup": state["lookup"] and FunctionalDependency(**state["lookup"]),
            "ties": state.get("ties") and Ties.from_state(state["ties"], features),
        }
        return cls(**(state | parts))


class ChainRows:
    """The columns so far, in the three forms that later columns use."""

    def __init__(self, n: int, width: int, real: Sequence[Floats] = ()) -> None:
        """`real` holds the columns of a fit, which are read where they are."""
        self.values = np.empty((n, 0 if real else width), order="F")
        self.scores, self.codes = np.zeros((n, width), order="F"), np.empty((n, width), np.uint8, order="F")
        self._real = real

    def column(self, position: int) -> Floats:
        return self._real[position] if self._real else self.values[:, position]

    def set(self, position: int, link: Link, x: Floats) -> None:
        self.values[:, position] = x
        self.encode(position, link)

    def encode(self, position: int, link: Link) -> None:
        """Works out a column's codes and scores from its values."""
        for span in spans(len(self.codes), _ROWS_AT_ONCE):
            x = self.column(position)[span]
            bin_values(link.feature(x), link.edges, self.codes[span, position])
            if not link.unordered:
                self.scores[span, position] = link.marginal.normal_scores(x)

    def take(self, rows: np.ndarray) -> "ChainRows":
        taken = copy.copy(self)
        taken.values, taken.scores, taken.codes = (
            np.asfortranarray(a[rows]) for a in (self.values, self.scores, self.codes)
        )
        return taken
