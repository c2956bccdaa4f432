"""From a rule's text to the rule. Python's parser reads the expressions, and nothing is ever run."""

import ast
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from synthmark.schema.clock import DAY
from synthmark.schema.columns import Column
from synthmark.schema.layout import find_column
from synthmark.schema.rules import grids
from synthmark.schema.rules.arithmetic import Bound, Formula, OneOf
from synthmark.schema.rules.conditionals import Conditional
from synthmark.schema.rules.dependencies import Dependency
from synthmark.schema.rules.expressions import Call, Constant, Expression, Name, call, names_in
from synthmark.schema.rules.functions import ARGUMENT_COUNTS, CALENDAR_FUNCTIONS, COMPARISONS, FUNCTIONS, SPAN_UNITS
from synthmark.schema.rules.relations import offset
from synthmark.schema.rules.rows import holds_text
from synthmark.schema.rules.rule import Rule

MAX_DEPTH = 150  # of an expression; a sum is as deep as it has terms
_QUOTED = re.compile(r"""`(?:[^`]|``)*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_AMOUNT = rf"({_NUMBER}(?:/[1-9]\d*)?)(?: (second|minute|hour|day|week)s?)?"
_SYMBOLS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.And: "and", ast.Or: "or"},
}
_CONDITIONS = {"in", "and", "or", "not", "missing", *COMPARISONS}
_EXAMPLES = (
    "rules look like 'amount == units * price', 'start <= end' or 'code -> label', with odd names in `backticks`"
)


class NotReleasedError(ValueError):
    """The rule may be sound, but it names a column or a label that the output will not have."""


def parse(text: str, columns: Sequence[Column]) -> Rule:
    """The rule that the text declares. It has met no rows yet.

    Raises
    ------
    ValueError
        If the text is no rule, or does not suit the columns.
    """
    try:
        return _Parser(columns).rule(text)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise ValueError(f"the rule {text!r} cannot be read; {_EXAMPLES}") from None
    except ValueError as error:
        kind = NotReleasedError if isinstance(error, NotReleasedError) else ValueError
        raise kind(f"in the rule {text!r}, {error}") from None


def to_state(rule: Rule) -> dict[str, Any]:
    return {"text": rule.statement, "learned": rule.learned()}


def from_state(state: dict[str, Any], columns: Sequence[Column]) -> Rule:
    return replace(parse(state["text"], columns), **state["learned"])


class _Parser:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = {column.name: column for column in columns}
        self._names = {str(name): name for name in self._columns}
        self._quoted: dict[str, str] = {}

    def rule(self, text: str) -> Rule:
        text = " ".join(_QUOTED.sub(self._set_aside, text).split())
        exceptions = 0.0
        if found := re.fullmatch(rf"(.*?),? except ({_NUMBER}) ?%", text):
            text, exceptions = found[1], float(found[2]) / 100
        if exceptions > 1:
            raise ValueError("the exceptions pass 100%")
        rule = self._grid(text) or self._statement(text)
        if not rule.names:
            raise ValueError("no column is named")
        return replace(rule, exceptions=exceptions)

    def _set_aside(self, found: re.Match[str]) -> str:
        """Puts a plain word in the place of quoted text, so that nothing in it is taken for syntax."""
        word = f"__{len(self._quoted)}"
        self._quoted[word] = found[0]
        return word

    def _statement(self, text: str) -> Rule:
        if found := re.fullmatch(r"(at most )?one of (.+)", text):
            flags = [self._column(part, "number", "category").name for part in found[2].split(",")]
            self._require_numbers(*map(Name, flags))
            return OneOf(tuple(dict.fromkeys(flags)), bool(found[1]))
        if found := re.fullmatch(r"(.+)->(.+)", text):
            keys = [self._expression(key) for key in _tree(f"{found[1]},").elts]
            value = self._column(found[2], "number", "time", "category").name
            if value in names_in(*keys):
                raise ValueError(f"{value!r} is on both sides")
            return Dependency(tuple(keys), value)
        if found := re.fullmatch(r"(.+?) (exactly )?when (.+)", text):
            return Conditional(self._condition(found[1]), self._condition(found[3]), bool(found[2]))
        within = None
        if found := re.fullmatch(rf"(.+) within ({_NUMBER})", text):
            text, within = found[1], float(found[2])
        claim = self._condition(text)
        if claim.function == "==" and not any(map(self._is_text, claim.arguments)):
            return Formula(claim.arguments[0], claim.arguments[1], within)
        if within is not None:
            raise ValueError("`within` needs a formula of numbers")
        if claim.function in ("<", "<=", ">", ">="):
            return Bound(claim.arguments[0], claim.arguments[1], claim.function)
        return Conditional(claim)

    def _grid(self, text: str) -> Rule | None:
        name, _, rest = text.partition(" ")
        if found := re.fullmatch(rf"in steps of {_AMOUNT}(?: from {_AMOUNT})?", rest):
            column = self._column(name, "time" if found[2] else "number")
            step, start = _amount(found[1], found[2]), _amount(found[3], found[4])
            if not 0 < step < np.inf:
                raise ValueError("the step must be above zero")
            return grids.Steps(column.name, step, start, column.role == "time")
        if found := re.fullmatch(r"at (\d\d?):(\d\d)(?::(\d\d))?", rest):
            seconds = 3600.0 * int(found[1]) + 60 * int(found[2]) + int(found[3] or 0)
            return grids.Steps(self._column(name, "time").name, DAY, seconds % DAY, True)
        if (found := re.fullmatch(r"as (\w+)", rest)) and found[1].upper() in grids.FORMATS:
            return grids.Digits(self._column(name, "number").name, found[1].upper())
        if found := re.fullmatch(r"on (?:day (\d+)|the last day) of (.+)", rest):
            months = tuple(range(12)) if found[2] == "the month" else _positions(found[2], grids.MONTHS)
            return grids.DayOfMonth(self._column(name, "time").name, int(found[1] or grids.LAST_DAY), months)
        if found := re.fullmatch(r"on (.+)", rest):
            weekdays = tuple(range(5)) if found[1] == "weekdays" else _positions(found[1], grids.WEEKDAYS)
            return grids.Weekdays(self._column(name, "time").name, weekdays)
        return None

    def _column(self, text: str, *roles: str) -> Column:
        found = self._expression(_tree(text))
        if not isinstance(found, Name):
            raise ValueError(f"{found} stands where a column should")
        column = self._columns[found.name]
        if column.role not in roles:
            raise NotReleasedError(f"{column.name!r} is a {column.role}, and not a {roles[0]}")
        return column

    def _condition(self, text: str) -> Call:
        found = self._expression(_tree(text))
        if not isinstance(found, Call) or found.function not in _CONDITIONS:
            raise ValueError(f"{found} is neither true nor false; {_EXAMPLES}")
        return found

    def _expression(self, node: ast.expr, depth: int = 0) -> Expression:
        if depth > MAX_DEPTH:
            raise ValueError(f"terms and brackets pass the limit of {MAX_DEPTH}")

        def inner(*nodes: ast.expr) -> list[Expression]:
            return [self._expression(each, depth + 1) for each in nodes]

        match node:
            case ast.Name(word) if word in self._quoted and not self._quoted[word].startswith("`"):
                return Constant(ast.literal_eval(self._quoted[word]))
            case ast.Name(word) if word in self._quoted:
                return self._name(self._quoted[word][1:-1].replace("``", "`"))
            case ast.Name() | ast.Attribute():  # a name with dots needs no quotes
                return self._name(ast.unparse(node))
            case ast.Constant(int() | float() as value) if np.isfinite(float(value)):
                return Constant(value if isinstance(value, bool) else float(value))
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)) if np.isfinite(float(value)):
                return Constant(-float(value))
            case ast.UnaryOp(ast.USub(), operand):
                return self._call("-", Constant(0.0), *inner(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return self._call("not", *inner(operand))
            case ast.BinOp(left, operator, right) if type(operator) in _SYMBOLS:
                return self._call(_SYMBOLS[type(operator)], *inner(left, right))
            case ast.BoolOp(operator, operands):
                return reduce(lambda a, b: self._call(_SYMBOLS[type(operator)], a, b), inner(*operands))
            case ast.Compare(left, [ast.In() | ast.NotIn() as operator], [ast.List(choices) | ast.Tuple(choices)]):
                among = self._comparison("in", *inner(left, *choices))
                return among if isinstance(operator, ast.In) else call("not", among)
            case ast.Compare(left, operators, others) if all(type(operator) in _SYMBOLS for operator in operators):
                sides = inner(left, *others)
                steps = [self._comparison(_SYMBOLS[type(o)], *sides[i : i + 2]) for i, o in enumerate(operators)]
                return reduce(lambda a, b: call("and", a, b), steps)
            case ast.Call(ast.Name(function), arguments, []) if function in FUNCTIONS:
                if len(arguments) not in ARGUMENT_COUNTS.get(function, (1,)):
                    raise ValueError(f"{function} does not take {len(arguments)} argument(s)")
                return self._call(function, *inner(*arguments))
            case ast.Call():
                raise ValueError(f"an unknown function is called; there are {', '.join(FUNCTIONS)}")
        raise SyntaxError

    def _name(self, text: str) -> Name:
        name: Hashable = self._names.get(text)
        if text not in self._names:
            name = find_column(pd.DataFrame(columns=list(self._columns)), text, "name")
        if self._columns[name].role in ("identifier", "drop"):
            raise NotReleasedError(f"{name!r} is an identifier or is dropped, so the output has none of its values")
        return Name(name)

    def _call(self, function: str, *arguments: Expression) -> Call:
        if function != "missing":
            self._require_numbers(*arguments)
        for argument in arguments if function in CALENDAR_FUNCTIONS else ():
            if isinstance(argument, Name) and self._columns[argument.name].role != "time":
                raise NotReleasedError(f"{function} needs a timestamp, and {argument} is none")
        return Call(function, arguments)

    def _comparison(self, operator: str, first: Expression, *others: Expression) -> Call:
        if not others:
            raise SyntaxError
        sides = (self._literal(first, others[0]), *(self._literal(other, first) for other in others))
        if operator not in ("==", "!=", "in") or not all(map(self._is_text, sides)):
            self._require_numbers(*sides)
        return Call(operator, sides)

    def _literal(self, value: Expression, beside: Expression) -> Expression:
        """A constant as what the column beside it holds: one of its labels, or a time."""
        if not isinstance(value, Constant) or not isinstance(beside, Name):
            return value
        column = self._columns[beside.name]
        if column.role == "time" and isinstance(value.value, str):
            time = pd.Timedelta(value.value) if column.is_duration else pd.Timestamp(value.value)
            return Constant(value.value, float(column.encode(pd.Series([time]))[0]) + offset(column))
        if not holds_text(column):
            return value
        label = value.value if isinstance(value.value, str) else str(value)
        if label not in map(str, column.categories):
            raise NotReleasedError(f"{column.name!r} has no label {label!r} that enough subjects share")
        return Constant(label)

    def _is_text(self, expression: Expression) -> bool:
        if isinstance(expression, Constant):
            return isinstance(expression.value, str) and expression.seconds is None
        return isinstance(expression, Name) and holds_text(self._columns[expression.name])

    def _require_numbers(self, *expressions: Expression) -> None:
        for expression in filter(self._is_text, expressions):
            raise ValueError(f"{expression} is text, which can only be compared with text, by ==, != or in")


def _tree(text: str) -> Any:
    return ast.parse(text.strip(), mode="eval").body


def _amount(number: str | None, unit: str | None) -> float:
    numerator, _, denominator = (number or "0").partition("/")
    return float(numerator) / float(denominator or 1) * (SPAN_UNITS[f"{unit}s"] if unit else 1)


def _positions(text: str, words: Sequence[str]) -> tuple[int, ...]:
    listed = [word.strip().capitalize()[:3] for word in text.split(",")]
    if unknown := set(listed) - set(words):
        raise ValueError(f"{unknown.pop()!r} is not one of {', '.join(words)}")
    return tuple(sorted({words.index(word) for word in listed}))
