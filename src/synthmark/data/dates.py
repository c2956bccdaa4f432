"""Dates written as text."""

import re
from datetime import datetime

import pandas as pd

_LOOKS_LIKE_A_DATE = re.compile(
    r"(?:[A-Za-z]{3,9},? |\d\d?:\d\d(?::\d\d)? )?"  # a weekday, or the time first
    r"(?:\d{4}-\d\d$|\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b|\d{4}-\d\d-\d\d[T_]|\d{8}[T_ ]\d\d"
    r"|\d{1,2}\.?[- /][A-Za-z]{3,9}[- /]\d\d|[A-Za-z]{3,9} +\d{1,2},? (?:\d{4}|\d\d:))"
)
# A year and a clock, with at most three words: too much like a time to be taken for an identifier without a word.
MOMENT = r"^(\P{L}*\pL{1,12}){0,3}?\P{L}*(19|20)\d\d\P{L}*\pL?\P{L}*\d:\d\d[\d:.,]*( ?[AaPp][Mm])?$"
_UNAMBIGUOUS = [
    *(f"%Y{s}%m{s}%d" for s in "-/."),
    *(f"%d{s}{month}{s}{year}" for s in " -/" for month in ("%b", "%B") for year in ("%Y", "%y")),
    *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
    "%d. %b %Y",
    "%d. %B %Y",
    "%Y%m%d",
    "%Y-%m",
    "%b %d %H:%M:%S %Y",
]
_DAY_FIRST = [f"%d{s}%m{s}{year}" for s in "/.-" for year in ("%Y", "%y")]
_MONTH_FIRST = [f"%m{s}%d{s}{year}" for s in "/.-" for year in ("%Y", "%y")]
_CLOCKS = [
    "%H:%M:%S",
    "%H:%M",
    "%H:%M:%S.%f",
    "%I:%M:%S %p",
    "%I:%M %p",
    "%H.%M.%S",
    "%H-%M-%S",
    "%H:%M:%S,%f",
    "%H",
    "%H%M",
    "%H%M%S",
]
_OPENINGS = ["", "%a, ", "%a ", "%A, ", "%A ", "%H:%M ", "%H:%M:%S "]
_TIMES = ["", *(gap + clock + zone for gap in (" ", "T", ", ", "_") for clock in _CLOCKS for zone in ("", "%z", " %Z"))]
_MOSTLY = 0.9


def looks_like_a_date(text: str) -> bool:
    return _LOOKS_LIKE_A_DATE.match(text) is not None


def parse_dates(texts: pd.Series, dayfirst: bool | None = None) -> tuple[pd.Series, str] | None:
    """The column as timestamps, and the format of its first value. None if it does not hold dates."""
    present = texts.dropna()
    probe = present.iloc[:: max(len(present) // 50, 1)]
    if present.empty or sum(map(looks_like_a_date, probe)) < _MOSTLY * len(probe):
        return None
    codes, distinct = pd.factorize(texts)
    readings = [_UNAMBIGUOUS + (_MONTH_FIRST if dayfirst is False else _DAY_FIRST)]
    if dayfirst is None and not re.match(r"\d{4}", distinct[0]):
        readings.append(_UNAMBIGUOUS + _MONTH_FIRST)
    attempts = [_parse(pd.Series(distinct), patterns) for patterns in readings]
    stamps, spelling = max(attempts, key=lambda attempt: attempt[0].count())
    if stamps.count() < min(_MOSTLY * len(stamps), len(stamps) - 1) or not spelling:
        return None
    if stamps.hasnans:
        raise ValueError(
            f"column {texts.name!r} holds dates, but {distinct[stamps.isna().argmax()]!r} is not one like the others"
        )
    if any(not other.hasnans and not other.equals(stamps) for other, _ in attempts):
        raise ValueError(
            f"the dates in column {texts.name!r}, such as {distinct[0]!r}, could be day-first or month-first; "
            "say which when reading them, with dayfirst=True or False (--day-first or --month-first)"
        )
    return pd.Series(stamps.array.take(codes, allow_fill=True), texts.index, name=texts.name), spelling


def _parse(texts: pd.Series, patterns: list[str]) -> tuple[pd.Series, str]:
    """Reads each spelling in turn: spreadsheets drop the seconds, or the time at midnight."""
    parts: list[pd.Series] = []
    spellings, left = [], texts
    for _ in range(8):
        if left.empty:
            break
        spelling = _spelling_of(left.iloc[0], patterns)
        if spelling is None:
            left = left.iloc[1:]
            continue
        zoned = spelling.endswith(("%z", "%Z"))
        part = pd.to_datetime(left, format=spelling, errors="coerce", utc=zoned).dropna()
        left = left.drop(part.index)
        if not part.empty and (not parts or part.dt.tz == parts[0].dt.tz):
            parts.append(part)
            spellings.append(spelling)
    if not parts:
        return pd.Series(pd.NaT, texts.index), ""
    return pd.concat(parts).reindex(texts.index), spellings[0]


def _spelling_of(text: str, patterns: list[str]) -> str | None:
    text = re.sub(r"(\.\d{6})\d+", r"\1", text)
    for start in (
        opening + pattern for opening in _OPENINGS[: 1 if text[:3].isdecimal() else None] for pattern in patterns
    ):
        if _misfit(text, start).startswith(("fits", "unconverted")):
            times = [""] if "%H" in start else _TIMES
            if spelling := next((start + time for time in times if _misfit(text, start + time) == "fits"), None):
                return spelling
    return None


def _misfit(text: str, spelling: str) -> str:
    """strptime's complaint, or "fits". It says "unconverted data remains" where the spelling fits only the start."""
    try:
        datetime.strptime(text, spelling)
    except (ValueError, re.error) as error:
        return str(error)
    return "fits"


def digits_as_dates(numbers: pd.Series) -> pd.Series:
    """Whole numbers such as 20241231 or 202412312359, if each is a date and they reach past one month.

    Else as they are.
    """
    if numbers.dtype.kind != "i" or numbers.count() < 10:
        return numbers
    digits = len(str(numbers.min()))
    first, last = (end // 10 ** max(digits - 6, 0) for end in (numbers.min(), numbers.max()))
    if digits not in (8, 10, 12, 14) or not 190001 <= first <= last <= 210012 or (first == last and digits == 8):
        return numbers
    codes, distinct = pd.factorize(numbers)
    stamps = pd.to_datetime(distinct.astype(str), format="%Y%m%d%H%M%S"[: digits - 2], errors="coerce")
    return numbers if stamps.hasnans else pd.Series(stamps.array.take(codes, allow_fill=True))
