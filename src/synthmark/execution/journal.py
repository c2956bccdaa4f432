"""Finished tasks on disk, so that an interrupted run resumes."""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import cloudpickle

from synthmark.execution.environment import versions
from synthmark.execution.folder import first_bytes, locked, remove_if_empty
from synthmark.io.files import FilePath
from synthmark.runtime.threads import get_threads

FOLDER = ".unfinished"
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}")  # a SHA-256
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_current: ContextVar["Journal | None"] = ContextVar("journal", default=None)


class Journal:
    """An entry's name is a hash of the call, its data, the code and the libraries, so a change finds no old entry.

    An entry is a pickle followed by its checksum, and may hold real rows. So only its owner can read it. Loading a
    pickle runs code, so another user's entries are never loaded; nor are those in a folder that was copied from
    elsewhere, since the hash covers the folder's inode.
    """

    def __init__(self, folder: Path) -> None:
        if os.path.lexists(folder) and not folder.is_dir():
            raise ValueError(f"{folder} is needed as a folder for finished tasks; move it, or choose another folder")
        folder.mkdir(mode=0o700, exist_ok=True)
        sources = sorted(p for p in Path(__file__).parents[1].rglob("*") if p.suffix in (".py", ".so"))
        code = [(str(path), path.stat().st_mtime_ns) for path in sources]
        self._folder = folder
        self._setting = repr([folder.stat().st_ino, sys.version, versions(), get_threads(), code])
        self._earlier = set(folder.iterdir())
        self.resumed = 0

    def entry(self, call: Any) -> Path:
        return self._folder / hashlib.sha256(self._setting.encode() + cloudpickle.dumps(call)).hexdigest()

    def read(self, entry: Path) -> Any:
        """The value that an earlier run kept. Raises KeyError if there is none that is whole and this user's own."""
        if entry not in self._earlier:
            raise KeyError(entry)
        try:
            with open(entry, "rb", opener=_open_private) as file:
                is_own = os.fstat(file.fileno()).st_uid == os.geteuid()
                contents = file.read() if is_own else b""
        except OSError:
            raise KeyError(entry) from None
        pickled, checksum = contents[:-_CHECKSUM_BYTES], contents[-_CHECKSUM_BYTES:]
        if hashlib.sha256(pickled).digest() != checksum:
            raise KeyError(entry)
        self.resumed += 1
        return pickle.loads(pickled)

    def write(self, entry: Path, value: Any) -> None:
        """An entry that is cut off does no harm, since its checksum fails."""
        pickled = pickle.dumps(value)
        try:
            entry.unlink(missing_ok=True)  # a damaged entry would keep its owner and its permissions
            with open(entry, "xb", opener=_open_private) as file:
                file.write(pickled)
                file.write(hashlib.sha256(pickled).digest())
        except OSError as error:
            raise OSError(f"cannot keep a finished task in {self._folder}: {error.strerror}") from None

    def clear(self) -> None:
        """Removes this user's entries, from any run, and leaves whatever else the folder holds."""
        for path in self._folder.glob("*"):
            if _is_own_entry(path):
                path.unlink()


def _open_private(path: str, flags: int) -> int:
    """Follows no link and waits for no pipe. A new file is for its owner alone."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)


def _is_own_entry(path: Path) -> bool:
    if not _ENTRY_NAME.fullmatch(path.name) or not path.is_file() or path.lstat().st_uid != os.geteuid():
        return False
    return first_bytes(path, 1) in (pickle.PROTO, b"")


def current_journal() -> Journal | None:
    return _current.get()


@contextmanager
def resumable(folder: FilePath) -> Iterator[Journal]:
    """Within this block, each finished fit is kept under the folder, and found again if the block was interrupted.

    They are removed once the block ends without an error, so save the result inside it.

    Parameters
    ----------
    folder : path
        Made if need be. Fits are kept in its subfolder `.unfinished`.

    Yields
    ------
    Journal
        Its `resumed` counts the fits that came from an interrupted run.

    Raises
    ------
    ValueError
        If the folder cannot be written in, or another run is using it.

    Examples
    --------
    >>> import synthmark as sm
    >>> with sm.resumable("report") as journal:
    ...     pass  # sm.compare(real).save("report")
    >>> journal.resumed
    0
    """
    with locked(folder) as real:
        journal = Journal(real / FOLDER)
        token = _current.set(journal)
        try:
            yield journal
            journal.clear()
        finally:
            _current.reset(token)
            remove_if_empty(real / FOLDER)
