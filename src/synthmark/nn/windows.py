"""What the window networks share. Their tensors are (time, batch, features), the order that recurrent kernels use."""

from collections.abc import Sequence

import torch
from torch import Tensor

from synthmark.nn.layers import RowNetwork


class WindowNetwork(RowNetwork):
    def __init__(self, numbers: int, sizes: Sequence[int], window: int) -> None:
        super().__init__(numbers, sizes)
        self.window = window

    def activate(self, logits: Tensor) -> Tensor:
        """A sigmoid for numbers, and a softmax for each category."""
        if not self.blocks.count:
            return logits.float().sigmoid()
        numbers, levels = self.parts(logits.flatten(0, 1))
        return torch.cat([numbers.sigmoid(), self.blocks.softmax(levels)], 1).view(logits.shape)


class Windows:
    """A series on the device. Windows are cut from it a batch at a time."""

    def __init__(self, network: WindowNetwork, numbers: Tensor, codes: Tensor, starts: Tensor) -> None:
        self._network, self._numbers, self._codes, self._starts = network, numbers, codes, starts
        self._steps = torch.arange(network.window, device=starts.device)[:, None]

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, batch: Tensor | slice) -> Tensor:
        rows = (self._starts[batch] + self._steps).flatten()
        steps = self._network.rows(self._numbers[rows], self._codes[rows])
        return steps.view(len(self._steps), -1, self._network.width)
