"""Methods over many data sets, as in Demšar (2006): mean ranks, Friedman's test and Nemenyi's critical difference."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from synthmark.evaluation.records import number
from synthmark.kernels.checks import Floats

LEVEL = 0.05
AVERAGED = ("rank_error", "detector_auc")  # the scores whose means stand beside the ranks
_STATUS_ORDER = ("ok", "copies", "failed")

Record = dict[str, Any]


def ranks_on(results: list[Record]) -> Floats:
    """From 1, by status and then by rank error. Methods that tie, as those with no result do, share their ranks."""
    errors = [result["scores"].get("rank_error") for result in results]
    keys = [
        (_STATUS_ORDER.index(result["status"]), np.inf if error is None else error)
        for result, error in zip(results, errors, strict=True)
    ]
    return stats.rankdata([sorted(keys).index(key) for key in keys])


def critical_difference(methods: int, data_sets: int) -> float:
    """The least gap between two mean ranks that chance does not explain, allowing for all the pairs."""
    quantile = stats.studentized_range.ppf(1 - LEVEL, methods, np.inf) / np.sqrt(2)
    return float(quantile * np.sqrt(methods * (methods + 1) / (6 * data_sets)))


def friedman_p(ranks: Floats) -> float:
    """Of ranks by data set and method, corrected for ties. SciPy's own test refuses two methods."""
    methods = ranks.shape[1]
    deviations = ranks - (methods + 1) / 2
    if not deviations.any():
        return 1.0
    statistic = (methods - 1) * np.sum(deviations.sum(axis=0) ** 2) / np.sum(deviations**2)
    return float(stats.chi2.sf(statistic, methods - 1))


def standing(entries: list[Record]) -> Record:
    """The methods on data sets of one kind, best first. Each entry has a result for each of the same methods."""
    names = sorted(entries[0]["methods"])
    ranks = np.array([ranks_on([entry["methods"][name] for name in names]) for entry in entries])
    rows = [_row(name, float(own.mean()), entries) for name, own in zip(names, ranks.T, strict=True)]
    rows.sort(key=lambda row: (row["mean_rank"], row["scores"]["rank_error"] or 0))
    is_testable = len(names) > 1 and len(entries) > 1
    # As on one data set, a method cannot be best if it mostly fails privacy, or mostly gives no result.
    sound = [row["name"] for row in rows if 2 * (row["copies"] + row["failed"]) < len(entries)]
    return {
        "data_sets": len(entries),
        "methods": rows,
        "best": sound[0] if sound else None,
        "critical_difference": critical_difference(len(names), len(entries)) if is_testable else None,
        "friedman_p": friedman_p(ranks) if is_testable else None,
    }


def _row(name: str, mean_rank: float, entries: list[Record]) -> Record:
    results = [entry["methods"][name] for entry in entries]
    scores = pd.DataFrame([result["scores"] for result in results], dtype=float)
    scores = scores.reindex(columns=[*AVERAGED, "fit_seconds", "sample_seconds"])
    return {
        "name": name,
        "mean_rank": mean_rank,
        "best": sum(entry["best"] == name for entry in entries),
        "copies": sum(result["status"] == "copies" for result in results),
        "failed": sum(result["status"] == "failed" for result in results),
        "scores": {score: number(scores[score].mean()) for score in AVERAGED},
        "seconds": number((scores["fit_seconds"] + scores["sample_seconds"]).dropna().median()),
    }


def tied_with_best(standing: Record) -> list[str]:
    """The other methods that the data sets cannot tell from the best."""
    ranks = {row["name"]: row["mean_rank"] for row in standing["methods"]}
    best = ranks.pop(standing["best"])
    if standing["friedman_p"] is None or standing["friedman_p"] > LEVEL:
        return list(ranks)
    return [name for name, rank in ranks.items() if abs(rank - best) <= standing["critical_difference"]]
