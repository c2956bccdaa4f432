"""The one rule that orders methods, and the verdict that follows from it."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from synthmark.evaluation.catalogue import CATALOGUE
from synthmark.evaluation.pages.tables import privacy_of
from synthmark.evaluation.scoring import Score

NEGLIGIBLE = 0.01

Row = dict[str, Any]


def rank_error(scores: dict[str, Score]) -> float:
    """The sum of the penalties of those ranked scores that apply."""
    errors = [
        entry.penalty(scores[name].value, scores[name].reference)
        for name, entry in CATALOGUE.items()
        if entry.penalty is not None and name in scores
    ]
    return np.nan if np.isnan(errors).all() else float(np.nansum(errors))


def least_difference(errors: list[list[float]]) -> float:
    """The smallest gap between two methods' mean errors that chance does not explain, at the 5% level.

    This is Fisher's least significant difference, from a table of methods by splits: what a split does to all
    methods alike is taken out, and the rest of the spread is pooled.
    """
    table = np.array(errors, float)
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    if freedom == 0:
        return np.inf
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    margin = stdtrit(freedom, 0.975) * np.sqrt(2 * np.sum(residuals**2) / freedom / table.shape[1])
    return float(np.fmax(margin, NEGLIGIBLE))


def ranked(rows: list[Row]) -> list[Row]:
    """Methods that may be best come first, then those that fail privacy, the controls, and those with no result."""
    order = ["ok", "copies", "control", "failed", "skipped"]
    return sorted(rows, key=lambda row: (order.index(row["status"]), row["scores"].get("rank_error") or 0))


def verdict(rows: list[Row]) -> tuple[str | None, str, list[str]]:
    """The best method, a headline and its supporting sentences, from ranked rows."""
    candidates = [row for row in rows if row["status"] == "ok"]
    lines = [f"{row['name']} fails privacy, so it cannot be best." for row in rows if row["status"] == "copies"]
    lines += [
        f"{row['name']} {'was skipped' if row['status'] == 'skipped' else 'failed'}: {row['reason']}"
        for row in rows
        if row["reason"]
    ]
    if not candidates:
        return (None, "No method can be recommended.", lines or ["Only controls were run, and they hold real data."])
    best, name = candidates[0], candidates[0]["name"]
    errors = best["repeats"]["rank_error"]
    margin = least_difference([row["repeats"]["rank_error"] for row in candidates])
    tied = [
        row["name"] for row in candidates[1:] if row["scores"]["rank_error"] - best["scores"]["rank_error"] <= margin
    ]
    ahead = [
        row["name"]
        for row in rows
        if row["status"] == "control"
        and not row["copies"]
        and row["scores"]["rank_error"] < best["scores"]["rank_error"] - NEGLIGIBLE
    ]
    faults = [text for _, text in best["findings"]]
    if faults:
        headline = f"{name} is the best method here, but it has faults."
    elif best.get("doubt"):
        headline = f"{name} is the best method here, but its quality was not assessed."
        faults.append(best["doubt"])
    else:
        headline = f"{name} is the best method here, and no fault was found in it."
    if tied:
        faults.insert(0, f"It cannot be told apart from {', '.join(tied)} on {len(errors)} split(s).")
    privacy = privacy_of(best)
    if privacy["status"] == "passed":
        faults.append("It passed the checks of privacy.")
    faults += dict.fromkeys(check["text"] for check in privacy["checks"] if check["status"] == "not assessed")
    if ahead:
        faults.append(f"It scores worse than the control {' and the control '.join(ahead)}.")
    return name, headline, faults + lines
