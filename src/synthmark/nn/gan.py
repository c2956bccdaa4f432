"""The original GAN (Goodfellow et al., 2014), with its non-saturating generator loss."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from synthmark.nn.layers import LEAK, RowNetwork, mlp
from synthmark.nn.optimizer import Adam
from synthmark.nn.training import Phase

_BETAS = (0.5, 0.999)  # with Adam's usual momentum a GAN oscillates (Radford et al., 2016)


class Gan(RowNetwork):
    def __init__(self, numbers: int, sizes: Sequence[int], hidden: Sequence[int], latent: int) -> None:
        super().__init__(numbers, sizes)
        self.latent = latent
        self.generator = mlp([latent, *hidden, self.width], lambda width: [nn.BatchNorm1d(width), nn.ReLU()])
        self.discriminator = mlp([self.width, *hidden, 1], lambda _: [nn.LeakyReLU(LEAK)])

    def phases(self, numbers: Tensor, codes: Tensor, batch_size: int, steps: int, learning_rate: float) -> list[Phase]:
        generator_optimizer = Adam([self.generator], learning_rate, _BETAS)
        discriminator_optimizer = Adam([self.discriminator], learning_rate, _BETAS)

        def step(batch: Tensor) -> dict[str, Tensor]:
            values, logits = self.parts(self.generator(self.noise(batch_size, self.latent)))
            fake = torch.cat([values, self.blocks.gumbel_softmax(self.blocks.softmax(logits))], 1)
            real = self.rows(numbers[batch], codes[batch])
            scores = self.discriminator(torch.cat([real, fake.detach()])).float()
            loss = softplus(-scores[: len(real)]).mean() + softplus(scores[len(real) :]).mean()
            return {
                "discriminator": discriminator_optimizer.descend(loss),
                "generator": generator_optimizer.descend(softplus(-self.discriminator(fake).float()).mean()),
            }

        optimizers = [generator_optimizer, discriminator_optimizer]
        return [Phase(step, optimizers, len(numbers), batch_size, steps, anneal=True)]

    def draw(self, n: int) -> tuple[Tensor, Tensor]:
        values, logits = self.parts(self.generator(self.noise(n, self.latent)))
        return values, self.blocks.draw(self.blocks.softmax(logits))
