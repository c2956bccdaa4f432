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

NORMAL_PER_RARE = 1000  # the paper's ratio of test samples
_FEWEST_RARE = 10  # with fewer rare rows at that ratio, a PR-AUC is noise
_THINNINGS = 20  # random choices of those rows, whose scores are averaged
_SMOTE_NEIGHBOURS = 5  # SMOTE's usual number
_BOOSTING_ROUNDS = 100
_LSTM_STEPS = 8  # rows of features in one input
_LSTM_WINDOWS = 10_000  # of each class
_BIRCH_ROWS = 10_000  # it is fitted row by row in Python, so on a sample
_BIRCH_CLUSTERS, _ROWS_PER_CLUSTER = 75, 80  # its radius shrinks until it has so many clusters, or such small ones
_RADIUS_FACTOR, _SMALLEST_RADIUS = 0.8, 0.05


class Answer(NamedTuple):
    probabilities: Floats  # for the test rows; above a half is an alarm
    history: dict[str, list[float]] | None = None


Detector = Callable[[Stream, int], Answer]


def dsn(stream: Stream, seed: int, **options: Any) -> Answer:
    model = DSNClassifier(random_state=seed, **options).fit(*stream.training)
    return Answer(model.predict_proba(stream.test[0])[:, 1], model.history_)


def smote(stream: Stream, seed: int, **options: Any) -> Answer:
    from imblearn.over_sampling import SMOTE

    x, y, _ = stream.training
    scaler = StandardScaler().fit(x)
    sampler = SMOTE(k_neighbors=min(_SMOTE_NEIGHBOURS, y.sum() - 1, (~y).sum() - 1), random_state=seed)
    model = DSNClassifier(random_state=seed, **options).fit(*sampler.fit_resample(scaler.transform(x), y))
    return Answer(model.predict_proba(scaler.transform(stream.test[0]))[:, 1], model.history_)


def boosted_trees(stream: Stream, seed: int) -> Answer:
    x, y, _ = stream.training
    options = settings(
        seed, objective="binary", is_unbalance=True, learning_rate=0.05, feature_fraction=0.8, lambda_l2=1
    )
    model = lightgbm().train(options, lightgbm().Dataset(x.to_numpy(), y.to_numpy(), params=options), _BOOSTING_ROUNDS)
    return Answer(model.predict(stream.test[0].to_numpy(), num_threads=1))


def lstm(stream: Stream, seed: int, device: str, steps: int) -> Answer:
    """On each step's last eight rows of features, with the rare class oversampled."""
    from scipy.special import expit

    from synthmark.nn.judges import fit_judge

    x, y = _standardised(stream).astype(np.float32), stream.labels.to_numpy()
    first_of_entity = np.searchsorted(stream.entities, stream.entities)

    def windows(rows: np.ndarray) -> Any:
        steps = rows[:, None] + np.arange(1 - _LSTM_STEPS, 1)
        return x[np.maximum(steps, first_of_entity[rows, None])]

    rng = np.random.default_rng(seed)
    classes = [np.flatnonzero(stream.is_training & (y == is_rare)) for is_rare in (False, True)]
    rows = np.concatenate([rng.choice(members, _LSTM_WINDOWS) for members in classes])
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
    wanted = min(_BIRCH_CLUSTERS, len(some) / _ROWS_PER_CLUSTER)
    while len(model.subcluster_centers_) < wanted and radius > _SMALLEST_RADIUS:
        radius *= _RADIUS_FACTOR
        model = Birch(threshold=radius, n_clusters=None).fit(some)
    clusters = model.predict(x)

    def share_by_cluster(is_member: np.ndarray) -> Floats:
        """Of one class's rows. Each cluster gets one more row, parted between the classes, so that none is empty."""
        counts = np.bincount(clusters[stream.is_training][is_member], minlength=len(model.subcluster_centers_))
        return (counts + is_member.mean()) / is_member.sum()

    rare, normal = share_by_cluster(y), share_by_cluster(~y)
    return Answer((rare / (rare + normal))[clusters[~stream.is_training]])


def last_step(stream: Stream, seed: int) -> Answer:
    last_labels = stream.labels.groupby(stream.entities).shift(fill_value=False)
    return Answer(last_labels.to_numpy(float)[~stream.is_training])


def _standardised(stream: Stream) -> Floats:
    return np.arcsinh(StandardScaler().fit(stream.training[0]).transform(stream.features))


def score_detector(detector: Detector, stream: Stream, seed: int) -> dict[str, Any]:
    started = time.perf_counter()
    answer, truth = detector(stream, seed), stream.test[1].to_numpy()
    seconds = time.perf_counter() - started
    return {
        "pr_auc": float(metrics.average_precision_score(truth, answer.probabilities)),
        "balanced_accuracy": float(metrics.balanced_accuracy_score(truth, answer.probabilities > 0.5)),
        "thinned_pr_auc": _thinned(truth, answer.probabilities, seed),
        "seconds": seconds,
        "history": answer.history,
    }


def _thinned(truth: np.ndarray, probabilities: Floats, seed: int) -> float:
    """The PR-AUC with one rare test row to a thousand normal ones, as the paper samples them, if there are enough."""
    rare, normal = np.flatnonzero(truth), np.flatnonzero(~truth)
    count = min(len(rare), len(normal) // NORMAL_PER_RARE)
    if count < _FEWEST_RARE:
        return np.nan
    rng, scores = np.random.default_rng(seed), []
    for _ in range(_THINNINGS):
        rows = np.r_[rng.choice(rare, count, replace=False), rng.choice(normal, count * NORMAL_PER_RARE, replace=False)]
        scores.append(metrics.average_precision_score(truth[rows], probabilities[rows]))
    return float(np.mean(scores))
