"""A network's weights as plain arrays, which belong to no device."""

from collections.abc import Mapping

import numpy as np
import torch


def to_arrays(network: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy() for name, value in network.state_dict().items()}


def from_arrays(network: torch.nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    try:
        network.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})
    except RuntimeError:
        raise ValueError("its weights do not fit its network") from None
    network.eval()
