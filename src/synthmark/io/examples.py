"""Real data to try the product on, which `compare` takes when it is given no file. It ships with statsmodels."""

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


def example_database() -> tuple[dict[str, pd.DataFrame], str]:
    """Travellers, and the four ways that each could have gone; and the data's credit."""
    from statsmodels.datasets import modechoice

    names = {"individual": "traveller_id", "hinc": "income", "psize": "party_size"}
    names |= {"ttme": "minutes_waiting", "invt": "minutes_travelling", "invc": "fare"}
    frame = modechoice.load_pandas().data.astype(int).rename(columns=names)
    frame["mode"] = frame["mode"].map({1: "air", 2: "train", 3: "bus", 4: "car"})
    travellers = frame[["traveller_id", "income", "party_size"]].drop_duplicates(ignore_index=True)
    options = frame[["traveller_id", "mode", "minutes_waiting", "minutes_travelling", "fare"]]
    credit = "travel between Sydney, Canberra and Melbourne (Greene and Hensher), as shipped with statsmodels"
    return {"travellers": travellers, "options": options}, credit
