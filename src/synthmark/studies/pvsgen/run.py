"""The PVS-GEN study: five methods on random slices of six kinds of sensor data (the paper's Figures 6 to 10)."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.evaluation.records import Result, digest, new_record, number
from synthmark.execution.tasks import Task, run
from synthmark.generators.registry import generator
from synthmark.io.files import FilePath
from synthmark.kernels import por
from synthmark.nn.availability import INSTALL_HINT, has_torch
from synthmark.runtime.deadline import Deadline
from synthmark.studies.pvsgen.data import Sensor, sensors
from synthmark.studies.pvsgen.published import PUBLISHED_POR
from synthmark.studies.pvsgen.trials import SHORTEST, SLICE_LENGTHS, Slice, draw_slice, draw_slices, score_slice
from synthmark.studies.sources import data_path

CONTROLS = ["bootstrap", "shuffle", "phase"]
SCORES = ["por", "por_centred", "variety", "roughness", "band_error", "stored"]
_OUR_STACK, _PAPERS_STACK = "synthmark's kernels", "statsforecast and ruptures"
_TREND_PARTS = 6  # Figure 10's line is a moving average over a sixth of the lengths
# Figure 7 picks the draws nearest to these scores, from so many fits at each of these thresholds.
_SHOWN_PORS = (0.97, 0.9, 0.8, 0.7, 0.5, 0.3)
_THRESHOLDS, _FITS_PER_THRESHOLD = (0, 1, 2, 4, 8, 100), 8


class Protocol(NamedTuple):
    """The sizes of a run."""

    slices: int
    slow_slices: int  # for the LSTM and the paper's stack
    slow_seconds: float | None  # for each of those two
    length_step: int
    slices_per_length: int  # of each kind


QUICK = Protocol(slices=180, slow_slices=6, slow_seconds=None, length_step=25, slices_per_length=3)
FULL = Protocol(slices=5000, slow_slices=5000, slow_seconds=1800, length_step=2, slices_per_length=3)


def reproduce(
    data: FilePath | None = None,
    *,
    full: bool = False,
    seed: int = 0,
    device: str = "auto",
    protocol: Protocol | None = None,
    lstm: dict[str, Any] | None = None,
) -> Result:
    """Runs the PVS-GEN study.

    Parameters
    ----------
    data : path, optional
        A file or folder of sensor data. By default SYNTHMARK_DATA, or else a seeded simulation.
    full : bool
        Whether to follow the paper's protocol, which can take hours.
    seed : int
        The same seed gives the same scores.
    device : str
        Where the networks run: "auto", "cpu" or "cuda".
    protocol : Protocol, optional
        Sizes of your own, in place of QUICK or FULL.
    lstm : dict, optional
        Options for that method.

    Returns
    -------
    Result
        Our figures beside the paper's. Its `save` writes the report.

    Raises
    ------
    ValueError
        If the data lacks what the study needs.

    Examples
    --------
    >>> reproduce().save("pvsgen-report")  # doctest: +SKIP
    """
    protocol = protocol or (FULL if full else QUICK)
    rng = np.random.default_rng(seed)
    kinds = sensors(data_path(data))
    slices = draw_slices(kinds, protocol.slices, rng)
    slow = slices[: protocol.slow_slices]
    results, omissions = {}, []
    for name in [*PUBLISHED_POR, *CONTROLS]:
        if name != "lstm":
            results[name] = _try(name, _raw(name), slices, seed)
        elif has_torch():
            options = {"windows_per_epoch": None, "device": device} | (lstm or {})
            results[name] = _try(name, _raw(name, **options), slow, seed, protocol.slow_seconds)
        else:
            omissions.append(f"The LSTM was left out: it {INSTALL_HINT}.")

    stacks = {_OUR_STACK: results}
    if find_spec("statsforecast") and find_spec("ruptures"):
        stacks[_PAPERS_STACK] = results | _on_the_papers_stack(slow, seed, protocol.slow_seconds)
    else:
        omissions.append("Install statsforecast and ruptures to time the paper's own stack too.")
    times = {stack: _relative_times(by_method) for stack, by_method in stacks.items()}
    ordering = " ".join(_ordering(stack, entry["ratios"]) for stack, entry in times.items())
    lengths = _by_length(kinds, protocol, seed, rng)
    curve = lengths["one segment"]
    peak = f"Here its centred PoR is highest at {curve['length'][int(np.argmax(curve['por_centred_trend']))]} points."

    by_kind = {name: rows.groupby("kind", sort=False)[SCORES].mean() for name, rows in results.items()}
    means: dict[str, Any] = {
        name: {"slices": len(results[name]), **{s: number(v) for s, v in table.mean().items()}}
        for name, table in by_kind.items()
    }
    ours = means["pvsgen"]
    order = sorted((name for name in PUBLISHED_POR if name in means), key=lambda name: -means[name]["por_centred"])
    sources = ", ".join(dict.fromkeys(sensor.source for sensor in kinds))
    every_slice = pd.concat(results, names=["method"]).reset_index(level="method")
    findings = [
        f"By centred PoR the order is {', '.join(order)}; the paper's is {', '.join(reversed(PUBLISHED_POR))}.",
        f"Its draws have a variety of {ours['variety']:.2f} and a roughness of {ours['roughness']:.2f}, from "
        f"{ours['stored']:.2f} stored numbers per point.",
        ordering,
        f"This {'follows' if protocol == FULL else 'is a reduced run of'} the paper's protocol: {len(slices):,} "
        "of its 5,000 slices.",
    ]
    return Result(
        new_record(
            "pvsgen",
            data={
                "name": f"PVS-GEN study on {sources}",
                "sha256": digest(pd.DataFrame(np.concatenate([piece.x for piece in slices]))),
            },
            seed=seed,
            headline=f"PVS-GEN scores a PoR of {ours['por']:.2f} (the paper: {PUBLISHED_POR['pvsgen']}), "
            f"and {ours['por_centred']:.2f} without the mean.",
            verdict=findings + omissions,
            published_por=PUBLISHED_POR,
            methods=means,
            pvsgen_by_kind={
                s.kind: {"source": s.source, **by_kind["pvsgen"].loc[s.kind].to_dict()}
                for s in kinds
                if s.kind in by_kind["pvsgen"].index
            },
            slices=every_slice[["method", "kind", "por", "por_centred", "seconds"]].to_dict("list"),
            example=_example(slices, results, seed),
            times=times,
            ordering=ordering,
            lengths=lengths,
            peak=peak,
        )
    )


def _raw(name: str, **options: Any) -> Callable[..., Any]:
    """Without repair, since the paper counts values out of range against a method."""
    preset = "paper" if "paper" in generator(name).presets else None
    return partial(generator, name, preset, repair=False, **options)


def _try(
    label: str, make: Callable[..., Any], slices: Sequence[Slice], seed: int, seconds: float | None = None
) -> pd.DataFrame:
    """A row of scores for each slice that there is time for, and that the method does not fail on."""
    tasks = [Task(label, score_slice, (make, piece.x, seed + i)) for i, piece in enumerate(slices)]
    outcomes = run(tasks, deadline=Deadline(seconds))
    rows = {i: {"kind": slices[i].kind, **outcome.value} for i, outcome in enumerate(outcomes) if outcome.error is None}
    if not rows:
        raise RuntimeError(f"{label} failed on every slice: {outcomes[0].error}")
    return pd.DataFrame.from_dict(rows, orient="index").astype({"stored": float})


def _on_the_papers_stack(slices: Sequence[Slice], seed: int, seconds: float | None) -> dict[str, pd.DataFrame]:
    """PVS-GEN on the slices that there is time for, and then the quicker methods on the same ones."""
    from synthmark.studies.pvsgen.paper_stack import GENERATORS

    results = {}
    for name, limit in (("pvsgen", seconds), ("ses", None), ("arima", None)):
        results[name] = _try(
            f"{name} on statsforecast", partial(GENERATORS[name], repair=False, seasonal=False), slices, seed, limit
        )
        slices = slices[: results["pvsgen"].index.max() + 1]
    return results


def _relative_times(results: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """Each method's time over PVS-GEN's, on the slices that both ran on."""
    base, ratios = results["pvsgen"]["seconds"], {}
    for name in PUBLISHED_POR:
        if name in results:
            theirs, ours = results[name]["seconds"].align(base, join="inner")
            ratios[name] = float(theirs.sum() / ours.sum())
    return {"seconds": float(base.mean()), "ratios": ratios}


def _ordering(stack: str, ratios: dict[str, float]) -> str:
    """The paper has SES and ARIMA quicker than PVS-GEN, and SVR and the LSTM slower."""
    odd = []
    for name, ratio in ratios.items():
        is_slower = ratio > 1
        if name != "pvsgen" and is_slower != (name in ("svr", "lstm")):
            odd.append(f"{name} is {'slower' if is_slower else 'quicker'}")
    finding = f"does not hold: {' and '.join(odd)} than PVS-GEN" if odd else "holds"
    return f"On {stack}, the paper's ordering of times {finding}."


def _by_length(kinds: Sequence[Sensor], protocol: Protocol, seed: int, rng: np.random.Generator) -> dict[str, Any]:
    # Only kinds that reach the greatest length, so that the curve compares like with like.
    longest = min(max(len(run) for sensor in kinds for run in sensor.runs), max(SLICE_LENGTHS))
    usable = [sensor for sensor in kinds if max(map(len, sensor.runs)) >= longest] * protocol.slices_per_length
    slices = [
        draw_slice(sensor, n, rng) for n in range(SHORTEST, longest + 1, protocol.length_step) for sensor in usable
    ]
    curves = {}
    for label, options in (("one segment", {"threshold": 0}), ("segmented", {})):
        rows = _try(f"pvsgen by length, {label}", _raw("pvsgen", **options), slices, seed)
        means = rows.groupby(rows["draw"].map(len).rename("length"))[["por", "por_centred"]].mean()
        trend = means.rolling(max(len(means) // _TREND_PARTS, 1), center=True, min_periods=1).mean()
        curves[label] = means.join(trend.add_suffix("_trend")).reset_index().to_dict("list")
    return curves


def _example(slices: Sequence[Slice], results: dict[str, pd.DataFrame], seed: int) -> dict[str, Any]:
    """Of the slices that every method ran on, the one with PVS-GEN's median score."""
    shared = pd.concat([rows["por_centred"] for rows in results.values()], axis=1, keys=list(results)).dropna()
    index = shared["pvsgen"].sort_values().index[len(shared) // 2]
    kind, x = slices[index]
    draws = {name: rows["draw"][index] for name, rows in results.items() if name in PUBLISHED_POR}
    pool = list(draws.values())
    for threshold in _THRESHOLDS:
        make = _raw("pvsgen", threshold=threshold, series_por=None, numbers_per_point=None)
        pool += _try("pvsgen by size", make, [slices[index]] * _FITS_PER_THRESHOLD, seed)["draw"].tolist()
    scores = np.asarray(por(x, np.array(pool), center=True))
    picked = dict.fromkeys(int(np.abs(scores - level).argmin()) for level in _SHOWN_PORS)
    levels = {f"centred PoR {scores[i]:.2f}": pool[i].tolist() for i in picked}
    return {
        "kind": kind,
        "draws": {"real": x.tolist(), **{name: draw.tolist() for name, draw in draws.items()}},
        "levels": levels,
    }
