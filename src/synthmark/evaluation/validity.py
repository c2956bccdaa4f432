"""Whether synthetic rows keep what real rows keep: each column's own limits, and the schema's rules."""

import numpy as np

from synthmark.evaluation.features import FeatureMatrix
from synthmark.schema.rules.rule import Rule
from synthmark.schema.schema import Schema

_STANDARD_ERRORS = 4  # by which a sample may pass a rule's share of exceptions
# A rule that n real subjects keep fails for over 5/n of others less than once in a hundred times: exp(-5) is 0.007.
_UNSEEN_EXCEPTIONS = 5


class Rules:
    """Ranges, categories, whole numbers, no gaps where there were none, and the schema's rules."""

    def __init__(self, real: FeatureMatrix, schema: Schema) -> None:
        self._schema, self._real = schema, real

    def broken(self, side: FeatureMatrix) -> dict[str, np.ndarray]:
        """For each thing that some row gets wrong, in words, the rows that do.

        A rule with exceptions counts only if clearly more rows break it than in the real data.
        """
        faults = self._faults_of_columns(side)
        for rule, rows in self._by_rule(side).items():
            if rows.sum() > _most_by_chance(rule.exceptions * len(rows)):
                faults[self._in_words(rule)] = rows
        return {words: rows for words, rows in faults.items() if rows.any()}

    def clearly_broken(self, side: FeatureMatrix) -> dict[str, np.ndarray]:
        """As `broken`, for the schema's rules that more subjects break than fresh real ones would."""
        real_rows = self._by_rule(self._real)
        real_subjects, subjects = (len(np.unique(each.subjects)) for each in (self._real, side))
        faults = {}
        for rule, rows in self._by_rule(side).items():
            real_count = len(np.unique(self._real.subjects[real_rows[rule]]))
            highest_share = (_most_by_chance(real_count) + _UNSEEN_EXCEPTIONS) / real_subjects
            expected = highest_share * subjects
            if len(np.unique(side.subjects[rows])) > expected + np.sqrt(expected) + 1:
                faults[self._in_words(rule)] = rows
        return faults

    def validity(self, side: FeatureMatrix) -> float:
        """The share of rows that break nothing."""
        return 1 - float(np.mean(np.any([np.zeros(len(side), bool), *self.broken(side).values()], axis=0)))

    def _by_rule(self, side: FeatureMatrix) -> dict[Rule, np.ndarray]:
        rows = self._schema.rule_rows(side.encoded, side.stamps, np.array([len(side)]))
        return {rule: rule.broken(rows) for rule in self._schema.rules if set(rule.names) <= set(rows.encoded)}

    @staticmethod
    def _in_words(rule: Rule) -> str:
        names = [repr(str(name)) for name in rule.names]
        who = f"{names[0]} breaks" if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]} break"
        return f"{who} {rule.statement}"

    def _faults_of_columns(self, side: FeatureMatrix) -> dict[str, np.ndarray]:
        faults = {}
        for column, x, real in zip(self._schema.modelled, side.encoded.T, self._real.encoded.T, strict=True):
            name, absent, seen = repr(str(column.name)), np.isnan(x), real[~np.isnan(real)]
            if len(seen) == len(real):
                faults[f"{name} is missing"] = absent
            if column.role == "category":
                faults[f"{name} has a category never seen"] = ~absent & ~np.isin(x, np.unique(seen))
            elif column.role == "number" and len(seen):
                faults[f"{name} is outside the real range"] = (x < seen.min()) | (x > seen.max())
                if column.decimals == 0:
                    faults[f"{name} is not a whole number"] = ~absent & (x != np.round(x))
        return faults


def _most_by_chance(expected: float) -> float:
    """Of a Poisson count."""
    return expected + _STANDARD_ERRORS * np.sqrt(expected)
