"""The battery study: TimeGAN after more and more training, by the paper's three scores on a t-SNE map."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark import metrics
from synthmark.evaluation.records import Result, digest, new_record
from synthmark.execution.tasks import Task
from synthmark.generators.registry import generator
from synthmark.io.files import FilePath
from synthmark.nn.availability import require_torch
from synthmark.studies.battery.data import discharges
from synthmark.studies.battery.published import PUBLISHED
from synthmark.studies.common import extent, results_of, spread_of
from synthmark.studies.sources import data_path
from synthmark.studies.windows import Maker, draw_windows, real_windows, window_maps

OTHERS = ("trees", "bootstrap", "shuffle", "independent")
_MEASURES = {"change": metrics.correlation_change, "dunn": metrics.map_dunn, "silhouette": metrics.map_silhouette}
_LAYOUT = {"kind": "series", "entity": "discharge", "min_subjects": 1}
_DRAWN = 2000


class Protocol(NamedTuple):
    iterations: tuple[int, ...]
    cells: int | None
    map_seeds: int
    map_points: int


QUICK = Protocol((10, 100, 1000), cells=2, map_seeds=2, map_points=250)
FULL = Protocol((100, 1000, 10_000), cells=None, map_seeds=5, map_points=500)


def reproduce(
    data: FilePath | None = None,
    *,
    full: bool = False,
    seed: int = 0,
    device: str = "auto",
    protocol: Protocol | None = None,
) -> Result:
    """Runs the study on a folder or file of discharges, or else on a simulation."""
    require_torch("the battery study")
    (cells, source), protocol = discharges(data_path(data)), protocol or (FULL if full else QUICK)
    cells = dict(list(cells.items())[: protocol.cells])
    stages = {
        f"timegan, {n:,}": partial(generator, "timegan", window=24, iterations=n, device=device)
        for n in protocol.iterations
    }
    makers = stages | {name: partial(generator, name) for name in OTHERS}
    tasks = {
        (cell, label): Task(f"{cell}, {label}", _scores, (make, frame, protocol, seed))
        for cell, frame in cells.items()
        for label, make in makers.items()
    }
    verdict: list[str] = []
    found = results_of(tasks, verdict)
    rows = {cell: {label: found[cell, label] for label in makers if (cell, label) in found} for cell in cells}
    courses = [[row[label]["silhouette"][0] for label in stages] for row in rows.values() if set(stages) <= set(row)]
    falls, steadily = (
        sum(test(course) for course in courses) for test in (lambda c: c[-1] < c[0], lambda c: c == sorted(c)[::-1])
    )
    means = pd.DataFrame(
        {cell: {label: s["silhouette"][0] for label, s in row.items()} for cell, row in rows.items()}
    ).mean(axis=1)
    return Result(
        new_record(
            "battery",
            data={"name": f"Battery study on {source}", "sha256": digest(*cells.values())},
            seed=seed,
            headline=f"Training lowers the silhouette on {falls} of {len(courses)} cells, steadily on {steadily}.",
            verdict=[
                "In the paper it ends lower on all 4 cells, and falls steadily on 2.",
                "Mean silhouettes: " + "; ".join(f"{label}: {value:.3f}" for label, value in means.items()) + ".",
                "The paper's Dunn values are 0.25 to 0.68. Its own formula, which we use, gives about 0.001 for "
                "clouds that mingle.",
                "These are not the paper's cells, RW9 to RW12.",
                extent(protocol == FULL, f"{len(cells)} cell(s), and {protocol.iterations[-1]:,} iterations at most"),
                *verdict,
            ],
            settings=protocol._asdict(),
            published=PUBLISHED,
            stages=list(stages),
            cells=rows,
        )
    )


def _scores(make: Maker, frame: pd.DataFrame, protocol: Protocol, seed: int) -> dict[str, Any]:
    trial, windows = draw_windows(make, frame, _LAYOUT, seed, _DRAWN), real_windows(frame, _LAYOUT)
    maps = [
        found["tsne"]
        for found in window_maps(windows, trial.samples[0], protocol.map_points, range(seed, seed + protocol.map_seeds))
    ]
    scores: dict[str, list[float]] = {name: [] for name in _MEASURES}
    for name, measure in _MEASURES.items():
        for sides in maps:
            with suppress(metrics.NotApplicable):
                scores[name].append(measure(*sides))
    losses = {
        name: float(np.mean(trial.history[name][-5:])) if trial.history else None
        for name in ("reconstruction", "moments")
    }
    return {
        **{name: spread_of(values) for name, values in scores.items()},
        **losses,
        "fit_seconds": trial.fit_seconds,
        "map": [side.round(2).tolist() for side in maps[0]],
    }
