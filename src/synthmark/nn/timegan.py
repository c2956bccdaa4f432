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

_RECONSTRUCTION, _EMBEDDER_SUPERVISION, _SUPERVISION, _MOMENTS = 10.0, 0.1, 100.0, 100.0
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
    """The gaps between the batches' means and spreads, at each step and feature."""
    (real_variance, real_mean), (variance, mean) = (torch.var_mean(side, 1, correction=0) for side in (real, fake))
    return (real_mean - mean).abs().mean() + ((real_variance + 1e-6).sqrt() - (variance + 1e-6).sqrt()).abs().mean()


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

    def _doubt_gradients(self, windows: Sequence[Tensor], is_real: bool) -> tuple[Tensor, Sequence[Tensor]]:
        doubt = torch.stack([self._discriminator_loss(h, is_real) for h in windows]).sum()
        return doubt.detach(), gradients(doubt, list(self.discriminator.parameters()))

    def _fake_side(self, x: Tensor, noise: Tensor) -> _Side:
        """The gradients of the generator and the supervisor, from the adversarial and moment losses."""
        raw, latent = self._generate(noise)
        adversarial = self._discriminator_loss(raw, True) + self._discriminator_loss(latent, True)
        moments = moment_loss(x, self.activate(self.recovery(latent)))
        found = gradients(
            adversarial + _MOMENTS * moments, [*self.generator.parameters(), *self.supervisor.parameters()]
        )
        return _Side(found, [raw.detach(), latent.detach()], {"generator": adversarial, "moments": moments})

    def _real_side(self, x: Tensor) -> _Side:
        """The gradients of the embedder, the recovery and the supervisor, from one pass.

        The supervisor's loss is a function of the one that the embedder has, so its gradient is a multiple.
        """
        h = self._embed(x)
        error, supervision = self._reconstruction(x, h), self._supervision(h)
        coder = [*self.embedder.parameters(), *self.recovery.parameters()]
        found = gradients(
            _RECONSTRUCTION * error + _EMBEDDER_SUPERVISION * supervision, [*coder, *self.supervisor.parameters()]
        )
        factor = _SUPERVISION / _EMBEDDER_SUPERVISION / (2 * supervision.detach().sqrt() + 1e-12)
        scaled = [*found[: len(coder)], *(factor * gradient for gradient in found[len(coder) :])]
        return _Side(scaled, [h.detach()], {"reconstruction": error, "supervision": supervision})

    def phases(self, windows: Windows, batch_size: int, iterations: int, learning_rate: float) -> list[Phase]:
        first_coder, coder = (Adam([self.embedder, self.recovery], learning_rate) for _ in range(2))
        teacher, supervisor = (Adam([self.supervisor], learning_rate) for _ in range(2))
        forger, judge = (Adam([part], learning_rate) for part in (self.generator, self.discriminator))

        def embedding(batch: Tensor) -> dict[str, Tensor]:
            error = self._reconstruction(x := windows[batch], self._embed(x))
            first_coder.descend(_RECONSTRUCTION * error)
            return {"embedding phase": error}

        def supervised(batch: Tensor) -> dict[str, Tensor]:
            with torch.no_grad():
                h = self._embed(windows[batch])
            return {"supervised phase": teacher.descend(self._supervision(h))}

        def generating(x: Tensor, earlier: _Side | None) -> tuple[_Side, _Side, Any]:
            """Also judges this round's real latents, or the `earlier` round's fake ones, to even out the jobs."""

            def real_job() -> Any:
                real = self._real_side(x)
                return real, self._doubt_gradients((earlier or real).latents, is_real=earlier is None)

            fake, (real, judged) = side_by_side(
                x.device, partial(self._fake_side, x, self._noise(batch_size)), real_job
            )
            forger.apply(fake.gradients[: len(forger.weights)])
            coder.apply(real.gradients[: len(coder.weights)])
            supervisor.apply(fake.gradients[len(forger.weights) :], real.gradients[len(coder.weights) :])
            return fake, real, judged

        def joint(batch: Tensor) -> dict[str, Tensor]:
            first, _, (on_real, from_real) = generating(windows[batch[:batch_size]], None)
            fake, real, (on_fake, from_fake) = generating(windows[batch[-batch_size:]], first)
            judge.apply(from_real, from_fake, unless=(doubt := on_real + on_fake) <= _GOOD_ENOUGH)
            return {**real.losses, **fake.losses, "discriminator": doubt}

        return [
            Phase(embedding, [first_coder], len(windows), batch_size, iterations, cost=2),
            Phase(supervised, [teacher], len(windows), batch_size, iterations, cost=1),
            Phase(
                joint,
                [coder, supervisor, forger, judge],
                len(windows),
                2 * batch_size,
                iterations,
                cost=12,
                anneal=True,
            ),
        ]

    def draw(self, n: int) -> tuple[Tensor]:
        return (self.activate(self.recovery(self._generate(self._noise(n))[1])).transpose(0, 1),)
