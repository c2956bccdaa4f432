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


class _Table(NamedTuple):
    """A checked table, sorted by time."""

    keys: pd.DataFrame
    times: pd.Index
    numbers: Floats
    rows: dict[tuple[Any, ...], np.ndarray]  # of each key


class _Grid(NamedTuple):
    """Regular times that run on through the forecast, and where given rows lie among them."""

    times: pd.Index
    positions: np.ndarray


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
    if future is not None and not isinstance(future, pd.DataFrame):
        raise ValueError(f"future must be a DataFrame with the column {time!r} and the regressors")
    regressors = [] if future is None else [name for name in future.columns if name not in (*keys, time, value)]
    past = _checked(data, "data", keys, time, [value, *regressors])
    future_keys = [] if future is None else [name for name in keys if name in future.columns]
    ahead = _checked(future, "future", future_keys, time, regressors) if regressors else None
    step = _infer_step(past) if freq is None else _step(freq, past.times)
    try:
        shared: _Grid | None = _on_grid(past.times, step, h)
    except ValueError:  # the series are out of step with each other, or one is wrong
        shared = None

    def forecast_one(label: tuple[Any, ...]) -> tuple[pd.Index, Floats]:
        rows = past.rows[label]
        grid = _Grid(shared.times, shared.positions[rows]) if shared else _on_grid(past.times[rows], step, h)
        times = grid.times[grid.positions[-1] + 1 :][:h]
        values, X = _spread_out(past.numbers[rows], grid, step, regressors)
        X_ahead = None
        if ahead is not None:
            X_ahead = _look_up(ahead, tuple(label[keys.index(name)] for name in future_keys), times)
            _require_regressors(X_ahead, times, regressors, "future")
        model = auto_arima(values, X=X, **options)
        return times, np.column_stack([model.forecast(h, X_ahead), *model.forecast_interval(h, level, X_ahead)])

    results = dict(zip(past.rows, attempts(forecast_one, list(past.rows)), strict=True))
    fitted = {label: result for label, result in results.items() if not isinstance(result, SeriesError)}
    failures = [
        _describe(keys, label) + str(result).partition(": ")[2]  # in place of the series' number
        for label, result in results.items()
        if label not in fitted
    ]
    if not fitted:
        raise ValueError(failures[0])
    if failures:
        message = f"{len(failures)} of {len(results)} series failed and are left out; {'; '.join(failures[:_NAMED])}"
        warnings.warn(message, SeriesWarning, stacklevel=2)

    first_rows = [past.rows[label][0] for label in fitted]
    table = past.keys.iloc[np.repeat(first_rows, h)].reset_index(drop=True)
    times = [result[0] for result in fitted.values()]
    table[time] = times[0].append(times[1:])
    table[["forecast", "low", "high"]] = np.concatenate([result[1] for result in fitted.values()])
    return table


def _describe(keys: list[Hashable], label: Sequence[Any]) -> str:
    return "".join(f"{name}={part}: " for name, part in zip(keys, label, strict=True))


def _checked(frame: pd.DataFrame, name: str, keys: list[Hashable], time: Hashable, numbers: list[Hashable]) -> _Table:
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
    table = table.sort_values(time, kind="stable")
    rows: dict[tuple[Any, ...], np.ndarray] = {(): np.arange(len(table))}
    if len(keys) == 1:
        rows = {(label,): own for label, own in table.groupby(keys[0], observed=True).indices.items()}
    elif keys:
        rows = table.groupby(keys, observed=True).indices
    return _Table(table[keys], pd.Index(table[time]), table[numbers].to_numpy(), rows)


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


def _step(freq: Any, times: pd.Index) -> Any:
    if types.is_integer_dtype(times):
        return checks.whole(freq, "freq", 1)
    try:
        step = to_offset(freq, is_period=isinstance(times.dtype, pd.PeriodDtype))
    except (TypeError, ValueError):
        step = None
    if step is None or step.n < 1:
        raise ValueError(f'freq must be a step forward in time, such as "h" or "MS"; got {freq!r}')
    return step


def _infer_step(table: _Table) -> Any:
    """The longest step that every series keeps to, gaps aside."""
    series = list(table.rows.values())
    times = table.times[np.concatenate(series)]
    if isinstance(times, pd.PeriodIndex):
        return times.freq
    is_within = np.ones(len(times) - 1, bool)
    is_within[np.cumsum([len(rows) for rows in series[:-1]], dtype=int) - 1] = False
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
    skips_weekends = dates.day_of_week.max() < 5 and (dates.max() - dates.min()).days >= 7
    return to_offset("B") if days == 1 and skips_weekends else pd.offsets.Day(days)


def _on_grid(times: pd.Index, step: Any, h: int) -> _Grid:
    first, last = times[0], times[-1]
    second = first + step  # on the grid, even if `first` is not
    steps = (last - first).n / step.n if isinstance(first, pd.Period) else (last - first) / (second + step - second)
    _require_enough_rows(len(times), steps, first, last, step)
    regular = _regular_times(first, last, step, h)
    positions = regular.get_indexer(times)
    if positions.min() < 0:
        raise ValueError(f"{times[positions.argmin()]} is not a whole number of steps of {step}; check freq=")
    return _Grid(regular, positions)


def _require_enough_rows(rows: int, steps: float, first: Any, last: Any, step: Any) -> None:
    if steps > max(_MOST_STEPS_PER_ROW * rows, _FEW_STEPS):
        raise ValueError(f"{rows:,} row(s) from {first} to {last} are nearly all gaps in steps of {step}; check freq=")


def _regular_times(first: Any, last: Any, step: Any, h: int) -> pd.Index:
    """Every time from `first` to h steps past `last`."""
    if isinstance(first, pd.Period):
        return pd.period_range(first, last + h * step, freq=first.freq)[:: step.n // first.freq.n]
    if not isinstance(first, pd.Timestamp):
        return pd.Index(np.arange(first, last + h * step + 1, step))
    if first.tz is None or (isinstance(step, pd.offsets.Tick) and not isinstance(step, pd.offsets.Day)):
        return pd.date_range(first, last + h * step, freq=step, unit=first.unit)
    clock = _regular_times(first.tz_localize(None), last.tz_localize(None), step, h)
    return clock.tz_localize(first.tz, ambiguous=np.ones(len(clock), bool), nonexistent="shift_forward")


def _spread_out(numbers: Floats, grid: _Grid, step: Any, names: list[Hashable]) -> tuple[Floats, pd.DataFrame | None]:
    """One series' values and regressors at every step from its first value on, with NaN where there is no row."""
    is_known = ~np.isnan(numbers[:, 0])
    skipped = int(is_known.argmax())
    positions = grid.positions[skipped:] - grid.positions[skipped]
    first, last = grid.times[grid.positions[skipped]], grid.times[grid.positions[-1]]
    _require_enough_rows(len(positions), positions[-1], first, last, step)
    table = np.full((positions[-1] + 1, numbers.shape[1]), np.nan)
    table[positions] = numbers[skipped:]
    if not names:
        return table[:, 0], None
    _require_regressors(numbers[is_known, 1:], grid.times[grid.positions[is_known]], names, "data")
    return table[:, 0], pd.DataFrame(table[:, 1:], columns=names)


def _look_up(table: _Table, label: tuple[Any, ...], times: pd.Index) -> Floats:
    """A key's numbers at these times, or NaN where it has no row."""
    rows = table.rows.get(label, np.zeros(0, int))
    found = table.times[rows].get_indexer(times)
    numbers = np.full((len(times), table.numbers.shape[1]), np.nan)
    numbers[found >= 0] = table.numbers[rows[found[found >= 0]]]
    return numbers


def _require_regressors(values: Floats, times: pd.Index, names: list[Hashable], source: str) -> None:
    for row, column in np.argwhere(np.isnan(values))[:1]:
        raise ValueError(f"{source} has no {names[column]!r} for {times[row]}")
