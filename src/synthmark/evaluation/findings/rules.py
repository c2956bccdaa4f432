"""Rows that break what real rows keep: ranges, labels, the schema's rules and constant columns."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from synthmark.evaluation import limits
from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.findings.evidence import Evidence, Finding, listed
from synthmark.metrics.estimates import SIGNIFICANCE
from synthmark.schema.columns import Column

# A limit may be passed this many times as often as in real rows, and in this share of the rows besides.
BREACH_FACTOR, BREACH_TOLERANCE = 2.0, 0.002
# A share of rows this much above that is too many, even if it is one subject's or one spell.
MANY_BREACHES = 0.1
# A range or a list of labels is kept by the rows that it came from. Fresh ones break it as if so many of those did.
_UNSEEN_BREACHES = 2
# A column counts as constant if too few subjects deviate. Fresh real data may have this many times their rows, or
# this many rows where none deviated, since a sample easily misses what is so rare.
_RARE_VALUES = 6


def broken_rules(evidence: Evidence) -> Iterator[Finding]:
    """Each rule and each limit is held against its own rate in real rows."""
    by_rule = evidence.scorer.measures.rules.clearly_broken(evidence.synthetic)
    found = [(rows.mean(), f"{rule} ({rows.mean():.1%} of rows)") for rule, rows in by_rule.items()]
    found += _passed_limits(evidence)
    if found:
        worst_first = (text for _, text in sorted(found, reverse=True))
        yield Finding("invalid", f"Its rows break what real rows keep: {listed(worst_first)}.")


def _passed_limits(evidence: Evidence) -> Iterator[tuple[float, str]]:
    broken = limits.breaches(evidence.featurizer, *evidence.sides)
    if not broken:
        return
    usual = limits.real_breach_rates(evidence.featurizer, evidence.scorer.seed, on_other_dates=evidence.on_other_dates)
    real_count, fake_count = (_units_among(evidence, side, None) for side in evidence.sides)
    for rule, rows in broken.items():
        share, real_share = rows.mean(), usual.get(rule, 0.0)
        excess = share - BREACH_FACTOR * real_share
        breaches = _units_among(evidence, evidence.synthetic, rows)
        # Fisher's exact test: the chance that so many of all breaches fall on the synthetic side.
        total = min(breaches + round(real_share * real_count) + _UNSEEN_BREACHES, real_count + fake_count)
        chance = stats.hypergeom.sf(breaches - 1, real_count + fake_count, total, fake_count)
        is_clear = chance < SIGNIFICANCE / len(evidence.featurizer.features)
        if evidence.on_other_dates:  # another season may well lie outside for one long spell
            is_wrong = is_clear and excess > MANY_BREACHES
        else:
            is_wrong = (is_clear and excess > BREACH_TOLERANCE) or (evidence.has_enough_rows and excess > MANY_BREACHES)
        if is_wrong:
            yield share, f"{rule} ({share:.1%} of rows; real data: {real_share:.1%})"


def _units_among(evidence: Evidence, side: FeatureMatrix, rows: np.ndarray | None) -> int:
    """The independent cases among some rows, or all: subjects in a table, and windows in a series."""
    featurizer = evidence.featurizer
    units = np.arange(len(side)) // featurizer.window if featurizer.is_series else side.subjects
    count = len(pd.unique(units if rows is None else units[rows]))
    if rows is None or not featurizer.is_series:
        return count
    spells = int(np.count_nonzero(np.diff(rows.astype(np.int8), prepend=0) == 1))
    return min(count, spells)  # one spell is one case, however many windows it lasts


def changed_constants(evidence: Evidence) -> Iterator[Finding]:
    """The scores leave constant and empty columns out, so they get this one check."""
    real, synthetic = evidence.frames
    constants = [c for c in evidence.featurizer.schema.columns if c.role not in ("identifier", "drop") and not c.varies]
    allowance = _RARE_VALUES * max(len(synthetic) / len(real), 1)
    changed = [
        repr(column.name)
        for column in constants
        if _deviations(column, synthetic[column.name]) > allowance * max(_deviations(column, real[column.name]), 1)
    ]
    if changed:
        text = f"Columns that are constant or empty in the real data have changed: {', '.join(changed)}."
        yield Finding("constant", text)


def _deviations(column: Column, values: pd.Series) -> int:
    """The rows that do not have a constant column's value."""
    if column.missing:
        return int(column.plain(values).notna().sum())
    try:
        return int(np.count_nonzero(column.encode(values) != column.low))
    except (TypeError, ValueError):  # such as text in place of a number
        return len(values)
