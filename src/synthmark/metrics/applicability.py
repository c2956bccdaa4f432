"""Saying why a score has no value, instead of making one up."""

from collections.abc import Iterable

import numpy as np


class NotApplicable(ValueError):
    """The score has no meaning for this data. The message says why."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NotApplicable(reason)


def mean_of(values: Iterable[float], reason: str) -> float:
    """The mean of those values that are not NaN."""
    known = [value for value in values if not np.isnan(value)]
    require(known, reason)
    return float(np.mean(known))
