"""The order of the columns in a chain, and how much they say about one another, which decides their parents."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import xlogy

from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema.splits import at_most

_NUMBER_BINS = 12
_MANY_LABELS = 10  # with no more, a category is inferred from numbers about as well as they are from it
_MOST_LEVELS = 32  # of a category; the rarer ones count as one
_MOST_ROWS, _LEAST_ROWS = 4000, 200
_MOST_WORK = 10**8  # rows times pairs of columns: a wide table is judged on fewer rows


def mutual_information(values: Floats, unordered: Sequence[bool], deadline: Deadline) -> Floats:
    """Between each pair of columns, in nats, less what chance would give.

    It is zero on the diagonal, and for the pairs that the deadline leaves no time for.
    """
    width = values.shape[1]
    rows = int(np.clip(2 * _MOST_WORK // max(width, 1) ** 2, _LEAST_ROWS, _MOST_ROWS))
    sample = values[at_most(len(values), rows, np.random.default_rng(0))]
    codes = np.array([_coarse_codes(x, is_category) for x, is_category in zip(sample.T, unordered, strict=True)])

    information = np.zeros((width, width))
    entropies = _entropies(codes) if width else np.zeros(0)
    for j in range(1, width):
        if deadline.expired:
            break
        joint = _entropies(codes[:j] * (codes[j].max() + 1) + codes[j])
        information[j, :j] = np.maximum(entropies[:j] + entropies[j] - joint, 0)
    return information + information.T


def column_order(
    values: Floats,
    unordered: Sequence[bool],
    known: int,
    inputs: Mapping[int, Sequence[int]],
    settled_by: Mapping[int, int],
) -> list[int]:
    """The known columns; categories and keys with many values, the finest first; and then the rest as they stand.

    A neighbourhood or a date is far easier to draw first than to infer from the numbers that it explains. Among the
    rest, people tend to put causes before effects, and an effect is the easier to model. Whatever else, a column
    follows its `inputs`, and one that a key settles comes straight after that key.
    """
    keys = {*np.flatnonzero(unordered).tolist(), *settled_by.values()}
    distinct = {j: len(np.unique(values[:, j])) for j in sorted(keys)}
    fine = sorted((j for j in distinct if distinct[j] > _MANY_LABELS), key=lambda j: -distinct[j])
    order, begun = list(range(known)), set(range(known))

    def place(column: int) -> None:
        if column in settled_by and settled_by[column] not in order:
            place(settled_by[column])
        elif column not in begun:
            begun.add(column)
            for earlier in sorted(inputs.get(column, ())) if column not in settled_by else ():
                place(earlier)
            order.append(column)
            for settled in (j for j, key in settled_by.items() if key == column):
                place(settled)

    for column in (*fine, *range(values.shape[1])):
        place(column)
    return order


def _coarse_codes(x: Floats, is_category: bool) -> np.ndarray:
    values, index, counts = np.unique(x, return_inverse=True, return_counts=True)
    if is_category:
        rank_by_frequency = np.argsort(np.argsort(-counts, kind="stable"))
        return np.minimum(rank_by_frequency, _MOST_LEVELS - 1)[index]
    if len(values) <= _NUMBER_BINS:
        return index
    middles = np.cumsum(counts) - counts / 2
    return (middles * _NUMBER_BINS / len(x)).astype(np.intp)[index]


def _entropies(codes: np.ndarray) -> Floats:
    """Of each row of codes, with Miller and Madow's correction for the cells that a sample misses."""
    count, n = codes.shape
    cells = codes.max() + 1
    counts = np.bincount((codes + cells * np.arange(count)[:, None]).ravel(), minlength=count * cells)
    counts = counts.reshape(count, cells)
    shares = np.arange(n + 1) / n
    by_count = -xlogy(shares, shares)
    return by_count[counts].sum(axis=1) + (np.count_nonzero(counts, axis=1) - 1) / (2 * n)
