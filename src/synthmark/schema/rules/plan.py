"""Which column each rule changes, and in what order, so that mending one rule does not undo another."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from synthmark.schema.rules.arithmetic import Formula
from synthmark.schema.rules.conditionals import Conditional
from synthmark.schema.rules.dependencies import Dependency
from synthmark.schema.rules.grids import DayGrid, Grid
from synthmark.schema.rules.rows import Rows
from synthmark.schema.rules.rule import Rule


class Step(NamedTuple):
    """With no target, the rule is only checked."""

    rule: Rule
    targets: tuple[Hashable, ...]


class Plan:
    """The steps, and for each computed column the columns that it is computed from."""

    def __init__(
        self,
        rules: Sequence[Rule],
        rows: Rows,
        fixed: Collection[Hashable],
        computed: Mapping[Hashable, Formula] | None = None,
    ) -> None:
        """`fixed` columns are never changed, and `computed` ones have their formula already. Values do not matter."""
        self._rows, self._fixed = rows, fixed
        self._on_days = {rule.name for rule in rules if isinstance(rule, DayGrid)}
        self.inputs: dict[Hashable, set[Hashable]] = {}
        self.formulas: dict[Hashable, Formula] = {}
        self.settled: set[Hashable] = set()  # the columns of which a rule leaves nothing to chance

        setting = [self._assign(rule, [name]) for name, rule in (computed or {}).items()]
        waiting = [rule for rule in rules if rule.sets_target and rule not in self.formulas.values()]
        setting += [self._assign(rule, self._candidates(rule)) for rule in sorted(waiting, key=_priority)]
        setting.sort(key=lambda step: len(self.sources(*step.targets)))
        keys = {name for rule in rules if isinstance(rule, Dependency) for name in rule.key_names}
        nudging = [self._nudge(rule, keys) for rule in rules if not rule.sets_target]
        grids = [step for step in nudging if isinstance(step.rule, Grid)]
        self.steps = [*grids, *setting, *(step for step in nudging if not isinstance(step.rule, Grid))]

    def sources(self, *names: Hashable) -> set[Hashable]:
        """These columns, and all that they are computed from."""
        return sources_of(self.inputs, names)

    def _movable(self, rule: Rule) -> list[Hashable]:
        """Its targets. What is constant within a run comes last."""
        names = [name for name in rule.targets(self._rows) if name not in self._fixed]
        return sorted(names, key=lambda name: name in self._rows.constant)

    def _candidates(self, rule: Rule) -> list[Hashable]:
        """What is constant within a run cannot follow what is not, and a computed date would miss its days."""
        names, constant = self._movable(rule), self._rows.constant
        if not set(rule.names) <= constant:
            names = [name for name in names if name not in constant]
        avoided = self._on_days if isinstance(rule, Formula) else self.settled
        return sorted(names, key=lambda name: name in avoided)

    def _assign(self, rule: Rule, names: list[Hashable]) -> Step:
        """The first target that nothing else settles, and that none of the rule's other columns follows from."""
        for target in names:
            others = set(rule.names) - {target}
            is_taken = target in self.settled and not isinstance(rule, Conditional)
            is_taken |= target in self.formulas and self.formulas[target].is_complete
            if is_taken or target in self.sources(*others):
                continue
            self.inputs[target] = self.inputs.get(target, set()) | others
            if not isinstance(rule, Conditional):
                self.settled.add(target)
            if isinstance(rule, Formula):
                self.formulas[target] = rule
            return Step(rule, (target,))
        return Step(rule, ())

    def _nudge(self, rule: Rule, keys: set[Hashable]) -> Step:
        """Bounds and grids move only what is not computed. Moving a key would change what it settles."""
        names = [name for name in self._movable(rule) if name not in self.settled]
        return Step(rule, tuple(sorted(names, key=lambda name: (name in self._rows.constant, name in keys))))


def sources_of(inputs: Mapping[Hashable, set[Hashable]], names: Collection[Hashable]) -> set[Hashable]:
    """The named columns, their inputs, the inputs of those, and so on."""
    found, waiting = set(names), list(names)
    while waiting:
        new = inputs.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def _priority(rule: Rule) -> tuple[int, int]:
    """Formulas choose their target first, and then the finest keys."""
    if isinstance(rule, Dependency):
        return 1, -len(rule.table)
    return (0 if isinstance(rule, Formula) else 2), 0
