"""Methods that learn a column's next value from its last ones, and generate by feeding their output back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from synthmark.generators.classical.columnwise import LEVEL_POINTS, ColumnWise
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import standard_deviation
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import rng_from
from synthmark.runtime.threads import spans
from synthmark.schema.schema import Run

Weights = dict[str, np.ndarray]  # includes "noise", the spread of the one-step errors

_MAX_WINDOWS = 100_000
_PATHS_AT_ONCE = 512


class Autoregressive(ColumnWise):
    """One predictor for each standardised column, shared by all entities."""

    lags: int

    def _fit_numbers(self, runs: list[list[Floats]], seed: int, deadline: Deadline) -> np.ndarray:
        width = len(runs[0])
        self._levels = np.array([[x[:LEVEL_POINTS].mean() for x in run] for run in runs])
        self._scaling = np.zeros((width, 2))
        self.weights_: list[Weights] = []
        with Progress(f"Fitting {self.name}", width) as progress:
            for column in range(width):
                rng = rng_from(seed, column)
                joined = np.concatenate([run[column] for run in runs])
                mean, spread = self._scaling[column] = joined.mean(), standard_deviation(joined) or 1.0
                windows = (self._windows([run[column] for run in runs], rng) - mean) / spread
                self.weights_.append(self._fit_predictor(windows, rng, deadline.share(width - column)))
                progress.advance()
        return np.arange(len(runs))

    def _windows(self, runs: list[Floats], rng: np.random.Generator) -> Floats:
        """Each value with the `lags` before it, in random order. A run's first value stands for earlier ones."""
        padded = np.concatenate([np.pad(x, (self.lags, 0), mode="edge") for x in runs])
        starts = np.arange(sum(map(len, runs))) + self.lags * np.repeat(np.arange(len(runs)), [len(x) for x in runs])
        return sliding_window_view(padded, self.lags + 1)[
            rng.choice(starts, min(len(starts), _MAX_WINDOWS), replace=False)
        ]

    def _draw_numbers(self, column: int, runs: Sequence[Run], rng: np.random.Generator) -> list[Floats]:
        (mean, spread), weights = self._scaling[column], self.weights_[column]
        described = self._schema.modelled[self._numeric[column]]
        # Fed a value far outside its training range, a predictor may never come back.
        low, high = (described.low - mean) / spread - 1, (described.high - mean) / spread + 1
        paths = []
        for group in (runs[span] for span in spans(len(runs), _PATHS_AT_ONCE)):
            value = (self._levels[[run.template for run in group], column] - mean) / spread
            predict = self._predictor(weights, value)
            steps = rng.standard_normal((max(run.length for run in group), len(group))) * weights["noise"]
            for step in steps:
                step += predict(value)
                value = np.maximum(np.minimum(step, high, out=step), low, out=step)
            paths += [steps[: run.length, i] * spread + mean for i, run in enumerate(group)]
        return paths

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"levels": self._levels, "scaling": self._scaling, "weights": self.weights_}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._levels, self._scaling, self.weights_ = state["levels"], state["scaling"], state["weights"]

    def _fit_predictor(self, windows: Floats, rng: np.random.Generator, deadline: Deadline) -> Weights:
        raise NotImplementedError

    def _predictor(self, weights: Weights, start: Floats) -> Callable[[Floats], Floats]:
        """A function that takes each path's newest value, remembers it, and predicts the next."""
        raise NotImplementedError
