"""The operators and functions that a rule may use. Each works on whole columns, and gives NaN for NaN.

Only `missing`, `min` and `max` look past a missing value.
"""

from collections.abc import Callable, Container
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY

MINUTES_OF_A_DAY = 1440
SPAN_UNITS = {"seconds": 1.0, "minutes": 60.0, "hours": 3600.0, "days": DAY, "weeks": 7 * DAY, "years": 365.25 * DAY}
CALENDAR_PARTS = ("year", "quarter", "month", "week", "day", "day_of_year", "weekday", "hour", "minute", "second")
_LAST_SECOND = 9.2e9  # either side of 1970, where timestamps end
_FLOAT_ERROR = 1e-9  # what arithmetic may leave a whole number short by


def _dates(wall: Floats) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.floor(wall + 1e-6).astype("M8[s]"))


def calendar_part(part: str, wall: Floats) -> Floats:
    """Of seconds since 1970 on the local clock. Monday is weekday 0, and weeks are ISO's."""
    dates = _dates(wall)
    if part == "week":
        return dates.isocalendar().week.to_numpy(float, na_value=np.nan)
    return np.asarray(getattr(dates, "day_of_week" if part == "weekday" else part), float)


def to_wall(seconds: Floats, zone: str | None) -> Floats:
    """Seconds since 1970, as a clock in the zone shows them."""
    if zone is None:
        return seconds
    universal = _dates(np.where(np.abs(seconds) < _LAST_SECOND, seconds, 0))
    return (
        seconds + (universal.tz_localize("UTC").tz_convert(zone).tz_localize(None) - universal).total_seconds().values
    )


def from_hhmm(x: Floats) -> Floats:
    """The minutes since midnight of a time such as 1745."""
    return x // 100 * 60 + np.minimum(x % 100, 59)


def to_hhmm(minutes: Floats) -> Floats:
    return minutes // 60 * 100 + minutes % 60


def from_yyyymm(x: Floats) -> Floats:
    """The months since 1970 of a month such as 202803."""
    return (x // 100 - 1970) * 12 + np.clip(x % 100, 1, 12) - 1


def to_yyyymm(months: Floats) -> Floats:
    return (months // 12 + 1970) * 100 + months % 12 + 1


def from_yyyymmdd(x: Floats) -> Floats:
    """The days since 1970 of a date such as 20280315. A day past its month's end counts as the last."""
    months = np.nan_to_num(from_yyyymm(x // 100)).astype(np.int64).view("M8[M]")
    first, following = (month.astype("M8[D]").astype(np.int64) for month in (months, months + 1))
    return np.clip(x % 100, 1, following - first) + first - 1.0


def to_yyyymmdd(days: Floats) -> Floats:
    dates = _dates(days * DAY)
    return np.asarray(dates.year * 10_000.0 + dates.month * 100.0 + dates.day)


def _whole_years(start: Floats, end: Floats) -> Floats:
    """As an age is counted: by anniversaries."""
    return (to_yyyymmdd(end / DAY) - to_yyyymmdd(start / DAY)) // 10_000


def _days_in_month(month: Floats, year: Floats | float = 2000.0) -> Floats:
    """Without a year, February has 29."""
    return to_yyyymmdd(from_yyyymmdd(year * 10_000 + month * 100 + 31)) % 100


def _compared(compare: Callable[[Floats, Floats], np.ndarray], a: Floats, b: Floats) -> Floats:
    return np.where(np.isnan(a) | np.isnan(b), np.nan, compare(a, b))


def _is_among(x: Floats, *choices: Floats) -> Floats:
    return np.where(np.isnan(x), np.nan, np.any([x == choice for choice in choices], axis=0))


def _scaled(factor: float, x: Floats) -> Floats:
    return x * factor


COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": lambda a, b: np.floor(a / b + _FLOAT_ERROR),
    "%": np.mod,
    "**": np.power,
    **{symbol: partial(_compared, compare) for symbol, compare in COMPARISONS.items()},
    "in": _is_among,
    "and": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "or": lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b),
    "not": lambda a: 1 - a,
}

# These take timestamps, which they read on the local clock.
CALENDAR_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{part: partial(calendar_part, part) for part in CALENDAR_PARTS},
    "date": lambda wall: wall // DAY * DAY,
    "whole_years": _whole_years,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **CALENDAR_FUNCTIONS,
    **{unit: partial(_scaled, 1 / seconds) for unit, seconds in SPAN_UNITS.items()},
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "floor": lambda x: np.floor(x + _FLOAT_ERROR),
    "ceil": lambda x: np.ceil(x - _FLOAT_ERROR),
    "round": lambda x, decimals=0.0: np.round(x * 10**decimals) / 10**decimals,
    "min": lambda *x: reduce(np.fmin, x),
    "max": lambda *x: reduce(np.fmax, x),
    "mean": lambda *x: sum(x) / len(x),
    "missing": lambda x: np.isnan(x).astype(float),
    "days_in_month": _days_in_month,
    "hhmm": lambda x: from_hhmm(x) % MINUTES_OF_A_DAY,
    "yyyymmdd": lambda x: from_yyyymmdd(x) * DAY,
}
_SEVERAL = range(2, 1000)
ARGUMENT_COUNTS: dict[str, Container[int]] = {  # the others take one
    **dict.fromkeys(("min", "max", "mean"), _SEVERAL),
    **dict.fromkeys(("round", "days_in_month"), (1, 2)),
    "whole_years": (2,),
}

INVERSES: dict[str, Callable[[Floats], Floats]] = {
    **{unit: partial(_scaled, seconds) for unit, seconds in SPAN_UNITS.items()},
    "sqrt": np.square,
    "exp": np.log,
    "log": np.exp,
    "log10": lambda x: 10.0**x,
    "round": lambda x: x,
    "hhmm": lambda minutes: to_hhmm(np.round(minutes) % MINUTES_OF_A_DAY),
    "yyyymmdd": lambda seconds: to_yyyymmdd(np.round(seconds / DAY)),
}
