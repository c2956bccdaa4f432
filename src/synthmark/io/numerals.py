"""Numbers written as text: decimal and thousands marks, signs and units."""

import re
from contextlib import suppress
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from synthmark.io.dates import MANY_VALUES, are_labels, looks_like_a_date
from synthmark.runtime.threads import parallel_map

_GROUP_MARKS = {".": ", '\u00a0\u202f’", ",": ". '\u00a0\u202f’"}  # by decimal mark
_NUMBER = {
    mark: rf"^[-+]?((\d+(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?"
    rf"|([1-9]\d{{0,2}}([{groups}]\d{{3}})+|[1-9]\d?([{groups[0]}]\d\d)+[{groups[0]}]\d{{3}})(\{mark}\d*)?)$"
    for mark, groups in _GROUP_MARKS.items()
}
_ANY_NUMBER = "|".join(_NUMBER.values())
# Each is rewritten in turn, to leave a plain number.
_DECORATIONS = [
    ("−", "-"),
    (r"^\((.*\d.*)\)$", r"-\1"),  # accountants' negatives
    (r"^([^-]*\d)\s*-$", r"-\1"),
    (r"^([-+]?)[$€£¥₹][\s\xa0]*", r"\1"),
    (r"[\s\xa0]*[$€£¥₹%]$", ""),
]
_UNIT = re.compile(r"(?<=\d)(\s*°[CF]?|\s[A-Za-zµΩ][A-Za-z/²³]{0,4})$")
# A few of these are labels, as 16GB is.
_JOINED_UNIT = re.compile(r"(?<=\d)([mck]?[mgl]|ms|s|lbs?|k?Wh?|V|Hz|[kKMG]B)$")
_CURRENCY = r"([A-Z]{3} |[A-Z]{1,2}\$ ?|(kr|Rs|Fr)\.? )"
_CURRENCY_FIRST = re.compile(rf"^{_CURRENCY}(?=-?[\d,.]*\d[.,]\d\d$)")
# A reading past a limit, such as <0.5, or a fraction with a unit, a flag or a margin that the other cells lack.
_QUALIFIED = rf"^([<>≤≥~≈]=?\s*-?[\d.,]*\d|{_CURRENCY}?-?\d+[.,]\d+ ?(\D{{1,6}}|± ?[\d.,]+)|{_CURRENCY}-?\d+[.,]\d+)$"
_FEW_WORDS = 5  # among numbers, up to this many are error codes; more make a column of codes
_MOSTLY_DISTINCT = 0.3  # past this share of the rows, text is taken for an identifier
_HEAD = 200  # the first cells nearly always show what a column is not


class _Reading(NamedTuple):
    """A numeric column without its signs and units, and the decimal marks under which it reads: none if whole."""

    cells: pa.ChunkedArray
    marks: list[str]


def is_number(text: str) -> bool:
    return re.match(_ANY_NUMBER, re.sub(r"^[-(]*[$€£¥₹]?\s*|\s*[$€£¥₹%]?[-)]?$", "", text)) is not None


def all_match(column: pa.ChunkedArray, pattern: str) -> bool:
    """Whether every value matches, and there is one."""
    if pc.all(pc.match_substring_regex(column[:_HEAD], pattern)).as_py() is False:
        return False
    return bool(pc.all(pc.match_substring_regex(column, pattern)).as_py())


def decimal_mark_of(texts: pa.Array) -> str:
    """The mark of the numbers among loose cells."""
    cells = _undecorated(texts)
    fits = {mark: set(cells.filter(pc.match_substring_regex(cells, _NUMBER[mark])).to_pylist()) for mark in _NUMBER}
    certain = {mark for mark, other in (".,", ",.") if fits[mark] - fits[other]}
    either = pa.array(sorted(fits["."] & fits[","]), pa.string())
    return _settle_mark("its text cells", either, certain, ",")


def read_numbers(columns: dict[str, pa.ChunkedArray], decimal: str | None, separator: str) -> dict[str, pd.Series]:
    """The numeric columns. One that reads either way, as 1,234 does, follows `decimal` or the other columns."""
    found = parallel_map(lambda name: _reading_of(name, columns[name]), list(columns))
    readings = {name: reading for name, reading in zip(columns, found, strict=True) if reading}
    certain = {marks[0] for cells, marks in readings.values() if len(marks) == 1 and cells.null_count < len(cells)}
    doubtful = ",." if separator == ";" else ","  # semicolons mostly go with decimal commas
    for name, (cells, marks) in readings.items():
        if len(marks) == 2:
            readings[name] = _Reading(cells, [decimal or _settle_mark(f"column {name!r}", cells, certain, doubtful)])
    return dict(zip(readings, parallel_map(_to_numbers, list(readings.values())), strict=True))


def _settle_mark(where: str, cells: pa.ChunkedArray, certain: set[str], doubtful: str) -> str:
    if len(certain) == 1:
        return next(iter(certain))
    marked = cells.filter(pc.match_substring_regex(cells, f"[{doubtful}]"))
    if len(marked):
        raise ValueError(
            f"in {where}, the mark in {marked[0].as_py()!r} could be for decimals or thousands; "
            "name the decimal mark with decimal= (--decimal)"
        )
    return "."


def _reading_of(name: str, column: pa.ChunkedArray) -> _Reading | None:
    """None for text."""
    if column.null_count == len(column):
        return _Reading(column, ["."])
    head = column.drop_null()[:_HEAD]
    if not pc.any(pc.match_substring_regex(head, rf"^{_CURRENCY}?\W*\d")).as_py():
        return None
    if looks_like_a_date(head[0].as_py()):
        return None
    if all_match(head, _NUMBER["."]) and not all_match(head, _NUMBER[","]):
        with suppress(pa.ArrowInvalid):  # plain decimals, as most are, need no pattern held against each cell
            numbers = column.cast(pa.float64())
            if pc.all(pc.is_finite(numbers)).as_py():
                return _Reading(numbers, ["."])
    if not (_are_digits(column) or all_match(column, r"^[-+]?\d+$")):
        column = _without_unit(_undecorated(column), head[0].as_py())
        if not all_match(column, r"^[-+]?\d+$"):
            if marks := [mark for mark in _NUMBER if all_match(column, _NUMBER[mark])]:
                return _Reading(column, marks)
            _refuse_stray_text(name, column)
            return None
    # Postcodes keep their zeros, and keys of over 64 bits all their digits.
    whole = None if _has_leading_zeros(column) else _as_integers(column)
    return None if whole is None else _Reading(whole, [])


def _are_digits(column: pa.ChunkedArray) -> bool:
    """Far quicker than a pattern, for the whole numbers that have no sign."""
    return bool(pc.all(pc.ascii_is_decimal(column)).as_py())


def _has_leading_zeros(column: pa.ChunkedArray) -> bool:
    unsigned = column if _are_digits(column) else pc.ascii_ltrim(column, "+-")
    return bool(pc.any(pc.and_(pc.starts_with(unsigned, "0"), pc.greater(pc.binary_length(unsigned), 1))).as_py())


def _undecorated(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pc.any(pc.match_substring_regex(column, r"^[-+]?[(−$€£¥₹]|[-$€£¥₹%]$")).as_py():
        for pattern, replacement in _DECORATIONS:
            column = pc.replace_substring_regex(column, pattern, replacement)
    return column


def _without_unit(column: pa.ChunkedArray, first: str) -> pa.ChunkedArray:
    """Takes off the unit or the currency of the first cell, if all the others share it."""
    if currency := _CURRENCY_FIRST.search(first):
        shared = pc.all(pc.starts_with(column, currency[0])).as_py()
        return pc.utf8_slice_codeunits(column, len(currency[0])) if shared else column
    unit = _UNIT.search(first)
    if not unit and (joined := _JOINED_UNIT.search(first)) and pc.count_distinct(column).as_py() > MANY_VALUES:
        unit = joined
    if unit and pc.all(pc.ends_with(column, unit[0])).as_py():
        return pc.utf8_slice_codeunits(column, 0, -len(unit[0]))
    return column


def _as_integers(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    for integer in (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            return pc.ascii_ltrim(column, "+").cast(integer)
    return None


def _to_numbers(reading: _Reading) -> pd.Series:
    cells = reading.cells
    if cells.type == pa.string():
        (mark,) = reading.marks
        cells = pc.replace_substring(pc.replace_substring_regex(cells, f"[{_GROUP_MARKS[mark]}]", ""), ",", ".")
        whole = _as_integers(cells) if cells.null_count < len(cells) else None
        cells = cells.cast(pa.float64()) if whole is None else whole
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    return cells.to_pandas(types_mapper=nullable.get if cells.null_count else None)


def _refuse_stray_text(name: str, column: pa.ChunkedArray) -> None:
    """A sensor column with a few "ERR" cells must not silently become text."""
    distinct = pc.unique(column).drop_null()
    stray = distinct.filter(pc.invert(pc.match_substring_regex(distinct, _ANY_NUMBER)))
    if len(stray) == 0:
        raise ValueError(f"column {name!r} holds numbers, but not all with the same decimal mark")
    words = stray.filter(pc.invert(pc.match_substring_regex(stray, _QUALIFIED)))
    many_plain = len(distinct) - len(stray) > MANY_VALUES
    is_labels = are_labels(len(distinct), pc.count(column).as_py())
    many_qualified = len(distinct) - len(words) > MANY_VALUES and not is_labels
    if len(words) <= _FEW_WORDS and (many_plain or many_qualified):
        raise ValueError(
            f"column {name!r} holds numbers, but also {', '.join(map(repr, stray[:_FEW_WORDS].to_pylist()))}; "
            "put plain numbers in their place or, if they mean no value, name them with missing= (--missing)"
        )


def refuse_unread_numbers(texts: pd.Series) -> None:
    """Measurements that a DataFrame holds as text must not pass for identifiers. Codes repeat, or have no fraction."""
    head = texts.iloc[:_HEAD].tolist()
    is_numeric = all(is_number(text) or re.match(_QUALIFIED, text) for text in head)
    has_fraction = is_numeric and any(re.search(r"^\D*\d+[.,]\d+\D*$", text) for text in head)
    if has_fraction and texts.nunique() > max(MANY_VALUES, _MOSTLY_DISTINCT * len(texts)):
        raise ValueError(
            f"column {texts.name!r} holds numbers as text, such as {head[0]!r}; convert them, as sm.read does, "
            "or give the column a role with roles= (--role)"
        )
