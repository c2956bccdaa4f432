"""The PVS-GEN paper's LSTM baseline: 100 units, batches of 10 and 256 epochs. Only fitting needs torch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from synthmark.generators.classical.autoregressive import Autoregressive, Weights
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import seed_from


@dataclass(kw_only=True, eq=False)
class Lstm(Autoregressive):
    """`windows_per_epoch` keeps a long log from taking hours; None trains on every window, as the paper does."""

    name = "lstm"
    needs_torch = True

    hidden: int = 100
    batch_size: int = 10
    epochs: int = 256
    lags: int = 12
    windows_per_epoch: int | None = 250
    learning_rate: float = 1e-3
    device: str = "auto"

    def _check_options(self) -> None:
        for option in ("hidden", "batch_size", "epochs", "lags"):
            checks.whole(getattr(self, option), option, 1)
        if self.windows_per_epoch is not None:
            checks.whole(self.windows_per_epoch, "windows_per_epoch", 1)
        checks.non_negative(self.learning_rate, "learning_rate")

    def _fit_predictor(self, windows: Floats, rng: np.random.Generator, deadline: Deadline) -> Weights:
        from synthmark.nn.next_value import fit_next_value

        weights, losses = fit_next_value(
            windows,
            hidden=self.hidden,
            batch_size=self.batch_size,
            epochs=self.epochs,
            windows_per_epoch=self.windows_per_epoch,
            learning_rate=self.learning_rate,
            device=self.device,
            seed=seed_from(rng),
            deadline=deadline,
        )
        return weights | {"losses": np.array(losses)}

    def _predictor(self, weights: Weights, start: Floats) -> Callable[[Floats], Floats]:
        # One step at a time, NumPy is several times quicker than a call into torch.
        size = self.hidden
        hidden: np.ndarray = np.zeros((len(start), size), np.float32)
        cell = hidden.copy()
        half = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), size)  # sigmoid(x) = (1 + tanh(x / 2)) / 2
        recurrent, entry, bias = weights["recurrent"] * half, weights["input"] * half, weights["bias"] * half

        def predict(value: Floats) -> Floats:
            nonlocal hidden, cell
            signals = np.tanh(hidden @ recurrent + value.astype(np.float32)[:, None] * entry + bias)
            gates = 0.5 * signals + 0.5
            cell = gates[:, size : 2 * size] * cell + gates[:, :size] * signals[:, 2 * size : 3 * size]
            hidden = gates[:, 3 * size :] * np.tanh(cell)
            return hidden @ weights["output"] + weights["offset"]

        return predict
