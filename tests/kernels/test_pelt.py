"""The exact search, the costs, and the default penalty."""

import time
from itertools import pairwise

import numpy as np
import pytest
import ruptures
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import xlogy

from synthmark import kernels as k
from tests import naive

COSTS = ["l2", "normal", "linear", "poisson", "rbf"]
pytestmark = pytest.mark.filterwarnings("ignore:New behaviour")


def signal(rng, n, columns, cost, changes, size=1.0):
    segment = np.searchsorted(np.sort(rng.integers(n, size=changes)), np.arange(n))
    levels = rng.normal(0, size, (changes + 1, columns))[segment]
    if cost == "poisson":
        return rng.poisson(np.exp(np.clip(levels, -3, 6))).astype(float)
    deviations = np.exp(rng.normal(0, min(size, 2) / 2, changes + 1))[segment, None] if cost == "normal" else 1
    return levels + deviations * rng.normal(size=(n, columns))


def penalised(cost, ends, pen):
    return sum(cost(start, end) + pen for start, end in pairwise([0, *ends]))


@given(
    st.sampled_from(COSTS), st.integers(8, 60), st.integers(1, 3), st.sampled_from([0, 0.4, 3, 12]), st.integers(1, 6),
    st.booleans(), st.integers(0, 999),
)  # fmt: skip
def test_equals_brute_force_with_ties_and_gaps(cost, n, columns, pen, min_size, coarse, seed):
    rng = np.random.default_rng(seed)
    x = signal(rng, n, columns, cost, 2, 2)
    x = x.round() if coarse else x
    x[rng.integers(n, size=seed % 3), 0] = np.nan
    known, least = np.flatnonzero(~np.isnan(x[:, 0])), max(min_size, 2 * (cost == "normal"))
    ends, twin = k.pelt(x, pen=pen, cost=cost, min_size=min_size), naive.segment_cost(x, cost)

    def costs_to(t, starts):
        return [twin(known[start], known[t - 1] + 1) for start in starts]

    assert ends[-1] == n and np.diff(np.searchsorted(known, [0, *ends])).min() >= least
    best = naive.least_penalised_cost(len(known), costs_to, pen, least)
    assert penalised(twin, ends, pen) == pytest.approx(best, abs=1e-6)


def running_costs(x, cost):
    """For one column, from running sums, which makes brute force quick enough for the tree's higher levels."""
    t = np.arange(len(x), dtype=np.longdouble)
    sums = [np.r_[0, np.cumsum(term, dtype=np.longdouble)] for term in (x, x * x.astype(np.longdouble), x * t)]

    def costs_to(end, starts):
        n = np.asarray(end - starts, np.longdouble)
        total, squares, by_time = (running[end] - running[starts] for running in sums)
        scatter = squares - total**2 / n
        if cost == "linear":
            scatter -= (by_time - total * (starts + end - 1) / 2) ** 2 / np.maximum(n * (n * n - 1) / 12, 1e-9)
        if cost == "poisson":
            return 2 * (total - xlogy(total.astype(float), (total / n).astype(float)))
        return n * np.log((scatter / n).astype(float) + 1e-6) if cost == "normal" else scatter

    return costs_to


def check_against_running_sums(cost, n, changes, size, pen, min_size, seed):
    x = signal(np.random.default_rng(seed), n, 1, cost, changes, size)[:, 0]
    costs_to, ends = running_costs(x, cost), k.pelt(x, pen=pen, cost=cost, min_size=min_size)
    assert np.diff([0, *ends]).min() >= min_size
    found = penalised(lambda start, end: costs_to(end, np.array([start]))[0], ends, pen)
    assert found == pytest.approx(naive.least_penalised_cost(n, costs_to, pen, min_size), abs=1e-5)


@given(
    st.sampled_from(COSTS[:4]), st.integers(250, 900), st.sampled_from([0, 2, 8, 40]), st.sampled_from([0.3, 1, 30]),
    st.sampled_from([2, 7, 14, 50]), st.sampled_from([2, 3, 17, 60]), st.integers(0, 999),
)  # fmt: skip
@settings(max_examples=50)
def test_long_series_equal_brute_force(cost, n, changes, size, pen, min_size, seed):
    check_against_running_sums(cost, n, changes, size, pen, min_size, seed)


@pytest.mark.parametrize("cost", COSTS[:2])
def test_weak_changes_far_apart_equal_brute_force(cost):
    check_against_running_sums(cost, 4500, 3, 0.2, 15, 2, 0)


@pytest.mark.parametrize(("cost", "columns"), [("l2", 1), ("l2", 3), ("normal", 1), ("normal", 2)])
def test_never_costs_more_than_ruptures(cost, columns, rng):
    x = signal(rng, 130, columns, cost, 4, 2)
    peer = ruptures.Pelt(cost, min_size=5, jump=1).fit(x)
    ours = k.pelt(x, pen=12, cost=cost, min_size=5)
    assert penalised(peer.cost.error, ours, 12) <= penalised(peer.cost.error, peer.predict(12), 12) + 1e-9


@pytest.mark.parametrize("cost", COSTS[1:])
@pytest.mark.parametrize("rule", [{"n_bkps": 3}, {"pen": 6.0}, {"epsilon": 25.0}])
def test_binseg_under_each_cost_equals_ruptures(cost, rule, rng):
    x = signal(rng, 70, 2, cost, 3, 2)

    class Twin(ruptures.base.BaseCost):
        model, min_size, error = "twin", 1, staticmethod(naive.segment_cost(x, cost))

        def fit(self, signal):
            self.signal = signal
            return self

    peer = ruptures.Binseg(custom_cost=Twin(), min_size=4, jump=3).fit(x)
    assert k.binseg(x, **rule, cost=cost, min_size=4, jump=3) == peer.predict(**rule)


@pytest.mark.parametrize("cost", ["l2", "linear", "normal", "rbf"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1, 1e9), (1e-200, 0), (1e200, 0)])
def test_the_default_finds_planted_changes_in_any_units(cost, scale, offset, rng):
    x = np.repeat([0, 3, -1, 2], [500, 77, 1200, 223]) + rng.normal(0, 0.2, 2000)
    assert k.pelt(x * scale + offset, cost=cost) == [500, 577, 1777, 2000]


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("kind", ["normal", "autocorrelated", "coarse", "rare ones", "constant"])
def test_the_default_seldom_splits_noise(cost, kind):
    def draw(seed):
        noise = k.simulate_arima(1000, ar=[0.7] if kind == "autocorrelated" else [], random_state=seed)
        forms = {"coarse": (20 + noise).round(), "rare ones": 1.0 * (noise > 1.3), "constant": noise * 0 + 3}
        return forms.get(kind, 100 + 10 * noise)

    assert sum(len(k.pelt(draw(seed), cost=cost)) > 1 for seed in range(10)) <= 2


def test_the_default_weighs_each_column_by_its_own_noise(rng):
    small = 1e-3 * (np.repeat([0, 8], 150) + rng.normal(size=300))
    assert k.pelt(np.column_stack([1e6 * rng.normal(size=300), np.ones(300), small])) == [150, 300]


def test_signals_without_noise():
    steps = np.repeat([0.1, 0.7, 0.3], 100)
    for cost in COSTS:
        assert k.pelt(100 * steps, cost=cost) == k.pelt(100 * steps, pen=1e-3, cost=cost) == [100, 200, 300]
    assert k.pelt(np.r_[np.arange(50) / 3, 7 - np.arange(70) / 9], cost="linear") == [50, 120]
    assert k.pelt(np.full(5000, 0.1), pen=0) == [5000]
    assert k.pelt([4.0], min_size=1) == [1]


def test_small_steps_beside_huge_values(rng):
    assert k.pelt(np.repeat([0, 1e-3, 1e12, 1e12 + 1e-3, 0.1], 300), pen=1e-6) == [300, 600, 900, 1200, 1500]
    x = np.repeat([0.0, 9, 0, 9], 500) + rng.normal(size=2000)
    x[100] = 1e12
    assert [end for end in k.pelt(x, pen=30) if end > 150] == [500, 1000, 1500, 2000]


@pytest.mark.parametrize("search", [k.pelt, k.binseg])
def test_a_gap_goes_with_the_segment_before_it(search):
    assert search([np.nan, 0, 0, np.nan, 0, np.nan, np.nan, 5, 5, np.nan], pen=1) == [7, 10]


@pytest.mark.parametrize(
    "run",
    [
        lambda x: k.pelt(x, pen=30),
        lambda x: k.pelt(x + 0.1 * (np.arange(len(x)) > len(x) // 2), pen=30),
        lambda x: k.pelt(x, pen=45, cost="normal"),
        lambda x: k.binseg(np.arange(len(x)) // 20 % 2, pen=1),
        lambda x: k.binseg(np.arange(len(x)) // 20 % 2, epsilon=1),
    ],
    ids=["no change", "a weak change", "normal", "on and off", "on and off to a budget"],
)
def test_time_grows_about_linearly(run, rng):
    def seconds(n):
        x, started = rng.normal(size=n), time.thread_time()
        run(x)
        return time.thread_time() - started

    # The best of three, since a first call also pays for fresh memory.
    large, small = (min(seconds(n) for _ in range(3)) for n in (640_000, 40_000))
    assert large < 80 * small  # 16 if linear, and 256 if quadratic


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "x is empty"),
        ([1, np.nan, np.inf], {}, r"x\[2\] is inf"),
        ([1, np.nan, np.nan], {}, "1 point.* besides its gaps, fewer than min_size"),
        (range(9), {"cost": "l1"}, "cost must be one of 'l2'"),
        (range(9), {"pen": -1}, "pen must"),
        (range(9), {"min_size": 0}, "min_size must"),
        ([3, -1, 2], {"cost": "poisson"}, "needs counts"),
        (np.eye(70), {"cost": "normal"}, "takes 64 columns"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(ValueError, match=message):
        k.pelt(x, **options)
