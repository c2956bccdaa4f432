"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60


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
    with Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        yield client.get_executor()
