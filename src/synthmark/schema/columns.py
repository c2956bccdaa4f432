"""What one column holds, and its way to float64 and back. Categories become codes, and times seconds."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from synthmark.io.dates import MANY_VALUES, format_dates, open_ends, parse_dates, parse_digit_dates, refuse_unread_times
from synthmark.io.dtypes import Cast, dtype_name, from_plain, minus, to_plain, whole_numbers, zone_name
from synthmark.io.durations import format_durations, parse_durations
from synthmark.io.limits import EXACT_INTEGERS, MAX_CATEGORIES
from synthmark.io.model_file import stored
from synthmark.io.numerals import refuse_unread_numbers
from synthmark.kernels.checks import Floats

Role = Literal["number", "time", "category", "identifier", "drop"]
STAND_IN_PREFIX = "synthetic-"

_SPARSEST_COUNT = 5  # the largest key over the number of keys
_TICKS = [86_400 * 10**9, 3600 * 10**9, 60 * 10**9, 10**9, 10**6, 10**3, 1]  # in nanoseconds
_ROWS_OF_A_SLOT = 3  # times of day that each have this many rows are labels, as the hours beside a date are


@dataclass
class Column:
    """Plain data, to be saved as JSON. It holds only what may be released: real values may lie outside."""

    name: Hashable
    role: Role
    dtype: str
    missing: float
    low: float = 0.0
    high: float = 0.0
    decimals: int | None = None
    categories: list[Any] = field(default_factory=list)
    levels: list[Any] | None = None  # of a pandas Categorical, seen or not
    ordered: bool = False
    origin: int = 0  # nanoseconds for a time; where stand-ins are numbers, the first one
    tick: int = 1  # a time's resolution, in nanoseconds
    zone: str | None = None
    format: str | None = None  # of a time that is held as text, or as a number such as 20241231
    cast: Cast | None = None  # from `dtype` to the column's own, where that is a rarer one
    base: int = 0  # a round number that is taken off integers too large for float64
    open_end: str | None = None  # such as 9999-12-31, which is encoded as missing
    rare_counts: list[list[int]] = field(default_factory=list)  # of withheld labels: [rows, labels with so many]
    text_offset: int = 0  # stand-ins that are text count from here
    free_text: bool = False  # a category that keeps only its stock answers
    counts_rows: bool = False  # an identifier that only counts 1, 2, 3, and so says nothing

    @property
    def varies(self) -> bool:
        """Whether a generator has anything to model."""
        return self.role not in ("identifier", "drop") and (self.low < self.high or 0 < self.missing < 1)

    @property
    def pooled_code(self) -> int | None:
        """The one code of all withheld labels, and of their stand-ins."""
        return len(self.categories) if self.rare_counts else None

    @property
    def is_duration(self) -> bool:
        return self.dtype.startswith(("timedelta", "duration"))

    def to_state(self) -> dict[str, Any]:
        return {
            **stored(self, "name role dtype cast missing"),
            **stored(self, "low high decimals base"),
            **stored(self, "origin tick zone format open_end"),
            **stored(self, "categories levels ordered rare_counts text_offset free_text counts_rows"),
        }

    def plain(self, values: pd.Series) -> pd.Series:
        """The values in a common dtype, and with a date that means "no end yet" as missing."""
        if self.cast or self.role in ("number", "time"):
            values, _ = to_plain(values)
        return values.mask(open_ends(values)) if self.open_end else values

    def encode(self, values: pd.Series) -> Floats:
        """NaN where missing. Labels that the column does not list get the pooled code, or else codes past its own."""
        values = self.plain(values)
        if self.role == "number":
            return minus(values, self.base) if self.base else pd.to_numeric(values).to_numpy(float, na_value=np.nan)
        if self.role == "time":
            counts = _nanoseconds(self._as_times(values))
            return np.where(values.isna(), np.nan, (counts - self.origin) / 1e9)
        codes, seen = pd.factorize(values)
        known = pd.Index(self.categories, dtype=object).get_indexer(pd.Index(seen, dtype=object))
        known[known < 0] = len(self.categories) + (0 if self.rare_counts else np.arange((known < 0).sum()))
        return np.append(known, np.nan)[codes]

    def snap(self, values: Floats) -> Floats:
        """Rounds to the column's resolution."""
        if self.role == "time":
            return np.round(values * (1e9 / self.tick)) * (self.tick / 1e9)
        return values if self.decimals is None else np.round(values, self.decimals) + 0.0  # no -0.0

    def snap_up(self, values: Floats) -> Floats:
        """The nearest value of the column's resolution that is not below."""
        snapped, unit = self.snap(values), self.tick / 1e9 if self.role == "time" else 10.0 ** -(self.decimals or 0)
        return np.where(snapped < values - 1e-6 * unit, self.snap(snapped + unit), snapped)

    def decode(self, values: Floats) -> pd.Series:
        """Encoded values in the column's own dtype."""
        plain = self._decode_plain(values)
        if self.open_end:
            plain = plain.where(
                plain.notna(), pd.Timestamp(self.open_end) if plain.dtype.kind == "M" else self.open_end
            )
        return from_plain(plain, self.cast)

    def _decode_plain(self, values: Floats) -> pd.Series:
        absent = np.isnan(values)
        if self.role == "category":
            return self._decode_categories(np.where(absent, -1, values).astype(np.intp))
        if self.role == "time":
            ticks = np.round(np.where(absent, 0, values) * (1e9 / self.tick))
            if np.abs(ticks * self.tick + self.origin).max(initial=0) >= 2.0**63:
                raise ValueError(
                    f"column {self.name!r} would pass the year 2262, where timestamps end; ask for fewer rows"
                )
            return self.decode_times(self.to_times(ticks.astype(np.int64) * self.tick + self.origin).mask(absent))
        if types.is_integer_dtype(self.dtype) or (self.dtype == "object" and self.decimals == 0):
            return whole_numbers(values, self.dtype, self.base)
        return pd.Series(values).astype(self.dtype)

    def to_times(self, nanoseconds: np.ndarray) -> pd.Series:
        times = pd.Series(nanoseconds.view("m8[ns]" if self.is_duration else "M8[ns]"))
        return times.dt.tz_localize("UTC").dt.tz_convert(self.zone) if self.zone else times

    def decode_times(self, times: pd.Series) -> pd.Series:
        if self.format is None:
            return times.astype(self.dtype)
        if self.is_duration:
            return format_durations(times, self.format)
        dates = times.dt.date if self.format == "date" else format_dates(times, self.format)  # "date": format 1
        return dates.astype(self.dtype)

    def placeholders(self, numbers: np.ndarray) -> pd.Series:
        """Fresh values for an identifier, one for each of `numbers`, which count from zero."""
        if types.is_numeric_dtype(self.dtype):
            return from_plain(whole_numbers(numbers + self.origin, self.dtype), self.cast)
        distinct, positions = np.unique(numbers, return_inverse=True)
        labels = np.array([f"{STAND_IN_PREFIX}{number + 1}" for number in distinct.tolist()], object)
        return from_plain(pd.Series(labels[positions], dtype=object).astype(self.dtype), self.cast)

    def spread_stand_ins(self, codes: Floats, spells: np.ndarray, rng: np.random.Generator) -> Floats:
        """Parts the pooled code into one for each stand-in, as often as the withheld labels came.

        Rows with one number in `spells` get the same stand-in.
        """
        pooled = np.flatnonzero(codes == len(self.categories))
        distinct, spell_of_row = np.unique(spells[pooled], return_inverse=True)
        sizes, how_many = np.array(self.rare_counts).T
        ends = np.cumsum(np.repeat(sizes, how_many))
        points = (rng.permutation(len(distinct)) + rng.random()) * ends[-1] / max(len(distinct), 1)
        codes = codes.copy()
        codes[pooled] += np.searchsorted(ends, points, "right")[spell_of_row]
        return codes

    def _stand_ins(self) -> list[Any]:
        count = sum(how_many for _, how_many in self.rare_counts)
        if count and self.categories and isinstance(self.categories[0], bool | np.bool_):
            return self.categories[:1] * count  # there is no third truth value
        if self.origin:
            return list(range(self.origin, self.origin + count))
        return [f"{STAND_IN_PREFIX}{self.text_offset + number + 1}" for number in range(count)]

    def _decode_categories(self, codes: np.ndarray) -> pd.Series:
        stand_ins = self._stand_ins()
        dtype = self.dtype
        if self.levels is not None:
            dtype = pd.CategoricalDtype(list(dict.fromkeys(self.levels + stand_ins)), self.ordered)
        distinct = pd.Series(self.categories + stand_ins, dtype=object).astype(dtype)
        return pd.Series(distinct.array.take(codes, allow_fill=bool((codes < 0).any())), dtype=distinct.dtype)

    def _as_times(self, values: pd.Series) -> pd.Series:
        if values.dtype.kind not in "mM":
            values = self._parse_times(values)
        if self.zone and values.dt.tz is None:
            return values.dt.tz_localize(self.zone, ambiguous=np.zeros(len(values), bool), nonexistent="shift_forward")
        return values

    def _parse_times(self, values: pd.Series) -> pd.Series:
        parsed = None
        if types.infer_dtype(values) == "string" and self.is_duration:
            parsed = parse_durations(values)
        elif types.infer_dtype(values) == "string":
            dayfirst = self.format.find("%d") < self.format.find("%m") if self.format else None
            middle = pd.Timestamp(self.origin + round(self.high * 1e9 / 2))
            parsed = parse_dates(values, dayfirst, first_year=middle.year - 50)
        elif values.dtype.kind in "iuf" and values.count() and not (parsed := parse_digit_dates(values)):
            raise ValueError(f"column {self.name!r} holds numbers that spell no date")
        if parsed:
            return parsed[0]
        return pd.to_timedelta(values) if self.is_duration else pd.to_datetime(values, utc=self.zone is not None)


def _nanoseconds(times: pd.Series) -> np.ndarray:
    unit = "m8[ns]" if times.dtype.kind == "m" else "M8[ns]"
    return times.to_numpy(unit, na_value=np.array("NaT", unit)[()]).view(np.int64)


def describe(values: pd.Series, role: Role | None = None) -> Column:
    """Reads a column's role, range and resolution from its values. `role` overrides the guess.

    Whether a column is an identifier, and which labels it keeps, depend on the rest of the table; see `prepare`.
    """
    if role == "drop":
        return Column(values.name, role, "object", 0.0)
    cast, open_end = None, None
    if role != "category" or not types.is_object_dtype(values):  # labels may be any objects
        values, cast = to_plain(values)
    if role in (None, "time"):
        values, open_end = _without_open_ends(values)
    present = values.dropna()
    dtype = values.dtype
    missing = 1 - len(present) / len(values)
    column = Column(values.name, role or "category", dtype_name(dtype), missing, cast=cast, open_end=open_end)
    content = types.infer_dtype(present) if types.is_string_dtype(dtype) else ""
    numeric = dtype.kind in "iuf" or content in ("integer", "floating", "mixed-integer-float", "decimal")
    numeric |= role == "number" and content == "string" and bool(pd.to_numeric(present, errors="coerce").notna().all())
    if dtype.kind == "c":
        raise ValueError(f"column {values.name!r} holds complex numbers; split it into two columns")
    if role in ("number", "time") and not numeric and content != "string" and dtype.kind not in "mM":
        raise ValueError(f"column {values.name!r} holds neither numbers nor times")

    times = _find_times(column, present, content, role) if role in (None, "time") and len(present) else None
    if times is None and role is None and content == "string":
        refuse_unread_numbers(present)
    if times is not None:
        _describe_times(column, times)
    elif role == "identifier":
        _describe_identifier(column, present, numeric)
    elif numeric and role != "category" and (role or not _holds_long_codes(present)):
        _describe_numbers(column, present)
    elif role in ("number", "time"):
        raise ValueError(f"column {values.name!r} holds text, such as {present.iloc[0]!r}, not a {role}")
    return column


def first_stand_in(largest: float) -> int:
    """A power of ten past every real key, which tells little about them."""
    above = 10 ** len(str(max(int(largest), 1)))
    return above if above <= 10**18 else 1


def _describe_identifier(column: Column, present: pd.Series, numeric: bool) -> None:
    if numeric and len(present):
        distinct = pd.to_numeric(pd.Series(present.unique()))
        # A part of the rows, such as a training half, leaves holes in the count.
        starts_low = 0 <= distinct.min() <= 2 * _SPARSEST_COUNT
        column.counts_rows = bool(starts_low and distinct.max() <= _SPARSEST_COUNT * len(distinct))
        column.origin = int(distinct.min() > 0) if column.counts_rows else first_stand_in(distinct.max())
    elif present.dtype.kind in "bmM":
        column.dtype, column.cast = "object", None


def _without_open_ends(values: pd.Series) -> tuple[pd.Series, str | None]:
    is_open = open_ends(values)
    if not is_open.any():
        return values, None
    if values.hasnans:
        raise ValueError(
            f"column {values.name!r} has both missing dates and {values[is_open].iloc[0]}; "
            "make them one or the other, as missing= (--missing) does"
        )
    return values.mask(is_open), str(values[is_open].iloc[0])


def _find_times(column: Column, present: pd.Series, content: str, role: Role | None) -> pd.Series | None:
    """The values as timestamps or durations, if they are. Notes the format of those that are text.

    Numbers such as 20241231 count only with the role "time".
    """
    if present.dtype.kind in "mM":
        return present
    if content == "datetime":
        return pd.to_datetime(present)
    if content != "string" and role != "time":
        return None
    if dates := parse_dates(present) if content == "string" else parse_digit_dates(present):
        times, column.format = dates
        return times
    if content != "string":
        return None
    durations = parse_durations(present)
    if durations is None:
        refuse_unread_times(present)
        return None
    if role is None and present.value_counts().min() >= _ROWS_OF_A_SLOT:
        return None
    times, column.format = durations
    column.cast = column.cast or {"kind": "named", "dtype": column.dtype}
    column.dtype = str(times.dtype)
    return times


def _describe_times(column: Column, times: pd.Series) -> None:
    try:
        counts = _nanoseconds(times.dt.as_unit("ns"))
    except pd.errors.OutOfBoundsDatetime:
        raise ValueError(f"column {column.name!r} has dates outside the years 1678 to 2261") from None
    column.role, column.origin = "time", int(counts.min())
    if int(counts.max()) - column.origin >= 2**63:
        raise ValueError(f"column {column.name!r} spans more than 292 years")
    column.high = (int(counts.max()) - column.origin) / 1e9
    column.tick = next(tick for tick in _TICKS if not ((counts - column.origin) % tick).any())
    column.zone = zone_name(times.dt.tz) if times.dtype.kind == "M" and times.dt.tz else None


def _long_integer_range(present: pd.Series) -> tuple[int, int] | None:
    """The ends of whole numbers that float64 could change."""
    if present.empty or types.infer_dtype(present) != "integer":
        return None
    low, high = int(present.min()), int(present.max())
    return (low, high) if max(-low, high) > EXACT_INTEGERS else None


def _holds_long_codes(present: pd.Series) -> bool:
    """Whether long integers are labels: they are few, or they repeat and no one base keeps all their digits."""
    if (ends := _long_integer_range(present)) is None:
        return False
    distinct = present.nunique()
    if distinct <= MANY_VALUES:
        return True
    if ends[1] - ends[0] <= EXACT_INTEGERS or distinct > min(len(present) / 2, MAX_CATEGORIES):
        return False
    return any(int(float(value)) != value for value in present.drop_duplicates().tolist())


def _describe_numbers(column: Column, present: pd.Series) -> None:
    column.role = "number"
    if (ends := _long_integer_range(present)) and ends[1] - ends[0] <= EXACT_INTEGERS:
        # The middle, rounded more coarsely than the values spread, gives none of them away.
        digits = len(str(ends[1] - ends[0]))
        column.base = round(sum(ends) // 2, -min(max(digits, 6), 15))
    x = column.encode(present)
    if not np.isfinite(x).all():
        raise ValueError(f"column {column.name!r} holds an infinite value; replace it, or mark it as missing")
    if len(x):
        column.low, column.high = float(x.min()), float(x.max())
        is_single = "32" in column.dtype and "int" not in column.dtype.lower()
        column.decimals = _decimals(x, np.float32 if is_single else np.float64)


def _decimals(x: Floats, precision: type) -> int | None:
    largest = np.abs(x).max()
    for decimals in range(16):
        if decimals and largest * 10.0**decimals > 2.0**50:
            break
        if all((np.round(part, decimals).astype(precision) == part).all() for part in (x[:100], x)):
            return decimals
    return None
