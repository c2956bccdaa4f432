"""Feeds every query-to-point distance to a reducer, tile by tile and on all cores."""

import math
from typing import TypeVar

import numpy as np

from synthmark.kernels._ext.pairwise import PANEL, Reducer, reduce_products, sweep_narrow
from synthmark.kernels.checks import Floats
from synthmark.runtime.threads import parallel_map, single_threaded_blas, spans

AnyReducer = TypeVar("AnyReducer", bound=Reducer)

WIDE_FOR_NEIGHBOURS = 56  # from this many columns on, BLAS is quicker
WIDE_FOR_SUMS = 160
_WORK_PER_TASK = 1 << 22
_BLAS_ROWS, _BLAS_COLUMNS = 768, 3072
_CANCELLATION = 1e-6  # a float64 estimate this small beside the norms has lost too many digits


def common_scale(*arrays: Floats) -> tuple[float, list[Floats]]:
    """The arrays, times a power of two if their squares would leave float32's range; and that factor."""
    largest = max(max(-array.min(), array.max()) for array in arrays)
    if largest == 0 or 1e-6 < largest < 1e12:
        return 1.0, list(arrays)
    scale = 2.0 ** min(-math.frexp(largest)[1], 1000)
    return scale, [array * scale for array in arrays]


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
