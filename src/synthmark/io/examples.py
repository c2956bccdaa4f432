"""The real data that `compare` runs on when it is given no file. It ships with statsmodels."""

from typing import NamedTuple

import pandas as pd


class Example(NamedTuple):
    frame: pd.DataFrame
    kind: str
    credit: str


def example(name: str) -> Example:
    """Real data that needs no download: "series" or "table"."""
    from statsmodels.datasets import co2, fair

    if name == "series":
        frame = co2.load_pandas().data.rename_axis("week").reset_index()
        return Example(frame, name, "weekly CO2 at Mauna Loa (Keeling and Whorf), as shipped with statsmodels")
    if name == "table":
        return Example(fair.load_pandas().data, name, "Fair's 1974 marriage survey, as shipped with statsmodels")
    raise ValueError(f"the examples are 'series' and 'table'; got {name!r}")
