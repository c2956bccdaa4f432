"""The firefighter study's data: a service's calls as the paper's variables, with stations and dispatch rules."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.io.files import read
from synthmark.metrics.places import coordinates
from synthmark.studies.sources import SIMULATION, first_file

_FILES = ("fire_toronto.parquet", "Fire Incidents Data.csv", "dispatch_montgomery.parquet", "911.csv")
_STATIONS = "fire_toronto_stations.csv"
_NAMES = {  # ours, Toronto's and Montgomery County's
    "start": ("start", "tfs_alarm_time", "time_stamp", "timestamp"),
    "end": ("end", "last_tfs_unit_clear_time"),
    "duration": ("duration",),
    "incident": ("incident", "initial_cad_event_type", "title"),
    "area": ("area", "incident_station_area", "twp"),
    "vehicles": ("vehicles", "number_of_responding_apparatus"),
}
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
    lower = {str(name).strip().casefold(): name for name in raw.columns}
    found = {ours: lower[name] for ours, names in _NAMES.items() for name in reversed(names) if name in lower}
    if lacking := [name for name in ("start", "incident", "area") if name not in found]:
        raise ValueError(f"{file} needs a column {lacking[0]!r}, beside latitude and longitude")
    place = raw.filter(regex=r"(?i)^\s*(x|y|lat|latitude|lon|lng|long|longitude)\s*$")
    rows = pd.concat([raw[list(found.values())].set_axis(list(found), axis=1), place], axis=1).dropna()
    if rows["start"].dtype.kind != "M" or len(rows) < 100:
        raise ValueError(f"{file} needs 100 complete rows, with dates and times in {found['start']!r}")
    if "end" in rows and "duration" not in rows:
        rows["duration"] = ((rows["end"] - rows["start"]).dt.total_seconds() / 60).round().clip(lower=0).astype(int)
    frames = {"incidents": rows}
    if file and "TFS_Alarm_Time" in raw and (file.parent / _STATIONS).exists():
        frames["stations"] = read(file.parent / _STATIONS)
    places, *homes = coordinates(frames)
    start = rows["start"].dt
    calls = pd.DataFrame(
        {
            "x": places[:, 0].round(),
            "y": places[:, 1].round(),
            "month": start.month,
            "day": start.day_of_year
            - 1
            - (start.is_leap_year & (start.month > 2))
            - ((start.month == 2) & (start.day == 29)),
            "hour": start.hour,
            **({"duration": rows["duration"]} if "duration" in rows else {}),
            "incident": rows["incident"].astype(str),
            "area": rows["area"].astype(str),
        }
    ).reset_index(drop=True)
    stations = pd.DataFrame(
        homes[0] if homes else calls.groupby("area")[["x", "y"]].median().to_numpy(), columns=["x", "y"]
    )
    for vehicle, every in _STATIONS_PER_VEHICLE.items():
        stations[vehicle] = (np.arange(len(stations)) % every == 0).astype(int)
    sizes = rows.get("vehicles", pd.Series(1, rows.index)).groupby(rows["incident"].astype(str)).median()
    rules = pd.DataFrame(
        [
            {
                "incident": name,
                **{v: np.sum(np.resize(_TURNS, max(round(size), 1)) == v) for v in _STATIONS_PER_VEHICLE},
            }
            for name, size in sizes.items()
        ]
    )
    years = (rows["start"].max() - rows["start"].min()).days / 365.25
    return Service(calls, stations, rules, SIMULATION if file is None else file.name, years)


def _simulated(n: int = 8000, areas: int = 24) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    centres, area = rng.normal(0, 9000, (areas, 2)), rng.choice(areas, n, p=rng.dirichlet(np.full(areas, 3)))
    minutes = rng.integers(365, size=n) * 1440 + (rng.vonmises(0, 0.6, n) / (2 * np.pi) * 1440 + 900) % 1440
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
