"""Layers that several networks share."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

GUMBEL_TEMPERATURE = 0.2  # as in CTGAN's paper
LEAK = 0.2  # the slope of a leaky ReLU below zero, as is usual in GANs
PENALTY_WEIGHT = 10.0  # of the gradient penalty, as in its paper
TINY = 1e-20  # keeps the logarithm of a probability finite
_LOGIT_BOUND = 30.0  # within it float32 needs no shift by the largest logit, which is slow to find block by block


def mlp(widths: Sequence[int], between: Callable[[int], Sequence[nn.Module]] = lambda _: [nn.ReLU()]) -> nn.Sequential:
    """Linear layers, with `between(width)` after all but the last."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [*(between(before) if layers else []), nn.Linear(before, after)]
    return nn.Sequential(*layers)


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """How far the critic's slope is from 1, between pairs of real and fake points (Gulrajani et al., 2017)."""
    between = torch.lerp(real, fake, torch.rand_like(real[:, :1])).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (slopes.norm(dim=1) - 1).square().mean()


class Blocks(nn.Module):
    """One-hot blocks side by side, a block for each category. Every method treats all blocks in one operation."""

    owners: Tensor
    starts: Tensor
    sizes: Tensor
    membership: Tensor

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        self.count, self.width = len(sizes), sum(sizes)
        counts = torch.tensor(sizes, dtype=torch.long)
        owners = torch.repeat_interleave(counts)
        membership = (owners[:, None] == torch.arange(self.count)).float()
        constants = {"owners": owners, "starts": counts.cumsum(0) - counts, "sizes": counts, "membership": membership}
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)

    def one_hot(self, codes: Tensor) -> Tensor:
        return torch.zeros(len(codes), self.width, device=codes.device).scatter_(1, codes + self.starts, 1.0)

    def sums(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return x @ self.membership

    def normalised(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return x * ((x @ self.membership).reciprocal() @ self.membership.T)

    def softmax(self, logits: Tensor) -> Tensor:
        return self.normalised(logits.float().clamp(-_LOGIT_BOUND, _LOGIT_BOUND).exp())

    def cross_entropy(self, logits: Tensor, codes: Tensor) -> Tensor:
        """For each row and block."""
        logits = logits.float().clamp(-_LOGIT_BOUND, _LOGIT_BOUND)
        return self.sums(logits.exp()).log() - logits.gather(1, codes + self.starts)

    def gumbel_softmax(self, probabilities: Tensor) -> Tensor:
        """A nearly one-hot draw that has a gradient (Jang et al., 2017)."""
        exponentials = -torch.rand_like(probabilities).clamp_(1e-9, 1 - 1e-6).log_()  # finite, and never zero
        noisy_logits = (probabilities / exponentials).clamp_min(1e-5).log()  # so that a block's sum cannot underflow
        return self.normalised((noisy_logits / GUMBEL_TEMPERATURE).exp())

    def draw(self, probabilities: Tensor) -> Tensor:
        """A code for each row and block."""
        device = probabilities.device
        # Each block sums to 1, so block k covers k to k + 1 of a row's running total.
        targets = torch.rand(len(probabilities), self.count, device=device) + torch.arange(self.count, device=device)
        found = torch.searchsorted(probabilities.cumsum(1), targets, right=True) - self.starts
        return torch.minimum(found.clamp_min_(0), self.sizes - 1)

    def maxima(self, scores: Tensor) -> Tensor:
        """For each entry, the largest in its block."""
        owners, maxima = self.owners.expand_as(scores), scores.new_zeros(len(scores), self.count)
        return maxima.scatter_reduce_(1, owners, scores, "amax", include_self=False).gather(1, owners)

    def argmax(self, scores: Tensor) -> Tensor:
        return self.draw(self.normalised((scores == self.maxima(scores)).float()))


class RowNetwork(nn.Module):
    """A row is its real numbers, and then its one-hot blocks."""

    def __init__(self, numbers: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.numbers, self.blocks = numbers, Blocks(sizes)
        self.width = numbers + self.blocks.width

    def rows(self, numbers: Tensor, codes: Tensor) -> Tensor:
        return torch.cat([numbers, self.blocks.one_hot(codes)], 1)

    def parts(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        numbers, logits = rows.float().split([self.numbers, self.blocks.width], 1)
        return numbers, logits

    def noise(self, n: int, width: int) -> Tensor:
        return torch.randn(n, width, device=self.blocks.starts.device)
