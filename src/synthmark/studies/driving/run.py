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
from synthmark.kernels.checks import Floats
from synthmark.nn.availability import require_torch
from synthmark.schema import splits
from synthmark.studies.common import extent, mean_and_deviation, results_of
from synthmark.studies.driving.data import PAPERS_FILES, driving_events
from synthmark.studies.driving.published import PUBLISHED, PUBLISHED_SHARES
from synthmark.studies.driving.trials import paper_scores, strict_scores
from synthmark.studies.sources import data_path
from synthmark.studies.windows import Maker, draw_windows, real_windows, window_maps

GANS = ("timegan", "rtsgan")
CONTROLS = ("bootstrap", "shuffle", "independent")
TREES_ON_BLOCKS = "trees, on blocks"
_ITERATIONS_PER_EPOCH = 5  # of RTSGAN's GAN and its autoencoder: the paper's proportion


class Protocol(NamedTuple):
    """The sizes of a run."""

    iterations: tuple[int, ...]  # the last is the one that is scored
    seeds: int
    predictor_steps: int
    map_points: int
    options: dict[str, Any]  # over the preset


class _Fit(NamedTuple):
    method: str
    seed: int
    iterations: int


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
    """Runs the driving study.

    Parameters
    ----------
    data : path, optional
        A file or folder of driving events. By default SYNTHMARK_DATA, or else a seeded simulation.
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
    >>> reproduce().save("driving-report")  # doctest: +SKIP
    """
    require_torch("the driving study")
    protocol = protocol or (FULL if full else QUICK)
    real, source = driving_events(data_path(data))
    study = _Study(real, protocol, seed, device)
    trials = study.fit()
    methods = study.score(trials)
    maps = study.map(trials)
    final = protocol.iterations[-1]
    reduction = f"{final:,} iterations of smaller networks, and a predictor of {protocol.predictor_steps:,} steps"
    first_fits = [_Fit(name, seed, final) for name in GANS]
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
                extent(protocol == FULL, reduction),
                *study.failures,
            ],
            settings=protocol._asdict(),
            published=PUBLISHED,
            published_shares=PUBLISHED_SHARES,
            methods=methods,
            maps=maps,
            losses={fit.method: trials[fit].history for fit in first_fits if fit in trials},
        )
    )


class _Study:
    """The three rounds of tasks: fitting, scoring and mapping."""

    def __init__(self, real: pd.DataFrame, protocol: Protocol, seed: int, device: str) -> None:
        self._real, self._protocol, self._device = real, protocol, device
        self._seeds = range(seed, seed + protocol.seeds)
        self._final = protocol.iterations[-1]
        self._names = [*GANS, "trees", TREES_ON_BLOCKS, *CONTROLS]
        self._layout = {"kind": "series", "min_subjects": 1, "roles": dict.fromkeys(real.columns, "number")}
        self._windows = real_windows(real, self._layout)
        self.failures: list[str] = []

    def fit(self) -> dict[_Fit, Trial]:
        """Every method with every seed, and the GANs' earlier stages with the first."""
        fits = [_Fit(name, seed, self._final) for name in self._names for seed in self._seeds]
        fits += [_Fit(name, self._seeds[0], early) for name in GANS for early in self._protocol.iterations[:-1]]
        return results_of({fit: self._fitting(fit) for fit in fits}, self.failures)

    def score(self, trials: dict[_Fit, Trial]) -> dict[str, Any]:
        """By method, and for the real data: a row of the page's table."""
        final = {fit: trial for fit, trial in trials.items() if fit.iterations == self._final}
        sides = {(fit.method, fit.seed): self._drawn(trial) for fit, trial in final.items()}
        sides |= {("real", seed): self._windows for seed in self._seeds}
        tasks = {}
        for (name, seed), side in sides.items():
            arguments = (self._real, self._windows, side, self._protocol.predictor_steps, seed, self._device)
            tasks[name, seed] = Task(f"Scoring {name}, seed {seed}", paper_scores, arguments)
        scores = results_of(tasks, self.failures)
        strict = self._strict_scores()

        methods = {}
        for name in ["real", *self._names]:
            runs = [run for (method, _), run in scores.items() if method == name]
            if not runs:
                continue
            row = dict(runs[0])
            for score in ("discriminative", "predictive", "accuracy"):
                row[score] = mean_and_deviation([run[score] for run in runs])
            seconds = [trial.fit_seconds for fit, trial in final.items() if fit.method == name]
            row["fit_seconds"] = float(np.mean(seconds)) if seconds else None
            methods[name] = row | {score: number(value) for score, value in strict.get(name, {}).items()}
        return methods

    def map(self, trials: dict[_Fit, Trial]) -> dict[str, Any]:
        """By title, the PCA and t-SNE maps of the first seed's fits."""
        tasks = {}
        for fit in sorted(trials, key=lambda fit: (self._names.index(fit.method), fit.iterations)):
            if fit.seed == self._seeds[0] and fit.method not in CONTROLS:
                title = f"{fit.method}, {fit.iterations:,} iterations" if fit.method in GANS else fit.method
                arguments = (self._windows, self._drawn(trials[fit]), self._protocol.map_points, [fit.seed])
                tasks[title] = Task(f"Mapping {fit.method}", window_maps, arguments)
        return {
            title: {kind: np.round(sides, 2).tolist() for kind, sides in maps.items()}
            for title, (maps,) in results_of(tasks, self.failures).items()
        }

    def _strict_scores(self) -> dict[str, Any]:
        tasks = {}
        for name in self._names:
            if name != TREES_ON_BLOCKS:
                arguments = (self._maker(name, self._final), self._real, self._seeds[0])
                tasks[name] = Task(f"{name}, on half the blocks", strict_scores, arguments)
        return results_of(tasks, self.failures)

    def _fitting(self, fit: _Fit) -> Task:
        name, frame, layout = fit.method, self._real, self._layout
        if name == TREES_ON_BLOCKS:
            lengths = splits.cut_into_blocks(np.array([len(frame)]), 2 * splits.WINDOW)
            name, frame = "trees", frame.assign(block=splits.piece_of_row(lengths))
            layout = layout | {"entity": "block"}
        arguments = (self._maker(name, fit.iterations), frame, layout, fit.seed, len(self._windows))
        return Task(f"{fit.method}, seed {fit.seed}, {fit.iterations}", draw_windows, arguments)

    def _maker(self, name: str, iterations: int) -> Maker:
        if name == "shuffle":
            return partial(generator, name, span=splits.WINDOW)
        if name not in GANS:
            return partial(generator, name)
        options = {"iterations": iterations, "device": self._device, **self._protocol.options}
        if name == "rtsgan":
            options["epochs"] = max(iterations // _ITERATIONS_PER_EPOCH, 1)
        return partial(generator, name, "driving", **options)

    def _drawn(self, trial: Trial) -> Floats:
        """Its windows, without the column that numbers blocks."""
        return trial.samples[0][..., : self._real.shape[1]]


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
    if source not in PAPERS_FILES or "rpm" not in real:
        return ["This is not the paper's data, so its numbers are only a guide."]
    return [f"The published file differs from the paper's Table 2: rpm reaches {real['rpm'].max():,.0f}, not 6,219."]
