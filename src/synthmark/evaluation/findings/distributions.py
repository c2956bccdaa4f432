"""Faults in single columns and in the variety of rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from synthmark.evaluation.findings.evidence import MIN_ROWS, Evidence, Finding, listed, where_known
from synthmark.metrics.columns import present
from synthmark.metrics.trends import course
from synthmark.schema.splits import at_most

# It has collapsed with under this share of the real number of distinct rows, counted among so many.
COLLAPSE_SHARE, _COLLAPSE_ROWS = 0.5, 20_000
# Or where its rows are lifelike, by this share of the real precision, and yet have under this share of the coverage.
COLLAPSE_PRECISION, COLLAPSE_COVERAGE = 0.7, 0.4
# A column is flat if its whole range is under this share of the middle 60% of the real one. The middle is used since
# a sample may well lack the few outliers that make up a standard deviation.
FLAT_SHARE = 0.1
# The share of rows by which a label, the values below a real quantile, or a column's gaps may be off.
SHARE_TOLERANCE = 0.02
# The chance that any class of any column is absent from fresh real rows.
LOST_CLASS_SIGNIFICANCE = 0.005
# Whole numbers with so few values are classes too, and so many of a column's commonest values are compared.
_FEW_LEVELS = 20
_QUANTILES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
# Quantiles and common labels are taken from about so many real rows.
_SHAPE_ROWS = 100_000
# A column drifts if its slow course holds this share of its variance.
_DRIFT_SHARE = 0.1


def collapse(evidence: Evidence) -> Iterator[Finding]:
    n, rng = min(*map(len, evidence.sides), _COLLAPSE_ROWS), np.random.default_rng(0)
    real, fake = (
        len(pd.DataFrame(side.values[at_most(len(side), n, rng)]).drop_duplicates()) for side in evidence.sides
    )
    columns = evidence.names(range(len(evidence.featurizer.features)))
    if n >= MIN_ROWS and fake < COLLAPSE_SHARE * real and not evidence.on_other_dates:
        text = f"It has collapsed onto a few rows of {columns}: {fake:,} of {n:,} are distinct (real data: {real:,})."
        yield Finding("collapse", text)
    elif not evidence.featurizer.is_series:
        precision, coverage = evidence.scores["precision"], evidence.scores["coverage"]
        is_lifelike = precision.value > COLLAPSE_PRECISION * precision.reference
        if is_lifelike and coverage.value < COLLAPSE_COVERAGE * coverage.reference:
            found = f"it covers {coverage.value:.0%} (real data: {coverage.reference:.0%})"
            yield Finding("collapse", f"It has collapsed onto a small part of the data in {columns}: {found}.")


def is_flat(evidence: Evidence, j: int) -> bool:
    real, fake = (present(side.values[:, j]) for side in evidence.sides)
    if min(len(real), len(fake)) < MIN_ROWS:
        return False
    return bool(np.ptp(fake) < FLAT_SHARE * np.ptp(np.quantile(real, [0.2, 0.8])))


def flat_lines(evidence: Evidence) -> Iterator[Finding]:
    if flat := [j for j in evidence.featurizer.numeric if is_flat(evidence, j)]:
        yield Finding("flat", f"It is a flat line, with almost no spread, in {evidence.names(flat)}.")


def lost_classes(evidence: Evidence) -> Iterator[Finding]:
    featurizer, lost = evidence.featurizer, []
    real_count, fake_count = (featurizer.independent_units(side) for side in evidence.sides)
    units = featurizer.units(evidence.real)
    for j, feature in enumerate(featurizer.features):
        real = evidence.real.values[:, j]
        if not feature.is_category and not (feature.is_plain and feature.column.decimals == 0):
            continue
        if not feature.is_category and len(pd.unique(real)) > _FEW_LEVELS:
            continue
        holders = pd.Series(units).groupby(real).nunique()
        # The chance that all who have a class fall on the real side, with an allowance for trying every class.
        log_chances = holders.to_numpy() * np.log(real_count / (real_count + fake_count))
        is_expected = log_chances < np.log(LOST_CLASS_SIGNIFICANCE / max(len(holders), 1) / len(featurizer.features))
        gone = holders.index[is_expected & ~holders.index.isin(evidence.synthetic.values[:, j])]
        lost += [f"{_label(evidence, j, level)} of {feature.name!r}" for level in gone]
    if lost and not evidence.on_other_dates:
        yield Finding("lost class", f"A class is lost, though it is not too rare to expect: {listed(lost)}.")


def _label(evidence: Evidence, j: int, level: float) -> str:
    column = evidence.featurizer.features[j].column
    if column.role == "category" and level >= len(column.categories):
        return "the rare labels"
    return repr(column.decode(np.array([level])).tolist()[0])


def shapes(evidence: Evidence) -> Iterator[Finding]:
    """Compares the share of each common label, and of the values below each of some real quantiles."""
    off = {}
    for j in range(len(evidence.featurizer.features)):
        if evidence.has_enough_rows and not _level_is_open(evidence, j) and (found := list(_share_gaps(evidence, j))):
            off[j] = max(found)
    if off:
        order = sorted(off, key=off.__getitem__, reverse=True)
        yield Finding("shape", f"The distribution is off in {evidence.names(order)}: {off[order[0]][1]}.")


def _level_is_open(evidence: Evidence, j: int) -> bool:
    """Whether fresh real data could lie at another level: a price always, and at other dates whatever drifts."""
    if evidence.featurizer.wanders(j):
        return evidence.featurizer.is_long_series
    if not evidence.on_other_dates:
        return False
    real = evidence.real.values[:, j]
    return bool(present(course(real, evidence.real.lengths)).var() > _DRIFT_SHARE * np.nanvar(real))


def _share_gaps(evidence: Evidence, j: int) -> Iterator[tuple[float, str]]:
    """The size of each gap that is beyond chance, and the gap in words. No real number is given away."""
    columns = [side.values[:, j] for side in evidence.sides]
    known = present(columns[0][:: len(columns[0]) // _SHAPE_ROWS + 1])
    if not len(known):
        return
    tests: list[tuple[np.ufunc, float, str]]
    if evidence.featurizer.categorical[j]:
        levels = pd.Series(known).value_counts().index[:_FEW_LEVELS]
        tests = [(np.equal, level, f"are {_label(evidence, j, level)}") for level in levels]
    else:
        edges = np.unique(np.quantile(known, _QUANTILES, method="lower"))
        tests = [(np.less_equal, edge, "") for edge in edges]
        # A value that many rows share, such as zero, has a step of its own.
        masses = [edge for edge in edges if np.mean(known == edge) > SHARE_TOLERANCE]
        tests += [(np.less, edge, "") for edge in masses]
    for compare, level, words in tests:
        real, fake = evidence.means(where_known(compare(x, level), x) for x in columns)
        if evidence.shares_differ(real, fake, SHARE_TOLERANCE, len(tests)):
            if words:
                text = f"{fake.value:.0%} of {evidence.name(j)} {words} (real data: {real.value:.0%})"
            else:
                text = f"{fake.value:.0%} of {evidence.name(j)} lie where the lowest {real.value:.0%} of real values do"
            yield abs(real.value - fake.value), text


def gaps(evidence: Evidence) -> Iterator[Finding]:
    off = []
    for j in range(len(evidence.featurizer.features)):
        real, fake = evidence.means(np.isnan(side.values[:, j]).astype(float) for side in evidence.sides)
        if evidence.has_enough_rows and evidence.shares_differ(real, fake, SHARE_TOLERANCE):
            off.append(f"{evidence.name(j)} ({fake.value:.0%}; real data: {real.value:.0%})")
    if off:
        yield Finding("missing", f"Missing values come at another rate in {listed(off)}.")
