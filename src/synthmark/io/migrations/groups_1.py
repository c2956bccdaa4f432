"""Format 1 knew no groups: every key was a row number."""

from typing import Any


def migrate(state: dict[str, Any]) -> None:
    """Says that no rows belong together, and that every sample's keys start at the same point."""
    state["schema"] |= {"groups": [], "unique": [], "key_range": 1, "recurrences": [], "aggregates": []}
    state["schema"]["series_keys"] = {"constant": [], "of_entities": [], "of_rows": [], "in_spells": []}
