"""Brings a model file of an earlier format up to the present one, as plain data. Nothing else knows the old keys."""

from collections.abc import Callable
from typing import Any

from synthmark.io.migrations import chain_1, groups_1, neural_1, rules_1, schema_1, series_1

State = dict[str, Any]

# By format version: the steps, in order, that change a state of that version into one of the next, in place.
_STEPS: dict[int, list[Callable[[State], None]]] = {
    1: [
        schema_1.migrate,
        neural_1.migrate,
        rules_1.migrate,
        groups_1.migrate,
        chain_1.migrate,
        series_1.migrate,
    ],
}


def migrate(state: State) -> State:
    """The state in the newest format."""
    while state["version"] in _STEPS:
        if "schema" in state:  # a classifier has none, and has not changed
            for step in _STEPS[state["version"]]:
                step(state)
        state["version"] += 1
    return state
