"""Rules of arithmetic: formulas, bounds, and flags of which one is set."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.rules.expressions import (
    Call,
    Expression,
    Name,
    call,
    can_solve,
    evaluate,
    number_text,
    quoted,
    solve,
)
from synthmark.schema.rules.functions import SPAN_UNITS
from synthmark.schema.rules.rows import Rows, hot_deck, unit_of
from synthmark.schema.rules.rule import Rule

# Errors of arithmetic, as shares of the largest number involved.
_DOUBLE_ERROR, _SINGLE_ERROR, _TIME_ERROR = 1e-12, 1e-6, 1e-15
LOST_DIGITS = 1e-5  # of a column's spread: an error that comes from digits lost on the way, as in float32
_MOST_SHARED_VALUES = 2000  # bounds the size of a saved model
_TRADES = 100  # rounds of swaps between random pairs of runs


def float_error(rows: Rows, name: Hashable) -> float:
    """How far arithmetic alone may move a value of the column."""
    column = rows.columns[name]
    size = max(abs(column.low), abs(column.high))
    if np.isinf(size):  # a column that may leave its range
        size = float(np.fmax.reduce(np.abs(rows.encoded[name]), initial=0))
    if column.role == "time":
        return _TIME_ERROR * (abs(column.origin) / 1e9 + size)
    is_single = "float32" in column.dtype.lower()
    return (_SINGLE_ERROR if is_single else _DOUBLE_ERROR) * size


@dataclass(frozen=True, eq=False, repr=False)
class _TwoSided(Rule):
    left: Expression
    right: Expression

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return self.left, self.right

    def discrepancy(self, rows: Rows) -> Floats:
        return np.abs(self._difference(rows))

    def _difference(self, rows: Rows) -> Floats:
        return evaluate(self.left, rows) - evaluate(self.right, rows)

    def _float_error(self, rows: Rows) -> float:
        return sum(float_error(rows, name) for name in self.names)

    def _solvable(self) -> list[Hashable]:
        return [name for name in self.names if can_solve(call("-", self.left, self.right), name)]

    def solution(self, rows: Rows, target: Hashable) -> Floats:
        """The target's values at which both sides are equal."""
        unknown, known = (self.left, self.right) if can_solve(self.left, target) else (self.right, self.left)
        return solve(unknown, target, evaluate(known, rows), rows)


@dataclass(frozen=True, eq=False, repr=False)
class Formula(_TwoSided):
    """left == right: to the rounding of a column that stands alone on one side, or else `within` a distance."""

    within: float | None = None
    is_complete: bool = False  # whether real rows have both sides or neither, so that gaps follow from it too
    # The left column's values that enough subjects share, where they miss the formula by lost digits. A result
    # that is as near as that to one of them becomes it, so that equal inputs give real and synthetic rows one value.
    shared_values: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def statement(self) -> str:
        margin = "" if self.within is None else f" within {number_text(self.within)}"
        return f"{call('==', self.left, self.right)}{margin}"

    def tolerance(self, rows: Rows) -> float:
        alone = [rows.columns[side.name] for side in self.expressions if isinstance(side, Name)]
        rounding = unit_of(alone[0]) / 2 if alone else 0.0
        return (rounding if self.within is None else self.within) + self._float_error(rows)

    def broken(self, rows: Rows) -> np.ndarray:
        return self.discrepancy(rows) > self.tolerance(rows)

    def fitted(self, rows: Rows, subjects: Subjects, min_subjects: int) -> Self:
        left, right = (np.isnan(evaluate(side, rows)) for side in self.expressions)
        fitted = replace(super().fitted(rows, subjects, min_subjects), is_complete=bool((left == right).all()))
        return replace(fitted, shared_values=self._shared_values(rows, subjects, min_subjects))

    def _shared_values(self, rows: Rows, subjects: Subjects, min_subjects: int) -> Floats:
        if not isinstance(self.left, Name) or rows.columns[self.left.name].role != "number":
            return np.zeros(0)
        y = rows.numbers(self.left.name)
        is_exact = self.within is None and rows.columns[self.left.name].decimals is not None
        if is_exact or np.isnan(y).all() or self.tolerance(rows) > LOST_DIGITS * np.nanstd(y):
            return np.zeros(0)
        distinct, _, sharers = subjects.count(y)
        commonest = np.argsort(-sharers, kind="stable")[:_MOST_SHARED_VALUES]
        return np.sort(distinct[commonest[sharers[commonest] >= max(min_subjects, 2)]])

    def learned(self) -> dict[str, Any]:
        return super().learned() | {"is_complete": self.is_complete, "shared_values": self.shared_values}

    def solution(self, rows: Rows, target: Hashable) -> Floats:
        exact, shared = super().solution(rows, target), self.shared_values
        if not len(shared) or self.left != Name(target):
            return exact
        nearest = shared[np.searchsorted((shared[1:] + shared[:-1]) / 2, exact)]
        return np.where(np.abs(nearest - exact) <= self.tolerance(rows), nearest, exact)

    def targets(self, rows: Rows) -> list[Hashable]:
        """What stands alone, and then the most finely divided column, which can meet any value."""
        alone = [side.name for side in self.expressions if isinstance(side, Name)] or self.names[:1]
        ranked = sorted(self._solvable(), key=lambda name: (name not in alone, -count_steps(rows.columns[name])))
        # A short span drawn as the difference of two dates would be mostly noise, so the later date is computed.
        later = self._later_date(rows)
        return sorted(ranked, key=lambda name: name != later)

    def _later_date(self, rows: Rows) -> Hashable:
        """Of `span == unit(later - earlier)`, where the span is as finely divided as the dates."""
        difference, seconds = self.right, 1.0
        if isinstance(self.right, Call) and self.right.function in SPAN_UNITS:
            difference, seconds = self.right.arguments[0], SPAN_UNITS[self.right.function]
        match self.left, difference:
            case Name(span), Call("-", (Name(later), _)) if rows.columns[later].role == "time":
                tick = unit_of(rows.columns[later])
            case Name(span), Call("-", (Call("yyyymmdd", (Name(later),)), _)):
                tick = SPAN_UNITS["days"]
            case _:
                return None
        return later if seconds * unit_of(rows.columns[span]) == tick else None

    def mend(self, rows: Rows, target: Hashable, chosen: np.ndarray, rng: np.random.Generator) -> None:
        values = rows.encode(target, self.solution(rows.take(chosen, self.names), target))
        is_solved = ~np.isnan(values)
        rows.put(target, chosen[is_solved], values[is_solved])


def count_steps(column: Column) -> float:
    """How many values the column can take."""
    if column.role == "category":
        return len(column.categories)
    return (column.high - column.low) / unit_of(column) if unit_of(column) else np.inf


@dataclass(frozen=True, eq=False, repr=False)
class Bound(_TwoSided):
    """left <= right, or any other of the four inequalities."""

    sets_target = False

    operator: str = "<="

    @property
    def statement(self) -> str:
        return str(call(self.operator, self.left, self.right))

    @property
    def _is_strict(self) -> bool:
        return self.operator in ("<", ">")

    def slack(self, rows: Rows) -> Floats:
        """How far inside the bound each row is."""
        return self._difference(rows) * (-1 if self.operator.startswith("<") else 1)

    def broken(self, rows: Rows) -> np.ndarray:
        return self.slack(rows) <= 0 if self._is_strict else self.slack(rows) < -self._float_error(rows)

    def targets(self, rows: Rows) -> list[Hashable]:
        """The most finely divided column, which the least is lost by moving."""
        numeric = [name for name in self._solvable() if rows.columns[name].role != "category"]
        return sorted(numeric, key=lambda name: -count_steps(rows.columns[name]))

    def mend(self, rows: Rows, target: Hashable, chosen: np.ndarray, rng: np.random.Generator) -> None:
        """Moves the target onto the bound. No real row is on a strict one, so there it is reflected."""
        if target in rows.constant and not set(self.names) <= rows.constant:
            self._trade(rows, target, chosen, rng)
            chosen = chosen[self.broken(rows)[chosen]]
        column, part = rows.columns[target], rows.take(chosen, self.names)
        old, edge = part.numbers(target), self.solution(part, target)
        new = rows.encode(target, 2 * edge - old if self._is_strict else edge)
        step = max(unit_of(column), self._float_error(rows))
        for direction in (1, -1):  # rounding may have left it just outside
            moved = column.snap(new + direction * step)
            is_outside = self.broken(part.with_column(target, new))
            new = np.where(is_outside & ~self.broken(part.with_column(target, moved)), moved, new)
        is_solved = ~np.isnan(new)
        rows.put(target, chosen[is_solved], new[is_solved])

    def _trade(self, rows: Rows, target: Hashable, chosen: np.ndarray, rng: np.random.Generator) -> None:
        """Runs swap their constants, so that those that need more get more. Only raising them would bend them all."""
        x, edge = rows.numbers(target), self.solution(rows, target)
        sign = 1 if edge[chosen[0]] >= x[chosen[0]] else -1
        _, firsts, runs = np.unique(rows.runs, return_index=True, return_inverse=True)
        needs, holders = np.fmax.reduceat(sign * edge, firsts), firsts.copy()
        for _ in range(_TRADES):
            givers, takers = rng.permutation(len(firsts))[: len(firsts) // 2 * 2].reshape(2, -1)
            given, own = sign * x[holders[givers]], sign * x[holders[takers]]
            helps = (own < needs[takers]) & (given > own) & (needs[givers] < needs[takers])
            givers, takers = givers[helps], takers[helps]
            holders[givers], holders[takers] = holders[takers], holders[givers]
        rows.encoded[target][:] = rows.encoded[target][holders[runs]]


@dataclass(frozen=True, eq=False, repr=False)
class OneOf(Rule):
    """Exactly one of some flags is set, or at most one: they are the levels of one category."""

    sets_target = False

    flags: tuple[Hashable, ...]
    allows_none: bool = False

    @property
    def statement(self) -> str:
        return f"{'at most one' if self.allows_none else 'one'} of {', '.join(map(quoted, self.flags))}"

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return tuple(map(Name, self.flags))

    def _values(self, rows: Rows) -> Floats:
        return np.column_stack([rows.numbers(flag) for flag in self.flags])

    def broken(self, rows: Rows) -> np.ndarray:
        count = self._values(rows).sum(axis=1)
        return (count > 1) | (count < (0 if self.allows_none else 1))

    def targets(self, rows: Rows) -> list[Hashable]:
        return list(self.flags)

    def mend(self, rows: Rows, target: Hashable, chosen: np.ndarray, rng: np.random.Generator) -> None:
        """The chosen rows take all their flags from a row that keeps the rule."""
        donors = hot_deck(~self.broken(rows))[chosen]
        for flag in self.flags:
            rows.put(flag, chosen, rows.encoded[flag][donors])

    def recoded_column(self, rows: Rows) -> Column | None:
        if any(rows.columns[flag].missing or rows.columns[flag].rare_counts for flag in self.flags):
            return None
        levels = list(range(len(self.flags) + self.allows_none))
        return Column(self.flags[0], "category", "int64", 0.0, high=levels[-1], decimals=0, categories=levels)

    def recode(self, rows: Rows) -> Floats:
        values = self._values(rows)
        return np.where(values.any(axis=1), values.argmax(axis=1), len(self.flags)).astype(float)

    def restore(self, rows: Rows, recoded: Floats) -> None:
        for level, flag in enumerate(self.flags):
            rows.encoded[flag][:] = rows.encode(flag, (recoded == level).astype(float))
