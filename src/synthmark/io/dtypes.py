"""From pandas' rarer dtypes to plain numbers, times and labels, and back."""

from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

# The way back to a column's own dtype, as plain data. Its "kind" says which other keys it has.
Cast: TypeAlias = dict[str, Any]


def to_plain(values: pd.Series) -> tuple[pd.Series, Cast | None]:
    """The values in a dtype that its name describes in full, and what restores their own. None if they have one."""
    dtype = values.dtype
    if isinstance(dtype, pd.SparseDtype):
        return values.sparse.to_dense(), {"kind": "sparse", "fill": None if dtype.kind in "mM" else dtype.fill_value}
    if isinstance(dtype, pd.PeriodDtype):
        return values.dt.to_timestamp(), {"kind": "named", "dtype": str(dtype)}
    if isinstance(dtype, pd.DatetimeTZDtype) and type(dtype.tz).__module__.startswith("dateutil"):
        # pandas cannot compute with the zones of every dateutil, so the work is done in the same zone by name.
        zone = zone_name(dtype.tz)
        own = zone if zone[0] in "+-" else f"dateutil/{zone}"
        return values.dt.tz_convert(zone), {"kind": "named", "dtype": f"datetime64[{dtype.unit}, {own}]"}
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "iufb":
        converted = pa.array(values).to_pandas(date_as_object=False).set_axis(values.index).rename(values.name)
        plain, inner = to_plain(converted)
        schema = pa.schema([("", dtype.pyarrow_dtype)]).serialize().to_pybytes()
        return plain, {"kind": "arrow", "schema": schema.hex(), "inner": inner}
    if types.is_object_dtype(dtype):
        return _from_objects(values)
    return values, None


def _from_objects(values: pd.Series) -> tuple[pd.Series, Cast | None]:
    present = values.dropna()
    content = types.infer_dtype(present)
    if content == "date":
        return values.astype("M8[s]"), {"kind": "date"}
    if content == "timedelta":
        return pd.to_timedelta(values), {"kind": "timedelta"}
    if content == "time":
        since_midnight = values.map(lambda time: str(time.replace(tzinfo=None)), na_action="ignore")
        return pd.to_timedelta(since_midnight), {"kind": "time"}
    if content == "decimal" and all(value.is_finite() for value in present):
        places = max(0, *(-value.as_tuple().exponent for value in present))
        is_whole = all(value == int(value) for value in present)
        numbers = _objects(values, int) if is_whole else values.astype(float)
        return numbers, {"kind": "decimal", "places": places}
    return values, None


def from_plain(values: pd.Series, cast: Cast | None) -> pd.Series:
    """Undoes `to_plain`."""
    match cast:
        case {"kind": "sparse", "fill": fill}:
            return values.astype(pd.SparseDtype(values.dtype, fill))
        case {"kind": "named", "dtype": dtype}:
            return values.astype(dtype)
        case {"kind": "date"}:
            return values.dt.date.astype(object)
        case {"kind": "timedelta"}:
            return _objects(values, pd.Timedelta.to_pytimedelta)
        case {"kind": "time"}:
            return (pd.Timestamp(0) + values).dt.time.astype(object)
        case {"kind": "decimal", "places": places}:
            return _objects(values, lambda value: Decimal(f"{Decimal(str(value)):.{places}f}"))
        case {"kind": "arrow", "schema": schema, "inner": inner}:
            arrow_type = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(schema))).types[0]
            array = pa.array(from_plain(values, inner), from_pandas=True).cast(arrow_type)
            return pd.Series(pd.arrays.ArrowExtensionArray(array), values.index)
    return values


def _objects(values: pd.Series, convert: Any) -> pd.Series:
    """`Series.map` would turn whole numbers with gaps into floats."""
    converted = [None if absent else convert(value) for value, absent in zip(values, values.isna(), strict=True)]
    return pd.Series(converted, values.index, object, values.name)


def as_text(values: pd.Series | pd.Index) -> list[str]:
    """As pandas writes them, but whole days keep their clock, or "7 days" would read back as a number."""
    return [str(span) for span in values] if values.dtype.kind == "m" else values.astype(str).tolist()


def dtype_name(dtype: Any) -> str:
    """A name from which pandas makes the same dtype."""
    if isinstance(dtype, pd.DatetimeTZDtype):
        return f"datetime64[{dtype.unit}, {zone_name(dtype.tz)}]"
    return f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype)


def zone_name(zone: Any) -> str:
    """Such as "Europe/Oslo" or "+01:00". A zone that has no name, as the machine's local one, counts as UTC."""
    try:
        return pa.lib.tzinfo_to_string(zone)
    except (pa.ArrowException, AttributeError):
        return "UTC"


def minus(values: pd.Series, base: int) -> np.ndarray:
    """Numbers less a whole number, as float64. Python's integers make the subtraction exact."""
    return _objects(values, lambda value: int(value) - base).to_numpy(np.float64, na_value=np.nan)


def whole_numbers(values: np.ndarray, dtype: str, base: int = 0) -> pd.Series:
    """`base` plus the values, in `dtype`; or in int64 where a long series' clock or fresh keys outgrow it."""
    target = types.pandas_dtype(dtype)
    native = np.dtype(getattr(target, "numpy_dtype", target))
    absent = np.isnan(values)
    if native.kind not in "iu":
        if native.kind == "f":
            return pd.Series(values).astype(dtype)
        return _objects(pd.Series(values), lambda value: round(value) + base).astype(dtype)
    limits = np.iinfo(native)
    if values.dtype.kind == "f":
        values = np.where(absent, 0, np.round(values))
    if base:
        values = np.clip(values.astype(np.int64).astype(object) + base, limits.min, limits.max)
    elif limits.bits < 64 and len(values) and not limits.min <= values.min() <= values.max() <= limits.max:
        native, dtype = np.dtype(np.int64), "int64" if isinstance(target, np.dtype) else "Int64"
    elif limits.bits == 64 and values.dtype.kind == "f":
        values = np.clip(values, limits.min, np.nextafter(float(limits.max), 0))
    series = pd.Series(values.astype(native)).astype(dtype)
    return series.mask(absent) if absent.any() else series
