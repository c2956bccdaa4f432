"""What every generator that is a torch network shares: its device, its training run and its weights."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.generators.base import Generator
from synthmark.io.files import FilePath
from synthmark.kernels import checks
from synthmark.nn.availability import require_torch
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import seed_from
from synthmark.runtime.threads import spans

_DRAWN_AT_ONCE = {"cpu": 2048, "cuda": 32_768}  # a batch stays in a CPU's cache, and keeps a GPU busy


@dataclass(kw_only=True, eq=False)
class Network(Generator):
    """`checkpoint` names a file that training is saved to as it goes; the same call then resumes from it.

    After a fit, `history_` has each loss's course. `device` may be changed at any time.
    """

    needs_torch = True

    learning_rate: float = 1e-3
    device: str = "auto"
    precision: str = "auto"
    checkpoint: FilePath | None = None

    def _check_options(self) -> None:
        checks.non_negative(self.learning_rate, "learning_rate")
        if self.precision not in ("auto", "float32", "bfloat16"):
            raise ValueError(f"precision must be 'auto', 'float32' or 'bfloat16'; got {self.precision!r}")

    @property
    def gains_from_bfloat16(self) -> bool:
        return True

    def _build(self) -> Any:
        """The untrained torch module. It has `phases(*tensors, ...)` to train it, and `draw(n)`."""
        raise NotImplementedError

    def _train(self, arrays: Sequence[np.ndarray], phases: Callable[..., Any], seed: int, deadline: Deadline) -> None:
        """`phases` takes the network and the arrays, which go to the device once."""
        import torch

        from synthmark.nn.checkpoint import Checkpoint
        from synthmark.nn.devices import pick_device, seeded, uses_bfloat16
        from synthmark.nn.training import train

        device = pick_device(self.device)
        checkpoint = None if self.checkpoint is None else Checkpoint(self.checkpoint, self._fingerprint(arrays))
        with seeded(seed, device):
            self._network = self._build().to(device)
            self.history_ = train(
                self._network,
                phases(self._network, *(torch.as_tensor(array, device=device) for array in arrays)),
                deadline,
                bfloat16=uses_bfloat16(self.precision, device, self.gains_from_bfloat16),
                checkpoint=checkpoint,
            )
            self._network.cpu()

    def _fingerprint(self, arrays: Sequence[np.ndarray]) -> str:
        free = ("checkpoint", "device", "time_limit", "random_state")
        options = [getattr(self, name) for name in self.option_names() if name not in free]
        seed = self.random_state if isinstance(self.random_state, int) else None
        digest = hashlib.sha256(repr([self.name, seed, options]).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data if array.size else b"")
        return digest.hexdigest()

    def _outputs(self, n: int, rng: np.random.Generator) -> list[np.ndarray]:
        """n of the network's draws: an array for each tensor that it returns."""
        import torch

        from synthmark.nn.devices import mixed, pick_device, seeded, uses_bfloat16

        device, batches = pick_device(self.device), []
        bfloat16 = uses_bfloat16(self.precision, device, self.gains_from_bfloat16)
        with seeded(seed_from(rng), device), torch.no_grad(), mixed(device, bfloat16), Progress("Sampling", n) as bar:
            network = self._network.to(device)
            for span in spans(n, _DRAWN_AT_ONCE[device.type]):
                batches.append([part.cpu().numpy() for part in network.draw(span.stop - span.start)])
                bar.advance(span.stop - span.start)
            self._network.cpu()
        outputs = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
        if not all(np.isfinite(output).all() for output in outputs):
            raise RuntimeError(f"{self.name} diverged while sampling; fit it again with a lower learning_rate")
        return outputs

    def _state(self) -> dict[str, Any]:
        from synthmark.nn.weights import to_arrays

        return {"weights": to_arrays(self._network), "history": self.history_}

    def _restore(self, state: dict[str, Any]) -> None:
        require_torch(self.name)
        from synthmark.nn.devices import pick_device, seeded
        from synthmark.nn.weights import from_arrays

        with seeded(0, pick_device("cpu")):  # building draws first weights, which must not move the user's own stream
            self._network, self.history_ = self._build(), state["history"]
            from_arrays(self._network, state["weights"])
