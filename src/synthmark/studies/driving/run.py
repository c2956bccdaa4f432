"""The driving study: TimeGAN and RTSGAN on driving events, by the paper's scores and by strict ones."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.evaluation.records import Result, digest, new_record, number
from synthmark.evaluation.trials import Trial
from synthmark.execution.tasks import Task
from synthmark.generators.registry import generator
from synthmark.io.files import FilePath
from synthmark.nn.availability import require_torch
from synthmark.schema import splits
from synthmark.studies.common import extent, results_of, spread_of
from synthmark.studies.driving.data import driving_events
from synthmark.studies.driving.published import PUBLISHED, PUBLISHED_SHARES
from synthmark.studies.driving.trials import paper_scores, strict_scores
from synthmark.studies.sources import data_path
from synthmark.studies.windows import draw_windows, real_windows, window_maps

GANS, CONTROLS = ("timegan", "rtsgan"), ("bootstrap", "shuffle", "independent")
TREES_ON_BLOCKS = "trees, on blocks"


class Protocol(NamedTuple):
    iterations: tuple[int, ...]  # the last is the one that is scored
    seeds: int
    predictor_steps: int
    map_points: int
    options: dict[str, Any]  # over the preset


QUICK = Protocol((30, 100, 400), seeds=2, predictor_steps=200, map_points=300, options={"hidden": 24, "layers": 2})
FULL = Protocol((500, 3000, 10_000), seeds=3, predictor_steps=8000, map_points=1000, options={})


def reproduce(
    data: FilePath | None = None,
    *,
    full: bool = False,
    seed: int = 0,
    device: str = "auto",
    protocol: Protocol | None = None,
) -> Result:
    """Runs the study on a folder or file of driving events, or else on a simulation."""
    require_torch("the driving study")
    (real, source), protocol = driving_events(data_path(data)), protocol or (FULL if full else QUICK)
    layout = {"kind": "series", "min_subjects": 1, "roles": dict.fromkeys(real.columns, "number")}
    windows, seeds, final = real_windows(real, layout), range(seed, seed + protocol.seeds), protocol.iterations[-1]
    blocks = real.assign(block=splits.piece_of_row(splits.cut_into_blocks(np.array([len(real)]), 2 * splits.WINDOW)))
    verdict: list[str] = []

    def maker(name: str, iterations: int = final) -> "partial[Any]":
        if name not in GANS:
            return partial(generator, name, span=splits.WINDOW) if name == "shuffle" else partial(generator, name)
        epochs = {"epochs": max(iterations // 5, 1)} if name == "rtsgan" else {}  # the paper's proportion
        return partial(generator, name, "driving", iterations=iterations, device=device, **epochs, **protocol.options)

    def fit(name: str, seed: int, iterations: int = final) -> Task:
        inputs = (
            (maker("trees"), blocks, layout | {"entity": "block"})
            if name == TREES_ON_BLOCKS
            else (maker(name, iterations), real, layout)
        )
        return Task(f"{name}, seed {seed}, {iterations}", draw_windows, (*inputs, seed, len(windows)))

    names = [*GANS, "trees", TREES_ON_BLOCKS, *CONTROLS]
    fits = {(name, s, final): fit(name, s) for name in names for s in seeds}
    fits |= {(name, seed, early): fit(name, seed, early) for name in GANS for early in protocol.iterations[:-1]}
    trials: dict[Any, Trial] = results_of(fits, verdict)
    drawn = {key: trial.samples[0][..., : real.shape[1]] for key, trial in trials.items()}
    scored = {(name, s): side for (name, s, steps), side in drawn.items() if steps == final} | {
        ("real", s): windows for s in seeds
    }
    scoring = {
        (name, s): Task(
            f"Scoring {name}, seed {s}", paper_scores, (real, windows, side, protocol.predictor_steps, s, device)
        )
        for (name, s), side in scored.items()
    }
    scores = results_of(scoring, verdict)
    splitting = {
        name: Task(f"{name}, on half the blocks", strict_scores, (maker(name), real, seed))
        for name in names
        if name != TREES_ON_BLOCKS
    }
    strict = results_of(splitting, verdict)
    mapping = {
        f"{name}, {steps:,} iterations" if name in GANS else name: Task(
            f"Mapping {name}", window_maps, (windows, side, protocol.map_points, [seed])
        )
        for (name, s, steps), side in sorted(drawn.items(), key=lambda item: (names.index(item[0][0]), item[0][2]))
        if s == seed and name not in CONTROLS
    }
    maps = {
        label: {kind: np.round(sides, 2).tolist() for kind, sides in found[0].items()}
        for label, found in results_of(mapping, verdict).items()
    }

    methods = {}
    for name in ["real", *names]:
        if runs := [scores[name, s] for s in seeds if (name, s) in scores]:
            seconds = [
                trial.fit_seconds for (method, _, steps), trial in trials.items() if (method, steps) == (name, final)
            ]
            methods[name] = runs[0] | {
                score: spread_of([run[score] for run in runs]) for score in ("discriminative", "predictive", "accuracy")
            }
            methods[name] |= {"fit_seconds": float(np.mean(seconds)) if seconds else None}
            methods[name] |= {score: number(value) for score, value in strict.get(name, {}).items()}
    return Result(
        new_record(
            "driving",
            data={"name": f"Driving study on {len(real):,} steps from {source}", "sha256": digest(real)},
            seed=seed,
            headline=" ".join(_against_the_paper(name, methods[name]) for name in GANS if name in methods),
            verdict=[
                *_what_the_scores_miss(methods),
                f"The predictive score is the error in the next step's {real.columns[-1]}, scaled to 0..1, from "
                "the other columns.",
                *_differences_from_the_paper(real, source),
                extent(
                    protocol == FULL,
                    f"{final:,} iterations of smaller networks, and a predictor of {protocol.predictor_steps:,} steps",
                ),
                *verdict,
            ],
            settings=protocol._asdict(),
            published=PUBLISHED,
            published_shares=PUBLISHED_SHARES,
            methods=methods,
            maps=maps,
            losses={name: trials[name, seed, final].history for name in GANS if (name, seed, final) in trials},
        )
    )


def _against_the_paper(name: str, row: dict[str, Any]) -> str:
    paper = PUBLISHED[name]
    return (
        f"{name} scores {row['discriminative'][0]:.3f} and {row['predictive'][0]:.3f} "
        f"(the paper: {paper['discriminative']:.3f} and {paper['predictive']:.3f})."
    )


def _what_the_scores_miss(methods: dict[str, Any]) -> list[str]:
    aucs = ", ".join(
        f"{name} {methods[name]['detector_auc']:.2f}"
        for name in (*GANS, "trees", "shuffle")
        if methods.get(name, {}).get("detector_auc")
    )
    lines = [
        "Those are the discriminative and predictive scores. A boosted-tree detector's AUC, where 0.5 is ideal: "
        f"{aucs}."
    ]
    if "shuffle" in methods:
        lines.append(
            f"Real steps, shuffled within each {splits.WINDOW}, have a discriminative score of "
            f"{methods['shuffle']['discriminative'][0]:.3f}."
        )
    return lines


def _differences_from_the_paper(real: pd.DataFrame, source: str) -> list[str]:
    if source != "driving_events.csv" or "rpm" not in real:
        return ["This is not the paper's data, so its numbers are only a guide."]
    return [f"The published file differs from the paper's Table 2: rpm reaches {real['rpm'].max():,.0f}, not 6,219."]
