"""FFTW plans and their buffers, cached per thread: a plan shared by two threads gives wrong answers, silently."""

import threading
from typing import Any

import numpy as np

from synthmark.kernels._ext.spectral import LongPair, PairScorer

_CACHED_POINTS = 1 << 21  # a point costs about 32 bytes
_CACHED_PLANS = 1024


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

    def complex_pair(self, n: int) -> Any:
        key = ("complex", 2, n)
        return self._cache.get(key) or self._keep(key, _plan(2, n, np.complex128))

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
