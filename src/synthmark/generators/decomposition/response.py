"""How a column responds to the columns that drive it, and to their recent past."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats

_KNOTS = [0.05, 0.25, 0.5, 0.75, 0.95]  # quantiles at which a response may bend; heat counts most in the last
_SHORT_MEMORY = 4  # steps
_MOST_LEVELS, _MOST_DRIVERS = 8, 4
_FOLDS, _STRETCHES = 4, 16  # held-out stretches are long, since neighbouring rows would flatter any slow driver
# A driver must remove this share of the held-out error, or so many rows' worth, which the best of ten does by chance.
_GAIN, _GAIN_IN_ROWS = 0.02, 15
# Loose weights magnify whatever is new in a synthetic driver, and the columns that follow magnify that again.
# So each weight needs so many rows, and has this penalty per row, on terms that run from 0 to 1.
_ROWS_PER_WEIGHT, _RIDGE = 40, 1e-5
_REACH = 0.5  # past a driver's real range, the response goes on for this share of that range


@dataclass
class Response:
    """The effect of one driver: piecewise linear in its value, and linear in its neighbours and moving averages."""

    driver: int
    is_category: bool
    knots: Floats  # the ends of the range and the bends between them, or a category's commonest levels
    memory: int  # steps in the longer moving average
    weights: Floats

    @classmethod
    def shaped_for(cls, driver: int, x: Floats, is_category: bool, memory: int) -> "Response":
        if is_category:
            levels, counts = np.unique(x, return_counts=True)
            knots = levels[np.argsort(-counts, kind="stable")[1 : _MOST_LEVELS + 1]]
        else:
            knots = np.r_[x.min(), np.quantile(x, _KNOTS, method="midpoint"), x.max()]
        return cls(driver, is_category, knots, memory, np.zeros(0))

    def terms(self, x: Floats, is_bounded: bool = True) -> list[Floats]:
        if self.is_category:
            flags = [(x == level).astype(float) for level in self.knots]
            return flags + [_moving_average(flags[0], steps) for steps in (_SHORT_MEMORY, self.memory) if flags]
        low, width = self.knots[0], np.ptp(self.knots) or 1.0
        x = (x - low) / width
        if is_bounded:
            x = np.clip(x, -_REACH, 1 + _REACH)
        bends = [np.clip(x - (knot - low) / width, 0, None) for knot in self.knots[1:-1]]
        neighbours = [np.r_[x[0], x[:-1]], np.r_[x[1:], x[-1]]]
        return [x, *bends, *neighbours, _moving_average(x, _SHORT_MEMORY), _moving_average(x, self.memory)]

    def at(self, x: Floats, is_bounded: bool = True) -> Floats:
        total = np.zeros(len(x))
        for term, weight in zip(self.terms(x, is_bounded), self.weights, strict=True):
            total += weight * term
        return total

    def to_state(self) -> dict[str, Any]:
        return stored(self, "driver is_category knots memory weights")


def choose_responses(
    candidates: list[Response], drivers: Mapping[int, Floats], y: Floats, anomalies: Callable[[Floats], Floats]
) -> list[Response]:
    """Those that predict `y` on held-out stretches, with their weights.

    `anomalies` takes the trend and the calendar out of a matrix's columns, and may keep only some of its rows. Two
    columns that merely share a season then explain nothing of each other.
    """
    blocks = [anomalies(np.column_stack([np.empty((len(y), 0)), *c.terms(drivers[c.driver])])) for c in candidates]
    design = np.hstack([*blocks, anomalies(y[:, None])])
    ends = np.cumsum([block.shape[1] for block in blocks])
    columns = [np.arange(end - block.shape[1], end) for end, block in zip(ends, blocks, strict=True)]
    fold_of_row = np.arange(len(design)) * _STRETCHES // len(design) % _FOLDS
    grams = np.array([(part := design[fold_of_row == fold]).T @ part for fold in range(_FOLDS)])
    whole = grams.sum(axis=0)

    def solve(gram: Floats, used: np.ndarray) -> np.ndarray:
        penalty = _RIDGE * len(design) * np.eye(len(used))
        return np.linalg.solve(gram[..., used[:, None], used] + penalty, gram[..., used, -1:])[..., 0]

    def held_out_error(used: np.ndarray) -> float:
        weights = solve(whole - grams, used)
        explained = np.einsum("fi,fij,fj->", weights, grams[:, used[:, None], used], weights)
        return float(whole[-1, -1] - 2 * np.sum(weights * grams[:, used, -1]) + explained)

    # A number may come with all its terms, or as a plain line.
    forms = list(enumerate(columns)) + [(i, own[:1]) for i, own in enumerate(columns) if not candidates[i].is_category]
    most_weights, gain = max(len(design) // _ROWS_PER_WEIGHT, 1), max(_GAIN, _GAIN_IN_ROWS / len(design))
    chosen: list[int] = []
    used, error = np.zeros(0, int), whole[-1, -1]
    while len(chosen) < _MOST_DRIVERS:
        trials = [(i, np.r_[used, own]) for i, own in forms if i not in chosen and len(used) + len(own) <= most_weights]
        errors = [held_out_error(terms) for _, terms in trials]
        if not trials or not min(errors) < (1 - gain) * error:
            break
        best, used = trials[int(np.argmin(errors))]
        chosen.append(best)
        error = min(errors)
    weights = np.zeros(design.shape[1])
    weights[used] = solve(whole, used)
    for i in chosen:
        candidates[i].weights = weights[columns[i]]
    return [candidates[i] for i in chosen]


def _moving_average(x: Floats, steps: int) -> Floats:
    """Exponential, and begun at the mean of the first steps."""
    started = pd.Series(np.r_[x[:steps].mean(), x])
    return started.ewm(alpha=1 / steps, adjust=False).mean().to_numpy(copy=True)[1:]
