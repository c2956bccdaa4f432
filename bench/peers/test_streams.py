import lightgbm
import numpy as np
import pandas as pd
import pytest

from bench.asv.common import chain, events
from synthmark import kernels as k
from synthmark.streams import TAM, DSNClassifier
from tests import naive


@pytest.mark.parametrize("who", ["synthmark", "numpy.bincount"])
@pytest.mark.parametrize("stickiness", [0, 0.95])
def test_transition_matrix(race, who, stickiness):
    states = chain(5_000_000, stickiness)

    def with_numpy():
        counts = np.bincount(20 * states[:-1] + states[1:], minlength=400).reshape(20, 20)
        return counts / counts.sum(axis=1, keepdims=True)

    calls = {"synthmark": lambda: k.transition_matrix(states, 20), "numpy.bincount": with_numpy}
    race(f"transition_matrix, 5e6, {stickiness:.0%} stay", who, calls, np.allclose)


@pytest.mark.parametrize("who", ["synthmark", "matrix_power"])
@pytest.mark.parametrize(("count", "size", "m"), [(400, 16, 50), (40, 20, 7), (4000, 16, 50), (3000, 50, 33)])
def test_transition_power(race, who, count, size, m):
    matrices = np.random.default_rng(0).dirichlet(np.ones(size), (count, size))
    calls = {
        "synthmark": lambda: k.transition_power(matrices, m),
        "matrix_power": lambda: np.linalg.matrix_power(matrices, m),
    }
    race(f"transition_power, {count} x {size}, m={m}", who, calls, np.allclose, loops=5)


@pytest.mark.parametrize("who", ["synthmark", "numpy.searchsorted"])
def test_bin_states(race, who):
    x, edges = np.random.default_rng(0).normal(size=2_000_000), np.linspace(-2, 2, 19)
    calls = {
        "synthmark": lambda: k.bin_states(x, edges),
        "numpy.searchsorted": lambda: np.searchsorted(edges, x, "right"),
    }
    race("bin_states, 2e6", who, calls, np.array_equal)


@pytest.mark.parametrize("who", ["synthmark", "NumPy"])
@pytest.mark.parametrize("whole", [False, True])
def test_tam(race, who, whole):
    x, y = events(100_000, 10)
    tam, n, rng = TAM(random_state=0).fit(x), len(y) - 2 * y.sum(), np.random.default_rng(0)

    def resample_with_numpy():
        ordered = np.sort(x.T)
        values = ordered[:, np.arange(20 * 64) * len(x) // (20 * 64)].reshape(-1, 20, 64)
        edges = values[:, 1:, 0]
        states = [np.searchsorted(cuts, column, "right") for cuts, column in zip(edges, x.T, strict=True)]
        counts = np.array([np.bincount(20 * s[:-1] + s[1:], minlength=400) for s in states]).reshape(-1, 20, 20)
        return np.concatenate(
            [x, naive.augment(x[y], edges, counts / counts.sum(axis=2, keepdims=True), values, n, 1, rng)]
        )

    rare = x[y]
    ours = (lambda: tam.fit_resample(x, y)[0]) if whole else (lambda: tam.augment(rare, n))
    theirs = (
        resample_with_numpy
        if whole
        else (lambda: naive.augment(rare, tam.edges_, tam.transitions_, tam.values_, n, 1, rng))
    )
    work = f"TAM.{'fit_resample' if whole else 'augment'}, 100,000 x 10"
    race(work, who, {"synthmark": ours, "NumPy": theirs}, lambda a, b: np.allclose(a.std(axis=0), b.std(axis=0), 0.05))


@pytest.mark.parametrize("who", ["synthmark", "LGBMClassifier", "its Booster"])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_scoring_one_row(race, who, container):
    x, y = events(20_000, 30)
    x = container(x) if container is np.asarray else container(x).add_prefix("c")
    ours, theirs, row = (
        DSNClassifier(random_state=0).fit(x, y),
        lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(x, y),
        x[:1],
    )
    calls = {
        "synthmark": lambda: ours.predict_proba(row)[0, 1],
        "LGBMClassifier": lambda: theirs.predict_proba(row)[0, 1],
        "its Booster": lambda: theirs.booster_.predict(row, num_threads=1)[0],
    }
    race(f"score one row, {container.__name__}", who, calls, lambda a, b: (a > 0.5) == (b > 0.5), loops=50)
