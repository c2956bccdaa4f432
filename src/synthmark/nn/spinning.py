"""Keeps torch's OpenMP threads from spinning while other programs want the cores.

Between two operations those threads spin, which is quickest on an idle machine. On a busy one they spend their turns
waiting for a thread that has lost its core, and a fit takes many times as long. OMP_WAIT_POLICY would stop that, but
it is read only once, when the library loads, and it slows an idle machine too.

GNU OpenMP also stops spinning while it has more threads than there are cores (see GOMP_SPINCOUNT in its manual). So
when the machine is busy, a team of sleeping threads is kept beside the working ones. No result changes.
"""

import ctypes
import os
import resource
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_WATCH_SECONDS = 0.2
_BUSY_PREEMPTIONS = 10  # in that time; two programs on one core take turns every few milliseconds
_YIELD_SECONDS = 5.0  # then it looks again
_OMP_PAUSE_SOFT = 1  # from omp.h


@contextmanager
def yielding_when_busy() -> Iterator[None]:
    """Watches the machine's load for as long as the block runs."""
    openmp = _gnu_openmp()
    if openmp is None or torch.get_num_threads() == 1:
        yield
        return
    finished = threading.Event()
    watcher = threading.Thread(target=_watch, args=(openmp, finished), name="synthmark-load", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _gnu_openmp() -> ctypes.CDLL | None:
    """A handle that finds the symbols of the OpenMP library that torch is linked to."""
    if sys.platform != "linux":
        return None
    library = ctypes.CDLL(torch._C.__file__)
    return library if hasattr(library, "GOMP_parallel") and hasattr(library, "omp_pause_resource_all") else None


def _preemptions() -> int:
    """How often any thread of this process has had to give up its core."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw


def _watch(openmp: ctypes.CDLL, finished: threading.Event) -> None:
    while not finished.is_set():
        before = _preemptions()
        if not finished.wait(_WATCH_SECONDS) and _preemptions() - before > _BUSY_PREEMPTIONS:
            # The team runs a function that does nothing, and then sleeps until this thread lets it go.
            openmp.GOMP_parallel(openmp.omp_get_thread_num, None, len(os.sched_getaffinity(0)) + 1, 0)
            finished.wait(_YIELD_SECONDS)
            openmp.omp_pause_resource_all(_OMP_PAUSE_SOFT)
