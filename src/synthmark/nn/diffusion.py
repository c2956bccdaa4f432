"""Gaussian diffusion (Ho et al., 2020) beside multinomial diffusion (Hoogeboom et al., 2021), as TabDDPM joins them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from synthmark.nn.layers import TINY, Blocks, RowNetwork, mlp
from synthmark.nn.optimizer import Adam
from synthmark.nn.training import Phase

_FREQUENCIES, _SLOWEST = 32, 1e-4  # of the sinusoids that embed a step's number, as in the Transformer
_MAX_BETA = 0.999  # at 1, the reverse step would divide by zero
_COSINE_OFFSET = 0.008  # keeps the first steps' noise from vanishing
_HO_BETAS, _HO_STEPS = (1e-4, 0.02), 1000  # the linear schedule's ends, and the steps that they are meant for
_HOT = 2.0  # a one-hot entry's height beside normal scores
_MULTINOMIAL_WEIGHT = 0.1  # at the bound's full weight, this loss's noise drowns what the numbers teach


def cosine_schedule(steps: int) -> Tensor:
    """β for each step (Nichol and Dhariwal, 2021)."""
    shares = torch.arange(steps + 1, dtype=torch.float64) / steps
    alpha_bar = ((shares + _COSINE_OFFSET) / (1 + _COSINE_OFFSET) * math.pi / 2).cos() ** 2
    return (1 - alpha_bar[1:] / alpha_bar[:-1]).clamp_max(_MAX_BETA)


def linear_schedule(steps: int) -> Tensor:
    """Ho's, stretched to add the same noise in all over any number of steps."""
    return (torch.linspace(*_HO_BETAS, steps, dtype=torch.float64) * _HO_STEPS / steps).clamp_max(_MAX_BETA)


class Diffusion(RowNetwork):
    """Step t keeps α[t] of what step t - 1 had, and so ᾱ[t] of the row. `classes` are the target's levels, or 1."""

    alpha: Tensor
    alpha_bar: Tensor
    alpha_bar_before: Tensor
    time_embedding: Tensor
    class_shares: Tensor

    def __init__(self, numbers: int, sizes: Sequence[int], classes: int, hidden: Sequence[int], betas: Tensor) -> None:
        super().__init__(numbers, sizes)
        self.steps, alpha_bar = len(betas), (1 - betas).cumprod(0)
        angles = torch.arange(self.steps)[:, None] * _SLOWEST ** (torch.arange(_FREQUENCIES) / _FREQUENCIES)
        constants = {
            "alpha": 1 - betas,
            "alpha_bar": alpha_bar,
            "alpha_bar_before": alpha_bar / (1 - betas),
            "time_embedding": torch.cat([angles.cos(), angles.sin()], 1),
        }
        for name, value in constants.items():
            self.register_buffer(name, value.float(), persistent=False)
        self.register_buffer("class_shares", torch.ones(classes))
        self.entry = nn.Linear(self.width, hidden[0])
        self.time = mlp([2 * _FREQUENCIES, hidden[0], hidden[0]], lambda _: [nn.SiLU()])
        self.classes = nn.Embedding(classes, hidden[0])
        nn.init.normal_(self.classes.weight, std=0.1)
        self.body = mlp([*hidden, self.width], lambda _: [nn.ReLU(inplace=True)])

    def denoise(self, x: Tensor, hot: Tensor, context: Tensor, alpha_bar: Tensor) -> tuple[Tensor, Tensor]:
        """The noise in the numbers, and the probabilities of each category's level before any noise."""
        h = self.entry(torch.cat([x, hot], 1))
        outputs, logits = self.parts(self.body(h.add_(context).relu_()))
        return self._noise_in(x, outputs, alpha_bar), self.blocks.softmax(logits)

    def _noise_in(self, x: Tensor, outputs: Tensor, alpha_bar: Tensor) -> Tensor:
        """For normal scores the best guess without a network is known, so the network only corrects it."""
        return (1 - alpha_bar).sqrt() * x + alpha_bar.sqrt() * outputs

    def _towards_uniform(self, probabilities: Tensor, kept: Tensor) -> Tensor:
        return torch.lerp(self.blocks.sizes[self.blocks.owners].reciprocal(), probabilities, kept)

    def posterior(self, hot: Tensor, original: Tensor, t: Tensor) -> Tensor:
        """q(x[t - 1] | x[t], x[0]) for the categories."""
        from_later = self._towards_uniform(hot, self.alpha[t])
        from_original = self._towards_uniform(original, self.alpha_bar_before[t])
        return self.blocks.normalised(from_later * from_original)

    def loss(self, x: Tensor, codes: Tensor, labels: Tensor) -> dict[str, Tensor]:
        t = torch.randint(self.steps, (len(x), 1), device=x.device)
        alpha_bar, blocks = self.alpha_bar[t], self.blocks
        noise = torch.randn_like(x)
        noisy = alpha_bar.sqrt() * x + (1 - alpha_bar).sqrt() * noise
        # A code is kept with probability ᾱ, and else drawn afresh.
        keep, redraw = torch.rand(2, *codes.shape, device=x.device)
        hot = blocks.one_hot(torch.where(keep < alpha_bar, codes, (redraw * blocks.sizes).long()))
        context = nn.functional.embedding(t[:, 0], self.time(self.time_embedding)) + self.classes(labels)
        guess, original = self.denoise(noisy, hot, context, alpha_bar)
        losses = {"gaussian": (guess - noise).square().mean()} if self.numbers else {}
        if blocks.count:
            true = self.posterior(hot, blocks.one_hot(codes), t).clamp_min(TINY)
            model = self.posterior(hot, original, t).clamp_min(TINY)
            divergence = (true * (true / model).log()).sum()
            losses["multinomial"] = divergence * (_MULTINOMIAL_WEIGHT * self.steps / codes.numel())
        return losses

    def arranged(self, numbers: Tensor, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Rows as what is diffused by Gaussian noise, what by multinomial noise, and their class labels."""
        raise NotImplementedError

    def phases(self, numbers: Tensor, codes: Tensor, batch_size: int, steps: int, learning_rate: float) -> list[Phase]:
        optimizer = Adam([self], learning_rate, (0.9, 0.99))

        def step(batch: Tensor) -> dict[str, Tensor]:
            losses = self.loss(*self.arranged(numbers[batch], codes[batch]))
            optimizer.descend(torch.stack(list(losses.values())).sum())
            return losses

        return [Phase(step, [optimizer], len(numbers), batch_size, steps, anneal=True)]

    def reverse(self, n: int) -> tuple[Tensor, Tensor, Tensor]:
        """Numbers, codes and class labels, by ancestral sampling."""
        x, blocks = self.noise(n, self.numbers), self.blocks
        # Stratified, so that the classes keep their shares.
        quantiles = (torch.randperm(n, device=x.device) + torch.rand(n, device=x.device)) / n
        labels = torch.searchsorted(self.class_shares.cumsum(0)[:-1], quantiles, right=True)
        codes = (torch.rand(n, blocks.count, device=x.device) * blocks.sizes).long()
        times = self.time(self.time_embedding)
        classes = self.classes(labels).to(times.dtype)
        for t in torch.arange(self.steps - 1, -1, -1, device=x.device)[:, None]:
            alpha, alpha_bar, hot = self.alpha[t], self.alpha_bar[t], blocks.one_hot(codes)
            noise, original = self.denoise(x, hot, classes + times[t], alpha_bar)
            x = (x - (1 - alpha) / (1 - alpha_bar).sqrt() * noise) / alpha.sqrt()
            x += ((1 - alpha) * (t > 0)).sqrt() * torch.randn_like(x)
            codes = blocks.draw(self.posterior(hot, original, t))
        return x, codes, labels


class TabDdpm(Diffusion):
    """The code at `target` is not diffused: it is drawn original, and the rest given it."""

    def __init__(
        self, numbers: int, sizes: Sequence[int], target: int | None, hidden: Sequence[int], steps: int
    ) -> None:
        self.target, others = target, [size for i, size in enumerate(sizes) if i != target]
        classes = 1 if target is None else sizes[target]
        super().__init__(numbers, others, classes, hidden, cosine_schedule(steps))

    def phases(self, numbers: Tensor, codes: Tensor, batch_size: int, steps: int, learning_rate: float) -> list[Phase]:
        if self.target is not None:
            self.class_shares.copy_(torch.bincount(codes[:, self.target]) / len(codes))
        return super().phases(numbers, codes, batch_size, steps, learning_rate)

    def arranged(self, numbers: Tensor, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if (at := self.target) is None:
            return numbers, codes, codes.new_zeros(len(codes))
        return numbers, torch.cat([codes[:, :at], codes[:, at + 1 :]], 1), codes[:, at]

    def draw(self, n: int) -> tuple[Tensor, Tensor]:
        x, codes, labels = self.reverse(n)
        at = self.target
        return x, codes if at is None else torch.cat([codes[:, :at], labels[:, None], codes[:, at:]], 1)


class TinyDiff(Diffusion):
    """One-hot categories are diffused as if they were numbers, and read back by their largest entry."""

    def __init__(self, numbers: int, sizes: Sequence[int], hidden: Sequence[int], steps: int) -> None:
        super().__init__(numbers + sum(sizes), [], 1, hidden, linear_schedule(steps))
        self.categories, self.widths = Blocks(sizes), [numbers, sum(sizes)]

    def _noise_in(self, x: Tensor, outputs: Tensor, alpha_bar: Tensor) -> Tensor:
        """For a one-hot block the network gives the levels' prior, and Bayes' rule gives the noise."""
        (x, hot), (outputs, logits) = x.split(self.widths, 1), outputs.split(self.widths, 1)
        height = _HOT * alpha_bar.sqrt()
        logits = logits + hot * (height / (1 - alpha_bar))
        probabilities = self.categories.softmax(logits - self.categories.maxima(logits.detach()))
        in_categories = (hot - height * probabilities) / (1 - alpha_bar).sqrt()
        return torch.cat([super()._noise_in(x, outputs, alpha_bar), in_categories], 1)

    def arranged(self, numbers: Tensor, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return torch.cat([numbers, _HOT * self.categories.one_hot(codes)], 1), codes[:, :0], codes.new_zeros(len(codes))

    def draw(self, n: int) -> tuple[Tensor, Tensor]:
        x, scores = self.reverse(n)[0].split(self.widths, 1)
        return x, self.categories.argmax(scores)
