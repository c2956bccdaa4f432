"""The dynamic separation network: its loss, its variance detection module, and its training step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from synthmark.nn.layers import mlp
from synthmark.nn.optimizer import Adam, Sgd
from synthmark.nn.training import Phase


def variance_factor(normal: Tensor, coefficient: float) -> Tensor:
    """The variance detection module: v = mean ‖u − ū‖² / λ."""
    return normal.var(0, correction=0).sum() / coefficient


def separation_loss(to_partner: Tensor, to_normal: Tensor, v: Tensor | float) -> Tensor:
    """For each rare sample, −v·sim(ν, ν′) + log Σⱼ exp(v·sim(ν, uⱼ)), from those similarities."""
    return torch.logsumexp(v * to_normal, -1) - v * to_partner


class Samples(NamedTuple):
    """`pools` has a (versions, rows, columns) array for each rare class: its real rows, then augmented versions."""

    normal: np.ndarray
    pools: Sequence[np.ndarray]
    labels: Sequence[int]  # of the normal class, and then of each pool


class Dsn(nn.Module):
    def __init__(self, columns: int, hidden: Sequence[int], classes: int, dropout: float) -> None:
        super().__init__()
        self.features = mlp([columns, *hidden])
        self.head, self.dropout = nn.Linear(hidden[-1], classes), dropout

    @property
    def linear_layers(self) -> list[nn.Linear]:
        return [layer for layer in self.modules() if isinstance(layer, nn.Linear)]

    def phase(
        self,
        samples: Samples,
        *,
        steps: int,
        steps_per_entry: int,
        batch_size: int,
        optimizer: str,
        learning_rate: float,
        weight_decay: float,
        sparsity: float,
        balance: bool,
        real_share: float,
        separation: float,
        coefficient: float | None,
    ) -> Phase:
        """A batch has as many samples of each class. Without `balance`, they are weighted back to their real shares."""
        device = self.head.weight.device
        each = max(batch_size // len(samples.labels), 2)  # a variance needs two
        normal, *pools = (
            torch.as_tensor(a, dtype=torch.float32, device=device) for a in (samples.normal, *samples.pools)
        )
        labels = torch.tensor(samples.labels, device=device).repeat_interleave(each)
        sizes = torch.tensor([len(normal), *(pool.shape[1] for pool in pools)], device=device).repeat_interleave(each)
        weights = torch.ones_like(sizes) / len(sizes) if balance else sizes / sizes.sum()
        if optimizer == "sgd":
            descent: Adam = Sgd([self], learning_rate)
        else:
            descent = Adam([self], learning_rate, weight_decay=weight_decay)

        def any_of(count: int) -> Tensor:
            return torch.randint(count, (each,), device=device)

        def with_partners(pool: Tensor) -> tuple[Tensor, Tensor]:
            """A partner is an augmented version of the same row, or without augmentation another rare row."""
            versions, rows = len(pool), any_of(pool.shape[1])
            if versions == 1:
                return pool[0, rows], pool[0, any_of(pool.shape[1])]
            is_augmented = torch.rand(each, device=device) >= real_share
            version = (1 + any_of(versions - 1)) * is_augmented  # version 0 is the real row
            return pool[version, rows], pool[1 + any_of(versions - 1), rows]

        def step(_: Tensor) -> dict[str, Tensor]:
            u = normal[any_of(len(normal))]
            rare, partners = zip(*map(with_partners, pools), strict=True)
            inputs = torch.cat([u, *rare, *(partners if separation else ())])
            features = self.features(functional.dropout(inputs, self.dropout))
            logits = self.head(features[: len(labels)].relu())
            losses = {"cross-entropy": functional.cross_entropy(logits, labels, reduction="none") @ weights}
            if separation:
                others, own, partner = functional.normalize(features).tensor_split([each, len(labels)])
                v = 1.0 if coefficient is None else variance_factor(u, coefficient)
                losses["separation"] = separation_loss((own * partner).sum(1), own @ others.T, v).mean()
            # A group lasso on each input's weights: a stream has many columns that only drift.
            penalty = sparsity * self.linear_layers[0].weight.norm(dim=0).sum()
            descent.descend(penalty + losses["cross-entropy"] + separation * losses.get("separation", 0.0))
            return losses

        # The step draws its own rows, so the loop's are only a clock for the history's entries.
        return Phase(step, [descent], steps_per_entry, 1, steps, anneal=optimizer != "sgd")
