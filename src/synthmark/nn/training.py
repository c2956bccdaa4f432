"""The one training loop."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch

from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress
from synthmark.runtime.threads import get_threads


class DivergenceError(RuntimeError):
    """Training produced a loss or a weight that is not finite."""


class Update(NamedTuple):
    """One optimiser step for each batch. `loss` takes the batch's row numbers."""

    name: str
    optimizer: torch.optim.Optimizer
    loss: Callable[[torch.Tensor], torch.Tensor]


def pick_device(device: str) -> torch.device:
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except RuntimeError:
        raise ValueError(f"device must be 'auto', 'cpu' or a torch device such as 'cuda'; got {device!r}") from None
    if chosen.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device={device!r}, but torch sees no GPU")
    return chosen


@contextmanager
def seeded(seed: int, device: torch.device, threads: int | None = None) -> Iterator[None]:
    """Seeds torch and sets its threads, and puts the caller's settings back afterwards."""
    before = torch.get_num_threads()
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        torch.set_num_threads(threads or get_threads())
        try:
            yield
        finally:
            torch.set_num_threads(before)


def adam(module: torch.nn.Module, learning_rate: float, **options: object) -> torch.optim.Optimizer:
    return torch.optim.Adam(module.parameters(), lr=learning_rate, fused=True, **options)  # type: ignore[arg-type]


def train(
    updates: Sequence[Update],
    *,
    rows: int,
    batch_size: int,
    epochs: int,
    deadline: Deadline,
    device: torch.device,
    rows_per_epoch: int | None = None,
) -> dict[str, list[float]]:
    """Runs shuffled batches until the epochs or the time are used up. Returns each update's loss by epoch."""
    history: dict[str, list[float]] = {update.name: [] for update in updates}
    with Progress("Training", epochs) as progress:
        for epoch in range(epochs):
            totals, steps = torch.zeros(len(updates), device=device), 0
            for batch in torch.randperm(rows, device=device)[:rows_per_epoch].split(batch_size):
                for number, update in enumerate(updates):
                    update.optimizer.zero_grad()
                    loss = update.loss(batch)
                    loss.backward()
                    update.optimizer.step()
                    totals[number] += loss.detach()
                steps += 1
                if deadline.expired:
                    break
            for update, total in zip(updates, totals.tolist(), strict=True):
                if not (math.isfinite(total) and _weights_are_finite(update.optimizer)):
                    raise DivergenceError(
                        f"training diverged in epoch {epoch + 1} ({update.name}); try a lower learning_rate"
                    )
                history[update.name].append(total / steps)
            progress.advance()
            if deadline.expired:
                break
    return history


def _weights_are_finite(optimizer: torch.optim.Optimizer) -> bool:
    sums = [weight.detach().sum() for group in optimizer.param_groups for weight in group["params"]]
    return bool(torch.stack(sums).isfinite().all())
