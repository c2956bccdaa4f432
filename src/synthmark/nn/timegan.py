"""TimeGAN (Yoon et al., 2019), with the loss weights of its authors' experiments."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, softplus

from synthmark.nn.devices import side_by_side
from synthmark.nn.optimizer import Adam, gradients
from synthmark.nn.training import Phase
from synthmark.nn.windows import WindowNetwork, Windows

# The weights of the losses.
_RECONSTRUCTION = 10.0
_EMBEDDER_SUPERVISION = 0.1
_SUPERVISION = 100.0
_MOMENTS = 100.0
_EMBEDDING_COST, _JOINT_COST = 2, 12  # of a step, in supervised steps
_GOOD_ENOUGH = 0.15  # below this loss the discriminator waits for the generator


class Recurrent(nn.Module):
    """Stacked LSTMs, and a linear layer at each step."""

    def __init__(self, inputs: int, hidden: int, layers: int, outputs: int) -> None:
        super().__init__()
        self.cells, self.head = nn.LSTM(inputs, hidden, layers), nn.Linear(hidden, outputs)
        # From torch's smaller first weights, the noise hardly reaches the top of a stack.
        for name, weight in self.named_parameters():
            if weight.ndim == 2:
                nn.init.xavier_uniform_(weight)
            else:
                nn.init.zeros_(weight)
                if "bias_ih" in name:
                    nn.init.ones_(weight[hidden : 2 * hidden])  # the forget gate starts open

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.cells(x)[0]).float()


def moment_loss(real: Tensor, fake: Tensor) -> Tensor:
    """The gaps between the batches' means and standard deviations, at each step and feature."""
    real_variance, real_mean = torch.var_mean(real, 1, correction=0)
    variance, mean = torch.var_mean(fake, 1, correction=0)
    gap_in_means = (real_mean - mean).abs().mean()
    gap_in_deviations = ((real_variance + 1e-6).sqrt() - (variance + 1e-6).sqrt()).abs().mean()  # √ is steep at 0
    return gap_in_means + gap_in_deviations


class _Side(NamedTuple):
    gradients: Sequence[Tensor]
    latents: list[Tensor]
    losses: dict[str, Tensor]


class TimeGan(WindowNetwork):
    def __init__(self, numbers: int, sizes: Sequence[int], window: int, hidden: int, layers: int) -> None:
        super().__init__(numbers, sizes, window)
        self.embedder, self.generator = (Recurrent(self.width, hidden, layers, hidden) for _ in range(2))
        self.recovery = Recurrent(hidden, hidden, layers, self.width)
        self.supervisor = Recurrent(hidden, hidden, max(layers - 1, 1), hidden)
        self.discriminator = Recurrent(hidden, hidden, layers, 1)

    def _noise(self, n: int) -> Tensor:
        return torch.rand(self.window, n, self.width, device=self.blocks.starts.device)

    def _embed(self, x: Tensor) -> Tensor:
        return self.embedder(x).sigmoid()

    def _generate(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Latent windows before the supervisor, and after it."""
        raw = self.generator(noise).sigmoid()
        return raw, self.supervisor(raw).sigmoid()

    def _reconstruction(self, x: Tensor, h: Tensor) -> Tensor:
        return mse_loss(self.activate(self.recovery(h)), x).sqrt()

    def _supervision(self, h: Tensor) -> Tensor:
        return mse_loss(self.supervisor(h).sigmoid()[:-1], h[1:])

    def _discriminator_loss(self, h: Tensor, is_real: bool) -> Tensor:
        """The discriminator's cross-entropy, if the truth is `is_real`."""
        logits = self.discriminator(h)
        return softplus(-logits if is_real else logits).mean()

    def _discriminator_gradients(self, windows: Sequence[Tensor], is_real: bool) -> tuple[Tensor, Sequence[Tensor]]:
        loss = torch.stack([self._discriminator_loss(h, is_real) for h in windows]).sum()
        return loss.detach(), gradients(loss, list(self.discriminator.parameters()))

    def _fake_side(self, x: Tensor, noise: Tensor) -> _Side:
        """The gradients of the generator and the supervisor, from the adversarial and moment losses."""
        raw, latent = self._generate(noise)
        adversarial = self._discriminator_loss(raw, True) + self._discriminator_loss(latent, True)
        moments = moment_loss(x, self.activate(self.recovery(latent)))
        weights = [*self.generator.parameters(), *self.supervisor.parameters()]
        found = gradients(adversarial + _MOMENTS * moments, weights)
        return _Side(found, [raw.detach(), latent.detach()], {"generator": adversarial, "moments": moments})

    def _real_side(self, x: Tensor) -> _Side:
        """The gradients of the embedder, the recovery and the supervisor, from one pass.

        The supervisor's loss is a function of the one that the embedder has, so its gradient is a multiple.
        """
        h = self._embed(x)
        error, supervision = self._reconstruction(x, h), self._supervision(h)
        autoencoder = [*self.embedder.parameters(), *self.recovery.parameters()]
        loss = _RECONSTRUCTION * error + _EMBEDDER_SUPERVISION * supervision
        found = gradients(loss, [*autoencoder, *self.supervisor.parameters()])
        factor = _SUPERVISION / _EMBEDDER_SUPERVISION / (2 * supervision.detach().sqrt() + 1e-12)
        scaled = [*found[: len(autoencoder)], *(factor * gradient for gradient in found[len(autoencoder) :])]
        return _Side(scaled, [h.detach()], {"reconstruction": error, "supervision": supervision})

    def phases(self, windows: Windows, batch_size: int, iterations: int, learning_rate: float) -> list[Phase]:
        # An optimiser for each part. The joint phase starts afresh, without the momentum of the first two.
        first_autoencoder = Adam([self.embedder, self.recovery], learning_rate)
        first_supervisor = Adam([self.supervisor], learning_rate)
        autoencoder = Adam([self.embedder, self.recovery], learning_rate)
        supervisor = Adam([self.supervisor], learning_rate)
        generator = Adam([self.generator], learning_rate)
        discriminator = Adam([self.discriminator], learning_rate)

        def embedding(batch: Tensor) -> dict[str, Tensor]:
            x = windows[batch]
            error = self._reconstruction(x, self._embed(x))
            first_autoencoder.descend(_RECONSTRUCTION * error)
            return {"embedding phase": error}

        def supervised(batch: Tensor) -> dict[str, Tensor]:
            with torch.no_grad():
                h = self._embed(windows[batch])
            return {"supervised phase": first_supervisor.descend(self._supervision(h))}

        def generating(x: Tensor, earlier: _Side | None) -> tuple[_Side, _Side, Any]:
            """Also judges this round's real latents, or the `earlier` round's fake ones, to even out the jobs."""

            def real_job() -> Any:
                real = self._real_side(x)
                return real, self._discriminator_gradients((earlier or real).latents, is_real=earlier is None)

            fake_job = partial(self._fake_side, x, self._noise(batch_size))
            fake, (real, judged) = side_by_side(x.device, fake_job, real_job)
            generator.apply(fake.gradients[: len(generator.weights)])
            autoencoder.apply(real.gradients[: len(autoencoder.weights)])
            supervisor.apply(fake.gradients[len(generator.weights) :], real.gradients[len(autoencoder.weights) :])
            return fake, real, judged

        def joint(batch: Tensor) -> dict[str, Tensor]:
            first, _, (on_real, from_real) = generating(windows[batch[:batch_size]], None)
            fake, real, (on_fake, from_fake) = generating(windows[batch[-batch_size:]], first)
            loss = on_real + on_fake
            discriminator.apply(from_real, from_fake, unless=loss <= _GOOD_ENOUGH)
            return {**real.losses, **fake.losses, "discriminator": loss}

        return [
            Phase(embedding, [first_autoencoder], len(windows), batch_size, iterations, cost=_EMBEDDING_COST),
            Phase(supervised, [first_supervisor], len(windows), batch_size, iterations, cost=1),
            Phase(
                joint,
                [autoencoder, supervisor, generator, discriminator],
                len(windows),
                2 * batch_size,
                iterations,
                cost=_JOINT_COST,
                anneal=True,
            ),
        ]

    def draw(self, n: int) -> tuple[Tensor]:
        _, latent = self._generate(self._noise(n))
        return (self.activate(self.recovery(latent)).transpose(0, 1),)
