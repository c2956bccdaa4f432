"""Synthetic rows that match one real row, and whether there are more of them than chance gives.

Chance is measured on the real rows themselves: a fresh row is as likely to match a real one as a real row is to match
another.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from synthmark.kernels.checks import Floats
from synthmark.metrics.copies import Points, nearest

# A match with this many real rows at once singles nobody out.
CROWD = 3
# So many matches are a fault where real rows have none. Fewer can be records that were entered twice.
FEW_MATCHES = 5
# Otherwise the count must pass a binomial test at this level, over all the distances tried...
MATCH_SIGNIFICANCE = 0.001
# ...and be this many times the chance rate, since a fitted model favours its training rows a little.
MATCH_EXCESS = 1.3
# A row is distinctive if columns drawn independently would give it less often than this, in a table of the real size.
DISTINCTIVE = 0.1
# The distance ratios at which matches are counted. Fresh rows in many columns have ratios near 1.
RATIO_LEVELS = (0.02, 0.05, 0.1, 0.2, 0.4)

# A key of 8 columns misses a copy with a quarter of its cells changed in 9 rounds of 10, and in all 32 in 3% of rows.
_HASH_ROUNDS = 32
# Added to each distance, as a share of the usual one, so that an equal row counts for less where rows are dense.
_DISTANCE_FLOOR = 0.01


class Matches(NamedTuple):
    """For each row, how far its best real match is (infinite if it singles nobody out), and which row that is."""

    distances: Floats
    real_rows: np.ndarray

    def among(self, is_counted: np.ndarray) -> "Matches":
        """Without the matches to real rows that are not marked."""
        return Matches(np.where(is_counted[self.real_rows], self.distances, np.inf), self.real_rows)


class Excess(NamedTuple):
    """The rows within a distance of a real one, and the share of real rows that are as near to another."""

    rows: np.ndarray
    chance: float
    level: float  # that distance
    is_distinctive: bool = False  # whether only matches with distinctive rows count


class CellIndex:
    """Finds the real row that shares most cells with a row, in linear time, by hashing random sets of columns.

    Parameters
    ----------
    real : ndarray of shape (rows, columns)
        Missing cells count as equal to each other.
    seed : int
    """

    def __init__(self, real: Floats, seed: int = 0) -> None:
        self._values = [pd.Index(pd.unique(column)) for column in real.T]
        self._codes = self._encode(real)
        rng = np.random.default_rng(seed)
        self._hashes = [rng.integers(2**63, size=len(values) + 1, dtype=np.uint64) for values in self._values]
        self._keys = [np.arange(real.shape[1]), *self._random_keys(rng)]
        groups = pd.factorize(self._hash(self._codes, self._keys[0]))[0]
        self._equal_rows = np.bincount(groups)[groups]

    def distinctive_rows(self, draws: int | None = None, *, less_a_twin: bool = False) -> np.ndarray:
        """Marks the real rows that would hardly come up by chance, in so many draws or as many as there are rows.

        One cell alone never makes a row distinctive. Nor do gaps, which come together and tell nothing.
        A real row that matches another has made that one's values commoner, which `less_a_twin` undoes.
        """
        count = len(self._codes)
        log_expected = np.full(count, np.log(draws or count))
        for codes, values in zip(self._codes.T, self._values, strict=True):
            holders = np.maximum(np.bincount(codes) - less_a_twin, 1)
            log_expected += np.where(values.isna(), 0, np.log(holders / count))[codes]
        return log_expected < np.log(DISTINCTIVE)

    def match(self, rows: Floats) -> Matches:
        """The number of cells in which each row differs from its best real match."""
        found = self._search(self._encode(rows), own_rows=False)
        crowded = self._equal_rows[found.real_rows] >= CROWD
        return Matches(np.where(crowded, np.inf, found.distances), found.real_rows)

    def match_each_other(self) -> Matches:
        """As `match`, for each real row against all the others."""
        found = self._search(self._codes, own_rows=True)
        others = self._equal_rows[found.real_rows] - (found.distances == 0)
        return Matches(np.where(others >= CROWD, np.inf, found.distances), found.real_rows)

    def _encode(self, rows: Floats) -> np.ndarray:
        """Each cell as its position among the column's real values, or -1."""
        codes = np.empty(rows.shape, np.int32, order="F")
        for j, values in enumerate(self._values):
            codes[:, j] = values.get_indexer(rows[:, j])
        return codes

    def _random_keys(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Sets of at most half the columns, each just large enough to tell the real rows apart."""
        count, width = self._codes.shape
        if width < 3:
            return
        bits = np.array([-np.log2(np.sum((np.bincount(codes) / count) ** 2)) for codes in self._codes.T])
        for _ in range(_HASH_ROUNDS):
            order = rng.permutation(width)
            enough = int(np.searchsorted(np.cumsum(bits[order]), np.log2(count))) + 1
            yield order[: min(enough, (width + 1) // 2)]

    def _hash(self, codes: np.ndarray, key: np.ndarray) -> np.ndarray:
        total = np.zeros(len(codes), np.uint64)
        for j in key:
            total += self._hashes[j][codes[:, j]]
        return total

    def _search(self, codes: np.ndarray, *, own_rows: bool) -> Matches:
        best = Matches(np.full(len(codes), np.inf), np.full(len(codes), -1))
        for key in self._keys:
            candidates = self._candidates(codes, key, own_rows=own_rows)
            rows = np.flatnonzero((candidates >= 0) & (candidates != best.real_rows))
            candidates = candidates[rows]
            differing = np.zeros(len(rows), np.int32)
            for ours, theirs in zip(codes.T, self._codes.T, strict=True):
                differing += ours[rows] != theirs[candidates]
            better = differing < best.distances[rows]
            best.distances[rows[better]] = differing[better]
            best.real_rows[rows[better]] = candidates[better]
        return best

    def _candidates(self, codes: np.ndarray, key: np.ndarray, *, own_rows: bool) -> np.ndarray:
        """For each row, the first real row but itself that equals it in the key's columns, or -1."""
        buckets, hashes = pd.factorize(self._hash(self._codes, key))
        rows = np.arange(len(buckets))
        first = _first_in_bucket(buckets, rows, len(hashes))
        if not own_rows:
            return first[pd.Index(hashes).get_indexer(self._hash(codes, key))]
        is_later = first[buckets] != rows
        second = _first_in_bucket(buckets[is_later], rows[is_later], len(hashes))
        return np.where(is_later, first[buckets], second[buckets])


def _first_in_bucket(buckets: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """Each bucket's first row, or -1. A further -1 at the end answers for the bucket -1."""
    empty = np.iinfo(np.intp).max
    first = np.full(count + 1, empty)
    np.minimum.at(first, buckets, rows)
    return np.where(first == empty, -1, first)


def distance_ratios(real: Points, queries: Floats, *, own_rows: bool = False) -> Matches:
    """Each query's distance to its nearest real point, over that to its third nearest.

    Parameters
    ----------
    real, queries : arrays of shape (points, dimensions)
        Scale the columns alike first.
    own_rows : bool
        Whether the queries are among the real points, and so must not match themselves.

    Returns
    -------
    Matches
        A ratio near 0 marks a copy with a little noise.
    """
    distances, rows = nearest(queries, real, CROWD + own_rows)
    closest, crowd = distances[:, int(own_rows)], distances[:, -1]
    floor = _DISTANCE_FLOOR * np.median(crowd)
    ratios = np.divide(closest + floor, crowd, out=np.full(len(crowd), np.inf), where=crowd > 1e-9)
    return Matches(ratios, rows[:, int(own_rows)])


def exceeds_chance(count: int, total: int, chance_count: float, chance_total: float, tests: int = 1) -> bool:
    """Whether `count` of `total` is clearly a higher rate than `chance_count` of `chance_total`."""
    if count == 0 or count / total < MATCH_EXCESS * chance_count / chance_total:
        return False
    # Given the sum of the two counts, the first is binomial if the rates are equal.
    p_value = betainc(count, chance_count + 1, total / (total + chance_total))
    return bool(p_value < MATCH_SIGNIFICANCE / tests)


def excess_matches(synthetic: Matches, real: Floats, holdout: Floats, levels: Sequence[float]) -> Excess | None:
    """The synthetic rows that match real ones beyond chance, or None.

    Parameters
    ----------
    synthetic : Matches
    real, holdout : ndarray
        The distances of real rows to each other, and of held-out rows (which may be none) to real ones.
    levels : sequence of float
        The distances to try, in rising order. The one with most matches beyond chance is reported.
    """
    total = len(synthetic.distances)
    # Two real rows that match are one event, so each counts half.
    chance_total = len(real) / 2 + len(holdout)
    closest_by_chance = np.concatenate([real, holdout]).min()
    found, most = None, 0.0
    for i, level in enumerate(levels):
        rows = np.flatnonzero(synthetic.distances <= level)
        matched = len(np.unique(synthetic.real_rows[rows]))
        chance_count = np.count_nonzero(real <= level) / 2 + np.count_nonzero(holdout <= level)
        # More synthetic rows match more often, unless real rows are far from matching even at the next level.
        is_remote = i + 1 < len(levels) and closest_by_chance > 2 * levels[i + 1]
        few = FEW_MATCHES * (1 if is_remote else max(total // len(real), 1))
        is_unheard_of = closest_by_chance > 2 * level and matched >= few
        is_too_common = matched >= FEW_MATCHES and exceeds_chance(
            len(rows), total, chance_count, chance_total, len(levels)
        )
        chance = chance_count / chance_total
        # Chance matches count double against a level, so that the rows reported are mostly copies.
        surplus = len(rows) - 2 * chance * total
        if (is_unheard_of or is_too_common) and (found is None or surplus > most):
            found, most = Excess(rows, chance, level), surplus
    return found
