"""The schema: everything about a data set but its rows. It turns frames into float matrices and back."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from synthmark.io.files import FilePath
from synthmark.io.limits import require_size
from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats
from synthmark.schema import counters, summary
from synthmark.schema.clock import Clock, unwound
from synthmark.schema.columns import Column, Role
from synthmark.schema.declaration import Declaration, write_declaration
from synthmark.schema.keys.fresh_keys import (
    KEY_RANGE,
    align_groups,
    by_appearance,
    deal_keys,
    first_key,
    keys_by_column,
)
from synthmark.schema.keys.groups import Group
from synthmark.schema.keys.series_keys import SeriesKeys
from synthmark.schema.keys.subjects import MIN_SUBJECTS, SubjectKeys, Subjects
from synthmark.schema.layout import Layout, entity_codes, find_column
from synthmark.schema.rules import parsing
from synthmark.schema.rules.aggregates import Aggregate
from synthmark.schema.rules.recurrences import Recurrence, Sequences
from synthmark.schema.rules.relations import plain_numbers
from synthmark.schema.rules.rows import Rows
from synthmark.schema.splits import by_piece, piece_of_row

INDEX = "(index)"  # the column that stands for an index of dates


@dataclass(frozen=True)
class Run:
    """One synthetic series: the real run that it takes after, and its length, to which it unpacks."""

    template: int
    length: int
    seed: int = 0  # of its clock's uneven gaps
    start: float | None = None  # an encoded time, in place of the template's

    def __iter__(self) -> Iterator[int]:
        return iter((self.template, self.length))


@dataclass
class Dataset:
    """Rows as float64, with a column for each of `schema.modelled`. Series are sorted by entity and time."""

    schema: "Schema"
    values: Floats
    lengths: np.ndarray  # of each run; a table is one run
    rows: np.ndarray  # where each row was in the frame
    stamps: Floats | None
    sharing: Subjects
    keys: dict[Hashable, np.ndarray] = field(default_factory=dict)  # by a group's key: each row's group, or -1

    @property
    def subjects(self) -> np.ndarray:
        """A number for each row's subject."""
        return self.sharing.codes

    @property
    def runs(self) -> list[Floats]:
        return self.by_run(self.values)

    @property
    def rule_rows(self) -> Rows:
        return self.schema.rule_rows(self.values, self.stamps, self.lengths)

    def by_run(self, array: np.ndarray) -> list[Any]:
        return by_piece(array, self.lengths)


@dataclass(repr=False)
class Schema:
    """What is known about a data set: each column's role, the layout, the subjects, the rules and what may be released.

    `synthmark.inspect` makes one, and `synthmark.load` reads one from a file. Given as `schema=`, it settles the
    attributes below. Labels and ranges are always taken from the rows at hand.

    Attributes
    ----------
    kind : str
        "table" or "series".
    time : column name or None
    entity : list of column names
    subject : column name, list of them, or None
    roles : dict
        Each column's role.
    rules : list
        `str(rule)` is the text that would declare it.
    min_subjects : int
    groups : list
        The keys that repeat, each with the columns that are constant within it.
    recurrences : list
        What ties a row to the one before, such as a running balance.
    aggregates : list
        What ties a key to its rows, such as an order's total.
    unique : list of lists of column names
        The combinations of a key and other columns that no two rows share.
    """

    columns: list[Column]
    layout: Layout
    container: str  # "frame", "series", "vector" or "matrix": what the user gave, and gets back
    index_name: Hashable = None
    lengths: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    clock: Clock | None = None
    counter: Floats | None = None  # each run's entity key, where that only counts, as a battery's cycle number does
    cycles: dict[int, Floats] = field(default_factory=dict)  # by position: columns that count a timestamp's rows
    subject_keys: SubjectKeys = field(default_factory=SubjectKeys)
    min_subjects: int = 1
    first_readings: dict[int, Floats] = field(default_factory=dict)  # by position: where a counter starts in each run
    rules: list[Any] = field(default_factory=list)  # each a `Rule`, or only its text if `declared`
    declared: Declaration | None = None  # of a schema that was read from a file, and has met no rows
    groups: list[Group] = field(default_factory=list)  # coarsest first
    unique: list[list[Hashable]] = field(default_factory=list)
    key_range: int = KEY_RANGE  # a sample's stand-ins for keys start at a random point below this
    series_keys: SeriesKeys = field(default_factory=SeriesKeys)
    recurrences: list[Recurrence] = field(default_factory=list)
    aggregates: list[Aggregate] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.layout.kind if self.declared is None else self.declared.kind

    @property
    def time(self) -> Hashable:
        return self.layout.time

    @property
    def entity(self) -> list[Hashable]:
        return self.layout.entity

    @property
    def roles(self) -> dict[Hashable, Role]:
        return {column.name: column.role for column in self.columns}

    def save(self, path: FilePath) -> None:
        """Writes the schema as TOML, for a person to edit. It holds nothing that is withheld.

        Parameters
        ----------
        path : path
            A name that ends in .toml, by which `synthmark.load` knows it.

        Raises
        ------
        ValueError
            If the name has another ending.
        """
        write_declaration(self.declaration(), path, {c.name: summary.describe_column(c) for c in self.columns})

    @classmethod
    def from_declaration(cls, declared: Declaration) -> "Schema":
        """A schema that has met no rows."""

        def names(value: Any) -> list[Hashable]:
            return value if isinstance(value, list) else [value] if value else []

        return cls(
            [Column(name, role, "", 0.0) for name, role in declared.roles.items()],
            Layout("series" if declared.kind == "series" else "table", declared.time or None, names(declared.entity)),
            "frame",
            subject_keys=SubjectKeys([names(declared.subject)] if declared.subject else []),
            min_subjects=MIN_SUBJECTS if declared.min_subjects is None else declared.min_subjects,
            rules=list(declared.rules),
            declared=declared,
        )

    def declaration(self) -> Declaration:
        """What a person would have to say to get this schema."""
        if self.declared is not None:
            return self.declared
        return Declaration(
            self.kind,
            time=(False if self.time is None else self.time) if self.is_series else None,
            entity=(self.entity or False) if self.is_series else None,
            subject=self.subject,
            roles=dict(self.roles),
            rules=[str(rule) for rule in self.rules],
            min_subjects=self.min_subjects,
            free_text=[column.name for column in self.columns if column.free_text],
            lists_all_rules=True,
        )

    @property
    def withheld(self) -> str:
        """A sentence on what is kept out of the output, or nothing."""
        return summary.describe_withheld(self.columns, self.subject_keys, self.min_subjects)

    def __repr__(self) -> str:
        width = max((len(str(column.name)) for column in self.columns), default=0)
        reason = f" ({self.layout.reason})" if self.layout.reason else ""
        lines = [f"Read as {self.layout}{reason}.", "", "Columns:"]
        lines += [f"  {c.name!s:{width}}  {c.role:10}  {summary.describe_column(c)}".rstrip() for c in self.columns]
        if self.groups:
            lines += ["", "Rows that belong together:", *(f"  {group}" for group in self.groups)]
            lines += [f"  unique together: {summary.listed(names)}" for names in self.unique]
        if self.recurrences:
            lines += ["", "From row to row:", *(f"  {rule}" for rule in self.recurrences)]
        if self.aggregates:
            lines += [
                "",
                "Over a key's rows:",
                *(f"  {rule}, by {summary.listed(rule.key)}" for rule in self.aggregates),
            ]
        lines += ["", "Rules:" if self.rules else "No rules.", *(f"  {rule}" for rule in self.rules)]
        return "\n".join([*lines, "", self.withheld or "Nothing is withheld."])

    @property
    def is_series(self) -> bool:
        return self.layout.kind == "series"

    @property
    def subject(self) -> Any:
        """The column that names the subjects, a list where it takes several, or None where rows count."""
        key = self.subject_keys.main[0] if self.subject_keys.main else [None]
        return key[0] if len(key) == 1 else key

    @property
    def entities_are_subjects(self) -> bool:
        return bool(self.subject_keys.main and self.layout.entity)

    @property
    def counter_names(self) -> list[Hashable]:
        """The columns whose encoded values are increments."""
        return [self.columns[i].name for i in self.first_readings]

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

    def encode(self, frame: pd.DataFrame) -> Dataset:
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
        values, lengths = np.empty((len(frame), len(self.modelled)), order="F"), np.bincount(codes)
        for j, column in enumerate(self.modelled):
            try:
                values[:, j] = column.encode(frame[column.name])[rows]
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"column {column.name!r} should hold {column.role}s, as the real one does: {error}"
                ) from None
            if column.name in self.counter_names:
                values[:, j] = column.snap(counters.to_increments(values[:, j], lengths))
        keys = {group.key: pd.factorize(frame[group.key])[0][rows] for group in self.groups if group.key in frame}
        return Dataset(self, values, lengths, rows, stamps, self.subject_keys.of(frame).take(rows), keys)

    def rule_rows(self, values: Floats, stamps: Floats | None, lengths: np.ndarray) -> Rows:
        """Encoded rows as rules see them, in the same memory. Counters and cycles are not among them."""
        columns, encoded = {}, {}
        for position, column in enumerate(self.columns):
            if column.role in ("identifier", "drop") or position in self.cycles or position in self.first_readings:
                continue
            columns[column.name] = column
            if column.name in self.modelled_positions:
                encoded[column.name] = values[:, self.modelled_positions[column.name]]
            elif column.name != self.time:
                encoded[column.name] = np.broadcast_to(np.nan if column.missing == 1 else column.low, len(values))
            elif stamps is not None:
                encoded[column.name] = stamps
        return Rows(columns, encoded, piece_of_row(lengths))

    def plain_numbers(self, frame: pd.DataFrame, names: Sequence[Hashable]) -> dict[Hashable, Floats]:
        """Some of a frame's columns, as the rules that span rows see them."""
        return {c.name: plain_numbers(c, frame[c.name]) for c in self.columns if c.name in names}

    def sequences(self, frame: pd.DataFrame, rule: Recurrence) -> Sequences:
        """The frame's rows, in the order in which a recurrence goes through them."""
        if rule.key:
            return Sequences.by_key(frame, rule.key, rule.newest_first)
        data = self.encode(frame)
        return Sequences.of_runs(data.rows, data.lengths)

    def stamps(self, runs: Sequence[Run]) -> Floats:
        """The encoded time column of synthetic runs."""
        assert self.clock is not None and self.time_column is not None
        stamps = [self.clock.stamps(self.time_column, run.template, run.length, run.seed, run.start) for run in runs]
        return self.time_column.snap(np.concatenate(stamps))

    def decode(self, values: Floats, runs: Sequence[Run], rng: np.random.Generator) -> pd.DataFrame:
        """A frame with every column that is released: clocks, constants and stand-ins are filled in.

        After the modelled columns, `values` may have one for each group, with the number of the row's key or NaN.
        """
        n = len(values)
        entities = np.repeat(np.arange(len(runs)), [run.length for run in runs])
        decoded, groups = {}, self._groups_by_column(values, entities, rng)
        if shared := self.series_keys.of_entities:  # a school has one size, whichever of its pupils says so
            values = np.column_stack([values[:, : len(self.modelled)], *(groups[group.key] for group in shared)])
            align_groups(shared, values, self.modelled_positions)
        for i, column in enumerate(self.columns):
            if column.role == "drop":
                continue
            if column.name == self.layout.time:
                series = column.decode(self.stamps(runs))
            elif self.clock is not None and i in self.cycles:
                series = column.decode(
                    self.cycles[i][
                        np.concatenate([self.clock.positions(run.template, run.length, run.start) for run in runs])
                    ]
                )
            elif column.name in self.layout.entity and column.role == "identifier":
                series = column.placeholders(entities + first_key(column, n, self.key_range, rng))
            elif column.role == "identifier":
                series = self._stand_ins(column, groups.get(column.name, np.arange(n, dtype=float)), rng)
            else:
                x = self._values_of(i, values, runs)
                if column.rare_counts:
                    spells = by_appearance(groups[column.name]) if column.name in groups else self._spells(x, entities)
                    x = column.spread_stand_ins(x, spells, rng)
                series = column.decode(x)
            decoded[column.name] = series
        return pd.DataFrame(decoded, copy=False)

    def _groups_by_column(
        self, values: Floats, entities: np.ndarray, rng: np.random.Generator
    ) -> dict[Hashable, Floats]:
        """For each group's key and constant columns, the number of each row's group."""
        by_name = {name: values[:, j] for name, j in self.modelled_positions.items()}
        missing = {column.name: column.missing for column in self.columns}
        if self.is_series:
            return self.series_keys.deal(by_name, missing, entities, rng)
        if not self.groups:
            return {}
        keys = values[:, len(self.modelled) :]
        if not keys.shape[1]:
            keys = deal_keys(self.groups, by_name, missing, len(values), rng)
        return keys_by_column(self.groups, keys)

    def _stand_ins(self, column: Column, groups: Floats, rng: np.random.Generator) -> pd.Series:
        """An identifier, with one value for each group."""
        numbers = by_appearance(groups)
        series = column.placeholders(numbers + first_key(column, len(numbers), self.key_range, rng))
        if not column.missing:
            return series
        if any(group.key == column.name for group in self.groups + self.series_keys.groups):
            return series.mask(np.isnan(groups))
        is_unnamed = np.isnan(groups)  # rows with no key lack its other names too, as far as those have gaps
        rest = (column.missing - is_unnamed.mean()) / max(1 - is_unnamed.mean(), 1e-9) if len(numbers) else 0
        return series.mask(is_unnamed | (rng.random(len(numbers))[numbers] < rest))

    @cached_property
    def modelled_positions(self) -> dict[Hashable, int]:
        return {column.name: j for j, column in enumerate(self.modelled)}

    def _values_of(self, position: int, values: Floats, runs: Sequence[Run]) -> Floats:
        """A column's encoded values, whether it is modelled or constant. A counter's are its readings."""
        column = self.columns[position]
        if column.name in self.modelled_positions:
            x = values[:, self.modelled_positions[column.name]]
        else:
            x = np.full(len(values), np.nan if column.missing == 1 else column.low)
        if position not in self.first_readings or not len(x):
            return x
        templates, lengths = np.array([tuple(run) for run in runs]).T
        return column.snap(counters.to_readings(x, lengths, self.first_readings[position][templates]))

    def _spells(self, codes: Floats, entities: np.ndarray) -> np.ndarray:
        """Numbers the stretches over which a series keeps one label. In a table, each row is its own."""
        if not self.is_series:
            return np.arange(len(codes))
        return np.cumsum((np.diff(codes, prepend=-1) != 0) | (np.diff(entities, prepend=-1) != 0))

    def numbers(self, values: Floats, runs: Sequence[Run]) -> Floats:
        """The numeric columns of encoded rows, constant ones included, in the input's order."""
        positions = [
            i
            for i, c in enumerate(self.columns)
            if c.role == "number" and c.name != self.layout.time and i not in self.cycles
        ]
        out = np.empty((len(values), len(positions)))
        for j, position in enumerate(positions):
            out[:, j] = self._values_of(position, values, runs) + self.columns[position].base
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
        return {
            **stored(self, "container index_name lengths counter min_subjects unique key_range"),
            "groups": [group.to_state() for group in self.groups],
            "columns": [column.to_state() for column in self.columns],
            "layout": stored(self.layout, "kind time entity reason"),
            "clock": self.clock and self.clock.to_state(),
            "subject_keys": stored(self.subject_keys, "main few"),
            "series_keys": self.series_keys.to_state(),
            "recurrences": [asdict(rule) for rule in self.recurrences],
            "aggregates": [asdict(rule) for rule in self.aggregates],
            "cycles": list(self.cycles.items()),
            "first_readings": list(self.first_readings.items()),
            "rules": [parsing.to_state(rule) for rule in self.rules],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Schema":
        parts: dict[str, Any] = {
            "columns": [Column(**column) for column in state["columns"]],
            "layout": Layout(**state["layout"]),
            "clock": state["clock"] and Clock.from_state(state["clock"]),
            "subject_keys": SubjectKeys(**state["subject_keys"]),
            "groups": [Group.from_state(group) for group in state["groups"]],
            "series_keys": SeriesKeys.from_state(state["series_keys"]),
            "recurrences": [Recurrence(**rule) for rule in state["recurrences"]],
            "aggregates": [Aggregate(**rule) for rule in state["aggregates"]],
            "cycles": dict(state["cycles"]),
            "first_readings": dict(state["first_readings"]),
        }
        parts["rules"] = [parsing.from_state(rule, parts["columns"]) for rule in state["rules"]]
        return cls(**(state | parts))


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """A frame with a plain index. An index of dates or periods becomes a column."""
    if not isinstance(data, pd.DataFrame | pd.Series):
        data = np.asarray(data)
        if data.ndim not in (1, 2):
            raise ValueError(f"{name} must be a DataFrame, or an array of rows and columns; its shape is {data.shape}")
    require_size(len(data), data.shape[1] if data.ndim == 2 else 1, name)
    frame = pd.DataFrame(data, copy=False).copy(deep=False)  # new labels on the caller's cells: never write to them
    if frame.empty:
        raise ValueError(f"{name} is empty: it has {frame.shape[0]} rows and {frame.shape[1]} columns")
    if not frame.columns.is_unique:
        raise ValueError(f"{name} has more than one column named {frame.columns[frame.columns.duplicated()][0]!r}")
    holds_dates = isinstance(frame.index, pd.PeriodIndex) or frame.index.dtype.kind == "M"
    if holds_dates and frame.index.name not in frame.columns:
        frame.insert(0, INDEX, frame.index)
    frame.index = pd.RangeIndex(len(frame))
    return frame
