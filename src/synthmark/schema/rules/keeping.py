"""Makes synthetic rows keep their rules, and tells which rows cannot be mended."""

from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np

from synthmark.schema.rules.arithmetic import Bound, Formula
from synthmark.schema.rules.plan import Plan, Step
from synthmark.schema.rules.rows import Rows, hot_deck
from synthmark.schema.rules.rule import Rule

_SWEEPS = 4  # over all the rules, since mending one may break another
_BORROWINGS = 12  # rounds in which what cannot be mended takes another row's values


class Keeper:
    """Works on one batch of rows, in place.

    Parameters
    ----------
    rules : sequence of Rule
    rows : Rows
    rng : Generator
    fixed : collection of column names
        These are never changed.
    computed : dict
        The columns that have no values yet, each with its formula.
    clock : column name, optional
        A series' clock. It is fixed, and what it alone settles may leave the released range, as a later year does.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        rows: Rows,
        rng: np.random.Generator,
        fixed: Collection[Hashable] = (),
        computed: Mapping[Hashable, Formula] | None = None,
        clock: Hashable = None,
    ) -> None:
        self._rows, self._rng, self._computed, self._clock = rows, rng, computed or {}, clock
        self._fixed = {*fixed, clock, *(name for name, column in rows.columns.items() if not column.varies)}
        self._plan = Plan(rules, rows, self._fixed, self._computed)
        self._excused: dict[Rule, np.ndarray] = {}
        changed = {name for step in self._plan.steps for name in step.targets}
        self._ranged = [name for name in rows.encoded if name in changed and not self._follows_the_clock(name)]

    def _follows_the_clock(self, name: Hashable) -> bool:
        if self._plan.inputs.get(name) and self._plan.sources(name) - set(self._plan.inputs) == {self._clock}:
            return True
        bounds = [step for step in self._plan.steps if isinstance(step.rule, Bound)]
        return any(self._clock in step.rule.names and step.targets[:1] == (name,) for step in bounds)

    def mend(self) -> np.ndarray:
        """Mends what it can, and returns which rows are sound: they keep every rule, within the released ranges."""
        is_sound = np.ones(len(self._rows), bool)
        for faulty in self._mended().values():
            is_sound &= ~faulty
        return is_sound

    def _mended(self) -> dict[tuple[Hashable, ...], np.ndarray]:
        """For some columns, the rows in which they are still wrong."""
        has_changed = True
        for sweep in range(_SWEEPS):
            changes = [self._apply(step, sweep) for step in self._plan.steps]
            if not (has_changed := any(changes)):
                break
        faults: dict[tuple[Hashable, ...], np.ndarray] = {}
        for step in self._plan.steps:
            if has_changed or not step.targets:
                names = tuple(step.rule.names)
                faults[names] = self._wrong(step.rule) | faults.get(names, False)
        for name in self._ranged:
            column, x = self._rows.columns[name], self._rows.encoded[name]
            is_outside = (x < column.low) | (x > column.high) | (np.isnan(x) & (column.missing == 0))
            faults[name,] = is_outside | faults.get((name,), False)
        return {names: rows for names, rows in faults.items() if rows.any()}

    def _apply(self, step: Step, sweep: int) -> bool:
        """Returns whether any row had to be mended."""
        if not step.targets:
            return False
        # If the best target did not do, the last sweep tries the next.
        target = step.targets[min(sweep // (_SWEEPS - 1), len(step.targets) - 1)]
        if (formula := self._computed.get(target)) is step.rule and formula is not None:
            self._rows.encoded[target][:] = self._rows.encode(target, formula.solution(self._rows, target))
        chosen = np.flatnonzero(self._wrong(step.rule))
        if len(chosen):
            step.rule.mend(self._rows, target, chosen, self._rng)
        return len(chosen) > 0

    def _wrong(self, rule: Rule) -> np.ndarray:
        is_unsound = rule.unsound(self._rows)
        if not rule.exceptions:
            return is_unsound
        if rule not in self._excused:
            self._excused[rule] = self._exceptions(rule)
        return is_unsound & ~self._excused[rule]

    def _exceptions(self, rule: Rule) -> np.ndarray:
        """The rows that may go on breaking a rule, at the real rate: those that the method put furthest from it."""
        rows = self._rows
        is_candidate = rule.broken(rows)
        for other, _ in self._plan.steps:  # such as a bound that even the exceptions to a formula keep
            if not other.exceptions and set(other.names) <= set(rule.names):
                is_candidate &= ~other.broken(rows)
        candidates = self._rng.permutation(np.flatnonzero(is_candidate))
        furthest = candidates[np.argsort(-rule.discrepancy(rows)[candidates], kind="stable")]
        is_excused = np.zeros(len(rows), bool)
        is_excused[furthest[: int(rule.exceptions * len(rows) + self._rng.random())]] = True
        return is_excused

    def force(self) -> None:
        """As `mend`, where rows cannot be drawn again: what stays wrong takes the values of a sound neighbour."""
        rows = self._rows
        for attempt in range(_BORROWINGS):
            if not (faults := self._mended()):
                return
            is_sound = ~np.any(list(faults.values()), axis=0)
            donors = hot_deck(is_sound, rows.runs)
            for names, is_faulty in faults.items():
                sources = [name for name in rows.encoded if name in self._plan.sources(*names) - self._fixed]
                # A whole run changes only if its own rows have not helped.
                is_whole_run = attempt >= _BORROWINGS // 3 or set(sources) - set(self._plan.inputs) <= rows.constant
                self._borrow(sources, np.flatnonzero(is_faulty), is_sound, donors, is_whole_run)
        self._mended()
        for name in self._ranged:
            column, x = rows.columns[name], rows.encoded[name]
            if self._clock not in self._plan.sources(name):
                np.clip(x, column.low, column.high, out=x)
            if not column.missing:
                x[np.isnan(x)] = column.low

    def _borrow(
        self, names: list[Hashable], chosen: np.ndarray, is_sound: np.ndarray, donors: np.ndarray, is_whole_run: bool
    ) -> None:
        rows, donors = self._rows, donors[chosen]
        if is_whole_run and is_sound.any():
            strangers = self._rng.choice(np.flatnonzero(is_sound), rows.runs.max() + 1)
            donors = strangers[rows.runs[chosen]]
        for name in names:
            rows.put(name, chosen, rows.encoded[name][donors])
