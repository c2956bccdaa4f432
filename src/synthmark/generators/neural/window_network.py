"""What the series networks share: they learn windows, which never cross entities, and join them into runs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.generators.neural.joining import join_windows
from synthmark.generators.neural.network import Network
from synthmark.generators.neural.window_encoder import WindowEncoder
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema import splits
from synthmark.schema.schema import Dataset, Run

MAX_WINDOW = 2000
_WIDE = 48  # units; in narrower layers, casting to bfloat16 costs more than it saves


@dataclass(kw_only=True, eq=False)
class WindowNetwork(Network):
    """`window=None` is 24 steps, or fewer on short data."""

    kinds = ("series",)

    window: int | None = None
    hidden: int = 24
    layers: int = 3
    batch_size: int = 128
    iterations: int = 2000

    def _check_options(self) -> None:
        super()._check_options()
        if self.window is not None:
            checks.whole(self.window, "window", 2, MAX_WINDOW)
        checks.whole(self.hidden, "hidden", 1, checks.MAX_UNITS)
        checks.whole(self.layers, "layers", 1, checks.MAX_LAYERS)
        checks.whole(self.batch_size, "batch_size", 1, 2**16)
        checks.whole(self.iterations, "iterations", 1)

    @property
    def gains_from_bfloat16(self) -> bool:
        return self.hidden >= _WIDE

    def _phases(self, network: Any, windows: Any) -> Any:
        raise NotImplementedError

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        from synthmark.nn.windows import Windows

        self.window_ = self.window or splits.window_length(data.lengths)
        if self.window_ > data.lengths.max():
            what = "the series has" if len(data.lengths) == 1 else "the longest entity has"
            raise ValueError(f"window is {self.window_} steps, and {what} only {data.lengths.max()}")
        if short := np.count_nonzero(data.lengths < self.window_):
            warnings.warn(
                f"{short} entities are shorter than the window of {self.window_}, and are not learned", stacklevel=3
            )
        self._encoder = WindowEncoder.fit(data)
        # A fixed stream: a run without a seed must find the same arrays when it resumes.
        numbers, codes = self._encoder.encode(data, np.random.default_rng(0))
        self._train(
            [numbers, codes, splits.window_starts(data.lengths, self.window_)],
            lambda network, *tensors: self._phases(network, Windows(network, *tensors)),
            seed,
            deadline,
        )

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        spans = [(run.length, int(self._schema.lengths[run.template])) for run in runs]
        joined = join_windows(lambda n: self._outputs(n, rng)[0], self.window_, spans, rng, self._encoder.position)
        return self._encoder.decode(joined.steps, np.array([run.length for run in runs]), rng)

    def _draw_windows(self, n: int, length: int, rng: np.random.Generator) -> Floats:
        """The network's own, where they are long enough."""
        if not self._schema.modelled or length > self.window_:
            return super()._draw_windows(n, length, rng)
        steps = self._outputs(n, rng)[0][:, :length].reshape(n * length, -1)
        values = self._repaired(self._encoder.decode(steps, np.full(n, length), rng))
        runs = [Run(0, length)] * n
        return self.schema_.numbers(self._free.complete(values, runs, rng), runs).reshape(n, length, -1)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"encoder": self._encoder.to_state(), "window": self.window_}

    def _restore(self, state: dict[str, Any]) -> None:
        self._encoder = WindowEncoder.from_state(state["encoder"], self._schema.modelled)
        self.window_ = checks.whole(state["window"], "window", 2, MAX_WINDOW)
        super()._restore(state)
