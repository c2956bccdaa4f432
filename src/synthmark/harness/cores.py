"""Turns on a machine's cores, so that timed runs from different workers never share one."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import gettempdir

from synthmark.runtime.threads import usable_cores


@contextmanager
def claimed(count: int) -> Iterator[None]:
    """Waits for so many cores, or for all that there are. They are file locks, which end with their process."""
    import fcntl

    folder, cores = Path(gettempdir(), f"synthmark-cores-{os.getuid()}"), usable_cores()
    folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as stack:
        free, wanted = [stack.enter_context((folder / str(core)).open("a")) for core in cores], min(count, len(cores))
        with (folder / "queue").open("a") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)  # one gathers at a time, or two could each hold half for ever
            while wanted:
                lock = free.pop(0)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    wanted -= 1
                except BlockingIOError:
                    free.append(lock)
                    time.sleep(0.05 / len(cores))
        yield
