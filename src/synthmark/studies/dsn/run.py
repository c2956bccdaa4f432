"""The DSN study: rare events in streams, against baselines and with each part of the method taken out."""

from collections.abc import Hashable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.evaluation.records import Result, digest, new_record, number
from synthmark.execution.tasks import Task
from synthmark.io.files import FilePath
from synthmark.nn.availability import require_torch
from synthmark.schema.layout import Names
from synthmark.streams import DSNClassifier, Stream
from synthmark.streams.dsn import PRESETS, SPARING
from synthmark.studies.common import extent, mean_and_deviation, results_of
from synthmark.studies.downloads import INSTALL_HINT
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
_FRIEDMAN_LEAST = 3  # SciPy's test needs three methods, and it means nothing on fewer blocks
_TIMED_STRIDES = (16, 4, 1)  # times are taken on every kth training row


class Protocol(NamedTuple):
    """The sizes of a run."""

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
    target: Hashable = None,
    rule: str | None = None,
    detrend: int | None = None,
    training_share: float | None = None,
    time: Hashable = None,
    entity: Names = None,
) -> Result:
    """Runs the DSN study.

    Parameters
    ----------
    data : path, optional
        A folder with the known streams, or a file. By default SYNTHMARK_DATA, or else a seeded simulation.
    full : bool
        Whether to follow the paper's protocol, which can take hours.
    seed : int
        The same seed gives the same scores.
    device : str
        Where the networks run: "auto", "cpu" or "cuda".
    protocol : Protocol, optional
        Sizes of your own, in place of QUICK or FULL.
    target, rule, detrend, training_share, time, entity : optional
        For a file of your own, as in `synthmark.streams.prepare_stream`.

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
    >>> reproduce().save("dsn-report")  # doctest: +SKIP
    """
    require_torch("the DSN study")
    protocol = protocol or (FULL if full else QUICK)
    given = {"target": target, "rule": rule, "detrend": detrend, "training_share": training_share}
    given |= {"time": time, "entity": entity}
    named, source = streams(data_path(data), **{name: value for name, value in given.items() if value is not None})
    for label, stream in named.items():
        if stream.test[1].nunique() < 2:
            raise ValueError(f"the later part of {label} needs both rare and normal steps, or nothing can be scored")

    options = {"device": device, **protocol.options}
    network = partial(detectors.dsn, **options)
    rivals = _rivals(options)
    variants = {name: partial(network, **changes) for name, changes in ABLATION.items()}
    variants["the paper's settings"] = partial(network, **PRESETS["paper"] | {"steps": protocol.paper_steps})
    sweep = {f"λ = {value:g}": partial(network, coefficient=value) for value in protocol.coefficients}
    tasks = {
        (label, name, s): Task(f"{label}: {name}", score_detector, (detector, stream, s))
        for label, stream in named.items()
        for name, detector in (rivals | variants | sweep).items()
        for s in range(seed, seed + protocol.seeds)
    }
    failures: list[str] = []
    found = results_of(tasks, failures)
    runs = pd.DataFrame(found.values(), pd.MultiIndex.from_tuples(found, names=["stream", "method", "seed"]))
    scores = {
        label: {
            name: {score: mean_and_deviation(rows[score].tolist()) for score in _SCORES}
            for name, rows in runs.loc[label].groupby("method", sort=False)
        }
        for label in named
    }
    defeats = _defeats(scores, list(rivals))
    first = next(iter(named))
    return Result(
        new_record(
            "dsn",
            data={"name": f"DSN study on {source}", "sha256": digest(*(stream.features for stream in named.values()))},
            seed=seed,
            headline=f"DSN has the highest PR-AUC on {len(named) - len(defeats)} of {len(named)} stream(s).",
            verdict=[
                *defeats,
                _friedman(runs, list(rivals)),
                _ablation(runs),
                "The paper's data, and its rivals other than BIRCH and an LSTM, are not available. Its image "
                "experiment is left out.",
                extent(protocol == FULL, f"{protocol.seeds} seed(s), and a shorter sweep"),
                *(
                    []
                    if "SMOTE and MLP" in rivals
                    else [f"SMOTE was left out, for lack of imbalanced-learn: {INSTALL_HINT}."]
                ),
                *failures,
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


def _rivals(options: dict[str, Any]) -> dict[str, Detector]:
    """`options` go to every network. An MLP is DSN's own network, without TAM and the separation loss."""
    mlp: dict[str, Any] = options | {"tam": None, "separation": 0}
    smote = {"SMOTE and MLP": partial(detectors.smote, **mlp)} if find_spec("imblearn") else {}
    return {
        "DSN": partial(detectors.dsn, **options),
        "MLP": partial(detectors.dsn, **mlp, balance=False),
        "oversampled MLP": partial(detectors.dsn, **mlp),
        **smote,
        "boosted trees": detectors.boosted_trees,
        "LSTM": partial(detectors.lstm, device=options["device"], steps=options.get("steps") or SPARING.steps),
        "BIRCH": detectors.birch,
        LAST_STEP: detectors.last_step,
    }


def _defeats(scores: dict[str, Any], rivals: list[str]) -> list[str]:
    """A line for each stream on which a rival has a higher PR-AUC."""
    lines = []
    for label, rows in scores.items():
        means = {name: rows[name]["pr_auc"][0] for name in rivals if name in rows}
        ours = means.get("DSN", 0.0)
        if ahead := [f"{name} ({mean:.3f})" for name, mean in means.items() if mean > ours]:
            lines.append(f"{label}: DSN ({ours:.3f}) loses to {', '.join(ahead)}.")
    return lines


def _friedman(runs: pd.DataFrame, rivals: list[str]) -> str:
    from scipy.stats import friedmanchisquare

    table = runs["pr_auc"].unstack("method").filter(rivals).dropna()
    by_stream = table.groupby("stream").mean()
    if len(by_stream) >= _FRIEDMAN_LEAST:
        blocks, kind = by_stream, "streams"
    else:
        blocks, kind = table, "runs, which share their data,"
    if min(blocks.shape) < _FRIEDMAN_LEAST:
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
    for stride in _TIMED_STRIDES:
        keep = ~stream.is_training | (np.arange(len(stream.labels)) % stride == 0)
        part = Stream(
            stream.features[keep], stream.labels[keep], stream.entities[keep], stream.is_training[keep], stream.interval
        )
        rows = int(part.is_training.sum())
        for name, detector in rivals.items():
            if name != LAST_STEP:
                tasks[name, rows] = Task(f"Timing {name}", score_detector, (detector, part, seed))
    points: dict[str, list[list[float]]] = {}
    for (name, rows), run in results_of(tasks, []).items():  # a thinned stream may lack rare rows, which costs a point
        points.setdefault(name, []).append([rows, run["seconds"]])
    return points
