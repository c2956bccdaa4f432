"""Reading and writing tables: CSV and its relatives, Parquet and workbooks."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import pandas as pd

from synthmark.io import limits
from synthmark.io.cells import typed_frame
from synthmark.io.csv_reader import read_cells
from synthmark.io.csv_writer import write_csv
from synthmark.io.dtypes import to_plain
from synthmark.io.workbooks import read_sheet, write_xlsx

FilePath: TypeAlias = str | os.PathLike[str]

PARQUET = (".parquet", ".pq")
_WRITABLE = (".csv", ".tsv", ".xlsx", *PARQUET)
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read(
    path: FilePath,
    *,
    missing: Sequence[str | float] = (),
    dayfirst: bool | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> pd.DataFrame:
    r"""Reads a CSV, TSV, Parquet or workbook file as a typed DataFrame.

    Whatever is left at None is worked out from the file.

    Parameters
    ----------
    path
        Text may be compressed, as .gz, .bz2 or .zst.
    missing
        Values that mean "no value".
    dayfirst
        Whether 01/02/2024 is in February.
    decimal
        The decimal mark, "." or ",", of numbers that could have either.
    header
        Whether the first row holds the names.
    sheet
        The name of a workbook's sheet.
    encoding
        Of a text file, such as "cp1250".
    separator
        The character between cells. "tab" and "\t" name a tab, and " " stands for any run of spaces.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If the file is damaged or too large, or could be read in two ways. The message names the option that settles it.

    Examples
    --------
    >>> from pathlib import Path
    >>> import synthmark as sm
    >>> _ = Path("prices.csv").write_text("item;price\ntea;1,5\ncake;n/a\n")
    >>> sm.read("prices.csv")["price"].tolist()
    [1.5, nan]
    """
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}")
    blanks = [str(value) for value in np.atleast_1d(np.array(missing, object))]
    options: dict[str, Any] = {"header": header, "dayfirst": dayfirst, "missing": blanks}
    try:
        if path.suffix.lower() in PARQUET:
            frame = _read_parquet(path)
        elif path.suffix.lower() in WORKBOOKS:
            grid, decimal = read_sheet(path, sheet, decimal)
            frame = typed_frame(grid, decimal=decimal, **options)
        else:
            grid, separator = read_cells(path, encoding, separator)
            frame = typed_frame(grid, decimal=decimal, separator=separator, **options)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise ValueError(f"cannot read {path}: {error}") from error
    if blanks:
        numbers = [pd.to_numeric(blank, errors="coerce") for blank in blanks]
        frame = frame.mask(frame.isin([*blanks, *numbers]))
    return frame


def read_like(real: pd.DataFrame, path: FilePath, **options: Any) -> pd.DataFrame:
    """Reads a file that goes with `real`. It may be saved as the real one was, or as `write` saves it.

    Parameters
    ----------
    real
        The data whose columns the file should have.
    path
        A synthetic or held-out file.
    **options
        Those of `read` with which `real` was read.

    Returns
    -------
    pandas.DataFrame
        The first of the two readings that has the columns and types of `real`; else the one with most of them.

    Raises
    ------
    ValueError
        If the file cannot be read in either way.
    """
    as_written = options | {"encoding": "utf-8", "decimal": None, "separator": None}
    wanted = {(name, dtype.kind) for name, dtype in real.dtypes.items()}
    readings = []
    for attempt in (as_written, options, as_written | {"sheet": None}):
        with suppress(ValueError):
            frame = read(path, **attempt)
            lacking = wanted - {(name, dtype.kind) for name, dtype in frame.dtypes.items()}
            if not lacking:
                return frame
            readings.append((len(lacking), frame))
    if not readings:
        return read(path, **options)  # for its error
    return min(readings, key=lambda reading: reading[0])[1]


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    with path.open("rb") as stream:  # given a name with a colon, Arrow would look for a URI
        file = pyarrow.parquet.ParquetFile(stream, page_checksum_verification=True)
        limits.require_size(file.metadata.num_rows, len(file.schema_arrow))
        table = file.read()
    table.validate(full=True)
    frame = table.to_pandas(date_as_object=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        became_floats = column.type in ("int64", "uint64") and name in frame and frame[name].dtype.kind == "f"
        if became_floats and frame[name].abs().max() >= limits.EXACT_INTEGERS:
            frame[name] = pd.array(column.to_pylist(), "Int64" if column.type == "int64" else "UInt64")
    is_data = any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
    return frame.reset_index(drop=not is_data)


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary path that becomes `path` when the block succeeds, so that output is whole or absent."""
    target = Path(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".synthmark-") as folder:
            partial = Path(folder, target.name)
            yield partial
            if target.is_file():
                shutil.copymode(target, partial)  # a private file stays private
            partial.replace(target)
    except OSError as error:
        if error.errno is None or (error.filename and ".synthmark-" not in str(error.filename)):
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(target)) from None  # not the temporary name


def write_text(text: str, path: FilePath) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def require_writable(path: FilePath) -> None:
    if Path(path).suffix.lower() not in _WRITABLE:
        raise ValueError(f"cannot write {path}: its name must end in one of {', '.join(_WRITABLE)}")


def write(frame: pd.DataFrame, path: FilePath, raw: bool = False) -> None:
    """Writes a table, whole or not at all.

    Parameters
    ----------
    frame
        Its index is not written.
    path
        Its ending gives the format: .csv, .tsv, .xlsx or .parquet.
    raw
        Whether to leave out the apostrophe that keeps a spreadsheet from running a CSV cell as a formula.

    Raises
    ------
    ValueError
        If the format is unknown, or cannot hold the table.
    OSError
        If the disk is full, or the path cannot be written.
    """
    require_writable(path)
    suffix = Path(path).suffix.lower()
    frame = plain_columns(frame)
    with replacing(path) as partial, partial.open("wb") as file:
        if suffix in PARQUET:
            _write_parquet(frame, file)
        elif suffix == ".xlsx":
            write_xlsx(frame, file)
        else:
            write_csv(frame, file, "\t" if suffix == ".tsv" else ",", raw)


def plain_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Without the dtypes that Arrow cannot write as they are, or read back."""
    frame = frame.copy(deep=False)
    for j, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.SparseDtype | pd.DatetimeTZDtype) or str(dtype).startswith("dictionary"):
            frame.isetitem(j, to_plain(frame.iloc[:, j])[0])
    return frame


def _write_parquet(frame: pd.DataFrame, file: BinaryIO) -> None:
    import pyarrow.parquet

    try:
        table = pyarrow.Table.from_pandas(frame, preserve_index=False)
    except (pyarrow.ArrowException, OverflowError) as error:
        raise ValueError(f"Parquet cannot hold this table; write CSV ({error.args[-1]})") from None
    pyarrow.parquet.write_table(table, file, write_page_checksum=True)
