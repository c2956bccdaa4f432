import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from synthmark import kernels as k
from tests import naive

small = st.integers(-5, 5).map(float)


@given(arrays(float, st.integers(0, 30), elements=small), arrays(float, st.integers(0, 9), elements=small))
def test_binning_equals_a_sorted_search(x, edges):
    assert k.bin_states(x[::-1], np.sort(edges)).tolist() == np.searchsorted(np.sort(edges), x[::-1], "right").tolist()


@given(
    st.integers(0, 80), st.integers(1, 7), st.sampled_from([np.int8, np.uint64, np.int64, np.float32]), st.booleans()
)
def test_transitions_equal_the_naive_twin(n, size, dtype, grouped):
    rng = np.random.default_rng(n)
    states, entities = rng.integers(size, size=(n, 2)), rng.choice(["a", "b"], n) if grouped else None
    expected = [naive.transition_matrix(column, size, entities) for column in states.T]
    np.testing.assert_allclose(k.transition_matrix(states.astype(dtype), size, entities=entities), expected)
    np.testing.assert_allclose(k.transition_matrix(states[:, 1], size, entities=entities), expected[1])


def test_no_move_is_lost_between_blocks_or_threads(rng, set_threads):
    states = rng.integers(3, size=900_001)
    counts = np.bincount(3 * states[:-1] + states[1:]).reshape(3, 3)
    for threads in (1, 3):
        set_threads(threads)
        np.testing.assert_array_equal(k.transition_matrix(states, 3), counts / counts.sum(axis=1, keepdims=True))


@given(st.sampled_from([(), (0,), (3,), (2, 2)]), st.integers(1, 70), st.integers(0, 70))
def test_powers_equal_numpys(batch, size, m):
    matrices = np.random.default_rng(m).dirichlet(np.full(size, 0.1), (*batch, size)).swapaxes(-1, -2)
    np.testing.assert_allclose(k.transition_power(matrices, m), np.linalg.matrix_power(matrices, m), atol=1e-13)


def test_a_two_state_chain_in_closed_form():
    a, b, m = 0.1, 0.3, 9
    expected = (np.array([[b, a], [b, a]]) + (1 - a - b) ** m * np.array([[a, -a], [-b, b]])) / (a + b)
    np.testing.assert_allclose(k.transition_power([[1 - a, a], [b, 1 - b]], m), expected)


def test_augmentation_has_the_naive_twins_distribution(rng, set_threads):
    x, edges, chains = rng.random((5, 2)), np.tile([0.1, 0.5], (2, 1)), rng.dirichlet(np.ones(3), (2, 3))
    values = np.sort(rng.random((2, 30))).reshape(2, 3, 10)
    ours, theirs = (
        k.augment(x, edges, chains, values, 60_000, horizon=2, random_state=0),
        naive.augment(x, edges, chains, values, 60_000, 2, rng),
    )
    assert min(stats.ks_2samp(ours[i::10, j], theirs[i::10, j]).pvalue for i in range(10) for j in range(2)) > 1e-3
    assert abs(np.corrcoef(ours[::10].T)[0, 1]) < 0.05
    set_threads(1)
    np.testing.assert_array_equal(k.augment(x, edges, chains, values, 60_000, horizon=2, random_state=0), ours)


def test_the_likeliest_state_walks_a_cycle():
    cycle = [np.roll(np.eye(3), 1, axis=1)]
    assert k.augment([[0.2]], [[1, 2]], cycle, [[[0.5], [1.5], [2.5]]], 4, horizon=3, likeliest=True)[
        :, 0
    ].tolist() == [1.5, 2.5, 0.5, 1.5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: k.transition_matrix([0, 3], 3), "states must be from 0 to 2"),
        (lambda: k.transition_matrix([-1], 3), "states must be from 0 to 2"),
        (lambda: k.transition_matrix([0.5, 1], 3), "states must hold whole"),
        (lambda: k.transition_matrix([0, 1], 10**6), "limit"),
        (lambda: k.transition_matrix([0, 1], 2, entities=[1]), "entities"),
        (lambda: k.transition_power(np.ones((2, 3)), 2), "matrix must be square"),
        (lambda: k.transition_power([[np.nan]], 2), "matrix must hold only finite"),
        (lambda: k.transition_power([[1]], -1), "m must be"),
        (lambda: k.bin_states([1], [2, 1]), "edges must be sorted"),
        (lambda: k.augment([[1]], [[1]], [np.ones((2, 2))], [[[0], [1]]], 5), "sum to 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("size", [3, 70])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_huge_power_is_the_stationary_distribution(rng, size, dtype):
    weights = rng.random((size, size))
    weights += weights.T  # a reversible chain stays in each state in proportion to its weights
    chain = (weights / weights.sum(axis=1, keepdims=True)).astype(dtype)
    stationary = np.tile(weights.sum(axis=1) / weights.sum(), (size, 1))
    np.testing.assert_allclose(k.transition_power(chain, 10**18), stationary, rtol=50 * np.finfo(dtype).eps)


def test_high_powers_of_cycles_slow_chains_and_other_matrices():
    cycle, m = np.roll(np.eye(3), 1, axis=1), 10**9 + 1
    slow, leaking = np.diag([1 - 2.0**-30, 1, 1]), np.eye(3) * (1 - 2.0**-30)
    slow[0, 1] = 2.0**-30
    powers = k.transition_power([cycle, slow, leaking], m)
    np.testing.assert_array_equal(powers[0], np.linalg.matrix_power(cycle, m % 3))
    np.testing.assert_allclose(powers[1:, 0, 0], np.exp(-m * 2.0**-30), rtol=1e-6)
