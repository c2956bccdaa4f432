"""The schema: everything about a data set but its rows. It turns frames into float matrices and back."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.data.clock import Clock, unwound
from synthmark.data.columns import Column, Role, describe
from synthmark.data.layout import Layout, Names, detect, entity_codes, find_column
from synthmark.data.limits import require_size
from synthmark.data.splits import MANY_ENTITIES, by_piece
from synthmark.kernels.checks import Floats

INDEX = "(index)"  # the column that stands for a DatetimeIndex


class Run(NamedTuple):
    """One synthetic series: the real run whose clock and kind it takes after, and its length."""

    template: int
    length: int


@dataclass
class Encoded:
    """Rows as float64, with a column for each of `schema.modelled`. Series are sorted by entity and time."""

    schema: "Schema"
    values: Floats
    lengths: np.ndarray  # of each run; a table is one run
    rows: np.ndarray  # where each row was in the frame
    stamps: Floats | None = None

    @property
    def runs(self) -> list[Floats]:
        return self.by_run(self.values)

    def by_run(self, array: np.ndarray) -> list[Any]:
        return by_piece(array, self.lengths)


@dataclass
class Schema:
    columns: list[Column]
    layout: Layout
    container: str  # "frame", "series", "vector" or "matrix": what the user gave, and gets back
    index_name: Hashable = None
    lengths: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    clock: Clock | None = None
    counter: Floats | None = None  # each run's entity key, where that only counts, as a battery's cycle number does
    cycles: dict[int, Floats] = field(default_factory=dict)  # by position: columns that count a timestamp's rows

    @cached_property
    def modelled(self) -> list[Column]:
        """The columns left to a generator: no clock, identifier or constant."""
        return [
            c for i, c in enumerate(self.columns) if c.varies and c.name != self.layout.time and i not in self.cycles
        ]

    @property
    def time_column(self) -> Column | None:
        return next((c for c in self.columns if self.layout.time is not None and c.name == self.layout.time), None)

    def column(self, name: Hashable, option: str) -> Column:
        found = find_column(pd.DataFrame(columns=[column.name for column in self.columns]), name, option)
        return next(column for column in self.columns if column.name == found)

    def encode(self, frame: pd.DataFrame) -> Encoded:
        codes, stamps = entity_codes(frame, self.layout.entity), None
        if self.time_column is None:
            rows = np.argsort(codes, kind="stable")
        else:
            stamps = (
                pd.Series(self.time_column.encode(frame[self.layout.time]))
                .groupby(codes)
                .ffill()
                .bfill()
                .ffill()
                .to_numpy()
            )
            newest_first = np.sum(np.diff(stamps) < 0) > np.sum(np.diff(stamps) > 0)
            rows = np.lexsort((np.arange(len(frame)) * (-1 if newest_first else 1), codes))
            moments = unwound(self.time_column, stamps[rows])
            stamps = stamps[np.lexsort((stamps, codes))]
            rows = rows[np.lexsort((moments, codes[rows]))]
        values = np.empty((len(frame), len(self.modelled)), order="F")
        for j, column in enumerate(self.modelled):
            try:
                values[:, j] = column.encode(frame[column.name])[rows]
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"column {column.name!r} should hold {column.role}s, as the real one does: {error}"
                ) from None
        return Encoded(self, values, np.bincount(codes), rows, stamps)

    def stamps(self, runs: Sequence[Run]) -> Floats:
        """The encoded time column of synthetic runs."""
        assert self.clock is not None and self.time_column is not None
        stamps = [self.clock.stamps(self.time_column, *run) for run in runs]
        return self.time_column.snap(np.concatenate(stamps))

    def decode(self, values: Floats, runs: Sequence[Run], rng: np.random.Generator) -> pd.DataFrame:
        """A frame with every column of the input: clocks, constants and placeholders are filled in."""
        n = len(values)
        modelled = {column.name: values[:, j] for j, column in enumerate(self.modelled)}
        entities = np.repeat(np.arange(len(runs)), [run.length for run in runs])
        decoded = {}
        for i, column in enumerate(self.columns):
            if column.name in modelled:
                series = column.decode(modelled[column.name])
            elif column.name == self.layout.time:
                series = column.decode(self.stamps(runs))
            elif self.clock is not None and i in self.cycles:
                series = column.decode(self.cycles[i][np.concatenate([self.clock.positions(*run) for run in runs])])
            elif column.role != "identifier":
                series = column.decode(np.full(n, np.nan if column.missing == 1 else column.low))
            elif column.name in self.layout.entity:
                series = column.placeholders(entities)
            else:
                series = column.placeholders(np.arange(n))
                series = series.mask(rng.random(n) < column.missing) if column.missing else series
            decoded[column.name] = series
        return pd.DataFrame(decoded, copy=False)

    def numbers(self, values: Floats) -> Floats:
        """The numeric columns of encoded rows, constant ones included, in the input's order."""
        modelled = {column.name: values[:, j] for j, column in enumerate(self.modelled)}
        features = [
            c
            for i, c in enumerate(self.columns)
            if c.role == "number" and c.name != self.layout.time and i not in self.cycles
        ]
        out = np.empty((len(values), len(features)))
        for j, column in enumerate(features):
            out[:, j] = modelled.get(column.name, np.nan if column.missing == 1 else column.low)
        return out

    def as_given(self, frame: pd.DataFrame) -> Any:
        """A decoded frame in the container that the user gave."""
        if INDEX in frame.columns:
            frame = frame.set_index(INDEX).rename_axis(self.index_name)
            frame.columns = pd.Index(list(frame.columns))
        if self.container == "frame":
            return frame
        if self.container == "matrix":
            return frame.to_numpy()
        return frame.iloc[:, 0] if self.container == "series" else frame.iloc[:, 0].to_numpy()

    def to_state(self) -> dict[str, Any]:
        return asdict(self) | {"cycles": list(self.cycles.items())}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Schema":
        parts: dict[str, Any] = {
            "columns": [Column(**column) for column in state["columns"]],
            "layout": Layout(**state["layout"]),
            "clock": state["clock"] and Clock(**state["clock"]),
            "cycles": dict(state["cycles"]),
        }
        return cls(**(state | parts))


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """A frame with a plain index. A DatetimeIndex becomes a column."""
    if not isinstance(data, pd.DataFrame | pd.Series):
        data = np.asarray(data)
        if data.ndim not in (1, 2):
            raise ValueError(f"{name} must be a DataFrame, or an array of rows and columns; its shape is {data.shape}")
    require_size(len(data), data.shape[1] if data.ndim == 2 else 1, name)
    frame = pd.DataFrame(data)
    if frame.empty:
        raise ValueError(f"{name} is empty: it has {frame.shape[0]} rows and {frame.shape[1]} columns")
    if not frame.columns.is_unique:
        raise ValueError(f"{name} has more than one column named {frame.columns[frame.columns.duplicated()][0]!r}")
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name not in frame.columns:
        return frame.rename_axis(INDEX).reset_index()
    return frame.reset_index(drop=True)


def prepare(
    data: Any,
    kind: str = "auto",
    time: Hashable = None,
    entity: Names = None,
    roles: Mapping[Hashable, Role] | None = None,
) -> Encoded:
    """Works out the schema of real data, and encodes it."""
    frame = as_frame(data)
    index_name = data.index.name if INDEX in frame.columns else None
    time = INDEX if time is not None and time == index_name else time
    given = {find_column(frame, name, "roles"): role for name, role in (roles or {}).items()}
    if unknown := set(given.values()) - set(Role.__args__):  # type: ignore[attr-defined]
        raise ValueError(f"roles must be number, time, category or identifier; got {unknown.pop()!r}")
    if time is not None:
        given.setdefault(find_column(frame, time, "time"), "time")
    columns = [describe(frame[name], given.get(name)) for name in frame.columns]
    if isinstance(data, pd.DataFrame | pd.Series):
        container = "frame" if data.ndim == 2 else "series"
    else:
        container = "matrix" if np.ndim(data) == 2 else "vector"
    layout = detect(frame, columns, kind, time, entity)
    codes = entity_codes(frame, layout.entity)
    if (
        codes.max() + 1 >= MANY_ENTITIES
    ):  # a label that each entity has to itself, such as a patient's name, is a key too
        labels = [
            c.name for c in columns if len(c.categories) == codes.max() + 1 and c.name not in [*given, *layout.entity]
        ]
        layout.entity[:0] = [name for name in labels if frame[name].groupby(codes).nunique().max() == 1]
    # Entity keys are identifiers. An outer key that never changes, such as one cell's name, stays as it is.
    keys = [c.name for c in columns if c.name in layout.entity and (c.varies or c.name == layout.entity[-1])]
    columns = [describe(frame[c.name], "identifier") if c.name in keys else c for c in columns]

    schema = Schema(columns, layout, container, index_name)
    encoded = schema.encode(frame)
    schema.lengths = encoded.lengths
    if layout.entity and frame[layout.entity[-1]].dtype.kind in "iu":
        counts = frame[layout.entity[-1]].to_numpy(float, na_value=np.nan)[encoded.rows[np.cumsum(encoded.lengths) - 1]]
        schema.counter = counts if 0 <= counts.min() < counts.max() <= 5 * len(counts) else None
    if schema.time_column is not None and encoded.stamps is not None:
        if schema.time_column.zone:  # a later clock change moves local midnight by less than a day
            schema.time_column.tick = min(schema.time_column.tick, 60 * 10**9)
        schema.clock = Clock.fit(schema.time_column, encoded.by_run(encoded.stamps))
        if cycles := _find_cycles(encoded, schema.clock.rows_per_stamp):
            return replace(schema, cycles=cycles).encode(frame)
    return encoded


def _find_cycles(data: Encoded, period: int) -> dict[int, Floats]:
    """Columns that run through the same values within each timestamp, as the hour does beside a date."""
    if period == 1 or data.stamps is None:
        return {}
    starts = np.flatnonzero(np.diff(data.stamps, prepend=np.nan, append=np.nan) != 0)
    full = starts[:-1][np.diff(starts) == period]
    cycles = {}
    for j, column in enumerate(data.schema.modelled if len(full) >= 2 else []):
        rounds = data.values[full[:, None] + np.arange(period), j]
        if len(np.unique(rounds[0])) == period and (rounds == rounds[0]).all(axis=1).mean() >= 0.9:
            cycles[data.schema.columns.index(column)] = rounds[0]
    return cycles
