"""The chains and conditional models of `trees` in format 1."""

from typing import Any


def migrate(state: dict[str, Any]) -> None:
    """Renames the key of the nested dichotomies."""
    model = state["model"] or {}
    chains = [model[key] for key in ("chain", "constants", "first_row") if key in model]
    if not chains:  # another method
        return
    links = [link for chain in chains for link in chain["links"]]
    for owner in links + model.get("steps", []):
        if owner["model"] is not None:
            owner["model"]["dichotomies"] = owner["model"].pop("questions")
