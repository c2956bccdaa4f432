"""Long runs from a model that draws only windows, with joins that do not show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_LEAST_POOL, _LARGEST_POOL = 64, 1024  # windows: enough for a choice, and few enough to search at each join
_WINDOWS_PER_LENGTH = 1.6  # a window is entered a third of the way in, so it gives less than its length
_VARIANCE_FLOOR = 0.01  # of a feature's variance, so that one which hardly moves in a window does not decide alone
_POSITION_TOLERANCE = 0.02  # of an entity's length: as bad as a gap of one window's usual change
_USED_ON_A_COURSE = 0.25  # of a pool, so that each stage always has a choice


class Joined(NamedTuple):
    steps: np.ndarray
    joins: np.ndarray  # rows that follow a row from another window


def join_windows(
    draw: Callable[[int], np.ndarray],
    window: int,
    runs: Sequence[tuple[int, int]],
    rng: np.random.Generator,
    position: int | None = None,
) -> Joined:
    """Runs of (length, whole length) from `draw(n)`, which gives (n, window, features).

    A run goes on with the unused window that passes nearest to its last row, from the step after that point. So
    the step at a join is one that the model drew. What is left of the gap is spread evenly over the piece's steps.
    Every window is used once, which keeps the model's distribution.
    If `position` names a feature, that is how far through its entity a step lies, and it must follow the run's.
    """
    total = sum(length for length, _ in runs)
    size = _LARGEST_POOL
    if position is None:
        size = int(np.clip(_WINDOWS_PER_LENGTH * total / window + len(runs), _LEAST_POOL, _LARGEST_POOL))
    pool = _Pool(draw(size), rng, position)
    pieces, joins, written = [], [], 0
    for length, whole in runs:
        done, last = 0, None
        while done < length:
            if pool.is_spent:
                pool = _Pool(draw(size), rng, position)
            if last is not None:
                joins.append(written)
            piece = pool.take(last, done / whole % 1)[: length - done]
            pieces.append(piece)
            done += len(piece)
            written += len(piece)
            last = piece[-1]
    return Joined(np.concatenate(pieces), np.array(joins, np.intp))


class _Pool:
    def __init__(self, windows: np.ndarray, rng: np.random.Generator, position: int | None) -> None:
        n, length, _ = windows.shape
        self._windows, self._position, self._rng = windows, position, rng
        # A recurrent network's first steps are its least typical, so a window is entered after them.
        self._entries = rng.integers(length // 6, max(length // 2, length // 6 + 1), n)
        self._points = windows[np.arange(n), self._entries]
        squared_changes = np.square(windows[:, -1] - self._points).mean(axis=0)
        self._weights = 1 / (squared_changes + _VARIANCE_FLOOR * self._points.var(axis=0) + 1e-12)
        self._taken = np.zeros(n)  # a cost, which is infinite for a window that has been used
        self._left = n if position is None else int(n * _USED_ON_A_COURSE)
        if position is not None:
            self._weights[position] = 0

    @property
    def is_spent(self) -> bool:
        return self._left == 0

    def take(self, last: np.ndarray | None, stage: float) -> np.ndarray:
        """The rows that follow `last`, or with None a whole window to start from."""
        costs = self._rng.random(len(self._taken)) if last is None else np.square(self._points - last) @ self._weights
        if self._position is not None:
            positions = self._windows[:, 0, self._position] if last is None else self._points[:, self._position]
            costs = costs + np.square((positions - stage) / _POSITION_TOLERANCE)
        best = int((costs + self._taken).argmin())
        self._taken[best] = np.inf
        self._left -= 1
        if last is None:
            return self._windows[best]
        piece = self._windows[best, self._entries[best] + 1 :]
        fading = np.arange(len(piece) - 1, -1, -1)[:, None] / len(piece)
        return piece + (last - self._points[best]) * fading
