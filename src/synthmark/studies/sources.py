"""Where a study's data comes from: a file, a folder, or a simulation in their place."""

import os
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from synthmark.io.files import FilePath, read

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
    raise ValueError(f"{path} has none of {', '.join(names)}; give a file, a folder with one of them, or --download")


def read_member(archive: Path, name: str, **options: Any) -> pd.DataFrame:
    """The file of that name in any folder of a zip archive. The options are those of `read`."""
    try:
        with zipfile.ZipFile(archive) as opened, tempfile.TemporaryDirectory() as folder:
            for member in opened.namelist():
                if member.rpartition("/")[2] == name:
                    return read(opened.extract(member, folder), **options)
    except zipfile.BadZipFile as error:
        raise ValueError(f"{archive} is not a whole zip archive: {error}") from None
    raise ValueError(f"{archive} holds no {name}")
