"""What the order of the rows shows: whether values follow the last row, and whether a sort would explain that."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column

OUT_OF_PLACE = 0.01  # clock changes and late messages put a few rows out of order
ROWS_OF_A_RUN = 3  # on average, at least

_MOST_ROWS, _STRETCHES = 300_000, 10  # longer data is judged on so many rows, in so many stretches
_MOST_VOTERS = 40  # columns
_FEWEST_STEPS = 8  # below this, no correlation means anything
_FOLLOWS = 0.5  # the correlation of a series' value with its last one
_FOLLOWS_DESPITE_LABELS, _JUMPING = 0.85, 0.4  # where a label changes in so many rows, as a log's does not
_HELD = 0.5  # a column that keeps its value on more of its steps is judged by the others
_FAR_LAG, _NEARER = 8, 0.85  # in a sorted table a row is no nearer to the next one than to the eighth
_HARDLY_LEFT = 0.05  # of a column's spread; with less left by the sorted ones, it is as good as sorted itself
_NEARLY_SORTED = 5 * OUT_OF_PLACE


class SampledRows:
    """The columns of a frame, or of some long stretches of it, as numbers."""

    def __init__(self, frame: pd.DataFrame, columns: list[Column]) -> None:
        if len(frame) > _MOST_ROWS:
            size = _MOST_ROWS // _STRETCHES
            starts = np.linspace(0, len(frame) - size, _STRETCHES).astype(int)
            frame = frame.iloc[(starts[:, None] + np.arange(size)).ravel()]
        self.frame, self.columns = frame, columns
        self._codes: dict[Hashable, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def numbers(self, column: Column) -> Floats:
        return column.encode(self.frame[column.name])

    def codes(self, *names: Hashable) -> np.ndarray:
        """Numbers the rows by their values in these columns."""
        codes = np.zeros(len(self), np.intp)
        for name in names:
            if name not in self._codes:
                self._codes[name] = pd.factorize(self.frame[name], use_na_sentinel=False)[0]
            codes = pd.factorize(codes * len(self) + self._codes[name])[0]
        return codes

    @cached_property
    def ranks(self) -> dict[Hashable, Floats]:
        """Of the numbers that vary, from 0 to 1, so that no outlier decides."""
        numeric = [c for c in self.columns if c.role == "number" and c.low < c.high]
        numeric = numeric[:: -(-len(numeric) // _MOST_VOTERS) or 1]
        return {c.name: pd.Series(self.numbers(c)).rank(pct=True).to_numpy() for c in numeric}

    @cached_property
    def labels(self) -> list[Hashable]:
        return [column.name for column in self.columns if column.role == "category"]


class Runs:
    """The rows parted by some keys, each part in the file's order."""

    def __init__(self, rows: SampledRows, keys: list[Hashable], clock: Hashable = None) -> None:
        self.rows, self.keys, self.clock = rows, keys, clock
        codes = rows.codes(*keys)
        self.count = int(codes.max()) + 1
        self._order = np.argsort(codes, kind="stable")
        self._codes = codes[self._order]

    def pairs(self, x: np.ndarray, lag: int = 1) -> tuple[Any, Any]:
        """Each value with the one `lag` rows later in its run."""
        x, within = x[self._order], self._codes[lag:] == self._codes[:-lag]
        return x[:-lag][within], x[lag:][within]

    def steps(self, x: np.ndarray, lag: int = 1) -> Floats:
        earlier, later = self.pairs(x, lag)
        steps = later - earlier
        return steps[~np.isnan(steps)]

    @cached_property
    def moving(self) -> list[Floats]:
        """The ranks of the numbers that change within runs."""
        others = (x for name, x in self.rows.ranks.items() if name not in [*self.keys, self.clock])
        return [x for x in others if len(steps := self.steps(x)) >= _FEWEST_STEPS and steps.any()]

    def roughness(self, among: list[Floats]) -> float:
        """The mean step of these columns."""
        return float(np.mean([np.abs(steps).mean() for x in among if len(steps := self.steps(x))] or [1.0]))

    def follow_last_row(self) -> bool:
        """Whether most numbers are correlated with their last value.

        Rows that belong together repeat values too. So a column that mostly holds its value has a vote only if its
        changes are small as well, or if no other column has one.
        """
        changes = [np.count_nonzero(self.steps(self.rows.codes(name))) for name in self.rows.labels]
        bar = _FOLLOWS_DESPITE_LABELS if max(changes, default=0) > _JUMPING * len(self.rows) else _FOLLOWS
        votes, spare_votes = [], []
        for x in self.moving:
            earlier, later = self.pairs(x)
            is_held = earlier == later
            if is_held.mean() > _HELD and not _are_correlated(earlier[~is_held], later[~is_held], bar):
                spare_votes.append(_are_correlated(earlier, later, bar))
            else:
                votes.append(_are_correlated(earlier, later, bar))
        return _is_majority(votes or spare_votes)

    def could_be_sorted(self) -> bool:
        """Whether the rows are sorted or grouped by some columns, and that explains why the others follow."""
        ties = self._ties_of_a_sort()
        in_order = [x for x in ties.moving if is_sorted(ties.steps(x), _NEARLY_SORTED)]
        if ties.count == 1 and not in_order:
            return False
        residuals = [(_unexplained(x, in_order), x) for x in ties.moving]
        unsorted = [left for left, x in residuals if np.nanstd(left) > _HARDLY_LEFT * np.nanstd(x)]
        if not unsorted:  # a sort's later columns start afresh with each earlier one, and a trend does not
            return not any(is_sorted(self.steps(x), _NEARLY_SORTED) for x in in_order)
        return not ties.drift(unsorted)

    def _ties_of_a_sort(self) -> "Runs":
        """The runs, parted by each further column that they are sorted or grouped by."""
        for name in [*self.rows.labels[:_MOST_VOTERS], *self.rows.ranks]:
            changes = np.count_nonzero(self.steps(self.rows.codes(name)))
            if not changes or ROWS_OF_A_RUN * (self.count + changes) > len(self.rows):
                continue
            if name in self.rows.ranks and not is_sorted(self.steps(self.rows.ranks[name]), _NEARLY_SORTED):
                continue
            parted = Runs(self.rows, [*self.keys, name], self.clock)
            if parted.count - self.count >= (1 - _NEARLY_SORTED) * changes:  # hardly any value comes back
                return parted._ties_of_a_sort()
        return self

    def drift(self, among: list[Floats]) -> bool:
        """Whether most of these columns are nearer to their next value than to a later one in the same run."""
        usual_length = np.median(np.bincount(self._codes)[self._codes])
        far_lag = int(np.clip(usual_length // 2, 2, _FAR_LAG))
        sizes = [[np.abs(self.steps(x, lag)) for lag in (1, far_lag)] for x in among]
        return _is_majority([len(far) > 0 and near.mean() < _NEARER * far.mean() for near, far in sizes])


def is_sorted(steps: Floats, out_of_place: float = OUT_OF_PLACE) -> bool:
    """Oldest or newest first."""
    forward, backward = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(forward + backward > 0 and min(forward, backward) <= out_of_place * (forward + backward))


def _are_correlated(earlier: Floats, later: Floats, bar: float) -> bool:
    """Above the bar, and by three standard errors."""
    pairs = pd.DataFrame({"earlier": earlier, "later": later}).dropna()
    return len(pairs) > 0 and bool(pairs.corr().iloc[0, 1] > max(bar, 3 / np.sqrt(len(pairs))))


def _unexplained(x: Floats, others: list[Floats]) -> Floats:
    """What a line in the others leaves of x."""
    design = np.nan_to_num(np.column_stack([np.ones(len(x)), *others]), nan=0.5)
    is_known = ~np.isnan(x)
    return x - design @ np.linalg.lstsq(design[is_known], x[is_known])[0]


def _is_majority(votes: list[bool]) -> bool:
    return sum(votes) > len(votes) / 2
