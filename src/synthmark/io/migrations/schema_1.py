"""The schema of format 1, which withheld nothing but identifiers."""

from typing import Any


def migrate(state: dict[str, Any]) -> None:
    """Renames two keys, and adds what format 2 says of subjects and of rarer dtypes."""
    state["counts"] = state.pop("census")
    state["counts"]["value_counts"] = state["counts"].pop("tallies")
    schema = state["schema"]
    schema |= {"subject_keys": {"main": [], "few": []}, "min_subjects": 1, "first_readings": []}
    schema["layout"]["reason"] = ""
    for column in schema["columns"]:
        column["format"] = column.pop("spelling")
        column |= {"cast": None, "base": 0, "open_end": None}
        column |= {"rare_counts": [], "text_offset": 0, "free_text": False, "counts_rows": False}
