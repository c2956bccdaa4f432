"""From a grid of text cells to a typed DataFrame: where the header is, and what each column holds."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from synthmark.data.dates import MOMENT, digits_as_dates, looks_like_a_date, parse_dates
from synthmark.runtime.threads import parallel_map

# These mean "missing" only among numbers, dates and truth values: in a text column, NA may be Namibia.
_BLANKS = pa.array(["na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "?", "-", "--", "."])
_SYMBOLS = r"^[$€£¥]\s*|\s*[$€£¥%]$"
_UNIT = re.compile(r"(?<=\d)(\s*°[CF]?|\s[A-Za-zµΩ][A-Za-z/²³]{0,4})$")
_GROUP_MARKS = {".": ", '\u00a0\u202f’", ",": ". '\u00a0\u202f’"}
_NUMBER = {
    mark: rf"^[-+]?((\d+|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?$"
    for mark, groups in _GROUP_MARKS.items()
}
_TITLE_ROWS = 50


def typed_frame(
    grid: Sequence[pa.ChunkedArray],
    *,
    header: bool | None,
    decimal: str | None,
    dayfirst: bool | None,
    missing: Sequence[str],
) -> pd.DataFrame:
    columns = _without_margins(
        parallel_map(lambda column: _blank_to_null(_unwrapped(pc.utf8_trim_whitespace(column))), grid)
    )
    if header is None:
        header = _has_header(columns)
    names = _names([column[0].as_py() if header else None for column in columns])
    columns = _without_further_headers(columns) if header else columns
    texts = [
        _null_where(column[header:], pc.is_in(column[header:], pa.array(missing, pa.string()))) for column in columns
    ]
    if len(texts[0]) == 0:
        raise ValueError("it has a header but no rows")
    values = parallel_map(lambda column: _null_where(column, pc.is_in(pc.ascii_lower(column), _BLANKS)), texts)
    if len(values) > 1 and len(values[0]) > 1 and not any(column[0].is_valid for column in values):
        texts, values = ([column[1:] for column in columns] for columns in (texts, values))  # dashes under the header
    numbers = _read_numbers(names, values, decimal)
    typed = {}
    for name, text, value in zip(names, texts, values, strict=True):
        typed[name] = digits_as_dates(numbers[name]) if name in numbers else _read_other(name, text, value, dayfirst)
    return pd.DataFrame(typed)


def _null_where(column: pa.ChunkedArray, mask: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(mask, None, column) if pc.any(mask).as_py() else column


def _blank_to_null(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return _null_where(column, pc.equal(column, ""))


def _unwrapped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Exports write ="01067" so that a spreadsheet keeps the zero."""
    is_wrapped = pc.any(pc.starts_with(column, '="')).as_py()
    return pc.replace_substring_regex(column, '^="([^"]*)"$', r"\1") if is_wrapped else column


def _without_further_headers(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Drops a row of units under the header, and the header where it comes again, as in logs laid end to end."""
    extra = np.full(len(columns[0]), len(columns) > 1)
    for column in (column for column in columns if extra[1:].any()):
        extra &= pc.equal(column, column[0]).fill_null(not column[0].is_valid).to_numpy()
    extra[0] = False
    tops = [column[:22].to_pylist() for column in columns]
    second = [
        top[1]
        for top in tops
        if len(top) > 5 and top[1] and any(top[2:]) and all(map(_is_value, filter(None, top[2:])))
    ]
    if len(second) > 1 and not any(_is_value(text) or text.lower() in _BLANKS.to_pylist() for text in second):
        bracketed = all(re.fullmatch(r"[\[(].*[\])]", text) for text in second)
        if not bracketed and all(top[1] for top in tops) and len(set(second)) > 1:
            raise ValueError(
                f"two rows could be its header, one with {tops[0][0]!r} and one with {tops[0][1]!r}; remove the other"
            )
        extra[1] = bracketed or len(set(second)) > 1  # one word throughout is an error code
    return [column.filter(~extra) for column in columns] if extra.any() else columns


def _matches(column: pa.ChunkedArray, pattern: str) -> bool:
    """Whether every value matches, and there is one. The first values usually settle it when not."""
    if pc.all(pc.match_substring_regex(column[:200], pattern)).as_py() is False:
        return False
    return bool(pc.all(pc.match_substring_regex(column, pattern)).as_py())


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
    return looks_like_a_date(text) or any(re.match(pattern, text) for pattern in _NUMBER.values())


def _has_header(columns: list[pa.ChunkedArray]) -> bool:
    """The first row is data only where it fits every column below it."""
    if len(columns) > 1 and [column[0].as_py() for column in columns] == [str(i) for i in range(len(columns))]:
        return True
    blanks, fits = set(_BLANKS.to_pylist()), False
    for column in columns:
        first, *rest = column[:2000].to_pylist()
        below = [text for text in rest if text and text.lower() not in blanks]
        if not first or first.lower() in blanks or not below:
            continue
        if all(map(_is_value, below[:20])):
            if not _is_value(first):
                return True
            fits = True
        elif first not in below and len(set(below)) < len(below) / 20:
            return True
    return not fits


def _names(cells: list[str | None]) -> list[str]:
    names = [cell or f"column_{i + 1}" for i, cell in enumerate(cells)]
    repeated = pd.Index(names)[pd.Index(names).duplicated()]
    if len(repeated):
        raise ValueError(f"its header has the name {repeated[0]!r} more than once")
    return names


def _read_numbers(names: list[str], columns: list[pa.ChunkedArray], decimal: str | None) -> dict[str, pd.Series]:
    """The numeric columns. One that reads either way, as 1,234 does, follows the file's other columns."""
    found = parallel_map(lambda i: _decimal_marks(names[i], columns[i], decimal), range(len(names)))
    readings = {name: reading for name, reading in zip(names, found, strict=True) if reading}
    certain = {marks[0] for column, marks in readings.values() if len(marks) == 1 and column.null_count < len(column)}
    chosen = []
    for name, (column, marks) in readings.items():
        if len(marks) == 2:
            commas = column.filter(pc.match_substring(column, ","))
            if len(commas) and len(certain) != 1:
                raise ValueError(
                    f"in column {name!r}, the comma of {commas[0].as_py()!r} could mark decimals or thousands; "
                    "name the decimal mark with decimal= (--decimal)"
                )
            marks = [","] if certain == {","} else ["."]
        chosen.append((column, marks[0] if marks else None))
    return dict(zip(readings, parallel_map(lambda reading: _to_numbers(*reading), chosen), strict=True))


def _decimal_marks(name: str, column: pa.ChunkedArray, decimal: str | None) -> tuple[pa.ChunkedArray, list[str]] | None:
    """The column without currency signs, and the marks under which it reads: none for integers. None for text."""
    if column.null_count == len(column):
        return column, ["."]
    head = column.drop_null()[:100]
    if not pc.any(pc.match_substring_regex(head, r"^\W*\d")).as_py() or looks_like_a_date(head[0].as_py()):
        return None
    if decimal != "," and _matches(head, _NUMBER["."]) and not _matches(head, _NUMBER[","]):
        with suppress(pa.ArrowInvalid):  # plain decimals, as most are, need no pattern held against each cell
            numbers = column.cast(pa.float64())
            if pc.all(pc.is_finite(numbers)).as_py():
                return numbers, ["."]
    if pc.any(pc.match_substring_regex(head, _SYMBOLS + "|^−")).as_py():
        column = pc.replace_substring(pc.replace_substring_regex(column, _SYMBOLS, ""), "−", "-")
    if (unit := _UNIT.search(head[0].as_py())) and pc.all(pc.ends_with(column, unit[0])).as_py():
        column = pc.utf8_slice_codeunits(column, 0, -len(unit[0]))
    if _matches(column, r"^[-+]?\d+$"):
        # Postcodes keep their zeros, and long keys all their digits.
        return (column, []) if _matches(column, r"^[-+]?(0|[1-9]\d{0,17}|[1-8]\d{18})$") else None
    if marks := [mark for mark in ([decimal] if decimal else _NUMBER) if _matches(column, _NUMBER[mark])]:
        return column, marks
    _refuse_stray_text(name, column)
    return None


def _to_numbers(column: pa.ChunkedArray, mark: str | None) -> pd.Series:
    if column.type == pa.float64():
        return column.to_pandas()
    if mark and pc.any(pc.match_substring_regex(column, f"[{_GROUP_MARKS[mark]}]")).as_py():
        column = pc.replace_substring_regex(column, f"[{_GROUP_MARKS[mark]}]", "")
        mark = None if _matches(column, r"^[-+]?\d{1,18}$") else mark
    if mark:
        return (pc.replace_substring(column, ",", ".") if mark == "," else column).cast(pa.float64()).to_pandas()
    whole = pc.utf8_ltrim(column, "+").cast(pa.int64())
    return whole.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get if whole.null_count else None)


def _refuse_stray_text(name: str, column: pa.ChunkedArray) -> None:
    """A sensor column with a few "ERR" cells must not silently become text."""
    distinct = pc.unique(column).drop_null()
    numeric = pc.match_substring_regex(distinct, "|".join(_NUMBER.values()))
    stray = distinct.filter(pc.invert(numeric))
    if len(stray) == 0:
        raise ValueError(f"column {name!r} holds numbers, but not all with the same decimal mark")
    if len(stray) <= 5 and len(distinct) - len(stray) > 20:
        raise ValueError(
            f"column {name!r} holds numbers, but also {', '.join(map(repr, stray.to_pylist()))}; "
            "if that means no value, name it with missing= (--missing)"
        )


def _read_other(name: str, text: pa.ChunkedArray, value: pa.ChunkedArray, dayfirst: bool | None) -> pd.Series:
    if _matches(value, "^(?i:true|false)$"):
        truth = pc.equal(pc.utf8_lower(value), "true")
        return truth.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get if truth.null_count else None)
    series = value.to_pandas().rename(name)
    if dates := parse_dates(series, dayfirst):
        return dates[0]
    if _matches(value, MOMENT):
        raise ValueError(
            f"column {name!r} holds times in an unknown spelling, such as {series.dropna().iloc[0]!r}; write "
            "them as 2024-12-31 23:59"
        )
    return series if value.null_count == text.null_count else text.to_pandas()
