"""The DSN study's streams: public files, a file of the user's, or a seeded simulation."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from synthmark.io.files import read
from synthmark.kernels import simulate_arima
from synthmark.streams import Stream, prepare_stream
from synthmark.studies.downloads import APPLIANCES, Download
from synthmark.studies.sources import SIMULATION, first_file

_MINUTES_IN_A_DAY = 1440
_APPLIANCES = ("appliances_energy.parquet", APPLIANCES.name)
_PRICES = Download(
    "EURUSD.csv", "https://raw.githubusercontent.com/kernc/backtesting.py/master/backtesting/test/EURUSD.csv"
)
DOWNLOADS = [APPLIANCES, _PRICES]
# By title: the files that may hold a stream, and how it is prepared.
STREAMS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "EUR/USD, large changes": (("eurusd_hourly.csv", _PRICES.name), {"target": "Close", "rule": "changes"}),
    "Appliances, extreme values": (_APPLIANCES, {"target": "Appliances", "rule": "values"}),
    "Appliances, large changes": (_APPLIANCES, {"target": "Appliances", "rule": "changes"}),
    "Water quality": (
        ("water_quality_gecco2018.parquet",),
        {"target": "EVENT", "training_share": 0.5, "detrend": _MINUTES_IN_A_DAY},
    ),
}


def streams(path: Path | None, **preparation: Any) -> tuple[dict[str, Stream], str]:
    """The named streams that a folder has; or one file, prepared as the user says; or a simulation."""
    if path is not None and path.is_file() and "target" in preparation:
        return {f"{path.name}, {preparation['target']}": prepare_stream(read(path), **preparation)}, path.name
    if preparation:
        raise ValueError("for your own stream, give its file (--data) and the column to predict (--target)")
    if path is None:
        stream = prepare_stream(_simulated_price(), "price", rule="changes")
        return {"Simulated price, large changes": stream}, SIMULATION
    known = [name for names, _ in STREAMS.values() for name in names]
    files = {path.name: path} if path.is_file() else {name: path / name for name in known if (path / name).exists()}
    found = {}
    for label, (names, options) in STREAMS.items():
        if present := [files[name] for name in names if name in files]:
            found[label] = prepare_stream(read(present[0]), **options)
    if not found:
        raise ValueError(f"say which column of {first_file(path, known)} to predict, with --target")
    return found, ", ".join(files)


def _simulated_price(n: int = 8000) -> pd.DataFrame:
    """A random walk with stochastic volatility, beside a column that tells nothing about it."""
    level, log_variance = simulate_arima(n, ar=[0.97], paths=2, random_state=0) / 4
    returns = simulate_arima(n, random_state=1) * np.exp(log_variance / 2)
    return pd.DataFrame({"level": level, "price": returns.cumsum()})
