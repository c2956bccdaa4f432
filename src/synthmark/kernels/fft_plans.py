"""FFTW plans and their buffers, cached per thread: a plan shared by two threads gives wrong answers, silently."""

import threading
from typing import Any

import numpy as np

from synthmark.kernels._ext.spectral import LongPair, PairScorer
from synthmark.runtime.locks import fork_safe, importing

_CACHED_POINTS = 1 << 21  # a point costs about 32 bytes
_CACHED_PLANS = 1024

# pyFFTW holds a private lock while it makes or destroys a plan. This one, held around both, keeps a fork out of them.
_planning = fork_safe(threading.RLock())


class _Plan:
    """A transform of each row of `input_array` into `output_array`. Whoever keeps `execute` must keep the plan too."""

    def __init__(self, rows: int, n: int, dtype: type) -> None:
        with importing:
            import pyfftw

        def aligned(length: int, kind: type) -> Any:
            # Whole cache lines, and one spare so that rows of a power of two do not share cache sets.
            return pyfftw.zeros_aligned((rows, -(-length // 8) * 8 + 8), kind, n=64)[:, :length]

        self._lock = _planning  # at exit, the module's names may go before its plans do
        self.input_array = aligned(n, dtype)
        self.output_array = aligned(n // 2 + 1 if dtype is np.float64 else n, np.complex128)
        with self._lock:
            flags = ("FFTW_ESTIMATE", "FFTW_DESTROY_INPUT")
            self.execute = pyfftw.FFTW(self.input_array, self.output_array, flags=flags).execute

    def __del__(self) -> None:
        if hasattr(self, "execute"):
            with self._lock:
                del self.execute


class _Plans(threading.local):
    def __init__(self) -> None:
        self._cache: dict[tuple[str, int, int], Any] = {}

    def pair_scorer(self, pairs: int, n: int) -> PairScorer:
        key = ("real", pairs, n)
        return self._cache.get(key) or self._keep(key, PairScorer(_Plan(2 * pairs, n, np.float64)))

    def complex_rows(self, rows: int, n: int) -> Any:
        key = ("complex", rows, n)
        return self._cache.get(key) or self._keep(key, _Plan(rows, n, np.complex128))

    def chirps(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """For Bluestein's algorithm on the lower half of n bins: the chirp, and its scaled conjugate's spectrum."""
        key = ("chirps", 1, n)
        if key in self._cache:
            return self._cache[key]
        with importing:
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
