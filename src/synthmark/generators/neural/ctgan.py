"""CTGAN, from *Modeling Tabular Data using Conditional GAN* (Xu et al., 2019)."""

from dataclasses import dataclass
from typing import Any

from synthmark.generators.neural.gan import Gan
from synthmark.kernels import checks


@dataclass(kw_only=True, eq=False)
class Ctgan(Gan):
    """The critic sees `pac` rows at a time."""

    name = "ctgan"
    by_mode = True

    pac: int = 10

    def _check_options(self) -> None:
        super()._check_options()
        checks.whole(self.pac, "pac", 1, 100)

    def _build(self) -> Any:
        from synthmark.nn import ctgan

        encoder = self._encoder
        conditioned = list(encoder.categories.values())
        return ctgan.Ctgan(encoder.numbers, encoder.sizes, conditioned, self.hidden, self.latent, self.pac)
