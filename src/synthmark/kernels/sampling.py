"""Random counts that stay as close to their expected values as whole numbers can."""

import numpy as np

from synthmark.kernels.checks import Floats


def systematic_counts(expected: Floats, rng: np.random.Generator) -> np.ndarray:
    """Systematic sampling: each count is right on average, and the sum of any run of them is right to within one."""
    running_total = np.zeros(len(expected) + 1, np.intp)
    running_total[1:] = np.cumsum(expected) + rng.random()
    return running_total[1:] - running_total[:-1]
