"""Splits into training and held-out rows that cannot leak, and windows that never cross a seam."""

import numpy as np
import pandas as pd

WINDOW = 24
MANY_ENTITIES = 10
_BLOCKS_WANTED, _LONGEST_BLOCK = 80, 500


def window_length(lengths: np.ndarray) -> int:
    """24 steps, or fewer where the series or its entities are too short to give enough windows."""
    return int(max(min(WINDOW, lengths.sum() // 40, np.median(lengths) // 2), 2))


def block_length(lengths: np.ndarray) -> int:
    """Two windows at least. A long series gets longer blocks, so that a method can learn slower dependence."""
    return max(2 * window_length(lengths), min(int(lengths.sum()) // _BLOCKS_WANTED, _LONGEST_BLOCK))


def cut_into_blocks(lengths: np.ndarray, size: int | None = None) -> np.ndarray:
    """The lengths of the pieces that are held out whole: entities where there are many, else blocks of about `size`."""
    if len(lengths) >= MANY_ENTITIES:
        return lengths
    size = size or block_length(lengths)
    return np.concatenate([np.diff(np.linspace(0, n, max(n // size, 1) + 1).astype(int)) for n in lengths])


def hold_out(groups: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Marks the members of a random share of the groups, and of at least one. Taking turns would mislead a detector."""
    codes, distinct = pd.factorize(groups)
    is_held = rng.permutation(len(distinct)) < max(round(len(distinct) * share), 1)
    return is_held[codes]


def window_starts(lengths: np.ndarray, window: int) -> np.ndarray:
    """The first row of every window that lies within one piece."""
    rows = np.arange(lengths.sum())
    return rows[rows + window <= np.repeat(np.cumsum(lengths), lengths)]


def sample_window_starts(lengths: np.ndarray, window: int, limit: int, rng: np.random.Generator) -> np.ndarray:
    starts = window_starts(lengths, window)
    return starts[at_most(len(starts), limit, rng)]


def by_piece(array: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    return np.split(array, np.cumsum(lengths)[:-1])


def piece_of_row(lengths: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(lengths)), lengths)


def same_piece(lengths: np.ndarray, lag: int = 1) -> np.ndarray:
    """For each pair (t, t + lag), whether both rows are in one piece."""
    pieces = piece_of_row(lengths)
    return pieces[lag:] == pieces[: max(len(pieces) - lag, 0)]


def at_most(count: int, limit: int, rng: np.random.Generator) -> np.ndarray:
    """A random choice of `limit` from range(count), or all of it, in order."""
    return np.arange(count) if count <= limit else np.sort(rng.choice(count, limit, replace=False))
