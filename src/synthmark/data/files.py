"""Reading and writing tables: CSV and its relatives, Parquet and xlsx."""

import csv
import io
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from synthmark.data.cells import typed_frame

FilePath: TypeAlias = str | os.PathLike[str]

_PARQUET = (".parquet", ".pq")
_WRITABLE = (".csv", ".tsv", ".xlsx", *_PARQUET)
_SNIFFED_CHARACTERS = 200_000
_XLSX_ROWS = 1_048_575


def read(
    path: FilePath,
    *,
    missing: Sequence[str | float] = (),
    dayfirst: bool | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> pd.DataFrame:
    """Reads a CSV, TSV, Parquet or xlsx file as a typed DataFrame.

    The encoding, separator, header, decimal mark and date spelling are worked out. Where a file could be read
    in two ways, the error names the option that settles it. `missing` lists values that mean "no value".
    """
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}")
    blanks = [str(value) for value in np.atleast_1d(np.array(missing, object))]
    try:
        if path.suffix.lower() in _PARQUET:
            frame = _read_parquet(path)
        else:
            grid = _xlsx_cells(path) if path.suffix.lower() == ".xlsx" else _text_cells(path)
            frame = typed_frame(grid, header=header, decimal=decimal, dayfirst=dayfirst, missing=blanks)
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    if blanks:
        frame = frame.mask(frame.isin([*blanks, *pd.to_numeric(pd.Series(blanks), errors="coerce").dropna()]))
    return frame


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    frame = pyarrow.parquet.ParquetFile(path).read().to_pandas(date_as_object=False)
    is_data = any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex)
    return frame.reset_index(drop=not is_data)


def _xlsx_cells(path: Path) -> list[pa.ChunkedArray]:
    from zipfile import BadZipFile

    try:
        sheet = pd.read_excel(path, header=None, dtype=str, keep_default_na=False, engine="openpyxl")
    except (BadZipFile, KeyError) as error:
        raise ValueError(f"it is not an xlsx workbook ({error})") from None
    return [pa.chunked_array([pa.array(sheet[column], pa.string())]) for column in sheet]


def _text_cells(path: Path) -> list[pa.ChunkedArray]:
    import pyarrow.csv
    from charset_normalizer import from_path

    # Left to itself, the library takes valid UTF-8 with accents or emoji for Korean or Cyrillic.
    match = from_path(path, cp_isolation=["utf_8"], threshold=np.inf).best() or from_path(path).best()
    if match is None:
        raise ValueError("it is not text, and its name ends in neither .parquet nor .xlsx")
    text = str(match).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise ValueError("it is empty")
    sample = text[: text.find("\n", _SNIFFED_CHARACTERS) + 1 or None]
    separator, width, title_lines = _dialect(sample)
    names = [str(i) for i in range(width)]
    misfits = []

    def skip_blank(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{separator}"):
            misfits.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        io.BytesIO(text.encode()),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=title_lines, use_threads=False, block_size=1 << 24),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=width > 1, invalid_row_handler=skip_blank
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if misfits:
        row = misfits[0]
        raise ValueError(f"row {row.number} has {row.actual_columns} cell(s), not {width}: {row.text[:80]!r}")
    return list(table.columns)


def _dialect(sample: str) -> tuple[str, int, int]:
    """The separator, the number of columns, and the number of lines above the table."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "sample.csv")
        copy.write_text("".join(line for line in io.StringIO(sample) if line.strip()), encoding="utf-8")
        query = (
            "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, ignore_errors = true, quote = '\"', comment = '')"
        )
        try:
            (separator,) = duckdb.connect().execute(query, [str(copy)]).fetchall()[0]
        except duckdb.Error as error:
            raise ValueError(f"its rows have no separator in common ({str(error).splitlines()[0]})") from None
    reader = csv.reader(io.StringIO(sample), delimiter=separator)
    rows, start = [], 0
    for cells in reader:
        if "".join(cells).strip():
            rows.append((start, cells))
        start = reader.line_num
    if not rows:
        raise ValueError("it is empty")
    width = int(np.bincount([len(cells) for _, cells in rows]).argmax())
    return separator, width, next(line for line, cells in rows if len(cells) == width)


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary path that becomes `path` when the block succeeds, so that output is whole or absent."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".synthmark-") as folder:
        partial = Path(folder, target.name)
        yield partial
        partial.replace(target)


def write_text(text: str, path: FilePath) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def require_writable(path: FilePath) -> None:
    if Path(path).suffix.lower() not in _WRITABLE:
        raise ValueError(f"cannot write {path}: its name must end in one of {', '.join(_WRITABLE)}")


def write(frame: pd.DataFrame, path: FilePath) -> None:
    """Writes the format that the name's ending asks for."""
    require_writable(path)
    suffix = Path(path).suffix.lower()
    with replacing(path) as partial:
        if suffix in _PARQUET:
            frame.to_parquet(partial, index=False)
        elif suffix == ".xlsx":
            _write_xlsx(frame, partial)
        else:
            frame.to_csv(partial, index=False, sep="\t" if suffix == ".tsv" else ",")


def _write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) > _XLSX_ROWS:
        raise ValueError(f"an xlsx sheet holds {_XLSX_ROWS:,} rows, not {len(frame):,}; write CSV or Parquet")
    zoned = frame.select_dtypes("datetimetz").columns  # a cell has no time zone, so these go as text
    frame = frame.astype(dict.fromkeys(zoned, "string"))
    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with path.open("wb") as file:
        frame.to_excel(file, index=False, engine="xlsxwriter", engine_kwargs={"options": options})
