"""Durations and times of day, written as text. A time of day is the duration since midnight."""

import re

import pandas as pd

_CLOCK = r"([01]?\d|2[0-3]):[0-5]\d"
# The formats of a time of day, and what fits each.
_TIMES_OF_DAY = {
    "%H:%M": _CLOCK,
    "%H:%M:%S": rf"{_CLOCK}(:[0-5]\d)?",
    "%H:%M:%S.%f": rf"{_CLOCK}(:[0-5]\d(\.\d+)?)?",
    "%H.%M.%S": r"([01]\d|2[0-3])\.[0-5]\d\.[0-5]\d",
    "%I:%M %p": r"(0?[1-9]|1[0-2]):[0-5]\d ?[AaPp][Mm]",
    "%I:%M:%S %p": r"(0?[1-9]|1[0-2]):[0-5]\d(:[0-5]\d)? ?[AaPp][Mm]",
}
# As pandas, Python, PostgreSQL and spreadsheets write a duration, as ISO 8601 does, and "1h 30m".
_DURATION = (
    r"(-?\d+ days?,? \+?|-?)\d+:[0-5]\d:[0-5]\d(\.\d+)?|-?\d+ days?"
    r"|P(?=.*[DHMS])(\d+D)?(T(\d+H)?(\d+M)?(\d+S)?)?|\d+ ?h( ?\d+ ?m(in)?)?( ?\d+ ?s)?|\d+ ?m(in)?( ?\d+ ?s)?"
)
_ANY = re.compile("|".join([*_TIMES_OF_DAY.values(), _DURATION]))
_HEAD = 50  # the first cells nearly always show that a column holds no durations
_SURELY_A_DURATION = r":|^PT|^P\d+DT|[a-z] ?\d"  # "7 days" and "12h" alone may be labels, and "5m" metres


def looks_like_a_duration(text: str) -> bool:
    return _ANY.fullmatch(text) is not None and re.search(_SURELY_A_DURATION, text) is not None


def is_time_of_day(time_format: str | None) -> bool:
    return time_format in _TIMES_OF_DAY


def parse_durations(texts: pd.Series) -> tuple[pd.Series, str] | None:
    """The column as durations, and their format: "" unless they are times of day. None if it holds neither."""
    head = texts.iloc[:_HEAD].dropna()
    if len(head) < _HEAD and all(map(_ANY.fullmatch, head)):  # only then is the whole column searched for values
        head = texts.dropna().iloc[:_HEAD]
    if head.empty or not all(map(_ANY.fullmatch, head)):
        return None
    codes, uniques = pd.factorize(texts)
    distinct = pd.Series(uniques, dtype=object)
    time_format = next((name for name, fits in _TIMES_OF_DAY.items() if distinct.str.fullmatch(fits).all()), "")
    if time_format:
        durations = _since_midnight(distinct.str.replace(".", ":") if time_format == "%H.%M.%S" else distinct)
    elif distinct.str.fullmatch(_DURATION).all() and any(map(looks_like_a_duration, distinct)):
        durations = pd.to_timedelta(distinct)
    else:
        return None
    return pd.Series(durations.array.take(codes, allow_fill=True), texts.index, name=texts.name), time_format


def first_odd_duration(texts: pd.Series) -> str | None:
    """Where the column begins with a duration or a time of day, the first value that is neither."""
    distinct = texts.dropna().unique()
    return next((text for text in distinct if not _ANY.fullmatch(text)), None) if _ANY.fullmatch(distinct[0]) else None


def format_durations(durations: pd.Series, time_format: str) -> pd.Series:
    """As text, in a format that `parse_durations` gave."""
    if not time_format:
        return durations.map(str, na_action="ignore")
    return (pd.Timestamp(0) + durations).dt.strftime(time_format)


def _since_midnight(texts: pd.Series) -> pd.Series:
    parts = texts.str.upper().str.extract(r"(?P<hours>\d+):(?P<minutes>\d+):?(?P<seconds>[\d.]+)? ?(?P<half>[AP])?")
    hours = parts["hours"].astype(int)
    hours = hours.where(parts["half"].isna(), hours % 12 + 12 * (parts["half"] == "P"))
    seconds = 3600 * hours + 60 * parts["minutes"].astype(int) + parts["seconds"].astype(float).fillna(0)
    return pd.to_timedelta((seconds * 1e9).round())
