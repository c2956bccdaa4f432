"""Long runs from a model that draws only windows, with joins that do not show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_LEAST_POOL, _LARGEST_POOL = 64, 1024
_PLACE_TOLERANCE = 0.02  # of an entity's length: as bad as a gap of one window's usual change
_USED_ON_A_COURSE = 0.25  # of a pool, so that each stage always has a choice


class Joined(NamedTuple):
    steps: np.ndarray
    joins: np.ndarray  # rows that follow a row from another window


def join_windows(
    draw: Callable[[int], np.ndarray],
    window: int,
    runs: Sequence[tuple[int, int]],
    rng: np.random.Generator,
    place: int | None = None,
) -> Joined:
    """Runs of (length, whole length) from `draw(n)`, which gives (n, window, features).

    A run goes on with the unused window that passes nearest to its last row, from the step after that point. So
    the step at a join is one that the model drew. What is left of the gap is spread evenly over the piece's steps.
    Every window is used once, which keeps the model's distribution. Feature `place`, if any, must follow the run's.
    """
    total = sum(length for length, _ in runs)
    size = (
        _LARGEST_POOL
        if place is not None
        else int(np.clip(1.6 * total / window + len(runs), _LEAST_POOL, _LARGEST_POOL))
    )
    pool, pieces, joins, written = _Pool(draw(size), rng, place), [], [], 0
    for length, whole in runs:
        done, last = 0, None
        while done < length:
            if pool.is_spent:
                pool = _Pool(draw(size), rng, place)
            if last is not None:
                joins.append(written)
            piece = pool.take(last, done / whole % 1)[: length - done]
            pieces.append(piece)
            done, written, last = done + len(piece), written + len(piece), piece[-1]
    return Joined(np.concatenate(pieces), np.array(joins, np.intp))


class _Pool:
    def __init__(self, windows: np.ndarray, rng: np.random.Generator, place: int | None) -> None:
        n, length, _ = windows.shape
        self._windows, self._place, self._rng = windows, place, rng
        # A recurrent network's first steps are its least typical, so a window is entered after them.
        self._entries = rng.integers(length // 6, max(length // 2, length // 6 + 1), n)
        self._points = windows[np.arange(n), self._entries]
        self._weights = 1 / (
            np.square(windows[:, -1] - self._points).mean(axis=0) + 0.01 * self._points.var(axis=0) + 1e-12
        )
        self._taken, self._left = np.zeros(n), n if place is None else int(n * _USED_ON_A_COURSE)
        if place is not None:
            self._weights[place] = 0

    @property
    def is_spent(self) -> bool:
        return self._left == 0

    def take(self, last: np.ndarray | None, stage: float) -> np.ndarray:
        """The rows that follow `last`, or with None a whole window to start from."""
        costs = self._rng.random(len(self._taken)) if last is None else np.square(self._points - last) @ self._weights
        if self._place is not None:
            places = self._windows[:, 0, self._place] if last is None else self._points[:, self._place]
            costs = costs + np.square((places - stage) / _PLACE_TOLERANCE)
        best = int((costs + self._taken).argmin())
        self._taken[best], self._left = np.inf, self._left - 1
        if last is None:
            return self._windows[best]
        piece = self._windows[best, self._entries[best] + 1 :]
        return piece + (last - self._points[best]) * (np.arange(len(piece) - 1, -1, -1)[:, None] / len(piece))
