"""The link between two columns of categories, such as incident type and month."""

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.metrics.applicability import require


def residuals(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Floats:
    """How far each cell's share is from independence, in Pearson's units. Codes outside the shape are left out."""
    inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    cells = np.bincount(rows[inside] * shape[1] + columns[inside], minlength=shape[0] * shape[1]).reshape(shape)
    shares = cells / max(cells.sum(), 1)
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    return (shares - expected) / np.sqrt(np.where(expected > 0, expected, 1))


def link_kept(real: Floats, synthetic: Floats) -> float:
    """The slope of one table of residuals on the other: 1 where the link is all there, and 0 where it is gone."""
    require(real.any(), "the real columns are independent")
    return float(np.sum(real * synthetic) / np.sum(real**2))
