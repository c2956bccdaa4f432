"""The DSN study: rare events in streams, against baselines and with each part of the method taken out."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.evaluation.records import Result, digest, new_record, number
from synthmark.execution.tasks import Task
from synthmark.io.files import FilePath
from synthmark.nn.availability import require_torch
from synthmark.streams import DSNClassifier, Stream
from synthmark.streams.dsn import PRESETS
from synthmark.studies.common import extent, results_of, spread_of
from synthmark.studies.dsn import trials as detectors
from synthmark.studies.dsn.data import streams
from synthmark.studies.dsn.published import PUBLISHED
from synthmark.studies.dsn.trials import Detector, score_detector
from synthmark.studies.sources import data_path

ABLATION: dict[str, dict[str, Any]] = {
    "without TAM": {"tam": None},
    "without VDM": {"vdm": False},
    "without either": {"tam": None, "vdm": False},
    "without the separation loss": {"separation": 0},
    "likeliest states": {"tam": "likeliest"},
}
LAST_STEP = "same as the last step"
_SCORES = ("pr_auc", "balanced_accuracy", "thinned_pr_auc", "seconds")


class Protocol(NamedTuple):
    seeds: int
    coefficients: tuple[float, ...]
    paper_steps: int
    options: dict[str, Any]  # for every network


QUICK = Protocol(seeds=1, coefficients=(1, 100), paper_steps=1000, options={})
FULL = Protocol(seeds=5, coefficients=(1, 3, 30, 100), paper_steps=PRESETS["paper"]["steps"], options={})


def reproduce(
    data: FilePath | None = None,
    *,
    full: bool = False,
    seed: int = 0,
    device: str = "auto",
    protocol: Protocol | None = None,
    **preparation: Any,
) -> Result:
    """Runs the study. For a file of your own, `preparation` holds the keywords of `prepare_stream`."""
    require_torch("the DSN study")
    (named, source), protocol = streams(data_path(data), **preparation), protocol or (FULL if full else QUICK)
    for label, stream in named.items():
        if stream.test[1].nunique() < 2:
            raise ValueError(f"the later part of {label} needs both rare and normal steps, or nothing can be scored")
    common, seeds = {"device": device, **protocol.options}, range(seed, seed + protocol.seeds)
    network, plain = partial(detectors.dsn, **common), dict[str, Any](tam=None, separation=0)
    rivals: dict[str, Detector] = {
        "DSN": network,
        "MLP": partial(network, **plain, balance=False),
        "oversampled MLP": partial(network, **plain),
        "SMOTE and MLP": partial(detectors.smote, **common, **plain),
        "boosted trees": detectors.boosted_trees,
        "LSTM": partial(detectors.lstm, device=device, steps=DSNClassifier(**common).steps),
        "BIRCH": detectors.birch,
        LAST_STEP: detectors.last_step,
    }
    variants = {name: partial(network, **options) for name, options in ABLATION.items()}
    variants["the paper's settings"] = partial(network, **PRESETS["paper"] | {"steps": protocol.paper_steps})
    sweep = {f"λ = {value:g}": partial(network, coefficient=value) for value in protocol.coefficients}
    everything, verdict = rivals | variants | sweep, list[str]()
    tasks = {
        (label, name, s): Task(f"{label}: {name}", score_detector, (detector, stream, s))
        for label, stream in named.items()
        for name, detector in everything.items()
        for s in seeds
    }
    found = results_of(tasks, verdict)
    runs = pd.DataFrame(found.values(), pd.MultiIndex.from_tuples(found, names=["stream", "method", "seed"]))
    scores = {
        label: {
            name: {score: spread_of(rows[score].tolist()) for score in _SCORES}
            for name, rows in runs.loc[label].groupby("method", sort=False)
        }
        for label in named
    }
    losses = _losses(scores, [name for name in rivals if name != "DSN"])
    first = next(iter(named))
    return Result(
        new_record(
            "dsn",
            data={"name": f"DSN study on {source}", "sha256": digest(*(stream.features for stream in named.values()))},
            seed=seed,
            headline=f"DSN has the highest PR-AUC on {len(named) - len(losses)} of {len(named)} stream(s).",
            verdict=[
                *losses,
                _friedman(runs, list(rivals)),
                _ablation(runs),
                "The paper's data, and its rivals other than BIRCH and an LSTM, are not available. Its image "
                "experiment is left out.",
                extent(protocol == FULL, f"{protocol.seeds} seed(s), and a shorter sweep"),
                *verdict,
            ],
            settings=protocol._asdict(),
            published=PUBLISHED,
            streams={label: {"rows": len(s.labels), "rare": number(s.test[1].mean())} for label, s in named.items()},
            rivals=list(rivals),
            variants=["DSN", *variants],
            sweep={"DSN": DSNClassifier().coefficient} | dict(zip(sweep, protocol.coefficients, strict=True)),
            scores=scores,
            losses={
                name: found[first, name, seed]["history"]
                for name in ("DSN", "without VDM", "without TAM")
                if (first, name, seed) in found
            },
            timing=_timing(max(named.values(), key=lambda s: len(s.labels)), rivals, seed),
        )
    )


def _losses(scores: dict[str, Any], rivals: list[str]) -> list[str]:
    lines = []
    for label, rows in scores.items():
        ours = rows["DSN"]["pr_auc"][0] if "DSN" in rows else 0.0
        if ahead := [
            f"{name} ({rows[name]['pr_auc'][0]:.3f})"
            for name in rivals
            if name in rows and rows[name]["pr_auc"][0] > ours
        ]:
            lines.append(f"{label}: DSN ({ours:.3f}) loses to {', '.join(ahead)}.")
    return lines


def _friedman(runs: pd.DataFrame, rivals: list[str]) -> str:
    from scipy.stats import friedmanchisquare

    table = runs["pr_auc"].unstack("method").filter(rivals).dropna()
    by_stream = table.groupby("stream").mean()
    blocks, kind = (by_stream, "streams") if len(by_stream) >= 3 else (table, "runs, which share their data,")
    if min(blocks.shape) < 3:
        return "The Friedman test needs three streams or seeds."
    ranks = blocks.rank(axis=1, ascending=False).mean().sort_values()
    return (
        f"Friedman test over {len(blocks)} {kind} by PR-AUC: p = {friedmanchisquare(*blocks.to_numpy().T).pvalue:.2g}. "
        f"Mean ranks: {', '.join(f'{name} {rank:.1f}' for name, rank in ranks.items())}. The paper ranks DSN at 1.06."
    )


def _ablation(runs: pd.DataFrame) -> str:
    means = runs["pr_auc"].groupby("method").mean()
    changes = ", ".join(f"{name} {means[name] - means.get('DSN', np.nan):+.3f}" for name in ABLATION if name in means)
    return f"Change in the mean PR-AUC: {changes}. The paper's accuracy falls by about 0.3 without TAM and VDM."


def _timing(stream: Stream, rivals: dict[str, Detector], seed: int) -> dict[str, list[list[float]]]:
    """Seconds to train and answer, with every kth of the training rows."""
    tasks = {}
    for every in (16, 4, 1):
        keep = ~stream.is_training | (np.arange(len(stream.labels)) % every == 0)
        part = replace(
            stream, **{name: getattr(stream, name)[keep] for name in ("features", "labels", "entities", "is_training")}
        )
        for name in (name for name in rivals if name != LAST_STEP):
            tasks[name, int(part.is_training.sum())] = Task(
                f"Timing {name}", score_detector, (rivals[name], part, seed)
            )
    found = results_of(tasks, [])  # a thinned stream may lack rare rows, which only costs that point
    return {name: [[rows, run["seconds"]] for (own, rows), run in found.items() if own == name] for name, _ in found}
