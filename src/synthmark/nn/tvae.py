"""TVAE (Xu et al., 2019, section 4.5)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from synthmark.nn.layers import RowNetwork, mlp
from synthmark.nn.optimizer import Adam
from synthmark.nn.training import Phase

# Of the decoder's Gaussian for each number. Without a floor, its likelihood has no maximum.
_LEAST_DEVIATION, _FIRST_DEVIATION = 0.01, 0.1
_WEIGHT_DECAY = 1e-5


class Tvae(RowNetwork):
    def __init__(self, numbers: int, sizes: Sequence[int], hidden: Sequence[int], latent: int, weight: float) -> None:
        super().__init__(numbers, sizes)
        self.latent, self.weight = latent, weight
        self.encoder = mlp([self.width, *hidden, 2 * latent])
        self.decoder = mlp([latent, *hidden[::-1], self.width])
        self.deviations = nn.Parameter(torch.full((numbers,), _FIRST_DEVIATION))

    def phases(self, numbers: Tensor, codes: Tensor, batch_size: int, steps: int, learning_rate: float) -> list[Phase]:
        optimizer = Adam([self], learning_rate, weight_decay=_WEIGHT_DECAY)

        def step(batch: Tensor) -> dict[str, Tensor]:
            x, c = numbers[batch], codes[batch]
            mean, log_variance = self.encoder(self.rows(x, c)).float().chunk(2, 1)
            deviation = (log_variance / 2).exp()
            z = torch.addcmul(mean, deviation, torch.randn_like(deviation))
            centres, logits = self.parts(self.decoder(z))
            squared_errors = (x - centres.tanh()).square().mean(0)
            of_numbers = (squared_errors / (2 * self.deviations.square()) + self.deviations.log()).sum()
            reconstruction = of_numbers + self.blocks.cross_entropy(logits, c).sum() / len(x)
            divergence = ((mean.square() + deviation.square() - log_variance).sum() / len(x) - self.latent) / 2
            optimizer.descend(self.weight * reconstruction + divergence)
            self.deviations.detach().clamp_(_LEAST_DEVIATION, 1)
            return {"reconstruction": reconstruction, "divergence": divergence}

        return [Phase(step, [optimizer], len(numbers), batch_size, steps)]

    def draw(self, n: int) -> tuple[Tensor, Tensor]:
        centres, logits = self.parts(self.decoder(self.noise(n, self.latent)))
        numbers = centres.tanh() + self.deviations * torch.randn_like(centres)
        return numbers, self.blocks.draw(self.blocks.softmax(logits))
