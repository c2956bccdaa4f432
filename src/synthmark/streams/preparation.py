"""A stream as a classifier needs it: labels, features from earlier steps only, and a split by time."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from synthmark.kernels import checks
from synthmark.schema.clock import calendar_parts, row_times
from synthmark.schema.inference import prepare
from synthmark.schema.layout import Names
from synthmark.schema.schema import Dataset
from synthmark.schema.splits import piece_of_row

RULES = ("labels", "values", "changes")
SPANS = (4, 24)  # steps over which the size of a column's changes is averaged
_LEVELS = 12  # of a category: the commonest ones each get a feature


@dataclass
class Stream:
    """What `prepare_stream` returns. Rows are in time order within each entity, under their positions in the input.

    Parameters
    ----------
    features : DataFrame
        For each step, what was known before it.
    labels : Series
        True for a rare event.
    entities : ndarray
        The number of each step's entity.
    is_training : ndarray
        True for the earlier part.
    interval : (float, float) or None
        Outside it, the rule calls a step rare.
    """

    features: pd.DataFrame
    labels: pd.Series
    entities: np.ndarray
    is_training: np.ndarray
    interval: tuple[float, float] | None

    @property
    def training(self) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
        """The arguments of `fit`."""
        return self.features[self.is_training], self.labels[self.is_training], self.entities[self.is_training]

    @property
    def test(self) -> tuple[pd.DataFrame, pd.Series]:
        """The features and labels of the later part."""
        return self.features[~self.is_training], self.labels[~self.is_training]


def prepare_stream(
    data: Any,
    target: Hashable,
    *,
    rule: str | None = None,
    interval: float = 0.85,
    detrend: int | None = None,
    training_share: float = 0.8,
    time: Hashable = None,
    entity: Names = None,
) -> Stream:
    """Labels each step by `target`, and describes it by the steps before it and by its time of day.

    Parameters
    ----------
    data : DataFrame
        A series, or several entities' series.
    target : column name
        What the rare events are events of.
    rule : {"labels", "values", "changes"}, optional
        With "values" or "changes", a step is rare if that lies outside `interval`. With "labels", the rarer of two
        values is the event, and past labels are no feature. The default is "labels" for two values, else "values".
    interval : float
        The central share of the training part that is normal.
    detrend : int, optional
        Subtracts from each column the median of so many of its last values.
    training_share : float
        The earlier part's share of the time steps.
    time : column name, optional
        The clock.
    entity : column name or list of them, optional
        What tells several series apart.

    Returns
    -------
    Stream

    Raises
    ------
    ValueError
        If the rule does not suit the target, or the training part lacks rare or normal steps.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> prices = pd.DataFrame({"price": np.random.default_rng(0).normal(size=1001).cumsum()})
    >>> features, is_rare, entities = prepare_stream(prices, "price", rule="changes").training
    >>> len(features), int(is_rare.sum())
    (800, 120)
    """
    if rule not in (None, *RULES) or not 0 < interval < 1 or not 0 < training_share < 1:
        raise ValueError(f"rule must be one of {', '.join(RULES)}, and interval and training_share between 0 and 1")
    encoded = prepare(data, "series", time, entity, min_subjects=1)
    schema, owners = encoded.schema, piece_of_row(encoded.lengths)
    column = schema.column(target, "target")
    if column not in schema.modelled:
        raise ValueError(f"target {column.name!r} is constant, an identifier or the clock")
    frame = pd.DataFrame(encoded.values, encoded.rows, [c.name for c in schema.modelled])
    moments = encoded.rows if encoded.stamps is None else encoded.stamps
    is_training = moments <= np.quantile(moments, training_share, method="lower")

    values, limits = frame[column.name], None
    counts = values[is_training].value_counts()
    rule = rule or ("labels" if len(counts) <= 2 or column.role == "category" else "values")
    if rule == "labels" or column.role == "category":
        if len(counts) != 2 or rule != "labels":
            raise ValueError(
                f"target {column.name!r} has {len(counts)} value(s) in the training part; labels need two, and "
                "the other rules numbers"
            )
        labels, frame = values != counts.index[0], frame.drop(columns=[column.name])
    else:
        values = values.groupby(owners).diff() if rule == "changes" else values
        low, high = values[is_training].quantile([(1 - interval) / 2, (1 + interval) / 2])
        labels, limits = (values < low) | (values > high), (float(low), float(high))
    if detrend:
        detrend = checks.whole(detrend, "detrend", 1)
    features = _features(frame, encoded, is_training, detrend)
    has_past = np.diff(owners, prepend=-1) == 0  # an entity's first step has none
    usable = values.notna().to_numpy() & has_past
    stream = Stream(features[usable], labels[usable].rename("rare"), owners[usable], is_training[usable], limits)
    if stream.training[1].nunique() < 2 or features.shape[1] == 0:
        raise ValueError(
            f"the training part needs rare and normal steps of {column.name!r}, and a column to predict them from"
        )
    return stream


def _features(frame: pd.DataFrame, data: Dataset, is_training: np.ndarray, detrend: int | None) -> pd.DataFrame:
    owners, parts = piece_of_row(data.lengths), dict[str, Any]()
    past = frame.groupby(owners).ffill().groupby(owners).shift()

    def trailing(x: pd.Series, steps: int, statistic: str) -> np.ndarray:
        return x.groupby(owners).rolling(steps, min_periods=1).agg(statistic).to_numpy()

    for column in (c for c in data.schema.modelled if c.name in frame.columns):
        name, x = column.name, past[column.name]
        if column.role == "category":
            levels = x[is_training].value_counts().index[:_LEVELS]
            parts |= {f"{name} was {column.categories[int(level)]}": (x == level).astype(float) for level in levels}
        elif x[is_training].nunique() > 1:
            change = x.groupby(owners).diff().fillna(0)
            level = x - trailing(x, detrend, "median") if detrend else x
            parts |= {f"{name}": level.fillna(level[is_training].median()), f"{name} change": change}
            parts |= {f"{name} restlessness over {steps}": trailing(change.abs(), steps, "mean") for steps in SPANS}
    return pd.DataFrame(parts | _time_of_day(data, is_training), frame.index)


def _time_of_day(data: Dataset, is_training: np.ndarray) -> dict[str, np.ndarray]:
    """Two harmonics of the day, if the data has dates and its training part covers more than half of the clock."""
    clock, timing = data.schema.clock, data.schema.time_column
    if not (clock and timing) or data.stamps is None or timing.role != "time" or timing.is_duration:
        return {}
    hours = calendar_parts(timing, row_times(clock, data.stamps, data.lengths))["hour"]
    angles = hours * np.pi / 12
    if not np.ptp(angles[is_training]) > np.pi:
        return {}
    return {f"{wave.__name__} of {k} x time of day": wave(k * angles) for k in (1, 2) for wave in (np.sin, np.cos)}
