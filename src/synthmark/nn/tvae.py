"""TVAE (Xu et al., 2019, section 4.5)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from synthmark.nn.layers import RowNetwork, mlp
from synthmark.nn.optimizer import Adam
from synthmark.nn.training import Phase

_LEAST_SPREAD, _FIRST_SPREAD = 0.01, 0.1


class Tvae(RowNetwork):
    def __init__(self, numbers: int, sizes: Sequence[int], hidden: Sequence[int], latent: int, weight: float) -> None:
        super().__init__(numbers, sizes)
        self.latent, self.weight = latent, weight
        self.encoder, self.decoder = mlp([self.width, *hidden, 2 * latent]), mlp([latent, *hidden[::-1], self.width])
        self.spreads = nn.Parameter(torch.full((numbers,), _FIRST_SPREAD))

    def phases(self, numbers: Tensor, codes: Tensor, batch_size: int, steps: int, learning_rate: float) -> list[Phase]:
        optimizer = Adam([self], learning_rate, weight_decay=1e-5)

        def step(batch: Tensor) -> dict[str, Tensor]:
            x, c = numbers[batch], codes[batch]
            mean, log_variance = self.encoder(self.rows(x, c)).float().chunk(2, 1)
            spread = (log_variance / 2).exp()
            centres, logits = self.parts(self.decoder(torch.addcmul(mean, spread, torch.randn_like(spread))))
            misfit = ((x - centres.tanh()).square().mean(0) / (2 * self.spreads.square()) + self.spreads.log()).sum()
            misfit = misfit + self.blocks.cross_entropy(logits, c).sum() / len(x)
            divergence = ((mean.square() + spread.square() - log_variance).sum() / len(x) - self.latent) / 2
            optimizer.descend(self.weight * misfit + divergence)
            self.spreads.detach().clamp_(_LEAST_SPREAD, 1)
            return {"reconstruction": misfit, "divergence": divergence}

        return [Phase(step, [optimizer], len(numbers), batch_size, steps)]

    def draw(self, n: int) -> tuple[Tensor, Tensor]:
        centres, logits = self.parts(self.decoder(self.noise(n, self.latent)))
        return centres.tanh() + self.spreads * torch.randn_like(centres), self.blocks.draw(self.blocks.softmax(logits))
