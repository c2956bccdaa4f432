"""Which earlier column, if any, a number equals in a row: a house that was never remodelled keeps its year."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.trees.conditional import Conditional
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline


@dataclass
class Ties:
    """`model` draws 0 for a row with a value of its own, and else one more than the number of the source it equals."""

    sources: list[int]  # positions in the chain
    model: Conditional

    @staticmethod
    def choices(x: Floats, sources: Sequence[Floats]) -> np.ndarray:
        """What `model` is to draw, for real rows. Where several sources equal the value, the first counts."""
        return np.select([x == source for source in sources], range(1, len(sources) + 1), 0)

    @classmethod
    def fit(
        cls,
        sources: list[int],
        choices: np.ndarray,
        codes: np.ndarray,
        unordered: Sequence[bool],
        boosting: BoostingParameters,
        deadline: Deadline,
    ) -> "Ties":
        return cls(sources, Conditional.fit(choices.astype(float), codes, unordered, boosting, deadline, discrete=True))

    def draw(self, values: Floats, codes: np.ndarray, rng: np.random.Generator, calibrated: bool) -> Floats:
        """The value that each row takes over from its `values` so far, or NaN where it has one of its own."""
        choices = self.model.marginal.values_at(self.model.dichotomies.draw(codes, rng, calibrated))
        chosen = [choices == number for number in range(1, len(self.sources) + 1)]
        return np.select(chosen, list(values[:, self.sources].T), np.nan)

    def within(
        self, values: Floats, codes: np.ndarray, bounds: Bounds, own: Floats, chance: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """A value within the bounds for each row, and the probability that a free draw would have given one.

        `own` is such a value for a row with no tie, and `chance` is that probability for it.
        """
        x, total, untied = own.copy(), np.zeros(len(own)), np.ones(len(own))
        for number, source in enumerate(values[:, self.sources].T, 1):
            probabilities = self._probabilities(number, codes, rng) * ~np.isnan(source)
            untied -= probabilities
            weights = probabilities * bounds.holds(source)
            total += weights
            x = np.where(rng.random(len(x)) * total < weights, source, x)  # a reservoir of one
        weights = np.maximum(untied, 0) * chance
        total += weights
        return np.where(rng.random(len(x)) * total < weights, own, x), total

    def _probabilities(self, choice: int, codes: np.ndarray, rng: np.random.Generator) -> Floats:
        first, last = self.model.marginal.span_of(np.full(len(codes), float(choice)))
        return self.model.dichotomies.draw_within(codes, first, last, rng)[1]

    def to_state(self) -> dict[str, Any]:
        return {"sources": self.sources, "model": self.model.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], features: int) -> "Ties":
        return cls(state["sources"], Conditional.from_state(state["model"], features))
