"""What every result shares: a plain record that is saved as results.json and drawn as report.html."""

import hashlib
import json
import os
import platform
import re
import shutil
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from synthmark.data.files import FilePath, replacing, write_text
from synthmark.data.schema import Schema
from synthmark.harness.folder import REPORT, RESULTS, locked, require_own_report
from synthmark.runtime.memory import total_memory
from synthmark.runtime.threads import get_threads

FORMAT, VERSION = "synthmark results", 1


class Result:
    """`record` is plain data: all that the report needs."""

    def __init__(self, record: dict[str, Any]) -> None:
        self.record = record

    @property
    def verdict(self) -> str:
        return " ".join([self.record["headline"], *self.record["verdict"]])

    def to_json(self, path: FilePath) -> None:
        write_text(self._json(), path)

    def to_html(self, path: FilePath) -> None:
        """One file that needs no network."""
        write_text(self._html(), path)

    def save(self, folder: FilePath) -> Path:
        """Writes results.json and report.html. If either cannot be written, an earlier pair stays as it was.

        Parameters
        ----------
        folder : path
            Made if need be.

        Returns
        -------
        Path
            Of the report.

        Raises
        ------
        ValueError
            If the folder holds a file of either name that synthmark did not write, cannot be written in, or is in
            use by another run.
        """
        with locked(folder) as real:
            require_own_report(folder)
            # Both are written in full before either takes its place. The old report goes first and the new one comes
            # last, so that even a run that is killed just then leaves no report beside another run's results.
            with replacing(real / REPORT) as report:
                report.write_text(self._html(), encoding="utf-8")
                with replacing(real / RESULTS) as results:
                    results.write_text(self._json(), encoding="utf-8")
                    with suppress(FileNotFoundError):
                        shutil.copymode(real / REPORT, report)  # a private report stays private
                        (real / REPORT).unlink()
        return Path(folder, REPORT)

    def _json(self) -> str:
        return json.dumps(self.record, allow_nan=False, ensure_ascii=False)

    def _html(self) -> str:
        from synthmark.report.html import render

        return render(self.record)


def new_record(kind: str, **contents: Any) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "type": kind,
        "machine": machine(),
        "versions": versions(),
        **contents,
    }


def machine() -> dict[str, Any]:
    """A GPU is named if this process has used one."""
    cpuinfo, torch = Path("/proc/cpuinfo"), sys.modules.get("torch")
    names = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    return {
        "system": platform.platform(),
        "processor": names[0] if names else platform.processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(total_memory() / 1e9),
        "gpu": torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else None,
        "threads": get_threads(),
        "python": platform.python_version(),
    }


def versions() -> dict[str, str]:
    found = {}
    for name in ("synthmark", "numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "numba", "torch"):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def digest(*frames: pd.DataFrame) -> str:
    """SHA-256 of the frames' column names and values."""
    total = hashlib.sha256()
    for frame in frames:
        total.update(
            repr(list(frame.columns)).encode() + pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes()
        )
    return total.hexdigest()


def describe_data(frame: pd.DataFrame, schema: Schema, name: str | None) -> dict[str, Any]:
    return {
        "name": name,
        "rows": len(frame),
        "columns": frame.shape[1],
        "kind": schema.layout.kind,
        "layout": str(schema.layout),
        "identifiers": [str(column.name) for column in schema.columns if column.role == "identifier"],
        "sha256": digest(frame),
    }


def number(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if np.isfinite(value) else None
