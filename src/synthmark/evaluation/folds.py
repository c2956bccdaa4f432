"""One split of the real data: the part that methods are fitted on, and a scorer that holds the rest."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.evaluation.evaluate import target_feature
from synthmark.evaluation.features import Featurizer
from synthmark.evaluation.scoring import Scorer
from synthmark.runtime.seeds import rng_from
from synthmark.schema import splits
from synthmark.schema.inference import prepare
from synthmark.schema.schema import Dataset


class Fold(NamedTuple):
    """The rows that methods are fitted on, how to read them, and the scorer for what comes out."""

    frame: pd.DataFrame
    layout: dict[str, Any]
    scorer: Scorer
    holdout: pd.DataFrame | None = None


def layout_of(data: Dataset) -> dict[str, Any]:
    """Keywords that make a part of the data read as the whole did."""
    layout = data.schema.layout
    return {
        "kind": layout.kind,
        "time": layout.time,
        "entity": layout.entity,
        "roles": {c.name: c.role for c in data.schema.columns},
        # Only one key can be named. Several are found again from the roles.
        "subject": data.schema.subject if len(data.schema.subject_keys.main) == 1 else None,
        "min_subjects": data.schema.min_subjects,
    }


def split_in_half(
    frame: pd.DataFrame, data: Dataset, target: Hashable, seed: int, repeat: int, block: int | None = None
) -> Fold:
    """Holds out half the subjects, entities or blocks. Blocks become entities, so no method is fitted across a seam."""
    rng, layout, frame = rng_from(seed, repeat), layout_of(data), frame.iloc[data.rows]
    pieces = splits.cut_into_blocks(data.lengths, block) if layout["kind"] == "series" else np.ones(len(frame), int)
    if layout["kind"] == "series" and len(pieces) > len(data.lengths):
        frame = frame.copy()
        frame[splits.BLOCK] = splits.piece_of_row(pieces)
        layout["entity"] = [*layout["entity"], splits.BLOCK]
    first_rows = np.cumsum(pieces) - pieces
    subjects, distinct = pd.factorize(data.subjects[first_rows])
    if len(distinct) < 2:
        raise ValueError("the data has one subject, so none can be held out; leave `subject` out, and rows count")
    held = np.repeat(splits.hold_out(len(distinct), 0.5, rng)[subjects], pieces)
    training = frame[~held].reset_index(drop=True)
    featurizer = Featurizer(prepare(training, **layout))
    varies = target is not None and featurizer.schema.column(target, "target").varies
    scorer = Scorer(
        featurizer,
        featurizer.view(frame[held]),
        target_feature(featurizer, training, target) if varies else None,
        int(rng.integers(2**31)),
    )
    return Fold(training, layout, scorer, frame[held])
