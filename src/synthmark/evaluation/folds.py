"""One split of the real data: the part that methods are fitted on, and a scorer that holds the rest."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from synthmark.evaluation.evaluate import target_feature
from synthmark.evaluation.features import Featurizer
from synthmark.evaluation.scoring import Scorer
from synthmark.runtime.seeds import rng_from
from synthmark.schema import splits
from synthmark.schema.holdout import choose_holdout, is_long_series
from synthmark.schema.inference import prepare, prepare_part
from synthmark.schema.schema import Dataset, Schema

# A long series gives up a share in this range, so that the fit keeps most of its course and each split is another.
STRETCH_SHARES = (0.25, 0.4)


@dataclass
class Fold:
    """The rows that methods are fitted on, and those held out, under the whole data set's schema."""

    schema: Schema
    frame: pd.DataFrame
    holdout: pd.DataFrame | None
    target: Hashable
    seed: int

    @cached_property
    def data(self) -> Dataset:
        """Its schema has the whole data set's decisions, and only the training rows' labels, ranges and rates."""
        return prepare_part(self.schema, self.frame)

    @property
    def layout(self) -> dict[str, Any]:
        """The keywords of `fit`. Other people's generators know no schema, so the layout is spelled out too."""
        schema = self.data.schema
        return {
            "kind": schema.kind,
            "time": schema.time,
            "entity": schema.entity,
            "roles": schema.roles,
            # Only one key can be named. Several are found again from the roles.
            "subject": schema.subject if len(schema.subject_keys.main) == 1 else None,
            "min_subjects": schema.min_subjects,
            "schema": schema,
        }

    def bare(self) -> "Fold":
        """A copy that has worked nothing out yet, and so is light to keep and to send to a worker."""
        return replace(self)

    @cached_property
    def scorer(self) -> Scorer:
        featurizer = Featurizer(self.data)
        varies = self.target is not None and featurizer.schema.column(self.target, "target").varies
        target = target_feature(featurizer, self.frame, self.target) if varies else None
        return Scorer(featurizer, None if self.holdout is None else featurizer.view(self.holdout), target, self.seed)


def split_off(frame: pd.DataFrame, data: Dataset, target: Hashable, seed: int, repeat: int) -> Fold:
    """Holds out half the subjects or entities. Of a long series it holds out one stretch: its end and start in turn."""
    rng = rng_from(seed, repeat)
    share = rng.uniform(*STRETCH_SHARES) if is_long_series(data) else 0.5
    held = choose_holdout(data, rng, share, from_start=repeat % 2 == 1)
    # Sorted by entity and time, as a method that knows no layout needs them.
    training, holdout = (frame.iloc[data.rows[side[data.rows]]].reset_index(drop=True) for side in (~held, held))
    return Fold(data.schema, training, holdout, target, int(rng.integers(2**31)))


def split_in_half(
    frame: pd.DataFrame, data: Dataset, target: Hashable, seed: int, repeat: int, block: int | None = None
) -> Fold:
    """As `split_off`, but a long series is first cut into entities of about `block` steps.

    That scores a method's windows alone, as papers do. It says nothing of the model that the whole series would give.
    """
    if is_long_series(data):
        frame, data = _in_blocks(frame, data, block)
    return split_off(frame, data, target, seed, repeat)


def _in_blocks(frame: pd.DataFrame, data: Dataset, size: int | None) -> tuple[pd.DataFrame, Dataset]:
    """Another data set, with one more entity column."""
    schema, name = data.schema, "block"
    while name in frame.columns:
        name += "_"
    blocks = splits.piece_of_row(splits.cut_into_blocks(data.lengths, size))
    frame = frame.iloc[data.rows].reset_index(drop=True).assign(**{name: blocks})
    entity, roles = [*schema.entity, name], schema.roles
    return frame, prepare(frame, "series", schema.time or False, entity, roles, False, schema.min_subjects)
