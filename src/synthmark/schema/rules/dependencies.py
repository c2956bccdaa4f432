"""Functional dependencies: one or more keys settle another column, as a code does its label."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.rules.expressions import Expression, Name, evaluate, quoted
from synthmark.schema.rules.relations import FunctionalDependency
from synthmark.schema.rules.rows import Rows, combination_codes, hot_deck, same
from synthmark.schema.rules.rule import Rule

_MOST_UNLISTED = 0.02  # of rows; where more have a key that is withheld, synthetic rows may have new keys too


@dataclass(frozen=True, eq=False, repr=False)
class Dependency(Rule):
    """keys -> value. Its table lists only the combinations that enough subjects share."""

    keys: tuple[Expression, ...]
    value: Hashable
    table: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # a row of encoded keys and their value
    unlisted: float = 1.0  # the share of real rows whose keys the table lacks

    @property
    def statement(self) -> str:
        return f"{', '.join(map(str, self.keys))} -> {quoted(self.value)}"

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return (*self.keys, Name(self.value))

    @property
    def key_names(self) -> list[Hashable]:
        """The keys that are plain columns."""
        return [key.name for key in self.keys if isinstance(key, Name)]

    def _key_values(self, rows: Rows) -> tuple[list[Floats], np.ndarray]:
        """Each key, and the rows that have them all. A withheld label is no key."""
        keys = [rows.encoded[key.name] if isinstance(key, Name) else evaluate(key, rows) for key in self.keys]
        has_keys = ~np.isnan(np.sum(keys, axis=0))
        for name in self.key_names:
            has_keys &= rows.encoded[name] != rows.columns[name].pooled_code
        return keys, has_keys

    def fitted(self, rows: Rows, subjects: Subjects, min_subjects: int) -> Self:
        keys, has_keys = self._key_values(rows)
        value, groups = rows.encoded[self.value], combination_codes(keys)
        combinations = combination_codes([*keys, value])
        _, firsts, sizes = np.unique(combinations, return_index=True, return_counts=True)

        # Each key settles the value that it most often has.
        by_size = np.argsort(-sizes, kind="stable")
        usual = by_size[np.unique(groups[firsts[by_size]], return_index=True)[1]]
        exceptions = has_keys & (combinations != usual[groups])

        sharers = subjects.count(combinations.astype(float))[2]
        is_listed = (sharers[usual] >= min_subjects) & has_keys[firsts[usual]]
        table = np.column_stack([x[firsts[usual[is_listed]]] for x in (*keys, value)])
        table = table[np.lexsort(table.T[::-1])]  # in order of appearance, it would tell of the first rows
        unlisted = has_keys & ~is_listed[groups]
        return replace(self, table=table, exceptions=float(exceptions.mean()), unlisted=float(unlisted.mean()))

    def learned(self) -> dict[str, Any]:
        return super().learned() | {"table": self.table, "unlisted": self.unlisted}

    def entries(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position in the table, or -1, and whether it has its keys."""
        keys, has_keys = self._key_values(rows)
        listed = len(self.table)
        codes = combination_codes(np.concatenate([own, x]) for own, x in zip(self.table.T, keys, strict=False))[listed:]
        return np.where(codes < listed, codes, -1), has_keys

    def _values_at(self, entries: np.ndarray) -> Floats:
        return np.append(self.table[:, -1], np.nan)[entries]

    def broken(self, rows: Rows) -> np.ndarray:
        """A key that the table lacks breaks no rule."""
        entries, _ = self.entries(rows)
        return (entries >= 0) & ~same(rows.encoded[self.value], self._values_at(entries))

    @property
    def _is_closed(self) -> bool:
        return self.unlisted <= _MOST_UNLISTED and len(self.key_names) == len(self.keys) and len(self.table) > 0

    def unsound(self, rows: Rows) -> np.ndarray:
        entries, has_keys = self.entries(rows)
        is_wrong = ~same(rows.encoded[self.value], self._values_at(entries))
        return np.where(entries >= 0, is_wrong, has_keys & self._is_closed)

    def discrepancy(self, rows: Rows) -> Floats:
        """An exception has another value. It does not have a new key."""
        return self.broken(rows).astype(float)

    def targets(self, rows: Rows) -> list[Hashable]:
        return [self.value, *self.key_names]

    def mend(self, rows: Rows, target: Hashable, chosen: np.ndarray, rng: np.random.Generator) -> None:
        if target != self.value:  # something else has settled the value, so a key must give way
            self._borrow(rows, target, chosen, ~self.unsound(rows), self.names)
            return
        entries, _ = self.entries(rows)
        if len(new := chosen[entries[chosen] < 0]):
            self._replace_keys(rows, new, entries >= 0)
            entries, _ = self.entries(rows)
        listed = chosen[entries[chosen] >= 0]
        rows.put(target, listed, self._values_at(entries[listed]))

    def _replace_keys(self, rows: Rows, new: np.ndarray, is_listed: np.ndarray) -> None:
        """A single key becomes the nearest listed one. Of several, the one with the fewest values gives way."""
        if len(self.keys) == 1:
            known, name = self.table[:, 0], self.key_names[0]
            middles = (known[1:] + known[:-1]) / 2
            rows.put(name, new, known[np.searchsorted(middles, rows.encoded[name][new])])
        else:
            coarsest = int(np.argmin([len(np.unique(key)) for key in self.table.T[:-1]]))
            self._borrow(rows, self.key_names[coarsest], new, is_listed, self.key_names)

    @staticmethod
    def _borrow(rows: Rows, name: Hashable, chosen: np.ndarray, is_donor: np.ndarray, among: list[Hashable]) -> None:
        """Takes a column's value from a donor that agrees in the other columns."""
        groups = combination_codes(rows.encoded[other] for other in among if other != name)
        rows.put(name, chosen, rows.encoded[name][hot_deck(is_donor, groups)[chosen]])


def whole_dependencies(rules: Sequence[Rule], columns: Sequence[Column]) -> list[FunctionalDependency]:
    """By position among the columns: the rules in which one of them settles another in every row."""
    positions = {column.name: j for j, column in enumerate(columns)}
    found = []
    for rule in rules:
        if not isinstance(rule, Dependency) or rule.exceptions or rule.unlisted or len(rule.keys) > 1:
            continue
        if rule.key_names and set(rule.names) <= set(positions) and len(rule.table):
            key = positions[rule.key_names[0]]
            if columns[key].pooled_code is None:
                found.append(FunctionalDependency(key, positions[rule.value], rule.table[:, 0], rule.table[:, 1]))
    return found
