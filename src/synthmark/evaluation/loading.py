"""Opens whatever was stored: a model of any kind, or results."""

import json
from pathlib import Path
from typing import Any

from synthmark.generators.registry import generator
from synthmark.io.files import FilePath
from synthmark.io.model_file import load_state
from synthmark.schema.database.declaration import declares_a_database, read_database_declaration
from synthmark.schema.database.schema import DatabaseSchema
from synthmark.schema.declaration import read_declaration
from synthmark.schema.schema import Schema


def load(path: FilePath, *, device: str = "auto") -> Any:
    """Opens a model, a result or a schema. It runs no code from the file.

    Parameters
    ----------
    path : path
        A result ends in .json, and a schema in .toml. Any other file is taken for a model.
    device : str
        Where a network will run: "auto", "cpu" or "cuda".

    Returns
    -------
    Generator, DSNClassifier, Result or Schema
        What was saved, ready for use.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If the file is damaged, is not synthmark's, or is from a newer version.

    Examples
    --------
    >>> import numpy as np, synthmark as sm
    >>> real = np.random.default_rng(0).normal(size=(200, 2))
    >>> sm.generator("trees").fit(real).save("model.synth")
    >>> sm.load("model.synth").sample(5).shape
    (5, 2)
    >>> sm.inspect(real).save("schema.toml")
    >>> sm.load("schema.toml").kind
    'table'
    """
    if Path(path).suffix.lower() == ".json":
        return _load_result(Path(path))
    if Path(path).suffix.lower() == ".toml":
        if declares_a_database(path):
            return DatabaseSchema.from_declaration(read_database_declaration(path))
        return Schema.from_declaration(read_declaration(path))
    state = load_state(path)
    try:
        if state["method"] == "dsn":
            from synthmark.streams import DSNClassifier

            return DSNClassifier(**state["options"], device=device).restore(state)
        return generator(state["method"], **state["options"]).restore(state).use_device(device)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a sound synthmark model: {error}") from None


def _load_result(path: Path) -> Any:
    from synthmark.evaluation import comparison, records, suite
    from synthmark.evaluation import evaluate as evaluation

    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        if record["format"] != records.FORMAT:
            raise ValueError(f"its format is {record['format']!r}")
        if record["version"] <= records.VERSION:
            kinds = {"comparison": comparison.Leaderboard, "evaluation": evaluation.Evaluation, "suite": suite.Suite}
            return kinds.get(record["type"], records.Result)(record)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a whole file of synthmark results: {error}") from None
    raise ValueError(
        f"{path} has format version {record['version']}, and this synthmark reads up to {records.VERSION}; upgrade it"
    )
