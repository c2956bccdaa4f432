"""FFTW plans and their buffers, cached per thread: a plan shared by two threads gives wrong answers, silently."""

import threading
from typing import Any

import numpy as np

from synthmark.kernels._ext.spectral import LongPair, PairScorer

_CACHED_POINTS = 1 << 21  # a point costs about 32 bytes
_CACHED_PLANS = 1024


def rfft(x: np.ndarray) -> np.ndarray:
    """Along the first axis, for work outside the hot loops."""
    from pyfftw.interfaces import numpy_fft

    return numpy_fft.rfft(x, axis=0, planner_effort="FFTW_ESTIMATE")


def irfft(spectrum: np.ndarray, n: int) -> np.ndarray:
    from pyfftw.interfaces import numpy_fft

    return numpy_fft.irfft(spectrum, n, axis=0, planner_effort="FFTW_ESTIMATE")


def _plan(rows: int, n: int, dtype: type) -> Any:
    import pyfftw

    def aligned(length: int, kind: type) -> Any:
        # Whole cache lines, and one spare so that rows of a power of two do not share cache sets.
        return pyfftw.zeros_aligned((rows, -(-length // 8) * 8 + 8), kind, n=64)[:, :length]

    bins = n // 2 + 1 if dtype is np.float64 else n
    flags = ("FFTW_ESTIMATE", "FFTW_DESTROY_INPUT")
    return pyfftw.FFTW(aligned(n, dtype), aligned(bins, np.complex128), flags=flags)


class _Plans(threading.local):
    def __init__(self) -> None:
        self._cache: dict[tuple[str, int, int], Any] = {}

    def pair_scorer(self, pairs: int, n: int) -> PairScorer:
        key = ("real", pairs, n)
        return self._cache.get(key) or self._keep(key, PairScorer(_plan(2 * pairs, n, np.float64)))

    def complex_rows(self, rows: int, n: int) -> Any:
        key = ("complex", rows, n)
        return self._cache.get(key) or self._keep(key, _plan(rows, n, np.complex128))

    def chirps(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """For Bluestein's algorithm on the lower half of n bins: the chirp, and its scaled conjugate's spectrum."""
        key = ("chirps", 1, n)
        if key in self._cache:
            return self._cache[key]
        from pyfftw import next_fast_len

        size = next_fast_len(n + n // 2)
        chirp, plan = np.exp(-1j * np.pi / n * (np.arange(n) ** 2 % (2 * n))), self.complex_rows(1, size)
        plan.input_array[:] = 0
        plan.input_array[0, np.arange(1 - n, n // 2 + 1)] = np.r_[chirp[:0:-1], chirp[: n // 2 + 1]].conj() / size
        plan.execute()
        return self._keep(key, (chirp, plan.output_array[0].copy()))

    def long_pair(self, height: int, width: int) -> LongPair:
        key = ("long", height, width)
        return self._cache.get(key) or self._keep(key, LongPair(height, width))

    def _keep(self, key: tuple[str, int, int], value: Any) -> Any:
        if key[1] * key[2] <= _CACHED_POINTS:
            if len(self._cache) >= _CACHED_PLANS or sum(a * b for _, a, b in self._cache) > _CACHED_POINTS:
                self._cache.clear()
            self._cache[key] = value
        return value


plans = _Plans()
