"""Finds flags of which one is set, labels that are bands of a number, and the causes of gaps and zeros."""

from collections.abc import Hashable

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.rules.arithmetic import Formula, OneOf
from synthmark.schema.rules.conditionals import Conditional
from synthmark.schema.rules.dependencies import Dependency
from synthmark.schema.rules.expressions import Call, Expression, Name, call
from synthmark.schema.rules.rows import holds_text, unit_of
from synthmark.schema.rules.search.evidence import EVIDENCE_PER_EXCEPTION, MOST_EXCEPTIONS, Search, roundest
from synthmark.schema.rules.search.states import State, condition_of, constant_of, count_states, released_levels

_MOST_BANDS = 10
_TABLE_KEYS, _TABLE_ROWS = 50, 1000  # so many keys are nearly all shared in so many rows
_LEAST_CAUSE = 0.02  # of rows, for a cause that explains only some gaps or zeros
_ONE_WAY_EVIDENCE = 3  # times the usual, since any strong link leaves some combination empty
_ROUND_DIGITS = 2  # a threshold with no more, or half of one, is nobody's own value
_FIRST_LOOK = 200  # rows


def find_flags(search: Search) -> None:
    """Groups flags that are never set together, in the order of the columns."""
    flags = [name for name in search.amounts if search.is_free(name) and _is_flag(search, name)]
    is_set = {name: search.rows.numbers(name) == 1 for name in flags}
    while len(flags) > 1 and not search.deadline.expired:
        group, taken = flags[:1], is_set[flags[0]].copy()
        for name in flags[1:]:
            overlap = np.count_nonzero(taken & is_set[name])
            if overlap * EVIDENCE_PER_EXCEPTION <= taken.mean() * is_set[name].sum():
                group.append(name)
                taken |= is_set[name]
        allows_none = taken.mean() < 1 - MOST_EXCEPTIONS
        if allows_none:  # a rare flag misses the others by chance
            group = [
                n for n in group if (taken.mean() - is_set[n].mean()) * is_set[n].sum() >= search.least_evidence / 2
            ]
        commonest = max(group, key=lambda name: is_set[name].sum(), default=None)
        is_found = len(group) > 1 and search.accept(OneOf(tuple(group), allows_none), commonest, MOST_EXCEPTIONS)
        flags = [name for name in flags if name not in group] if is_found else flags[1:]


def _is_flag(search: Search, name: Hashable) -> bool:
    values = search.distinct[name]
    return len(values) == 2 and set(search.rows.with_column(name, values).numbers(name)) == {0, 1}


def find_thresholds(search: Search) -> None:
    """Columns whose every value goes with one interval of a number."""
    numbers = [name for name in search.with_role("number") if len(search.distinct[name]) > 2]
    x = search.matrix(numbers)[:_FIRST_LOOK]
    for target in search.in_time(search.names):
        count = len(search.distinct[target])
        if not search.is_free(target) or not 2 <= count <= _MOST_BANDS or not numbers:
            continue
        # Sorted by the right number, the target changes only between bands.
        labels = search.probe.encoded[target][:_FIRST_LOOK]
        known = x[~np.isnan(labels)]
        orders = np.argsort(known, axis=0, kind="stable")
        is_change = np.diff(labels[~np.isnan(labels)][orders], axis=0) != 0
        changes = (is_change & ~np.isnan(np.take_along_axis(known, orders, axis=0))[1:]).sum(axis=0)
        for j in np.flatnonzero((changes < count) & (changes > 0)):
            # Several bands of a number with few values read better as a table.
            is_table = count > 2 and not search.rows.columns[target].missing and len(search.rows) > _TABLE_ROWS
            is_finer = len(search.distinct[numbers[j]]) > (_TABLE_KEYS if is_table else 2 * count)
            if is_finer and search.can_follow(target, numbers[j]) and _accept_bands(search, target, numbers[j]):
                break


def _accept_bands(search: Search, target: Hashable, number: Hashable) -> bool:
    rows, levels = search.rows, released_levels(search, target, _MOST_BANDS)
    x = np.where(np.isnan(rows.encoded[target]), np.nan, rows.numbers(number))
    rules = []
    for level in levels:
        is_inside = rows.encoded[target] == level
        condition = _interval(search, number, x, is_inside)
        # A band that is only zero is the other way round: the label is the cause of the zero.
        if condition is None or not np.nan_to_num(x[is_inside]).any():
            return False
        claim = call("==", Name(target), constant_of(rows, target, level))
        rules.append((np.nanmin(x[is_inside]), Conditional(claim, condition, True)))
    bands = [rule for _, rule in sorted(rules, key=lambda item: item[0])]
    # Each threshold was fitted to two rows.
    if len(bands) < 2 or max(search.evidence(rule, target) for rule in bands) < search.least_evidence + 2 * len(bands):
        return False
    for rule in bands[len(bands) == 2 :]:  # of two bands, one says it all
        search.add(search.fit(rule), target)
    search.settled[target] = search.rules[-1]
    return True


def _interval(search: Search, name: Hashable, x: Floats, is_inside: np.ndarray) -> Expression | None:
    """The condition on a number, whose values are x, that picks just these rows, if there is one."""
    inside, outside = x[is_inside & ~np.isnan(x)], x[~is_inside & ~np.isnan(x)]
    if not len(inside) or not len(outside):
        return None
    below, above = outside[outside < inside.min()], outside[outside > inside.max()]
    if len(below) + len(above) < len(outside):
        return None
    sides = []
    if len(below):
        sides.append(_threshold(search, name, below.max(), inside.min(), (">", ">=")))
    if len(above):
        sides.append(_threshold(search, name, inside.max(), above.min(), ("<=", "<")))
    known = [side for side in sides if side is not None]
    return None if len(known) < len(sides) else known[0] if len(known) == 1 else call("and", *known)


def _threshold(search: Search, name: Hashable, last: float, first: float, operators: tuple[str, str]) -> Call | None:
    """A round number between one band's last value and the next one's first. It is never one subject's own."""
    column, third = search.rows.columns[name], (first - last) / 3
    between = [roundest(last + third, first - third)] if first - last > 1.5 * unit_of(column) else []

    def is_released(cut: float) -> bool:
        is_round = float(f"{2 * cut:.{_ROUND_DIGITS}g}") == 2 * cut or float(f"{cut:.{_ROUND_DIGITS}g}") == cut
        is_own = cut in (last, first) and not is_round and not search.is_shared(search.rows.numbers(name) == cut)
        return not is_own and column.low <= cut - column.base <= column.high

    cut = next(filter(is_released, [roundest(last, first), first, last, *between]), None)
    if cut is None:
        return None
    return call(operators[int(cut != last)], Name(name), cut)


def find_causes(search: Search) -> None:
    """A gap, a zero or a label that comes exactly when another column is in certain states."""
    names = [name for name in search.names if not _follows_a_formula(search, name)]
    states, owners, together, count = count_states(search, names)
    kinds = ("missing", "zero", "level")
    for i in search.in_time(sorted(range(len(states)), key=lambda i: (kinds.index(states[i].kind), -i))):
        if states[i].name != search.clock and 0 < together[i, i] < count:
            _find_cause(search, states, owners, i, together[i], np.diagonal(together), count)


def _follows_a_formula(search: Search, name: Hashable) -> bool:
    rule = search.settled.get(name)
    return isinstance(rule, OneOf) or (isinstance(rule, Formula) and rule.is_complete)


def _find_cause(
    search: Search, states: list[State], owners: np.ndarray, i: int, both: Floats, sizes: Floats, count: int
) -> None:
    """`both` has the rows that each state shares with state i, and `sizes` those that it has in all, of `count`."""
    effect = states[i]
    if effect.kind == "level" and (not search.is_free(effect.name) or not holds_text(search.rows.columns[effect.name])):
        return
    claim = condition_of(search, [effect], [effect])
    if claim is None:
        return

    def causes(owner: int, is_cause: np.ndarray) -> Expression | None:
        own = np.flatnonzero(owners == owner)
        name, chosen = states[own[0]].name, [states[j] for j in own[is_cause[own]]]
        if not chosen or not search.can_follow(effect.name, name) or name in settling:
            return None
        if effect.kind == "level" and len(chosen) > 1:
            return None
        return condition_of(search, [states[j] for j in own], chosen)

    # What a key settles needs no cause among that key's own sources.
    rule = search.settled.get(effect.name)
    settling = search.sources(*rule.names) if isinstance(rule, Dependency) else set()
    is_mostly = both > sizes / 2
    mismatches = sizes[i] + np.bincount(owners, np.where(is_mostly, sizes - 2 * both, 0))
    allowed = min(sizes[i], count - sizes[i]) / EVIDENCE_PER_EXCEPTION
    has_labels = np.bincount(owners, is_mostly & [state.kind == "level" for state in states]) > 0
    for owner in np.lexsort((~has_labels, mismatches))[: np.count_nonzero(mismatches <= allowed)]:
        condition = causes(owner, is_mostly)
        if condition and search.accept(Conditional(claim, condition, True), effect.name, MOST_EXCEPTIONS):
            return
    if effect.kind == "level" or _accept_interval(search, effect, claim, settling):
        return

    # Otherwise, the one cause that accounts for most of them.
    is_always = (both == sizes) & (sizes >= _LEAST_CAUSE * count)
    covered = np.bincount(owners, np.where(is_always, sizes, 0))
    for owner in np.argsort(-covered, kind="stable")[: np.count_nonzero(covered >= sizes[i] / 10)]:
        if sizes[i] - covered[owner] > (count - covered[owner]) / 2:  # it is the usual thing in other rows too
            return
        if condition := causes(owner, is_always):
            one_way = Conditional(claim, condition)
            if search.accept(one_way, effect.name, evidence=search.evidence(one_way, effect.name) / _ONE_WAY_EVIDENCE):
                return


def _accept_interval(search: Search, effect: State, claim: Expression, settling: set[Hashable]) -> bool:
    """Gaps or zeros that come exactly on one side of a threshold."""
    numbers = search.with_role("number")
    x, is_inside = search.numbers_of_probe, effect.holds(search.probe)
    if not numbers or is_inside.all() or not is_inside.any():
        return False
    inside, outside = x[is_inside], x[~is_inside]
    is_apart = np.fmax.reduce(inside) < np.fmin.reduce(outside)
    is_apart |= np.fmin.reduce(inside) > np.fmax.reduce(outside)
    for name in (numbers[j] for j in np.flatnonzero(is_apart)):
        if name not in settling and search.can_follow(effect.name, name):
            condition = _interval(search, name, search.rows.numbers(name), effect.holds(search.rows))
            if condition and search.accept(Conditional(claim, condition, True), effect.name):
                return True
    return False
