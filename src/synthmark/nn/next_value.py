"""An LSTM that predicts the next value of one series."""

import numpy as np
import torch

from synthmark.kernels.checks import Floats
from synthmark.nn.devices import pick_device, seeded
from synthmark.nn.optimizer import Adam
from synthmark.nn.training import Phase, steps_per_epoch, train
from synthmark.runtime.deadline import Deadline

_RESIDUAL_WINDOWS = 2000  # enough to give the errors' mean and standard deviation to about 2%


def fit_next_value(
    windows: Floats,
    *,
    hidden: int,
    batch_size: int,
    epochs: int,
    windows_per_epoch: int | None,
    learning_rate: float,
    device: str,
    seed: int,
    deadline: Deadline,
) -> tuple[dict[str, np.ndarray], list[float]]:
    """Learns each window's next values from its earlier ones. Returns plain weights, and the loss history."""
    target = pick_device(device)
    # At this size, a second thread costs more to wake than it saves.
    with seeded(seed, target, threads=1):
        data = torch.as_tensor(windows, dtype=torch.float32, device=target)[..., None]
        cell, head = torch.nn.LSTM(1, hidden, batch_first=True), torch.nn.Linear(hidden, 1)
        network = torch.nn.ModuleList([cell, head]).to(target)

        def errors(rows: torch.Tensor) -> torch.Tensor:
            return rows[:, 1:] - head(cell(rows[:, :-1])[0])

        def step(batch: torch.Tensor) -> dict[str, torch.Tensor]:
            return {"squared error": optimizer.descend(errors(data[batch]).square().mean())}

        optimizer = Adam([network], learning_rate)
        steps = epochs * steps_per_epoch(min(len(data), windows_per_epoch or len(data)), batch_size)
        history = train(network, [Phase(step, [optimizer], len(data), batch_size, steps)], deadline)
        with torch.no_grad():
            # The last batches leave a small bias, which feeding the output back would multiply.
            noise, bias = torch.std_mean(errors(data[:_RESIDUAL_WINDOWS])[:, -1], correction=0)
            state = cell.state_dict()
            weights = {
                "input": state["weight_ih_l0"][:, 0],
                "recurrent": state["weight_hh_l0"].T,
                "bias": state["bias_ih_l0"] + state["bias_hh_l0"],
                "output": head.weight[0],
                "offset": head.bias + bias,
                "noise": noise[None],
            }
    return {name: value.detach().cpu().numpy().copy() for name, value in weights.items()}, history["squared error"]
