"""Change points by binary segmentation."""

from collections.abc import Callable, Iterable

from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels._ext import binseg as compiled
from synthmark.kernels.batch import SeriesError, map_series


def binseg(
    x: ArrayLike,
    *,
    n_bkps: int | None = None,
    pen: float | None = None,
    epsilon: float | None = None,
    min_size: int = 2,
    jump: int = 1,
) -> list[int]:
    """Splits x, of shape (n,) or (n, d), where its mean changes. Returns the segments' ends; the last is n.

    Give one stopping rule: `n_bkps` splits; each split must lower the squared error by more than `pen`; or
    split until the squared error is at most `epsilon`. Splitting also stops when no segment has room for two
    of `min_size`. Only every `jump`-th position is tried.
    """
    return _segmenter(n_bkps, pen, epsilon, min_size, jump)(x)


def binseg_batch(
    series: Iterable[ArrayLike],
    *,
    n_bkps: int | None = None,
    pen: float | None = None,
    epsilon: float | None = None,
    min_size: int = 2,
    jump: int = 1,
) -> list[list[int] | SeriesError]:
    """`binseg` for each series, on all cores. A series that fails has a `SeriesError` in its place."""
    return map_series(_segmenter(n_bkps, pen, epsilon, min_size, jump), list(series))


def _segmenter(
    n_bkps: int | None, pen: float | None, epsilon: float | None, min_size: int, jump: int
) -> Callable[[ArrayLike], list[int]]:
    if (n_bkps is None) + (pen is None) + (epsilon is None) != 2:
        raise ValueError("give exactly one of n_bkps, pen and epsilon")
    min_size, jump = checks.whole(min_size, "min_size", 1), checks.whole(jump, "jump", 1, 2**40)
    breaks = None if n_bkps is None else checks.whole(n_bkps, "n_bkps")
    least_gain = -1.0 if pen is None else checks.non_negative(pen, "pen")
    most_error = -1.0 if epsilon is None else checks.non_negative(epsilon, "epsilon")
    stride = -(-min_size // jump) * jump

    def segment(x: ArrayLike) -> list[int]:
        signal = checks.floats(x, "x", (1, 2))
        n = len(signal)
        if n < min_size:
            raise ValueError(f"x has {n} point(s), fewer than min_size={min_size}")
        if breaks is not None and breaks * stride + min_size > n:
            raise ValueError(
                f"n_bkps={breaks} is too many: {n} points hold at most {(n - min_size) // stride} "
                f"with min_size={min_size} and jump={jump}"
            )
        limit = n if breaks is None else breaks
        return compiled.binseg(signal.reshape(n, -1), limit, least_gain, most_error, min_size, jump)

    return segment
