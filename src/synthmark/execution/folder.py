"""A run's output folder: one run uses it at a time, and only synthmark's own files in it are replaced."""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from synthmark.io.files import FilePath

RESULTS, REPORT = "results.json", "report.html"

# What every version of synthmark has written near the start of each file.
_SIGNATURES = {
    RESULTS: re.compile(rb'\A\{\s*"format":\s*"synthmark results"'),
    REPORT: re.compile(rb'<link rel="icon" href="data:,">\s*<title>synthmark: '),
}
_SIGNATURE_BYTES = 1024  # both signatures end well before this

_locked_here: ContextVar[frozenset[Path]] = ContextVar("locked folders", default=frozenset())


def real_path(path: FilePath) -> Path:
    """Where a path leads, through links and through `..` after folders that do not exist yet."""
    return Path(os.path.realpath(path))


def require_writable_folder(folder: FilePath) -> None:
    """Raises ValueError unless a file can be made in the folder, which need not exist yet. Leaves nothing behind."""
    real = real_path(folder)
    existing = next(part for part in (real, *real.parents) if os.path.lexists(part))
    if not existing.is_dir():
        raise ValueError(f"the output needs a folder, and {folder} is or lies under a file")
    try:
        # A real write also finds read-only mounts, full disks and quotas, which the permissions do not show.
        with tempfile.TemporaryFile(dir=existing, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise ValueError(f"cannot write in {folder}: {error.strerror}") from None


def require_own_report(folder: FilePath) -> None:
    """Raises ValueError if saving a result in the folder would replace a file that synthmark did not write."""
    for name, signature in _SIGNATURES.items():
        path = real_path(folder) / name
        if os.path.lexists(path) and not signature.search(first_bytes(path, _SIGNATURE_BYTES)):
            raise ValueError(
                f"{Path(folder, name)} was not written by synthmark, and would be replaced; "
                "move it, or choose another folder"
            )


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a regular file; nothing for anything else, such as a pipe, which could block."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)


@contextmanager
def locked(folder: FilePath) -> Iterator[Path]:
    """Makes the folder, keeps other runs out of it within this block, and gives its real path.

    Blocks may nest. Folders that were made here and stayed empty are removed again.

    Raises
    ------
    ValueError
        If the folder cannot be written in, or another run is using it.
    """
    real = real_path(folder)
    if real in _locked_here.get():
        yield real
        return
    require_writable_folder(folder)
    created = [part for part in (real, *real.parents) if not part.exists()]
    real.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # The lock is on the folder itself and ends with its process, so a killed run leaves nothing to clear away.
        descriptor = os.open(real, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"another run is using {folder}; wait for it, or choose another folder") from None
        except OSError:
            pass  # some network file systems have no locks, and a run must still work there
        else:
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # closing is not enough if a forked child lives on
        stack.callback(remove_if_empty, *created)
        stack.callback(_locked_here.reset, _locked_here.set(_locked_here.get() | {real}))
        yield real


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
