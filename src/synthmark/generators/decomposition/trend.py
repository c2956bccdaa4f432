"""A smooth trend and a smooth yearly cycle, anchored to the real times."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.generators.decomposition.timeline import WEEK, YEAR, Timeline
from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats

_MOST_PIECES, _ROWS_OF_A_PIECE = 6, 80  # a stiffer curve would miss a trend, and a looser one would retell events
_YEARS_OF_A_PIECE = 2  # so that the trend takes nothing from the yearly cycle
_MOST_ROWS = 50_000  # enough for two dozen weights
# The share of the variance that a straight line must explain for the trend to go on past the real end. Less than two
# years of data may only have caught a season, so there it must be nearly all.
_LASTING, _LASTING_IN_SHORT_DATA = 0.6, 0.9


@dataclass
class Trend:
    """A cubic spline over the real span, or a line where `pieces` is 0, and `harmonics` pairs of yearly waves.

    Outside the real span, a lasting trend goes on at `slope`. Any other runs backwards and forwards over its course.
    """

    start: float
    span: float
    pieces: int
    harmonics: int
    weights: Floats
    slope: float = 0.0  # per unit of time
    parts_weekends: bool = False  # whether weekends have a curve of their own

    @classmethod
    def shaped_for(cls, timeline: Timeline) -> "Trend":
        """With as much freedom as the data allows, and no weights yet."""
        years = timeline.span / YEAR if timeline.is_dated else 0.0
        pieces = min(len(timeline) // _ROWS_OF_A_PIECE, _MOST_PIECES)
        harmonics = 0
        if years >= 0.9 and timeline.step <= 2 * WEEK:
            harmonics = 3 if years < 3 else 6
            pieces = min(pieces, int(years / _YEARS_OF_A_PIECE))
        return cls(
            float(timeline.positions.min()), float(np.ptp(timeline.positions)) or 1.0, pieces, harmonics, np.zeros(0)
        )

    def fit(self, timeline: Timeline, y: Floats) -> "Trend":
        rows = np.linspace(0, len(y) - 1, min(len(y), _MOST_ROWS)).astype(int)
        self.weights = np.linalg.lstsq(self.design(timeline.take(rows)), y[rows])[0]
        return self

    def decide_slope(self, timeline: Timeline, noise: float) -> None:
        """Sets `slope` if the trend lasts. `noise` is the variance that it and the calendar leave."""
        shares = np.linspace(0, 1, 101)
        curve = self._spline(shares) @ self.weights[: self.pieces + 3 if self.pieces else 2]
        rise = np.polyfit(shares, curve, 1)[0]
        explained = np.var(rise * shares) / (np.var(curve) + noise or 1.0)
        is_long = timeline.covers(YEAR, 2) or timeline.period > 1
        if explained >= (_LASTING if is_long else _LASTING_IN_SHORT_DATA):
            late = 2 * (curve[-1] - curve[50])  # the second half says most about what comes next
            self.slope = float(late if late * rise > 0 else rise) / self.span

    def design(self, timeline: Timeline) -> Floats:
        shares = (timeline.positions - self.start) / self.span
        shares = np.clip(shares, 0, 1) if self.slope else 1 - np.abs(shares % 2 - 1)
        angles = np.outer(timeline.times, 2 * np.pi * np.arange(1, self.harmonics + 1) / YEAR)
        curves = [self._spline(shares)]
        if self.parts_weekends:
            curves.append(curves[0] * (timeline.cells("weekend")[:, None] - 2 / 7))
        return np.hstack([*curves, np.sin(angles), np.cos(angles)])

    def _spline(self, shares: Floats) -> Floats:
        if not self.pieces:
            return np.column_stack([1 - shares, shares])
        # Uniform cubic B-splines, by their distance from each centre.
        distance = np.abs(shares[:, None] * self.pieces - np.arange(-1, self.pieces + 2))
        return (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6

    def at(self, timeline: Timeline, is_logarithm: bool = False) -> Floats:
        """A logarithm's trend goes on by equal amounts, not equal factors, so that it neither explodes nor ends."""
        pieces = np.array_split(np.arange(len(timeline)), len(timeline) // _MOST_ROWS + 1)
        values = np.concatenate([self.design(timeline.take(rows)) @ self.weights for rows in pieces])
        beyond = self.slope * (timeline.positions - np.clip(timeline.positions, self.start, self.start + self.span))
        return values + (np.sign(beyond) * np.log1p(np.abs(beyond)) if is_logarithm else beyond)

    def yearly(self, timeline: Timeline) -> Floats:
        """The yearly cycle alone."""
        first = len(self.weights) - 2 * self.harmonics
        return self.design(timeline)[:, first:] @ self.weights[first:] if self.harmonics else np.zeros(len(timeline))

    def to_state(self) -> dict[str, Any]:
        return stored(self, "start span pieces harmonics weights slope parts_weekends")
