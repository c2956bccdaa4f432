"""Keeps a few odd days, such as holidays and outages, from bending what is fitted to the ordinary ones."""

import numpy as np

from synthmark.kernels.checks import Floats

_NORMAL_MAD = 1.48  # a normal distribution's standard deviation over its median absolute deviation
_REACH = 3  # standard deviations
_LEAST_SHARE = 0.15  # of the plain standard deviation, for data in which most values are one and the same


def robust_deviation(x: Floats) -> float:
    return max(_NORMAL_MAD * float(np.median(np.abs(x - np.median(x)))), _LEAST_SHARE * float(x.std()))


def winsorised(y: Floats, fitted: Floats) -> Floats:
    """`y`, drawn in to within reach of what was fitted. A fit to this is one step of Huber's estimator."""
    errors = y - fitted
    middle, reach = np.median(errors), _REACH * robust_deviation(errors)
    return fitted + np.clip(errors, middle - reach, middle + reach)
