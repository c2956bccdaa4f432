"""Finds formulas of numbers: weighted sums, products and powers, sums with a product in them, and logs."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.rules.arithmetic import LOST_DIGITS, Bound, Formula, count_steps, float_error
from synthmark.schema.rules.expressions import Constant, Expression, Name, call, evaluate, names_in, weighted_sum
from synthmark.schema.rules.rows import Rows, unit_of
from synthmark.schema.rules.search import regression
from synthmark.schema.rules.search.evidence import Search, roundest

_MOST_EXCEPTIONS = 0.04  # of rows; more than other rules have, since no row keeps a formula by chance
_MOST_UNEXPLAINED = 0.25  # of a column's variance, by all others; a few wild exceptions can leave this much
_LEAST_SPREAD = 30  # in tolerances; a column with less is matched by rounding alone
_LEAST_LOOSE_SPREAD = 300  # the same, for a formula that has both rounding errors and exceptions
_MOSTLY_HALFWAY = 0.75  # of the results; the mean of two whole numbers is halfway in half of the rows
_FINE = 0.7  # a column with this share of the most distinct values in a formula is as good to compute
_MANY_VALUES = 10  # a match of so many is no coincidence of two slow columns
_FACTORS = 5  # for each column, the others whose products are tried as terms
_PLAIN_TERMS = 20  # columns that are tried beside those products
_MOST_RATES = 8  # columns that are tried as a discount or a surcharge
_HARDLY_ROUNDED = 1e7  # steps of rounding within a column's range
_MOST_DEGREE = 6  # of all powers together; more would magnify a method's errors in the factors
_POWER_ERROR = 0.05  # from a whole or half power
_MOST_FACTORS = 5
_MONOTONE = 0.995  # a rank correlation
_BLOCK_COLUMNS = 200  # of a wider table, each column is regressed on the most correlated
_BROKEN_ROWS = 200  # that are looked at for a term that is mostly zero


def find_formulas(search: Search) -> None:
    amounts: list[Expression] = [Name(name) for name in search.amounts]
    if len(amounts) < 2:
        return
    conversions = _find_sums(search, amounts)
    _find_products(search, conversions)
    _accept_conversions(search, conversions)
    _find_logs(search)
    _find_sums_of_products(search)


def _matrix(terms: Sequence[Expression], rows: Rows) -> Floats:
    return np.column_stack([evaluate(term, rows) for term in terms])


def _tolerance(search: Search, name: Hashable, y: Floats) -> float:
    """The most that a regression may leave: a step of rounding, unless the column has only a few."""
    unit, spread = unit_of(search.rows.columns[name]), np.ptp(y)
    rounding = 1.5 * unit if spread >= _LEAST_SPREAD * unit else 0.0
    return max(rounding, LOST_DIGITS * np.std(y), float_error(search.rows, name))


def _usable(search: Search, target: Hashable, terms: Sequence[Expression], x: Floats, y: Floats) -> list[int]:
    """The positions of the terms that the target could be computed from."""
    followers = {target} | {name for name in search.inputs if target in search.sources(name)}
    usable = np.flatnonzero([followers.isdisjoint(term.names) for term in terms])
    if len(usable) > _BLOCK_COLUMNS:
        strength = np.abs(regression.standardized(x[:, usable]).T @ (y - y.mean()))
        usable = np.sort(usable[np.argsort(-strength)[: _BLOCK_COLUMNS // 4]])
    return usable.tolist()


def _explained(search: Search, terms: Sequence[Expression], x: Floats, among: np.ndarray) -> list[tuple[int, Hashable]]:
    """The columns that the others nearly explain, with their positions. The most finely divided come first."""
    explained = among[regression.unexplained_shares(x)[among] < _MOST_UNEXPLAINED]
    found = [(j, terms[j].names[0]) for j in explained.tolist() if isinstance(terms[j], Name)]
    return sorted(found, key=lambda item: (-len(search.distinct[item[1]]), -item[0]))


def _find_sums(search: Search, amounts: list[Expression]) -> list[Formula]:
    """Returns the conversions of one column into another, each way round: either may yet turn out to be a product."""
    whole, conversions = _matrix(amounts, search.probe), list[Formula]()
    for rows, columns, new in search.in_time(regression.complete_blocks(whole)):
        x, terms = whole[rows][:, columns], [amounts[j] for j in columns]
        for j, target in search.in_time(_explained(search, terms, x, new)):
            is_open = search.is_free(target) and not any(target == other.names[0] for other in conversions)
            formulas = _sums(search, target, terms, x, x[:, j]) if is_open else []
            if formulas and len(formulas[0].names) == 2:
                conversions += formulas
            elif formulas:
                accept_formula(search, formulas[0], formulas[0].names[0])
    return conversions


def _accept_conversions(search: Search, conversions: list[Formula]) -> None:
    for formula in conversions:
        if search.is_free(formula.names[0]) and search.can_follow(*formula.names):
            accept_formula(search, formula, formula.names[0])


def _find_sum(search: Search, target: Hashable, terms: Sequence[Expression], x: Floats, y: Floats) -> None:
    for formula in _sums(search, target, terms, x, y)[:1]:
        accept_formula(search, formula, formula.names[0])


def _sums(search: Search, target: Hashable, terms: Sequence[Expression], x: Floats, y: Floats) -> list[Formula]:
    """A weighted sum in which the target has a part. It is solved for its best column, or of two, for each."""
    usable = _usable(search, target, terms, x, y)
    found = regression.find_terms(x[:, usable], y, _tolerance(search, target, y)) if usable else None
    if found is None:
        return []
    chosen, inliers = [usable[j] for j in found[0]], found[1]
    sides = [Name(target), *(terms[j] for j in chosen)]
    values = np.column_stack([y, x[:, chosen]])[inliers]

    def solved_for(side: int) -> Formula | None:
        others = [other for i, other in enumerate(sides) if i != side]
        name = names_in(sides[side])[0]
        formula = _sum_formula(search, name, others, np.delete(values, side, axis=1), values[:, side])
        if formula and formula.exceptions:
            return _with_rare_term(search, formula, others, terms) or formula
        return formula

    if len(sides) > 2:
        return list(filter(None, [solved_for(_best_target(search, sides, values)) or solved_for(0)]))
    both = filter(None, (solved_for(side) for side in (0, 1) if _can_be_solved_for(search, sides, side)))
    # A conversion holds to its rounding in its own direction. Otherwise the later column is the likelier result.
    return sorted(both, key=lambda formula: (bool(formula.within), -search.names.index(formula.names[0])))


def _can_be_solved_for(search: Search, sides: list[Expression], side: int) -> bool:
    target, others = sides[side], names_in(*sides[:side], *sides[side + 1 :])
    return isinstance(target, Name) and search.is_free(target.name) and search.can_follow(target.name, *others)


def _best_target(search: Search, sides: list[Expression], values: Floats) -> int:
    """Of the finely divided columns, the one that varies most. A small difference of large terms would be noise."""
    if not all(isinstance(side, Name) for side in sides):
        return 0
    names = names_in(*sides)
    sizes = np.abs(np.r_[1, regression.least_squares(values[:, 1:], values[:, 0])[0]]) * values.std(axis=0)
    counts = np.array([len(search.distinct[name]) for name in names])
    is_open = [_can_be_solved_for(search, sides, side) for side in range(len(sides))]
    sizes[0] *= 1.01  # between equals, the first stays
    return int(np.argmax(sizes * is_open * (counts >= _FINE * counts[0])))


def _sum_formula(search: Search, target: Hashable, terms: list[Expression], x: Floats, y: Floats) -> Formula | None:
    weights, constant = regression.round_weights(x, y)
    weighted = [(weight, term) for weight, term in zip(weights, terms, strict=True) if weight]
    # Enough weights of enough digits fit any few rows, however often those repeat.
    fitted_digits = sum(min(regression.digits(weight), regression.digits(1 / weight)) - 1 for weight, _ in weighted)
    if not weighted or len(np.unique(x, axis=0)) < min(fitted_digits, 3 * len(weighted) + regression.FEWEST_ROWS):
        return None
    # Each term may have been rounded after the sum was taken. Whole numbers are mostly counts, and so exact.
    units = [unit_of(search.rows.columns[term.name]) if isinstance(term, Name) else 0 for _, term in weighted]
    carried = sum(abs(weight) * unit / 2 for (weight, _), unit in zip(weighted, units, strict=True) if unit < 1)
    formula = fitted_formula(search, target, weighted_sum(weighted, constant), carried)
    if formula and formula.within and len(weighted) == 1:  # its factor may be too round, and a constant make up for it
        for factor in _exact_factors(search, target, weighted[0][1]):
            return fitted_formula(search, target, weighted_sum([(factor, weighted[0][1])]))
    return formula


def _with_rare_term(
    search: Search, formula: Formula, used: list[Expression], terms: Sequence[Expression]
) -> Formula | None:
    """The exceptions may be the rows in which one more term is not zero."""
    target, is_broken = formula.names[0], formula.broken(search.rows)
    rows = np.r_[np.flatnonzero(is_broken)[:_BROKEN_ROWS], np.flatnonzero(~is_broken)[:_BROKEN_ROWS]]
    part = search.rows.take(rows)
    x, y = _matrix(terms, part), part.numbers(target)
    gaps = y - evaluate(formula.right, part)
    usable = _usable(search, target, terms, np.nan_to_num(x), np.nan_to_num(gaps))
    added = regression.forward_selection(np.nan_to_num(x[:, usable]), np.nan_to_num(gaps), formula.tolerance(part), 3)
    wider = list(dict.fromkeys([*used, *(terms[usable[j]] for j in added)]))
    x = _matrix(wider, part)
    is_whole = ~np.isnan(x.sum(axis=1) + y)
    if is_whole.sum() < len(wider) + regression.FEWEST_ROWS:
        return None
    better = _sum_formula(search, target, wider, x[is_whole], y[is_whole])
    return better if better and better.exceptions < formula.exceptions / 2 else None


def fitted_formula(search: Search, target: Hashable, right: Expression, carried: float = 0.0) -> Formula | None:
    """With the narrowest tolerance that leaves few exceptions. `carried` is the error from rounded terms."""
    formula, rows = Formula(Name(target), right), search.rows
    errors, y = formula.discrepancy(rows), rows.numbers(target)
    y, errors = y[~np.isnan(errors)], errors[~np.isnan(errors)]
    if len(errors) < regression.FEWEST_ROWS:
        return None
    unit, noise = unit_of(rows.columns[target]), formula.tolerance(rows) - unit_of(rows.columns[target]) / 2
    spread = np.ptp(np.quantile(y, [0.01, 0.99]))
    loosest = max(unit, unit / 2 + carried, LOST_DIGITS * np.std(y))
    if spread >= _LEAST_SPREAD * loosest:
        near = errors[errors <= loosest + noise]
        worst = near.max(initial=0)
        # A few near misses among more exceptions are exceptions too.
        is_rare = np.count_nonzero(near > unit / 2 + noise) < len(errors) - len(near)
        if worst > unit / 2 + noise and not is_rare:
            formula = replace(formula, within=_rounded_up(worst - noise))
    tolerance = formula.tolerance(rows)
    is_broken = errors > tolerance
    if is_broken.mean() > _MOST_EXCEPTIONS:
        return None
    if formula.within is None and _rounds_both_ways(search, formula):
        return None
    is_telling = ~is_broken & (y != np.median(y))  # the usual value of a sparse column would match anything
    is_rounded = np.count_nonzero(errors[is_telling] > noise) > _MOST_EXCEPTIONS * np.count_nonzero(is_telling)
    if is_rounded and spread < (_LEAST_LOOSE_SPREAD if is_broken.any() else _LEAST_SPREAD) * tolerance:
        return None
    return formula.fitted(rows, search.subjects, search.min_subjects)


def _rounds_both_ways(search: Search, formula: Formula) -> bool:
    """Whether results mostly lie halfway between two values, and real rows have either.

    So it is with `age == 87.5 - born`, where the birthday decides. Computing it would leave only the even ages.
    """
    half = unit_of(search.rows.columns[formula.names[0]]) / 2
    gaps = evaluate(formula.left, search.probe) - evaluate(formula.right, search.probe)
    gaps = gaps[~np.isnan(gaps)]
    up, down = (np.count_nonzero(np.isclose(gaps, tie, atol=0)) for tie in (half, -half))
    return bool(half and up + down > _MOSTLY_HALFWAY * len(gaps) and min(up, down) > _MOST_EXCEPTIONS * len(gaps))


def _rounded_up(error: float) -> float:
    """To 1, 2 or 5 times a power of ten, which is no row's own error."""
    power = int(np.floor(np.log10(error)))
    return next(bound for digit in (1, 2, 5, 10) if (bound := float(f"{digit}e{power}")) >= error)


def accept_formula(search: Search, formula: Formula, target: Hashable) -> bool:
    """Where the exceptions all lie on one side, that is a bound, and is accepted too."""
    is_fine = len(search.distinct[target]) >= _MANY_VALUES
    evidence = search.evidence_of_rows(formula, target) if is_fine else None
    if not search.accept(formula, target, _MOST_EXCEPTIONS, evidence):
        return False
    exceptions = search.independent(formula.broken(search.rows))
    for operator in ("<=", ">=") if exceptions else ():
        # Each exception could have been on either side.
        search.accept(Bound(formula.left, formula.right, operator), target, evidence=exceptions * np.log(2) + 5)
    return True


def _find_products(search: Search, conversions: list[Formula]) -> None:
    """In logs, a product of powers is a sum."""
    numbers = [name for name in search.amounts if len(search.distinct[name]) > 1]
    factors: list[Expression] = [*map(Name, numbers), *_rates(search, numbers)]
    if len(numbers) < 2:
        return
    whole = np.log(np.abs(_matrix(factors, search.probe)))
    whole[np.isinf(whole)] = np.nan
    for rows, columns, new in search.in_time(regression.complete_blocks(whole)):
        x, terms = whole[rows][:, columns], [factors[j] for j in columns]
        for j, target in search.in_time(_ratios_first(search, _explained(search, terms, x, new), x)):
            y = x[:, j]
            usable = _usable(search, target, terms, x, y) if _is_open(search, target) else []
            partners = {name for formula in conversions if target in formula.names for name in formula.names}
            if not (usable := [i for i in usable if partners.isdisjoint(terms[i].names)]):
                continue
            rounding = unit_of(search.rows.columns[target]) / np.exp(np.quantile(y, 0.1))
            found = regression.find_terms(x[:, usable], y, max(min(rounding, np.std(y) / 10), LOST_DIGITS))
            if found and len(found[0]) <= _MOST_FACTORS:
                chosen = [usable[i] for i in found[0]]
                powers = regression.least_squares(x[found[1]][:, chosen], y[found[1]])[0]
                best = _best_product(search, [Name(target), *(terms[i] for i in chosen)], np.r_[-1, powers])
                # Of two columns that convert into each other, the product is the one that keeps it to its rounding.
                if best is None or (partners and (best.within or best.names[0] != target)):
                    continue
                if accept_formula(search, best, best.names[0]):
                    _accept_conversions(search, [other for other in conversions if other.names[1] == best.names[0]])


def _ratios_first(search: Search, targets: list[tuple[int, Hashable]], logs: Floats) -> list[tuple[int, Hashable]]:
    """The hardly rounded targets go first, from the one that varies least.

    Later, the large factors of such a ratio might all be computed or needed by other formulas, and only it be left.
    """

    def variation(target: tuple[int, Hashable]) -> float:
        j, name = target
        return float(np.std(logs[:, j])) if count_steps(search.rows.columns[name]) >= _HARDLY_ROUNDED else np.inf

    return sorted(targets, key=variation)


def _is_open(search: Search, name: Hashable) -> bool:
    """Whether a column could still be a product. With only a few values, its factors settle it as keys."""
    return search.is_free(name) and len(search.distinct[name]) >= _MANY_VALUES


def _rates(search: Search, names: list[Hashable]) -> list[Expression]:
    """1 - rate and 1 + rate, for the columns that could be a share or a percentage. Those with few values go first."""
    rates: list[Expression] = []
    for name in sorted(names, key=lambda name: len(search.distinct[name])):
        column = search.rows.columns[name]
        is_flag = len(search.distinct[name]) == 2 and column.high == 1
        if column.role == "number" and column.low >= 0 and column.high < 100 and not is_flag:
            rates.append(Name(name) if column.high < 1 else call("/", Name(name), 100))
    return [call(sign, 1, rate) for rate in rates[:_MOST_RATES] for sign in "-+"]


def _best_product(search: Search, factors: list[Expression], powers: Floats) -> Formula | None:
    """The factors to these powers make a constant. It is solved for the one that holds to its own rounding."""
    formulas = []
    for j, side in enumerate(factors):
        others = factors[:j] + factors[j + 1 :]
        if not isinstance(side, Name) or not _can_be_solved_for(search, factors, j):
            continue
        exact = np.delete(-powers / powers[j], j)
        halves = np.round(2 * exact) / 2
        if np.abs(exact - halves).max() > _POWER_ERROR or not halves.all():
            continue
        if np.abs(halves).sum() > _MOST_DEGREE:
            continue
        if formula := _product_formula(search, side.name, _product(others, halves)):
            formulas.append((_demerits(search, formula, abs(powers[j])), -j, formula))
    return min(formulas)[-1] if formulas else None


def _demerits(search: Search, formula: Formula, power: float) -> tuple[float, ...]:
    """Ranks the ways to solve one product, where the column that is solved for has this power. The least is best.

    Rounding the most finely divided column changes the others' relation least. Among columns that are hardly rounded,
    the one that varies most is computed, as in a sum: a small ratio of large factors would magnify their errors.
    """
    target = formula.names[0]
    fineness = min(count_steps(search.rows.columns[target]), _HARDLY_ROUNDED)
    # A conversion holds to its rounding in its own direction. With more factors, a lost last digit must not decide.
    is_loose = bool(formula.within) and (fineness < _HARDLY_ROUNDED or len(formula.names) == 2)
    # A column that repeats its values is on some grid, as the root of a count is, and a product would miss that.
    is_coarse = len(search.distinct[target]) < _FINE * max(len(search.distinct[name]) for name in formula.names)
    logs = np.log(np.abs(search.probe.numbers(target)))
    size = round(float(power * np.std(logs[np.isfinite(logs)])), 2)
    return formula.exceptions, is_loose, -fineness, is_coarse, -size, bool(formula.within)


def _product(factors: list[Expression], powers: Floats) -> Expression:
    def raised(factor: Expression, power: float) -> Expression:
        return factor if power == 1 else call("sqrt", factor) if power == 0.5 else call("**", factor, power)

    above = [raised(factor, power) for factor, power in zip(factors, powers, strict=True) if power > 0]
    below = [raised(factor, -power) for factor, power in zip(factors, powers, strict=True) if power < 0]
    numerator = reduce(lambda a, b: call("*", a, b), above or [Constant(1.0)])
    return reduce(lambda a, b: call("/", a, b), below, numerator)


def _product_formula(search: Search, target: Hashable, product: Expression) -> Formula | None:
    x, y = evaluate(product, search.probe), search.probe.numbers(target)
    is_known = np.abs(x * y) > 0
    if is_known.sum() < regression.FEWEST_ROWS:
        return None
    x, y = x[is_known], y[is_known]
    # The rows that are largest tell the factor best.
    largest = np.argsort(-np.abs(y))[: len(y) // 4 + 1]
    ratios = y[largest] / x[largest]
    factor, deviation = np.median(ratios), np.median(np.abs(ratios - np.median(ratios)))
    tried = [regression.round_factor(factor, margin * deviation) for margin in (1, 0.1)]
    tried += _exact_factors(search, target, product)
    found = [fitted_formula(search, target, weighted_sum([(f, product)])) for f in dict.fromkeys(tried) if f]
    return min(filter(None, found), key=lambda formula: (formula.exceptions, formula.within or 0), default=None)


def _exact_factors(search: Search, target: Hashable, product: Expression) -> list[float]:
    """The roundest factor with which every row rounds to its own value, if there is one."""
    x, y = evaluate(product, search.rows), search.rows.numbers(target)
    is_known = np.abs(x * y) > 0
    ratios, margins = y[is_known] / x[is_known], unit_of(search.rows.columns[target]) / 2 / np.abs(x[is_known])
    low, high = (ratios - margins).max(), (ratios + margins).min()
    return [roundest(low, high)] if low < high else []


def _find_logs(search: Search) -> None:
    """Among the pairs of columns that rise and fall together."""
    names = [name for name in search.with_role("number") if len(search.distinct[name]) >= _MANY_VALUES]
    if len(names) < 2:
        return
    x = search.matrix(names)
    ranks = regression.standardized(np.nan_to_num(pd.DataFrame(x).rank().to_numpy()))
    likeness = np.abs(ranks.T @ ranks) - np.eye(len(names))
    for j, target in search.in_time(enumerate(names)):
        source = Name(names[likeness[j].argmax()])
        if likeness[j].max() < _MONOTONE:
            continue
        for term in (call(log, inner) for inner in (source, call("+", source, 1)) for log in ("log", "log10")):
            values = evaluate(term, search.probe)
            known = ~np.isnan(values + x[:, j])
            if not search.is_free(target) or known.sum() < regression.FEWEST_ROWS:
                continue
            # With few values, a fitted weight and constant would follow their lost digits.
            if (plain := fitted_formula(search, target, term)) and search.can_follow(target, *term.names):
                accept_formula(search, plain, target)
                continue
            weight = regression.least_squares(values[known, None], x[known, j])[0][0]
            is_decimal = abs(np.log10(abs(weight * np.log(10))) % 0.5 - 0.25) > 0.249  # 1, 10 or so times log10
            if not (term.function == "log" and is_decimal):
                _find_sum(search, target, [term], values[known, None], x[known, j])


def _find_sums_of_products(search: Search) -> None:
    """Such as units * price + shipping. The factors are sought among the columns that explain most of each."""
    names = search.amounts
    whole = search.matrix(names)
    for rows, columns, new in search.in_time(regression.complete_blocks(whole)):
        x, plain = whole[rows][:, columns], [Name(names[j]) for j in columns]
        for j, target in search.in_time(_explained(search, plain, x, new)):
            if not _is_open(search, target) or not (usable := _usable(search, target, plain, x, x[:, j])):
                continue
            strongest = sorted(usable[i] for i in regression.forward_selection(x[:, usable], x[:, j], 0, _FACTORS))
            pairs = list(combinations_with_replacement(strongest, 2))
            kept = sorted({*usable[:_PLAIN_TERMS], *strongest})
            products = [call("**", plain[a], 2) if a == b else call("*", plain[a], plain[b]) for a, b in pairs]
            values = np.column_stack([x[:, kept], *(x[:, a] * x[:, b] for a, b in pairs)])
            _find_sum(search, target, [*(plain[i] for i in kept), *products], values, x[:, j])
