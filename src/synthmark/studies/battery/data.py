"""The battery study's data: NASA's cells, or a seeded simulation in their place."""

from pathlib import Path

import numpy as np
import pandas as pd

from synthmark.io.files import read
from synthmark.schema.layout import find_column
from synthmark.studies.battery.nasa import read_cells
from synthmark.studies.downloads import Download
from synthmark.studies.sources import SIMULATION, first_file

_ARCHIVE = Download(
    "5. Battery Data Set.zip",
    "https://phm-datasets.s3.amazonaws.com/NASA/5.+Battery+Data+Set.zip",
    "82302a7db4fc1b34e0b6676326610438d43b816bdf11a69d1d012a464ef2f92e",
)
DOWNLOADS = [_ARCHIVE]
_CELLS = ("B0005", "B0025", "B0026", "B0027", "B0028")
# A folder gives the files of the first of these forms that it has.
_FORMS = (
    ("battery_nasa_b0005.parquet", "battery_nasa_b0025_28.parquet"),
    tuple(f"{cell}.mat" for cell in _CELLS),
    (_ARCHIVE.name,),
    ("5.+Battery+Data+Set.zip",),  # as wget names it
)


def discharges(path: Path | None) -> tuple[dict[str, pd.DataFrame], str]:
    """By cell: `discharge`, and the numeric columns that change within one, without the clock."""
    if path is None:
        return _by_cell(_simulated_cells()), SIMULATION
    files = [path]
    if not path.is_file():
        first = first_file(path, [name for form in _FORMS for name in form])
        (form,) = (form for form in _FORMS if first and first.name in form)
        files = [path / name for name in form if (path / name).exists()]
    cells: dict[str, pd.DataFrame] = {}
    for file in files:
        cells |= _by_cell(read_cells(file, _CELLS) if file.suffix.lower() in (".mat", ".zip") else read(file))
    return cells, ", ".join(file.name for file in files)


def _by_cell(raw: pd.DataFrame) -> dict[str, pd.DataFrame]:
    frame = raw.rename(columns=lambda name: str(name).strip().lower())
    frame["discharge"] = frame[find_column(frame, "discharge", "the study's column")]
    frame["cell"] = frame.get("cell", "cell")
    numbers = frame.select_dtypes("number").drop(columns=["cell", "discharge", "time"], errors="ignore")
    distinct = numbers.groupby([frame["cell"], frame["discharge"]]).nunique()
    changing = numbers.columns[distinct.max() > 1]
    return {str(name): rows[["discharge", *changing]].dropna() for name, rows in frame.groupby("cell")}


def _simulated_cells() -> pd.DataFrame:
    """Two cells that age: each discharge is a step shorter, and runs a little hotter, than the last."""
    rng, curves = np.random.default_rng(0), []
    for cell, amps in (("A", 2), ("B", 3)):
        for discharge in range(30):
            used = np.linspace(0, 1, 400 // amps - discharge)
            noise = rng.normal(size=(3, len(used)))
            columns = {
                "voltage": 4.2 - 0.08 * amps - 0.5 * used - 0.8 * used**12 + 0.003 * noise[0],
                "current": 0.002 * noise[1] - amps,
                "temperature": 24 + amps * (5 + discharge / 30) * used**1.3 + 0.03 * noise[2],
            }
            curves.append(pd.DataFrame(columns).round(4).assign(cell=cell, discharge=discharge))
    return pd.concat(curves, ignore_index=True)
