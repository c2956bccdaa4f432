"""Feeds every query-to-point distance to a reducer, tile by tile and on all cores."""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from threading import Event
from typing import TypeVar

import numpy as np

from synthmark.kernels._ext.pairwise import PANEL, KdTree, Nearest, Reducer, reduce_products, sweep_narrow
from synthmark.kernels.checks import Floats
from synthmark.runtime.threads import get_threads, parallel_map, single_threaded_blas, spans, stop_if_abandoned

AnyReducer = TypeVar("AnyReducer", bound=Reducer)

WIDE_FOR_NEIGHBOURS = 24  # from this many columns on, BLAS is quicker
WIDE_FOR_SUMS = 160
_WORK_PER_TASK = 1 << 22
_TREE_COLUMNS, _TREE_NEIGHBOURS, _TREE_POINTS, _TREE_QUERIES = 14, 200, 430, 400
_QUERIES_PER_TASK = 1000
_BLAS_ROWS, _BLAS_COLUMNS = 768, 3072
_CANCELLATION = 1e-6  # a float64 estimate this small beside the norms has lost too many digits
_SINGLE_CANCELLATION = 0.02  # and a float32 one, which above this is right to about a millionth
_AVERAGED_POINTS = 500  # a mean over so many of those is right to 1e-7
# Working a distance out again costs as much as thirty products, so tight clusters get float64 from the start.
_PROBED_PAIRS, _MOST_REDONE = 128, 0.02
_FEWEST_BLOCKS = 4  # of a triangle, so that two threads both have work
_WAIT_SECONDS = 0.05  # between two looks for Ctrl-C


def common_scale(*arrays: Floats) -> tuple[float, list[Floats]]:
    """The arrays, times a power of two if their squares would leave float32's range; and that factor."""
    largest = max(max(-array.min(), array.max()) for array in arrays)
    if largest == 0 or 1e-6 < largest < 1e12:
        return 1.0, list(arrays)
    scale = 2.0 ** min(-math.frexp(largest)[1], 1000)
    return scale, [array * scale for array in arrays]


def nearest(queries: Floats, points: Floats, k: int) -> tuple[Floats, np.ndarray]:
    """Squared distances and indices. A tree's cost does not grow with the square of the size, but fast with columns."""
    found, columns = Nearest(len(queries), k), points.shape[1]
    if (
        columns > _TREE_COLUMNS
        or k > _TREE_NEIGHBOURS
        or len(points) < _TREE_POINTS * 1.65**columns
        or len(queries) < _TREE_QUERIES
    ):
        return sweep(found, queries, points).result()
    tree, leaves = KdTree(points), np.empty(len(queries), np.intp)
    levels = min(get_threads().bit_length() + len(points) // 500_000, tree.leaves.bit_length())
    for level in range(levels):  # the top is split a level at a time, until there is a branch for each thread
        parallel_map(partial(tree.build, levels=1 if level < levels - 1 else 64), range(2**level, 2 ** (level + 1)))
    jobs = spans(len(queries), _QUERIES_PER_TASK)
    parallel_map(lambda span: tree.find_leaves(queries[span], leaves[span]), jobs)
    rows = np.argsort(leaves)  # neighbouring queries then find the same leaves in the cache
    parallel_map(lambda span: tree.search(queries, rows[span], found), jobs)
    return found.result()


def sweep(reducer: AnyReducer, queries: Floats, points: Floats) -> AnyReducer:
    reducer.bind(queries, points)
    wide = WIDE_FOR_NEIGHBOURS if reducer.neighbours else WIDE_FOR_SUMS
    if points.shape[1] < wide or len(queries) < 16:
        _sweep_narrow(reducer, queries, points)
    else:
        _sweep_wide(reducer, queries, points)
    return reducer


def _sweep_narrow(reducer: Reducer, queries: Floats, points: Floats) -> None:
    n, d = points.shape
    whole, panels = n // PANEL, -(-n // PANEL)
    memory = np.zeros(panels * d * PANEL + 8)
    packed = memory[-memory.ctypes.data % 64 // 8 :][: panels * d * PANEL].reshape(panels, d, PANEL)
    packed[:whole] = points[: whole * PANEL].reshape(whole, PANEL, d).transpose(0, 2, 1)
    packed[-1, :, : n % PANEL] = points[whole * PANEL :].T
    rows = max(_WORK_PER_TASK // points.size // 4 * 4, 64)
    parallel_map(lambda span: sweep_narrow(reducer, packed, span.start, span.stop), spans(len(queries), rows))


def _sweep_wide(reducer: Reducer, queries: Floats, points: Floats) -> None:
    sample = np.sort(points[:: max(len(points) // 15, 1)], axis=0)
    centre = sample[len(sample) // 2]  # a median, so that one outlier does not blur every estimate
    dtype, error = _precision(reducer, queries, points, centre)

    def centred(array: Floats) -> tuple[np.ndarray, Floats]:
        shifted = np.subtract(array, centre, out=np.empty(array.shape, dtype), casting="same_kind")
        if reducer.neighbours:
            return shifted, np.vecdot(shifted, shifted).astype(np.float64)
        return shifted, np.einsum("ij,ij->i", shifted, shifted, dtype=np.float64)

    sides = parallel_map(centred, [points] if queries is points else [queries, points])
    (left, left_norms), (right, right_norms) = sides[0], sides[-1]

    def reduce(products: np.ndarray, row: int, column: int) -> None:
        reduce_products(reducer, products, left_norms, right_norms, error, row, column)

    def sweep_rows(rows: slice) -> None:
        for column in range(0, len(points), _BLAS_COLUMNS):
            reduce(left[rows] @ right[column : column + _BLAS_COLUMNS].T, rows.start, column)

    with single_threaded_blas():
        if queries is points:
            _sweep_triangle(left, reduce, is_mirrored=not reducer.symmetric)
        else:
            blocks = 4 * math.ceil(len(queries) / _BLAS_ROWS / 4)  # so that they share out evenly
            parallel_map(sweep_rows, spans(len(queries), math.ceil(len(queries) / blocks)))


def _precision(reducer: Reducer, queries: Floats, points: Floats, centre: Floats) -> tuple[type[np.floating], float]:
    """The type of the products, and the share of the norms below which an estimate is worked out again."""
    if reducer.neighbours:
        return np.float32, (points.shape[1] + 8) * 2.0**-23  # bounds the rounding of inputs, norms and products
    if reducer.averages and len(points) >= _AVERAGED_POINTS:
        rng = np.random.default_rng(0)
        a, b = (side[rng.integers(len(side), size=_PROBED_PAIRS)] - centre for side in (queries, points))
        is_close = np.vecdot(a - b, a - b) < 2 * _SINGLE_CANCELLATION * (np.vecdot(a, a) + np.vecdot(b, b))
        if is_close.mean() < _MOST_REDONE:
            return np.float32, _SINGLE_CANCELLATION
    return np.float64, _CANCELLATION


def _sweep_triangle(points: np.ndarray, reduce: Callable[[np.ndarray, int, int], None], *, is_mirrored: bool) -> None:
    """Multiplies a set by itself, each pair of blocks once. If `is_mirrored`, the transpose serves the other block.

    In the order of i + j, every block of rows meets the blocks of columns from first to last, as reducers need.
    Products overlap freely, and each waits only for its turn to be reduced.
    """
    count = max(math.ceil(len(points) / _BLAS_ROWS), _FEWEST_BLOCKS)
    blocks = spans(len(points), math.ceil(len(points) / count))
    pairs = sorted(combinations_with_replacement(range(len(blocks)), 2), key=sum)
    is_reduced = {(i, j): Event() for i in range(len(blocks)) for j in range(len(blocks))}

    def reduce_in_turn(products: np.ndarray, i: int, j: int) -> None:
        while j > (0 if is_mirrored else i) and not is_reduced[i, j - 1].wait(_WAIT_SECONDS):
            stop_if_abandoned()
        reduce(products, blocks[i].start, blocks[j].start)
        is_reduced[i, j].set()

    def multiply(pair: tuple[int, int]) -> None:
        i, j = pair
        try:
            products = points[blocks[i]] @ points[blocks[j]].T
            reduce_in_turn(products, i, j)
            if is_mirrored and i < j:
                reduce_in_turn(np.ascontiguousarray(products.T), j, i)
        finally:  # after an error, no other thread may wait for ever
            is_reduced[i, j].set()
            is_reduced[j, i].set()

    parallel_map(multiply, pairs)
