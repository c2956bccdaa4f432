"""Reading and writing several tables at once: a folder of files, a workbook or an SQLite file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from synthmark.io import files
from synthmark.io.files import FilePath, read, replacing, write
from synthmark.io.sqlite import is_sqlite, read_sqlite, write_sqlite
from synthmark.io.workbooks import filled_sheets, write_sheets

_SQLITE = (".sqlite", ".sqlite3", ".db")
_COMPRESSED = (".gz", ".bz2", ".zst")
_TABLE_FILES = (".csv", ".tsv", *files.PARQUET, *files.WORKBOOKS)
_NOT_IN_A_FILE_NAME = set('/\\:*?"<>|\0')


def read_tables(path: FilePath, **options: Any) -> dict[str, pd.DataFrame]:
    """Reads a database: an SQLite file, a workbook with a sheet for each table, or a folder with a file for each.

    The keys that an SQLite file declares travel in each frame's `attrs`, where `fit` and `inspect` find them.

    Parameters
    ----------
    path : path
        In a folder, files other than CSV, TSV, Parquet and workbooks are passed over, and so are hidden ones.
    **options
        Those of `read`, for every table.

    Returns
    -------
    dict
        {name: DataFrame}

    Raises
    ------
    FileNotFoundError
        If there is nothing at `path`.
    ValueError
        If it holds no table, two files have one name, or as `read` does.

    Examples
    --------
    >>> import pathlib, tempfile, synthmark as sm
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (folder / "plans.csv").write_text("plan,price\\nbasic,5\\nfull,9\\n")
    >>> sm.read_tables(folder)["plans"].shape
    (2, 2)
    """
    path = Path(path)
    if path.is_dir():
        tables = {name: read(file, **options) for name, file in table_files(path).items()}
    elif not path.is_file():
        raise FileNotFoundError(f"there is no file or folder {path}")
    elif path.suffix.lower() in files.WORKBOOKS:
        options.pop("sheet", None)
        tables = {name: read(path, sheet=name, **options) for name in sheet_names(path)}
    elif is_sqlite(path):
        tables = read_sqlite(path, options.get("missing", ()))
    else:
        raise ValueError(f"{path} is not a database: give a folder of files, a workbook or an SQLite file")
    if not tables:
        raise ValueError(f"{path} holds no table")
    return tables


def table_files(folder: Path) -> dict[str, Path]:
    """By table. An office program's lock file starts with ~$."""
    found: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        plain = file.with_suffix("") if file.suffix.lower() in _COMPRESSED else file
        if plain.suffix.lower() in _TABLE_FILES and not file.name.startswith((".", "~$")) and file.is_file():
            if plain.stem in found:
                raise ValueError(f"{found[plain.stem]} and {file} would both be the table {plain.stem!r}; remove one")
            found[plain.stem] = file
    return found


def sheet_names(path: Path) -> list[str]:
    """Of a workbook's visible sheets that have cells. Any other file has none."""
    if path.suffix.lower() not in files.WORKBOOKS or not path.is_file():
        return []
    try:
        return filled_sheets(path)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # calamine and zipfile have errors of their own for damage
        raise ValueError(f"cannot read {path}: {error}") from error


def holds_tables(path: Path) -> bool:
    """Whether the path can only be a database. A workbook may be one too, if its sheets refer to each other."""
    return path.is_dir() or (path.is_file() and (path.suffix.lower() in _SQLITE or is_sqlite(path)))


def is_folder_name(path: FilePath) -> bool:
    """Whether `write_tables` would make a folder there."""
    return Path(path).suffix.lower() not in (".xlsx", *_SQLITE)


def require_room_for_tables(path: FilePath) -> None:
    """Raises ValueError unless a database can be written there. A folder is never emptied to make room."""
    path = Path(path)
    if not is_folder_name(path):
        return
    if path.suffix.lower() in _TABLE_FILES or path.is_file():
        raise ValueError(f"{path} cannot hold several tables; name a new folder, or a .sqlite or .xlsx file")
    if path.is_dir() and any(path.iterdir()):
        raise ValueError(f"the folder {path} is not empty; remove it, or name another")


def write_tables(tables: Mapping[str, pd.DataFrame], path: FilePath, suffix: str = ".csv", raw: bool = False) -> None:
    """Writes a database, whole or not at all.

    Parameters
    ----------
    tables : dict
        {name: DataFrame}. An SQLite file declares the keys that are in their `attrs`.
    path : path
        A .sqlite, .sqlite3, .db or .xlsx file; or else a folder, which must be new or empty.
    suffix : str
        The format of a folder's files.
    raw : bool
        As for `write`.

    Raises
    ------
    ValueError
        If the format cannot hold a table or its name, or the folder is not empty.
    """
    require_room_for_tables(path)
    with replacing(Path(path).resolve() if Path(path).is_dir() else path) as partial:
        if Path(path).suffix.lower() in _SQLITE:
            write_sqlite({name: files.plain_columns(frame) for name, frame in tables.items()}, partial)
        elif not is_folder_name(path):
            with partial.open("wb") as file:
                write_sheets({name: files.plain_columns(frame) for name, frame in tables.items()}, file)
        else:
            partial.mkdir()
            for name, frame in tables.items():
                file_path = partial / f"{name}{suffix}"
                if _NOT_IN_A_FILE_NAME & set(name) or not name or name.startswith((".", "~$")) or file_path.exists():
                    raise ValueError(f"the table {name!r} cannot be a file's name; write an SQLite file")
                write(frame, file_path, raw)
