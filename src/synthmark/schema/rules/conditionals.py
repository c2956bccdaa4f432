"""Rules that apply to some rows only: a value that is missing, zero or a certain label when another column says so."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from synthmark.schema.rules.expressions import Call, Constant, Expression, Name, evaluate, names_in
from synthmark.schema.rules.rows import Rows, hot_deck
from synthmark.schema.rules.rule import Rule


@dataclass(frozen=True, eq=False, repr=False)
class Conditional(Rule):
    """A claim that is true when a condition is, or exactly then. With no condition, it is always true."""

    claim: Expression
    condition: Expression | None = None
    exactly: bool = False

    @property
    def statement(self) -> str:
        if self.condition is None:
            return str(self.claim)
        return f"{self.claim} {'exactly when' if self.exactly else 'when'} {self.condition}"

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return (self.claim,) if self.condition is None else (self.claim, self.condition)

    @property
    def sets_target(self) -> bool:
        """One that only rules some values out leaves the rest to the method."""
        return self.exactly or self.condition is None or not _only_excludes(self.claim)

    def broken(self, rows: Rows) -> np.ndarray:
        claim = evaluate(self.claim, rows)
        condition = np.ones(len(rows)) if self.condition is None else evaluate(self.condition, rows)
        return np.abs(condition - claim) == 1 if self.exactly else condition - claim == 1

    def targets(self, rows: Rows) -> list[Hashable]:
        """The claim's column. Where the two go together, the condition's column can give way too."""
        cause = names_in(self.condition) if self.exactly and self.condition else []
        return names_in(self.claim)[:1] + (cause[:1] if len(set(cause)) == 1 else [])

    def mend(self, rows: Rows, target: Hashable, chosen: np.ndarray, rng: np.random.Generator) -> None:
        """Sets the value that the claim names. Where it names none, a row of the wanted kind gives its own."""
        if self.condition is not None and target not in names_in(self.claim):
            return Conditional(self.condition, self.claim, True).mend(rows, target, chosen, rng)
        claim = evaluate(self.claim, rows)
        were_false, were_true = chosen[claim[chosen] == 0], chosen[claim[chosen] == 1]
        x, is_sound = rows.encoded[target].copy(), ~self.broken(rows)  # a copy, since a donor may be mended too
        match self.claim:
            case Call("missing", (Name(),)):
                rows.put(target, were_false, np.nan)
            case Call("==", (Name(name), value)) if name == target:
                values = rows.encode(target, evaluate(value, rows)[were_false])
                rows.put(target, were_false[~np.isnan(values)], values[~np.isnan(values)])
            case _:  # the best donors are under the condition too
                is_alike = is_sound if self.condition is None else is_sound & (evaluate(self.condition, rows) == 1)
                rows.put(target, were_false, x[_donors(claim == 1, is_alike)[were_false]])
        if len(were_true):
            rows.put(target, were_true, x[_donors(claim == 0, is_sound)[were_true]])
        return None


def _only_excludes(claim: Expression) -> bool:
    match claim:
        case Call("!=", (Name(), Constant())) | Call("not", (Call("in"),)):
            return True
    return False


def _donors(is_of_kind: np.ndarray, is_sound: np.ndarray) -> np.ndarray:
    """Sound rows of the kind. A method may make none of a rare kind, which must not be lost for that."""
    is_both = is_of_kind & is_sound
    return hot_deck(is_both if is_both.any() else is_of_kind)
