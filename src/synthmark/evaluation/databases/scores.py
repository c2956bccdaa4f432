"""How alike two databases are, by the scores of SyntheRela (arXiv 2410.03411). A similarity of 1 is the best."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from synthmark.evaluation.databases.side import Matrix, Side
from synthmark.kernels.checks import Floats
from synthmark.metrics.applicability import NotApplicable
from synthmark.metrics.columns import binned, correlations, kolmogorov_smirnov, shape_errors
from synthmark.metrics.learners import detector_auc
from synthmark.schema.database.keys import ForeignKey
from synthmark.schema.splits import at_most

_JOINED_ROWS = 100_000  # of each side of a join
_DETECTED_ROWS = 10_000  # of each side; the AUC's standard error is then under 0.005

# By name: a title, and what it means.
SCORES = {
    "cardinality": ("Children per parent", "1 less the Kolmogorov-Smirnov distance, averaged over the foreign keys."),
    "shapes": ("Column shapes", "1 less each column's Kolmogorov-Smirnov distance or total variation, on average."),
    "one_join_trends": ("Trends, one join", "How alike pairs of a child's and its parent's columns are."),
    "two_join_trends": ("Trends, two joins", "The same for a grandparent, and for two parents of one child."),
    "detector_auc": (
        "Detector AUC",
        "On the subjects with their children's aggregates. 0.5 is chance, and 1 is worst.",
    ),
}


class Trend(NamedTuple):
    """Two tables that joins bring together. `errors` has a row for each column of one, and a column for the other's."""

    joins: int
    names: tuple[list[str], list[str]]
    errors: Floats
    are_numbers: np.ndarray  # as `errors`
    units: int  # the fewest rows that any of the tables has on either side


class Likeness(NamedTuple):
    cardinality: dict[str, float]  # by foreign key, as text
    shapes: dict[str, float]  # by table
    trends: list[Trend]
    detectors: dict[str, float]  # by table that has children
    subject: str | None

    @property
    def scores(self) -> dict[str, float]:
        """NaN where there is nothing to score."""
        by_joins = [_mean([1 - _mean(t.errors) for t in self.trends if t.joins == joins]) for joins in (1, 2)]
        detector = self.detectors.get(str(self.subject), np.nan)
        means = [_mean(list(self.cardinality.values())), _mean(list(self.shapes.values())), *by_joins, detector]
        return dict(zip(SCORES, means, strict=True))


def likeness(real: Side, other: Side, seed: int) -> Likeness:
    """Every score of `other` against `real`."""
    schema, rng = real.schema, np.random.default_rng(seed)
    cardinality = {str(k): 1 - kolmogorov_smirnov(real.children(k), other.children(k)) for k in schema.foreign_keys}
    drawn = [name for name in schema.names if name not in schema.reference and len(real.tables[name])]
    shapes = {name: _shape_similarity(real.matrix(name), other.matrix(name)) for name in drawn}
    trends = [_trend(real, other, first, second, rng) for first, second in _joins(schema.foreign_keys)]
    parents = {schema.subject, *(key.parent for key in schema.foreign_keys)}
    detectors = {name: _detect(real, other, name, rng) for name in drawn if name in parents}
    return Likeness(cardinality, shapes, trends, detectors, schema.subject)


def _mean(values: list[float] | Floats) -> float:
    known = np.asarray(values, float)[~np.isnan(values)]
    return float(known.mean()) if known.size else np.nan


def _shape_similarity(real: Matrix, other: Matrix) -> float:
    return 1 - _mean(shape_errors(real.values, other.values, real.categorical)) if len(other.values) else 0.0


def _joins(keys: list[ForeignKey]) -> Iterator[tuple[list[ForeignKey], list[ForeignKey]]]:
    """Pairs of paths up from one child table. An empty path stays in the child."""
    for key in keys:
        yield [], [key]
        yield from (([], [key, above]) for above in keys if above.child == key.parent)
    yield from (([a], [b]) for a, b in combinations(keys, 2) if a.child == b.child)


def _trend(
    real: Side, other: Side, first: list[ForeignKey], second: list[ForeignKey], rng: np.random.Generator
) -> Trend:
    child = second[0].child
    ends = [path[-1].parent if path else child for path in (first, second)]

    def joined(side: Side) -> list[Matrix]:
        starts, reached = at_most(len(side.tables[child]), _JOINED_ROWS, rng), []
        for path in (first, second):
            rows = starts
            for key in path:
                rows = np.append(side.lineage.rows_of(key), -1)[np.maximum(rows, -1)]
            reached.append(rows)
        is_joined = (reached[0] >= 0) & (reached[1] >= 0)
        return [side.matrix(end).rows(rows[is_joined]) for end, rows in zip(ends, reached, strict=True)]

    (a, b), (other_a, other_b) = joined(real), joined(other)
    are_numbers = ~np.logical_or.outer(np.array(a.categorical, bool), np.array(b.categorical, bool))
    errors = np.full(are_numbers.shape, 1.0 if len(a.values) else np.nan)
    if len(a.values) and len(other_a.values) and errors.size:
        errors = _pair_errors((a, b), (other_a, other_b), are_numbers)
    units = min(len(a.values), len(other_a.values), *(len(side.tables[end]) for side in (real, other) for end in ends))
    return Trend(len(first) + len(second), (a.names, b.names), errors, are_numbers, units)


def _pair_errors(real: tuple[Matrix, Matrix], other: tuple[Matrix, Matrix], are_numbers: np.ndarray) -> Floats:
    """Half the change of the correlation for two numbers, and else the total variation of the contingency table."""
    width = len(real[0].names)
    sides = [np.hstack([a.values, b.values]) for a, b in (real, other)]
    theirs, ours = (correlations(values)[:width, width:] for values in sides)
    errors = np.abs(theirs - np.nan_to_num(ours)) / 2
    categorical = real[0].categorical + real[1].categorical
    codes = [[binned(x[:, j], sides[0][:, j], kind) for x in sides] for j, kind in enumerate(categorical)]
    levels = [max(side.max() for side in column) + 1 for column in codes]
    for i, j in np.argwhere(~are_numbers):
        cells = [a * levels[width + j] + b for a, b in zip(codes[i], codes[width + j], strict=True)]
        if (size := levels[i] * levels[width + j]) > _JOINED_ROWS:  # too sparse a table to hold whole
            distinct, index = np.unique(np.concatenate(cells), return_inverse=True)
            cells, size = np.split(index, [len(cells[0])]), len(distinct)
        shares = [np.bincount(side, minlength=size) / len(side) for side in cells]
        errors[i, j] = np.abs(shares[0] - shares[1]).sum() / 2
    return errors


def _detect(real: Side, other: Side, table: str, rng: np.random.Generator) -> float:
    sides = [side.with_aggregates(table) for side in (real, other)]
    size = min(_DETECTED_ROWS, *(len(side.values) for side in sides))
    values = [side.values[at_most(len(side.values), size, rng)] for side in sides]
    try:
        return detector_auc(values[0], values[1], sides[0].categorical, seed=int(rng.integers(2**31)))
    except NotApplicable:
        return np.nan
