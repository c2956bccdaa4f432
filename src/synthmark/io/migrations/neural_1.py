"""The networks of format 1, which called a standard deviation a spread."""

from typing import Any

_RENAMED_WEIGHTS = {"tvae": ("spreads", "deviations"), "rtsgan": ("spread", "scale")}


def migrate(state: dict[str, Any]) -> None:
    """Renames one weight of TVAE and of RTSGAN, and one key of the mode-specific encoders."""
    model = state["model"]
    if model is None:  # no column varied
        return
    if state["method"] in _RENAMED_WEIGHTS:
        old, new = _RENAMED_WEIGHTS[state["method"]]
        model["weights"][new] = model["weights"].pop(old)
    if state["method"] in ("tvae", "ctgan"):
        for kind, fields in model["encoder"]["encoders"]:
            if kind == "Modes":
                fields["deviations"] = fields.pop("spreads")
