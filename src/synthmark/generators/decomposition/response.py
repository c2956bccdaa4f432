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
_GAIN = 0.02  # the share of the held-out error that a driver must remove
_RIDGE = 1e-6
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

    def solve(gram: Floats, used: np.ndarray) -> Floats:
        penalty = _RIDGE * np.diag(np.diagonal(whole)[used] + 1e-6 * len(design))
        return np.linalg.solve(gram[..., used[:, None], used] + penalty, gram[..., used, -1:])[..., 0]

    def held_out_error(used: np.ndarray) -> float:
        weights = solve(whole - grams, used)
        explained = np.einsum("fi,fij,fj->", weights, grams[:, used[:, None], used], weights)
        return float(whole[-1, -1] - 2 * np.sum(weights * grams[:, used, -1]) + explained)

    chosen: list[int] = []
    used, error = np.zeros(0, int), whole[-1, -1]
    while len(chosen) < min(_MOST_DRIVERS, len(candidates)):
        errors = {i: held_out_error(np.r_[used, own]) for i, own in enumerate(columns) if i not in chosen}
        best = min(errors, key=errors.__getitem__)
        if not errors[best] < (1 - _GAIN) * error:
            break
        chosen.append(best)
        used, error = np.r_[used, columns[best]], errors[best]
    weights = np.zeros(design.shape[1])
    weights[used] = solve(whole, used)
    for i in chosen:
        candidates[i].weights = weights[columns[i]]
    return [candidates[i] for i in chosen]


def _moving_average(x: Floats, steps: int) -> Floats:
    """Exponential, and begun at the mean of the first steps."""
    started = pd.Series(np.r_[x[:steps].mean(), x])
    return started.ewm(alpha=1 / steps, adjust=False).mean().to_numpy(copy=True)[1:]
