"""One reading of `random_state` for the whole package."""

import os
from typing import TypeAlias

import numpy as np

RandomState: TypeAlias = "int | np.integer | np.random.Generator | np.random.RandomState | None"


def seed_from(random_state: RandomState) -> int:
    """A 64-bit seed: the integer itself, the next draw of a NumPy generator, or fresh entropy for None."""
    if random_state is None:
        return int.from_bytes(os.urandom(8), "little")
    if isinstance(random_state, int | np.integer):
        if 0 <= random_state < 2**64:
            return int(random_state)
    elif isinstance(random_state, np.random.Generator):
        return int(random_state.bit_generator.random_raw())
    elif isinstance(random_state, np.random.RandomState):
        return int.from_bytes(random_state.bytes(8), "little")
    raise ValueError(
        f"random_state must be None, an integer from 0 to 2**64 - 1 or a NumPy generator; got {random_state!r}"
    )


def rng_from(random_state: RandomState, *stream: int) -> "np.random.Generator":
    """A NumPy generator. Each `stream` is independent, so parallel work need not share one."""
    return np.random.default_rng(np.random.SeedSequence(seed_from(random_state), spawn_key=stream))
