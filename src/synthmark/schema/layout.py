"""A data set's layout: table or series, and the columns that give its time and its entities."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

Names: TypeAlias = Hashable | Sequence[Hashable] | None


@dataclass
class Layout:
    kind: Literal["table", "series"]
    time: Hashable | None
    entity: list[Hashable]
    reason: str = field(default="", compare=False)  # why it was chosen, in words

    def __str__(self) -> str:
        if self.kind == "table":
            return "a table of independent rows"
        order = "in row order" if self.time is None else f"ordered by {self.time!r}"
        return f"a series {order}" + (f", with entities in {', '.join(map(repr, self.entity))}" if self.entity else "")


def find_column(frame: pd.DataFrame, name: Hashable, option: str) -> Hashable:
    """The column that the user means: letter case and outer spaces may differ."""
    if name in frame.columns:
        return name
    alike = [column for column in frame.columns if str(column).strip().casefold() == str(name).strip().casefold()]
    if len(alike) != 1:
        raise ValueError(f"{option}={name!r} is not a column; the columns are {', '.join(map(str, frame.columns))}")
    return alike[0]


def find_columns(frame: pd.DataFrame, names: Names, option: str) -> list[Hashable]:
    listed = [] if names is None else names if isinstance(names, list | tuple) else [names]
    return [find_column(frame, name, option) for name in listed]


def entity_codes(frame: pd.DataFrame, entity: Sequence[Hashable]) -> np.ndarray:
    """Each row's entity, numbered in order of appearance."""
    if not entity:
        return np.zeros(len(frame), np.intp)
    return frame.groupby(list(entity), sort=False, dropna=False, observed=True).ngroup().to_numpy()


def group_codes(frame: pd.DataFrame, key: list[Hashable]) -> np.ndarray:
    """Each row's group, from 0, or -1 where it has no key."""
    return frame.groupby(key, sort=False, observed=True).ngroup().fillna(-1).to_numpy(np.intp, copy=True)
