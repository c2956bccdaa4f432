"""A Dask cluster as an executor."""

import logging
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

_ANSWER_SECONDS = 10  # a sound scheduler answers in milliseconds


class ExecutorError(RuntimeError):
    """The executor itself failed, which says nothing about the tasks that it was given."""


@contextmanager
def executor_at(address: str | None) -> Iterator[Executor | None]:
    """With no address, None: work stays on this machine."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError(
            '--scheduler needs Dask: run `pip install ".[cluster]"` in synthmark\'s source folder'
        ) from None
    # Dask logs each try at reconnecting with a traceback. What matters of that comes as an ExecutorError.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    with Client(address, timeout=_ANSWER_SECONDS, set_as_default=False) as client:
        yield client.get_executor()


class Watchdog:
    """Notices a Dask cluster that can no longer run tasks, for which its futures would wait for ever."""

    def __init__(self, executor: Executor, seconds: float) -> None:
        is_dask = type(executor).__module__.startswith("distributed.")
        self._client = getattr(executor, "_client", None) if is_dask else None  # Dask has no public way to it
        self._seconds = seconds
        self._last_healthy = time.monotonic()
        self._has_warned = False

    def check(self) -> None:
        """Raises ExecutorError once the cluster has been of no use for `seconds`. Other executors always pass."""
        fault = self._fault()
        if fault is None:
            self._last_healthy = time.monotonic()
        elif time.monotonic() - self._last_healthy > self._seconds:
            raise ExecutorError(f"{fault}, after waiting {self._seconds:g} s")
        elif not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{fault}; waiting up to {self._seconds:g} s", stacklevel=2)

    def _fault(self) -> str | None:
        if self._client is None:
            return None
        if self._client.status != "running":
            raise ExecutorError("the connection to the Dask scheduler was lost")
        try:
            workers = self._client.nthreads(callback_timeout=_ANSWER_SECONDS)
        except OSError:  # which includes TimeoutError
            return "the Dask scheduler does not answer"
        return None if workers else "the Dask cluster has no worker"
