"""The one thread pool. Kernels are serial and release the GIL; this spreads them over the cores."""

import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from synthmark.runtime.locks import fork_safe, importing

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads: int | None = None
_pool: ThreadPoolExecutor | None = None
_this_thread = threading.local()
_blas: Any = None
_blas_limit: Any = None
_blas_users = 0
_blas_lock = fork_safe(threading.RLock())


def set_threads(n: int | None) -> None:
    """Sets how many threads synthmark uses.

    Parameters
    ----------
    n : int or None
        None goes back to SYNTHMARK_THREADS, or else every usable core.

    Raises
    ------
    ValueError
        If n is not a whole number above 0.
    """
    global _threads
    if n is not None and not (hasattr(n, "__index__") and n >= 1):
        raise ValueError(f"n must be a whole number of threads, at least 1; got {n!r}")
    _threads = None if n is None else operator.index(n)
    _forget_pool()


def get_threads() -> int:
    """How many threads synthmark uses."""
    global _threads
    if _threads is None:
        setting = os.environ.get("SYNTHMARK_THREADS", "").strip()
        if setting and not (setting.isdecimal() and int(setting) >= 1):
            raise ValueError(f"SYNTHMARK_THREADS must be a whole number, at least 1; got {setting!r}")
        _threads = int(setting) if setting else _allowed_cores()
    return _threads


def _allowed_cores() -> int:
    """Within the process's affinity and its container's quota."""
    with importing:
        from joblib import cpu_count

    return cpu_count()


def usable_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Calls `function` on each item, starting them in order. The caller works too; nested calls are serial."""
    helpers = min(get_threads(), len(items)) - 1 if len(items) > 1 else 0
    if helpers < 1 or getattr(_this_thread, "busy", False):
        return [function(item) for item in items]

    results: list[Any] = [None] * len(items)
    waiting = list(range(len(items) - 1, -1, -1))
    abandoned: list[bool] = []

    def work() -> None:
        _this_thread.busy, _this_thread.abandoned = True, abandoned
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = function(items[index])
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop at their next item
            _this_thread.busy, _this_thread.abandoned = False, None

    pool = _shared_pool()
    futures = [pool.submit(work) for _ in range(helpers)]
    try:
        work()
        errors = [future.exception() for future in futures if not future.cancel()]
    except BaseException:
        abandoned.append(True)
        for future in (future for future in futures if not future.cancel()):
            future.exception()
        raise
    for error in errors:
        if error is not None:
            raise error
    return results


def stop_if_abandoned() -> None:
    """For long compiled loops. In the main thread, any Python call raises a pending Ctrl-C; this passes it on."""
    if getattr(_this_thread, "abandoned", None):
        raise InterruptedError


def spans(count: int, size: int) -> list[slice]:
    """Cuts range(count) into slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """For work that calls BLAS from this pool, where BLAS's own threads would fight ours for the cores."""
    global _blas, _blas_users, _blas_limit
    with _blas_lock:
        if _blas is None:
            from threadpoolctl import ThreadpoolController

            _blas = ThreadpoolController().select(user_api="blas")
        if _blas_users == 0:
            _blas_limit = _blas.limit(limits=1)
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.restore_original_limits()


def _shared_pool() -> ThreadPoolExecutor:
    global _pool
    if _pool is None:
        _pool = ThreadPoolExecutor(max(get_threads() - 1, 1), thread_name_prefix="synthmark")
    return _pool


def _forget_pool() -> None:
    global _pool
    _pool = None  # its threads end once nothing refers to it


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pool)
