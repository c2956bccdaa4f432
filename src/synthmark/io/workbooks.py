"""Workbooks: from a sheet to a grid of text cells, and from a table to xlsx."""

import io
import math
import zipfile
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from synthmark.io import limits
from synthmark.io.dtypes import as_text
from synthmark.io.numerals import decimal_mark_of

# What Excel holds.
_MAX_ROWS = 1_048_575  # under a header
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_MAX_DIGITS = 15
_FIRST_DAY = pd.Timestamp("1900-03-01")  # it has no earlier year, and takes 1900 for a leap year
_DAY_ZERO = np.datetime64("1899-12-30")  # from which it counts the later days
_ZIP64_CELLS = 10**7  # past this, a sheet's XML may outgrow a plain zip file


def read_sheet(path: Path, sheet: str | None, decimal: str | None) -> tuple[list[pa.ChunkedArray], str]:
    """The sheet's columns as text, and their decimal mark.

    Only the cells that hold text decide the mark. Numeric cells are written with it, so they keep their values.
    """
    columns = list(zip(*_rows(path, sheet), strict=True))
    if decimal is None:
        texts = {cell.strip() for column in columns for cell in column if isinstance(cell, str)}
        decimal = decimal_mark_of(pa.array(sorted(texts), pa.string()))
    grid = [pa.chunked_array([[_as_text(cell, decimal) for cell in column]], pa.string()) for column in columns]
    return grid, decimal


def filled_sheets(path: Path) -> list[str]:
    """The names of the visible sheets that have cells."""
    book = _open(path)
    return [name for name in _visible_sheets(book) if book.get_sheet_by_name(name, load_merged_cells=False).height]


def _open(path: Path) -> Any:
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.require_bytes(sum(entry.file_size for entry in archive.infolist()))
            if damaged := archive.testzip():  # calamine can stop short of the checksum
                raise ValueError(f"its part {damaged} is damaged")
    with path.open("rb") as file:
        return CalamineWorkbook.from_filelike(file)


def _visible_sheets(book: Any) -> list[str]:
    from python_calamine import SheetVisibleEnum

    return [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]


def _rows(path: Path, sheet: str | None) -> list[list[Any]]:
    """Of the sheet that is named, or else of the first that is visible. An error cell is empty."""
    book = _open(path)
    if sheet is None:
        names = _visible_sheets(book)
    else:
        names = [name for name in book.sheet_names if name.casefold() == sheet.casefold()]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    filled = [cells for cells in sheets if cells.height]
    choice = f"choose among {', '.join(map(repr, book.sheet_names))} with sheet= (--sheet)"
    if not filled:
        raise ValueError(f"it is empty in {'every visible sheet' if sheet is None else f'a sheet {sheet!r}'}; {choice}")
    if max(filled, key=lambda cells: cells.height * cells.width) is not filled[0]:
        raise ValueError(f"its first sheet is not its largest; {choice}")
    limits.require_size(filled[0].height, filled[0].width)
    return filled[0].to_python()


def _as_text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        is_whole = cell.is_integer() and abs(cell) < 2**63
        return str(int(cell)) if is_whole else repr(cell).replace(".", decimal)
    return str(pd.Timedelta(cell) if isinstance(cell, timedelta) else cell)


class _AllDigits(float):
    """XlsxWriter formats a number to 16 digits, and a float can need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def write_xlsx(frame: pd.DataFrame, file: BinaryIO) -> None:
    """Writes one sheet."""
    write_sheets({"Sheet1": frame}, file)


def write_sheets(tables: Mapping[str, pd.DataFrame], file: BinaryIO) -> None:
    """Writes a sheet for each table. A column that Excel's numbers or dates cannot hold goes in as text."""
    from xlsxwriter import Workbook, exceptions  # type: ignore[import-untyped]

    content = io.BytesIO()  # on a full disk, XlsxWriter would leave its own files open
    book = Workbook(
        content, {"in_memory": True, "use_zip64": sum(frame.size for frame in tables.values()) > _ZIP64_CELLS}
    )
    for name, frame in tables.items():
        try:
            _write_sheet(frame, book.add_worksheet(name), book)
        except exceptions.XlsxInputError as error:
            raise ValueError(f"the table {name!r} cannot be a sheet; write an SQLite file ({error})") from None
    book.close()
    file.write(content.getbuffer())


def _write_sheet(frame: pd.DataFrame, sheet: Any, book: Any) -> None:
    if len(frame) > _MAX_ROWS or frame.shape[1] > _MAX_COLUMNS:
        raise ValueError(
            f"an xlsx sheet holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns, not {len(frame):,} of "
            f"{frame.shape[1]:,}; write CSV or Parquet"
        )
    for j, (name, values) in enumerate(frame.items()):
        _write_text(sheet, 0, j, str(name))
        cells, number_format = _as_cells(values.reset_index(drop=True).dropna())
        style = book.add_format({"num_format": number_format})
        sheet.set_column(j, j, max(len(number_format) + 1, 10))  # a narrow date shows as ####
        for i, cell in cells.items():
            if isinstance(cell, bool):
                sheet.write_boolean(i + 1, j, cell)
            elif isinstance(cell, int | float | Decimal) and math.isfinite(cell):
                sheet.write_number(i + 1, j, _AllDigits(cell), style)
            else:
                _write_text(sheet, i + 1, j, str(cell))


def _as_cells(values: pd.Series) -> tuple[pd.Series, str]:
    """The values as Python objects, and their number format."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(values.cat.categories.dtype)
    content = pd.api.types.infer_dtype(values)
    if content == "date" and values.min() >= _FIRST_DAY.date():
        values = values.astype("M8[s]")
    if values.dtype.kind in "mM" and len(values):
        return _times_as_cells(values)
    if content == "floating" and values.dtype != np.float64:
        return values.astype(str).astype(float), "General"  # through text, so that a float32 0.1 stays 0.1
    cells = values.astype(object)
    if any(isinstance(cell, int | Decimal) and len(Decimal(cell).as_tuple().digits) > _MAX_DIGITS for cell in cells):
        return cells.astype(str), "General"
    return cells, "0" if content == "integer" else "General"


def _times_as_cells(values: pd.Series) -> tuple[pd.Series, str]:
    """Excel holds a time as a number of days. It has no zones and no negative times, and shows whole seconds."""
    is_duration = values.dtype.kind == "m"
    if not is_duration and (values.dt.tz is not None or values.min() < _FIRST_DAY):
        return values.astype(str), "General"
    spans = values.to_numpy() if is_duration else values.to_numpy() - _DAY_ZERO
    if (spans < np.timedelta64(0, "s")).any() or (spans % np.timedelta64(1, "s")).any():
        return pd.Series(as_text(values), values.index), "General"
    days = pd.Series(spans / np.timedelta64(1, "D"), values.index)
    if is_duration:
        return days, "[h]:mm:ss"
    return days, "yyyy-mm-dd hh:mm:ss" if (days % 1).any() else "yyyy-mm-dd"


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _MAX_CHARACTERS:
        raise ValueError(f"an xlsx cell holds {_MAX_CHARACTERS:,} characters, not {len(text):,}; write CSV or Parquet")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(row, column, "<", "r", text[2:])
    else:
        sheet.write_string(row, column, text)
