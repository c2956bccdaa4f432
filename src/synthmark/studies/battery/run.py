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
from synthmark.studies.common import extent, mean_and_deviation, results_of
from synthmark.studies.sources import data_path
from synthmark.studies.windows import Maker, draw_windows, real_windows, window_maps

OTHERS = ("trees", "bootstrap", "shuffle", "independent")
_MEASURES = {"change": metrics.correlation_change, "dunn": metrics.map_dunn, "silhouette": metrics.map_silhouette}
_LAYOUT = {"kind": "series", "entity": "discharge", "min_subjects": 1}
_DRAWN_WINDOWS = 2000  # four times what the largest map takes
_LAST_LOSSES = 5  # a final loss is the mean of so many entries, since one alone is noisy


class Protocol(NamedTuple):
    """The sizes of a run."""

    iterations: tuple[int, ...]  # TimeGAN is fitted afresh for each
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
    """Runs the battery study.

    Parameters
    ----------
    data : path, optional
        A file or folder of discharges. By default SYNTHMARK_DATA, or else a seeded simulation.
    full : bool
        Whether to follow the paper's protocol, which can take hours.
    seed : int
        The same seed gives the same scores.
    device : str
        Where the networks run: "auto", "cpu" or "cuda".
    protocol : Protocol, optional
        Sizes of your own, in place of QUICK or FULL.

    Returns
    -------
    Result
        Our figures beside the paper's. Its `save` writes the report.

    Raises
    ------
    ValueError
        If the data lacks what the study needs.
    ImportError
        If PyTorch is not installed.

    Examples
    --------
    >>> reproduce().save("battery-report")  # doctest: +SKIP
    """
    require_torch("the battery study")
    protocol = protocol or (FULL if full else QUICK)
    cells, source = discharges(data_path(data))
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
    failures: list[str] = []
    found = results_of(tasks, failures)
    rows = {cell: {label: found[cell, label] for label in makers if (cell, label) in found} for cell in cells}
    silhouettes = pd.DataFrame(
        {cell: {label: scores["silhouette"][0] for label, scores in row.items()} for cell, row in rows.items()}
    )
    means = "; ".join(f"{label}: {value:.3f}" for label, value in silhouettes.mean(axis=1).items())
    return Result(
        new_record(
            "battery",
            data={"name": f"Battery study on {source}", "sha256": digest(*cells.values())},
            seed=seed,
            headline=_headline(silhouettes.reindex(list(stages))),
            verdict=[
                "In the paper it ends lower on all 4 cells, and falls steadily on 2.",
                f"Mean silhouettes: {means}.",
                "The paper's Dunn values are 0.25 to 0.68. Its own formula, which we use, gives about 0.001 for "
                "clouds that mingle.",
                "These are not the paper's cells, RW9 to RW12.",
                extent(protocol == FULL, f"{len(cells)} cell(s), and {protocol.iterations[-1]:,} iterations at most"),
                *failures,
            ],
            settings=protocol._asdict(),
            published=PUBLISHED,
            stages=list(stages),
            cells=rows,
        )
    )


def _headline(silhouettes: pd.DataFrame) -> str:
    """From a row for each length of training, and a column for each cell."""
    complete = silhouettes.dropna(axis=1)
    lower = (complete.iloc[-1] < complete.iloc[0]).sum()
    steadily = sum(complete[cell].is_monotonic_decreasing for cell in complete)
    return f"Training lowers the silhouette on {lower} of {complete.shape[1]} cells, steadily on {steadily}."


def _scores(make: Maker, frame: pd.DataFrame, protocol: Protocol, seed: int) -> dict[str, Any]:
    trial = draw_windows(make, frame, _LAYOUT, seed, _DRAWN_WINDOWS)
    seeds = range(seed, seed + protocol.map_seeds)
    both_kinds = window_maps(real_windows(frame, _LAYOUT), trial.samples[0], protocol.map_points, seeds)
    maps = [found["tsne"] for found in both_kinds]
    scores: dict[str, list[float]] = {name: [] for name in _MEASURES}
    for name, measure in _MEASURES.items():
        for sides in maps:
            with suppress(metrics.NotApplicable):
                scores[name].append(measure(*sides))
    losses = {
        name: float(np.mean(trial.history[name][-_LAST_LOSSES:])) if trial.history else None
        for name in ("reconstruction", "moments")
    }
    return {
        **{name: mean_and_deviation(values) for name, values in scores.items()},
        **losses,
        "fit_seconds": trial.fit_seconds,
        "map": [side.round(2).tolist() for side in maps[0]],
    }
