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

_TEST_PARTS = 5  # real data is tested on one fifth of itself, as in the paper
_PLOTTED_POINTS = 800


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
    rng = np.random.default_rng(seed)
    real_rows = real.to_numpy(float)
    order = rng.permutation(len(real_rows))
    if np.array_equal(windows, synthetic):  # the real data's own scores
        rows = real_rows
        test, training = np.split(real_rows[order], [len(order) // _TEST_PARTS])
    else:
        steps = synthetic.reshape(-1, real.shape[1])
        rows = steps[splits.at_most(len(steps), len(real), rng)]
        test, training = real_rows, rows

    risk = real.columns.get_indexer(RISK_COLUMNS)
    real_levels = RiskLevels(real_rows[:, risk])
    labels, truth = real_levels.of(training[:, risk]), real_levels.of(test[:, risk])
    points = rows[:, risk]
    own_levels = RiskLevels(points).of(points)
    plotted = order[:_PLOTTED_POINTS] % len(rows)
    judging: dict[str, Any] = {"seed": seed, "device": device}
    return {
        "discriminative": metrics.discriminative_score(windows, synthetic, **judging),
        "predictive": metrics.predictive_score(windows, synthetic, iterations=predictor_steps, **judging),
        "accuracy": classifier_accuracy(training, labels, test, truth, seed),
        "shares": (100 * np.bincount(own_levels, minlength=len(LEVELS)) / len(rows)).tolist(),
        "inertias": inertias(points),
        "clusters": np.column_stack([points, own_levels])[plotted].round(1).tolist(),
    }
