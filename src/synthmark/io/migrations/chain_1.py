"""The chains and conditional models of `trees` in format 1."""

from typing import Any

import numpy as np

_LINEAR = 1  # the shape of a spline's factor


def migrate(state: dict[str, Any]) -> None:
    """Renames the key of the nested dichotomies, and turns each link's two lines into a regression."""
    model = state["model"] or {}
    chains = [model[key] for key in ("chain", "constants", "first_row") if key in model]
    if not chains:  # another method
        return
    links = [link for chain in chains for link in chain["links"]]
    for owner in links + model.get("steps", []):
        if owner["model"] is not None:
            owner["model"]["dichotomies"] = owner["model"].pop("questions")
    for chain in chains:
        for link in chain["links"]:
            _add_regression(link, chain["links"])


def _add_regression(link: dict[str, Any], links: list[dict[str, Any]]) -> None:
    """It predicts just what the lines did. Each held a weight per numeric parent, one more, and an intercept."""
    lines, edges = link.pop("lines"), link.pop("line_edges")
    link |= {"regression": None, "prediction_edges": []}
    if not lines.size:
        return
    numeric = [i for i, position in enumerate(link["parents"]) if not links[position]["unordered"]]
    zero = _line([], np.zeros(0), 0.0)
    link["regression"] = {
        "sums": _line(numeric, lines[0, :-2], lines[0, -1]),
        "products": zero,
        "mean": _line([*numeric, len(link["parents"])], lines[1, :-1], lines[1, -1]),
        "log_scale": zero,
    }
    link["prediction_edges"] = [*edges, np.zeros(0)]


def _line(inputs: list[int], weights: np.ndarray, intercept: float) -> dict[str, Any]:
    terms = np.zeros((len(inputs), 2, 3))
    terms[:, 0, 0], terms[:, 0, 1] = _LINEAR, inputs
    return {"terms": terms, "weights": weights, "intercept": float(intercept), "bounds": np.array([-np.inf, np.inf])}
