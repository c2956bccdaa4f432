"""One column's distribution, as a map between values and quantiles from 0 to 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats

_POINT_MASS_ROWS = 3  # a number that this many rows share is kept exactly
_MOST_POINT_MASSES = 4000  # bounds the size of a saved model
_SMOOTH_PIECES = 600  # the other numbers are cut into about this many pieces
_LEAST_PIECE_ROWS = 4  # so that no piece describes a single row
_ROWS_PER_DISCRETE_VALUE = 10
_VOID_FACTOR = 10  # a void is a gap this many times wider than its neighbours, and than the mean gap
_VOIDS_PER_RANGE = 50  # a gap wider than this part of the range ends a bin
_MOST_VALUES_WITH_OWN_BINS = 128
_OWN_BIN_SHARE = 0.2  # a point mass that would fill this much of a bin gets one to itself


def is_discrete(x: Floats, decimals: int | None) -> bool:
    """Whether the numbers are whole and repeat so much that only those that occur should be drawn."""
    return decimals == 0 and len(np.unique(x)) <= len(x) // _ROWS_PER_DISCRETE_VALUE


@dataclass
class Marginal:
    """Piece i covers the quantiles up to ends[i], and the values lows[i] to highs[i]. A missing piece comes first.

    A point mass, or a category, is a piece of one value. Other values are uniform between the midpoints of
    neighbouring real ones, so that none of them is stored or replayed.
    """

    ends: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def of_categories(cls, values: Floats, counts: np.ndarray) -> "Marginal":
        return cls(np.cumsum(counts) / counts.sum(), values, values)

    @classmethod
    def of_numbers(cls, x: Floats, *, discrete: bool = False) -> "Marginal":
        values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
        lows = highs = values
        if not discrete and len(values) > 1:
            lows, highs, counts = _pieces(values, counts)
        if absent := len(x) - counts.sum():
            lows, highs, counts = np.r_[np.nan, lows], np.r_[np.nan, highs], np.r_[absent, counts]
        return cls(np.cumsum(counts) / len(x), lows, highs)

    def to_state(self) -> dict[str, Floats]:
        return stored(self, "ends lows highs")

    @cached_property
    def starts(self) -> Floats:
        return np.r_[0, self.ends[:-1]]

    @property
    def missing(self) -> float:
        """The share of missing values."""
        return float(self.ends[0]) if np.isnan(self.lows[0]) else 0.0

    def covers(self, x: Floats) -> np.ndarray:
        """Which values are within the range. Missing ones are not."""
        return (x >= np.fmin.reduce(self.lows)) & (x <= np.fmax.reduce(self.highs))

    def present_at(self, quantiles: Floats) -> Floats:
        """As `values_at`, but never missing. A NaN quantile stays NaN."""
        return self.values_at(np.maximum(quantiles, self.missing))

    def filled(self, x: Floats) -> Floats:
        """With the median for missing values."""
        return np.where(np.isnan(x), self._median, x)

    @cached_property
    def _median(self) -> float:
        return float(np.nan_to_num(self.values_at(np.array([(1 + self.missing) / 2]))[0]))

    def values_at(self, quantiles: Floats) -> Floats:
        piece = np.searchsorted(self.ends[:-1], quantiles, "right")
        within = (quantiles - self.starts[piece]) / (self.ends - self.starts)[piece]
        return self.lows[piece] + within * (self.highs - self.lows)[piece]

    def span_of(self, x: Floats) -> tuple[Floats, Floats]:
        """The first and the last quantile of each value. They differ only for a point mass."""
        order = np.argsort(self.lows, kind="stable")  # with NaN last, which is also where a search puts it
        piece = order[np.clip(np.searchsorted(self.lows[order], x, "right") - 1, 0, None)]
        start, end = self.starts[piece], self.ends[piece]
        low, width = self.lows[piece], (self.highs - self.lows)[piece]
        within = np.clip((x - low) / np.where(width > 0, width, np.inf), 0, 1)
        last = np.where(width > 0, start + within * (end - start), np.where(x < low, start, end))
        is_point_mass = ~(width > 0) & ~(x < low) & ~(x > low)  # written so that it holds for NaN too
        return np.where(is_point_mass, start, last), last

    def normal_scores(self, x: Floats) -> Floats:
        """The middle of each value's quantiles, on a normal scale. Missing counts as the median."""
        knots, scores = self._score_knots
        return np.interp(self.filled(x), knots, scores) if len(knots) else np.zeros(len(x))

    @cached_property
    def _score_knots(self) -> tuple[Floats, Floats]:
        known = ~np.isnan(self.lows)
        return (self.lows + (self.highs - self.lows) / 2)[known], ndtri((self.starts + self.ends)[known] / 2)

    def bin_edges(self, bins: int, rows: int, least_rows: int) -> Floats:
        """Quantiles that part about `bins` bins, of `least_rows` or more out of `rows`.

        Missing values and each big point mass have a bin to themselves, and so has each of a few values.
        """
        if len(self.ends) <= _MOST_VALUES_WITH_OWN_BINS and not (self.lows < self.highs).any():
            return np.r_[0, self.ends]
        shares = np.diff(self.ends, prepend=0)
        least_share = least_rows / rows
        is_big = shares > max(_OWN_BIN_SHARE / bins, least_share)
        alone = np.isnan(self.lows) | (is_big & (self.lows == self.highs))

        # The other pieces share bins of equal size. Positions are counted in bins, to the middle of a piece.
        shared = np.where(alone, 0, shares)
        total = shares[~alone].sum()
        bin_share = max(total / bins, least_share)
        position = (np.cumsum(shared) - shared / 2) / bin_share

        # The two outermost bins, whose values lie furthest apart, are halved again and again.
        from_nearer_end = np.minimum(position, total / bin_share - position)
        halvings = np.floor(np.log2(np.minimum(np.maximum(from_nearer_end, least_share / bin_share), 1)))

        next_differs = (np.diff(np.floor(position)) != 0) | (np.diff(halvings) != 0)
        ends_a_bin = alone[:-1] | alone[1:] | next_differs | self._is_before_a_void()
        return np.r_[0, self.ends[:-1][ends_a_bin], self.ends[-1]]

    def _is_before_a_void(self) -> np.ndarray:
        gaps = np.nan_to_num(self.lows[1:] - self.highs[:-1])
        widths = np.nan_to_num(self.highs - self.lows)
        return gaps > (gaps.sum() + widths.sum()) / _VOIDS_PER_RANGE


def _pieces(values: Floats, counts: np.ndarray) -> tuple[Floats, Floats, np.ndarray]:
    """Joins sorted, distinct values into pieces. Returns each piece's lowest and highest value, and its rows."""
    least_rows = _POINT_MASS_ROWS
    if len(counts) > _MOST_POINT_MASSES:
        least_rows = max(least_rows, np.sort(counts)[-_MOST_POINT_MASSES] + 1)
    is_point_mass = counts >= least_rows

    # Pieces have equal numbers of rows, but shrink by halves towards the tails, where values lie far apart.
    rank = np.cumsum(counts) - counts
    size = max(counts.sum() // _SMOOTH_PIECES, _LEAST_PIECE_ROWS)
    from_nearer_end = np.minimum(rank, counts.sum() - 1 - rank)
    tail_group = -1 - np.log2(from_nearer_end // _LEAST_PIECE_ROWS + 1).astype(int)
    group = np.where(from_nearer_end < size, tail_group, rank // size)

    # Between two modes there is nothing, and no piece may reach across it.
    gaps = np.diff(values)
    gap_beside = np.maximum(np.r_[gaps[1:], gaps[-1]], np.r_[gaps[0], gaps[:-1]])
    is_void = (gaps > _VOID_FACTOR * gap_beside) & (gaps > _VOID_FACTOR * np.ptp(values) / len(values))

    starts_a_piece = is_point_mass | np.r_[True, is_point_mass[:-1] | is_void | (np.diff(group) != 0)]
    first = np.flatnonzero(starts_a_piece)
    last = np.r_[first[1:], len(values)] - 1

    # A piece reaches halfway to the next value. At the ends of the range it stops short instead.
    reach = np.where(is_void, gap_beside, gaps) / 2
    below = values - np.r_[-reach[0], reach]
    above = values + np.r_[reach, -reach[-1]]
    lows = np.where(is_point_mass[first], values[first], below[first])
    highs = np.where(is_point_mass[first], values[first], above[last])
    return lows, highs, np.add.reduceat(counts, first)
