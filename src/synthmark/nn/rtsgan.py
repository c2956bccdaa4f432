"""RTSGAN (Pei et al., 2021): a GRU autoencoder, and a Wasserstein GAN among its codes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, mse_loss

from synthmark.nn.layers import gradient_penalty, mlp
from synthmark.nn.optimizer import Adam
from synthmark.nn.training import Phase
from synthmark.nn.windows import WindowNetwork, Windows

_PENALTY = 10.0


class RtsGan(WindowNetwork):
    """A window's code is its summary s, and then each layer's last state."""

    def __init__(self, numbers: int, sizes: Sequence[int], window: int, hidden: int, layers: int) -> None:
        super().__init__(numbers, sizes, window)
        self.hidden, self.code = hidden, (layers + 1) * hidden
        self.encoder, self.summary = nn.GRU(self.width, hidden, layers), nn.Linear(3 * hidden, hidden)
        self.decoder, self.head = nn.GRU(self.width + hidden, hidden, layers), nn.Linear(hidden, self.width)
        self.generator = mlp([self.code] * 5, lambda width: [nn.LayerNorm(width), nn.LeakyReLU(0.2)])
        self.critic = mlp([self.code] * 3 + [1], lambda _: [nn.LeakyReLU(0.2)])

    def encode(self, x: Tensor) -> Tensor:
        states, last = self.encoder(x)
        summary = leaky_relu(self.summary(torch.cat([states.mean(0), states.amax(0), states[-1]], 1)), 0.2)
        return torch.cat([summary.float(), *last.float()], 1)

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
        self, windows: Windows, batch_size: int, steps: int, iterations: int, critic_steps: int, learning_rate: float
    ) -> list[Phase]:
        coder = Adam([self.encoder, self.summary, self.decoder, self.head], learning_rate)
        forger, judge = (Adam([part], learning_rate, (0.5, 0.9)) for part in (self.generator, self.critic))

        def autoencoding(batch: Tensor) -> dict[str, Tensor]:
            return {"reconstruction": coder.descend(self._reconstruction(windows[batch]))}

        def adversarial(batch: Tensor) -> dict[str, Tensor]:
            for rows in batch.chunk(critic_steps):
                with torch.no_grad():
                    real, fake = self.encode(windows[rows]), self.generator(self.noise(len(rows), self.code)).float()
                distance = self.critic(real).float().mean() - self.critic(fake).float().mean()
                judge.descend(_PENALTY * gradient_penalty(self.critic, real, fake) - distance)
            forger.descend(-self.critic(self.generator(self.noise(batch_size, self.code))).float().mean())
            return {"distance": distance}

        return [
            Phase(autoencoding, [coder], len(windows), batch_size, steps, cost=3, anneal=True),
            Phase(adversarial, [forger, judge], len(windows), critic_steps * batch_size, iterations, anneal=True),
        ]

    def draw(self, n: int) -> tuple[Tensor]:
        summary, state = self._unpacked(self.generator(self.noise(n, self.code)))
        steps = [summary.new_zeros(1, n, self.width)]
        for _ in range(self.window):
            step, state = self._decode(steps[-1], summary, state)
            steps.append(step)
        return (torch.cat(steps[1:]).transpose(0, 1),)
