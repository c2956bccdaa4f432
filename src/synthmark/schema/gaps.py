"""Missing values and categories in a series, seen as spells: stretches with one state."""

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.kernels.sampling import systematic_counts


def interpolate(x: Floats, default: float = 0.0) -> Floats:
    """Fills gaps with straight lines, and a series with no value at all with `default`."""
    known = np.flatnonzero(~np.isnan(x))
    if len(known) == len(x):
        return np.ascontiguousarray(x)
    return np.interp(np.arange(len(x)), known, x[known]) if len(known) else np.full(len(x), default)


def count_spells(states: np.ndarray) -> np.ndarray:
    """One row for each state: the state, its rows and its spells."""
    seen, rows = np.unique(states, return_counts=True)
    firsts = states[np.r_[True, states[1:] != states[:-1]]]
    return np.column_stack([seen, rows, np.unique(firsts, return_counts=True)[1]]).astype(np.int64)


def draw_spells(counts: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """n states with the real shares and mean spell lengths, in a new order."""
    states, rows, spells = counts.T
    if len(states) == 1:
        return np.full(n, states[0])
    quotas = systematic_counts(rows * n / rows.sum(), rng)
    labels, lengths, places = [], [], []
    for state, quota, rate in zip(states, quotas, spells / rows, strict=True):
        if quota:
            pieces = min(max(round(quota * rate), 1), quota)
            cuts = np.sort(rng.choice(quota - 1, pieces - 1, replace=False)) + 1
            labels.append(np.full(pieces, state))
            lengths.append(np.diff(np.r_[0, cuts, quota]))
            places.append((np.arange(pieces) + rng.random()) / pieces)  # evenly spread, so few spells merge
    order = np.argsort(np.concatenate(places))
    return np.repeat(np.concatenate(labels)[order], np.concatenate(lengths)[order])
