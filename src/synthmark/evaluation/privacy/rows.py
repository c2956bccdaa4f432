"""Whether synthetic rows are real ones: verbatim, with some cells changed, or with a little noise."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.findings import listed
from synthmark.evaluation.privacy.verdict import Check
from synthmark.evaluation.scoring import Scorer
from synthmark.kernels.checks import Floats
from synthmark.metrics import matches
from synthmark.metrics.matches import CellIndex, Excess, Matches
from synthmark.schema.splits import at_most

NAME = "copied rows"
# Fewer real rows cannot show how often rows match by chance.
MIN_ROWS = 10
# A column is named as copied if it is equal in this share of the copied rows.
_COPIED_COLUMN = 0.9
# A generator that is a little off hits rows that are not distinctive more often than real data does. So those are
# copies only where this share of all rows is beyond chance.
MANY_ROWS = 0.25
# A holdout is not held out if this share of it copies the real data.
_SHARED_ROWS = 0.02
# So many matching rows are a copy, even if a small holdout, scaled up, would excuse them.
_NEARLY_ALL = 0.95
_NO_MATCHES = Matches(np.empty(0), np.empty(0, np.intp))


class _Copies(NamedTuple):
    excess: Excess
    real_rows: np.ndarray  # the real row that each one copies
    searched: int


class _Chance(NamedTuple):
    """How real rows match each other, and how held-out rows match them, by one kind of distance."""

    real: Matches
    holdout: Matches
    levels: Sequence[float]


class RowCheck:
    """Equal cells are looked for in every row, and small distances in a sample of a table's rows."""

    def __init__(self, scorer: Scorer, sample: int) -> None:
        self._featurizer, self._real, self._seed, self._sample = scorer.featurizer, scorer.real, scorer.seed, sample
        self.holdout_is_copy = False
        self._columns = self._featurizer.own_columns
        width = len(self._columns)
        self._applies = width > 0 and len(self._real) >= MIN_ROWS
        if not self._applies:
            return
        self._cells = CellIndex(self._cells_of(self._real), scorer.seed)
        self._is_distinctive = self._cells.distinctive_rows()
        self._is_distinctive_twin = self._cells.distinctive_rows(less_a_twin=True)
        own, held = self._cells.match_each_other(), _NO_MATCHES
        if scorer.holdout is not None:
            held = self._match_cells(scorer.holdout)
            self.holdout_is_copy = self._excess(held, _Chance(own, _NO_MATCHES, [0]), few_suffice=False) is not None
        # Held-out rows show what chance gives too, unless they are training rows themselves.
        self._holdout = holdout = None if self.holdout_is_copy else scorer.holdout
        levels = range((width + 1) // 2)  # of differing cells: most must be equal
        self._by_cells = _Chance(own, _NO_MATCHES if holdout is None else held, levels)
        self._by_distance = None
        # A series' rows lie along a path, so distances between single rows say little there.
        if self._featurizer.features and not self._featurizer.is_series:
            self._points = self._featurizer.items(self._real)
            held = _NO_MATCHES if holdout is None else self._match_points(holdout)
            self._by_distance = _Chance(self._match_points(self._real), held, matches.RATIO_LEVELS)

    def run(self, frame: pd.DataFrame, synthetic: FeatureMatrix) -> Check:
        if not self._applies:
            text = f"Copied rows were not assessed: that needs {MIN_ROWS} real rows, and a column that varies."
            return Check(NAME, "not assessed", text)
        by_cells = self._match_cells(synthetic)
        found = list(self._find(synthetic, by_cells))
        if not found:
            return Check(NAME, "passed", self._describe_chance(by_cells))
        copies = max(found, key=lambda copies: len(copies.excess.rows) / copies.searched)
        rows = np.concatenate([copies.excess.rows for copies in found])
        # A view sorts a series by entity and time.
        positions = self._featurizer.schema.encode(frame).rows[rows] if self._featurizer.is_series else rows
        return Check(NAME, "failed", self._describe(synthetic, copies), rows=np.unique(positions).tolist())

    def _cells_of(self, side: FeatureMatrix) -> Floats:
        return side.encoded if len(self._columns) == side.encoded.shape[1] else side.encoded[:, self._columns]

    def _ratios(self, side: FeatureMatrix, among: FeatureMatrix | None = None) -> tuple[np.ndarray, Matches]:
        """For a sample of a side's rows, against the real ones unless `among` names others."""
        rows = at_most(len(side), self._sample, np.random.default_rng(self._seed))
        points = self._points if among is None else self._featurizer.items(among)
        queries = self._featurizer.points(side.values[rows])
        return rows, matches.distance_ratios(points, queries, own_rows=side is self._real and among is None)

    def _find(self, synthetic: FeatureMatrix, by_cells: Matches) -> Iterator[_Copies]:
        excess = self._excess(by_cells, self._by_cells)
        if excess and self._outlasts_controls(excess, synthetic, by_cells, self._by_cells, self._match_cells):
            yield _Copies(excess, by_cells.real_rows[excess.rows], len(synthetic))
        if self._by_distance is not None:
            rows, ratios = self._ratios(synthetic)
            excess = self._excess(ratios, self._by_distance)
            if excess and self._outlasts_controls(excess, synthetic, ratios, self._by_distance, self._match_points):
                yield _Copies(excess._replace(rows=rows[excess.rows]), ratios.real_rows[excess.rows], len(rows))

    def _match_cells(self, side: FeatureMatrix, among: FeatureMatrix | None = None) -> Matches:
        index = self._cells if among is None else CellIndex(self._cells_of(among), self._seed)
        return index.match(self._cells_of(side))

    def _match_points(self, side: FeatureMatrix, among: FeatureMatrix | None = None) -> Matches:
        return self._ratios(side, among)[1]

    def _outlasts_controls(
        self, excess: Excess, synthetic: FeatureMatrix, found: Matches, chance: _Chance, match: Callable[..., Matches]
    ) -> bool:
        """Whether the matches are beyond those of shuffled columns, and those with rows that the generator never saw.

        Real rows may avoid each other by design, as a team's shirt numbers do, and then they understate chance.
        """
        rng, real = np.random.default_rng(self._seed), self._real
        first, second = (
            match(replace(real, values=rng.permuted(real.values, axis=0), encoded=rng.permuted(real.encoded, axis=0)))
            for _ in range(2)
        )
        if self._excess(found, _Chance(first, second, chance.levels)) is None:
            return False
        if self._holdout is None or len(self._holdout) < MIN_ROWS:
            return True
        unseen = match(synthetic, self._holdout)
        if excess.is_distinctive:
            unseen = unseen.among(CellIndex(self._cells_of(self._holdout), self._seed).distinctive_rows(len(real)))
        count = np.count_nonzero(unseen.distances <= excess.level)
        # The chance of a match among as many rows as the real data has, one standard error up.
        share = min((count + np.sqrt(count)) / len(unseen.distances), 1)
        expected = 1 - (1 - share) ** (len(real) / len(self._holdout))
        is_whole_copy = len(excess.rows) > _NEARLY_ALL * len(found.distances) and share < 1 / 2
        return is_whole_copy or len(excess.rows) > matches.MATCH_EXCESS * expected * len(found.distances)

    def _excess(self, found: Matches, chance: _Chance, *, few_suffice: bool = True) -> Excess | None:
        """Many matches with any real rows, or a few with distinctive ones."""
        total = len(found.distances)
        excess = matches.excess_matches(found, chance.real.distances, chance.holdout.distances, chance.levels)
        # Distinct real rows are counted, since a generator that has collapsed hits the same few again and again.
        matched = len(np.unique(found.real_rows[excess.rows])) if excess else 0
        if excess and matched / min(total, len(self._real)) > excess.chance + MANY_ROWS:
            return excess
        found, holdout = (side.among(self._is_distinctive) for side in (found, chance.holdout))
        real = chance.real.among(self._is_distinctive_twin)
        excess = matches.excess_matches(found, real.distances, holdout.distances, chance.levels)
        is_enough = excess and (few_suffice or len(excess.rows) > _SHARED_ROWS * total)
        return excess._replace(is_distinctive=True) if excess and is_enough else None

    def _describe_chance(self, by_cells: Matches) -> str:
        if not self._is_distinctive.any():
            return "No real row is distinctive, and rows match real ones about as often as chance gives."
        verbatim, twins = (side.among(self._is_distinctive).distances == 0 for side in (by_cells, self._by_cells.real))
        return (
            f"No more rows match real ones than chance gives: {verbatim.sum():,} of {len(verbatim):,} equal a "
            f"distinctive real row (real rows among themselves: {twins.sum():,} of {len(twins):,})."
        )

    def _describe(self, synthetic: FeatureMatrix, copies: _Copies) -> str:
        rows, chance = copies.excess.rows, copies.excess.chance
        equal = _equal_cells(synthetic.encoded[rows], self._real.encoded[copies.real_rows])
        exact = equal.all(axis=1).mean()
        how = "exact copies" if exact > 0.9 else "near copies" if exact < 0.1 else "exact or near copies"
        share = len(rows) / copies.searched
        names = np.array([repr(column.name) for column in self._featurizer.schema.modelled])
        is_copied = equal.mean(axis=0) >= _COPIED_COLUMN
        if is_copied.sum() > len(names) / 2 and not is_copied.all():
            columns = f"equal in every column but {listed(names[~is_copied])}"
        else:
            columns = f"{'equal' if is_copied.all() else 'close'} in {listed(names)}"
        return (
            f"It is {'largely' if share > 0.5 else 'partly'} a copy: {len(rows):,} of {copies.searched:,} rows "
            f"({share:.1%}) are {how} of real ones (real data: {chance:.1%}), {columns}."
        )


def _equal_cells(first: Floats, second: Floats) -> np.ndarray:
    return (first == second) | (np.isnan(first) & np.isnan(second))
