"""Tasks that train one detector of rare events on a stream's earlier part, and score it on the later part."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.preprocessing import StandardScaler

from synthmark.kernels.checks import Floats
from synthmark.metrics.boosting import lightgbm, settings
from synthmark.schema.splits import at_most
from synthmark.streams import DSNClassifier, Stream

NORMAL_PER_RARE, _LEAST_RARE, _THINNINGS = 1000, 10, 20
_LSTM_STEPS, _BIRCH_ROWS, _BIRCH_CLUSTERS = 8, 10_000, 300


class Answer(NamedTuple):
    chances: Floats  # for the test rows; above a half is an alarm
    history: dict[str, list[float]] | None = None


Detector = Callable[[Stream, int], Answer]


def dsn(stream: Stream, seed: int, **options: Any) -> Answer:
    model = DSNClassifier(random_state=seed, **options).fit(*stream.training)
    return Answer(model.predict_proba(stream.test[0])[:, 1], model.history_)


def smote(stream: Stream, seed: int, **options: Any) -> Answer:
    from imblearn.over_sampling import SMOTE

    x, y, _ = stream.training
    scaler = StandardScaler().fit(x)
    sampler = SMOTE(k_neighbors=min(5, y.sum() - 1, (~y).sum() - 1), random_state=seed)
    model = DSNClassifier(random_state=seed, **options).fit(*sampler.fit_resample(scaler.transform(x), y))
    return Answer(model.predict_proba(scaler.transform(stream.test[0]))[:, 1], model.history_)


def boosted_trees(stream: Stream, seed: int) -> Answer:
    x, y, _ = stream.training
    options = settings(
        seed, objective="binary", is_unbalance=True, learning_rate=0.05, feature_fraction=0.8, lambda_l2=1
    )
    model = lightgbm().train(options, lightgbm().Dataset(x.to_numpy(), y.to_numpy(), params=options), 100)
    return Answer(model.predict(stream.test[0].to_numpy(), num_threads=1))


def lstm(stream: Stream, seed: int, device: str, steps: int) -> Answer:
    """On each step's last eight rows of features, with the rare class oversampled."""
    from scipy.special import expit

    from synthmark.nn.judges import fit_judge

    x, y, rng = _standardised(stream).astype(np.float32), stream.labels.to_numpy(), np.random.default_rng(seed)
    firsts = np.searchsorted(stream.entities, stream.entities)

    def windows(rows: np.ndarray) -> Any:
        return x[np.maximum(rows[:, None] + np.arange(1 - _LSTM_STEPS, 1), firsts[rows, None])]

    rows = np.concatenate(
        [rng.choice(np.flatnonzero(stream.is_training & (y == rare)), 10_000) for rare in (False, True)]
    )
    sizes = {"hidden": 64, "layers": 1, "batch_size": 256, "iterations": steps}
    test = windows(np.flatnonzero(~stream.is_training))
    return Answer(expit(fit_judge(windows(rows), y[rows], test, classify=True, seed=seed, device=device, **sizes)))


def birch(stream: Stream, seed: int) -> Answer:
    """Clusters without labels; a cluster's answer is its share of rare training rows, as if classes were even."""
    from sklearn.cluster import Birch

    x, y = _standardised(stream), stream.training[1].to_numpy()
    some = x[stream.is_training][at_most(len(y), _BIRCH_ROWS, np.random.default_rng(seed))]
    radius = np.sqrt(x.shape[1])
    model = Birch(threshold=radius, n_clusters=None).fit(some)
    while len(model.subcluster_centers_) < min(_BIRCH_CLUSTERS, len(some) / 20) / 4 and radius > 0.05:
        model = Birch(threshold=(radius := 0.8 * radius), n_clusters=None).fit(some)
    clusters, count = model.predict(x), len(model.subcluster_centers_)
    rare, normal = (
        (np.bincount(clusters[stream.is_training][side], minlength=count) + side.mean()) / side.sum()
        for side in (y, ~y)
    )
    return Answer((rare / (rare + normal))[clusters[~stream.is_training]])


def last_step(stream: Stream, seed: int) -> Answer:
    return Answer(stream.labels.groupby(stream.entities).shift(fill_value=False).to_numpy(float)[~stream.is_training])


def _standardised(stream: Stream) -> Floats:
    return np.arcsinh(StandardScaler().fit(stream.training[0]).transform(stream.features))


def score_detector(detector: Detector, stream: Stream, seed: int) -> dict[str, Any]:
    started = time.perf_counter()
    answer, truth = detector(stream, seed), stream.test[1].to_numpy()
    seconds = time.perf_counter() - started
    return {
        "pr_auc": float(metrics.average_precision_score(truth, answer.chances)),
        "balanced_accuracy": float(metrics.balanced_accuracy_score(truth, answer.chances > 0.5)),
        "thinned_pr_auc": _thinned(truth, answer.chances, seed),
        "seconds": seconds,
        "history": answer.history,
    }


def _thinned(truth: np.ndarray, chances: Floats, seed: int) -> float:
    """The PR-AUC with one rare test row to a thousand normal ones, as the paper samples them, if there are enough."""
    rare, normal, rng = np.flatnonzero(truth), np.flatnonzero(~truth), np.random.default_rng(seed)
    count = min(len(rare), len(normal) // NORMAL_PER_RARE)
    if count < _LEAST_RARE:
        return np.nan
    draws = (
        np.r_[rng.choice(rare, count, replace=False), rng.choice(normal, count * NORMAL_PER_RARE, replace=False)]
        for _ in range(_THINNINGS)
    )
    return float(np.mean([metrics.average_precision_score(truth[rows], chances[rows]) for rows in draws]))
