"""Each column's own limits: its range, its labels, whole numbers and no new gaps. A trend or a price has no range."""

from dataclasses import replace

import numpy as np

from synthmark.evaluation.features import FeatureMatrix, Featurizer
from synthmark.evaluation.validity import Rules

# The share of real data that stands in for fresh rows. It is small, since more rows cover a wider range.
_FRESH_SHARE = 0.2


def breaches(
    featurizer: Featurizer, real: FeatureMatrix, other: FeatureMatrix, *, with_rules: bool = False
) -> dict[str, np.ndarray]:
    """For each limit of `real` that `other` passes, in words, the rows that do. `with_rules` adds the schema's."""
    schema = featurizer.schema if with_rules else replace(featurizer.schema, rules=[])
    broken = Rules(real, schema).broken(other)
    for j in featurizer.unbounded:
        name = repr(str(featurizer.features[j].column.name))
        left_range = broken.pop(f"{name} is outside the real range", None) is not None
        if left_range and np.nanmin(featurizer.real.values[:, j]) >= 0:
            broken[f"{name} is negative"] = other.values[:, j] < 0
    for rule in featurizer.schema.recurrences + featurizer.schema.aggregates:  # a total goes wherever its terms take it
        broken.pop(f"{str(rule.target)!r} is outside the real range", None)
    return {words: rows for words, rows in broken.items() if rows.any()}


def real_breach_rates(featurizer: Featurizer, seed: int, *, on_other_dates: bool) -> dict[str, float]:
    """For each limit, the share of fresh real rows that pass it.

    They come from the real data itself, since a holdout would excuse whatever it has drifted to.
    """
    if on_other_dates:
        early, late = featurizer.halves_in_time(featurizer.real)
        pairs = [(early, late), (late, early)]
    else:
        pairs = [featurizer.split(featurizer.real, _FRESH_SHARE, np.random.default_rng(seed))]
    rates: dict[str, float] = {}
    for known, fresh in pairs:
        for words, rows in breaches(featurizer, known, fresh).items() if len(known) and len(fresh) else []:
            rates[words] = max(rates.get(words, 0.0), float(rows.mean()))
    return rates
