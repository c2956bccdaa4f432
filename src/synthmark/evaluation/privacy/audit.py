"""Runs every check of privacy that applies to a data set."""

import pandas as pd

from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.privacy.attacks import Attacks
from synthmark.evaluation.privacy.identifiers import IdentifierCheck
from synthmark.evaluation.privacy.rows import RowCheck
from synthmark.evaluation.privacy.series import SeriesCheck
from synthmark.evaluation.privacy.verdict import Check, PrivacyVerdict
from synthmark.evaluation.scoring import Score, Scorer

# The most rows of a side that are looked up by distance, which costs a pass over the other side for each.
# `compare` takes fewer, since it judges every method on every split.
THOROUGH, QUICK = 10_000, 2000


class Audit:
    """One real data set, with or without a holdout. What real data gives is worked out once, for any number of methods.

    Parameters
    ----------
    scorer : Scorer
    real, holdout : DataFrame
        The frames behind the scorer's views, which alone hold the identifiers. `holdout` may be None.
    sample : int
        The most rows of a side that are looked up by distance.
    """

    def __init__(
        self, scorer: Scorer, real: pd.DataFrame, holdout: pd.DataFrame | None, sample: int = THOROUGH
    ) -> None:
        self._identifiers = IdentifierCheck(scorer.featurizer.schema, real)
        self._rows = RowCheck(scorer, sample)
        self._series = SeriesCheck(scorer, sample) if scorer.featurizer.is_series else None
        overlaps = self._rows.holdout_is_copy or (holdout is not None and self._identifiers.shares_subjects(holdout))
        self._attacks = Attacks(scorer, sample, holdout_overlaps=overlaps)

    def judge(self, frame: pd.DataFrame, synthetic: FeatureMatrix, scores: dict[str, Score]) -> PrivacyVerdict:
        """The verdict on synthetic data, given as a frame and as a view, with the scores that it already has."""
        attacks, attack_scores = self._attacks.run(synthetic)
        return PrivacyVerdict(self.find_copies(frame, synthetic, scores) + attacks, attack_scores)

    def find_copies(self, frame: pd.DataFrame, synthetic: FeatureMatrix, scores: dict[str, Score]) -> list[Check]:
        """The checks that need no holdout."""
        checks = [self._rows.run(frame, synthetic), *self._identifiers.run(frame)]
        if self._series is not None:
            checks += self._series.run(synthetic, scores)
        return checks
