"""Faults in a series' own clock: the gaps between its rows, and the hours and days on which it has any."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.findings.evidence import Evidence, Finding, where_known
from synthmark.kernels.checks import Floats
from synthmark.metrics.columns import present
from synthmark.schema.splits import piece_of_row

# The share of rows by which gaps of some length, or rows at some hour, may be more or less common.
CLOCK_TOLERANCE = 0.02
# Gaps within this factor are the same gap, as months of 28 and 31 days are.
SAME_GAP = 1.15
# The factor by which gaps of more than one and a half usual steps may be more or less common, however rare they are.
PAUSES_FACTOR, _PAUSE = 2.0, 1.5
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# An hour or a weekday is closed if it has under this share of the rows that an even spread would give it.
_CLOSED_SHARE = 0.05
_CYCLE_WORDS = {"hour": "at hours", "weekday": "on weekdays", "season": "in months"}


def clock(evidence: Evidence) -> Iterator[Finding]:
    if evidence.real.stamps is None or not evidence.has_enough_rows:
        return
    name = repr(str(evidence.featurizer.schema.time))
    for fault in (_hours_fault(evidence), _gaps_fault(evidence)):
        if fault:
            yield Finding("clock", f"Its clock {name} is unlike the real one: {fault}.")


def _gaps(side: FeatureMatrix) -> Floats:
    """The time since the row before, or NaN at the start of a run."""
    assert side.stamps is not None
    is_first = np.diff(piece_of_row(side.lengths), prepend=-1) != 0
    return np.where(is_first, np.nan, np.diff(side.stamps, prepend=np.nan))


def _gaps_fault(evidence: Evidence) -> str | None:
    gaps = [_gaps(side) for side in evidence.sides]
    known = present(gaps[0])
    if not known.any():
        return None

    for edge in np.unique(np.quantile(known, _QUANTILES, method="lower")):
        longer, shorter = [x > edge * SAME_GAP for x in gaps], [x < edge / SAME_GAP for x in gaps]
        for word, flags in (("longer", longer), ("shorter", shorter)):
            real, fake = evidence.means(map(where_known, flags, gaps))
            if evidence.shares_differ(real, fake, CLOCK_TOLERANCE, 2 * len(_QUANTILES)):
                return f"{fake.value:.0%} of the gaps between its rows are {word} ones (real data: {real.value:.0%})"
    changes = [np.abs(np.diff(x, prepend=np.nan)) - (SAME_GAP - 1) * x for x in gaps]
    real, fake = evidence.means(where_known(x > 0, x) for x in changes)
    if evidence.shares_differ(real, fake, CLOCK_TOLERANCE):
        word = "evenly" if fake.value < real.value else "unevenly"
        found = f"{fake.value:.0%} of its gaps unlike the one before (real data: {real.value:.0%})"
        return f"it ticks too {word}, with {found}"
    usual = np.median(known[known > 0])
    real, fake = evidence.means(where_known(x > _PAUSE * usual, x) for x in gaps)
    is_far = not real.value / PAUSES_FACTOR <= fake.value <= real.value * PAUSES_FACTOR
    if is_far and evidence.shares_differ(real, fake, 0):
        return f"it pauses after {fake.value:.1%} of its rows (real data: {real.value:.1%})"
    return None


def _hours_fault(evidence: Evidence) -> str | None:
    featurizer = evidence.featurizer
    for cycle in featurizer.cycles:
        phases = [featurizer.phases(side, cycle) for side in evidence.sides]
        shares = pd.Series(phases[0]).value_counts(normalize=True)
        is_open = [np.isin(x, shares.index[shares > _CLOSED_SHARE / len(shares)]) for x in phases]
        real, fake = evidence.means((~flags).astype(float) for flags in is_open)
        if fake.value > real.value and evidence.shares_differ(real, fake, CLOCK_TOLERANCE):
            return f"{fake.value:.0%} of its rows come {_CYCLE_WORDS[cycle]} when the real series has hardly any"
        # Part of a year lacks some months by nature.
        for phase in shares.index if cycle != "season" or not featurizer.is_long_series else []:
            real, fake = evidence.means((x == phase).astype(float) for x in phases)
            if evidence.shares_differ(real, fake, CLOCK_TOLERANCE, len(shares)):
                return f"its rows come {_CYCLE_WORDS[cycle]} in other proportions"
    return None
