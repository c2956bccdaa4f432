"""Tables in the plain form that any package takes: simple column names, and only numbers, times and text labels."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column

KEY = "key"  # the column that numbers a table's rows, where other tables refer to them
_LABEL = "label "  # before a category's code, so that no package takes it for a number

Kind = Literal["number", "time", "category"]


@dataclass
class PlainTable:
    """`kinds` names the columns to be modelled. `parents` names, for each foreign key, the table whose KEY it holds."""

    frame: pd.DataFrame
    kinds: dict[str, Kind]
    parents: dict[str, str] = field(default_factory=dict)


def _kind_of(column: Column) -> Kind:
    if column.role == "category":
        return "category"
    return "time" if column.role == "time" and not column.is_duration else "number"


def to_plain(values: Floats, columns: list[Column]) -> PlainTable:
    """Encoded rows as a package's own users would give them."""
    cells, kinds = {}, {}
    for j, column in enumerate(columns):
        name, x = f"c{j}", pd.Series(values[:, j])
        kinds[name] = _kind_of(column)
        if kinds[name] == "category":
            cells[name] = x.map(lambda code: f"{_LABEL}{code:.0f}", na_action="ignore").astype(object)
        elif kinds[name] == "time":
            cells[name] = pd.Timestamp(column.origin) + pd.to_timedelta(x.round(6), "s")
        else:
            cells[name] = x
    return PlainTable(pd.DataFrame(cells, pd.RangeIndex(len(values))), kinds)


def from_plain(frame: pd.DataFrame, columns: list[Column]) -> Floats:
    """A package's rows, encoded. A label of its own invention, such as one for rare values, counts as missing."""
    values = np.empty((len(frame), len(columns)), order="F")
    for j, column in enumerate(columns):
        x = frame[f"c{j}"]
        if _kind_of(column) == "category":
            x = x.astype("string").str.removeprefix(_LABEL)
        elif _kind_of(column) == "time":
            x = (pd.to_datetime(x) - pd.Timestamp(column.origin)).dt.total_seconds()
        values[:, j] = pd.to_numeric(x, errors="coerce").to_numpy(float, na_value=np.nan)
    return values
