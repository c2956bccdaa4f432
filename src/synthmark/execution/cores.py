"""Turns on a machine's cores, so that timed runs from different workers never share one."""

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir

from synthmark.runtime.threads import usable_cores

_NAMES_TO_TRY = 20  # more than a clash by chance would ever take
_ROUND_SECONDS = 0.05  # for one try at every core; short beside any fit


@contextmanager
def claimed(count: int) -> Iterator[None]:
    """Waits for so many cores, or for all that there are. They are file locks, which end with their process."""
    folder, cores = _lock_folder(), usable_cores()
    with ExitStack() as stack:
        free = [stack.enter_context((folder / str(core)).open("a")) for core in cores]
        wanted = min(count, len(cores))
        with (folder / "queue").open("a") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)  # one gathers at a time, or two could each hold half for ever
            while wanted:
                lock = free.pop(0)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    wanted -= 1
                except BlockingIOError:
                    free.append(lock)
                    time.sleep(_ROUND_SECONDS / len(cores))
        yield


def _lock_folder() -> Path:
    """A folder that only this user can write in, and the same one for all their processes.

    Anyone can take a name in the temporary folder first, to hold its locks or plant links. Such a name is passed over.
    """
    user = os.geteuid()
    for number in range(_NAMES_TO_TRY):
        folder = Path(gettempdir(), f"synthmark-cores-{user}" + (f"-{number}" if number else ""))
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
        found = folder.lstat()
        others_can_write = found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        if stat.S_ISDIR(found.st_mode) and found.st_uid == user and not others_can_write:
            return folder
    raise PermissionError(f"cannot make a private folder in {gettempdir()}; set TMPDIR to a folder of your own")
