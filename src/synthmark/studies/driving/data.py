"""The driving study's data: the paper's file, or a seeded simulation in its place."""

from pathlib import Path

import numpy as np
import pandas as pd

from synthmark.io.files import read
from synthmark.kernels import simulate_arima
from synthmark.schema.layout import find_column
from synthmark.studies.downloads import Download
from synthmark.studies.sources import SIMULATION, first_file

_COMMIT = "laboratorioAI/2023_SyntheticDrivingData/0f6c1c37ede6eb40959175618e5d3246e5d665db"
_SHIPPED = "driving_event_dataset.csv"
DOWNLOADS = [Download(_SHIPPED, f"https://raw.githubusercontent.com/{_COMMIT}/data/{_SHIPPED}")]
PAPERS_FILES = ["driving_events.csv", _SHIPPED]
RISK_COLUMNS = ["speed", "accidents_onsite"]
_FEWEST_ROWS = 200  # two blocks to fit on, and two to hold out


def driving_events(path: Path | None) -> tuple[pd.DataFrame, str]:
    """The numeric columns in time order, with accidents last and gaps filled from the row before, as in the paper."""
    file = first_file(path, PAPERS_FILES)
    if file is None:
        return _simulated_drive(), SIMULATION
    frame = read(file).select_dtypes("number").dropna(axis=1, how="all").ffill().bfill()
    frame = frame.rename(columns={find_column(frame, name, "the study's column"): name for name in RISK_COLUMNS})
    if len(frame) < _FEWEST_ROWS:
        raise ValueError(f"the driving study needs {_FEWEST_ROWS} rows, and {file} has {len(frame)}")
    predicted = RISK_COLUMNS[-1]
    return frame[[*frame.columns.drop(predicted), predicted]], file.name


def _simulated_drive(n: int = 1500) -> pd.DataFrame:
    """A car that steers less at speed, shifts gear every 25 km/h, and meets more accidents where it is slow."""
    pace, turn, road = simulate_arima(n, ar=[1.6, -0.62], paths=3, random_state=0) / 10
    speed = np.clip(50 + 30 * pace, 0, 95).round()
    return pd.DataFrame(
        {
            "steering_angle": (900 * turn / (10 + speed)).round(1),
            "speed": speed,
            "rpm": (700 + 55 * (speed % 25) + 18 * speed).round(),
            "acceleration": np.gradient(speed / 3.6).round(2),
            "latitude": (-0.33 + speed.cumsum() / 4e5).round(5),
            "accidents_onsite": np.exp(1 + road - speed / 100).round(),
        }
    )
