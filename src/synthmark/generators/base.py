"""The contract of every generator. A method supplies numbers; this class turns them into the user's data."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from synthmark.data import conditions
from synthmark.data.columns import Role
from synthmark.data.conditions import Bounds
from synthmark.data.files import FilePath
from synthmark.data.inference import prepare
from synthmark.data.layout import Names
from synthmark.data.limits import MAX_CELLS
from synthmark.data.model_file import save_state
from synthmark.data.noise import release
from synthmark.data.relations import Relations
from synthmark.data.repair import repair
from synthmark.data.schema import Encoded, Run, Schema
from synthmark.data.subjects import MIN_SUBJECTS
from synthmark.generators.registry import Method, find_method
from synthmark.generators.scenarios import Census, Scenario
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.nn.availability import require_torch
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import RandomState, rng_from, seed_from

_NOT_SAVED = ("random_state", "device", "checkpoint")  # they belong to one run on one machine
Counts = tuple[int, Floats, np.ndarray]  # a column, its levels, and the rows wanted of each


@dataclass(kw_only=True, eq=False)
class Generator:
    """Options are dataclass fields; what `fit` learns ends in an underscore.

    `time_limit` is in seconds, for the fit. `repair=False` leaves the method's raw numbers, out of range or not.
    """

    name: ClassVar[str]
    holds_real_data: ClassVar[bool] = False
    follows_real_course: ClassVar[bool] = False  # whether its series tell roughly what happened when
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

    @property
    def method(self) -> Method:
        return find_method(self.name)

    def use_device(self, device: str) -> Self:
        """Sets where a network runs, unless it is "auto". Other methods have no use for a device."""
        if device != "auto" and hasattr(self, "device"):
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
        min_subjects: int = MIN_SUBJECTS,
    ) -> Self:
        """Learns from a DataFrame, Series or array. `roles` overrides what a column is taken to hold.

        The method sees no label or number that fewer than `min_subjects` subjects share. `subject` names their key.
        """
        deadline = Deadline(self.time_limit)
        if self.method.needs_torch:
            require_torch(self.name)
        control = self.method.control
        real = self._prepare(data, kind, time, entity, roles, subject, 1 if control else min_subjects)
        relations = (
            Relations([], [], []) if control else Relations.find(real.values, real.schema.modelled, real.shared_values)
        )
        encoded = release(real)
        del real  # so that a large table is not held twice
        seed = seed_from(self.random_state)
        self.__dict__.pop("schema_", None)  # a fit that fails must not leave a half-replaced model
        self._schema = encoded.schema
        self._relations = relations
        self._census = Census.take(encoded)
        if encoded.schema.modelled:
            self._fit(encoded, seed, deadline)
        self.schema_, self._stream = encoded.schema, rng_from(seed, 2**31)
        return self

    def sample(
        self,
        n: int | None = None,
        *,
        entities: int | None = None,
        given: Mapping[Hashable, Any] | None = None,
        quotas: Any = None,
        scale: Mapping[Hashable, Mapping[Any, float]] | None = None,
        period: Any = None,
        tolerance: float = 0.02,
        random_state: RandomState = None,
    ) -> Any:
        """n rows, or whole new `entities`; by default as many as the input had, and in its container.

        `given` maps columns to a value, a (low, high) range, or None for missing. For tables, `quotas` names a column
        whose real counts are to be met within `tolerance`, or is {column: {value: rows}}; `scale` is
        {column: {value: factor}}; and `period` asks for the events of a year, a month or (first, last).
        `quota_report_` then says how the quotas fared.
        """
        schema, rng, self.quota_report_ = self._fitted_schema(), self._rng(random_state), None
        if any(request is not None for request in (quotas, scale, period)) or (given and schema.layout.kind == "table"):
            scenario = Scenario(schema, self._census, n, given, quotas, scale, period)
            self._plan(schema.lengths, None if entities else scenario.size, entities, rng)
            values, self.quota_report_ = scenario.draw(self, tolerance, rng)
            runs = [Run(0, len(values))]
        elif given and schema.modelled:
            runs, values = self._series_given(n, entities, given, rng)
        else:
            self.bounds(given or {})
            values = self._values(runs := self._plan(schema.lengths, n, entities, rng), rng)
        return schema.as_given(schema.decode(values, runs, rng))

    def sample_windows(self, n: int, length: int, random_state: RandomState = None) -> Floats:
        """An (n, length, features) array of the numeric columns, in real units. No window crosses entities."""
        schema, rng = self._fitted_schema(), self._rng(random_state)
        n, length = checks.whole(n, "n", 1), checks.whole(length, "length", 1)
        if schema.layout.kind != "series":
            raise ValueError("sample_windows needs a series, and this model was fitted on a table")
        self._require_room(n * length)
        return self._draw_windows(n, length, rng)

    def _draw_windows(self, n: int, length: int, rng: np.random.Generator) -> Floats:
        schema = self._schema
        # Each run yields the windows that fit into it side by side, at random places.
        capacity = np.maximum(schema.lengths // length, 1)
        runs = [Run(t, max(int(schema.lengths[t]), length)) for t in self._templates(capacity, n, rng)]
        values = self._values(runs, rng)
        lengths = np.array([run.length for run in runs])
        owners = rng.permutation(np.repeat(np.arange(len(runs)), lengths // length))[:n]
        starts = (np.cumsum(lengths) - lengths)[owners] + rng.integers(lengths[owners] - length + 1)
        return schema.numbers(values, runs)[starts[:, None] + np.arange(length)]

    def save(self, path: FilePath) -> None:
        """Writes one file of JSON and arrays, with no pickle and no real rows."""
        schema = self._fitted_schema()
        if self.holds_real_data:
            raise ValueError(f"{self.name} holds real data, so it cannot be saved")
        options = {name: getattr(self, name) for name in self.option_names() if name not in _NOT_SAVED}
        save_state(
            {
                "method": self.name,
                "options": options,
                "schema": schema.to_state(),
                "relations": asdict(self._relations),
                "census": self._census.to_state(),
                "model": self._state() if schema.modelled else None,
            },
            path,
        )

    def restore(self, state: dict[str, Any]) -> Self:
        self.schema_ = self._schema = Schema.from_state(state["schema"])
        self._stream, self._relations = rng_from(None), Relations.from_state(state["relations"])
        self._census = Census.from_state(state["census"])
        if self._schema.modelled:
            self._restore(state["model"])
        return self

    # What a method supplies.

    def _check_options(self) -> None:
        """Raises ValueError for a bad option."""

    def _fit(self, data: Encoded, seed: int, deadline: Deadline) -> None:
        raise NotImplementedError

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        """The runs' rows, one run after another, with a column for each of `schema.modelled`."""
        raise NotImplementedError

    def propose(
        self, size: int, bounds: Mapping[int, Bounds], counts: Counts | None, rng: np.random.Generator
    ) -> Floats:
        """About `size` repaired rows of a table, for a scenario to choose from. A method may aim at what is wanted."""
        return self._values([Run(0, size)], rng)

    def _series_given(
        self, n: int | None, entities: int | None, given: Mapping[Hashable, Any], rng: np.random.Generator
    ) -> tuple[list[Run], Floats]:
        raise ValueError(f"{self.name} cannot make a series follow `given`; use trees")

    def _state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    # What all methods share.

    def _prepare(self, data: Any, kind: str, time: Hashable, entity: Names, *rest: Any) -> Encoded:
        encoded, kinds = prepare(data, kind, time, entity, *rest), self.method.kinds
        if encoded.schema.layout.kind in kinds:
            return encoded
        if kinds == ("table",):
            # Rows that merely look ordered are a table to whoever gives them to a table method.
            if kind == "auto" and encoded.schema.layout.time is None and not encoded.schema.layout.entity:
                return prepare(data, "table", None, None, *rest)
            raise ValueError(
                f"{self.name} needs a table, and the data is {encoded.schema.layout}; to take its rows as "
                "independent, say kind='table' (--kind table)"
            )
        # Noise does not follow its last row, but whoever gives plain numbers to a series method means a series.
        if kind == "auto" and all(c.role == "number" for c in encoded.schema.modelled):
            return prepare(data, kinds[0], time, entity, *rest)
        hint = "; if its rows are in time order, say kind='series' (--kind series)" if kind == "auto" else ""
        raise ValueError(f"{self.name} needs a {kinds[0]}, and the data is {encoded.schema.layout}{hint}")

    def _fitted_schema(self) -> Schema:
        if not hasattr(self, "schema_"):
            raise ValueError(f"this {self.name} generator is not fitted yet; call fit first")
        return self.schema_

    def _rng(self, random_state: RandomState) -> np.random.Generator:
        return self._stream if random_state is None else rng_from(random_state)

    def _plan(self, lengths: np.ndarray, n: int | None, entities: int | None, rng: np.random.Generator) -> list[Run]:
        """The runs to draw, each after one of those whose `lengths` are given."""
        if entities is not None:
            if n is not None:
                raise ValueError("give n or entities, not both")
            if not self._schema.layout.entity:
                raise ValueError("the data has no entities; name their column with entity= (--entity) when fitting")
            self._require_room(checks.whole(entities, "entities", 1) * lengths.mean())
            return [Run(t, int(lengths[t])) for t in self._templates(np.ones(len(lengths), int), entities, rng)]
        n = int(self._schema.lengths.sum()) if n is None else checks.whole(n, "n")
        self._require_room(n)
        if len(self._schema.lengths) == 1 or n == 0:
            return [Run(0, n)]
        order = list(range(len(lengths))) if n == lengths.sum() else self._templates(lengths, n, rng)
        runs = [Run(t, int(lengths[t])) for t in order]
        return [*runs[:-1], Run(order[-1], n - sum(run.length for run in runs[:-1]))]

    @staticmethod
    def _templates(sizes: np.ndarray, total: int, rng: np.random.Generator) -> list[int]:
        """Real runs in random order, each once before any twice, until their sizes reach the total."""
        rounds = np.tile(np.arange(len(sizes)), (-(-total // int(sizes.sum())), 1))
        order = rng.permuted(rounds, axis=1).ravel()
        return order[: np.searchsorted(np.cumsum(sizes[order]), total) + 1].tolist()

    def _require_room(self, rows: float) -> None:
        if rows * len(self._schema.columns) > MAX_CELLS:
            raise ValueError(
                f"{rows:,.0f} rows pass the limit of {MAX_CELLS:,} cells in one sample; draw several smaller ones"
            )

    def _values(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        rows, columns = sum(run.length for run in runs), self._schema.modelled
        if rows == 0 or not columns:
            return np.empty((rows, len(columns)))
        return self._repaired(self._draw(runs, rng))

    def _repaired(self, values: Floats) -> Floats:
        return repair(values, self._schema.modelled, self._relations) if self.repair else values

    def bounds(self, given: Mapping[Hashable, Any]) -> dict[int, Bounds]:
        """By position among the modelled columns. A label that only one code has settles that code too."""
        schema, bounds = self._schema, {}
        for name, wanted in given.items():
            column = schema.column(name, "given")
            is_derived = column.name in schema.counter_names or (column.varies and column not in schema.modelled)
            if column.role in ("identifier", "drop") or is_derived:
                raise ValueError(
                    f"given cannot set {column.name!r}: it is an identifier, a counter, the series' clock, or dropped"
                )
            limits = conditions.to_bounds(column, wanted)
            if column.varies:
                bounds[schema.modelled.index(column)] = limits
        for lookup in self._relations.lookups:
            if lookup.value in bounds:
                keys = lookup.keys[bounds[lookup.value].holds(lookup.values)]
                if lookup.key in bounds and not lookup.partial and not bounds[lookup.key].holds(keys).any():
                    raise ValueError(f"given {conditions.describe(given)} is impossible: no real row has them together")
                if len(keys) == 1 and not lookup.partial and not schema.modelled[lookup.key].missing:
                    bounds[lookup.key] = Bounds(keys[0], keys[0])
        return bounds
