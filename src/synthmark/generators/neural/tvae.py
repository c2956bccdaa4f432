"""TVAE, from *Modeling Tabular Data using Conditional GAN* (Xu et al., 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from synthmark.generators.neural.table_network import TableNetwork
from synthmark.kernels import checks


@dataclass(kw_only=True, eq=False)
class Tvae(TableNetwork):
    """`reconstruction_weight=1` is the plain evidence bound."""

    name = "tvae"
    by_mode = True

    hidden: Sequence[int] = (128, 128)
    latent: int = 128
    reconstruction_weight: float = 2.0

    def _check_options(self) -> None:
        super()._check_options()
        checks.whole(self.latent, "latent", 1, checks.MAX_UNITS)
        checks.non_negative(self.reconstruction_weight, "reconstruction_weight")

    def _build(self) -> Any:
        from synthmark.nn import tvae

        encoder = self._encoder
        return tvae.Tvae(encoder.numbers, encoder.sizes, self.hidden, self.latent, self.reconstruction_weight)
