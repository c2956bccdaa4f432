"""How a fleet copes with a table of incidents: the dispatch simulation on frames."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from synthmark import kernels
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.metrics.places import coordinates
from synthmark.schema.layout import find_column

ANY_OTHER = "*"


@dataclass
class Response:
    """`calls` has a row for each incident: vehicles `in_use` at its start, `sent`, and whether it was `unserved`."""

    calls: pd.DataFrame
    vehicles: pd.DataFrame  # by type: `fleet`, `needed` and `sent`
    mean_over_time: float  # of the vehicles in use

    @property
    def unserved(self) -> int:
        return int(self.calls["unserved"].sum())

    def __str__(self) -> str:
        in_use = self.calls["in_use"]
        return (
            f"{len(self.calls):,} calls, of which {self.unserved:,} lacked a vehicle. In use when a call comes in: "
            f"{in_use.mean():.2f} vehicles on average, and {in_use.max():,} at most."
        )


def simulate_dispatch(
    incidents: pd.DataFrame,
    stations: pd.DataFrame,
    rules: pd.DataFrame,
    *,
    start: Hashable = "start",
    duration: Hashable = "duration",
    incident: Hashable = "incident",
) -> Response:
    """Sends each incident the nearest free vehicles that its type needs.

    `rules` has incident types in its first column ("*" is any other), and a column for each vehicle type. `stations`
    has the same vehicle columns. It and `incidents` have `latitude` and `longitude`, or `x` and `y`. The `duration`
    column holds minutes, time spans or end times.

    Parameters
    ----------
    incidents, stations, rules : DataFrame
        As above.
    start, duration, incident : column name
        The columns of `incidents` with when a call comes in, how long it lasts, and its type.

    Returns
    -------
    Response

    Raises
    ------
    ValueError
        If a table is empty, or lacks a column or a rule that another needs.

    Examples
    --------
    >>> calls = pd.DataFrame({"start": [0, 5], "duration": 30, "incident": "fire", "x": 1.0, "y": 0.0})
    >>> stations = pd.DataFrame({"x": [0.0], "y": [0.0], "pump": [1]})
    >>> rules = pd.DataFrame({"type": ["*"], "pump": [1]})
    >>> sm.simulate_dispatch(calls, stations, rules).unserved
    1
    """
    if incidents.empty or stations.empty or rules.empty or rules.shape[1] < 2:
        raise ValueError("incidents, stations and rules each need a row, and rules a column for each vehicle type")
    types = list(rules.columns[1:])
    fleet = _counts(stations[[find_column(stations, name, "the stations' vehicle type") for name in types]], "stations")
    needs = _counts(rules[types], "rules")[_rule_of(incidents[find_column(incidents, incident, "incident")], rules)]
    starts, durations = _minutes(
        *(incidents[find_column(incidents, *asked)] for asked in ((start, "start"), (duration, "duration")))
    )
    homes, places = coordinates({"stations": stations, "incidents": incidents})
    served = kernels.dispatch(starts, durations, places, needs, homes, fleet)
    sent, span = served.sent.sum(axis=1), np.ptp(starts)
    totals = {"fleet": fleet.sum(axis=0), "needed": needs.sum(axis=0), "sent": served.sent.sum(axis=0)}
    return Response(
        pd.DataFrame({"in_use": served.in_use, "sent": sent, "unserved": served.unserved}, incidents.index),
        pd.DataFrame(totals, pd.Index(types, name="vehicle")),
        float(sent @ np.minimum(durations, starts.max() - starts) / span) if span else float(sent.sum()),
    )


def _counts(frame: pd.DataFrame, name: str) -> np.ndarray:
    """An empty cell means none."""
    return checks.counts(frame.astype(object).where(frame.notna(), 0), f"the vehicle columns of {name}", (2,))


def _rule_of(kinds: pd.Series, rules: pd.DataFrame) -> np.ndarray:
    def plain(labels: pd.Series) -> pd.Index:
        return pd.Index(labels.astype(str).str.strip().str.removesuffix(".0"))

    named = plain(rules.iloc[:, 0])
    if not named.is_unique:
        raise ValueError(f"rules has more than one row for {named[named.duplicated()][0]!r}")
    codes, seen = pd.factorize(kinds, use_na_sentinel=False)
    found = named.get_indexer(asked := plain(pd.Series(seen)))
    if (folded := named.str.casefold()).is_unique:
        found = folded.get_indexer(asked.str.casefold())
    if (found < 0).any():
        if ANY_OTHER not in named:
            raise ValueError(
                f"rules has no row for {seen[found < 0][0]!r}; add one, or a row {ANY_OTHER!r} for all others"
            )
        found[found < 0] = named.get_loc(ANY_OTHER)
    return found[codes]


def _minutes(starts: pd.Series, durations: pd.Series) -> tuple[Floats, Floats]:
    for column in (starts, durations):
        if column.dtype.kind not in "iufmM" or column.isna().any():
            raise ValueError(f"column {column.name!r} must hold a time or a number of minutes in every row")
    if durations.dtype.kind == "M":
        if starts.dtype != durations.dtype and not (
            starts.dtype.kind == "M" and bool(starts.dt.tz) == bool(durations.dt.tz)
        ):
            raise ValueError(f"{durations.name!r} holds end times, so {starts.name!r} must hold times like them")
        durations = durations - starts
    first, second = (
        x / pd.Timedelta(minutes=1) if x.dtype.kind == "m" else x for x in (starts - starts.min(), durations)
    )
    return first.to_numpy(float), second.to_numpy(float)
