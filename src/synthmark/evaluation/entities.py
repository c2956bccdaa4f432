"""Whole entities, such as a battery's discharge curves: their length, extremes, end values and integrals."""

import numpy as np
import pandas as pd

from synthmark.evaluation.features import FeatureMatrix, Featurizer
from synthmark.schema.gaps import interpolate

LENGTH = "length"
_SIGNIFICANT_BITS = 20  # about six digits; further ones tell only how a clock was rounded


def summarise_entities(featurizer: Featurizer, view: FeatureMatrix) -> pd.DataFrame:
    """A row for each entity. Integrals are over the time column (in seconds, for dates), or else over steps."""
    ends = np.cumsum(view.lengths)
    starts, stamps = (ends - view.lengths, np.arange(len(view), dtype=float) if view.stamps is None else view.stamps)
    steps = np.diff(stamps, append=stamps[-1:])
    steps[ends - 1] = 0
    summary = {LENGTH: view.lengths.astype(float)}
    for j in featurizer.numeric:
        name, x = featurizer.features[j].name, np.concatenate([interpolate(run, np.nan) for run in view.runs(j)])
        areas = np.where(steps != 0, steps * (x + np.roll(x, -1)) / 2, 0)
        summary |= {
            f"{name}: lowest": np.minimum.reduceat(x, starts),
            f"{name}: highest": np.maximum.reduceat(x, starts),
            f"{name}: first": x[starts],
            f"{name}: last": x[ends - 1],
            f"{name}: integral": _to_digits(np.add.reduceat(areas, starts)),
        }
    return pd.DataFrame(summary)


def _to_digits(x: np.ndarray) -> np.ndarray:
    fractions, exponents = np.frexp(x)
    return np.ldexp(np.round(np.ldexp(fractions, _SIGNIFICANT_BITS)), exponents - _SIGNIFICANT_BITS)
