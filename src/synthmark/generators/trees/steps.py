"""How one column of a series takes its next step: an offset from a base, given features of the recent past.

Everything refers to one table with a row for each step. A cell is named by its offset from the current row's start,
and a feature is the difference of two cells. Cell 0 is always zero, so a plain value is a difference too.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from synthmark.generators.marginal import Marginal, is_discrete
from synthmark.generators.trees.conditional import Conditional, is_hurried, ridge, ridge_rows
from synthmark.generators.trees.dichotomies import ROWS_PER_DICHOTOMY, BoostingParameters, Feature, feature_edges
from synthmark.generators.trees.guide import BLOCK
from synthmark.generators.trees.screening import standardised
from synthmark.kernels._ext.boosting import bin_values
from synthmark.kernels._ext.stepping import ColumnStep
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import standard_deviation
from synthmark.runtime.deadline import Deadline
from synthmark.schema.columns import Column
from synthmark.schema.splits import at_most

HISTORY = 8
_REGIME_STEPS = 100
_BORROWED_FEATURES, _PROBE_ROWS, _FEW_LEVELS = 14, 3000, 40
_MOST_ROWS = 10 * ROWS_PER_DICHOTOMY  # a dichotomy reads only a sample, so more rows would add little but memory
_LIKENESS_FEATURES = 40  # categories are grouped by their rows' first features


class LagMatrix(NamedTuple):
    """The training table, and what its columns hold."""

    table: Floats
    rows: np.ndarray  # those that follow another row of their run
    positions: dict[int, int]  # of the moving columns, in the chain
    guides: dict[int, int]
    unordered: set[int]
    known: dict[int, list[int]]  # for each moving column: the calendar, and the constants that it may draw on
    others: dict[int, list[int]]  # and the other moving columns that it may draw on, in chain order

    def cell(self, column: int, lag: int = 0) -> int:
        return column - lag * self.table.shape[1]

    def read(self, pair: Sequence[int], rows: np.ndarray) -> Floats:
        flat, starts = self.table.ravel(), rows * self.table.shape[1]
        return flat[starts + pair[0]] - flat[starts + pair[1]]


def probe_of(rows: np.ndarray) -> np.ndarray:
    """A few thousand of the rows, which is enough to choose features by."""
    return rows[:: max(len(rows) // _PROBE_ROWS, 1)]


@dataclass
class Step:
    column: int
    base: int
    cells: np.ndarray
    weights: Floats
    edges: list[Floats]
    model: Conditional
    levels: Marginal  # of the values themselves
    reach: float  # a value this near a heap is moved onto it
    is_regime: bool  # it changes too seldom to learn when, so in a guided run it just follows its guide

    @classmethod
    def fit(
        cls,
        matrix: LagMatrix,
        column: int,
        described: Column,
        is_seen: np.ndarray,
        boosting: BoostingParameters,
        deadline: Deadline,
    ) -> "Step":
        """`is_seen` says at which of the sheet's rows the column has a real value."""
        every_row = matrix.rows[is_seen] if is_seen.any() else matrix.rows
        rows = every_row[at_most(len(every_row), _MOST_ROWS, np.random.default_rng(0))]
        probe, is_category = probe_of(rows), column in matrix.unordered
        if is_hurried(deadline):
            base = 0 if is_category else _best_base(matrix, column, [], probe)
            pairs = [(matrix.cell(column, 1), 0)]
        else:
            base = 0 if is_category else _best_base(matrix, column, matrix.others[column], probe)
            pairs = _own_features(matrix, column, base) + _borrowed_features(matrix, column, base, probe)
        unordered = [pair[1] == 0 and pair[0] % matrix.table.shape[1] in matrix.unordered for pair in pairs]
        target = matrix.read((column, base), rows)
        if base:
            target = _tidied(target) if described.decimals is None else np.round(target, described.decimals)
        weights = _linear_weights(matrix, pairs, rows, target) * ~np.array(unordered)
        codes, edges = _binned_features(matrix, pairs, unordered, weights, rows)
        likeness = (x / max(x.std(), 1) for x in codes.T[:_LIKENESS_FEATURES]) if is_category else None
        discrete = is_discrete(target, described.decimals)
        model = Conditional.fit(
            target, codes, [*unordered, False], boosting, deadline, likeness=likeness, discrete=discrete
        )
        levels = Marginal.of_numbers(matrix.table[every_row, column], discrete=discrete or is_category)
        changes = np.flatnonzero(matrix.read((column, matrix.cell(column, 1)), every_row))
        spells = np.diff(changes, prepend=0, append=len(every_row))
        is_regime = bool(column in matrix.guides and spells.mean() > _REGIME_STEPS and np.median(spells) > BLOCK)
        return cls(
            column,
            base,
            np.array(pairs, np.intp),
            weights,
            edges,
            model,
            levels,
            _reach(matrix, column, levels, probe) if base else 0.0,
            is_regime,
        )

    def compiled(self, described: Column) -> ColumnStep:
        dichotomies, marginal = self.model.dichotomies, self.model.marginal
        edge_starts = np.r_[0, np.cumsum([len(cuts) for cuts in self.edges])].astype(np.intp)
        return ColumnStep(
            self.column, self.base, self.cells, self.weights, np.concatenate(self.edges), edge_starts,
            dichotomies.branches, dichotomies.biases, dichotomies.limits, dichotomies.trees,
            dichotomies.tree_starts, dichotomies.bin_edges,
            marginal.ends, marginal.lows, marginal.highs,
            described.low, described.high, 0.0 if described.decimals is None else 10.0**described.decimals,
            self.levels.lows[self.levels.lows == self.levels.highs], self.reach,
        )  # fmt: skip

    def nearest_level(self, heading: Floats) -> Floats:
        levels = self.levels.lows
        return levels[np.searchsorted(levels[:-1] + np.diff(levels) / 2, heading)]

    def recalibrated(self, x: Floats, heading: Floats) -> Floats:
        """A long run whose spread has gone astray, as where rare spells die out early, is mapped by rank onto the real
        distribution. The further off it was, the more its guide decides the ranks."""
        real = self.levels.values_at((np.arange(len(x)) + 0.5) / len(x))
        got, wanted = standard_deviation(x), standard_deviation(real)
        miss = abs(got - wanted) / max(got, wanted, 1e-300)
        if miss < 0.1:
            return x
        out = np.empty(len(x))
        out[np.argsort(x + miss**4 * heading, kind="stable")] = real
        return out

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any], width: int) -> "Step":
        parts: dict[str, Any] = {
            "model": Conditional.from_state(state["model"], len(state["edges"])),
            "levels": Marginal(**state["levels"]),
        }
        step = cls(**(state | parts))
        cells = np.r_[step.cells.ravel(), step.base]
        fits = step.cells.shape == (len(step.weights), 2) and len(step.edges) == len(step.weights) + 1
        if not (fits and 0 < step.column < width and -HISTORY * width <= cells.min() <= cells.max() < width):
            raise ValueError("its steps are damaged")
        return step


def _linear_weights(matrix: LagMatrix, pairs: list[tuple[int, int]], rows: np.ndarray, target: Floats) -> Floats:
    picked = ridge_rows(np.arange(len(rows)))
    features = np.column_stack([_tidied(matrix.read(pair, rows[picked])) for pair in pairs])
    return ridge(features, np.clip(target[picked], *np.quantile(target, [0.002, 0.998])))[0]


def _binned_features(
    matrix: LagMatrix, pairs: list[tuple[int, int]], unordered: list[bool], weights: Floats, rows: np.ndarray
) -> tuple[np.ndarray, list[Floats]]:
    """The codes and edges of the features, and last of the linear prediction. One at a time is held as floats."""
    codes, edges = np.empty((len(rows), len(pairs) + 1), np.uint8), []

    def add(x: Floats, is_unordered: bool) -> None:
        edges.append(feature_edges(Feature(x, is_unordered)))
        bin_values(x, edges[-1], codes[:, len(edges) - 1])

    prediction = np.zeros(len(rows))
    for pair, is_unordered, weight in zip(pairs, unordered, weights, strict=True):
        x = _tidied(matrix.read(pair, rows))
        add(x, is_unordered)
        prediction += weight * x
    add(prediction, False)
    return codes, edges


def _best_base(matrix: LagMatrix, column: int, others: list[int], probe: np.ndarray) -> int:
    """Zero, a column's last value or an earlier column's new one: whichever leaves the most predictable offset."""
    if len(np.unique(matrix.table[:, column])) <= _FEW_LEVELS:
        return 0
    # Where steps are far longer than bins are wide, the value itself loses nothing, and cannot drift.
    ranked, steps = (
        np.sort(matrix.read((column, 0), probe)),
        np.abs(matrix.read((column, matrix.cell(column, 1)), probe)),
    )
    if np.median(steps) > 4 * np.quantile(np.diff(ranked[np.linspace(0, len(ranked) - 1, 33).astype(int)]), 0.6):
        return 0
    bases = [0, matrix.cell(column, 1)]
    for other in others:
        if other not in matrix.unordered:
            is_earlier = matrix.positions[other] < matrix.positions[column]
            bases += [matrix.cell(other, lag) for lag in ((0, 1) if is_earlier else (1,))]

    offsets = np.array([matrix.read((column, base), probe) for base in bases])
    sizes = np.abs(offsets - np.median(offsets, axis=1, keepdims=True)) + (0.05 * steps.mean() or 1.0)
    costs = np.log(sizes).mean(axis=1) + np.log(sizes.mean(axis=1))
    costs[1:] += 0.2  # an offset can drift, so it must be clearly better than the value itself
    return bases[costs.argmin()]


def _reach(matrix: LagMatrix, column: int, levels: Marginal, probe: np.ndarray) -> float:
    """A sensor that reports on a lattice stays on it, which a sum of steps would not by itself."""
    steps = np.abs(matrix.read((column, matrix.cell(column, 1)), probe))
    on_heaps = np.diff(levels.ends, prepend=0)[levels.lows == levels.highs].sum()
    return float(np.quantile(steps[steps > 0], 0.1) * (0.45 if on_heaps > 0.7 else 1e-4)) if steps.any() else 0.0


def _tidied(x: Floats) -> Floats:
    """Rounded to eleven digits, so that differences that are equal but for their last bits form one heap."""
    return np.round(x, 10 - int(np.log10(max(np.ptp(x), 1e-280))))


def _own_features(matrix: LagMatrix, column: int, base: int) -> list[tuple[int, int]]:
    def past(lag: int) -> int:
        return matrix.cell(column, lag)

    pairs = [(past(1), 0), *((known, 0) for known in matrix.known[column])]
    if column in matrix.unordered:
        pairs += [(past(2), 0), (past(HISTORY), 0)]
    else:
        pairs += [
            (past(1), past(2)),
            (past(2), past(3)),
            (past(3), past(4)),
            (past(1), past(3)),
            (past(1), past(HISTORY)),
        ]
    if base not in (0, past(1)):
        pairs += [(base, 0), (past(1), base), (past(1), base - matrix.table.shape[1])]
    if column in matrix.guides:
        pairs += [(matrix.guides[column], 0), (matrix.guides[column], past(1))]
    return pairs


def _borrowed_features(matrix: LagMatrix, column: int, base: int, probe: np.ndarray) -> list[tuple[int, int]]:
    """The other columns' values, steps and gaps to the base that say most about the offset or its size."""
    pairs = []
    for other in matrix.others[column]:
        newest = int(matrix.positions[other] > matrix.positions[column])
        pairs.append((matrix.cell(other, newest), 0))
        if other not in matrix.unordered:
            pairs.append((matrix.cell(other, newest), matrix.cell(other, newest + 1)))
            pairs += [(matrix.cell(other, newest), base)] * (base not in (0, matrix.cell(other, newest)))
    if len(pairs) <= _BORROWED_FEATURES:
        return pairs

    # Greedily, with what is already chosen taken out, so that near twins do not fill the list.
    own = [(matrix.cell(column, 1), 0), (matrix.cell(column, 1), matrix.cell(column, 2))]
    x = standardised(np.column_stack([matrix.read(pair, probe) for pair in [*own, *pairs, (column, base)]]))
    gram = x.transpose(0, 2, 1) @ x
    chosen: list[int] = []
    for turn in range(len(own) + _BORROWED_FEATURES):
        left = np.diagonal(gram, axis1=1, axis2=2)[:, :-1] + 0.01
        merit = (gram[:, -1, :-1] ** 2 / left).sum(axis=0)
        merit[chosen] = -1
        chosen.append(best := turn if turn < len(own) else int(merit.argmax()))
        gram = gram - gram[:, :, [best]] * gram[:, [best], :] / left[:, best, None, None]
    return [pairs[i - len(own)] for i in chosen[len(own) :]]
