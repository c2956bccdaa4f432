"""Dated ARIMA forecasts for every series of a long table."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.frequencies import to_offset

from synthmark.kernels import SeriesError, SeriesWarning, auto_arima, checks
from synthmark.kernels.batch import attempts
from synthmark.kernels.checks import Floats

_MOST_STEPS_PER_ROW = 100  # past this a series is nearly all gaps, which is the sign of a wrong step or a wrong date
_NAMED = 5  # failures in one warning
_FEW_STEPS = 1000  # so few are never refused
# Steps of whole months. Their lengths vary, so no difference between two times reveals them.
_CALENDAR_STEPS = ("MS", "ME", "BMS", "BME")


class _Series(NamedTuple):
    """One key's rows, on a regular grid of times that runs on through the forecast."""

    times: pd.Index  # of the steps ahead
    values: Floats
    regressors: Floats
    regressors_ahead: Floats


def forecast(
    data: pd.DataFrame,
    h: int,
    *,
    time: Hashable,
    value: Hashable,
    key: Hashable | list[Hashable] | None = None,
    future: pd.DataFrame | None = None,
    freq: str | int | pd.DateOffset | None = None,
    level: float = 95,
    **options: Any,
) -> pd.DataFrame:
    """Fits `auto_arima` to each series of a long table, on all cores, and forecasts it.

    Parameters
    ----------
    data : DataFrame
        A row for each key and time, in any order. A missing row or value is a gap.
    h : int
        The steps to forecast, after each series' last time.
    time : column name
        Dates, periods, ISO 8601 text or whole numbers.
    value : column name
    key : column name or list of them, optional
        Tells the series apart. Without it there is one.
    future : DataFrame, optional
        The regressors at the times to forecast. Its columns other than `key`, `time` and `value` are the regressors,
        and `data` must have them too. Without the key's columns, it holds for every series.
    freq : str, int or DateOffset, optional
        The step, such as "h" or "MS". By default, the longest that all the times keep to.
    level : float
        Of the interval, in percent or as a share.
    **options
        For `auto_arima`, such as `season_length`.

    Returns
    -------
    DataFrame
        The key, the time, and `forecast`, `low` and `high`, with h rows for each series. A series that cannot be
        fitted is left out, and named in a `SeriesWarning`.

    Raises
    ------
    ValueError
        If a column is missing or of the wrong type, a series has a time twice, or no series can be fitted.

    Examples
    --------
    >>> months = pd.date_range("2024-01-01", periods=24, freq="MS")
    >>> sales = pd.DataFrame({"shop": "north", "month": months, "units": 100 + 5 * np.arange(24)})
    >>> sm.forecast(sales, 2, key="shop", time="month", value="units")
        shop      month  forecast    low   high
    0  north 2026-01-01     220.0  220.0  220.0
    1  north 2026-02-01     225.0  225.0  225.0
    """
    h = checks.whole(h, "h", 1)
    keys = [] if key is None else key if isinstance(key, list) else [key]
    if clash := {"forecast", "low", "high"} & {*keys, time}:
        raise ValueError(f"the result has a column {clash.pop()!r} of its own; rename yours")
    regressors = [] if future is None else [name for name in future.columns if name not in (*keys, time, value)]
    past = _checked(data, "data", keys, time, [value, *regressors])
    groups = _split(past, keys)
    step = _infer_step([pd.Index(rows[time]) for rows in groups.values()]) if freq is None else _step(freq, past[time])
    future_keys = [] if future is None else [name for name in keys if name in future.columns]
    ahead = {} if future is None else _split(_checked(future, "future", future_keys, time, regressors), future_keys)

    def forecast_one(label: tuple[Any, ...]) -> tuple[pd.Index, Floats]:
        known = ahead.get(tuple(label[keys.index(name)] for name in future_keys))
        try:
            series = _on_grid(groups[label].set_index(time), known, time, value, regressors, step, h)
            model = auto_arima(series.values, X=pd.DataFrame(series.regressors, columns=regressors), **options)
            bounds = model.forecast_interval(h, level, series.regressors_ahead)
        except ValueError as error:
            raise ValueError(f"{_describe(keys, label)}{error}") from None
        return series.times, np.column_stack([model.forecast(h, series.regressors_ahead), *bounds])

    results = dict(zip(groups, attempts(forecast_one, list(groups)), strict=True))
    fitted = {label: result for label, result in results.items() if not isinstance(result, SeriesError)}
    failures = [str(result).partition(": ")[2] for label, result in results.items() if label not in fitted]
    if not fitted:
        raise ValueError(failures[0])
    if failures:
        message = f"{len(failures)} of {len(groups)} series failed and are left out; {'; '.join(failures[:_NAMED])}"
        warnings.warn(message, SeriesWarning, stacklevel=2)

    first_rows = [groups[label].index[0] for label in fitted]
    table = past.loc[np.repeat(first_rows, h), keys].reset_index(drop=True)
    times = [result[0] for result in fitted.values()]
    table[time] = times[0].append(times[1:])
    table[["forecast", "low", "high"]] = np.concatenate([result[1] for result in fitted.values()])
    return table


def _describe(keys: list[Hashable], label: Sequence[Any]) -> str:
    return "".join(f"{name}={part}: " for name, part in zip(keys, label, strict=True))


def _checked(
    frame: pd.DataFrame, name: str, keys: list[Hashable], time: Hashable, numbers: list[Hashable]
) -> pd.DataFrame:
    """The columns that are used, with real times and float values, sorted by time."""
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        raise ValueError(f"{name} must be a DataFrame with at least one row")
    used = [*keys, time, *numbers]
    for column in used:
        if list(frame.columns).count(column) != 1 or used.count(column) > 1:
            raise ValueError(f"{name} must have one column {column!r}, in one role; it has {list(frame.columns)}")
    table = frame[used].reset_index(drop=True)
    for column in [*keys, time]:
        if table[column].isna().any():
            raise ValueError(f"{name}'s column {column!r} is empty in {table[column].isna().sum():,} row(s)")
    for column in numbers:
        if not types.is_numeric_dtype(table[column]) or types.is_complex_dtype(table[column]):
            raise ValueError(f"{name}'s column {column!r} must hold numbers; its type is {table[column].dtype}")
        table[column] = table[column].to_numpy(float, na_value=np.nan)
    table[time] = _times(table[time], name)
    repeated = table[table.duplicated([*keys, time])]
    if len(repeated):
        row = repeated.iloc[0]
        hint = "" if keys or name == "future" else "; if it holds several series, name their column in key="
        raise ValueError(f"{name} has two rows for {_describe(keys, row[keys].tolist())}{time}={row[time]}{hint}")
    return table.sort_values(time, kind="stable")


def _times(column: pd.Series, name: str) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype) or types.is_datetime64_any_dtype(column):
        return column
    if types.is_numeric_dtype(column):
        return pd.Series(checks.integers(column.to_numpy(), f"{name}'s column {column.name!r}", (1,)))
    try:
        return pd.to_datetime(column, format="ISO8601")
    except (TypeError, ValueError):
        raise ValueError(
            f"{name}'s column {column.name!r} must hold dates, periods, ISO 8601 text or whole numbers; "
            "convert it with pandas.to_datetime, or read the file with synthmark.read"
        ) from None


def _split(table: pd.DataFrame, keys: list[Hashable]) -> dict[tuple[Any, ...], pd.DataFrame]:
    return dict(iter(table.groupby(keys, observed=True))) if keys else {(): table}


def _step(freq: Any, times: pd.Series) -> Any:
    if types.is_integer_dtype(times):
        return checks.whole(freq, "freq", 1)
    try:
        step = to_offset(freq, is_period=isinstance(times.dtype, pd.PeriodDtype))
    except (TypeError, ValueError):
        step = None
    if step is None or step.n < 1:
        raise ValueError(f'freq must be a step forward in time, such as "h" or "MS"; got {freq!r}')
    return step


def _infer_step(series: list[pd.Index]) -> Any:
    """The longest step that every series keeps to, gaps aside."""
    times = series[0].append(series[1:])
    if isinstance(times, pd.PeriodIndex):
        return times.freq
    is_within = np.ones(len(times) - 1, bool)
    is_within[np.cumsum([len(index) for index in series[:-1]], dtype=int) - 1] = False
    if not is_within.any():
        raise ValueError("no series has two times, so the step is unknown; give freq=")

    def common_step(positions: Any) -> int:
        return int(np.gcd.reduce(np.diff(positions)[is_within]))

    if not isinstance(times, pd.DatetimeIndex):
        return common_step(times)
    clock = times.tz_localize(None)  # a day is a day on the wall clock, also when that changes
    time_of_day = clock - clock.normalize()
    if common_step(time_of_day.asi8):
        return to_offset(pd.Timedelta(common_step(times.asi8), times.unit))
    dates, months = clock.normalize().unique(), common_step(12 * clock.year + clock.month)
    for name in _CALENDAR_STEPS:
        if all(map(to_offset(name).is_on_offset, dates)):
            return months * to_offset(name)
    if common_step(clock.day) == 0:
        return pd.DateOffset(months=months)
    days = common_step(clock.to_numpy().astype("M8[D]").astype(np.int64))
    skips_weekends = dates.weekday.max() < 5 and (dates.max() - dates.min()).days >= 7
    return to_offset("B") if days == 1 and skips_weekends else pd.DateOffset(days=days)


def _grid(first: Any, last: Any, step: Any, h: int, rows: int) -> pd.Index:
    """Every time from `first` to h steps past `last`."""
    second = first + step  # on the grid, even if `first` is not
    steps = (last - first).n / step.n if isinstance(first, pd.Period) else (last - first) / (second + step - second)
    if steps > max(_MOST_STEPS_PER_ROW * rows, _FEW_STEPS):
        raise ValueError(f"{rows:,} row(s) from {first} to {last} are nearly all gaps in steps of {step}; check freq=")
    if isinstance(first, pd.Period):
        return pd.period_range(first, last + h * step, freq=first.freq)[:: step.n // first.freq.n]
    if not isinstance(first, pd.Timestamp):
        return pd.Index(np.arange(first, last + h * step + 1, step))
    if first.tz is None or (isinstance(step, pd.offsets.Tick) and not isinstance(step, pd.offsets.Day)):
        return pd.date_range(first, last + h * step, freq=step, unit=first.unit)
    clock = _grid(first.tz_localize(None), last.tz_localize(None), step, h, rows)
    return clock.tz_localize(first.tz, ambiguous=np.ones(len(clock), bool), nonexistent="shift_forward")


def _on_grid(
    rows: pd.DataFrame,
    future: pd.DataFrame | None,
    time: Hashable,
    value: Hashable,
    regressors: list[Hashable],
    step: Any,
    h: int,
) -> _Series:
    grid = _grid(rows.index[0], rows.index[-1], step, h, len(rows))
    positions = grid.get_indexer(rows.index)
    if positions.min() < 0:
        raise ValueError(f"{rows.index[positions.argmin()]} is not a whole number of steps of {step}; check freq=")
    table = np.full((positions[-1] + 1, 1 + len(regressors)), np.nan)
    table[positions] = rows[[value, *regressors]].to_numpy()
    table = table[np.argmax(~np.isnan(table[:, 0])) :]  # a series begins with its first value
    times, ahead = grid[-h:], np.empty((h, 0))
    if regressors:
        known = pd.DataFrame(columns=regressors) if future is None else future.set_index(time)[regressors]
        ahead = known.reindex(times).to_numpy(float)
        _require_regressors(ahead, times, regressors, "future")
        is_needed = ~np.isnan(table[:, 0])
        _require_regressors(table[is_needed, 1:], grid[-h - len(table) : -h][is_needed], regressors, "data")
    return _Series(times, table[:, 0], table[:, 1:], ahead)


def _require_regressors(values: Floats, times: pd.Index, names: list[Hashable], source: str) -> None:
    for row, column in np.argwhere(np.isnan(values))[:1]:
        raise ValueError(f"{source} has no {names[column]!r} for {times[row]}")
