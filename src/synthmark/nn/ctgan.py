"""CTGAN (Xu et al., 2019, sections 4.3 and 4.4)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from synthmark.nn.layers import LEAK, PENALTY_WEIGHT, TINY, Blocks, RowNetwork, gradient_penalty, mlp
from synthmark.nn.optimizer import Adam
from synthmark.nn.training import Phase

# The paper's settings.
_BETAS, _WEIGHT_DECAY, _DROPOUT = (0.5, 0.9), 1e-6, 0.5


class Conditions(nn.Module):
    """The conditional vector: one level of one of the `columns`, which are indices among the codes."""

    counts: Tensor
    indices: Tensor

    def __init__(self, blocks: Blocks, columns: Sequence[int]) -> None:
        super().__init__()
        self.columns, self.blocks = list(columns), Blocks(blocks.sizes[list(columns)].tolist())
        self.register_buffer("counts", torch.ones(self.blocks.width))
        chosen = torch.isin(blocks.owners, torch.tensor(self.columns, dtype=torch.long))
        self.register_buffer("indices", chosen.nonzero()[:, 0], persistent=False)

    def index(self, codes: Tensor) -> None:
        """Sorts the rows by level, so that a row can be drawn for each condition."""
        levels = (codes[:, self.columns] + self.blocks.starts).T.flatten()
        counts = torch.bincount(levels, minlength=self.blocks.width)
        self._rows, self._firsts = levels.argsort(stable=True) % len(codes), counts.cumsum(0) - counts
        self.counts.copy_(counts)

    def draw(self, n: int, by_logarithm: bool) -> tuple[Tensor, Tensor]:
        """Levels, and their vectors. Training goes by log frequency, so that rare levels are seen often enough."""
        weights = self.counts.log1p() if by_logarithm else self.counts
        ends = self.blocks.normalised(weights[None])[0].cumsum(0)
        levels = torch.searchsorted(ends[:-1], torch.rand(n, device=ends.device) * self.blocks.count, right=True)
        return levels, torch.zeros(n, len(ends), device=ends.device).scatter_(1, levels[:, None], 1.0)

    def rows_with(self, levels: Tensor) -> Tensor:
        """A random row for each level."""
        offsets = (torch.rand(len(levels), device=levels.device) * self.counts[levels]).long()
        return self._rows[self._firsts[levels] + offsets]


class Ctgan(RowNetwork):
    def __init__(
        self,
        numbers: int,
        sizes: Sequence[int],
        conditioned: Sequence[int],
        hidden: Sequence[int],
        latent: int,
        pac: int,
    ) -> None:
        super().__init__(numbers, sizes)
        self.latent, self.pac, self.conditions = latent, pac, Conditions(self.blocks, conditioned)
        self.generator, width = nn.ModuleList(), latent + self.conditions.blocks.width
        for size in hidden:
            self.generator.append(nn.Sequential(nn.Linear(width, size), nn.BatchNorm1d(size), nn.ReLU()))
            width += size
        self.generator.append(nn.Linear(width, self.width))
        packed = pac * (self.width + self.conditions.blocks.width)
        self.critic = mlp([packed, *hidden, 1], lambda _: [nn.LeakyReLU(LEAK), nn.Dropout(_DROPOUT)])

    def _generate(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """The numbers, and the probabilities of every level."""
        x = torch.cat([self.noise(len(vectors), self.latent), vectors], 1)
        *layers, last = self.generator
        for layer in layers:
            h = layer(x)
            x = torch.cat([h, x.to(h.dtype)], 1)
        values, logits = self.parts(last(x))
        return values.tanh(), self.blocks.softmax(logits)

    def phases(self, numbers: Tensor, codes: Tensor, batch_size: int, steps: int, learning_rate: float) -> list[Phase]:
        generator_optimizer = Adam([self.generator], learning_rate, _BETAS, _WEIGHT_DECAY)
        critic_optimizer = Adam([self.critic], learning_rate, _BETAS, _WEIGHT_DECAY)
        packs, conditions = max(batch_size // self.pac, 2), self.conditions
        size = packs * self.pac
        conditions.index(codes)

        def step(_: Tensor) -> dict[str, Tensor]:
            if conditions.columns:
                levels, vectors = conditions.draw(size, by_logarithm=True)
                rows = conditions.rows_with(levels)
            else:
                vectors, rows = self.noise(size, 0), torch.randint(len(codes), (size,), device=codes.device)
            values, probabilities = self._generate(vectors)
            fake = torch.cat([values, self.blocks.gumbel_softmax(probabilities), vectors], 1).view(packs, -1)
            # In another order, or the critic would be shown the same pack of conditions on both sides.
            real = torch.cat([self.rows(numbers[rows], codes[rows]), vectors], 1).roll(self.pac, 0).view(packs, -1)
            scores = self.critic(torch.cat([real, fake.detach()])).float()
            distance = scores[packs:].mean() - scores[:packs].mean()
            critic_optimizer.descend(distance + PENALTY_WEIGHT * gradient_penalty(self.critic, real, fake.detach()))
            loss = -self.critic(fake).float().mean()
            if conditions.columns:  # the cross-entropy of the level that was asked for
                asked = probabilities.gather(1, conditions.indices[levels, None])
                loss = loss - asked.clamp_min(TINY).log().mean()
            return {"critic": distance, "generator": generator_optimizer.descend(loss)}

        return [Phase(step, [generator_optimizer, critic_optimizer], len(numbers), batch_size, steps)]

    def draw(self, n: int) -> tuple[Tensor, Tensor]:
        vectors = self.conditions.draw(n, by_logarithm=False)[1] if self.conditions.columns else self.noise(n, 0)
        values, probabilities = self._generate(vectors)
        return values, self.blocks.draw(probabilities)
