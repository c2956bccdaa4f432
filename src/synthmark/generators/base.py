"""The contract of every generator. A method supplies numbers; this class turns them into the user's data."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from synthmark.generators.requests import conditions
from synthmark.generators.requests.across_rows import keep_across_rows
from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.requests.free_columns import FreeColumns
from synthmark.generators.requests.planning import pick_templates, plan_period, plan_runs, require_request, require_room
from synthmark.generators.requests.rejection import RowSource
from synthmark.generators.requests.scenarios import Counts, Scenario, TableCounts
from synthmark.io.files import FilePath
from synthmark.io.limits import FIT_BYTES
from synthmark.io.model_file import save_state
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.nn.availability import require_torch
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.memory import require_memory
from synthmark.runtime.seeds import RandomState, rng_from, seed_from
from synthmark.schema.columns import Role
from synthmark.schema.database.inference import Database, as_tables, is_database
from synthmark.schema.database.schema import DatabaseSchema
from synthmark.schema.disclosure.noise import release
from synthmark.schema.inspection import understand
from synthmark.schema.layout import Names
from synthmark.schema.rules.repair import repair, without_ends
from synthmark.schema.schema import Dataset, Run, Schema, as_frame

_NOT_SAVED = ("random_state", "device", "checkpoint")  # they belong to one run on one machine
_PARTS_FOR_RULES = 2  # the search for rules ends when one of so many parts of a time limit has passed


@dataclass(kw_only=True, eq=False)
class Generator:
    """The contract of every method. Options are dataclass fields; what `fit` learns ends in an underscore.

    Parameters
    ----------
    random_state : int or Generator, optional
        The same seed gives the same model and the same samples.
    time_limit : float, optional
        In seconds, for the fit. A short one also cuts short the search for rules.
    repair : bool
        False leaves the method's raw numbers, unrounded, out of range and against the rules or not.

    Attributes
    ----------
    schema_ : Schema
        How the data was understood.
    quota_report_ : QuotaReport or None
        How the last sample's quotas fared.
    """

    # What a method declares about itself.
    name: ClassVar[str]
    kinds: ClassVar[tuple[str, ...]] = ("table", "series")
    is_control: ClassVar[bool] = False  # a yardstick made of real data: never offered, and never best
    needs_torch: ClassVar[bool] = False
    holds_real_data: ClassVar[bool] = False  # then it cannot be saved
    follows_real_course: ClassVar[bool] = False  # its series tell roughly what happened when
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    random_state: RandomState = None
    time_limit: float | None = None
    repair: bool = True

    def __post_init__(self) -> None:
        if self.time_limit is not None:
            checks.non_negative(self.time_limit, "time_limit")
        self._check_options()

    @classmethod
    def option_names(cls) -> list[str]:
        return [option.name for option in fields(cls)]

    def use_device(self, device: str) -> Self:
        """Sets the option `device`, where the method has one and `device` is not "auto"."""
        if device != "auto" and "device" in self.option_names():
            self.device = device
        return self

    def fit(
        self,
        data: Any,
        kind: str = "auto",
        time: Hashable = None,
        entity: Names = None,
        roles: Mapping[Hashable, Role] | None = None,
        *,
        subject: Names = None,
        rules: Sequence[str] | None = None,
        min_subjects: int | None = None,
        schema: Schema | DatabaseSchema | FilePath | None = None,
        primary_keys: Mapping[str, Names] | None = None,
        foreign_keys: Sequence[Sequence[Any]] | None = None,
    ) -> Self:
        """Learns from real data. The method sees no label or number that too few subjects share.

        Parameters
        ----------
        data : DataFrame, Series, array or {name: DataFrame}
            The real data. `sample` returns the same kind of thing.
        kind : {"auto", "table", "series"}
            Whether rows are independent, or in time order.
        time : column name, optional
            A series' clock.
        entity : column name or list of them, optional
            What tells several series apart.
        roles : dict, optional
            By column: "number", "time", "category", "identifier" or "drop".
        subject : column name or list of them, optional
            What says whose rows these are. In a database, a table.
        rules : list of str, optional
            Rules for the output to keep, beside those that are found.
        min_subjects : int, default 3
            A label or an exact number is released only if so many subjects share it.
        schema : Schema or path, optional
            From `synthmark.inspect`, or its file. The keywords above overrule it.
        primary_keys, foreign_keys : optional
            Of a database, as for `synthmark.inspect`, which also says how roles and rules name their table.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the data does not suit the method, or as `synthmark.inspect` does.

        Examples
        --------
        >>> import numpy as np, synthmark as sm
        >>> real = np.random.default_rng(0).normal(size=(200, 2))
        >>> sm.generator("trees", random_state=0).fit(real).sample(5).shape
        (5, 2)
        """
        deadline = Deadline(self.time_limit)
        if self.needs_torch:
            require_torch(self.name)
        cells = sum(frame.size for frame in as_tables(data).values()) if is_database(data) else as_frame(data).size
        require_memory(FIT_BYTES * cells, f"fitting {cells:,} cells", "take a sample of the rows")
        if is_database(data) and "database" not in self.kinds:
            raise ValueError(f"{self.name} takes one table at a time; the default method, trees, takes a database")
        understood = partial(
            understand,
            data,
            time=time,
            entity=entity,
            roles=roles,
            subject=subject,
            min_subjects=1 if self.is_control else min_subjects,
            rules=rules,
            schema=schema,
            primary_keys=primary_keys,
            foreign_keys=foreign_keys,
            deadline=deadline.share(_PARTS_FOR_RULES),
        )
        if is_database(data):
            return self.fit_database(understood(kind=kind), deadline)
        return self.fit_dataset(self._of_suitable_kind(understood, kind), deadline)

    def fit_database(self, database: Database, deadline: Deadline | None = None) -> Self:
        """As `fit`, for tables that are already encoded under their schema."""
        self.__dict__.pop("schema_", None)
        seed = seed_from(self.random_state)
        self._database = self._fit_database(database, seed, deadline or Deadline(self.time_limit))
        self.schema_: Any = database.schema
        self._stream = rng_from(seed, 2**31)
        return self

    def fit_dataset(self, data: Dataset, deadline: Deadline | None = None) -> Self:
        """As `fit`, for data that is already encoded under its schema."""
        deadline = deadline or Deadline(self.time_limit)
        self.__dict__.pop("schema_", None)  # a fit that fails must not leave a half-replaced model
        if not self.is_control:
            data = release(data)
        self._free = FreeColumns.choose(data) if self.repair and not self.is_control else FreeColumns(data.schema)
        seed = seed_from(self.random_state)
        self._schema = self._free.for_method
        self._counts = TableCounts.take(data)
        if self._schema.modelled:
            self._fit(self._free.of(data), seed, deadline)
        self.schema_, self._stream = data.schema, rng_from(seed, 2**31)
        return self

    def sample(
        self,
        n: int | None = None,
        *,
        factor: float | None = None,
        entities: int | None = None,
        given: Mapping[Hashable, Any] | None = None,
        quotas: Any = None,
        scale: Mapping[Hashable, Mapping[Any, float]] | None = None,
        period: Any = None,
        tolerance: float = 0.02,
        random_state: RandomState = None,
    ) -> Any:
        """Draws synthetic data.

        Parameters
        ----------
        n : int, optional
            Rows; by default as many as the input had.
        factor : float, optional
            So many times the input's rows, in place of `n`. It is all that a database takes.
        entities : int, optional
            Whole new entities of a series, in place of `n`.
        given : dict, optional
            By column: a value, a (low, high) range, or None for missing. For a series, also a path: an array, or a
            Series whose dates say when it starts.
        quotas : column name or dict, optional
            For a table: a column whose real counts are to be met, or {column: {value: rows}}.
        scale : dict, optional
            For a table: {column: {value: factor}}, for more or fewer of those rows.
        period : year, month or (first, last), optional
            The events of a table in that time, or the rows of a dated series.
        tolerance : float
            The share by which a quota may be missed.
        random_state : int or Generator, optional
            Without one, each call gives new rows.

        Returns
        -------
        DataFrame, Series, array or {name: DataFrame}
            With the input's columns and dtypes.

        Raises
        ------
        ValueError
            If the model is not fitted, or the request is impossible or too large.
        """
        self.quota_report_ = None
        if factor is not None and not 0 < checks.non_negative(factor, "factor") < np.inf:
            raise ValueError(f"factor must be above 0; got {factor}")
        if self._is_of_database:
            if given or any(request is not None for request in (n, entities, quotas, scale, period)):
                raise ValueError("a database is sampled whole, and takes only factor= (--factor) for its size")
            return self._database.draw(factor or 1.0, self._rng(random_state))
        schema, rng = self._fitted_schema(), self._rng(random_state)
        if factor is not None:
            if n is not None or entities is not None:
                raise ValueError("give n, entities or factor, not two of them")
            n = round(factor * schema.lengths.sum())
        require_request(schema, n, entities)
        if quotas is not None or scale is not None or (not schema.is_series and (given or period is not None)):
            scenario = Scenario(schema, self._counts, n, given, quotas, scale, period)
            require_room(schema, scenario.size)
            bounds = conditions.bounds_of(schema, given or {})
            values, self.quota_report_ = scenario.draw(self._row_source.propose, bounds, tolerance, rng)
            if scenario.anchor is not None:
                self._free.follow_dates(values, scenario.anchor, rng)
            runs = [Run(0, len(values))]
        elif given and (self._schema.modelled or self._bounds(given)):
            runs, values = self._series_given(n, entities, given, period, rng)
            fixed = {schema.column(name, "given").name for name in given}
            values = self._free.complete(values, runs, rng, fixed, self._unbounded() | fixed)
        else:
            runs = plan_runs(schema, schema.lengths, n, entities, rng)
            if period is not None:
                runs = plan_period(schema, [run.template for run in runs], n, period, rng)
            values = self._values(runs, rng)
        frame = schema.decode(values, runs, rng)
        if self.repair and not self.is_control:
            counted = [] if quotas is None else list(quotas) if isinstance(quotas, Mapping) else [quotas]
            asked_for = {schema.column(name, "given").name for name in [*(given or ()), *counted, *(scale or ())]}
            keep_across_rows(frame, schema, rng, asked_for)
        return schema.as_given(frame)

    def sample_windows(self, n: int, length: int, random_state: RandomState = None) -> Floats:
        """Draws short stretches of a series. No window crosses entities.

        Parameters
        ----------
        n : int
            How many windows.
        length : int
            The steps in each.
        random_state : int or Generator, optional
            Without one, each call gives new windows.

        Returns
        -------
        ndarray of shape (n, length, numeric columns)
            In real units.

        Raises
        ------
        ValueError
            If the model is not fitted, or was fitted on a table.
        """
        schema, rng = self._fitted_schema(), self._rng(random_state)
        n, length = checks.whole(n, "n", 1), checks.whole(length, "length", 1)
        if schema.layout.kind != "series":
            raise ValueError("sample_windows needs a series, and this model was fitted on a table")
        require_room(schema, n * length)
        return self._draw_windows(n, length, rng)

    def _draw_windows(self, n: int, length: int, rng: np.random.Generator) -> Floats:
        schema = self.schema_
        # Each run yields the windows that fit into it side by side, at random places.
        capacity = np.maximum(schema.lengths // length, 1)
        runs = [Run(t, max(int(schema.lengths[t]), length)) for t in pick_templates(capacity, n, rng)]
        values = self._values(runs, rng)
        lengths = np.array([run.length for run in runs])
        owners = rng.permutation(np.repeat(np.arange(len(runs)), lengths // length))[:n]
        starts = (np.cumsum(lengths) - lengths)[owners] + rng.integers(lengths[owners] - length + 1)
        return schema.numbers(values, runs)[starts[:, None] + np.arange(length)]

    def save(self, path: FilePath) -> None:
        """Writes one file of JSON and arrays, with no pickle and no real rows.

        Parameters
        ----------
        path : path
            By custom it ends in .synth. `synthmark.load` opens it.

        Raises
        ------
        ValueError
            If the model is not fitted, or holds real data.
        """
        state = self.to_state()
        if self.holds_real_data:
            raise ValueError(f"{self.name} holds real data, so it cannot be saved")
        options = {name: getattr(self, name) for name in self.option_names() if name not in _NOT_SAVED}
        save_state({"method": self.name, "options": options, **state}, path)

    def to_state(self) -> dict[str, Any]:
        """What was learned, as plain data for `restore`."""
        if self._is_of_database:
            return {"database": self.schema_.to_state(), "model": self._database.to_state()}
        return {
            "schema": self._fitted_schema().to_state(),
            "free_columns": self._free.to_state(),
            "counts": self._counts.to_state(),
            "model": self._state() if self._schema.modelled and not self.holds_real_data else None,
        }

    def restore(self, state: dict[str, Any]) -> Self:
        if "database" in state:
            self.schema_, self._stream = DatabaseSchema.from_state(state["database"]), rng_from(None)
            self._database = self._restore_database(state["model"], self.schema_)
            return self
        self.schema_, self._stream = Schema.from_state(state["schema"]), rng_from(None)
        self._free = FreeColumns.from_state(state["free_columns"], self.schema_)
        self._schema = self._free.for_method
        self._counts = TableCounts.from_state(state["counts"])
        if self._schema.modelled:
            self._restore(state["model"])
        return self

    # What a method supplies. It sees `_schema`, which models only the columns that no rule computes.

    def _check_options(self) -> None:
        """Raises ValueError for a bad option."""

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        raise NotImplementedError

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        """The runs' rows, one run after another, with a column for each of `schema.modelled`."""
        raise NotImplementedError

    def _propose(
        self, size: int, bounds: Mapping[int, Bounds], counts: Counts | None, rng: np.random.Generator
    ) -> Floats:
        """About `size` repaired rows of a table, for a scenario to choose from. A method may aim at what is wanted."""
        return self._free_values([Run(0, size)], rng)

    def _series_given(
        self, n: int | None, entities: int | None, given: Mapping[Hashable, Any], period: Any, rng: np.random.Generator
    ) -> tuple[list[Run], Floats]:
        raise ValueError(f"{self.name} cannot make a series follow `given`; the default method can")

    def _unbounded(self) -> set[Hashable]:
        """The columns of a series that may leave the real range, because they have a trend."""
        return set()

    def _fit_database(self, database: Database, seed: int, deadline: Deadline) -> Any:
        """With "database" among its `kinds`: a model that has `draw(factor, rng)` and `to_state()`."""
        raise NotImplementedError

    def _restore_database(self, state: dict[str, Any], schema: DatabaseSchema) -> Any:
        raise NotImplementedError

    def _state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    # What all methods share.

    def _of_suitable_kind(self, understood: Callable[..., Dataset], kind: str) -> Dataset:
        """The data as it is understood, or as the method's own kind where it could be either."""
        data = understood(kind=kind)
        schema, wanted = data.schema, self.kinds[0]
        if schema.kind in self.kinds:
            return data
        if wanted == "table":  # rows that merely look ordered are a table to whoever gives them to a table method
            could_be = schema.time is None and not schema.entity
            hint = "to take its rows as independent"
        else:  # noise does not follow its last row, but whoever gives plain numbers to a series method means a series
            could_be = all(column.role == "number" for column in schema.modelled)
            hint = "if its rows are in time order"
        if kind == "auto" and could_be:
            return understood(kind=wanted)
        raise ValueError(
            f"{self.name} needs a {wanted}, and the data is {schema.layout}; "
            f"{hint}, say kind={wanted!r} (--kind {wanted})"
        )

    @property
    def _is_of_database(self) -> bool:
        return isinstance(getattr(self, "schema_", None), DatabaseSchema)

    def _fitted_schema(self) -> Schema:
        if self._is_of_database:
            raise ValueError("this needs one table or series, and the model was fitted on a database")
        if not hasattr(self, "schema_"):
            raise ValueError(f"this {self.name} generator is not fitted yet; call fit first")
        return self.schema_

    def _method_schema(self) -> Schema:
        """`_schema`, of a model that must be fitted."""
        self._fitted_schema()
        return self._schema

    def _rng(self, random_state: RandomState) -> np.random.Generator:
        return self._stream if random_state is None else rng_from(random_state)

    @property
    def _row_source(self) -> RowSource:
        return RowSource(self._free, self._propose)

    def _values(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        """Whole rows that keep the rules, with a column for each of `schema_.modelled`."""
        if self.schema_.is_series or not self._free.rules or not runs[0].length:
            return self._free.complete(self._free_values(runs, rng), runs, rng, unbounded=self._unbounded())
        return self._row_source.draw(runs[0].length, rng)

    def _free_values(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        rows, columns = sum(run.length for run in runs), self._schema.modelled
        if rows == 0 or not columns:
            return np.empty((rows, len(columns)))
        return self._repaired(self._draw(runs, rng))

    def _repaired(self, values: Floats) -> Floats:
        unbounded = self._unbounded()
        columns = [without_ends(column) if column.name in unbounded else column for column in self._schema.modelled]
        return repair(values, columns) if self.repair else values

    def _bounds(self, given: Mapping[Hashable, Any]) -> dict[int, Bounds]:
        return conditions.bounds_of(self._schema, given)
