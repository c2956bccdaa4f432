"""NASA's battery data as it is shipped: a zip of zips, with a MATLAB file for each cell."""

import io
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.io.matlab import MatReadError


def read_cells(path: Path, wanted: Collection[str]) -> pd.DataFrame:
    """The discharges of one .mat file, or of the wanted cells in an archive, with `cell` and `discharge` from 1."""
    try:
        if path.suffix.lower() == ".mat":
            contents = {path.name: path.read_bytes()}
        else:
            contents = dict(_mat_files(zipfile.ZipFile(path), wanted))  # some cells are in two of the inner zips
        return pd.concat([_discharges(contents[name]) for name in sorted(contents)], ignore_index=True)
    except (zipfile.BadZipFile, MatReadError, KeyError, ValueError) as error:
        raise ValueError(f"{path} does not hold discharges in the layout of NASA's battery data: {error}") from None


def _mat_files(archive: zipfile.ZipFile, wanted: Collection[str]) -> Iterator[tuple[str, bytes]]:
    with archive:
        for member in archive.namelist():
            name = PurePosixPath(member)
            if name.suffix == ".zip":
                yield from _mat_files(zipfile.ZipFile(io.BytesIO(archive.read(member))), wanted)
            elif name.suffix == ".mat" and name.stem in wanted:
                yield name.name, archive.read(member)


def _discharges(content: bytes) -> pd.DataFrame:
    """The file has one variable, named after the cell. Its `cycle` lists charges, discharges and impedance tests."""
    variables = loadmat(io.BytesIO(content), simplify_cells=True)
    (cell,) = (name for name in variables if not name.startswith("__"))
    cycles = [cycle["data"] for cycle in variables[cell]["cycle"] if cycle["type"] == "discharge"]
    frames = []
    for number, data in enumerate(cycles, 1):
        curves = {name: values for name, values in data.items() if np.shape(values) == np.shape(data["Time"])}
        frames.append(pd.DataFrame({"cell": cell, "discharge": number, **curves}))
    return pd.concat(frames)
