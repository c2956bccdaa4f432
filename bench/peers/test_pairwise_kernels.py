import faiss
import numpy as np
import prdc
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import silhouette_score
from sklearn.metrics.pairwise import rbf_kernel

from synthmark import kernels as k

shapes = pytest.mark.parametrize("shape", [(10_000, 10), (2600, 360)], ids=str)


def clouds(shape):
    return np.random.default_rng(0).normal(size=(2, *shape))


@pytest.mark.parametrize("who", ["synthmark", "prdc"])
@shapes
def test_prdc(race, shape, who):
    a, b = clouds(shape)
    calls = {"synthmark": lambda: k.prdc(a, b), "prdc": lambda: prdc.compute_prdc(a, b, 5)}
    race("prdc, {:,} x {}".format(*shape), who, calls, lambda ours, theirs: ours == pytest.approx(theirs))


@pytest.mark.parametrize("who", ["synthmark", "scikit-learn"])
@shapes
def test_mmd(race, shape, who):
    (a, b), gamma = clouds(shape), 1 / shape[1]
    calls = {
        "synthmark": lambda: k.mmd(a, b, gamma=gamma),
        "scikit-learn": lambda: sum(
            w * rbf_kernel(x, y, gamma).mean() for w, x, y in [(1, a, a), (1, b, b), (-2, a, b)]
        ),
    }
    race("mmd, {:,} x {}".format(*shape), who, calls, np.isclose)


@pytest.mark.parametrize("who", ["synthmark", "scikit-learn"])
@shapes
def test_silhouette(race, shape, who):
    points, labels = clouds(shape)[0], np.arange(shape[0]) % 4
    calls = {
        "synthmark": lambda: k.silhouette(points, labels),
        "scikit-learn": lambda: silhouette_score(points, labels),
    }
    race("silhouette, {:,} x {}".format(*shape), who, calls, np.isclose)


@pytest.mark.parametrize("who", ["synthmark", "scipy.spatial"])
def test_dunn(race, who):
    a, b = clouds((5000, 10))
    points, labels = np.vstack([a, b]), np.arange(10_000) // 5000
    calls = {
        "synthmark": lambda: k.dunn(points, labels),
        "scipy.spatial": lambda: cdist(a, b).min() / max(pdist(a).max(), pdist(b).max()),
    }
    race("dunn, 10,000 x 10", who, calls, np.isclose)


@pytest.mark.parametrize("who", ["synthmark", "faiss, float32", "scipy KDTree"])
@pytest.mark.parametrize("shape", [(10_000, 10), (2600, 360), (20_000, 3)], ids=str)
def test_knn(race, shape, who):
    a, b = clouds(shape)
    single_a, single_b = a.astype(np.float32), b.astype(np.float32)
    calls = {
        "synthmark": lambda: k.knn(a, b, 5)[0],
        "faiss, float32": lambda: np.sqrt(faiss.knn(single_a, single_b, 5)[0]),
        "scipy KDTree": lambda: KDTree(b).query(a, 5, workers=k.get_threads())[0],
    }
    race("knn, {:,} x {}".format(*shape), who, calls, lambda ours, theirs: np.allclose(ours, theirs, atol=1e-3))
