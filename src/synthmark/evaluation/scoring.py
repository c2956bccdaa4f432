"""Scores synthetic data, and puts beside each score what real data gets in its place."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from synthmark.evaluation.features import FeatureMatrix, Featurizer
from synthmark.evaluation.measures import Basis, Measure, Measures
from synthmark.metrics.applicability import NotApplicable, require


class Score(NamedTuple):
    """A NaN always comes with a note that says why."""

    value: float
    reference: float
    note: str = ""
    interval: tuple[float, float] | None = None  # 95%


class Scorer:
    """One real data set, with or without a holdout. References are worked out once, for any number of methods."""

    def __init__(self, featurizer: Featurizer, holdout: FeatureMatrix | None, target: int | None, seed: int) -> None:
        self.featurizer, self.real, self.holdout, self.seed = featurizer, featurizer.real, holdout, seed
        self.measures = Measures(featurizer, holdout, target, seed)
        self._references: dict[tuple[str, ...], tuple[list[float], str]] = {}

    @cached_property
    def halves(self) -> tuple[FeatureMatrix, FeatureMatrix]:
        """Real data on both sides: the training and held-out data, or else two random halves."""
        return self._split(0.5)

    def forget_halves(self) -> None:
        """Frees their copy of the real data before other large work. They come out the same when next needed."""
        self.__dict__.pop("halves", None)

    def score(self, synthetic: FeatureMatrix, measures: Sequence[Measure]) -> dict[str, Score]:
        scores = {}
        for measure in measures:
            values, reason = _attempt(measure, self._opponent(measure.basis), synthetic)
            references, no_reference = self._reference(measure)
            notes = [f"Not scored: {reason}."] if reason else self._caveats(measure, synthetic, no_reference)
            for name, value, reference in zip(measure.names, values, references, strict=True):
                scores[name] = Score(value, reference, " ".join(notes))
        return scores

    def _opponent(self, basis: Basis) -> FeatureMatrix:
        if basis == "test" or (basis == "unseen" and self.holdout is not None):
            return self.halves[1]
        return self.real

    def _reference(self, measure: Measure) -> tuple[list[float], str]:
        if measure.basis == "symmetry":
            # An honest generator is nearer to its own stretch of a long series than to another.
            return [np.nan if self.holdout is None or self.featurizer.is_long_series else 0.5], ""
        if measure.basis == "ratio":
            return [1.0], ""
        if measure.names not in self._references:
            self._references[measure.names] = _attempt(measure, *self._reference_sides(measure.basis))
        return self._references[measure.names]

    def _reference_sides(self, basis: Basis) -> tuple[FeatureMatrix, FeatureMatrix]:
        if basis in ("unseen", "test"):
            return self.halves[1], self.halves[0]
        if basis == "most":  # chance copies and covered ranges both grow with the number of real rows
            self.forget_halves()
            return self._split(0.2)
        single = len(self.real.lengths) == 1
        if single and (basis == "draws" or (basis == "whole" and self.holdout is None)):
            half = len(self.real) // 2
            other = (
                self.real.take(slice(2 * half), np.array([half, half]))
                if basis == "draws"
                else self.real.take(slice(half, None))
            )
            return self.real.take(slice(half)), other
        return self.halves

    def _split(self, share: float) -> tuple[FeatureMatrix, FeatureMatrix]:
        if self.holdout is not None:
            return self.real, self.holdout
        return self.featurizer.split(self.real, share, np.random.default_rng(self.seed))

    def _caveats(self, measure: Measure, synthetic: FeatureMatrix, no_reference: str) -> list[str]:
        notes = [f"No reference: {no_reference}."] if no_reference else []
        if measure.sample and max(len(self.real), len(synthetic)) > measure.sample:
            items = "windows" if self.featurizer.is_series and measure.basis != "test" else "rows"
            notes.append(f"From a random sample of at most {measure.sample:,} {items}.")
        if measure.basis in ("test", "ratio") and self.holdout is None:
            notes.append("With no holdout, the generator has seen the test rows.")
        if measure.basis == "unseen" and self.holdout is None:
            notes.append("With no holdout it faces the training data.")
        return notes


def _attempt(measure: Measure, real: FeatureMatrix, other: FeatureMatrix) -> tuple[list[float], str]:
    try:
        require(len(real) and len(other), "it needs more rows")
        require(real.values.shape[1], "no column varies")
        return np.atleast_1d(measure.of(real, other)).tolist(), ""
    except NotApplicable as reason:
        return [np.nan] * len(measure.names), str(reason)
