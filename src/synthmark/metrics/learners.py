"""Scores that train boosted trees: the detector, and training on synthetic data to test on real."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import in_units, safe_unit
from synthmark.metrics.applicability import require
from synthmark.metrics.boosting import lightgbm, settings
from synthmark.runtime.threads import parallel_map

FOLDS = 3
MIN_ROWS = 30
MAX_CLASSES = 30
_FEATURES_PER_TREE = 100
# The rows of each fold from which the columns' weights are taken.
_EXPLAINED_ROWS = 300
# The control of `corrected_for_training` is taken to be under 0.5 only beyond so many standard errors.
_CONTROL_ERRORS = 2


def area_under_curve(is_positive: np.ndarray, scores: Floats) -> float:
    return float(roc_auc_score(is_positive, scores))


class Detection(NamedTuple):
    """A detector's AUC, and for each fold its model, some rows that it did not see, and which are synthetic."""

    auc: float
    folds: list[tuple[Any, Floats, np.ndarray]]

    def weights(self) -> Floats:
        """For each column, how much more it speaks for "synthetic" in synthetic rows than in real ones, by SHAP."""
        gaps = []
        for model, rows, is_synthetic in self.folds:
            shares = model.predict(rows, pred_contrib=True, num_threads=1)[:, :-1]
            gaps.append(shares[is_synthetic].mean(axis=0) - shares[~is_synthetic].mean(axis=0))
        return np.mean(gaps, axis=0)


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

    Parameters
    ----------
    real, synthetic : ndarray of shape (rows, columns)
        The two sides, with NaN for missing and codes for categories.
    categorical : sequence of bool
        Whether each column holds categories.
    groups : pair of ndarray, optional
        For each side, a number for each row.
    seed : int
        The same seed gives the same score.

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> sm.metrics.detector_auc(x, x + 9) > 0.99
    True
    """
    return detect(real, synthetic, categorical, groups=groups, seed=seed).auc


def corrected_for_training(
    auc: float, real: Floats, synthetic: Floats, categorical: Sequence[bool], seed: int = 0
) -> float:
    """A detector's AUC against the generator's own training rows, raised to about what held-out rows would give.

    Where both sides have the same histograms, what one fold has too much of another lacks, so cross-validation learns
    the reverse of the truth. A control with every column shuffled measures that, and it is taken out.
    """
    rng = np.random.default_rng(seed)
    control = detector_auc(rng.permuted(real, axis=0), rng.permuted(synthetic, axis=0), categorical, seed=seed)
    error = np.sqrt((1 / len(real) + 1 / len(synthetic)) / 12)
    if control > 0.5 - _CONTROL_ERRORS * error:
        return auc
    # The control sees only single columns, and a generator follows its training rows' links as well as their margins.
    effect = (1 + _linked_share(synthetic)) * ndtri(max(control, error))
    return float(np.fmax(ndtr(ndtri(auc) - effect), 0.5))


def _linked_share(x: Floats) -> float:
    """The mean share of a column's variance, in ranks, that the most correlated other one explains."""
    ranks = np.nan_to_num(rankdata(x, axis=0, nan_policy="omit"))
    ranks -= ranks.mean(axis=0)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1)
    explained = (ranks.T @ ranks) ** 2
    np.fill_diagonal(explained, 0)
    return float(explained.max(axis=0).mean())


def detect(
    real: Floats,
    synthetic: Floats,
    categorical: Sequence[bool] = (),
    *,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
    seed: int = 0,
) -> Detection:
    """As `detector_auc`, with what is needed to say which columns tell."""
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

    def test(fold: int) -> tuple[float, tuple[Any, Floats, np.ndarray]]:
        model, tested = boosting.train(options, parts[fold], 60 if wide else 100), np.flatnonzero(folds == fold)
        area = area_under_curve(is_synthetic[tested], model.predict(x[tested], num_threads=1))
        kept = tested[np.unique(np.linspace(0, len(tested) - 1, _EXPLAINED_ROWS).astype(int))]  # of both sides
        return area, (model, x[kept], is_synthetic[kept])

    areas, tests = zip(*parallel_map(test, range(FOLDS)), strict=True)
    return Detection(float(np.mean(areas)), list(tests))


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
    """Predicts column `target` of the test rows. Returns the mean AUC over the classes, or else R².

    Parameters
    ----------
    training, test : ndarray of shape (rows, columns)
        Synthetic rows to learn from, and real ones to predict.
    target : int
        The column to predict.
    categorical : sequence of bool
        Whether each column holds categories.
    classify : bool
        Whether the target holds classes.
    seed : int
        The same seed gives the same score.

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> x[:, 1] = x[:, 0] > 0
    >>> sm.metrics.train_synthetic_test_real(x[:150], x[150:], 1, [False, True], classify=True) > 0.9
    True
    """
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
