"""The columns that a method models, and the way from those to whole rows that keep the schema's rules.

A formula's result is computed, not modelled. Digits that spell a date or a time are modelled as a plain count, and
flags of which one is set as one category.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from synthmark.generators.requests.conditions import Bounds
from synthmark.kernels.checks import Floats
from synthmark.schema.keys.fresh_keys import align_groups, repeated_rows
from synthmark.schema.rules.arithmetic import Formula
from synthmark.schema.rules.dependencies import Dependency
from synthmark.schema.rules.expressions import names_in
from synthmark.schema.rules.keeping import Keeper
from synthmark.schema.rules.plan import Plan, sources_of
from synthmark.schema.rules.repair import without_ends
from synthmark.schema.rules.rows import Rows
from synthmark.schema.rules.rule import Rule
from synthmark.schema.schema import Dataset, Run, Schema

_NEAR_SHARE = 0.02  # of drawn rows: those that are near enough to a given value to be moved onto it


@dataclass
class FreeColumns:
    """`schema` is the whole one, and `for_method` the one that a method sees."""

    schema: Schema
    rules: list[Rule] = field(default_factory=list)  # those that are kept
    computed: dict[Hashable, Formula] = field(default_factory=dict)
    recoded: list[Rule] = field(default_factory=list)
    mended_from: dict[Hashable, set[Hashable]] = field(default_factory=dict)  # by column; known only in a fit

    @classmethod
    def choose(cls, data: Dataset) -> "FreeColumns":
        schema, rows = data.schema, data.rule_rows
        fixed = {schema.time, *(name for name, column in rows.columns.items() if not column.varies)}
        if not schema.is_series:
            rows.constant = _group_columns(schema)
        plan = Plan(schema.rules, rows, fixed)
        computed = {name: rule for name, rule in plan.formulas.items() if _settles_every_row(rule, name, rows)}
        if schema.is_series:  # its other columns all stay, since each one's past tells of the others' next step
            computed = {name: rule for name, rule in computed.items() if set(rule.names) == {name, schema.time}}
            return cls(schema, schema.rules, computed)
        recoded, taken = [], fixed | set(computed)
        for rule in schema.rules:
            if not rule.exceptions and taken.isdisjoint(rule.names) and rule.recoded_column(rows) is not None:
                recoded.append(rule)
                taken |= set(rule.names)
        return cls(schema, schema.rules, computed, recoded, plan.inputs)

    @cached_property
    def _changed(self) -> set[Hashable]:
        return {*self.computed, *(name for rule in self.recoded for name in rule.names)}

    @cached_property
    def for_method(self) -> Schema:
        """Its `modelled` are the free columns, and its rules those that name only columns as they were."""
        if not self._changed and len(self.rules) == len(self.schema.rules):
            return self.schema
        no_rows = self.schema.rule_rows(np.empty((0, len(self.schema.modelled))), None, np.zeros(0, np.intp))
        recoded = {rule.names[0]: rule.recoded_column(no_rows) for rule in self.recoded}
        columns = [
            recoded.get(column.name) or (replace(column, role="drop") if column.name in self._changed else column)
            for column in self.schema.columns
        ]
        return replace(self.schema, columns=columns, rules=[r for r in self.rules if self._changed.isdisjoint(r.names)])

    def of(self, data: Dataset) -> Dataset:
        """The data as a method sees it."""
        if not self._changed:
            return replace(data, schema=self.for_method)
        recoded = {rule.names[0]: rule.recode(data.rule_rows) for rule in self.recoded}
        values = np.empty((len(data.values), len(self.for_method.modelled)), order="F")
        for j, column in enumerate(self.for_method.modelled):
            values[:, j] = recoded.get(column.name, data.values[:, self.schema.modelled_positions[column.name]])
        return replace(data, schema=self.for_method, values=values)

    def inputs(self) -> dict[int, list[int]]:
        """For each of the method's columns that a rule mends, the method's columns that it is mended from."""
        positions, inputs = self.for_method.modelled_positions, self.mended_from
        return {
            positions[name]: [positions[source] for source in sources_of(inputs, inputs[name]) if source in positions]
            for name in inputs
            if name in positions
        }

    def position(self, j: int) -> int | None:
        """Where the method has a modelled column, if it has it as it is."""
        name = self.schema.modelled[j].name
        return None if name in self._changed else self.for_method.modelled_positions[name]

    def complete(
        self,
        free: Floats,
        runs: Sequence[Run],
        rng: np.random.Generator,
        fixed: Collection[Hashable] = (),
        unbounded: Collection[Hashable] = (),
    ) -> Floats:
        """Whole rows, one for each of the method's. What cannot be mended takes a neighbour's values."""
        if not self.rules or not len(free):
            return self._widened(free)
        values, rows = self._rows(free, runs)
        rows.columns.update({name: without_ends(rows.columns[name]) for name in unbounded if name in rows.columns})
        if values.shape[1] > len(self.schema.modelled):  # drawn with their groups, whose combinations must stay unique
            fixed = {*fixed, *(name for names in self.schema.unique for name in names if name not in self.computed)}
        Keeper(self.rules, rows, rng, fixed, self.computed, self.schema.time).force()
        return values

    def sound_rows(self, free: Floats, bounds: Mapping[int, Bounds], rng: np.random.Generator) -> Floats:
        """Whole rows of a table, without those that cannot be mended. A column given at one value is not changed."""
        if not self.rules or not len(free):
            return self._widened(free)
        given = {self.schema.modelled[j].name: low for j, (low, high) in bounds.items() if low == high}
        values, rows = self._rows(free, [Run(0, len(free))])
        fixed = set(given) - set(self.computed)
        if values.shape[1] > len(self.schema.modelled):
            values = self._sound_groups(values, fixed, rng)
        else:
            values = values[Keeper(self.rules, rows, rng, fixed, self.computed).mend()]
        for name in self.computed:
            if name in given and len(values):
                values = self._moved_onto(values, name, given, rng)
        return values

    def _sound_groups(self, values: Floats, fixed: set[Hashable], rng: np.random.Generator) -> Floats:
        """Of rows with their groups' keys. Each is mended alone, and then again with its group's columns settled."""
        schema, constant = self.schema, _group_columns(self.schema)
        rows = schema.rule_rows(values, None, np.ones(len(values), np.intp))
        rows.constant = constant
        Keeper(self.rules, rows, rng, fixed, self.computed).mend()
        align_groups(schema.groups, values, schema.modelled_positions)
        of_rows = [rule for rule in self.rules if not (rule.exceptions and constant.issuperset(rule.names))]
        computed = {name: rule for name, rule in self.computed.items() if name not in constant}
        is_sound = Keeper(of_rows, rows, rng, fixed | constant, computed).mend()
        for name in constant & set(self.computed):  # a group whose own value is out of range goes whole
            is_sound &= ~(
                (rows.encoded[name] < rows.columns[name].low) | (rows.encoded[name] > rows.columns[name].high)
            )
        values = values[is_sound]
        return values[~repeated_rows(schema.unique, schema.groups, values, schema.modelled)]

    def _moved_onto(
        self, values: Floats, name: Hashable, given: Mapping[Hashable, float], rng: np.random.Generator
    ) -> Floats:
        """A computed value that seldom comes by itself is given to the nearest rows, and an input is solved for."""
        j = self.schema.modelled_positions[name]
        distances, count = np.abs(values[:, j] - given[name]), int(np.ceil(_NEAR_SHARE * len(values)))
        if np.count_nonzero(distances == 0) >= count / 2:
            return values
        values = values[np.sort(np.argsort(distances)[:count])]
        values[:, j] = given[name]
        rows = self.schema.rule_rows(values, None, np.array([count]))
        return values[Keeper(self.rules, rows, rng, given).mend()]

    def follow_dates(self, values: Floats, anchor: int, rng: np.random.Generator) -> None:
        """Mends rows whose dates were moved into another period, which no released range or table of dates knows."""
        if not len(values):
            return
        rows = self.schema.rule_rows(values, None, np.array([len(values)]))
        times = {name for name, column in rows.columns.items() if column.role == "time"}
        for name in times:
            rows.columns[name] = replace(rows.columns[name], low=-np.inf, high=np.inf)
        rules = [r for r in self.rules if not (isinstance(r, Dependency) and times & {r.value, *r.key_names})]
        Keeper(rules, rows, rng, {self.schema.modelled[anchor].name}, self.computed).mend()

    def _widened(self, free: Floats) -> Floats:
        """With a column for each of `schema.modelled`. Those that the method lacks are missing.

        Any further columns, which hold the keys of groups, are carried along.
        """
        if not self._changed:
            return free
        width, keys = len(self.schema.modelled), free[:, len(self.for_method.modelled) :]
        values = np.full((len(free), width + keys.shape[1]), np.nan, order="F")
        values[:, width:] = keys
        for x, column in zip(free.T, self.for_method.modelled, strict=False):
            values[:, self.schema.modelled_positions[column.name]] = x
        return values

    def _rows(self, free: Floats, runs: Sequence[Run]) -> tuple[Floats, Rows]:
        """The widened values, and the same memory as rules see it."""
        schema, values = self.schema, self._widened(free)
        names_the_clock = any(schema.time in rule.names for rule in self.rules)
        stamps = schema.stamps(runs) if names_the_clock else None
        rows = schema.rule_rows(values, stamps, np.array([run.length for run in runs]))
        for rule in self.recoded:
            rule.restore(rows, rows.encoded[rule.names[0]].copy())
        if schema.entity:
            rows.constant = rows.find_constants() - set(self.computed)
        return values, rows

    def to_state(self) -> dict[str, Any]:
        """Rules are stored by their position in the schema, and columns among the modelled ones."""
        positions = self.schema.modelled_positions
        return {
            "keeps_rules": bool(self.rules),
            "computed": [[positions[name], self.rules.index(rule)] for name, rule in self.computed.items()],
            "recoded": [self.rules.index(rule) for rule in self.recoded],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema) -> "FreeColumns":
        computed = {schema.modelled[j].name: schema.rules[i] for j, i in state["computed"]}
        rules = schema.rules if state["keeps_rules"] else []
        return cls(schema, rules, computed, [schema.rules[i] for i in state["recoded"]])


def _group_columns(schema: Schema) -> set[Hashable]:
    return {name for group in schema.groups for name in group.columns if name in schema.modelled_positions}


def _settles_every_row(formula: Formula, target: Hashable, rows: Rows) -> bool:
    """Whether nothing is left to model of the target: no exceptions, and no gaps of its own."""
    if formula.exceptions or not formula.is_complete:
        return False
    alone = [names[0] for side in formula.expressions if len(names := names_in(side)) == 1]
    return target in alone or not any(rows.columns[name].missing for name in set(formula.names) - {target, *alone})
