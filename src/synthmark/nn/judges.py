"""The small LSTMs behind the discriminative and predictive scores."""

import numpy as np
import torch
from torch.nn import functional

from synthmark.kernels.checks import Floats
from synthmark.nn.devices import pick_device, seeded
from synthmark.nn.optimizer import Adam
from synthmark.nn.training import Phase, train

_DROPOUT = 0.2
_LEARNING_RATE = 1e-3  # Adam's usual one


def fit_judge(
    x: Floats,
    y: Floats,
    test: Floats,
    *,
    classify: bool,
    hidden: int,
    layers: int,
    batch_size: int,
    iterations: int,
    seed: int,
    device: str,
) -> Floats:
    """Trains on windows (..., time, features), and answers the test windows: a logit each, or a value a step."""
    target = pick_device(device)
    with seeded(seed, target):
        inputs, labels, unseen = (torch.as_tensor(a, dtype=torch.float32, device=target) for a in (x, y, test))
        cell = torch.nn.LSTM(x.shape[-1], hidden, layers, batch_first=True, dropout=_DROPOUT if layers > 1 else 0.0)
        head = torch.nn.Sequential(torch.nn.Dropout(_DROPOUT), torch.nn.Linear(hidden, 1))
        network = torch.nn.ModuleList([cell, head]).to(target)

        def answer(windows: torch.Tensor) -> torch.Tensor:
            out = head(cell(windows.flatten(0, -3))[0]).reshape(windows.shape[:-1])
            return out[..., -1] if classify else out.sigmoid()

        criterion = functional.binary_cross_entropy_with_logits if classify else functional.l1_loss
        optimizer = Adam([network], _LEARNING_RATE)

        def step(batch: torch.Tensor) -> dict[str, torch.Tensor]:
            return {"loss": optimizer.descend(criterion(answer(inputs[batch]), labels[batch]))}

        train(network, [Phase(step, [optimizer], len(x), batch_size, iterations)])
        with torch.no_grad():
            return answer(unseen).cpu().numpy().astype(np.float64)
