"""Dates written as text."""

import re
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd

from synthmark.io.durations import first_odd_duration

MANY_VALUES = 20  # a column with no more than this may well hold labels, whatever they look like
_ROWS_PER_LABEL = 5  # more values are labels too if each repeats so often, up to the next limit
_MAX_LABELS = 366  # the days of a year

_MONTH = r"(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?)"
_YEAR = r"(?:1[5-9]|20)\d\d"
_QUARTER = re.compile(rf"^(?P<year>{_YEAR})[- /]?Q(?P<q>[1-4])$|^Q(?P<q2>[1-4])[- /]?(?P<year2>{_YEAR})$")
_LOOKS_LIKE_A_DATE = re.compile(
    r"(?:[A-Za-z]{3,9},? |\d\d?:\d\d(?::\d\d)? )?"  # a weekday, or the time first
    r"(?:\d{4}-\d\d$|\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b|\d{4}-\d\d-\d\d[T_]|\d{8}[T_ ]\d\d"
    r"|\d{1,2}\.?[- /][A-Za-z]{3,9}[- /]\d\d|[A-Za-z]{3,9} +\d{1,2},? (?:\d{4}|\d\d:)"
    rf"|{_YEAR}[- /]{_MONTH}\b|{_MONTH}[- /]{_YEAR}$|\d\d{_MONTH}{_YEAR}\b"
    rf"|{_YEAR}M\d\d$|[01]\d/{_YEAR}$|{_QUARTER.pattern})"
)
# What gives a time away: a clock, a month's name, a week's number, a year with its sign, or a foreign month.
_SIGN_OF_A_TIME = re.compile(
    rf"(?<![\w:.])\d\d?[:h][0-5]\d(:[0-5]\d)?(?![\w:])|{_YEAR}[T:_]\d\d:\d\d|\dT\d\d:\d\d|\d\W?{_MONTH}|{_MONTH}\W+\d"
    rf"|^{_YEAR}-?W\d\d|\d年|^\d\d?\.? [^\W\d]{{3,10}}\.? {_YEAR}"
)
# Words that leave it a time, and not a text that mentions one: the names of months, weekdays and zones, and endings.
_WORD_OF_A_TIME = re.compile(
    rf"{_MONTH}|(?i:(mon|tue|wed|thu|fri|sat|sun)[a-z]*|[ap]m|st|nd|rd|th|at)|[A-Z]{{0,4}}T|UTC|[ZWh年月日]"
)
# Hours ahead of UTC. IST, CST and BST each name several zones, so they are refused.
_ZONES = {
    "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9,
    "AEST": 10, "AEDT": 11, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip
_ZONE = re.compile(
    rf"(?P<clock>:\d\d(?:\.\d+)?(?: [AP]M)?) ?(?:(?P<name>{'|'.join(_ZONES)})|(?P<offset>[-+]\d\d(?::?\d\d)?))$"
)
_OPEN_END = r"^9999\D|^\w+\W\w+\W+9999\b"  # 9999-12-31 stands for "no end yet"
_FAR_YEAR = r"\b(0\d|1[0-6]|2[2-9]|[3-9]\d)\d\d\b"
_YEARS = (1678, 2261)  # that timestamps in nanoseconds cover
_YEARS_AHEAD = 10  # how far into the future a two-digit year may reach
_UNAMBIGUOUS = [
    *(f"%Y{s}%m{s}%d" for s in "-/."),
    *(f"%d{s}{month}{s}{year}" for s in " -/" for month in ("%b", "%B") for year in ("%Y", "%y")),
    *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
    "%d%b%Y",
    "%d. %b %Y",
    "%d. %B %Y",
    "%Y%m%d",
    *(f"%Y{s}{month}{s}%d" for s in " -/" for month in ("%b", "%B")),
    *(f"%Y{s}{month}" for s in " -/" for month in ("%b", "%B")),
    *(f"{month}{s}%Y" for s in " -/" for month in ("%b", "%B")),
    "%Y-%m",
    "%YM%m",
    "%m/%Y",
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
_TIMES = ["", *(gap + clock + zone for gap in (" ", "T", ", ", "_", ":") for clock in _CLOCKS for zone in ("", "%z"))]
_MOSTLY = 0.9  # of a column's values; where so many are dates, the others are faults and not labels
_PROBED = 50  # values that are looked at before a whole column is parsed
_FEWEST_DIGIT_DATES = 10  # fewer numbers could all be valid dates by chance
_FIRST_MONTH, _LAST_MONTH = 190001, 210012  # between which a number may be a date
_MAX_LENGTH = 60  # of a time as text
_MAX_FORMATS = 8  # in one column


def are_labels(distinct: int, rows: int) -> bool:
    """Whether values are few enough, and repeat enough, to be modelled as categories whatever they look like."""
    return distinct < rows and distinct <= max(MANY_VALUES, min(rows / _ROWS_PER_LABEL, _MAX_LABELS))


def looks_like_a_date(text: str) -> bool:
    return _LOOKS_LIKE_A_DATE.match(text) is not None


def parse_dates(
    texts: pd.Series, dayfirst: bool | None = None, first_year: int | None = None
) -> tuple[pd.Series, str] | None:
    """The column as timestamps, and the format of its first value. None if it does not hold dates.

    Two-digit years fall in the hundred years from `first_year`, which by default is inferred.
    """
    probe = _probe(texts)
    if not probe or sum(map(looks_like_a_date, probe)) < _MOSTLY * len(probe):
        return None
    codes, distinct = pd.factorize(texts)
    standard = _standardized(pd.Series(distinct, dtype=object), probe)
    readings = [_UNAMBIGUOUS + (_MONTH_FIRST if dayfirst is False else _DAY_FIRST)]
    if dayfirst is None and not re.match(r"\d{4}", standard[0]):
        readings.append(_UNAMBIGUOUS + _MONTH_FIRST)
    attempts = [_parse(standard, patterns) for patterns in readings]
    stamps, time_format = max(attempts, key=lambda attempt: attempt[0].count())
    if not time_format:
        return None
    if stamps.hasnans:
        unread = standard[stamps.isna()].iloc[0]
        if re.search(_FAR_YEAR, unread) and _format_of(unread, readings[0]):
            raise ValueError(
                f"column {texts.name!r} has dates outside the years 1678 to 2261, such as {unread!r}; "
                "if that means no value, name it with missing= (--missing)"
            )
        if stamps.count() < min(_MOSTLY * len(stamps), len(stamps) - 1):
            return None
        raise ValueError(f"column {texts.name!r} holds dates, but {unread!r} is not one like the others")
    if any(not other.hasnans and not other.equals(stamps) for other, _ in attempts):
        raise ValueError(
            f"the dates in column {texts.name!r}, such as {distinct[0]!r}, could be day-first or month-first; "
            "say which when reading them, with dayfirst=True or False (--day-first or --month-first)"
        )
    if "%y" in time_format:
        stamps = _in_century(stamps, first_year or _first_year(stamps))
    if _QUARTER.match(distinct[0]):
        time_format = re.sub(r"\d{4}", "%Y", re.sub(r"Q\d", "Q%q", distinct[0]))
    return pd.Series(stamps.array.take(codes, allow_fill=True), texts.index, name=texts.name), time_format


def format_dates(stamps: pd.Series, time_format: str) -> pd.Series:
    """As text, in a format that `parse_dates` gave."""
    return (stamps.dt.to_period("Q") if "%q" in time_format else stamps).dt.strftime(time_format)


def refuse_unread_times(texts: pd.Series) -> None:
    """Times in a format that we cannot read must not pass for labels or identifiers."""
    probe = _probe(texts)
    if probe and all(map(_is_a_time, probe)) and not are_labels(texts.nunique(), texts.count()):
        if (odd := first_odd_duration(texts)) is not None:
            raise ValueError(f"column {texts.name!r} holds times, but {odd!r} is not one like the others")
        raise ValueError(
            f"column {texts.name!r} holds times in an unknown format, such as {probe[0]!r}; write "
            "them as 2024-12-31 23:59+01:00, and durations as 0:45:12"
        )


def _is_a_time(text: str) -> bool:
    if len(text) > _MAX_LENGTH or not _SIGN_OF_A_TIME.search(text):
        return False
    words = re.findall(r"[^\W\d_]+", re.sub(r"[A-Z][a-z]+/[A-Za-z_/]+", "", text))  # less a zone such as Europe/Oslo
    unknown = [word for word in words if not _WORD_OF_A_TIME.fullmatch(word)]
    # Before a year, a month and a weekday may be in another language.
    return not unknown or (len(unknown) <= 2 and re.search(rf"\d\.? {unknown[-1]}\.? {_YEAR}", text) is not None)


def open_ends(values: pd.Series) -> np.ndarray:
    """Where timestamps, or dates as text, are in the year 9999."""
    if values.dtype.kind == "M" and values.dt.unit != "ns":
        return (values.dt.year == 9999).to_numpy(bool, na_value=False)
    if pd.api.types.infer_dtype(values) == "string" and all(map(looks_like_a_date, _probe(values))):
        return values.str.contains(_OPEN_END, na=False).to_numpy(bool)
    return np.zeros(len(values), bool)


def _probe(texts: pd.Series) -> list[str]:
    """Some values from all over the column."""
    spaced = texts.iloc[:: max(len(texts) // _PROBED, 1)]
    known = spaced.dropna()
    if 2 * len(known) < len(spaced):
        return _probe(texts.dropna())
    return known.tolist()


def _standardized(texts: pd.Series, probe: list[str]) -> pd.Series:
    """Rewrites what strptime cannot read: quarters, the names of zones, and offsets in whole hours."""

    def first_day(quarter: re.Match[str]) -> str:
        month = 3 * int(quarter["q"] or quarter["q2"]) - 2
        return f"{quarter['year'] or quarter['year2']}-{month:02}-01"

    def with_offset(zone: re.Match[str]) -> str:
        offset = zone["offset"] or f"{_ZONES[zone['name']]:+03}"
        return zone["clock"] + offset + ":00" * (len(offset) == 3)

    for pattern, rewrite in ((_QUARTER, first_day), (_ZONE, with_offset)):
        if any(map(pattern.search, probe)):
            texts = texts.str.replace(pattern, rewrite, regex=True)
    return texts


def _parse(texts: pd.Series, patterns: list[str]) -> tuple[pd.Series, str]:
    """Reads each format in turn: spreadsheets drop the seconds, or the time at midnight."""
    parts: list[pd.Series] = []
    formats, left = [], texts
    for _ in range(_MAX_FORMATS):
        if left.empty:
            break
        first = left.iloc[0]
        time_format = _format_of(first, patterns)
        if time_format is None:
            left = left.iloc[1:]
            continue
        zoned = time_format.endswith("%z")
        formats.append(time_format)
        if re.search(_OPEN_END, first):  # past the end of nanosecond timestamps
            end = datetime.strptime(_to_microseconds(first), time_format).replace(tzinfo=None)
            part = pd.Series(end, left.index[:1], "M8[us]")
            part = part.dt.tz_localize("UTC") if zoned else part
        else:
            part = pd.to_datetime(left, format=time_format, errors="coerce", utc=zoned).dropna()
            part = part[part.dt.year.between(*_YEARS) | (part.dt.year == 9999)]  # pandas 3 reads further
        left = left.drop(left.index[:1].union(part.index))
        if not part.empty and (not parts or part.dt.tz == parts[0].dt.tz):
            parts.append(part)
    if not parts:
        return pd.Series(pd.NaT, texts.index), formats[0] if formats else ""
    if any(part.dt.unit == "us" for part in parts):
        parts = [part.dt.as_unit("us") for part in parts]
    return pd.concat(parts).reindex(texts.index), formats[0]


def _first_year(stamps: pd.Series) -> int:
    """Where the hundred years begin that hold a column's two-digit years."""
    now = datetime.now().year
    years = np.unique(now - (now - stamps.dt.year) % 100)
    if len(years) <= _YEARS_AHEAD:
        return now + _YEARS_AHEAD - 99
    # Many years form a run, which begins after the widest gap: 20 to 99 and 00 to 05 are 1920 to 2005.
    gaps = np.diff(years, prepend=years[-1] - 100)
    first = int(years[gaps.argmax()])
    middle = first + (100 - gaps.max()) / 2
    return first if middle <= now + _YEARS_AHEAD else first - 100


def _in_century(stamps: pd.Series, first_year: int) -> pd.Series:
    centuries = (stamps.dt.year - first_year) // 100
    for count in set(centuries) - {0}:
        stamps = stamps.mask(centuries == count, stamps - pd.DateOffset(years=100 * count))
    return stamps


def _format_of(text: str, patterns: list[str]) -> str | None:
    text = _to_microseconds(text)
    openings = [""] if text[:3].isdecimal() else _OPENINGS
    for opening, pattern in product(openings, patterns):
        start = opening + pattern
        if _misfit(text, start).startswith(("fits", "unconverted")):
            times = [""] if "%H" in start else _TIMES
            if time_format := next((start + time for time in times if _misfit(text, start + time) == "fits"), None):
                return time_format
    return None


def _to_microseconds(text: str) -> str:
    """strptime reads no finer."""
    return re.sub(r"(\.\d{6})\d+", r"\1", text)


def _misfit(text: str, time_format: str) -> str:
    """strptime's complaint, or "fits". It says "unconverted data remains" where the format fits only the start."""
    try:
        datetime.strptime(text, time_format)
    except (ValueError, re.error) as error:
        return str(error)
    return "fits"


def digits_as_dates(numbers: pd.Series) -> pd.Series:
    """Whole numbers such as 20241231 or 202412312359, if each is a date and they reach past one month.

    Else as they are.
    """
    if numbers.dtype.kind != "i" or numbers.count() < _FEWEST_DIGIT_DATES:
        return numbers
    dates = parse_digit_dates(numbers)
    if dates is None or dates[1] == "%Y%m":  # too many codes have six digits
        return numbers
    is_one_month = dates[1] == "%Y%m%d" and numbers.min() // 100 == numbers.max() // 100
    return numbers if is_one_month else dates[0]


def parse_digit_dates(numbers: pd.Series) -> tuple[pd.Series, str] | None:
    """Numbers from 202412 to 20241231235959 as timestamps, and their format. None unless each spells a date."""
    if numbers.dtype.kind not in "iuf" or not numbers.count() or not _FIRST_MONTH <= numbers.min() < 10**14:
        return None
    # The ends rule out most columns, before the whole of one is hashed.
    digits = len(str(int(numbers.min())))
    first, last = (end // 10 ** (digits - 6) for end in (numbers.min(), numbers.max()))
    if digits % 2 or not _FIRST_MONTH <= first <= last <= _LAST_MONTH:
        return None
    codes, distinct = pd.factorize(numbers)
    if (distinct % 1 != 0).any():
        return None
    time_format = "%Y%m%d%H%M%S"[: digits - 2]
    stamps = pd.to_datetime(distinct.astype(np.int64).astype(str), format=time_format, errors="coerce")
    if stamps.hasnans:
        return None
    return pd.Series(stamps.array.take(codes, allow_fill=True), numbers.index, name=numbers.name), time_format
