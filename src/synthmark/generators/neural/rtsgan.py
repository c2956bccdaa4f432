"""RTSGAN, from *Towards Generating Real-World Time Series Data* (Pei et al., 2021)."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from synthmark.generators.neural.window_network import WindowNetwork
from synthmark.kernels import checks


@dataclass(kw_only=True, eq=False)
class RtsGan(WindowNetwork):
    """The autoencoder trains for `epochs`, or with None for twice as many steps as the GAN's `iterations`."""

    name = "rtsgan"
    presets = MappingProxyType(
        {
            "driving": {
                "window": 24,
                "hidden": 70,
                "layers": 3,
                "epochs": 2000,
                "iterations": 10_000,
                "critic_steps": 2,
                "learning_rate": 1e-3,
            }
        }
    )

    hidden: int = 48
    layers: int = 2
    epochs: int | None = None
    critic_steps: int = 2
    learning_rate: float = 3e-3
    gan_learning_rate: float = 1e-3

    def _check_options(self) -> None:
        super()._check_options()
        if self.epochs is not None:
            checks.whole(self.epochs, "epochs", 1)
        checks.non_negative(self.gan_learning_rate, "gan_learning_rate")
        checks.whole(self.critic_steps, "critic_steps", 1, 100)

    def _build(self) -> Any:
        from synthmark.nn import rtsgan

        return rtsgan.RtsGan(self._encoder.numbers, self._encoder.sizes, self.window_, self.hidden, self.layers)

    def _phases(self, network: Any, windows: Any) -> Any:
        from synthmark.nn.training import steps_per_epoch

        steps = self.epochs * steps_per_epoch(len(windows), self.batch_size) if self.epochs else 2 * self.iterations
        return network.phases(
            windows,
            self.batch_size,
            steps,
            self.iterations,
            self.critic_steps,
            (self.learning_rate, self.gan_learning_rate),
        )
