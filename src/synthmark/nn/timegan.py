"""TimeGAN (Yoon et al., 2019), with the loss weights of its authors' experiments."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, softplus

from synthmark.nn.optimizer import Adam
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

    def _invent(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Latent windows before the supervisor, and after it."""
        raw = self.generator(noise).sigmoid()
        return raw, self.supervisor(raw).sigmoid()

    def _reconstruction(self, x: Tensor, h: Tensor) -> Tensor:
        return mse_loss(self.activate(self.recovery(h)), x).sqrt()

    def _supervision(self, h: Tensor) -> Tensor:
        return mse_loss(self.supervisor(h).sigmoid()[:-1], h[1:])

    def _doubt(self, h: Tensor, is_real: bool) -> Tensor:
        """The discriminator's cross-entropy, if the truth is `is_real`."""
        logits = self.discriminator(h)
        return softplus(-logits if is_real else logits).mean()

    def phases(self, windows: Windows, batch_size: int, iterations: int, learning_rate: float) -> list[Phase]:
        first_coder, coder = (Adam([self.embedder, self.recovery], learning_rate) for _ in range(2))
        teacher, forger = Adam([self.supervisor], learning_rate), Adam([self.generator, self.supervisor], learning_rate)
        judge = Adam([self.discriminator], learning_rate)

        def embedding(batch: Tensor) -> dict[str, Tensor]:
            error = self._reconstruction(x := windows[batch], self._embed(x))
            first_coder.descend(_RECONSTRUCTION * error)
            return {"embedding phase": error}

        def supervised(batch: Tensor) -> dict[str, Tensor]:
            with torch.no_grad():
                h = self._embed(windows[batch])
            return {"supervised phase": teacher.descend(self._supervision(h))}

        def joint(batch: Tensor) -> dict[str, Tensor]:
            for x in (windows[batch[:batch_size]], windows[batch[-batch_size:]]):
                raw, latent = self._invent(self._noise(batch_size))
                adversarial = self._doubt(raw, True) + self._doubt(latent, True)
                moments = moment_loss(x, self.activate(self.recovery(latent)))
                supervision = self._supervision(self._embed(x).detach())
                forger.descend(adversarial + _SUPERVISION * supervision.sqrt() + _MOMENTS * moments)
                error = self._reconstruction(x, h := self._embed(x))
                coder.descend(_RECONSTRUCTION * error + _EMBEDDER_SUPERVISION * self._supervision(h))
            with torch.no_grad():
                h, (raw, latent) = self._embed(x), self._invent(self._noise(batch_size))
            doubt = self._doubt(h, True) + self._doubt(raw, False) + self._doubt(latent, False)
            judge.descend(doubt, unless=doubt <= _GOOD_ENOUGH)
            return {
                "reconstruction": error,
                "supervision": supervision,
                "moments": moments,
                "generator": adversarial,
                "discriminator": doubt,
            }

        return [
            Phase(embedding, [first_coder], len(windows), batch_size, iterations, cost=2),
            Phase(supervised, [teacher], len(windows), batch_size, iterations, cost=1),
            Phase(joint, [coder, forger, judge], len(windows), 2 * batch_size, iterations, cost=14),
        ]

    def draw(self, n: int) -> tuple[Tensor]:
        return (self.activate(self.recovery(self._invent(self._noise(n))[1])).transpose(0, 1),)
