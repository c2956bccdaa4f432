"""One column's distribution, as a map between values and places from 0 to 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from synthmark.kernels.checks import Floats

HEAP = 3  # a number that this many rows share is kept exactly
_MAX_HEAPS, _SMOOTH_PIECES, _LEAST_SMOOTHED = 4000, 600, 4
_A_BIN_EACH = 128
_VOID = 10  # a gap this many times wider than its neighbours, and than the mean one


@dataclass
class Marginal:
    """Piece i covers the places up to ends[i], and the values lows[i] to highs[i]. A missing piece comes first.

    A heap, or a category, is a piece of one value. Other values are spread evenly between the midpoints of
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
            rank = np.cumsum(counts) - counts
            heap = counts >= max(HEAP, np.sort(counts)[-_MAX_HEAPS:][0] + (len(counts) > _MAX_HEAPS))
            # Pieces shrink towards the tails, where values lie far apart.
            size = max(counts.sum() // _SMOOTH_PIECES, _LEAST_SMOOTHED)
            to_end = np.minimum(rank, counts.sum() - 1 - rank)
            group = np.where(to_end < size, -np.log2(to_end // _LEAST_SMOOTHED + 1).astype(int) - 1, rank // size)
            gaps = np.diff(values)
            # Between two modes there is nothing, and no piece may spread across it.
            beside = np.maximum(np.r_[gaps[1:], gaps[-1]], np.r_[gaps[0], gaps[:-1]])
            void = (gaps > _VOID * beside) & (gaps > _VOID * np.ptp(values) / len(values))
            first = np.flatnonzero(heap | np.r_[True, heap[:-1] | void | (np.diff(group) != 0)])
            last = np.r_[first[1:], len(values)] - 1
            reach = np.where(void, beside, gaps) / 2
            below, above = values - np.r_[-reach[0], reach], values + np.r_[reach, -reach[-1]]
            lows, highs = (np.where(heap[first], values[first], end) for end in (below[first], above[last]))
            counts = np.add.reduceat(counts, first)
        if absent := len(x) - counts.sum():
            lows, highs, counts = np.r_[np.nan, lows], np.r_[np.nan, highs], np.r_[absent, counts]
        return cls(np.cumsum(counts) / len(x), lows, highs)

    @cached_property
    def starts(self) -> Floats:
        return np.r_[0, self.ends[:-1]]

    @property
    def missing(self) -> float:
        return float(self.ends[0]) if np.isnan(self.lows[0]) else 0.0

    def present_at(self, places: Floats) -> Floats:
        """As `values_at`, but never missing. A NaN place stays NaN."""
        return self.values_at(np.maximum(places, self.missing))

    def filled(self, x: Floats) -> Floats:
        """With the median for missing values."""
        return np.nan_to_num(x, nan=np.nan_to_num(self.values_at(np.array([(1 + self.missing) / 2]))[0]))

    def values_at(self, places: Floats) -> Floats:
        piece = np.searchsorted(self.ends[:-1], places, "right")
        within = (places - self.starts[piece]) / (self.ends - self.starts)[piece]
        return self.lows[piece] + within * (self.highs - self.lows)[piece]

    def span_of(self, x: Floats) -> tuple[Floats, Floats]:
        """The first and the last place of each value: one place, unless it is a heap."""
        order = np.argsort(self.lows, kind="stable")  # with NaN last, which is also where a search puts it
        piece = order[np.clip(np.searchsorted(self.lows[order], x, "right") - 1, 0, None)]
        start, end, low, width = self.starts[piece], self.ends[piece], self.lows[piece], (self.highs - self.lows)[piece]
        within = np.clip((x - low) / np.where(width > 0, width, np.inf), 0, 1)
        place = np.where(width > 0, start + within * (end - start), np.where(x < low, start, end))
        is_heap = ~(width > 0) & ~(x < low) & ~(x > low)
        return np.where(is_heap, start, place), place

    def normal_scores(self, x: Floats) -> Floats:
        """The middle of each value's places, on a normal scale. Missing counts as the median."""
        known = ~np.isnan(self.lows)
        knots = (self.lows + (self.highs - self.lows) / 2)[known]
        scores = ndtri((self.starts + self.ends)[known] / 2)
        return np.interp(self.filled(x), knots, scores) if len(knots) else np.zeros(len(x))

    def _before_a_void(self) -> np.ndarray:
        gaps, widths = np.nan_to_num(self.lows[1:] - self.highs[:-1]), np.nan_to_num(self.highs - self.lows)
        return gaps > (gaps.sum() + widths.sum()) / 50

    def bin_edges(self, bins: int, rows: int, least_rows: int) -> Floats:
        """Places that part about `bins` bins. A big heap has a bin to itself, and so has each of a few values."""
        shares = np.diff(self.ends, prepend=0)
        if len(shares) <= _A_BIN_EACH and not (self.lows < self.highs).any():
            return np.r_[0, self.ends]
        alone = np.isnan(self.lows) | ((shares > max(0.2 / bins, least_rows / rows)) & (self.lows == self.highs))
        step = max(shares[~alone].sum() / bins, least_rows / rows)
        steps = (np.cumsum(shares * ~alone) - shares * ~alone / 2) / step
        # The outermost bins, where values spread widest, are halved again and again.
        inward = np.maximum(np.minimum(steps, shares[~alone].sum() / step - steps), least_rows / rows / step)
        group = np.floor(steps) + np.floor(np.log2(np.minimum(inward, 1))) / 64
        closes = alone | np.r_[alone[1:] | (np.diff(group) != 0) | self._before_a_void(), True]
        return np.r_[0, self.ends[closes]]
