"""Rows that break what real rows keep: ranges, labels, the schema's rules, two numbers' order and constants."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from synthmark.evaluation import limits
from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.findings.across_rows import broken_across_rows
from synthmark.evaluation.findings.evidence import Evidence, Finding, listed
from synthmark.metrics.estimates import SIGNIFICANCE
from synthmark.schema.columns import Column
from synthmark.schema.rules.arithmetic import Bound
from synthmark.schema.splits import at_most

# A limit may be passed this many times as often as in real rows, and in this share of the rows besides.
BREACH_FACTOR, BREACH_TOLERANCE = 2.0, 0.002
# A share of rows this much above that is too many, even if it is one subject's or one spell.
MANY_BREACHES = 0.1
# A range or a list of labels is kept by the rows that it came from. Fresh ones break it as if so many of those did.
_UNSEEN_BREACHES = 2
# A column counts as constant if too few subjects deviate. Fresh real data may have this many times their rows, or
# this many rows where none deviated, since a sample easily misses what is so rare.
_RARE_VALUES = 6
# The share of rows in which two numbers may cross. Fewer are only the blurred tails of two distributions.
CROSSING_TOLERANCE = 0.05
# So many rows rule out most pairs. A column is paired with so many on each side, which keeps the cost linear.
_PROBE_ROWS, _NEIGHBOURS = 300, 100


def broken_rules(evidence: Evidence) -> Iterator[Finding]:
    """Each rule and each limit is held against its own rate in real rows."""
    by_rule = evidence.scorer.measures.rules.clearly_broken(evidence.synthetic)
    found = [(rows.mean(), f"{rule} ({rows.mean():.1%} of rows)") for rule, rows in by_rule.items()]
    found += _passed_limits(evidence)
    found += _crossings(evidence)
    found += broken_across_rows(evidence.featurizer.schema, evidence.frames[1])
    if found:
        worst_first = (text for _, text in sorted(found, reverse=True))
        yield Finding("invalid", f"Its rows break what real rows keep: {listed(worst_first)}.")


def _passed_limits(evidence: Evidence) -> Iterator[tuple[float, str]]:
    broken = limits.breaches(evidence.featurizer, *evidence.sides)
    if not broken:
        return
    usual = limits.real_breach_rates(evidence.featurizer, evidence.scorer.seed, on_other_dates=evidence.on_other_dates)
    for rule, rows in broken.items():
        share, real_share = rows.mean(), usual.get(rule, 0.0)
        excess = share - BREACH_FACTOR * real_share
        is_clear = _is_clear(evidence, rows, real_share)
        if evidence.on_other_dates:  # another season may well lie outside for one long spell
            is_wrong = is_clear and excess > MANY_BREACHES
        else:
            is_wrong = (is_clear and excess > BREACH_TOLERANCE) or (evidence.has_enough_rows and excess > MANY_BREACHES)
        if is_wrong:
            yield share, f"{rule} ({share:.1%} of rows; real data: {real_share:.1%})"


def _crossings(evidence: Evidence) -> Iterator[tuple[float, str]]:
    """Numbers that pass another which they never pass in real rows, whether or not the search made that a rule."""
    featurizer, (real, fake) = evidence.featurizer, (side.values for side in evidence.sides)
    if evidence.on_other_dates or not evidence.has_enough_rows:
        return
    columns = {j: feature.column for j, feature in enumerate(featurizer.features) if feature.is_plain}
    columns = {j: c for j, c in columns.items() if c.role == "number" and not c.base}
    numbers = np.array([j for j, c in columns.items() if c.name not in featurizer.schema.counter_names], np.intp)
    bounds = [set(rule.names) for rule in featurizer.schema.rules if isinstance(rule, Bound)]
    rng = np.random.default_rng(0)
    probes = [side[np.ix_(at_most(len(side), _PROBE_ROWS, rng), numbers)] for side in (real, fake)]
    for i, j in enumerate(numbers):
        near = slice(max(i - _NEIGHBOURS, 0), i + _NEIGHBOURS)
        in_real, in_fake = ((probe[:, [i]] > probe[:, near]).any(axis=0) for probe in probes)
        for other in numbers[near][in_fake & ~in_real]:
            rows = fake[:, j] > fake[:, other]
            if rows.mean() <= CROSSING_TOLERANCE or {columns[j].name, columns[other].name} in bounds:
                continue
            if not (real[:, j] > real[:, other]).any() and _is_clear(evidence, rows, 0.0):
                yield rows.mean(), f"{evidence.name(j)} is above {evidence.name(other)} ({rows.mean():.1%} of rows)"


def _is_clear(evidence: Evidence, rows: np.ndarray, real_share: float) -> bool:
    """Fisher's exact test: whether too many of all breaches fall on the synthetic side to be chance."""
    real_count, fake_count = (_units_among(evidence, side, None) for side in evidence.sides)
    breaches = _units_among(evidence, evidence.synthetic, rows)
    total = min(breaches + round(real_share * real_count) + _UNSEEN_BREACHES, real_count + fake_count)
    chance = stats.hypergeom.sf(breaches - 1, real_count + fake_count, total, fake_count)
    return bool(chance < SIGNIFICANCE / len(evidence.featurizer.features))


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
    schema = evidence.featurizer.schema
    constants = [c for c in schema.columns if c.role not in ("identifier", "drop") and not c.varies]
    constants = [c for c in constants if c.name not in schema.counter_names]  # only its step is constant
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
