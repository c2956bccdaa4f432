"""Finds bounds: one column below another, a sum below a column, and a constant that a sum or difference stops at."""

from collections.abc import Hashable
from itertools import combinations, product

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.rules.arithmetic import Bound, Formula
from synthmark.schema.rules.expressions import Constant, Name, call, weighted_sum
from synthmark.schema.rules.grids import Digits
from synthmark.schema.rules.search.dates import YEARS
from synthmark.schema.rules.search.evidence import Search

_MOST_EXCEPTIONS = 0.002  # of rows; a bound with more is only a strong correlation
_FIRST_LOOK = 50  # rows, which already rule out most pairs
_NEAR = 0.1  # of the typical slack: a row this near to a bound presses on it
_LEAST_PRESSING = 0.005  # of rows
_OFTEN = 0.1  # of rows: columns that would cross this often by chance need none to press on the bound
_LEAST_ON_EDGE = 0.02  # of rows, for a constant to be a bound and not just the most extreme value
_FEWEST_PAIRS_ON_EDGE = 5  # different ones; fewer are only each column's own end
_FINER = 10  # times as many distinct values, for a column to be of another scale
_MOST_PARTS = 8  # columns below another that are tried in sums
_MOST_EDGE_COLUMNS = 200


def find_bounds(search: Search) -> None:
    formatted = {rule.name for rule in search.rules if isinstance(rule, Digits) and rule.format == "HHMM"}
    numbers = [name for name in search.with_role("number") if len(search.distinct[name]) > 1]
    spans = [name for name in search.with_role("time") if name not in search.timestamps]
    amounts = [name for name in numbers if name not in formatted]
    _find_days_of_months(search, numbers)
    known = len(search.rules)
    _find_edges(search, [name for name in amounts if len(search.distinct[name]) >= _FEWEST_PAIRS_ON_EDGE])
    edges = [rule for rule in search.rules[known:] if isinstance(rule, Bound)]
    for names in (search.timestamps, [name for name in numbers if name in formatted]):
        _find_orders(search, names, is_time=True)
    for names in (amounts, spans):
        for total, parts in search.in_time(_find_orders(search, names, is_time=False).items()):
            _find_sum_below(search, total, parts)
    search.drop([edge for edge in edges if any(_follows(search, edge, other) for other in edges)])


def _find_days_of_months(search: Search, numbers: list[Hashable]) -> None:
    """A date that is held as three numbers must exist."""

    def running(low: float, high: float) -> list[Hashable]:
        whole = [name for name in numbers if search.rows.columns[name].decimals == 0 and search.is_free(name)]
        return [name for name in whole if low <= search.distinct[name][0] and search.distinct[name][-1] <= high]

    days = [name for name in running(1, 31) if len(search.distinct[name]) == 31]
    months = [name for name in running(1, 12) if search.distinct[name][-1] == 12]
    years = [(Name(name),) for name in running(*YEARS)]
    for day, month in product(days, months):
        for year in [*years, ()]:
            rule = Bound(Name(day), call("days_in_month", Name(month), *year))
            # Few pairs of columns have just these values, so less evidence will do.
            if search.accept(rule, day, evidence=2 * search.evidence_of_rows(rule, day)):
                break


def _follows(search: Search, edge: Bound, other: Bound) -> bool:
    """Whether two edges differ only in one column, and an order between those makes the first needless."""
    differing = set(edge.names) ^ set(other.names)
    is_alike = len(differing) == 2 and (edge.right, edge.operator) == (other.right, other.operator)
    if not is_alike or not _is_known(search, *differing):
        return False
    gaps = edge.slack(search.rows) - other.slack(search.rows)
    return bool((gaps >= 0).all() and gaps.any())


def _is_known(search: Search, *names: Hashable) -> bool:
    bounded = (set(rule.names) for rule in search.rules if isinstance(rule, Bound))
    computed = [name for name in names if isinstance(search.settled.get(name), Formula)]
    is_of_its_inputs = any(set(names) <= search.sources(name) for name in computed)
    return (
        len(computed) == len(names)
        or is_of_its_inputs
        or (search.is_implied(*names) and not _are_some_inputs(search, *names))
        or any(set(names) == known for known in bounded)
    )


def _are_some_inputs(search: Search, *names: Hashable) -> bool:
    """Whether a formula takes these columns and others too. Its result's range then says nothing of their order."""
    formulas = [target for target, rule in search.settled.items() if isinstance(rule, Formula)]
    return any(set(names) < search.inputs[target] for target in formulas)


def _find_orders(search: Search, names: list[Hashable], is_time: bool) -> dict[Hashable, list[Hashable]]:
    """Returns the columns below each, the nearest first. An order that follows from two others is left out."""
    if len(names) < 2:
        return {}
    x = search.matrix(names)
    lows, highs = np.fmin.reduce(x), np.fmax.reduce(x)
    ascending = np.argsort(np.nansum(x, axis=0) / np.maximum((~np.isnan(x)).sum(axis=0), 1), kind="stable")
    is_below, below = np.eye(len(names), dtype=bool), {}  # is_below[high, low]: known never to cross
    for high in search.in_time(ascending):
        candidates = ascending[::-1][highs[ascending[::-1]] > lows[high]]
        for rows in (x[:_FIRST_LOOK], x):
            crossings = (rows[:, candidates] > rows[:, [high]]).sum(axis=0)
            candidates = candidates[(crossings <= 1 + 2 * _MOST_EXCEPTIONS * len(rows)) & (candidates != high)]
        for low in search.in_time(candidates):
            if is_below[high, low] or not (order := _order(search, names[low], names[high], is_time)):
                continue
            is_below[high, low] = True
            if not search.rows.columns[names[low]].missing:  # a gap would break the chain
                is_below[high] |= is_below[low]
            if not _is_known(search, *order.names):
                search.add(order, names[high])
        below[names[high]] = [names[low] for low in candidates if lows[low] >= 0 and not (x[:, low] > x[:, high]).any()]
    return below


def _order(search: Search, low: Hashable, high: Hashable, is_time: bool) -> Bound | None:
    rule = Bound(Name(low), Name(high))
    slack = rule.slack(search.rows)
    if np.mean(slack < 0) > _MOST_EXCEPTIONS or np.isnan(slack).all():
        return None
    rule = (rule if (slack == 0).any() else Bound(rule.left, rule.right, "<")).fitted(
        search.rows, search.subjects, search.min_subjects
    )
    # That a small count is zero whenever a large amount is says nothing about their order.
    is_zero = (search.rows.numbers(high) == 0) & (len(search.distinct[high]) > _FINER * len(search.distinct[low]))
    rows = search.rows.with_column(high, np.where(is_zero, np.nan, search.rows.encoded[high]))
    evidence = search.evidence(rule, low if high == search.clock else high, rows)
    if not search.is_convincing(rule, evidence):
        return None
    is_frequent = search.evidence_of_rows(rule, high, rows) >= _OFTEN * np.count_nonzero(~np.isnan(slack))
    is_pressed = _is_pressed(search, slack, search.rows.numbers(low) != 0)
    return rule if is_time or is_pressed or (is_frequent and rule.exceptions <= _MOST_EXCEPTIONS / 4) else None


def _is_pressed(search: Search, slack: Floats, is_telling: np.ndarray) -> bool:
    """Whether rows crowd up to the bound. Otherwise it is only where two distributions happen to end."""
    slack = slack[is_telling & (slack >= 0)]
    if not len(slack):
        return False
    pressing = np.count_nonzero(slack <= _NEAR * np.median(slack))
    return bool(pressing >= max(search.least_evidence / 2, _LEAST_PRESSING * len(slack)))


def _find_sum_below(search: Search, total: Hashable, parts: list[Hashable]) -> None:
    """The first pair of parts that must share the total, and then any further part that must too."""
    probe = search.probe
    for pair in combinations(parts[:_MOST_PARTS], 2):
        if (probe.numbers(pair[0]) + probe.numbers(pair[1]) > probe.numbers(total) + 1e-9).any():
            continue
        if search.is_implied(total, *pair) or not (rule := _sum_below(search, total, list(pair))):
            continue
        used = list(pair)
        for part in parts[:_MOST_PARTS]:
            if part not in used and (wider := _sum_below(search, total, [*used, part])):
                rule, used = wider, [*used, part]
        if not _is_known(search, *rule.names):
            search.add(rule, total)
            implied = [Bound(Name(part), Name(total), sign).statement for part in used for sign in ("<", "<=")]
            search.drop([known for known in search.rules if known.statement in implied])
        return


def _sum_below(search: Search, total: Hashable, parts: list[Hashable]) -> Bound | None:
    rule, rows = Bound(weighted_sum((1, Name(part)) for part in parts), Name(total)), search.rows
    if rule.broken(rows).any():
        return None
    is_telling = np.all([rows.numbers(part) > 0 for part in parts], axis=0)
    if not _is_pressed(search, rule.slack(rows), is_telling):
        return None
    # The last part must matter: by chance it would pass what the others leave, while staying below the total.
    alone = Bound(Name(parts[-1]), Name(total))
    counts = [search.independent(rule.broken(parted) & ~alone.broken(parted)) for parted in search.parted(parts[-1])]
    return rule if np.mean(counts) >= 2 * search.least_evidence else None


def _find_edges(search: Search, names: list[Hashable]) -> None:
    """Sums and differences that pile up at one end, as age less years worked does at 18."""
    names = [name for name in names if search.rows.columns[name].decimals is not None][:_MOST_EDGE_COLUMNS]
    x = search.matrix(names)[: 6 * _FIRST_LOOK]
    for j, name in search.in_time(enumerate(names[:-1])):
        for operator, sign in (("-", -1), ("+", 1)):
            values = np.round(x[:, [j]] + sign * x[:, j + 1 :], 9)
            for comparison, ends in ((">=", np.fmin.reduce(values)), ("<=", np.fmax.reduce(values))):
                on_edge = values == ends
                for k in np.flatnonzero((on_edge.sum(axis=0) >= _FEWEST_PAIRS_ON_EDGE) & (ends != 0)):
                    if len(np.unique(x[on_edge[:, k], j])) >= _FEWEST_PAIRS_ON_EDGE - 1:
                        _try_edge(search, name, operator, names[j + 1 + k], comparison, float(ends[k]))


def _try_edge(search: Search, first: Hashable, operator: str, second: Hashable, comparison: str, end: float) -> None:
    if operator == "-" and end < 0:
        first, second, end, comparison = second, first, -end, "<=" if comparison == ">=" else ">="
    rule, rows = Bound(call(operator, Name(first), Name(second)), Constant(end), comparison), search.rows
    on_edge = np.abs(rule.slack(rows)) < 1e-9
    if on_edge.mean() < _LEAST_ON_EDGE or not search.is_shared(on_edge) or _is_known(search, first, second):
        return
    if len(np.unique(rows.encoded[first][on_edge])) >= _FEWEST_PAIRS_ON_EDGE:
        search.accept(rule, second if first == search.clock else first)
