"""The firefighter study's data: a service's calls as the paper's variables, with stations and dispatch rules."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.io.files import read
from synthmark.kernels.checks import Floats
from synthmark.metrics.places import coordinates
from synthmark.studies.downloads import Download
from synthmark.studies.sources import SIMULATION, first_file

_TORONTO = Download(
    "Fire Incidents Data.csv",
    "https://ckan0.cf.opendata.inter.prod-toronto.ca/dataset/64a26694-01dc-4ec3-aa87-ad8509604f50"
    "/resource/1e824947-d73b-4f48-9bac-7f7f3731a6b9/download/Fire%20Incidents%20Data.csv",
)
DOWNLOADS = [_TORONTO]
_FILES = ("fire_toronto.parquet", _TORONTO.name, "dispatch_montgomery.parquet", "911.csv")
_STATIONS = "fire_toronto_stations.csv"
_NAMES = {  # ours, Toronto's and Montgomery County's
    "start": ("start", "tfs_alarm_time", "time_stamp", "timestamp"),
    "end": ("end", "last_tfs_unit_clear_time"),
    "duration": ("duration",),
    "incident": ("incident", "initial_cad_event_type", "title"),
    "area": ("area", "incident_station_area", "twp"),
    "vehicles": ("vehicles", "number_of_responding_apparatus"),
}
_COORDINATE = r"(?i)^\s*(x|y|lat|latitude|lon|lng|long|longitude)\s*$"
_FEWEST_ROWS = 100
_LEAP_DAY = 60  # 29 February, as a day of the year
# The data names no vehicle types. We assume that a call's vehicles are these in turn, and each station has a pumper.
_TURNS = ("pumper", "pumper", "aerial", "chief", "pumper", "rescue")
_STATIONS_PER_VEHICLE = {"pumper": 1, "aerial": 3, "rescue": 3, "chief": 5}


class Service(NamedTuple):
    """`calls` has x, y, month, day, hour, duration (where known), incident and area."""

    calls: pd.DataFrame
    stations: pd.DataFrame
    rules: pd.DataFrame
    source: str
    years: float


def service(path: Path | None) -> Service:
    """From a folder or file, or with no path from a seeded simulation."""
    file = first_file(path, _FILES)
    raw = _simulated() if file is None else read(file)
    rows = _under_our_names(raw, file)
    frames = {"incidents": rows}
    if file and "TFS_Alarm_Time" in raw and (file.parent / _STATIONS).exists():
        frames["stations"] = read(file.parent / _STATIONS)
    locations, *known_stations = coordinates(frames)
    calls = _paper_variables(rows, locations)
    sites = known_stations[0] if known_stations else calls.groupby("area")[["x", "y"]].median().to_numpy()
    years = (rows["start"].max() - rows["start"].min()).days / 365.25
    return Service(calls, _stations(sites), _rules(rows), SIMULATION if file is None else file.name, years)


def _under_our_names(raw: pd.DataFrame, file: Path | None) -> pd.DataFrame:
    """The complete rows, with the columns of _NAMES and the coordinates."""
    headers = {str(name).strip().casefold(): name for name in raw.columns}
    found = {}
    for ours, names in _NAMES.items():
        if present := [headers[name] for name in names if name in headers]:
            found[ours] = present[0]
    if lacking := [name for name in ("start", "incident", "area") if name not in found]:
        raise ValueError(f"{file} needs a column {lacking[0]!r}, beside latitude and longitude")
    renamed = raw[list(found.values())].set_axis(list(found), axis=1)
    rows = pd.concat([renamed, raw.filter(regex=_COORDINATE)], axis=1).dropna()
    if rows["start"].dtype.kind != "M" or len(rows) < _FEWEST_ROWS:
        raise ValueError(f"{file} needs {_FEWEST_ROWS} complete rows, with dates and times in {found['start']!r}")
    if "end" in rows and "duration" not in rows:
        minutes = (rows["end"] - rows["start"]).dt.total_seconds() / 60
        rows["duration"] = minutes.round().clip(lower=0).astype(int)
    return rows


def _paper_variables(rows: pd.DataFrame, locations: Floats) -> pd.DataFrame:
    start = rows["start"].dt
    # Days run from 0 to 364 in every year, so 29 February shares the number of the 28th.
    from_leap_day = start.is_leap_year & (start.day_of_year >= _LEAP_DAY)
    columns = {
        "x": locations[:, 0].round(),
        "y": locations[:, 1].round(),
        "month": start.month,
        "day": start.day_of_year - 1 - from_leap_day,
        "hour": start.hour,
    }
    if "duration" in rows:
        columns["duration"] = rows["duration"]
    columns |= {name: rows[name].astype(str) for name in ("incident", "area")}
    return pd.DataFrame(columns).reset_index(drop=True)


def _stations(sites: Floats) -> pd.DataFrame:
    stations = pd.DataFrame(sites, columns=["x", "y"])
    for vehicle, every in _STATIONS_PER_VEHICLE.items():
        stations[vehicle] = (np.arange(len(stations)) % every == 0).astype(int)
    return stations


def _rules(rows: pd.DataFrame) -> pd.DataFrame:
    """Each type of incident needs its median number of vehicles."""
    vehicles = rows.get("vehicles", pd.Series(1, rows.index))
    rules = []
    for incident, median in vehicles.groupby(rows["incident"].astype(str)).median().items():
        needed = np.resize(_TURNS, max(round(median), 1))
        rules.append({"incident": incident} | {kind: np.sum(needed == kind) for kind in _STATIONS_PER_VEHICLE})
    return pd.DataFrame(rules)


def _simulated(n: int = 8000, areas: int = 24) -> pd.DataFrame:
    """A year of calls that peak at three in the afternoon. Chimneys burn in winter, and grass in summer."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 9000, (areas, 2))
    area = rng.choice(areas, n, p=rng.dirichlet(np.full(areas, 3)))
    day = rng.integers(365, size=n)
    minute_of_day = (rng.vonmises(0, 0.6, n) / (2 * np.pi) * 1440 + 15 * 60) % 1440
    minutes = day * 1440 + minute_of_day
    winter = np.cos(2 * np.pi * minutes / (365 * 1440))
    odds: dict[str, Any] = {
        "medical": 6,
        "road": 2,
        "house fire": 1,
        "chimney": 0.5 + 0.5 * winter,
        "grass": 0.8 - 0.8 * winter,
    }
    kind = np.argmax([np.log(odd + 1e-9) + rng.gumbel(size=n) for odd in odds.values()], axis=0)
    vehicles = np.array([1, 2, 6, 3, 2])[kind]
    return pd.DataFrame(
        {
            "start": pd.Timestamp("2023") + pd.to_timedelta(minutes.round(), "min"),
            "duration": (rng.lognormal(3.6, 0.5, n) * np.sqrt(vehicles)).round().astype(int),
            "incident": np.array(list(odds))[kind],
            "area": area + 1,
            "vehicles": vehicles,
            **dict(zip("xy", (centres[area] + rng.normal(0, 1200, (n, 2))).T, strict=True)),
        }
    )
