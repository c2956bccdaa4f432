"""The driving paper's use of synthetic data: risk levels by k-means, and a classifier of them."""

import numpy as np

from synthmark.kernels.checks import Floats

LEVELS = ("low", "medium", "high", "very high")


class RiskLevels:
    """k-means on standardised (speed, accidents). The slowest cluster is low risk, and the rest go by accidents."""

    def __init__(self, points: Floats, seed: int = 0) -> None:
        from sklearn.cluster import KMeans
        from sklearn.preprocessing import StandardScaler

        self._scaler = StandardScaler().fit(points)
        self._means = KMeans(len(LEVELS), n_init=10, random_state=seed).fit(self._scaler.transform(points))
        speeds, accidents = self._means.cluster_centers_.T
        risks = np.where(speeds == speeds.min(), -np.inf, accidents)
        self._level_of_cluster = np.argsort(np.argsort(risks))

    def of(self, points: Floats) -> np.ndarray:
        """Each point's index in LEVELS."""
        return self._level_of_cluster[self._means.predict(self._scaler.transform(points))]


def inertias(points: Floats, most: int = 9, seed: int = 0) -> list[float]:
    """For the elbow method: what 1 to `most` clusters leave of the standardised points' variance."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import scale

    return [
        float(KMeans(k, n_init=3, random_state=seed).fit(scale(points)).inertia_ / points.size)
        for k in range(1, most + 1)
    ]


def classifier_accuracy(x: Floats, labels: np.ndarray, test: Floats, truth: np.ndarray, seed: int = 0) -> float:
    """Of the paper's MLP (Table 11), on standardised features."""
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), MLPClassifier((10, 10, 10), max_iter=10_000, random_state=seed))
    return float(model.fit(x, labels).score(test, truth))
