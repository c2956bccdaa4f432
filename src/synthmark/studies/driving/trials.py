"""Tasks that score a series method as the driving paper does, and strictly."""

from typing import Any

import numpy as np
import pandas as pd

from synthmark import metrics
from synthmark.evaluation.folds import split_in_half
from synthmark.evaluation.trials import run_trial
from synthmark.kernels.checks import Floats
from synthmark.schema import splits
from synthmark.schema.inference import prepare
from synthmark.studies.driving.data import RISK_COLUMNS
from synthmark.studies.driving.risk import LEVELS, RiskLevels, classifier_accuracy, inertias
from synthmark.studies.windows import Maker


def published_scores(real: Floats, synthetic: Floats, predictor_steps: int, seed: int, device: str) -> dict[str, float]:
    return {
        "discriminative": metrics.discriminative_score(real, synthetic, seed=seed, device=device),
        "predictive": metrics.predictive_score(real, synthetic, iterations=predictor_steps, seed=seed, device=device),
    }


def strict_scores(make: Maker, frame: pd.DataFrame, seed: int) -> dict[str, float]:
    """From a fit on half of the series' blocks, against the other half."""
    fold = split_in_half(frame, prepare(frame, "series", min_subjects=1), None, seed, 0)
    scorer, wanted = fold.scorer, ("detector_auc", "copy_share")
    fake = scorer.featurizer.view(run_trial(make, fold.frame, fold.layout, seed).samples[0])
    scores = scorer.score(fake, [measure for measure in scorer.measures.strict() if measure.names[0] in wanted])
    return {name: scores[name].value for name in wanted} | {"real_auc": scores["detector_auc"].reference}


def paper_scores(
    real: pd.DataFrame, windows: Floats, synthetic: Floats, predictor_steps: int, seed: int, device: str
) -> dict[str, Any]:
    """The published scores, and the risk levels of as many synthetic steps as there are real ones."""
    rng, truth, at = np.random.default_rng(seed), real.to_numpy(float), real.columns.get_indexer(RISK_COLUMNS)
    levels, order = RiskLevels(truth[:, at]), rng.permutation(len(truth))
    if np.array_equal(windows, synthetic):
        rows, (test, training) = truth, np.split(truth[order], [len(truth) // 5])
    else:
        steps = synthetic.reshape(-1, truth.shape[1])
        rows = training = steps[splits.at_most(len(steps), len(truth), rng)]
        test = truth
    own = RiskLevels(rows[:, at]).of(rows[:, at])
    return published_scores(windows, synthetic, predictor_steps, seed, device) | {
        "accuracy": classifier_accuracy(training, levels.of(training[:, at]), test, levels.of(test[:, at]), seed),
        "shares": (100 * np.bincount(own, minlength=len(LEVELS)) / len(own)).tolist(),
        "inertias": inertias(rows[:, at]),
        "clusters": np.column_stack([rows[:, at], own])[order[:800] % len(rows)].round(1).tolist(),
    }
