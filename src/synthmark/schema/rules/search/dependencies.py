"""Finds functional dependencies, by comparing rows that have the same key."""

from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.rules.arithmetic import Formula
from synthmark.schema.rules.conditionals import Conditional
from synthmark.schema.rules.dependencies import Dependency
from synthmark.schema.rules.expressions import Expression, Name, call, evaluate, names_in
from synthmark.schema.rules.rows import combination_codes, same
from synthmark.schema.rules.search.evidence import MOST_EXCEPTIONS, Search

_MOST_KEYS = 5000  # different values of one key
_ROWS_PER_KEY = 5
_MOST_UNLISTED, _MOST_UNLISTED_PAIRS = 0.5, 0.1  # of rows: those whose key is too rare to release
_MOST_PAIRED = 30  # columns that are tried in pairs
_MOST_DISAGREEMENT = 0.1  # between rows with one key, over that between any two
_LEAST_LEFT_OPEN = 0.04  # of twins by either key alone, for a pair of keys to say something new
_FEWEST_TWINS = 5
_CALENDAR_KEYS = ("weekday", "quarter", "month", "hour")  # a finer one would tell what happened on a given day
_MOST_DATES = 12


class _Twins:
    """Compares each of the probe's rows with another that has the same key, in all columns at once."""

    def __init__(self, search: Search) -> None:
        self.names = [name for name in search.names if name != search.clock]
        codes = [combination_codes([search.probe.encoded[name]]) for name in self.names]
        self._codes = np.array(codes, np.int16).reshape(len(codes), len(search.probe)).T.copy()
        self.by_chance = np.array([1 - np.sum((np.bincount(x) / len(x)) ** 2) for x in codes])

    def disagreement(self, key: Floats) -> Floats:
        """For each column, the share of twins that differ in it. NaN keys have no twin."""
        order = np.argsort(key, kind="stable")
        is_twin = key[order[1:]] == key[order[:-1]]
        if is_twin.sum() < _FEWEST_TWINS:
            return np.ones(len(self.names))
        return (self._codes[order[1:][is_twin]] != self._codes[order[:-1][is_twin]]).mean(axis=0)

    def settled(self, key: Floats, otherwise: Floats | None = None) -> list[Hashable]:
        """The columns in which twins differ far less often than they `otherwise` would."""
        bar = _MOST_DISAGREEMENT * (self.by_chance if otherwise is None else otherwise)
        return [self.names[j] for j in np.flatnonzero(self.disagreement(key) < bar)]


def _keys(search: Search) -> list[Hashable]:
    """In a series, a key that follows the clock would let a table of it tell what happened when."""
    most = min(_MOST_KEYS, len(search.rows) // _ROWS_PER_KEY)
    names = [name for name in search.names if 2 <= len(search.distinct[name]) <= most]
    if search.is_series:
        names = [name for name in names if name not in search.timestamps and search.clock not in search.sources(name)]
    return names


def _key_values(search: Search, name: Hashable) -> Floats:
    x = search.probe.encoded[name]
    return np.where(x == search.rows.columns[name].pooled_code, np.nan, x)


def _fitted(search: Search, keys: Sequence[Expression], value: Hashable) -> Dependency:
    return Dependency(tuple(keys), value).fitted(search.rows, search.subjects, search.min_subjects)


def _accept(search: Search, rule: Dependency) -> bool:
    """Each entry of the table but for the usual value was fitted, so one row of each is no evidence."""
    if rule.exceptions > MOST_EXCEPTIONS or rule.unlisted > _MOST_UNLISTED or len(rule.table) < 2:
        return False
    fitted = len(rule.table) - np.bincount(combination_codes([rule.table[:, -1]])).max()
    if not fitted or not search.is_convincing(rule, search.evidence(rule, rule.value) - fitted):
        return False
    search.add(rule, rule.value)
    return True


def find_calendar_labels(search: Search) -> None:
    """Such as a weekday's name, or a season."""
    dates = sorted(search.timestamps, key=lambda name: name != search.clock)[:_MOST_DATES]
    twins = _Twins(search) if dates else None
    for key in (call(part, Name(date)) for date in dates for part in _CALENDAR_KEYS):
        assert twins is not None
        for value in twins.settled(evaluate(key, search.probe)):
            if search.is_free(value) and search.can_follow(value, *names_in(key)) and value not in dates:
                _accept(search, _fitted(search, [key], value))


def find_single_keys(search: Search) -> None:
    """Coarse keys go first, so that a town's country comes from its county, and is not listed for the town too."""
    twins, keys = _Twins(search), _keys(search)
    for key in search.in_time(sorted(keys, key=lambda name: len(search.distinct[name]))):
        values = [value for value in twins.settled(_key_values(search, key)) if value != key]
        for value in sorted(values, key=lambda name: -len(search.distinct[name])):
            if _is_new(search, key, value):
                _accept(search, _fitted(search, [Name(key)], value))


def _is_new(search: Search, key: Hashable, value: Hashable) -> bool:
    if not search.can_follow(value, key) or key in search.sources(value) or search.is_implied(key, value):
        return False
    if search.is_free(value):
        return True
    # A second key of one value says something new, unless the first follows from the same columns.
    first = search.settled[value]
    is_keyed = isinstance(first, Dependency | Conditional) and len(first.names) == 2
    return is_keyed and search.sources(key).isdisjoint(search.sources(value))


def find_pairs_of_keys(search: Search) -> None:
    """Two keys that settle what neither does alone, as a product and its size do a price."""
    keys = [name for name in _keys(search) if not isinstance(search.settled.get(name), Formula)]
    keys.sort(key=lambda name: (search.rows.columns[name].role != "category", -len(search.distinct[name])))
    keys, twins = keys[:_MOST_PAIRED], _Twins(search)
    ranks = {key: _ranks(_key_values(search, key)) for key in keys}
    alone = {key: twins.disagreement(ranks[key]) for key in keys}

    def preference(pair: tuple[Hashable, Hashable]) -> tuple[int, int]:
        """Labels before numbers, which are more often the result, and then the smallest table."""
        numbers = sum(search.rows.columns[name].role != "category" for name in pair)
        return numbers, len(search.distinct[pair[0]]) * len(search.distinct[pair[1]])

    pairs = sorted(combinations(keys, 2), key=preference)
    for first, second in search.in_time(pairs):
        combined = ranks[first] * len(search.probe) + ranks[second]
        otherwise = np.minimum(alone[first], alone[second])
        for value in twins.settled(combined, np.where(otherwise >= _LEAST_LEFT_OPEN, otherwise, 0)):
            if search.is_free(value) and search.can_follow(value, first, second) and value not in search.inputs:
                _try_pair(search, first, second, value)


def _ranks(x: Floats) -> Floats:
    return np.where(np.isnan(x), np.nan, combination_codes([x]))


def _try_pair(search: Search, first: Hashable, second: Hashable, value: Hashable) -> None:
    rule = _fitted(search, [Name(first), Name(second)], value)
    if rule.exceptions > MOST_EXCEPTIONS / 2 or rule.unlisted > _MOST_UNLISTED_PAIRS:
        return
    # The evidence is in the listed rows that the better key would get wrong alone, less one for each entry.
    is_listed, wrong = rule.entries(search.rows)[0] >= 0, []
    for position, key in enumerate((first, second)):
        single = _fitted(search, [Name(key)], value)
        usual = pd.Series(single.table[:, 1], single.table[:, 0]).reindex(rule.table[:, position]).to_numpy()
        fitted = np.count_nonzero(~same(usual, rule.table[:, -1]))
        wrong.append(search.independent(single.broken(search.rows) & is_listed) - fitted)
    if search.is_convincing(rule, min(wrong) / 2):
        search.add(rule, value)
