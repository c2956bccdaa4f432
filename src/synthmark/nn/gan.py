"""The original GAN (Goodfellow et al., 2014), with its non-saturating generator loss."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from synthmark.nn.layers import RowNetwork, mlp
from synthmark.nn.optimizer import Adam
from synthmark.nn.training import Phase


class Gan(RowNetwork):
    def __init__(self, numbers: int, sizes: Sequence[int], hidden: Sequence[int], latent: int) -> None:
        super().__init__(numbers, sizes)
        self.latent = latent
        self.generator = mlp([latent, *hidden, self.width], lambda width: [nn.BatchNorm1d(width), nn.ReLU()])
        self.discriminator = mlp([self.width, *hidden, 1], lambda _: [nn.LeakyReLU(0.2)])

    def phases(self, numbers: Tensor, codes: Tensor, batch_size: int, steps: int, learning_rate: float) -> list[Phase]:
        forger, judge = (Adam([part], learning_rate, (0.5, 0.999)) for part in (self.generator, self.discriminator))

        def step(batch: Tensor) -> dict[str, Tensor]:
            values, logits = self.parts(self.generator(self.noise(batch_size, self.latent)))
            fake = torch.cat([values, self.blocks.gumbel_softmax(self.blocks.softmax(logits))], 1)
            verdicts = self.discriminator(torch.cat([self.rows(numbers[batch], codes[batch]), fake.detach()])).float()
            mistakes = softplus(-verdicts[: len(batch)]).mean() + softplus(verdicts[len(batch) :]).mean()
            return {
                "discriminator": judge.descend(mistakes),
                "generator": forger.descend(softplus(-self.discriminator(fake).float()).mean()),
            }

        return [Phase(step, [forger, judge], len(numbers), batch_size, steps, anneal=True)]

    def draw(self, n: int) -> tuple[Tensor, Tensor]:
        values, logits = self.parts(self.generator(self.noise(n, self.latent)))
        return values, self.blocks.draw(self.blocks.softmax(logits))
