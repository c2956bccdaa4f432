"""The one training loop."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from synthmark.nn.checkpoint import Checkpoint
from synthmark.nn.devices import Replayed, memory_kept, mixed
from synthmark.nn.optimizer import Adam
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress

History = dict[str, list[float]]
_STEPS_PER_ENTRY = 100  # of the history, at most
_SEEDS_PER_PHASE = 1_000_003  # more than a phase has epochs, so that no two epochs share an order


class DivergenceError(RuntimeError):
    """Training produced a loss or a weight that is not finite."""


class Phase(NamedTuple):
    """`step` trains on one batch of row numbers, and returns its losses by name."""

    step: Callable[[Tensor], Mapping[str, Tensor]]
    optimizers: Sequence[Adam]
    rows: int
    batch_size: int
    steps: int
    cost: float = 1.0  # of a step, against the other phases' steps: it divides the time limit
    anneal: bool = False  # the learning rate falls to zero, by the last step or by the time limit
    begin: Callable[[], None] | None = None


def steps_per_epoch(rows: int, batch_size: int) -> int:
    """Every batch is full. The rows left over change from one epoch to the next."""
    return max(rows // batch_size, 1)


@dataclass
class _Position:
    """How far training has come. `rate` is the learning rate's factor."""

    seed: int
    phase: int = 0
    step: int = 0
    rate: float = 1.0
    history: History = field(default_factory=dict)


def train(
    network: torch.nn.Module,
    phases: Sequence[Phase],
    deadline: Deadline | None = None,
    *,
    bfloat16: bool = False,
    checkpoint: Checkpoint | None = None,
) -> History:
    """Runs the phases until their steps or the time are used up, and leaves the network in evaluation mode.

    Returns each loss's mean by epoch, or by hundred steps where an epoch is longer.
    """
    tensors = list(network.state_dict().values())
    tensors += [tensor for phase in phases for optimizer in phase.optimizers for tensor in optimizer.state]
    device = tensors[0].device
    position = _Position(seed=int(torch.randint(2**62, ())))
    deadline = deadline or Deadline()
    if checkpoint and (saved := checkpoint.restore(tensors)):
        position = _Position(**saved)
    costs = [phase.steps * phase.cost for phase in phases]
    with Progress("Training", sum(costs)) as progress, mixed(device, bfloat16), memory_kept():
        progress.advance(sum(costs[: position.phase]) + position.step * phases[position.phase].cost)
        while position.phase < len(phases):
            phase = phases[position.phase]
            share = deadline.share(sum(costs[position.phase :]) / max(costs[position.phase], 1e-9))
            if phase.begin:
                phase.begin()
            network.train()
            for steps in _run(phase, position, share, device):
                progress.advance(steps * phase.cost)
                if checkpoint and checkpoint.due:
                    checkpoint.save(tensors, asdict(position))
            position.phase, position.step, position.rate = position.phase + 1, 0, 1.0
    network.eval()
    if checkpoint:
        checkpoint.discard()
    return position.history


def _run(phase: Phase, position: _Position, deadline: Deadline, device: torch.device) -> Iterator[int]:
    """Advances `position`. After each entry in its history, it yields the steps that the entry covers."""
    names: list[str] = []

    def losses(batch: Tensor) -> Tensor:
        named = phase.step(batch)
        names[:] = named
        return torch.stack([loss.detach().float() for loss in named.values()])

    step = Replayed(losses) if device.type == "cuda" else losses
    entry = min(steps_per_epoch(phase.rows, phase.batch_size), _STEPS_PER_ENTRY)
    budget, first_rate = deadline.remaining, position.rate
    totals, taken = torch.zeros((), device=device), 0
    for _, batch in zip(range(position.step, phase.steps), _batches(phase, position, device), strict=False):
        if phase.anneal:
            # Time counts only once half of it is gone, so a limit that is never near changes nothing.
            by_time = 2 * first_rate * deadline.remaining / budget if 0 < budget < math.inf else 1.0
            position.rate = min(1 - position.step / phase.steps, by_time, first_rate)
            for optimizer in phase.optimizers:
                optimizer.scale_rate(position.rate)
        totals = totals + step(batch)
        taken += 1
        position.step += 1
        is_last = deadline.expired or position.step == phase.steps
        if taken == entry or is_last:
            # The weights' sum shows any that is not finite. One transfer from the device fetches it with the losses.
            sums = torch.stack([weight.detach().sum() for o in phase.optimizers for weight in o.weights])
            *means, weights = torch.cat([totals / taken, sums.sum()[None]]).tolist()
            for name, mean in zip(names, means, strict=True):
                if not math.isfinite(mean + weights):
                    where = f"by step {position.step} ({name})"
                    raise DivergenceError(f"training diverged {where}; try a lower learning_rate")
                position.history.setdefault(name, []).append(mean)
            yield taken
            totals, taken = torch.zeros_like(totals), 0
        if is_last:
            break


def _batches(phase: Phase, position: _Position, device: torch.device) -> Iterator[Tensor]:
    """From the position's step on. Each epoch's order has its own seed, so a resumed run finds the same batches."""
    per_epoch = steps_per_epoch(phase.rows, phase.batch_size)
    first, skipped = divmod(position.step, per_epoch)
    shuffler = torch.Generator(device)
    for epoch in count(first):
        shuffler.manual_seed(position.seed + _SEEDS_PER_PHASE * position.phase + epoch)
        order = torch.randperm(phase.rows, generator=shuffler, device=device)
        yield from order.split(phase.batch_size)[skipped if epoch == first else 0 : per_epoch]
