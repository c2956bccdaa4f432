"""Format 1 kept `relations` beside the schema, by position: orders, lookups and sums. They become its rules."""

from typing import Any

import numpy as np


def migrate(state: dict[str, Any]) -> None:
    """Its methods modelled every column, so none is computed."""
    schema, relations = state["schema"], state.pop("relations")
    names = _modelled_names(schema)
    rules = []
    for total in relations["sums"]:
        terms = [f"{weight} * {names[j]}" for j, weight in zip(total["terms"], total["weights"], strict=True)]
        text = f"{names[total['total']]} == {' + '.join(terms)} + {total['constant']!r} within {total['tolerance']!r}"
        rules.append({"text": text, "learned": {}})
    for lookup in relations["lookups"]:
        learned = {"table": np.column_stack([lookup["keys"], lookup["values"]]), "unlisted": 0.0}
        rules.append({"text": f"{names[lookup['key']]} -> {names[lookup['value']]}", "learned": learned})
    for order in relations["orders"]:
        rules.append({"text": f"{names[order['low']]} <= {names[order['high']]}", "learned": {}})
    schema["rules"] = rules
    state["free_columns"] = {"keeps_rules": state["options"].get("repair", True), "computed": [], "recoded": []}


def _modelled_names(schema: dict[str, Any]) -> list[str]:
    """In backticks, as a rule may write any name."""
    cycles = {position for position, _ in schema["cycles"]}
    names = []
    for position, column in enumerate(schema["columns"]):
        varies = column["role"] != "identifier" and (column["low"] < column["high"] or 0 < column["missing"] < 1)
        if varies and column["name"] != schema["layout"]["time"] and position not in cycles:
            names.append("`" + str(column["name"]).replace("`", "``") + "`")
    return names
