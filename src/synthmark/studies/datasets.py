"""The former home of these names."""

from pathlib import Path
from typing import Any

from synthmark.io.examples import example as example
from synthmark.studies.sources import data_path as data_path


def sensors(path: Path | None) -> Any:
    from synthmark.studies.pvsgen import data

    return data.sensors(path)
