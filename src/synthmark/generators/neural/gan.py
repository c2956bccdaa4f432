"""The original GAN (Goodfellow et al., 2014), on normal scores and one-hot categories."""

from dataclasses import dataclass
from typing import Any

from synthmark.generators.neural.table_network import TableNetwork
from synthmark.kernels import checks


@dataclass(kw_only=True, eq=False)
class Gan(TableNetwork):
    name = "gan"

    latent: int = 128
    learning_rate: float = 2e-4

    def _check_options(self) -> None:
        super()._check_options()
        checks.whole(self.latent, "latent", 1, checks.MAX_UNITS)

    def _build(self) -> Any:
        from synthmark.nn import gan

        return gan.Gan(self._encoder.numbers, self._encoder.sizes, self.hidden, self.latent)
