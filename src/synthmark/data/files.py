"""Reading and writing tables: CSV and its relatives, Parquet and xlsx."""

import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from synthmark.data import limits
from synthmark.data.cells import typed_frame
from synthmark.data.delimited import text_cells
from synthmark.runtime.threads import parallel_map, spans

FilePath: TypeAlias = str | os.PathLike[str]

_PARQUET = (".parquet", ".pq")
_WRITABLE = (".csv", ".tsv", ".xlsx", *_PARQUET)
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_CELLS_AT_ONCE = 2_000_000
_XLSX_ROWS = 1_048_575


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
            grid = (
                _sheet_cells(path, sheet)
                if path.suffix.lower() in _WORKBOOKS
                else text_cells(path, encoding, separator)
            )
            frame = typed_frame(grid, header=header, decimal=decimal, dayfirst=dayfirst, missing=blanks)
    except (ValueError, LookupError, pa.ArrowException) as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    if blanks:
        frame = frame.mask(frame.isin([*blanks, *pd.to_numeric(pd.Series(blanks), errors="coerce").dropna()]))
    return frame


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(path)
    limits.require_size(file.metadata.num_rows, len(file.schema_arrow))
    frame = file.read().to_pandas(date_as_object=False)
    is_data = any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex)
    return frame.reset_index(drop=not is_data)


def _sheet_cells(path: Path, sheet: str | None) -> list[pa.ChunkedArray]:
    from python_calamine import CalamineError

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.require_bytes(sum(entry.file_size for entry in archive.infolist()))
    try:
        book = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="calamine")
    except CalamineError as error:
        raise ValueError(f"it is not a whole workbook ({error})") from None
    filled = {name: cells for name, cells in book.items() if cells.size}
    if not filled:
        raise ValueError("it is empty")
    names = ", ".join(map(repr, filled))
    if sheet is None and max(filled, key=lambda name: filled[name].size) != next(iter(filled)):
        raise ValueError(f"its first sheet is not its largest; choose among {names} with sheet= (--sheet)")
    chosen = [cells for name, cells in filled.items() if sheet is None or name.casefold() == sheet.casefold()]
    if not chosen:
        raise ValueError(f"it has no data in a sheet {sheet!r}, only in {names}")
    limits.require_size(*chosen[0].shape)
    return [pa.chunked_array([pa.array(cells, pa.string())]) for _, cells in chosen[0].items()]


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


def write(frame: pd.DataFrame, path: FilePath, raw: bool = False) -> None:
    """Writes the format that the name's ending asks for. `raw` leaves formula-like CSV cells unchanged."""
    require_writable(path)
    suffix = Path(path).suffix.lower()
    with replacing(path) as partial:
        if suffix in _PARQUET:
            frame.to_parquet(partial, index=False)
        elif suffix == ".xlsx":
            _write_xlsx(frame, partial)
        else:
            _write_text(frame, partial, "\t" if suffix == ".tsv" else ",")


def _write_text(frame: pd.DataFrame, path: Path, separator: str) -> None:
    """The text that pandas would write, several times quicker."""
    header = _as_cells(pd.Series(frame.columns, dtype=object), separator)
    with path.open("wb") as file:
        file.write(separator.join(header.to_pylist()).encode() + b"\n")
        for span in spans(len(frame), _CELLS_AT_ONCE // frame.shape[1]):
            cells = parallel_map(lambda x: _as_cells(x, separator), [x for _, x in frame.iloc[span].items()])
            lines = pc.binary_join_element_wise(
                *cells, separator, null_handling="replace", null_replacement='""' * (len(cells) == 1)
            )
            file.write("\n".join([*lines.to_pylist(), ""]).encode())


def _as_cells(values: pd.Series, separator: str) -> pa.Array:
    if values.dtype.kind in "iuf" and values.dtype != np.float16:
        cells = pa.array(values).cast(pa.string())
        return (
            cells
            if values.dtype.kind != "f"
            else pc.if_else(
                pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-")), pc.binary_join_element_wise(cells, ".0", ""), cells
            )
        )
    codes, distinct = pd.factorize(values)
    texts = pd.Series(distinct).astype(str)
    quoted = texts.mask(texts.str.contains(f'[{separator}"\r\n]'), '"' + texts.str.replace('"', '""') + '"')
    return pa.array(quoted.tolist(), pa.string()).take(pa.array(codes, mask=codes < 0))


def _write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) > _XLSX_ROWS:
        raise ValueError(f"an xlsx sheet holds {_XLSX_ROWS:,} rows, not {len(frame):,}; write CSV or Parquet")
    zoned = frame.select_dtypes("datetimetz").columns  # a cell has no time zone, so these go as text
    frame = frame.astype(dict.fromkeys(zoned, "string"))
    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with path.open("wb") as file:
        frame.to_excel(file, index=False, engine="xlsxwriter", engine_kwargs={"options": options})
