"""Runs a kernel on many series, on all cores, so that a bad series costs only its own result."""

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from synthmark.runtime.threads import parallel_map, spans

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SERIES_PER_CHUNK, _POINTS_PER_CHUNK = 500, 250_000
Result = TypeVar("Result")

# For overloads. An array whose shape a type checker does not know counts as one series.
OneSeries: TypeAlias = Sequence[float] | np.ndarray[tuple[int], Any]
Batch: TypeAlias = Sequence[ArrayLike] | np.ndarray[tuple[int, int], Any]


class SeriesError(ValueError):
    """Stands in a batch's results for a series that failed. It is false, so `filter(None, results)` drops it."""

    def __bool__(self) -> bool:
        return False


class SeriesWarning(UserWarning):
    """Some series of a batch failed."""


def is_batch(x: Any) -> bool:
    """Whether x is a list of series, or a 2-D array with a series in each row."""
    if isinstance(x, list | tuple):
        return len(x) > 0 and any(hasattr(item, "__len__") and np.ndim(item) > 0 for item in (x[0], x[-1]))
    return isinstance(x, np.ndarray) and x.ndim == 2 and x.shape[0] > 0 and x.shape[1] > 1


def attempts(kernel: Callable[[Any], Result], batch: Sequence[Any], first: int = 0) -> list[Result | SeriesError]:
    """Without a warning. `first` is the first series' number in the errors."""

    def attempt(index: int) -> Result | SeriesError:
        try:
            return kernel(batch[index])
        except ValueError as error:
            return SeriesError(f"series {first + index}: {error}")

    return parallel_map(attempt, range(len(batch)))


def _unpack_and_attempt(packed: bytes, first: int) -> list[Any]:
    import pickle

    kernel, batch = pickle.loads(packed)
    return attempts(kernel, batch, first)


def map_series(
    kernel: Callable[[Any], Result],
    batch: Sequence[Any],
    executor: "Executor | None" = None,
    *,
    points: int = 1,
    stacklevel: int = 3,
) -> list[Result | SeriesError]:
    """An executor gets the series in chunks, each large enough to be worth sending; `points` is a usual length."""
    if executor is None:
        results = attempts(kernel, batch)
    else:
        import cloudpickle

        chunks = spans(len(batch), min(_SERIES_PER_CHUNK, _POINTS_PER_CHUNK // max(points, 1)))
        futures = [executor.submit(_unpack_and_attempt, cloudpickle.dumps((kernel, batch[c])), c.start) for c in chunks]
        results = [result for future in futures for result in future.result()]
    failures = [result for result in results if isinstance(result, SeriesError)]
    if failures:
        message = f"{len(failures)} of {len(batch)} series failed and hold a SeriesError; first, {failures[0]}"
        warnings.warn(message, SeriesWarning, stacklevel=stacklevel)
    return results
