"""Whether synthetic data holds real identifiers, or labels that too few subjects share."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from synthmark.data.columns import Column
from synthmark.harness.findings import listed
from synthmark.harness.privacy.verdict import Check
from synthmark.metrics.matches import CROWD, FEW_MATCHES, MATCH_EXCESS, MATCH_SIGNIFICANCE, exceeds_chance
from synthmark.metrics.views import Lens

NAME = "identifiers"
# Two people can share a name by chance, but not an e-mail address or a long number. One of those is a leak.
_UNMISTAKABLE = re.compile(r"\w@\w|(?:\d[ -]?){9}")
# In a key, nearly every value comes back, so its repeats are one subject's. Free text has many lone values.
_LONE_IN_A_KEY = 0.05
# A holdout is not made of other subjects if this share of its rows are real subjects'.
_SHARED_ROWS = 0.05


class IdentifierCheck:
    def __init__(self, lens: Lens, real: pd.DataFrame) -> None:
        schema = lens.schema
        subjects = np.arange(len(real))
        self._subject: Hashable = None
        self._columns = {
            column.name: _RealValues(real[column.name], subjects)
            for column in schema.columns
            if _is_checked(column, lens) and real[column.name].notna().any()
        }

    def run(self, synthetic: pd.DataFrame) -> list[Check]:
        """No check where there is no identifier."""
        names = [name for name in self._columns if name in synthetic.columns]
        counts = {name: self._columns[name].count_leaked(synthetic[name]) for name in names}
        if leaks := [f"{count:,} in {name!r}" for name, count in counts.items() if count]:
            text = f"It holds real identifiers, or labels that few subjects share: {listed(leaks)}."
            return [Check(NAME, "failed", text)]
        text = f"No more real values come back than chance gives in {listed(map(repr, names))}."
        return [Check(NAME, "passed", text)] if names else []

    def shares_subjects(self, holdout: pd.DataFrame) -> bool:
        if self._subject not in self._columns or self._subject not in holdout.columns:
            return False
        return bool(_as_text(holdout[self._subject]).isin(self._columns[self._subject].rare).mean() > _SHARED_ROWS)


def _is_checked(column: Column, lens: Lens) -> bool:
    return column.role == "identifier"


class _RealValues:
    """One column's values that few subjects have, and how often a fresh subject would have one of them."""

    def __init__(self, values: pd.Series, subjects: np.ndarray) -> None:
        owned = pd.DataFrame({"value": _as_text(values).to_numpy(), "subject": subjects[values.notna()]})
        owners = owned.drop_duplicates()["value"].value_counts()
        is_key = np.count_nonzero(owners == 1) < _LONE_IN_A_KEY * owners.sum()
        if is_key:
            owners[:] = 1
        self.rare = owners.index[owners < CROWD]
        # A subject's value is a rare one among the others if it has from one to CROWD - 1 further owners.
        self._repeats, self._total = int(owners[owners.between(2, CROWD)].sum()), int(owners.sum())
        self._counts_values = is_key
        numbers = pd.to_numeric(self.rare, errors="coerce").to_numpy(float)
        self._numbers = np.sort(numbers) if np.isfinite(numbers).all() else np.empty(0)

    def count_leaked(self, values: pd.Series) -> int:
        """The rare real values among these, or 0 if there are no more than chance gives."""
        texts = _as_text(values)
        distinct = pd.Index(texts.unique())
        found = distinct[distinct.isin(self.rare)]
        if not len(found) or self._are_chance_numbers(distinct, len(found)):
            return 0
        if self._repeats:
            is_leak = exceeds_chance(len(found), len(texts), self._repeats / 2, self._total / 2)
        else:
            is_leak = len(found) >= min(FEW_MATCHES, len(self.rare)) or any(map(_UNMISTAKABLE.search, found))
        return len(found) if is_leak else 0

    def _are_chance_numbers(self, distinct: pd.Index, found: int) -> bool:
        """Fresh whole numbers hit real ones as often as those fill their range."""
        if len(self._numbers) < 2:
            return False
        low, high = self._numbers[[0, -1]]
        numbers = pd.to_numeric(distinct, errors="coerce").to_numpy(float)
        expected = np.count_nonzero((numbers >= low) & (numbers <= high)) * len(self._numbers) / (high - low + 1)
        return bool(found < MATCH_EXCESS * expected or pdtrc(found - 1, expected) > MATCH_SIGNIFICANCE)


def _as_text(values: pd.Series) -> pd.Series:
    """The values that are present, so that case, outer spaces and a number's type hide no match."""
    codes, distinct = pd.factorize(values.dropna())
    texts = pd.Series([str(value) for value in distinct], dtype=object)
    texts = texts.map(lambda text: text.strip().casefold().removesuffix(".0"))
    return pd.Series(texts.to_numpy()[codes], dtype=object)
