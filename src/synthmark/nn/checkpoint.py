"""Unfinished training on disk, so that the same call resumes it."""

import pickle
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from synthmark.io.files import FilePath, replacing

SECONDS_BETWEEN = 10.0


class Checkpoint:
    """`fingerprint` stands for the data and the settings. A file with another one is never used or replaced."""

    def __init__(self, path: FilePath, fingerprint: str) -> None:
        self._path, self._fingerprint, self._saved_at = Path(path), fingerprint, time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= SECONDS_BETWEEN

    def save(self, tensors: Sequence[torch.Tensor], position: dict[str, Any]) -> None:
        streams = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if tensors[0].is_cuda else [])]
        saved = {"of": self._fingerprint, "tensors": list(tensors), "streams": streams, "position": position}
        with replacing(self._path) as partial:
            torch.save(saved, partial)
        self._saved_at = time.monotonic()

    def restore(self, tensors: Sequence[torch.Tensor]) -> dict[str, Any] | None:
        """Fills the tensors and the random streams, and returns the position that was saved with them."""
        if not self._path.exists():
            return None
        try:
            saved = torch.load(self._path, map_location="cpu", weights_only=True)
            is_ours, position = saved["of"] == self._fingerprint, saved["position"]
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, TypeError, ValueError):
            raise ValueError(f"{self._path} is not a whole checkpoint; delete it, or name another file") from None
        if not is_ours:
            raise ValueError(f"{self._path} is from other data or settings; delete it, or name another file")
        for tensor, value in zip(tensors, saved["tensors"], strict=True):
            tensor.detach().copy_(value)
        torch.set_rng_state(saved["streams"][0])
        if tensors[0].is_cuda and len(saved["streams"]) > 1:
            torch.cuda.set_rng_state(saved["streams"][1])
        return position

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
