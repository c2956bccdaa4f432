"""What every kind of rule can do: print itself, check rows, learn from real ones, and mend synthetic ones."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, Context
from typing import Any, Self

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.rules.expressions import Expression, names_in
from synthmark.schema.rules.rows import Rows

_ROUNDED_UP = Context(prec=2, rounding=ROUND_CEILING)  # so that a printed rule allows the rows that it came from


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """Something that real rows keep. `str(rule)` is the text that would declare it.

    Attributes
    ----------
    exceptions : float
        The share of rows that may break it.
    names : list
        The columns that it names.
    """

    exceptions: float = field(default=0.0, kw_only=True)

    def __str__(self) -> str:
        if not self.exceptions:
            return self.statement
        percent = _ROUNDED_UP.create_decimal(f"{100 * self.exceptions:.9g}").normalize()
        return f"{self.statement} except {percent:f}%"

    def __repr__(self) -> str:
        return f"<Rule {self}>"

    @property
    def statement(self) -> str:
        """Its text, without the exceptions."""
        raise NotImplementedError

    @property
    def expressions(self) -> tuple[Expression, ...]:
        raise NotImplementedError

    @property
    def names(self) -> list[Hashable]:
        return list(dict.fromkeys(names_in(*self.expressions)))

    def broken(self, rows: Rows) -> np.ndarray:
        """Which rows break it. A row that lacks a value that it needs does not."""
        raise NotImplementedError

    def fitted(self, rows: Rows, subjects: Subjects, min_subjects: int) -> Self:
        """With the share of exceptions, and whatever else it holds, taken from these real rows."""
        return replace(self, exceptions=float(self.broken(rows).mean()))

    def learned(self) -> dict[str, Any]:
        """The fields that a model file stores beside its text."""
        return {"exceptions": self.exceptions}

    # How it is kept.

    @property
    def sets_target(self) -> bool:
        """Whether it computes its target from the other columns, or only nudges it."""
        return True

    def targets(self, rows: Rows) -> list[Hashable]:
        """The columns that `mend` can change, the best first."""
        return []

    def unsound(self, rows: Rows) -> np.ndarray:
        """Which synthetic rows must be mended."""
        return self.broken(rows)

    def discrepancy(self, rows: Rows) -> Floats:
        """How far each row is from keeping it. The furthest become its exceptions."""
        return np.zeros(len(rows))

    def mend(self, rows: Rows, target: Hashable, chosen: np.ndarray, rng: np.random.Generator) -> None:
        """Changes the target in the chosen rows, given by number, so that they keep the rule if they can."""
        raise NotImplementedError

    def recoded_column(self, rows: Rows) -> Column | None:
        """One column that can stand for all that it names, and whose every value keeps it, if there is one."""
        return None

    def recode(self, rows: Rows) -> Floats:
        """The values of `recoded_column`."""
        raise NotImplementedError

    def restore(self, rows: Rows, recoded: Floats) -> None:
        """The inverse of `recode`, in place."""
        raise NotImplementedError
