"""The model of one column given its features, for tables and series alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.generators.marginal import Marginal
from synthmark.generators.trees.dichotomies import BoostingParameters, NestedDichotomies, group_categories
from synthmark.generators.trees.staircase import Location
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import standard_deviation
from synthmark.runtime.deadline import Deadline
from synthmark.schema.splits import at_most

_ROWS_PER_BIN = 15
_REFINEMENT = 16  # a bin is divided into at most about so many
_SECONDS_TO_CHOOSE = 0.01  # about what it takes to choose and bin one column's features
_RIDGE_ROWS = 50_000  # more would hardly move a few dozen weights, and would take copies of the whole table


@dataclass
class Conditional:
    marginal: Marginal
    dichotomies: NestedDichotomies

    @classmethod
    def fit(
        cls,
        x: Floats,
        codes: np.ndarray,
        unordered: Sequence[bool],
        boosting: BoostingParameters,
        deadline: Deadline,
        *,
        likeness: Iterable[Floats] | None = None,
        discrete: bool = False,
        refines: bool = False,
        location: Location | None = None,
    ) -> "Conditional":
        """With `likeness`, x holds categories, and those whose rows are alike in its columns are grouped.

        A model that `refines` divides its bins further wherever the features can tell the parts apart.
        """
        is_optional = None
        if likeness is None:
            marginal, depths = Marginal.of_numbers(x, discrete=discrete), None
            # Without trees, bins change nothing.
            edges = (
                np.array([0.0, 1.0]) if deadline.expired else marginal.bin_edges(boosting.bins, len(x), _ROWS_PER_BIN)
            )
            if refines and not deadline.expired:
                finer = np.setdiff1d(marginal.bin_edges(_REFINEMENT * boosting.bins, len(x), _ROWS_PER_BIN), edges)
                edges = np.union1d(edges, finer)
                is_optional = np.isin(edges, finer)
            quantiles = np.empty(len(x))
            quantiles[np.argsort(np.nan_to_num(x, nan=-np.inf), kind="stable")] = (np.arange(len(x)) + 0.5) / len(x)
        else:
            values, counts, depths = group_categories(x, likeness)
            marginal = Marginal.of_categories(values, counts)
            edges, quantiles = np.r_[0, marginal.ends], np.mean(marginal.span_of(x), axis=0)
        bins = np.searchsorted(edges[1:-1], quantiles, "right")
        has_gaps = likeness is None and marginal.missing > 0
        dichotomies = NestedDichotomies.fit(
            bins, edges, codes, unordered, boosting, deadline, depths, is_optional, location, has_gaps
        )
        return cls(marginal, dichotomies)

    def to_state(self) -> dict[str, Any]:
        return {"marginal": self.marginal.to_state(), "dichotomies": self.dichotomies.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], features: int) -> "Conditional":
        model = cls(Marginal(**state["marginal"]), NestedDichotomies(**state["dichotomies"]))
        model.dichotomies.check(features)
        if not 0 < len(model.marginal.ends) == len(model.marginal.lows) == len(model.marginal.highs):
            raise ValueError("a column's distribution is damaged")
        return model


def is_hurried(deadline: Deadline) -> bool:
    """Whether a column's share of the time is so short that a full choice of features would leave none for trees."""
    return deadline.remaining < _SECONDS_TO_CHOOSE


def ridge_rows(rows: np.ndarray) -> np.ndarray:
    """Those of the rows that a linear fit uses. They are picked at random, since a stride could follow a cycle."""
    return rows[at_most(len(rows), _RIDGE_ROWS, np.random.default_rng(0))]


def ridge(x: Floats, y: Floats, penalty: float = 1e-4) -> tuple[Floats, float]:
    """Weights and intercept. The penalty is per row, on standardised columns."""
    mean, deviation = x.mean(axis=0), standard_deviation(x)
    deviation = np.where(deviation > 0, deviation, np.inf)
    standard = (x - mean) / deviation
    gram = standard.T @ standard + (penalty * len(x) + 1) * np.eye(x.shape[1])
    weights = np.linalg.solve(gram, standard.T @ (y - y.mean())) / deviation
    return weights, float(y.mean() - mean @ weights)
