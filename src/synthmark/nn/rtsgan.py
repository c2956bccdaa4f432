"""RTSGAN (Pei et al., 2021): a GRU autoencoder, and a Wasserstein GAN among its codes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, mse_loss

from synthmark.nn.gru import Gru
from synthmark.nn.layers import LEAK, PENALTY_WEIGHT, gradient_penalty, mlp
from synthmark.nn.optimizer import Adam
from synthmark.nn.training import Phase
from synthmark.nn.windows import WindowNetwork, Windows

_BETAS = (0.5, 0.9)  # as is usual with a gradient penalty
_GENERATOR_LAYERS, _CRITIC_LAYERS = 4, 3
_ENCODED_AT_ONCE = 512  # windows; it bounds the memory
_MOST_CODES = 100_000  # that the GAN learns from, evenly spaced
_AUTOENCODER_COST = 3  # of a step, in steps of the GAN


class RtsGan(WindowNetwork):
    """A window's code is its summary s, and then each layer's last state. The GAN works on standardised codes."""

    centre: Tensor
    scale: Tensor
    mixing: Tensor

    def __init__(self, numbers: int, sizes: Sequence[int], window: int, hidden: int, layers: int) -> None:
        super().__init__(numbers, sizes, window)
        self.hidden, self.code = hidden, (layers + 1) * hidden
        self.encoder, self.summary = Gru(self.width, hidden, layers), nn.Linear(3 * hidden, hidden)
        self.decoder, self.head = Gru(self.width + hidden, hidden, layers), nn.Linear(hidden, self.width)
        self.generator = mlp(
            [self.code] * (_GENERATOR_LAYERS + 1), lambda width: [nn.LayerNorm(width), nn.LeakyReLU(LEAK)]
        )
        for weight in self.generator[-1].parameters():
            nn.init.zeros_(weight)
        self.critic = mlp([self.code] * _CRITIC_LAYERS + [1], lambda _: [nn.LeakyReLU(LEAK)])
        self.register_buffer("centre", torch.zeros(self.code))
        self.register_buffer("scale", torch.ones(()))
        self.register_buffer("mixing", torch.eye(self.code))

    def encode(self, x: Tensor) -> Tensor:
        states, last = self.encoder(x)
        summary = leaky_relu(self.summary(torch.cat([states.mean(0), states.amax(0), states[-1]], 1)), LEAK)
        return torch.cat([summary.float(), *last.float()], 1)

    def _generate(self, n: int) -> Tensor:
        """The noise also skips the layers, so that training starts near a Gaussian fitted to the codes."""
        noise = self.noise(n, self.code)
        return (noise @ self.mixing).float() + self.generator(noise).float()

    def _unpacked(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        parts = codes.float().view(len(codes), -1, self.hidden).transpose(0, 1)
        return parts[:1], parts[1:].contiguous()

    def _decode(self, before: Tensor, summary: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The steps that follow those in `before`, and the state after them."""
        outputs, state = self.decoder(torch.cat([before, summary.expand(len(before), -1, -1)], 2), state)
        return self.activate(self.head(outputs)), state

    def _reconstruction(self, x: Tensor) -> Tensor:
        before = torch.cat([torch.zeros_like(x[:1]), x[:-1]])
        return mse_loss(self._decode(before, *self._unpacked(self.encode(x)))[0], x)

    def phases(
        self,
        windows: Windows,
        batch_size: int,
        steps: int,
        iterations: int,
        critic_steps: int,
        learning_rates: tuple[float, float],
    ) -> list[Phase]:
        """The autoencoder takes `steps` at the first learning rate, and the GAN `iterations` at the second."""
        autoencoder = Adam([self.encoder, self.summary, self.decoder, self.head], learning_rates[0])
        generator_optimizer = Adam([self.generator], learning_rates[1], _BETAS)
        critic_optimizer = Adam([self.critic], learning_rates[1], _BETAS)
        picked = torch.arange(0, len(windows), math.ceil(len(windows) / _MOST_CODES), device=self.centre.device)
        codes: list[Tensor] = []

        def autoencoding(batch: Tensor) -> dict[str, Tensor]:
            return {"reconstruction": autoencoder.descend(self._reconstruction(windows[batch]))}

        @torch.no_grad()
        def encode_once() -> None:
            found = torch.cat([self.encode(windows[batch]) for batch in picked.split(_ENCODED_AT_ONCE)])
            self.centre.copy_(found.mean(0))
            self.scale.copy_((found - self.centre).square().mean().sqrt() + 1e-6)
            codes[:] = [(found - self.centre) / self.scale]
            variances, axes = torch.linalg.eigh(codes[0].double().T @ codes[0].double() / len(found))
            self.mixing.copy_((axes * variances.clamp_min(0).sqrt()).T)

        def adversarial(batch: Tensor) -> dict[str, Tensor]:
            # The generator stands still while the critic learns, so its last batch serves its own step too.
            parts = batch.chunk(critic_steps)
            for number, rows in enumerate(parts, 1):
                with torch.set_grad_enabled(number == len(parts)):
                    real, fake = codes[0][rows], self._generate(len(rows))
                on_real, on_fake = self.critic(torch.cat([real, fake.detach()])).float().chunk(2)
                distance = on_real.mean() - on_fake.mean()
                critic_optimizer.descend(PENALTY_WEIGHT * gradient_penalty(self.critic, real, fake.detach()) - distance)
            generator_optimizer.descend(-self.critic(fake).float().mean())
            return {"distance": distance}

        return [
            Phase(
                autoencoding,
                [autoencoder],
                len(windows),
                batch_size,
                steps,
                cost=_AUTOENCODER_COST,
                anneal=True,
            ),
            Phase(
                adversarial,
                [generator_optimizer, critic_optimizer],
                len(picked),
                critic_steps * batch_size,
                iterations,
                anneal=True,
                begin=encode_once,
            ),
        ]

    def draw(self, n: int) -> tuple[Tensor]:
        summary, state = self._unpacked(self.centre + self.scale * self._generate(n))
        steps = [summary.new_zeros(1, n, self.width)]
        for _ in range(self.window):
            step, state = self._decode(steps[-1], summary, state)
            steps.append(step)
        return (torch.cat(steps[1:]).transpose(0, 1),)
