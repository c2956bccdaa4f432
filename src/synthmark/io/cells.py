"""From a grid of text cells to a typed DataFrame: where the header is, and what each column holds."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from synthmark.io.dates import digits_as_dates, looks_like_a_date, parse_dates, refuse_unread_times
from synthmark.io.durations import is_time_of_day, looks_like_a_duration, parse_durations
from synthmark.io.numerals import all_match, is_number, read_numbers
from synthmark.runtime.threads import parallel_map

# These mean "missing" only among numbers, dates and truth values: in a text column, NA may be Namibia.
_SPREADSHEET_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"]
_NO_VALUE = ["na", "n/a", "nan", "nat", "null", "none", "<na>", r"\n", "?", "-", "--", ".", *_SPREADSHEET_ERRORS]
_BLANKS = pa.array(_NO_VALUE)
_TITLE_ROWS = 50  # the header must come within so many
_COMPARED_ROWS = 2000  # below the first row, to tell whether it is a header
_TYPED_ROWS = 20  # of those, the ones that must all be numbers or times
_ROWS_PER_LABEL = 20  # where labels repeat so often, one that comes only in the first row is a name
_UNITS_ROWS = 5  # in no more rows than this, words in the second may well be data
_TOTAL_TOLERANCE = 1e-4  # the rows may be rounded
_TOP_ROWS = 22  # a header, a row that may hold units, and enough values to tell
_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|sum)\W*")
_FOOTER_ROWS = 3  # a total may have a mean or a count under it
_SUMMED_ROWS = 4  # a total is at least this many times the largest value, which chance hardly gives


def typed_frame(
    grid: Sequence[pa.ChunkedArray],
    *,
    header: bool | None,
    decimal: str | None,
    dayfirst: bool | None,
    missing: Sequence[str],
    separator: str = ",",
) -> pd.DataFrame:
    """The table in a grid of text cells. The options are those of `read`."""
    columns = _without_margins(parallel_map(lambda column: _null_if(pc.utf8_trim_whitespace(column), [""]), grid))
    if header is None:
        header = _has_header(columns)
    names = _names([column[0].as_py() if header else None for column in columns])
    if header:
        columns = [column[1:] for column in _without_further_headers(columns)]
    if len(columns[0]) == 0:
        raise ValueError("it has a header but no rows")
    _refuse_labelled_total(columns)

    texts = [_null_if(column, missing) for column in columns]
    values = parallel_map(lambda column: _null_where(column, pc.is_in(pc.ascii_lower(column), _BLANKS)), texts)
    numbers = read_numbers(dict(zip(names, values, strict=True)), decimal, separator)
    _refuse_summed_total(numbers)
    typed = {}
    for name, text, value in zip(names, texts, values, strict=True):
        typed[name] = digits_as_dates(numbers[name]) if name in numbers else _read_other(name, text, value, dayfirst)
    return pd.DataFrame(typed, copy=False)


def _null_where(column: pa.ChunkedArray, mask: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(mask, None, column) if pc.any(mask).as_py() else column


def _null_if(column: pa.ChunkedArray, texts: Sequence[str]) -> pa.ChunkedArray:
    for text in texts:
        column = _null_where(column, pc.equal(column, text))
    return column


def _refuse_labelled_total(columns: list[pa.ChunkedArray]) -> None:
    for column in columns:
        for text in filter(None, column[-_FOOTER_ROWS:].to_pylist()):
            if len(columns) > 1 and _TOTAL.fullmatch(text) and pc.sum(pc.equal(column, text)).as_py() == 1:
                raise ValueError(f"the row with {text!r} under the table is a total, not data; remove it")


def _refuse_summed_total(numbers: dict[str, pd.Series]) -> None:
    """A total with no label, or with one in another language."""
    for name, series in numbers.items():
        values = series.to_numpy(float, na_value=np.nan)
        last = values[-1]
        if len(values) <= _SUMMED_ROWS or not abs(last) > _SUMMED_ROWS * np.fmax.reduce(np.abs(values[:-1])):
            continue
        if abs(np.nansum(values[:-1] / last) - 1) < _TOTAL_TOLERANCE:
            raise ValueError(f"its last row is a total of column {name!r}, not data; remove it")


def _without_further_headers(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Drops units or dashes under the header, and the header where it comes again, as in logs laid end to end."""
    if len(columns) == 1 or len(columns[0]) < 3:
        return columns
    extra = np.arange(len(columns[0])) > 0
    for column in (column for column in columns if extra.any()):
        extra &= pc.equal(column, column[0]).fill_null(not column[0].is_valid).to_numpy()
    tops = [column[:_TOP_ROWS].to_pylist() for column in columns]
    extra[1] |= all(re.fullmatch("[-=:]+", top[1] or "-") for top in tops) or _has_units(tops)
    return [column.filter(~extra) for column in columns] if extra.any() else columns


def _has_units(tops: list[list[Any]]) -> bool:
    """Whether the second row has words above the columns of numbers and times. `tops` are the columns' first cells."""
    long_enough = [top for top in tops if len(top) > _UNITS_ROWS and any(top[2:])]
    measured = [top for top in long_enough if all(_is_value(cell) for cell in top[2:] if cell)]
    second = [top[1] for top in measured if top[1]]
    words = {text for text in second if text.lower() not in _NO_VALUE}
    if len(second) < 2 or not words or any(map(_is_value, second)):
        return False
    if all(re.fullmatch(r"[\[(].*[\])]", word) for word in words):
        return True
    if len(set(second)) == 1:
        return False  # one word throughout is an error code
    if all(top[1] for top in tops):
        raise ValueError(
            f"two rows could be its header, one with {tops[0][0]!r} and one with {tops[0][1]!r}; remove the other"
        )
    return True


def _without_margins(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Drops empty rows, title lines above the table, and columns with neither a name nor a value."""
    filled = sum(column.is_valid().to_numpy().astype(np.int32) for column in columns)
    rows = np.flatnonzero(filled)
    if len(rows) == 0:
        raise ValueError("it is empty")
    top = np.asarray(filled)[rows[:_TITLE_ROWS]]
    # A header may lack one name, over an index column, but a lone cell above wider rows is a title.
    is_full = top >= max(top.max() - 1, min(top.max(), 2))
    first = int(is_full.argmax())
    if len(columns) == 2 and first and columns[0][rows[first - 1]].as_py() is None:
        first -= 1
    if len(columns) == 1:
        return [columns[0][rows[0] : rows[-1] + 1]]  # here an empty row is a missing value
    if len(rows) - first < len(columns[0]) - rows[first]:
        columns = [column.take(rows[first:]) for column in columns]
    else:
        columns = [column[rows[first] :] for column in columns]
    return [column for column in columns if column.null_count < len(column)]


def _is_value(text: str) -> bool:
    return looks_like_a_date(text) or is_number(text) or looks_like_a_duration(text)


def _has_header(columns: list[pa.ChunkedArray]) -> bool:
    """The first row is data only where it fits every column below it."""
    if len(columns) > 1 and [column[0].as_py() for column in columns] == [str(i) for i in range(len(columns))]:
        return True
    fits = False
    for column in columns:
        first, *rest = column[:_COMPARED_ROWS].to_pylist()
        below = [text for text in rest if text and text.lower() not in _NO_VALUE]
        if not first or first.lower() in _NO_VALUE or not below:
            continue
        if all(map(_is_value, below[:_TYPED_ROWS])):
            if not _is_value(first):
                return True
            fits = True
        elif first not in below and len(set(below)) < len(below) / _ROWS_PER_LABEL:
            return True
    return not fits


def _names(cells: list[str | None]) -> list[str]:
    names = [cell or f"column_{i + 1}" for i, cell in enumerate(cells)]
    repeated = pd.Index(names)[pd.Index(names).duplicated()]
    if len(repeated):
        raise ValueError(f"its header has the name {repeated[0]!r} more than once")
    return names


def _read_other(name: str, text: pa.ChunkedArray, value: pa.ChunkedArray, dayfirst: bool | None) -> pd.Series:
    """Truth values, dates, durations, or else text. A time of day stays text, since pandas has no type for it."""
    if all_match(value, "^(?i:true|false)$"):
        truth = pc.equal(pc.utf8_lower(value), "true")
        return truth.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get if truth.null_count else None)
    series = value.to_pandas().rename(name)
    if dates := parse_dates(series, dayfirst):
        return dates[0]
    if durations := parse_durations(series):
        return series if is_time_of_day(durations[1]) else durations[0]
    refuse_unread_times(series)
    return series if value.null_count == text.null_count else text.to_pandas()
