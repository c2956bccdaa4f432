"""Expressions over a row's columns: their text, their value, and solving an equation for one column."""

import keyword
import unicodedata
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.rules.functions import CALENDAR_FUNCTIONS, COMPARISONS, FUNCTIONS, INVERSES, OPERATORS, to_wall
from synthmark.schema.rules.rows import Rows

_RESERVED = {"when", "exactly", "within", "except", "one", "at", "on", *keyword.kwlist}
_PRECEDENCE = {"or": 1, "and": 2, "not": 3, "in": 4, "+": 5, "-": 5, "*": 6, "/": 6, "//": 6, "%": 6, "**": 8}
_PRECEDENCE |= dict.fromkeys(COMPARISONS, 4)
_NEGATIVE, _ATOM = 7, 9  # the precedence of a negative number, and of whatever needs no brackets
_SOLVABLE = {"+", "-", "*", "/", "**", *INVERSES}


def quoted(name: Hashable) -> str:
    """A column's name as a rule writes it: in backticks, unless it is one plain word."""
    text = str(name)
    is_word = text.isidentifier() and unicodedata.is_normalized("NFKC", text)
    if is_word and text not in _RESERVED and not text.startswith("__"):
        return text
    return "`" + text.replace("`", "``") + "`"


def number_text(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


@dataclass(frozen=True)
class Name:
    """A column."""

    name: Hashable

    @property
    def names(self) -> tuple[Hashable, ...]:
        return (self.name,)

    def __str__(self) -> str:
        return quoted(self.name)


@dataclass(frozen=True)
class Constant:
    """A number, a truth value or a label. A date is its text, with its `seconds` since 1970."""

    value: Any
    seconds: float | None = None
    names: ClassVar[tuple[Hashable, ...]] = ()

    def __str__(self) -> str:
        return repr(self.value) if isinstance(self.value, str | bool) else number_text(self.value)


@dataclass(frozen=True)
class Call:
    """An operator or a function, applied to other expressions."""

    function: str
    arguments: tuple["Expression", ...]

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(names_in(*self.arguments))

    def __str__(self) -> str:
        first, *rest = self.arguments
        if self.function not in _PRECEDENCE:
            return f"{self.function}({', '.join(map(str, self.arguments))})"
        own = _PRECEDENCE[self.function]
        if self.function == "not" and isinstance(first, Call) and first.function == "in":
            value, *choices = first.arguments
            return f"{bracketed(value, 'in')} not in [{', '.join(map(str, choices))}]"
        if self.function == "not":
            return f"not {bracketed(first, 'in')}"
        if self.function == "in":
            return f"{bracketed(first, 'in')} in [{', '.join(map(str, rest))}]"
        chains = self.function not in ("**", *COMPARISONS)  # a - b - c needs no brackets
        left = str(first) if chains and _precedence(first) == own else bracketed(first, self.function)
        return f"{left} {self.function} {bracketed(rest[0], self.function)}"


Expression: TypeAlias = Name | Constant | Call


def call(function: str, *arguments: Expression | float) -> Call:
    """A call whose numbers need no wrapping."""
    return Call(function, tuple(a if isinstance(a, Expression) else Constant(float(a)) for a in arguments))


def bracketed(expression: Expression, operator: str) -> str:
    """Its text as an operand of the operator."""
    return str(expression) if _precedence(expression) > _PRECEDENCE[operator] else f"({expression})"


def _precedence(expression: Expression) -> int:
    if isinstance(expression, Call):
        return _PRECEDENCE.get(expression.function, _ATOM)
    return _NEGATIVE if str(expression).startswith("-") else _ATOM


def weighted_sum(terms: Iterable[tuple[float, Expression]], constant: float = 0.0) -> Expression:
    """As a person would write it: what is added comes first, and a weight of 1/12 is a division."""
    parts = [(weight, _weighted(abs(weight), term)) for weight, term in terms]
    if constant or not parts:
        parts.append((constant, Constant(abs(constant))))
    (sign, total), *rest = sorted(parts, key=lambda part: part[0] < 0)
    if sign < 0:
        total = call("-", 0, total)
    for sign, part in rest:
        total = call("-" if sign < 0 else "+", total, part)
    return total


def _weighted(weight: float, term: Expression) -> Expression:
    if weight == 1:
        return term
    divisor = float(f"{1 / weight:.12g}")
    if len(number_text(divisor)) + 2 < len(number_text(weight)):
        return call("/", term, divisor)
    if isinstance(term, Call) and term.function in ("*", "/"):
        return call(term.function, _weighted(weight, term.arguments[0]), term.arguments[1])
    return call("*", weight, term)


def names_in(*expressions: Expression) -> list[Hashable]:
    """The columns, as often as they are named."""
    return [name for expression in expressions for name in expression.names]


def evaluate(expression: Expression, rows: Rows) -> Floats:
    """Its value in each row. It is NaN where an input is missing, or where arithmetic gives no finite number."""
    with np.errstate(all="ignore"):
        values = _value(expression, rows)
    return np.where(np.isinf(values), np.nan, values) if isinstance(expression, Call) else values


def _value(expression: Expression, rows: Rows) -> Floats:
    if isinstance(expression, Name):
        return rows.numbers(expression.name)
    if isinstance(expression, Constant):
        value = expression.value if expression.seconds is None else expression.seconds
        return np.broadcast_to(rows.label_number(value) if isinstance(value, str) else float(value), len(rows))
    function, arguments = expression.function, expression.arguments
    if function == "missing" and isinstance(arguments[0], Name):  # a withheld label has no number, yet is there
        return FUNCTIONS[function](rows.encoded[arguments[0].name])
    values = [_value(argument, rows) for argument in arguments]
    if function in CALENDAR_FUNCTIONS:
        values = [to_wall(x, _zone(argument, rows)) for x, argument in zip(values, arguments, strict=True)]
    return (OPERATORS.get(function) or FUNCTIONS[function])(*values)


def _zone(expression: Expression, rows: Rows) -> str | None:
    if isinstance(expression, Call) and expression.function == "date":  # which is on the local clock already
        return None
    return next((rows.columns[name].zone for name in names_in(expression) if rows.columns[name].zone), None)


def can_solve(expression: Expression, name: Hashable) -> bool:
    """Whether the column is named once, and every step on the way to it can be undone."""
    if names_in(expression).count(name) != 1:
        return False
    if not isinstance(expression, Call):
        return True
    function, arguments = expression.function, expression.arguments
    if function in ("**", "%", "round"):
        return can_solve(arguments[0], name)
    return function in _SOLVABLE and any(can_solve(argument, name) for argument in arguments)


def solve(expression: Expression, name: Hashable, wanted: Floats, rows: Rows) -> Floats:
    """The column's values at which the expression is as wanted. See `can_solve`."""
    with np.errstate(all="ignore"):
        while isinstance(expression, Call):
            function, arguments = expression.function, expression.arguments
            is_first = name in names_in(arguments[0])
            if function in INVERSES:
                wanted = INVERSES[function](wanted)
            else:
                other = evaluate(arguments[is_first], rows)
                if function == "%":  # of all the solutions, the nearest to the present value
                    present = np.nan_to_num(evaluate(arguments[0], rows))
                    wanted = wanted + other * np.round((present - wanted) / other)
                else:
                    wanted = _undone(function, wanted, other, is_first)
            expression = arguments[not is_first]
    return np.where(np.isinf(wanted), np.nan, wanted)


def _undone(operator: str, result: Floats, other: Floats, is_first: bool) -> Floats:
    """The unknown operand, which is the first or the second."""
    if operator == "+":
        return result - other
    if operator == "*":
        return result / other
    if operator == "-":
        return result + other if is_first else other - result
    if operator == "/":
        return result * other if is_first else other / result
    return result ** (1 / other)
