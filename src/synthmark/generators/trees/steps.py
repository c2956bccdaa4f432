"""How one column of a series takes its next step: an offset from a base, given features of the recent past.

Everything refers to one table with a row for each step. A cell is named by its offset from the current row's start,
and a feature is the difference of two cells. Cell 0 is always zero, so a plain value is a difference too.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from synthmark.generators.marginal import Marginal, is_discrete
from synthmark.generators.trees.conditional import Conditional, is_hurried, ridge, ridge_rows
from synthmark.generators.trees.dichotomies import ROWS_PER_DICHOTOMY, BoostingParameters, Feature, feature_edges
from synthmark.generators.trees.screening import standardised
from synthmark.io.model_file import stored
from synthmark.kernels._ext.boosting import bin_values
from synthmark.kernels._ext.stepping import ColumnStep
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema.columns import Column
from synthmark.schema.splits import at_most

HISTORY = 8  # rows back that every step sees
FEW_LEVELS = 40  # a column with no more values is drawn as such, and not as an offset
_COUNTING = 0.7  # unless it takes one and the same step in this share of the rows
_BORROWED_FEATURES, _PROBE_ROWS = 14, 3000
_ROWS_PER_FEATURE = 60  # a short series would fit more borrowed features to its noise
_MOST_ROWS = 10 * ROWS_PER_DICHOTOMY  # a dichotomy reads only a sample, so more rows would add little but memory
_LIKENESS_FEATURES = 40  # categories are grouped by their rows' first features


class LagMatrix(NamedTuple):
    """The training table, and what its columns hold."""

    table: Floats
    rows: np.ndarray  # those that follow another row of their run
    positions: dict[int, int]  # of the moving columns, in the chain
    guides: dict[int, int]  # for a moving column, the known one that says where it is heading
    unordered: set[int]
    known: dict[int, list[int]]  # for each moving column: the calendar, and the constants that it may draw on
    others: dict[int, list[int]]  # and the other moving columns that it may draw on, in chain order
    lags: Sequence[int] = ()  # further rows back, such as a day
    drivers: Collection[int] = ()  # those of the others that are drawn whole beforehand, so their next value is known
    scale: int = 0  # the known column that holds the size of the steps, if any
    is_centred: bool = False  # whether the value is itself an offset, from what was expected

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
    point_masses: Floats  # of the values themselves
    reach: float  # a value this near a point mass is moved onto it
    scale: int  # the cell in whose units the offset is drawn, or 0
    adds_line: bool  # whether it counts from the linear prediction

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
        """`is_seen` says at which of the matrix's rows the column has a real value."""
        every_row = matrix.rows[is_seen] if is_seen.any() else matrix.rows
        rows = every_row[at_most(len(every_row), _MOST_ROWS, np.random.default_rng(0))]
        probe, is_category = probe_of(rows), column in matrix.unordered
        # With no time for trees, nothing would pull a sum of steps back, so it is a linear autoregression.
        is_linear = is_hurried(deadline)
        if is_linear:
            base, pairs = 0, [(matrix.cell(column, 1), 0)]
            pairs += [(matrix.guides[column], 0)] if column in matrix.guides else []
        else:
            base = 0 if is_category else _best_base(matrix, column, matrix.others[column], probe)
            pairs = _own_features(matrix, column, base) + _borrowed_features(matrix, column, base, probe)
        unordered = [pair[1] == 0 and pair[0] % matrix.table.shape[1] in matrix.unordered for pair in pairs]
        target = matrix.read((column, base), rows)
        if base:
            target = _tidied(target) if described.decimals is None else np.round(target, described.decimals)
        weights = _linear_weights(matrix, pairs, unordered, rows, target)
        line = sum(weight * matrix.read(pair, rows) for pair, weight in zip(pairs, weights, strict=True))
        may_add_line = matrix.is_centred or (is_linear and not is_category)
        adds_line = may_add_line and bool(_costs(np.array([target - line, target]), 0).argmin() == 0)
        scale = matrix.scale if base or matrix.is_centred else 0
        target = (target - line * adds_line) / (matrix.read((scale, 0), rows) if scale else 1)
        codes, edges = _binned_features(matrix, pairs, unordered, weights, rows)
        likeness = (x / max(x.std(), 1) for x in codes.T[:_LIKENESS_FEATURES]) if is_category else None
        discrete = is_discrete(target, described.decimals)
        model = Conditional.fit(
            target, codes, [*unordered, False], boosting, deadline, likeness=likeness, discrete=discrete
        )
        levels = Marginal.of_numbers(matrix.table[every_row, column], discrete=discrete or is_category)
        reach = _reach(matrix, column, levels, probe) if base else 0.0
        point_masses = levels.lows[levels.lows == levels.highs]
        return cls(column, base, np.array(pairs, np.intp), weights, edges, model, point_masses, reach, scale, adds_line)

    def compiled(self, described: Column) -> ColumnStep:
        dichotomies, marginal = self.model.dichotomies, self.model.marginal
        edge_starts = np.r_[0, np.cumsum([len(cuts) for cuts in self.edges])].astype(np.intp)
        return ColumnStep(
            self.column, self.base, self.cells, self.weights, np.concatenate(self.edges), edge_starts,
            dichotomies.branches, dichotomies.biases, dichotomies.limits, dichotomies.trees,
            dichotomies.tree_starts, dichotomies.bin_edges,
            marginal.ends, marginal.lows, marginal.highs,
            described.low, described.high, 0.0 if described.decimals is None else 10.0**described.decimals,
            self.point_masses, self.reach, self.scale, self.adds_line,
        )  # fmt: skip

    def to_state(self) -> dict[str, Any]:
        return stored(self, "column base cells weights edges point_masses reach scale adds_line") | {
            "model": self.model.to_state()
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], width: int, history: int = HISTORY, ahead: int = 0) -> "Step":
        """Compiled code trusts the cells, so they must lie within so many rows before and after the current one."""
        step = cls(**state)
        step.model = Conditional.from_state(state["model"], len(state["edges"]))
        cells = np.r_[step.cells.ravel(), step.base, step.scale]
        fits = step.cells.shape == (len(step.weights), 2) and len(step.edges) == len(step.weights) + 1
        is_within = -history * width <= cells.min() <= cells.max() < (1 + ahead) * width
        if not (fits and is_within and 0 < step.column < width):
            raise ValueError("its steps are damaged")
        return step


def _linear_weights(
    matrix: LagMatrix, pairs: list[tuple[int, int]], unordered: list[bool], rows: np.ndarray, target: Floats
) -> Floats:
    """A label's code has no weight."""
    picked = ridge_rows(np.arange(len(rows)))
    features = np.column_stack([_tidied(matrix.read(pair, rows[picked])) for pair in pairs]) * ~np.array(unordered)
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
    last = matrix.cell(column, 1)
    moves = matrix.read((column, last), probe)
    if len(moves) and (usual := np.median(moves)) and np.mean(moves == usual) >= _COUNTING:  # as an age does
        return last
    if len(np.unique(matrix.table[:, column])) <= FEW_LEVELS:
        return 0
    # Where steps are far longer than bins are wide, the value itself loses nothing, and cannot drift.
    ranked, steps = np.sort(matrix.read((column, 0), probe)), np.abs(moves)
    if np.median(steps) > 4 * np.quantile(np.diff(ranked[np.linspace(0, len(ranked) - 1, 33).astype(int)]), 0.6):
        return 0
    bases = [0, last]
    for other in others:
        if other not in matrix.unordered:
            is_earlier = matrix.positions[other] < matrix.positions[column]
            bases += [matrix.cell(other, lag) for lag in ((0, 1) if is_earlier else (1,))]
            bases += [matrix.cell(other, -1)] * (other in matrix.drivers)

    offsets = np.array([matrix.read((column, base), probe) for base in bases])
    costs = _costs(offsets, 0.05 * steps.mean())
    costs[1:] += 0.2  # an offset can drift, so it must be clearly better than the value itself
    return bases[costs.argmin()]


def _costs(offsets: Floats, least: float) -> Floats:
    """How hard each row of offsets is to model: by its typical size, and by its mean one."""
    sizes = np.abs(offsets - np.median(offsets, axis=1, keepdims=True))
    sizes += least or 0.05 * sizes.mean() or 1.0
    return np.log(sizes).mean(axis=1) + np.log(sizes.mean(axis=1))


def _reach(matrix: LagMatrix, column: int, levels: Marginal, probe: np.ndarray) -> float:
    """A sensor that reports on a lattice stays on it, which a sum of steps would not by itself."""
    steps = np.abs(matrix.read((column, matrix.cell(column, 1)), probe))
    on_point_masses = np.diff(levels.ends, prepend=0)[levels.lows == levels.highs].sum()
    return float(np.quantile(steps[steps > 0], 0.1) * (0.45 if on_point_masses > 0.7 else 1e-4)) if steps.any() else 0.0


def _tidied(x: Floats) -> Floats:
    """Rounded to eleven digits, so that differences that are equal but for their last bits form one value."""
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
        heading = matrix.guides[column]
        pairs += [(heading, 0), (heading, past(1)), (heading, matrix.cell(heading, 1))]
    for lag in matrix.lags:
        pairs += [(past(lag), 0)] + [(past(lag), past(lag + 1))] * (column not in matrix.unordered)
    return pairs


def _borrowed_features(matrix: LagMatrix, column: int, base: int, probe: np.ndarray) -> list[tuple[int, int]]:
    """The other columns' values, steps and gaps to the base that say most about the offset or its size."""
    pairs = []
    for other in matrix.others[column]:
        newest = int(matrix.positions[other] > matrix.positions[column])
        pairs.append((matrix.cell(other, newest), 0))
        if other not in matrix.unordered:
            pairs.append((matrix.cell(other, newest), matrix.cell(other, newest + 1)))
            if other in matrix.drivers:
                pairs += [(matrix.cell(other, -1), other), (matrix.cell(other, 1), matrix.cell(other, 2))]
            pairs += [(matrix.cell(other, newest), base)] * (base not in (0, matrix.cell(other, newest)))
    most = min(_BORROWED_FEATURES, len(matrix.rows) // _ROWS_PER_FEATURE + 1)
    if len(pairs) <= most:
        return pairs

    # Greedily, with what is already chosen taken out, so that near twins do not fill the list.
    own = [(matrix.cell(column, 1), 0), (matrix.cell(column, 1), matrix.cell(column, 2))]
    x = standardised(np.column_stack([matrix.read(pair, probe) for pair in [*own, *pairs, (column, base)]]))
    gram = x.transpose(0, 2, 1) @ x
    chosen: list[int] = []
    for turn in range(len(own) + most):
        left = np.diagonal(gram, axis1=1, axis2=2)[:, :-1] + 0.01
        merit = (gram[:, -1, :-1] ** 2 / left).sum(axis=0)
        merit[chosen] = -1
        chosen.append(best := turn if turn < len(own) else int(merit.argmax()))
        gram = gram - gram[:, :, [best]] * gram[:, [best], :] / left[:, best, None, None]
    return [pairs[i - len(own)] for i in chosen[len(own) :]]
