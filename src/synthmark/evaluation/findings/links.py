"""Whether columns follow each other as the real ones do.

Each column becomes a few terms: its rank, its distance from the median, its commonest labels, its gaps and, in a
series, its changes. The correlations between two columns' terms then show curved links and delayed responses too.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.findings.evidence import Evidence, Finding, listed
from synthmark.kernels.checks import Floats
from synthmark.metrics.links import block_correlations, centred_ranks
from synthmark.schema.splits import at_most, piece_of_row

# The change of a correlation that matters. Those of one long series shift with its season and its regime.
LINK_TOLERANCE, LONG_SERIES_LINK_TOLERANCE = 0.08, 0.15
# A link is lost if under this share of it is left, and columns are independent if that holds of their links in all.
LOST_SHARE = 0.4
# Links are summed if their real correlation is at least this.
_CLEAR_LINK = 0.2
_CLAUSES = 3
_ROWS, _FEWEST_ROWS = 10_000, 50
# Columns are compared in sets of so many, so that the cost grows with their number and not with its square.
_COLUMNS_AT_ONCE = 100
# A label, or being missing, is a term if so many rows have it and so many lack it. A column gives so many labels.
_FEWEST_HOLDERS, _LABELS = 20, 6

Term = Callable[[FeatureMatrix, np.ndarray], np.ndarray]  # of a side, at some of its rows


class _Change(NamedTuple):
    size: float
    columns: tuple[int, int]
    real: float
    synthetic: float


def links(evidence: Evidence) -> Iterator[Finding]:
    width = len(evidence.featurizer.features)
    if width < 2 or min(map(len, evidence.sides)) < _FEWEST_ROWS:
        return
    sets = np.array_split(np.arange(width), -(-width // _COLUMNS_AT_ONCE))
    compared = [_compare(evidence, features.tolist()) for features in sets]
    changes = sorted((change for found, _ in compared for change in found), reverse=True)
    if not changes:
        return
    real, kept = np.sum([totals for _, totals in compared], axis=0)
    pairs = "; ".join(_describe(evidence, changes))
    if kept < LOST_SHARE * real:
        text = f"Its columns are nearly independent, and keep {max(kept / real, 0):.0%} of their real links: {pairs}."
        yield Finding("independent", text)
    else:
        yield Finding("link", f"Links between columns have changed: {pairs}.")


def _compare(evidence: Evidence, features: list[int]) -> tuple[list[_Change], tuple[float, float]]:
    """The correlations that changed; and the sum of the clear real ones, with how much of it is kept."""
    terms = [(j, term) for j in features for term in _terms(evidence, j)]
    if not terms:
        return [], (0.0, 0.0)
    owners, rng, found = np.array([j for j, _ in terms]), np.random.default_rng(0), []
    for side, blocks in zip(evidence.sides, evidence.blocks, strict=True):
        rows = at_most(len(side), _ROWS, rng)
        matrix = np.empty((len(rows), len(terms)), np.float32)
        for i, (_, term) in enumerate(terms):
            matrix[:, i] = term(side, rows)
        found.append((*block_correlations(matrix, blocks[rows]), len(rows)))
    (real, real_variances, real_rows), (fake, fake_variances, fake_rows) = found
    # A few blocks may agree by luck, so the error is at least that of independent rows.
    independent = (1 - np.minimum(real**2, fake**2)) ** 2 * (1 / real_rows + 1 / fake_rows)
    errors = np.sqrt(np.maximum(real_variances + np.maximum(fake_variances, real_variances), independent))
    is_pair = owners[:, None] < owners
    tolerance = LONG_SERIES_LINK_TOLERANCE if evidence.featurizer.is_long_series else LINK_TOLERANCE
    chance = evidence.chance(int(is_pair.sum()) // len(features))
    excess = np.abs(real - fake) - tolerance - chance * errors
    changes = [
        _Change(abs(real[a, b] - fake[a, b]), (owners[a], owners[b]), real[a, b], fake[a, b])
        for a, b in np.argwhere(is_pair & (excess > 0))
    ]
    is_clear = is_pair & (np.abs(real) > np.maximum(_CLEAR_LINK, chance * np.sqrt(real_variances)))
    return changes, (np.abs(real[is_clear]).sum(), (np.sign(real) * fake)[is_clear].sum())


def _terms(evidence: Evidence, j: int) -> Iterator[Term]:
    featurizer, real = evidence.featurizer, evidence.real.values[:, j]

    def is_common(holders: int) -> bool:
        return _FEWEST_HOLDERS <= holders <= len(real) - _FEWEST_HOLDERS

    if is_common(int(np.isnan(real).sum())):
        yield lambda side, rows: np.isnan(side.values[rows, j])
    if featurizer.categorical[j]:
        counts = pd.Series(real).value_counts()
        for level, holders in counts.iloc[: 1 if len(counts) == 2 else _LABELS].items():
            if is_common(holders):
                yield partial(_has_label, j, level)
        return
    if not featurizer.wanders(j):  # the levels of two random walks correlate by chance
        yield lambda side, rows: centred_ranks(side.values[rows, j])
        if len(pd.unique(real)) > _LABELS:
            yield lambda side, rows: np.abs(centred_ranks(side.values[rows, j]))
    if featurizer.is_series:
        for span, delay in ((1, 0), (1, 1), (featurizer.window, 0)):
            yield partial(_ranked_changes, j, span, delay)


def _has_label(j: int, level: float, side: FeatureMatrix, rows: np.ndarray) -> np.ndarray:
    return side.values[rows, j] == level


def _ranked_changes(j: int, span: int, delay: int, side: FeatureMatrix, rows: np.ndarray) -> Floats:
    """Over the `span` steps that ended `delay` steps ago."""
    runs, first = piece_of_row(side.lengths), rows - delay - span
    is_within = (first >= 0) & (runs[np.maximum(first, 0)] == runs[rows])
    changes = side.values[np.maximum(rows - delay, 0), j] - side.values[np.maximum(first, 0), j]
    return centred_ranks(np.where(is_within, changes, np.nan))


def _describe(evidence: Evidence, changes: list[_Change]) -> list[str]:
    """A clause for each of the columns most at fault, which are those in the most changed pairs."""
    by_pair = {change.columns: change for change in reversed(changes)}  # the largest of each
    left = sorted(by_pair.values(), reverse=True)
    clauses: list[str] = []
    while left and len(clauses) < _CLAUSES:
        culprit = Counter(j for change in left for j in change.columns).most_common(1)[0][0]
        own = [change for change in left if culprit in change.columns]
        left = [change for change in left if culprit not in change.columns]
        partners = evidence.names(sum(change.columns) - culprit for change in own)
        figures = f"a correlation of {own[0].synthetic:.2f}; real data: {own[0].real:.2f}"
        clauses.append(f"{evidence.name(culprit)} {_verb(own[0])} {partners} ({figures})")
    others = dict.fromkeys(j for change in left for j in change.columns)
    return clauses + ([f"and there are more among {listed(map(evidence.name, others))}"] if others else [])


def _verb(change: _Change) -> str:
    if abs(change.synthetic) < LOST_SHARE * abs(change.real):
        return "no longer follows"
    if abs(change.real) < LOST_SHARE * abs(change.synthetic):
        return "has a new link with"
    if change.real * change.synthetic < 0:
        return "goes the wrong way with"
    return "follows too loosely" if abs(change.synthetic) < abs(change.real) else "follows too closely"
