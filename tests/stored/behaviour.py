"""What a stored model gives, in figures that do not depend on single draws.

`python -m tests.stored.behaviour N` records them for the models of format N. Run it with the release that wrote that
format, so that later code is checked against what its users really got. It uses public names only.
"""

import json
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import synthmark as sm
from synthmark.streams import DSNClassifier, prepare_stream
from tests import samples

HERE = Path(__file__).parent
ROWS = 2000
# Draws may change with NumPy's or torch's random streams, so a figure may differ as much as it does between seeds.
SEEDS = 20
DEVIATIONS = 6  # there are thousands of figures, and none should fail by chance
ROUNDING = 1e-3  # relative: what float32 arithmetic may change in a figure that no seed changes
FEW_ROWS = 4 / ROWS  # a share may also differ by an event too rare to have come up in the seeds
MAX_LABELS = 12  # a column with more distinct texts holds stand-ins, which are new in each sample
LAGS = (1, 6)


def record_path(folder):
    """Beside the folder, whose files never change."""
    return folder.with_name(f"behaviour_{folder.name}.txt")


def observe(model, seed=0):
    """The facts that must hold exactly, and the figures that must stay close."""
    if isinstance(model, DSNClassifier):
        rare = model.predict_proba(prepare_stream(samples.log(), "load").features)[:, 1]
        return {"classes": model.classes_.tolist()}, {f"row {row}": rare[row] for row in range(0, len(rare), 25)}
    if hasattr(model.schema_, "foreign_keys"):  # the school of tests/related
        tables = model.sample(random_state=seed)
        rows = tables["tests"].merge(tables["enrolments"], "left").drop(columns=["pupil_id", "course_id"])
        return {"tables": list(tables)}, figures(rows)
    rows = model.sample(ROWS, random_state=seed)
    return facts(rows), figures(rows)


def facts(rows):
    # pandas changed its default dtype of text, and its default unit of time, in version 3.
    dtypes = [str(dtype).replace("str", "object").replace("[us", "[ns") for dtype in rows.dtypes]
    found = {"rows": len(rows), "columns": [f"{name}: {dtype}" for name, dtype in zip(rows, dtypes, strict=True)]}
    for clock in {"when", "second"} & set(rows):
        found["clock"] = {"start": str(rows[clock].iloc[0]), "step": str(rows[clock].diff().mode()[0])}
    return found


def figures(rows):
    found, numbers = {}, {}
    for name, column in rows.items():
        found[f"share of gaps in {name}"] = column.isna().mean()
        if column.dtype.kind == "M":
            numbers[name] = (column - pd.Timestamp("2020", tz="UTC")).dt.total_seconds()
        elif column.dtype.kind in "iuf":
            numbers[name] = column.astype(float)
        elif column.nunique() > MAX_LABELS:
            found[f"share of distinct {name}"] = column.nunique() / len(column)
        else:
            for label, count in column.value_counts().items():
                found[f"share of {name} = {label}"] = count / len(column)
    for name, column in numbers.items():
        found |= distribution(name, column.dropna().to_numpy())

    labels = [name for name in rows if name not in numbers and rows[name].nunique() <= MAX_LABELS]
    varying = pd.DataFrame(numbers)
    if labels:
        varying = varying.join(pd.get_dummies(rows[labels].astype(str).fillna("nan"), dtype=float))
    # A correlation with a rare label is mostly noise.
    varying = varying.loc[:, [name in numbers or 0.05 < varying[name].mean() < 0.95 for name in varying]]
    varying = varying.loc[:, varying.nunique() > 1]
    for first, second in combinations(varying, 2):
        if first in numbers:
            found[f"correlation of {first} and {second}"] = varying[first].corr(varying[second])
    if {"when", "second"} & set(rows):
        for name in varying:
            found |= {f"autocorrelation of {name} at {lag}": varying[name].autocorr(lag) for lag in LAGS}
    return found


def distribution(name, values):
    """The mean of each fifth of the values: like quantiles, but they do not jump where values are discrete."""
    if not len(values):
        return {}
    fifths = np.array_split(np.sort(values), 5)
    found = {f"fifth {number} of {name}": fifth.mean() for number, fifth in enumerate(fifths, 1)}
    return found | {f"deviation of {name}": values.std()}


def record(model):
    observed = [observe(model, seed) for seed in range(SEEDS)]
    by_seed = pd.DataFrame([figures for _, figures in observed]).dropna(axis=1)
    bounds = {}
    for name, values in by_seed.items():
        margin = DEVIATIONS * values.std() + FEW_ROWS * name.startswith("share")
        if margin < 1e-9:
            margin = ROUNDING * min(abs(values.mean()), 1)
        bounds[name] = [float(f"{bound:.10g}") for bound in (values.mean() - margin, values.mean() + margin)]
    return {"facts": observed[0][0], "bounds": bounds}


def write_record(folder):
    lines = [f'"{path.stem}": {json.dumps(record(sm.load(path)))}' for path in sorted(folder.glob("*.synth"))]
    record_path(folder).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_record(HERE / f"format_{sys.argv[1]}")
