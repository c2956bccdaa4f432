"""TimeGAN, from *Time-series Generative Adversarial Networks* (Yoon et al., 2019)."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from synthmark.generators.neural.window_network import WindowNetwork


@dataclass(kw_only=True, eq=False)
class TimeGan(WindowNetwork):
    """Each of the three phases has `iterations`."""

    name = "timegan"
    presets = MappingProxyType({"driving": {"window": 24, "hidden": 70, "layers": 3, "iterations": 10_000}})

    def _build(self) -> Any:
        from synthmark.nn import timegan

        return timegan.TimeGan(self._encoder.numbers, self._encoder.sizes, self.window_, self.hidden, self.layers)

    def _phases(self, network: Any, windows: Any) -> Any:
        return network.phases(windows, self.batch_size, self.iterations, self.learning_rate)
