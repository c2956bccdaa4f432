"""The searches for change points: an exact one, and greedy binary segmentation."""

import heapq
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels._ext import binseg as fused
from synthmark.kernels.batch import SeriesError, map_series
from synthmark.kernels.changepoint.costs import Cost, check_name, make_cost
from synthmark.kernels.changepoint.penalty import partition_by_noise
from synthmark.kernels.checks import Floats

_OFF = -1.0  # the compiled search's value for a stopping rule that is not in use
_TIE = 1e-12  # of a segment's cost: gains this close are equal but for rounding


class _Signal(NamedTuple):
    """The rows without a gap."""

    values: Floats  # (n, d)
    times: np.ndarray | None  # their positions in x; None if they are all of it
    length: int  # of x

    @classmethod
    def without_gaps(cls, rows: Floats) -> "_Signal":
        if np.isfinite(rows).all():
            return cls(rows.reshape(len(rows), -1), None, len(rows))
        checks.require_finite_or_nan(rows, "x")
        rows = rows.reshape(len(rows), -1)
        times = np.flatnonzero(~np.isnan(rows).any(axis=1))
        return cls(rows[times], times, len(rows))

    def require_room(self, min_size: int) -> None:
        if len(self.values) < min_size:
            besides = "" if self.times is None else " besides its gaps"
            raise ValueError(f"x has {len(self.values)} point(s){besides}, fewer than min_size={min_size}")

    def positions(self, ends: list[int]) -> list[int]:
        """Ends among the known rows, as ends in x. A gap goes with the segment before it."""
        return ends if self.times is None else [*self.times[ends[:-1]].tolist(), self.length]


def pelt(x: ArrayLike, *, pen: float | None = None, cost: str = "l2", min_size: int = 2) -> list[int]:
    """Finds the segments whose costs, with a penalty for each, have exactly the least sum.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, d)
        A row with NaN is a gap: it adds no cost, and goes with the segment before it.
    pen : float, optional
        The price of one more segment, in the units of the cost. By default it follows from an estimate of the noise
        that allows for autocorrelation, and the result does not depend on the columns' units.
    cost : {"l2", "normal", "linear", "poisson", "rbf"}
        What may change: the mean; the mean and the covariance; a straight line's level and slope; the rate of counts;
        or the distribution, as a Gaussian kernel sees it.
    min_size : int
        The fewest points in a segment, not counting gaps. "normal" needs two, and takes 1 as 2.

    Returns
    -------
    list of int
        The segments' ends; the last is n.

    Raises
    ------
    ValueError
        If x is infinite or shorter than `min_size`, "poisson" meets a negative value, or an option is out of range.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=600)
    >>> k.pelt(np.repeat([0, 9, 3], 200) + noise)
    [200, 400, 600]
    >>> k.pelt(np.repeat([1, 50], 300) * noise, cost="normal", pen=30)
    [300, 600]
    """
    min_size = _least_size(cost, min_size)
    penalty = None if pen is None else checks.non_negative(pen, "pen")
    signal = _Signal.without_gaps(checks.floats(x, "x", (1, 2)))
    signal.require_room(min_size)
    if penalty is None:
        return signal.positions(partition_by_noise(cost, signal.values, signal.times, min_size))
    costs = make_cost(cost, signal.values, signal.times)
    return signal.positions(costs.partition(costs.in_own_units(penalty), min_size))


def binseg(
    x: ArrayLike,
    *,
    n_bkps: int | None = None,
    pen: float | None = None,
    epsilon: float | None = None,
    min_size: int = 2,
    jump: int = 1,
    cost: str = "l2",
) -> list[int]:
    """Splits x greedily, each time where that lowers the cost most, until one stopping rule holds.

    Splitting also stops when no segment has room for two of `min_size`.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, d)
        A row with NaN is a gap, as for `pelt`.
    n_bkps : int, optional
        Stop after this many splits.
    pen : float, optional
        Stop when no split lowers the cost by more than this.
    epsilon : float, optional
        Stop when the cost is at most this.
    min_size : int
        The fewest points in a segment.
    jump : int
        Try only every `jump`-th point.
    cost : str
        As for `pelt`.

    Returns
    -------
    list of int
        The segments' ends; the last is n.

    Raises
    ------
    ValueError
        Unless there is exactly one stopping rule; if `n_bkps` splits cannot fit; or as `pelt` does.

    Examples
    --------
    >>> k.binseg([0, 0, 0, 5, 5, 5, 5], n_bkps=1)
    [3, 7]
    """
    return _segmenter(n_bkps, pen, epsilon, min_size, jump, cost)(x)


def binseg_batch(
    series: Iterable[ArrayLike],
    *,
    n_bkps: int | None = None,
    pen: float | None = None,
    epsilon: float | None = None,
    min_size: int = 2,
    jump: int = 1,
    cost: str = "l2",
) -> list[list[int] | SeriesError]:
    """`binseg` for each series, on all cores.

    Parameters
    ----------
    series : iterable of array_like
    n_bkps, pen, epsilon, min_size, jump, cost
        As for `binseg`.

    Returns
    -------
    list
        Each series' ends, or a `SeriesError` in the place of one that fails.

    Raises
    ------
    ValueError
        If an option is out of range.

    Examples
    --------
    >>> k.binseg_batch([[0, 0, 4, 4], [1, 1, 1, 7, 7]], n_bkps=1)
    [[2, 4], [3, 5]]
    """
    return map_series(_segmenter(n_bkps, pen, epsilon, min_size, jump, cost), list(series))


def _least_size(cost: str, min_size: int) -> int:
    check_name(cost)
    return max(checks.whole(min_size, "min_size", 1), 2 if cost == "normal" else 1)


def _segmenter(
    n_bkps: int | None, pen: float | None, epsilon: float | None, min_size: int, jump: int, cost: str
) -> Callable[[ArrayLike], list[int]]:
    if (n_bkps is None) + (pen is None) + (epsilon is None) != 2:
        raise ValueError("give exactly one of n_bkps, pen and epsilon")
    min_size, jump = _least_size(cost, min_size), checks.whole(jump, "jump", 1, 2**40)
    breaks = None if n_bkps is None else checks.whole(n_bkps, "n_bkps")
    least_gain = _OFF if pen is None else checks.non_negative(pen, "pen")
    most_error = _OFF if epsilon is None else checks.non_negative(epsilon, "epsilon")
    stride = -(-min_size // jump) * jump

    def most_breaks(signal: _Signal) -> int:
        signal.require_room(min_size)
        n = len(signal.values)
        if breaks is not None and breaks * stride + min_size > n:
            raise ValueError(
                f"n_bkps={breaks} is too many: {n} points hold at most {(n - min_size) // stride} "
                f"with min_size={min_size} and jump={jump}"
            )
        return n if breaks is None else breaks

    def fused_l2(signal: _Signal) -> list[int] | None:
        return fused.binseg(signal.values, most_breaks(signal), least_gain, most_error, min_size, jump)

    def segment(x: ArrayLike) -> list[int]:
        rows = checks.floats(x, "x", (1, 2))
        # The fused search notices a gap in a pass that it makes anyway, which saves looking for one first.
        if cost == "l2" and (ends := fused_l2(_Signal(rows.reshape(len(rows), -1), None, len(rows)))):
            return ends
        signal = _Signal.without_gaps(rows)
        if cost == "l2" and (ends := fused_l2(signal)):
            return signal.positions(ends)
        limit, costs = most_breaks(signal), make_cost(cost, signal.values, signal.times)
        rules = [-np.inf if rule is None else costs.in_own_units(float(rule)) for rule in (pen, epsilon)]
        return signal.positions(_split_greedily(costs, limit, rules[0], rules[1], min_size, jump))

    return segment


def _split_greedily(
    costs: Cost, most_breaks: int, least_gain: float, most_error: float, min_size: int, jump: int
) -> list[int]:
    """Binary segmentation under any cost. Ties go to the earliest segment, and to the latest point in it."""
    first_size = -(-min_size // jump) * jump
    candidates: list[tuple[float, int, int, int]] = []  # a heap of minus the gain, the start, the split and the end

    def add_segment(start: int, end: int) -> float:
        heads, tails = costs.from_ends(start, end)
        sizes = np.arange(first_size, end - start - min_size + 1, jump)
        if len(sizes):
            gains = heads[-1] - heads[sizes - 1] - tails[end - start - sizes - 1]
            rounding = _TIE * abs(heads[-1])
            best = np.flatnonzero(gains >= gains.max() - rounding)[-1]
            gain = float(gains[best]) if abs(gains[best]) > rounding else 0.0
            heapq.heappush(candidates, (-gain, start, start + int(sizes[best]), end))
        return float(heads[-1])

    ends = [len(costs.values)]
    error = add_segment(0, ends[0])
    while candidates and len(ends) <= most_breaks and -candidates[0][0] > least_gain and error > most_error:
        loss, start, split, end = heapq.heappop(candidates)
        error += loss
        ends.append(split)
        if len(ends) <= most_breaks:
            add_segment(start, split)
            add_segment(split, end)
    return sorted(ends)
