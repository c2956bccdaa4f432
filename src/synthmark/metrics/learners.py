"""Scores that train boosted trees: the detector, and training on synthetic data to test on real."""

from collections.abc import Sequence

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import in_units, safe_unit
from synthmark.metrics.applicability import require
from synthmark.metrics.boosting import lightgbm, settings
from synthmark.runtime.threads import parallel_map

FOLDS = 3
MIN_ROWS = 30
MAX_CLASSES = 30
_FEATURES_PER_TREE = 100


def area_under_curve(is_positive: np.ndarray, scores: Floats) -> float:
    negatives = np.sort(scores[~is_positive])
    below = np.searchsorted(negatives, scores[is_positive], "left") + np.searchsorted(
        negatives, scores[is_positive], "right"
    )
    return float(below.mean() / 2 / len(negatives))


def detector_auc(
    real: Floats,
    synthetic: Floats,
    categorical: Sequence[bool] = (),
    *,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
    seed: int = 0,
) -> float:
    """How well boosted trees tell synthetic rows from real ones, by cross-validation: 0.5 is not at all.

    `groups` numbers each side's rows by block or entity. A group stays in one fold, on both sides, since
    overlapping windows would otherwise give each other away.
    """
    require(min(len(real), len(synthetic)) >= MIN_ROWS, f"it needs {MIN_ROWS} rows or windows on each side")
    x, is_synthetic = np.vstack([real, synthetic]), np.arange(len(real) + len(synthetic)) >= len(real)
    require(x.shape[1], "no column varies")
    x = in_units(x, safe_unit(real))  # LightGBM takes tiny values for zero
    rng = np.random.default_rng(seed)
    if groups is None:
        folds = np.concatenate([rng.permutation(len(side)) % FOLDS for side in (real, synthetic)])
    else:
        folds = _grouped_folds(groups, rng)
    wide = x.shape[1] > _FEATURES_PER_TREE
    options = settings(
        seed,
        objective="binary",
        num_leaves=15 if wide else 31,
        learning_rate=0.15 if wide else 0.1,
        max_bin=63 if wide else 255,
        min_data_in_leaf=min(20, len(x) // 15),
        feature_fraction=min(_FEATURES_PER_TREE / x.shape[1], 1.0),
        feature_pre_filter=False,
    )
    boosting = lightgbm()
    everything = boosting.Dataset(
        x, is_synthetic, params=options, categorical_feature=np.flatnonzero(categorical).tolist()
    )
    parts = [everything.subset(np.flatnonzero(folds != fold), options).construct() for fold in range(FOLDS)]

    def area(fold: int) -> float:
        model, tested = boosting.train(options, parts[fold], 60 if wide else 100), folds == fold
        return area_under_curve(is_synthetic[tested], model.predict(x[tested], num_threads=1))

    return float(np.mean(parallel_map(area, range(FOLDS))))


def _grouped_folds(groups: tuple[np.ndarray, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Shared groups, then each side's own, are dealt out in turn, so that every fold has both sides."""
    first, second = (np.unique(side) for side in groups)
    require(min(len(first), len(second)) >= FOLDS, f"it needs {FOLDS} blocks or entities on each side")
    shared = np.intersect1d(first, second)
    fold_of = np.zeros(max(first[-1], second[-1]) + 1, int)
    fold_of[rng.permutation(shared)] = np.arange(len(shared)) % FOLDS
    for side in (first, second):
        own = rng.permutation(np.setdiff1d(side, shared))
        fold_of[own] = (len(shared) + np.arange(len(own))) % FOLDS
    return fold_of[np.concatenate(groups)]


def train_synthetic_test_real(
    training: Floats, test: Floats, target: int, categorical: Sequence[bool], *, classify: bool, seed: int = 0
) -> float:
    """Predicts column `target` of the test rows. Returns the mean AUC over the classes, or else R²."""
    unit = safe_unit(test)
    training, test = (in_units(rows[~np.isnan(rows[:, target])], unit) for rows in (training, test))
    require(min(len(training), len(test)) >= MIN_ROWS, f"it needs {MIN_ROWS} rows with a target on each side")
    require(training.shape[1] > 1, "it needs a column beside the target")
    require(np.ptp(test[:, target]) > 0, "the target is constant in the test rows")
    boosting, kinds = lightgbm(), np.flatnonzero(np.delete(categorical, target)).tolist()

    def predict(objective: str, labels: np.ndarray) -> Floats:
        options = settings(seed, objective=objective, min_data_in_leaf=min(20, len(training) // 10))
        data = boosting.Dataset(np.delete(training, target, 1), labels, params=options, categorical_feature=kinds)
        return boosting.train(options, data, 100).predict(np.delete(test, target, 1), num_threads=1)

    truth, taught = test[:, target], training[:, target]
    if not classify:
        mean, spread = truth.mean(), truth.std()  # LightGBM holds labels in float32
        return float(1 - np.mean((predict("l2", (taught - mean) / spread) - (truth - mean) / spread) ** 2))
    classes = np.unique(truth).tolist()
    require(len(classes) <= MAX_CLASSES, f"the target has more than {MAX_CLASSES} classes")
    asked = classes[len(classes) == 2 :]  # of two classes, one says it all
    return float(np.mean(parallel_map(lambda c: area_under_curve(truth == c, predict("binary", taught == c)), asked)))
