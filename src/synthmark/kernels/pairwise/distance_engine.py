"""Feeds every query-to-point distance to a reducer, tile by tile and on all cores."""

import math
from functools import partial
from typing import TypeVar

import numpy as np

from synthmark.kernels._ext.pairwise import PANEL, KdTree, Nearest, Reducer, reduce_products, sweep_narrow
from synthmark.kernels.checks import Floats
from synthmark.runtime.threads import get_threads, parallel_map, single_threaded_blas, spans

AnyReducer = TypeVar("AnyReducer", bound=Reducer)

WIDE_FOR_NEIGHBOURS = 56  # from this many columns on, BLAS is quicker
WIDE_FOR_SUMS = 160
_WORK_PER_TASK = 1 << 22
_TREE_COLUMNS, _TREE_NEIGHBOURS, _TREE_POINTS, _TREE_QUERIES = 14, 200, 430, 400
_QUERIES_PER_TASK = 1000
_BLAS_ROWS, _BLAS_COLUMNS = 768, 3072
_CANCELLATION = 1e-6  # a float64 estimate this small beside the norms has lost too many digits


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
    dtype = np.float32 if reducer.neighbours else np.float64
    # A bound on the rounding of the inputs, the norms and the dot product.
    error = (points.shape[1] + 8) * 2.0**-23 if reducer.neighbours else _CANCELLATION
    sample = np.sort(points[:: max(len(points) // 15, 1)], axis=0)
    centre = sample[len(sample) // 2]  # a median, so that one outlier does not blur every estimate

    def centred(array: Floats) -> tuple[np.ndarray, Floats]:
        shifted = np.subtract(array, centre, out=np.empty(array.shape, dtype), casting="same_kind")
        return shifted, np.vecdot(shifted, shifted).astype(np.float64)

    sides = parallel_map(centred, [points] if queries is points else [queries, points])
    (left, left_norms), (right, right_norms) = sides[0], sides[-1]

    def reduce(rows: slice) -> None:
        for column in range(rows.start if reducer.symmetric else 0, len(points), _BLAS_COLUMNS):
            products = left[rows] @ right[column : column + _BLAS_COLUMNS].T
            reduce_products(reducer, products, left_norms, right_norms, error, rows.start, column)

    blocks = 4 * math.ceil(len(queries) / _BLAS_ROWS / 4)  # so that they share out evenly
    with single_threaded_blas():
        parallel_map(reduce, spans(len(queries), math.ceil(len(queries) / blocks)))
