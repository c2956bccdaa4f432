"""Scores what methods made of one split. It runs as a task, so a cluster shares this work too."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from synthmark.evaluation import ranking
from synthmark.evaluation.findings import Evidence, QualityVerdict, judge_quality
from synthmark.evaluation.folds import Fold
from synthmark.evaluation.privacy import QUICK, Audit, PrivacyVerdict
from synthmark.evaluation.scoring import Score
from synthmark.execution.worker import describe_error
from synthmark.schema.schema import as_frame


class Judgement(NamedTuple):
    """Of one method on one split. A series' quality is judged only on the fit to all of it."""

    scores: dict[str, Score]
    quality: QualityVerdict | None
    privacy: PrivacyVerdict


def judge_samples(fold: Fold, samples: Sequence[Sequence[Any]]) -> list[Judgement | str]:
    """For each method's samples, their judgement, or why there is none. What real data scores is worked out once."""
    fold = fold.bare()  # its scorer is large, and must not outlive this call
    audit = Audit(fold.scorer, fold.frame, fold.holdout, QUICK)
    judge = _judge_whole_series if fold.holdout is None else _judge_split
    judgements: list[Judgement | str] = []
    for own in samples:
        try:
            judgements.append(judge(fold, audit, [as_frame(sample) for sample in own]))
        except Exception as error:  # one method's odd output must not cost the others their scores
            judgements.append(describe_error(error))
    return judgements


def _judge_split(fold: Fold, audit: Audit, frames: list[Any]) -> Judgement:
    scorer, frame = fold.scorer, frames[0]
    fake = scorer.featurizer.view(frame)
    scores = scorer.score(fake, scorer.measures.strict() + scorer.measures.of_distributions())
    quality = None if fold.schema.is_series else judge_quality(Evidence(scorer, fake, scores, (fold.frame, frame)))
    privacy = audit.judge(frame, fake, scores)
    rank_error = Score(ranking.rank_error(scores), np.nan)
    return Judgement({"rank_error": rank_error, **scores, **privacy.scores}, quality, privacy)


def _judge_whole_series(fold: Fold, audit: Audit, frames: list[Any]) -> Judgement:
    """The first sample is what `generate` would write. PoR and variety need the others too."""
    scorer, frame = fold.scorer, frames[0]
    scores = scorer.score(scorer.featurizer.view(*frames), scorer.measures.of_whole_series())
    fake = scorer.featurizer.view(frame)
    quality = judge_quality(Evidence(scorer, fake, scores, (fold.frame, frame)))
    return Judgement(scores, quality, PrivacyVerdict(audit.find_copies(frame, fake, {}), {}))
