"""Whether synthetic rows keep the rules that every real row keeps."""

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.rules.relations import Relations


class Rules:
    """Ranges, categories, whole numbers, no gaps where there were none, and relations between columns."""

    def __init__(self, real: Floats, columns: list[Column]) -> None:
        self._columns, self._real = columns, real
        self._relations = Relations.find(real, columns)

    def broken(self, values: Floats) -> dict[str, np.ndarray]:
        """For each rule that some row breaks, in words, the rows that break it."""
        rules, names = {}, [repr(str(column.name)) for column in self._columns]
        for name, column, x, real in zip(names, self._columns, values.T, self._real.T, strict=True):
            absent, seen = np.isnan(x), real[~np.isnan(real)]
            if len(seen) == len(real):
                rules[f"{name} is missing"] = absent
            if column.role == "category":
                rules[f"{name} has a category never seen"] = ~absent & ~np.isin(x, np.unique(seen))
            elif column.role == "number" and len(seen):
                rules[f"{name} is outside the real range"] = (x < seen.min()) | (x > seen.max())
                if column.decimals == 0:
                    rules[f"{name} is not a whole number"] = ~absent & (x != np.round(x))
        for order in self._relations.orders:
            rules[f"{names[order.low]} is above {names[order.high]}"] = ~order.holds(values)
        for lookup in self._relations.lookups:
            rules[f"{names[lookup.value]} does not go with {names[lookup.key]}"] = ~lookup.holds(values)
        for total in self._relations.sums:
            rules[f"{names[total.total]} does not add up"] = ~total.holds(values)
        return {rule: rows for rule, rows in rules.items() if rows.any()}

    def validity(self, values: Floats) -> float:
        """The share of rows that break no rule."""
        return 1 - float(np.mean(np.any([np.zeros(len(values), bool), *self.broken(values).values()], axis=0)))
