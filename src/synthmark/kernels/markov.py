"""Markov chains over binned values, and the temporal augmentation that is built on them."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.locks import importing
from synthmark.runtime.seeds import RandomState, seed_from
from synthmark.runtime.threads import get_threads, parallel_map, spans

MAX_TABLE = 2**28  # entries of all transition matrices together: 2 GiB
_CELLS_PER_JOB = 1 << 18
_PRODUCTS_WHILE_WAKING = 600_000
_LEADS_TO_SHARE = 6  # less work than so many wakings is not worth a second thread
_LEADS_PER_JOB = 1000  # at most, so that Ctrl-C is seen between jobs
_LARGEST_SMALL_MATRIX = 64  # past it, BLAS is quicker
_STAGE = 1 << 10  # the highest power taken at once: rounding errors in a row's sum grow with the power
_SUM_TOLERANCE = 1e-12  # a row this near to 1 is meant to sum to 1


def bin_states(x: ArrayLike, edges: ArrayLike) -> np.ndarray:
    """Each value's state: how many edges are at or below it.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, d)
    edges : array_like of shape (m,) or (d, m)
        Sorted.

    Returns
    -------
    ndarray of int, of x's shape

    Raises
    ------
    ValueError
        If x is not finite, or the edges are not sorted or do not match its columns.

    Examples
    --------
    >>> k.bin_states([-1, 0, 0.5, 7], [0, 1])
    array([0, 1, 1, 2])
    """
    values, cuts = (
        checks.finite_floats(x, "x", (1, 2), allow_empty=True),
        checks.floats(edges, "edges", (1, 2), allow_empty=True),
    )
    if cuts.shape[:-1] != values.shape[1:]:
        raise ValueError(
            f"edges must have a row for each column of x; their shapes are {cuts.shape} and {values.shape}"
        )
    if np.isnan(cuts).any() or (cuts[..., 1:] < cuts[..., :-1]).any():
        raise ValueError("edges must be sorted")
    with importing:
        from synthmark.kernels._markov_loops import bin_values

    states, cuts = np.empty(values.shape, np.int64), np.atleast_2d(cuts)
    rows, out = values.reshape(len(values), len(cuts)), states.reshape(len(values), len(cuts))
    parallel_map(
        lambda span: bin_values(rows[span], cuts, out[span]), spans(len(rows), _CELLS_PER_JOB // max(len(cuts), 1))
    )
    return states


def transition_matrix(states: ArrayLike, n_states: int, *, entities: ArrayLike | None = None) -> Floats:
    """The probability of each move in one step. A state that is never left stays where it is.

    Parameters
    ----------
    states : array_like of int, of shape (n,) or (n, d)
    n_states : int
    entities : array_like of shape (n,), optional
        A label for each row. No move counts where it changes.

    Returns
    -------
    ndarray of shape (n_states, n_states) or (d, n_states, n_states)
        Rows sum to 1.

    Raises
    ------
    ValueError
        If a state is out of range, or the matrices would have over 2²⁸ entries.

    Examples
    --------
    >>> k.transition_matrix([0, 0, 1, 0], 2)
    array([[0.5, 0.5],
           [1. , 0. ]])
    """
    size, codes = checks.whole(n_states, "n_states", 1), checks.integers(states, "states", (1, 2))
    rows = codes[:, None] if codes.ndim == 1 else codes
    if rows.shape[1] * size**2 > MAX_TABLE:
        raise ValueError(f"n_states={size:,} gives more than the limit of {MAX_TABLE:,} entries")
    labels = np.zeros(0, np.int64)
    if entities is not None:
        names = np.asarray(entities)
        if names.shape != (len(rows),):
            raise ValueError(
                f"entities must have one label for each of the {len(rows):,} rows; its shape is {names.shape}"
            )
        labels = np.cumsum(np.r_[False, names[1:] != names[:-1]])
    with importing:
        from synthmark.kernels._markov_loops import count_transitions

    def count(job: int) -> np.ndarray:
        counts = np.zeros((rows.shape[1], size, size), np.int64)
        stop = len(rows) * (job + 1) // jobs
        for start in range(len(rows) * job // jobs, stop, block):  # a block stays in the cache for all its columns
            span = slice(start, min(start + block, stop) + 1)
            if not count_transitions(rows[span], labels[span], counts):
                raise ValueError(f"states must be from 0 to {size - 1}; they run from {rows.min()} to {rows.max()}")
        return counts

    block = max(_CELLS_PER_JOB // max(rows.shape[1], 1), 1)
    jobs = min(get_threads(), len(rows) // max(block, 4 * size**2) + 1)
    counts = np.sum(parallel_map(count, range(jobs)), axis=0)
    diagonal = np.arange(size)
    counts[:, diagonal, diagonal] += ~counts.any(axis=2)
    matrices = counts / counts.sum(axis=2, keepdims=True)
    return matrices[0] if codes.ndim == 1 else matrices


def transition_power(matrix: ArrayLike, m: int) -> Floats:
    """The probabilities after m steps.

    Parameters
    ----------
    matrix : array_like of shape (..., s, s)
    m : int

    Returns
    -------
    ndarray of the same shape
        Where a matrix's rows sum to 1, so do those of its powers, however high.

    Raises
    ------
    ValueError
        If the matrix is not square and finite, or m is negative.

    Examples
    --------
    >>> k.transition_power([[0.5, 0.5], [1, 0]], 2)
    array([[0.75, 0.25],
           [0.5 , 0.5 ]])
    """
    power, matrices = checks.whole(m, "m"), checks.floats(matrix, "matrix", None, allow_empty=True)
    if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2]:
        raise ValueError(f"matrix must be square in its last two axes; its shape is {matrices.shape}")
    if power <= _STAGE or matrices.size == 0:
        return _power(matrices, power)

    given = np.asarray(matrix).dtype
    rounding = matrices.shape[-1] * float(np.finfo(given).eps) if given.kind == "f" else 0.0
    sums_to_one = np.abs(matrices.sum(axis=-1, keepdims=True) - 1) <= max(rounding, _SUM_TOLERANCE)
    is_stochastic = (sums_to_one & (matrices >= 0)).all(axis=(-2, -1), keepdims=True)

    def normalised(probabilities: Floats) -> Floats:
        return probabilities / np.where(is_stochastic, probabilities.sum(axis=-1, keepdims=True), 1)

    # One stage for each digit of the power, in base _STAGE.
    checks.require_finite(matrices, "matrix")
    result, base = _power(matrices, 0), normalised(matrices)
    while power:
        power, digit = divmod(power, _STAGE)
        result = normalised(result @ _power(base, digit))
        base = normalised(_power(base, _STAGE)) if power else base
    return result


def _power(matrices: Floats, power: int) -> Floats:
    size = matrices.shape[-1]
    if power == 0 or matrices.size == 0 or size > _LARGEST_SMALL_MATRIX:
        checks.require_finite(matrices, "matrix")
        return np.array(np.linalg.matrix_power(matrices, power))
    raise_matrices = _raising_loop()
    out: Floats = np.empty(matrices.shape)
    batch, results = matrices, out
    if matrices.ndim != 3:
        batch, results = matrices.reshape(-1, size, size), out.reshape(-1, size, size)
    # The caller starts at once and takes more, since another thread needs a while to wake.
    lead = _PRODUCTS_WHILE_WAKING // (max(size, 8) ** 3 * power.bit_length())
    if len(batch) <= _LEADS_TO_SHARE * lead + 1:
        is_finite = raise_matrices(batch, power, results)
    else:
        share = max(len(batch) // get_threads() + 1 + lead, _LEADS_TO_SHARE * lead)
        jobs = spans(len(batch), min(share, _LEADS_PER_JOB * (lead + 1)))
        is_finite = all(parallel_map(lambda span: raise_matrices(batch[span], power, results[span]), jobs))
    if not is_finite:
        checks.require_finite(matrices, "matrix")
    return out


@cache
def _raising_loop() -> Callable[[Floats, int, Floats], bool]:
    """Imported once, since even a repeated import takes as long as the powers of a small matrix."""
    with importing:
        from synthmark.kernels._markov_loops import raise_matrices

    return raise_matrices


def augment(
    x: ArrayLike,
    edges: ArrayLike,
    transitions: ArrayLike,
    values: ArrayLike,
    n: int,
    *,
    horizon: int = 1,
    likeliest: bool = False,
    random_state: RandomState = None,
) -> Floats:
    """Rows that look 1 to `horizon` steps ahead of the rows of x, each column by its own chain.

    A value that stays in its state is kept, and one that moves takes any of the new state's typical values.

    Parameters
    ----------
    x : array_like of shape (rows, d)
    edges : array_like of shape (d, s - 1)
        They part each column's states.
    transitions : array_like of shape (d, s, s)
    values : array_like of shape (d, s, q)
        Typical values of each state, sorted.
    n : int
        The rows to draw. Row i comes from row i % len(x).
    horizon : int
    likeliest : bool
        Each value takes the middle one of its likeliest state instead.
    random_state : int or Generator, optional

    Returns
    -------
    ndarray of shape (n, d)

    Raises
    ------
    ValueError
        If the shapes disagree, or a row of `transitions` does not sum to 1.

    Examples
    --------
    >>> always_switch = [[[0, 1], [1, 0]]]
    >>> k.augment([[-3.0], [4.0]], [[0]], always_switch, [[[-1], [1]]], 2, random_state=0)
    array([[ 1.],
           [-1.]])
    """
    rows, chains = checks.finite_floats(x, "x", (2,)), checks.finite_floats(transitions, "transitions", (3,))
    table, cuts = checks.finite_floats(values, "values", (3,)), checks.floats(edges, "edges", (2,), allow_empty=True)
    columns, size, n = rows.shape[1], cuts.shape[1] + 1, checks.whole(n, "n", 0, 2**31 // rows.shape[1])
    if chains.shape != (columns, size, size) or table.shape[:2] != (columns, size):
        raise ValueError(
            f"with {columns} columns of {size} states, transitions cannot be {chains.shape} and values {table.shape}"
        )
    if chains.min() < 0 or np.abs(chains.sum(axis=2) - 1).max() > 1e-6:
        raise ValueError("each row of transitions must hold probabilities that sum to 1")
    horizon = checks.whole(horizon, "horizon", 1, MAX_TABLE // chains.size)
    powers = np.array([transition_power(chains, step + 1) for step in range(min(horizon, n // len(rows) + 1))])
    states = bin_states(rows, cuts)
    if likeliest:
        middles, at = table[:, :, table.shape[2] // 2], np.arange(columns)
        return np.resize(middles[at, powers.argmax(axis=3)[:, at, states]], (n, columns))
    with importing:
        from synthmark.kernels._markov_loops import draw_ahead

    ends, seed, out = powers.cumsum(axis=3), np.uint64(seed_from(random_state)), np.empty((n, columns))
    ends /= ends[..., -1:]
    parallel_map(
        lambda span: draw_ahead(rows, states, ends, table, span.start, seed, out[span]),
        spans(n, _CELLS_PER_JOB // 8 // columns),
    )
    return out
