"""Adam, as every network here uses it."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


def gradients(loss: Tensor, weights: Sequence[Tensor]) -> Sequence[Tensor]:
    with torch.autocast(loss.device.type, enabled=False):
        return torch.autograd.grad(loss, weights, materialize_grads=True)


class Adam:
    """torch's fused update, with its state in plain tensors on the device, so a step can be recorded or saved.

    `torch.optim.Adam` would also import torch's compiler, which takes longer than many whole fits.
    """

    def __init__(
        self,
        modules: Iterable[nn.Module],
        learning_rate: float,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
    ) -> None:
        self.weights: list[Tensor] = [weight for module in modules for weight in module.parameters()]
        self._peak, self._betas, self._weight_decay = learning_rate, betas, weight_decay
        self._rate = torch.tensor(float(learning_rate), device=self.weights[0].device)
        self._means, self._squares = ([torch.zeros_like(weight) for weight in self.weights] for _ in range(2))
        self._steps = [torch.zeros_like(self._rate) for _ in self.weights]

    @property
    def state(self) -> list[Tensor]:
        return [*self._means, *self._squares, *self._steps]

    def scale_rate(self, factor: float) -> None:
        self._rate.fill_(self._peak * factor)

    def descend(self, loss: Tensor) -> Tensor:
        """One step down the loss, which it returns. Only these weights' gradients are worked out."""
        self.apply(gradients(loss, self.weights))
        return loss.detach()

    @torch.no_grad()
    def apply(self, *parts: Sequence[Tensor], unless: Tensor | None = None) -> None:
        """One step against the sum of these gradients. `unless` skips it, without a wait for a GPU's answer."""
        adam(
            self.weights,
            [sum(others, first).contiguous() for first, *others in zip(*parts, strict=True)],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            capturable=self._rate.is_cuda,
            found_inf=None if unless is None else unless.float(),
            amsgrad=False,
            beta1=self._betas[0],
            beta2=self._betas[1],
            lr=self._rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )


class Sgd(Adam):
    """Plain gradient descent, behind the same calls."""

    @torch.no_grad()
    def apply(self, *parts: Sequence[Tensor], unless: Tensor | None = None) -> None:
        rate = self._rate if unless is None else self._rate * ~unless
        for weight, *found in zip(self.weights, *parts, strict=True):
            weight -= rate * sum(found)
