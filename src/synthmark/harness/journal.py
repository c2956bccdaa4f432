"""Finished tasks on disk, so that an interrupted run resumes."""

import hashlib
import pickle
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import cloudpickle

import synthmark
from synthmark.data.files import FilePath, replacing
from synthmark.harness.records import versions
from synthmark.runtime.threads import get_threads

FOLDER = ".unfinished"
_current: ContextVar["Journal | None"] = ContextVar("journal", default=None)


class Journal:
    """An entry's name is a hash of the call, its data, the code and the libraries, so a change finds no old entry.

    Entries are pickles and may hold real rows. So only their owner can read them, and the hash covers the folder's
    inode: entries in a folder that came from elsewhere are never loaded.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        sources = sorted(p for p in Path(synthmark.__file__).parent.rglob("*") if p.suffix in (".py", ".so"))
        code = [(str(path), path.stat().st_mtime_ns) for path in sources]
        self._folder, self._setting = folder, repr([folder.stat().st_ino, sys.version, versions(), get_threads(), code])
        self.earlier, self.resumed = set(folder.iterdir()), 0

    def entry(self, call: Any) -> Path:
        return self._folder / hashlib.sha256(self._setting.encode() + cloudpickle.dumps(call)).hexdigest()

    def read(self, entry: Path) -> Any:
        self.resumed += 1
        return pickle.loads(entry.read_bytes())

    def write(self, entry: Path, value: Any) -> None:
        with replacing(entry) as partial:
            partial.write_bytes(pickle.dumps(value))


def current_journal() -> Journal | None:
    return _current.get()


@contextmanager
def resumable(folder: FilePath) -> Iterator[Journal]:
    """Within this block, each finished fit is kept under the folder, and found again if the block was interrupted.

    They are removed once the block ends without an error, so save the result inside it.
    """
    own = Path(folder, FOLDER)
    created = [part for part in (own, *own.parents) if not part.exists()]
    token = _current.set(journal := Journal(own))
    try:
        yield journal
        shutil.rmtree(own)
    finally:
        _current.reset(token)
        for part in created:
            with suppress(OSError):  # only what has stayed empty
                part.rmdir()
