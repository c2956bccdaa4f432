import numpy as np
import pandas as pd
import pytest
import ruptures
from hypothesis import given
from hypothesis import strategies as st

from synthmark import kernels as k
from tests import naive

RULES = [{"n_bkps": 0}, {"n_bkps": 1}, {"n_bkps": 3}, {"pen": 0.7071}, {"pen": 9.013}, {"epsilon": 5.013}]


@given(
    st.integers(24, 45), st.integers(1, 3), st.sampled_from(RULES), st.integers(1, 4), st.integers(1, 5),
    st.booleans(), st.integers(0, 999),
)  # fmt: skip
def test_equals_exact_arithmetic(n, columns, rule, min_size, jump, ties, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, (n, columns)) if ties else rng.normal(size=(n, columns)).cumsum(0)
    assert k.binseg(x, **rule, min_size=min_size, jump=jump) == naive.binseg(x, **rule, min_size=min_size, jump=jump)


@pytest.mark.parametrize("jump", [1, 5])
def test_equals_ruptures_on_the_turing_series(data_dir, jump):
    for name, rows in pd.read_csv(data_dir / "tcpd_series.csv").groupby("dataset"):
        x = rows.pivot(index="t", columns="dim", values="value").dropna().to_numpy()
        peer, total = ruptures.Binseg(jump=jump).fit(x), x.var(0).sum() * len(x)
        for rule in ({"n_bkps": min(5, len(x) // 15)}, {"pen": total / 50}, {"epsilon": total / 2}):
            assert k.binseg(x, **rule, jump=jump) == peer.predict(**rule), (name, rule)


@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e9), (1e-200, 0), (1e200, 0)])
def test_planted_changes_in_any_units(scale, offset, rng):
    x = np.repeat([0, 3, -1, 2], [5000, 777, 12_000, 2223]) + rng.normal(0, 0.2, 20_000)
    assert k.binseg(x * scale + offset, n_bkps=3) == [5000, 5777, 17_777, 20_000]


def test_small_steps_beside_a_huge_one():
    x = np.repeat([0, 1e-3, 1e12, 1e12 + 1e-3, 0.1], 3000)
    ends = [3000, 6000, 9000, 12_000, 15_000]
    assert k.binseg(x, pen=1e-6) == k.binseg(x, epsilon=0) == k.binseg(x, n_bkps=4) == k.binseg(x, pen=0) == ends


def rescanning_binseg(x, pen, min_size, jump):
    """Quick enough for long signals, since it relies on each segment's splits not depending on the others'."""
    ends, waiting = [], [(0, len(x))]
    while waiting:
        start, end = waiting.pop()
        sums, n = np.cumsum(x[start:end] - x[start:end].mean(axis=0), axis=0), end - start
        sizes = np.arange(-(-min_size // jump) * jump, n - min_size + 1, jump)
        gains = np.sum(sums[sizes - 1] ** 2, axis=1) * n / (sizes * (n - sizes))
        if gains.max(initial=0) <= pen:
            ends.append(end)
        else:
            split = start + sizes[np.flatnonzero(gains >= gains.max() * (1 - 1e-10))[-1]]
            waiting += [(start, split), (split, end)]
    return sorted(ends)


@pytest.mark.parametrize(("columns", "noise", "min_size", "jump"), [(1, 0, 2, 1), (1, 0.1, 2, 1), (2, 0.2, 9, 4)])
def test_signals_that_peel_from_one_end(columns, noise, min_size, jump, rng):
    x = (np.arange(9001) // 37 % 2)[:, None] + rng.normal(0, noise, (9001, columns))
    ends = k.binseg(x, pen=1.5, min_size=min_size, jump=jump)
    assert len(ends) > 200 and ends == rescanning_binseg(x, 1.5, min_size, jump)
    fewer = k.binseg(x, n_bkps=150, min_size=min_size, jump=jump)
    error = sum(part.var(axis=0).sum() * len(part) for part in np.split(x, fewer[:-1]))
    assert k.binseg(x, epsilon=error + 1e-6, min_size=min_size, jump=jump) == fewer


def test_constants_ramps_and_short_series():
    assert k.binseg(np.full(50, 0.1), pen=0) == k.binseg(np.full(50, 1e9), epsilon=0) == [50]
    assert k.binseg(np.arange(100) * 0.1, n_bkps=3) == [25, 50, 75, 100]
    assert k.binseg([1, 5], pen=0) == [2]
    assert k.binseg([1, 5], n_bkps=1, min_size=1) == [1, 2]


def test_a_batch_keeps_the_good_series():
    with pytest.warns(k.SeriesWarning, match="series 1: x must hold only finite"):
        good, bad = k.binseg_batch([[0, 0, 0, 4, 4], [0, 1, np.inf, 3]], n_bkps=1)
    assert good == [3, 5]
    assert isinstance(bad, k.SeriesError)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {"pen": 1}, "x is empty"),
        ([1, 2, np.inf], {"pen": 1}, "x must hold only finite"),
        ([1], {"pen": 1}, "fewer than min_size"),
        (range(10), {"n_bkps": 5}, "n_bkps=5 is too many: 10 points hold at most 4"),
        (range(10), {}, "exactly one"),
        (range(10), {"pen": 1, "n_bkps": 1}, "exactly one"),
        (range(10), {"pen": np.nan}, "pen must"),
        (range(10), {"n_bkps": 1.5}, "n_bkps must be a whole"),
        (range(10), {"pen": 1, "jump": 0}, "jump must"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(ValueError, match=message):
        k.binseg(x, **options)
