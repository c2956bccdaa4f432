"""Where a study's data comes from: a file, a folder, or a simulation in their place."""

import os
from collections.abc import Sequence
from pathlib import Path

from synthmark.io.files import FilePath

SIMULATION = "a seeded simulation"


def data_path(given: FilePath | None) -> Path | None:
    """`--data`, or else SYNTHMARK_DATA."""
    named = given or os.environ.get("SYNTHMARK_DATA")
    if named and not Path(named).exists():
        raise FileNotFoundError(f"there is no file or folder {named}")
    return Path(named) if named else None


def first_file(path: Path | None, names: Sequence[str]) -> Path | None:
    """The path if it is a file, and else the first of the names that the folder has."""
    if path is None or path.is_file():
        return path
    for name in names:
        if (path / name).exists():
            return path / name
    raise ValueError(f"{path} has none of {', '.join(names)}; give a file, or a folder with one of them")
