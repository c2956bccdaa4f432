"""What every result shares: a plain record that is saved as results.json and drawn as report.html."""

import hashlib
import json
import shutil
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from synthmark.execution.environment import machine, versions
from synthmark.execution.folder import REPORT, RESULTS, locked, require_own_report
from synthmark.io.files import FilePath, replacing, write_text
from synthmark.schema.schema import Schema

FORMAT, VERSION = "synthmark results", 1


class Result:
    """What `evaluate`, `compare` and the studies return.

    Parameters
    ----------
    record : dict
        Plain data: all that the report needs, as results.json holds it.

    Examples
    --------
    >>> import numpy as np, synthmark as sm
    >>> real, fake = np.random.default_rng(0).normal(size=(2, 100, 2))
    >>> result = sm.evaluate(real, fake)
    >>> result.to_json("results.json")
    >>> sm.load("results.json").verdict == result.verdict
    True
    >>> result.save("report").name
    'report.html'
    """

    def __init__(self, record: dict[str, Any]) -> None:
        self.record = record

    @property
    def verdict(self) -> str:
        """The headline and the findings, as one text."""
        return " ".join([self.record["headline"], *self.record["verdict"]])

    def to_json(self, path: FilePath) -> None:
        """Writes the record, for `synthmark.load`.

        Parameters
        ----------
        path : path
            Its name must end in .json to be opened again. A file of that name is replaced.
        """
        write_text(self._json(), path)

    def to_html(self, path: FilePath) -> None:
        """Writes the report, as one file that needs no network.

        Parameters
        ----------
        path : path
            A file of that name is replaced.

        Raises
        ------
        ValueError
            If these are the results of a study that is not installed.
        """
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
        from synthmark.evaluation.pages import sections
        from synthmark.report.html import render

        kind = self.record["type"]
        # A study's page is found by its name, so that nothing here depends on the study.
        page = sections if kind in ("evaluation", "comparison") else study_page(kind)
        if "database" in self.record:
            page = import_module("synthmark.evaluation.databases.page")
        return render(self.record, page.sections(self.record), sections.verdicts(self.record))


def study_page(study: str) -> Any:
    """The module that draws a study's results."""
    if study not in import_module("synthmark.studies").NAMES:
        raise ValueError(f"these are the results of a study {study!r}, which this synthmark does not have")
    return import_module(f"synthmark.studies.{study}.page")


def new_record(kind: str, **contents: Any) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "type": kind,
        "machine": machine(),
        "versions": versions(),
        **contents,
    }


def digest(*frames: pd.DataFrame) -> str:
    """SHA-256 of the frames' column names and values."""
    total = hashlib.sha256()
    for frame in frames:
        total.update(repr(list(frame.columns)).encode())
        total.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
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
