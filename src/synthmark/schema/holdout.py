"""Real rows that are set aside before a fit, so that its output can be judged against rows that it never saw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from synthmark.runtime.seeds import RandomState, rng_from
from synthmark.schema import splits
from synthmark.schema.inference import prepare
from synthmark.schema.schema import Dataset

HOLDOUT_SHARE = 0.2  # enough subjects for the attacks, at little cost to the fit


def set_aside(
    real: pd.DataFrame, layout: Mapping[str, Any], random_state: RandomState
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to fit on, and those held out."""
    held = choose_holdout(prepare(real, **layout), rng_from(random_state))
    return real[~held], real[held]


def is_long_series(data: Dataset) -> bool:
    """Whether it is a series with too few entities to hold some out."""
    schema = data.schema
    return schema.is_series and not schema.entities_are_subjects and len(data.lengths) < splits.MANY_ENTITIES


def choose_holdout(
    data: Dataset, rng: np.random.Generator, share: float = HOLDOUT_SHARE, *, from_start: bool = False
) -> np.ndarray:
    """Marks the frame's rows to set aside: whole subjects or entities, or else the end of each long series.

    A series with holes in it would be fitted across them, so its holdout is one stretch: with `from_start`, the first.
    """
    schema = data.schema
    if is_long_series(data):
        ends = [np.arange(length) >= (1 - share) * length for length in data.lengths]
        held = np.concatenate([end[::-1] if from_start else end for end in ends])
    else:
        by_entity = schema.is_series and not schema.entities_are_subjects
        held = splits.hold_out(splits.piece_of_row(data.lengths) if by_entity else data.subjects, share, rng)
    if held.all() or not held.any():
        raise ValueError("the data has too few subjects to set some aside; leave `subject` out, and rows count")
    marked = np.zeros(len(held), bool)
    marked[data.rows] = held
    return marked


def find_held_out(real: pd.DataFrame, holdout: pd.DataFrame) -> np.ndarray:
    """Marks the rows of `real` that make up `holdout`, if that was cut from it. Otherwise it marks none."""
    unmarked = np.zeros(len(real), bool)
    if len(holdout) >= len(real):
        return unmarked
    shared = [name for name in real.columns if name in holdout.columns]
    both = pd.concat([real[shared], holdout[shared]], ignore_index=True)
    hashes = pd.util.hash_pandas_object(both, index=False)
    real_hashes, wanted = hashes[: len(real)], hashes[len(real) :].value_counts()
    # From the end, where a series' holdout lies; equal rows are otherwise interchangeable.
    is_held = real_hashes.groupby(real_hashes).cumcount(ascending=False) < real_hashes.map(wanted)
    return is_held.to_numpy() if is_held.sum() == len(holdout) else unmarked
