"""Opens a saved model of any kind."""

from typing import Any

from synthmark.data.files import FilePath
from synthmark.data.model_file import load_state
from synthmark.generators.registry import generator


def load(path: FilePath, *, device: str = "auto") -> Any:
    """The generator or the DSNClassifier that `save` wrote, ready for use."""
    state = load_state(path)
    try:
        if state["method"] == "dsn":
            from synthmark.streams import DSNClassifier

            return DSNClassifier(**state["options"], device=device).restore(state)
        return generator(state["method"], **state["options"]).restore(state).use_device(device)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a sound synthmark model: {error}") from None
