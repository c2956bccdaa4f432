"""Which other columns a column of a wide series may draw on.

Choosing features is costly, so each column chooses among a few candidates. One matrix product for each kind of
correlation finds them for all columns at once.
"""

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import in_units, safe_unit

MOST_CANDIDATES = 60  # with no more columns than this, all are candidates
_CLIPPED_SHARE = 0.01  # at each end, so that a few outliers do not decide a correlation


def standardised(x: Floats) -> Floats:
    """Each column, and its distance from its median, as centred unit vectors: (2, rows, columns)."""
    x = in_units(x, safe_unit(x))
    low, median, high = np.quantile(x, [_CLIPPED_SHARE, 0.5, 1 - _CLIPPED_SHARE], axis=0)
    centred = np.clip(x, low, high) - median
    forms = np.stack([centred, np.abs(centred)])
    forms -= forms.mean(axis=1, keepdims=True)
    return forms / np.maximum(np.linalg.norm(forms, axis=1, keepdims=True), 1e-300)


def screen(table: Floats, rows: np.ndarray, targets: list[int], sources: list[int]) -> dict[int, list[int]]:
    """For each target column, the source columns that say most about it at these rows, in the sources' order."""
    if len(sources) <= MOST_CANDIDATES or not len(rows):
        return {target: [source for source in sources[:MOST_CANDIDATES] if source != target] for target in targets}

    now, before = (table[np.ix_(rows - lag, targets)] for lag in (0, 1))
    value, last_value = standardised(now)[0], standardised(before)[0]
    # The innovation is what a column's own last value leaves unexplained.
    innovation, innovation_size = standardised(value - last_value * np.einsum("tc,tc->c", value, last_value))

    now, before, earlier = (table[np.ix_(rows - lag, sources)] for lag in (0, 1, 2))
    step, step_size = standardised(now - before)
    source_value = standardised(now)[0]
    comparisons = [
        (value, source_value),
        (innovation, source_value),
        (innovation, standardised(before)[0]),
        (innovation, step),
        (innovation, standardised(before - earlier)[0]),
        (innovation_size, step_size),
    ]

    is_itself = np.equal.outer(targets, sources)
    chosen = np.zeros(is_itself.shape, bool)
    each = MOST_CANDIDATES // len(comparisons)
    for of_targets, of_sources in comparisons:
        strength = np.abs(of_targets.T.astype(np.float32) @ of_sources.astype(np.float32))
        strength[chosen | is_itself] = -1
        np.put_along_axis(chosen, np.argpartition(-strength, each, axis=1)[:, :each], True, axis=1)
    return {target: [sources[i] for i in np.flatnonzero(row)] for target, row in zip(targets, chosen, strict=True)}
