"""Whether synthetic data holds real identifiers, or labels that too few subjects share."""

import re

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from synthmark.evaluation.findings import listed
from synthmark.evaluation.privacy.verdict import Check
from synthmark.metrics.matches import FEW_MATCHES, MATCH_EXCESS, MATCH_SIGNIFICANCE, exceeds_chance
from synthmark.schema.columns import STAND_IN_PREFIX, Column
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.schema import Schema

NAME = "identifiers"
# Two people can share a name by chance, but not an e-mail address or a long number. One of those is a leak.
_UNMISTAKABLE = re.compile(r"\w@\w|(?:\d[ -]?){9}")
# Numbers of six digits were issued to someone even if they run without a gap, so chance excuses half the hits at most.
_ISSUED_NUMBER, _FULLEST_RANGE = 10**5, 0.5
# A holdout is not made of other subjects if this share of its rows are real subjects'.
_SHARED_ROWS = 0.05


class IdentifierCheck:
    def __init__(self, schema: Schema, real: pd.DataFrame) -> None:
        subjects = schema.subject_keys.of(real)
        self._keys = [key[0] for key in schema.subject_keys.main if len(key) == 1]
        self._columns = {
            column.name: _RealValues(real[column.name], subjects, schema.min_subjects)
            for column in schema.columns
            if _is_checked(column, schema) and real[column.name].notna().any()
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
        """Whether the holdout has rows of real subjects, by the chief key."""
        names = [name for name in self._keys[:1] if name in self._columns and name in holdout.columns]
        return any(_as_text(holdout[name]).isin(self._columns[name].rare).mean() > _SHARED_ROWS for name in names)


def _is_checked(column: Column, schema: Schema) -> bool:
    if column.role == "drop":
        return [column.name] in schema.subject_keys.main
    return column.pooled_code is not None or (column.role == "identifier" and not column.counts_rows)


class _RealValues:
    """One column's values that too few subjects have, and how often a fresh subject would have one of them."""

    def __init__(self, values: pd.Series, subjects: Subjects, min_subjects: int) -> None:
        known = np.flatnonzero(values.notna())
        codes, texts = pd.factorize(_as_text(values))
        owners = subjects.take(known).count(codes.astype(float))[2]
        # What only one subject has names them, whatever `min_subjects` allows of labels.
        enough = max(min_subjects, 2)
        self.rare = texts[(owners < enough) & ~texts.str.startswith(STAND_IN_PREFIX)]
        # A key of three people has no five values to give away.
        self._few = min(FEW_MATCHES, len(self.rare)) if owners.max() == 1 else FEW_MATCHES
        # These subjects' values would be rare ones if they were left out, and came as fresh subjects.
        self._repeats = int(owners[(owners >= 2) & (owners <= enough)].sum())
        self._total = int(owners.sum())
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
            is_leak = len(found) >= self._few or any(map(_UNMISTAKABLE.search, found))
        return len(found) if is_leak else 0

    def _are_chance_numbers(self, distinct: pd.Index, found: int) -> bool:
        """Fresh whole numbers hit real ones as often as those fill their range."""
        if len(self._numbers) < 2:
            return False
        low, high = self._numbers[[0, -1]]
        filled = len(self._numbers) / (high - low + 1)
        if low >= _ISSUED_NUMBER:
            filled = min(filled, _FULLEST_RANGE)
        numbers = pd.to_numeric(distinct, errors="coerce").to_numpy(float)
        expected = filled * np.count_nonzero((numbers >= low) & (numbers <= high))
        return bool(found < MATCH_EXCESS * expected or pdtrc(found - 1, expected) > MATCH_SIGNIFICANCE)


def _as_text(values: pd.Series) -> pd.Series:
    """The values that are present, so that case, outer spaces and a number's type hide no match."""
    codes, distinct = pd.factorize(values.dropna())
    texts = pd.Series([str(value) for value in distinct], dtype=object)
    texts = texts.map(lambda text: text.strip().casefold().removesuffix(".0"))
    return pd.Series(texts.to_numpy()[codes], dtype=object)
