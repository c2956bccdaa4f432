"""The model file: a zip of one JSON document and NumPy arrays. Loading it runs no code."""

import io
import json
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from synthmark.io.files import FilePath, replacing
from synthmark.io.migrations import migrate

FORMAT = "synthmark model"
VERSION = 2
MAX_BYTES = 2**31
_DOCUMENT = "model.json"


def save_state(state: dict[str, Any], path: FilePath) -> None:
    """Writes nested dicts, lists, plain values and numeric arrays."""
    arrays: list[np.ndarray] = []

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"$array": len(arrays) - 1}
        if isinstance(value, np.generic):
            return value.item()
        raise ValueError(f"cannot save {value!r}: names and categories must be text, numbers or truth values")

    if "schema" in state:
        state = state | {"schema": _with_tuples_marked(state["schema"])}
    document = json.dumps({"format": FORMAT, "version": VERSION, **state}, default=plain)
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:

        def add(name: str, content: bytes | str) -> None:  # with no date, so equal models give equal files
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

        add(_DOCUMENT, document)
        for number, array in enumerate(arrays):
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            add(f"{number}.npy", buffer.getvalue())


def _with_tuples_marked(value: Any) -> Any:
    """JSON would bring a tuple back as a list, which cannot be a column's name or a label."""
    if isinstance(value, dict):
        return {key: _with_tuples_marked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_with_tuples_marked(item) for item in value]
        return {"$tuple": items} if isinstance(value, tuple) else items
    return value


def load_state(path: FilePath) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GiB")

            def restore(value: dict[str, Any]) -> Any:
                if "$tuple" in value:
                    return tuple(value["$tuple"])
                if "$array" not in value:
                    return value
                return np.load(io.BytesIO(archive.read(f"{value['$array']}.npy")), allow_pickle=False)

            state = json.loads(archive.read(_DOCUMENT), object_hook=restore)
            if state["format"] != FORMAT:
                raise ValueError(f"its format is {state['format']!r}")
            newer = state["version"] > VERSION
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # zipfile, zlib, json and NumPy each have errors of their own for damage
        raise ValueError(f"{path} is not a whole synthmark model: {error}") from None
    if newer:
        raise ValueError(
            f"{path} has format version {state['version']}, and this synthmark reads up to {VERSION}; upgrade it"
        )
    try:
        return migrate(state)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{path} is not a sound synthmark model: it lacks or misstates {error}") from None


def stored(source: object, keys: str) -> dict[str, Any]:
    """The attributes that the file holds, named with spaces between them.

    They are listed, so that the format changes only on purpose: with a new version, and a migration.
    """
    return {key: getattr(source, key) for key in keys.split()}


def pack(pieces: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Many small arrays as two."""
    return {"values": np.concatenate(pieces or [np.zeros(0)]), "sizes": np.array([len(p) for p in pieces], np.int64)}


def unpack(packed: dict[str, np.ndarray]) -> list[np.ndarray]:
    return np.split(packed["values"], np.cumsum(packed["sizes"]))[:-1]
