"""The clock, and `trees` for series, of format 1."""

from typing import Any

import numpy as np


def migrate(state: dict[str, Any]) -> None:
    """A clock gains its spacing, and every series model becomes a panel, which keeps its guides if it had any."""
    if clock := state["schema"]["clock"]:
        clock["spacing"] = None
        if clock["calendar"] == "weekday":
            clock["calendar"], clock["spacing"] = None, _every_weekday()
    if state["method"] == "trees" and state["model"] and state["schema"]["layout"]["kind"] == "series":
        state["model"] = _series(state["model"])
    elif state["method"] in ("pvsgen", "arima", "ses", "svr", "lstm") and state["model"]:
        state["model"]["seasons"] = []


def _every_weekday() -> dict[str, Any]:
    knots = {"sizes": np.array([2])}
    return {
        "shares": knots | {"values": np.array([0.0, 1.0])},
        "gaps": knots | {"values": np.ones(2)},
        "is_relative": False,
        "unit": 1.0,
        "persistence": 0.0,
        "hours": {"rates": np.r_[np.ones(5), 0, 0], "closed_share": 0.0},
    }


def _series(old: dict[str, Any]) -> dict[str, Any]:
    cycles, has_positions = old["context"]
    panel = {key: old[key] for key in ("constant", "traits", "constants", "first_row", "steps")}
    panel |= {"cycles": cycles, "has_positions": has_positions, "has_times": False, "envelope": old["corridor"]}
    levels = [step.pop("levels") for step in old["steps"]]
    regimes = [step.pop("is_regime") for step in old["steps"]]
    for step, own in zip(old["steps"], levels, strict=True):
        step["point_masses"] = own["lows"][own["lows"] == own["highs"]]
        step |= {"scale": 0, "adds_line": False}
    if old["guides"]:
        panel["guided"] = {"guides": old["guides"], "levels": levels, "regimes": regimes}
    kept = {key: old[key] for key in ("constant", "patterns", "spells")}
    return kept | {"levels": [], "panel": panel, "groups": [], "long_models": [], "run_constants": np.zeros((0, 0))}
