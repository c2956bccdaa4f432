"""TabDDPM (Kotelnikov et al., 2023), and the plain diffusion model that the firefighter paper calls TinyDiff."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from synthmark.generators.neural.table_network import TableNetwork
from synthmark.kernels import checks

_BATCHES_PER_EPOCH = 32  # at least, so that an epoch on a small table still teaches something
_LEAST_BATCH = 64  # in smaller batches the gradient is mostly noise


@dataclass(kw_only=True, eq=False)
class TinyDiff(TableNetwork):
    """`batch_size` is the most: a small table is cut into smaller batches."""

    name = "tinydiff"

    hidden: Sequence[int] = (384, 384, 384)
    batch_size: int = 1024
    learning_rate: float = 2e-3
    timesteps: int = 100

    def _check_options(self) -> None:
        super()._check_options()
        checks.whole(self.timesteps, "timesteps", 2, 10_000)

    def _batch_size(self, rows: int) -> int:
        return min(self.batch_size, max(rows // _BATCHES_PER_EPOCH, _LEAST_BATCH))

    def _build(self) -> Any:
        from synthmark.nn import diffusion

        return diffusion.TinyDiff(self._encoder.numbers, self._encoder.sizes, self.hidden, self.timesteps)


@dataclass(kw_only=True, eq=False)
class TabDdpm(TinyDiff):
    """`target` is the column that the rest is conditioned on, by default the last one that holds categories.

    A numeric target is diffused with the other numbers, as the paper does for regression.
    """

    name = "tabddpm"

    target: Hashable = None

    def _build(self) -> Any:
        from synthmark.nn import diffusion

        encoder = self._encoder
        own = {j: index for j, index in encoder.categories.items() if j < len(self._schema.modelled)}
        column = max(own, default=-1) if self.target is None else self._position(self.target, "target")
        target = own.get(column) if len(encoder.sizes) + encoder.numbers > 1 else None
        return diffusion.TabDdpm(encoder.numbers, encoder.sizes, target, self.hidden, self.timesteps)
