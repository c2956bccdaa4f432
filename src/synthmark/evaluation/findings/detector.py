"""Whether a detector tells the sides apart, by which columns, and whether its verdict can be trusted."""

import numpy as np

from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.findings.evidence import Evidence, Finding
from synthmark.evaluation.scoring import Score
from synthmark.metrics.applicability import NotApplicable

# The least AUC above real data's that matters.
AUC_MARGIN = 0.1
# Over the root of the independent rows, subjects or windows on a side: about three standard errors of an AUC.
AUC_CHANCE = 1.4
# With fewer of those, chance alone gives AUCs above 0.7, so finding nothing shows little.
MIN_UNITS_TO_PASS = 40
# Above this AUC the sides are easily told apart. Where real data is too, the detector is blind.
EASY_AUC = 0.85
# Neighbouring stretches of real series get AUCs of up to 0.95. Above this one, other dates are no explanation.
OTHER_DATES_AUC = 0.97
# A column is named if it has this share of the weight of the one that tells most.
_TELLING_SHARE = 0.3


def judge_detector(evidence: Evidence) -> tuple[list[Finding], str]:
    """Its finding, if any; and why the data cannot pass without one, if there is a reason."""
    holdout, featurizer = evidence.scorer.holdout, evidence.featurizer
    score = evidence.scores.get("detector_auc", Score(np.nan, np.nan))
    # A holdout that is unlike the real data would excuse anything, and a long series' is a stretch from another time.
    is_unlike = score.reference > 0.5 + AUC_MARGIN
    if holdout is not None and not (featurizer.is_long_series or is_unlike or np.isnan(score.value)):
        findings, doubt = _judge_against(holdout, evidence, score)
        # A small holdout can show a fault, but only the training data is then large enough to pass.
        if findings or featurizer.independent_units(holdout) >= MIN_UNITS_TO_PASS:
            return findings, doubt
    return _judge_against(evidence.real, evidence, score)


def _judge_against(opponent: FeatureMatrix, evidence: Evidence, score: Score) -> tuple[list[Finding], str]:
    scorer, featurizer = evidence.scorer, evidence.featurizer
    faces_holdout, too_little = opponent is scorer.holdout, "There is too little data for a verdict on quality."
    try:
        detection = scorer.measures.detect(opponent, evidence.synthetic)
    except NotApplicable as error:
        return [], f"{too_little} The detector was not run: {error}."
    is_scored = (faces_holdout or scorer.holdout is None) and not np.isnan(score.value)
    auc = score.value if is_scored else scorer.measures.detector_auc(opponent, evidence.synthetic)
    units = min(featurizer.independent_units(side) for side in (opponent, evidence.synthetic))
    margin = max(AUC_MARGIN, AUC_CHANCE / np.sqrt(units))
    doubt = (
        "" if units >= MIN_UNITS_TO_PASS else f"{too_little} It needs {MIN_UNITS_TO_PASS} subjects or windows a side."
    )
    if auc <= 0.5 + margin:
        return [], doubt
    if evidence.on_other_dates:
        reason = f"A detector tells it from real data (AUC {auc:.2f}), which may only be since it covers other dates."
        return [], reason if auc > OTHER_DATES_AUC else doubt

    usual = np.fmax(score.reference if faces_holdout else scorer.measures.auc_within_real, 0.5)
    if auc > usual + margin:
        weights = scorer.measures.weights_by_feature(detection)
        telling = [j for j in np.argsort(-weights) if weights[j] >= _TELLING_SHARE * weights.max()]
        ease = "easily" if auc > EASY_AUC else "often"
        found = f"its AUC is {auc:.2f} (real data: {usual:.2f})"
        text = f"A detector {ease} tells it from real data, mostly by {evidence.names(telling)}: {found}."
        return [Finding("detected", text)], doubt
    if auc > EASY_AUC or (featurizer.is_long_series and usual > 0.5 + margin):
        found = f"A detector tells it from real data (AUC {auc:.2f})"
        doubt = f"{found}, but it tells parts of the real data apart too (AUC {usual:.2f})."
    return [], doubt
