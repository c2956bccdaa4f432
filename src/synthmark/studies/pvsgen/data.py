"""The PVS-GEN study's six kinds of sensor data: public files, or seeded simulations in their place."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthmark.io.files import read
from synthmark.kernels import simulate_arima
from synthmark.kernels.checks import Floats
from synthmark.schema.gaps import interpolate
from synthmark.schema.inference import prepare
from synthmark.studies.downloads import APPLIANCES, UCI, Download
from synthmark.studies.pvsgen.eeg import read_trials
from synthmark.studies.sources import SIMULATION, read_member

_AIR = Download("AirQualityUCI.zip", f"{UCI}/00360/AirQualityUCI.zip")
_EEG = Download("SMNI_CMI_TRAIN.tar.gz", f"{UCI}/eeg-mld/SMNI_CMI_TRAIN.tar.gz")
_MOTION = Download(
    "Activity recognition exp.zip",
    f"{UCI}/00344/Activity%20recognition%20exp.zip",
    "d4c0c53b195b523859bf71f5a349d164c7a604a321ff6b0972fbed6e03b46582",
)
DOWNLOADS = [_AIR, APPLIANCES, _EEG, _MOTION]


class Sensor(NamedTuple):
    kind: str
    source: str
    runs: list[Floats]  # each column of each recording


class _SensorFile(NamedTuple):
    name: str
    columns: str  # a pattern
    entity: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    member: str = ""  # the file that is read, if `name` is a zip archive


def _house(columns: str) -> list[_SensorFile]:
    return [_SensorFile(name, columns) for name in ("appliances_energy.parquet", APPLIANCES.name)]


def _motion(sensor: str) -> list[_SensorFile]:
    names = (f"hhar_{sensor}.parquet", f"Phones_{sensor}.csv", f"Watch_{sensor}.csv")
    files = [_SensorFile(name, "^[xyz]$", ("User", "Device")) for name in names]
    return [*files, files[-1]._replace(name=_MOTION.name, member=names[-1])]  # the phones' file is four times as large


# For each kind, the first of these that the folder has.
_SENSOR_FILES = {
    "gas": [
        _SensorFile("gas_enose_uma.parquet", r"^s\d$", ("recording",)),
        *(_SensorFile(name, "^PT08", missing=("-200",)) for name in ("gas_air_quality.parquet", "AirQualityUCI.csv")),
        _SensorFile(_AIR.name, "^PT08", missing=("-200",), member="AirQualityUCI.csv"),
    ],
    "temperature": _house(r"^T\d$"),
    "humidity": _house(r"^RH_\d$"),
    "EEG": [
        _SensorFile(name, "^[A-Z]{1,2}[0-9Z]$", ("subject", "trial")) for name in ("eeg_alcoholism.parquet", _EEG.name)
    ],
    "accelerometer": _motion("accelerometer"),
    "gyroscope": _motion("gyroscope"),
}


def sensors(path: Path | None) -> list[Sensor]:
    """The six kinds from a folder; the first six numeric columns of a file; or, with no path, simulations."""
    if path is None:
        return _simulated_sensors()
    if path.is_file():
        found = _sensors_in_file(path)
    else:
        found = []
        for kind, files in _SENSOR_FILES.items():
            if present := [file for file in files if (path / file.name).exists()]:
                found.append(_read_sensor(kind, path, present[0]))
    if not found:
        names = sorted({file.name for files in _SENSOR_FILES.values() for file in files})
        raise ValueError(
            f"{path} has no sensor data: give a file with numeric columns, or a folder with any of {', '.join(names)}"
        )
    return found


def _sensors_in_file(path: Path) -> list[Sensor]:
    data = prepare(read(path), "series", min_subjects=1)
    found: list[Sensor] = []
    for j, column in enumerate(data.schema.modelled):
        if column.role == "number" and len(found) < len(_SENSOR_FILES):
            found.append(Sensor(str(column.name), path.name, [interpolate(run[:, j]) for run in data.runs]))
    return found


def _read_sensor(kind: str, folder: Path, file: _SensorFile) -> Sensor:
    if file.member:
        frame = read_member(folder / file.name, file.member, missing=file.missing, dayfirst=True)
    elif file.name == _EEG.name:
        frame = read_trials(folder / file.name)
    else:
        frame = read(folder / file.name, missing=file.missing, dayfirst=True)
    recordings = [rows for _, rows in frame.groupby(list(file.entity), sort=False)] if file.entity else [frame]
    runs = []
    for rows in recordings:
        channels = rows.filter(regex=file.columns).to_numpy(float, na_value=np.nan).T
        runs += [interpolate(channel) for channel in channels]
    return Sensor(kind, file.name, runs)


def _simulated_sensors(n: int = 20_000) -> list[Sensor]:
    rng, t = np.random.default_rng(0), np.arange(n)

    def noise(*ar: float, d: int = 0, sigma: float = 1.0) -> Floats:
        return simulate_arima(n, ar=ar, d=d, sigma=sigma, random_state=rng)

    def regimes(length: int) -> Floats:
        """Random levels that last `length` steps on average."""
        return rng.random(n)[np.cumsum(rng.random(n) < 1 / length)]

    day = np.sin(2 * np.pi * t / 144)
    series = {
        "gas": 1 + np.convolve(regimes(150), 0.1 * 0.9 ** np.arange(60))[:n] + noise(sigma=0.005),
        "temperature": 20 + day + noise(0.7, d=1, sigma=0.02),
        "humidity": 45 - 3 * day + noise(0.995, sigma=0.4),
        "EEG": noise(1.6, -0.8) + noise(0.98),
        "accelerometer": 9 * regimes(400) + regimes(200) * (3 * np.sin(t / 8) + noise(0.8, sigma=0.4)),
        "gyroscope": regimes(200) * noise(1.8, -0.9, sigma=0.1),
    }
    return [Sensor(kind, SIMULATION, [x]) for kind, x in series.items()]
