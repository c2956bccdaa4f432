"""One column given some features: a balanced tree of binary choices (nested dichotomies) over the column's bins."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from synthmark.generators.trees.staircase import Location
from synthmark.io.model_file import stored
from synthmark.kernels._ext.boosting import TREE, bin_values, draw_quantiles, fit_dichotomy, logits
from synthmark.kernels.checks import Floats
from synthmark.kernels.sampling import systematic_counts
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.locks import cached_property
from synthmark.runtime.threads import parallel_map

FEATURE_BINS = 254
ROWS_PER_DICHOTOMY = 30_000
_ROWS_FOR_LIMITS, _MARGIN = 20, 0.5  # rows on each side, and log-odds: see NestedDichotomies.limits
_MOST_LEAVES = 50  # `min_rows` shrinks until a table could fill so many leaves,
_SMALLEST_LEAF = 10  # but no further than this: smaller leaves tell who was in the table
_LEAST_CALIBRATED = 20  # fewer rows than this need not have the training rate
# Newton's method for the shift of log-odds that gives a rate: its steps, its longest one, and its tolerance in rows.
_NEWTON_STEPS, _LONGEST_SHIFT, _ROWS_OFF = 6, 0.5, 0.2
# Features that explain this share of a dichotomy's variance can place a row more closely than its bin.
_SHARP = 0.2
_CERTAIN = 30  # log-odds
_PRIOR_ROWS = 3  # pull a rare category's mean towards that of all rows


class BoostingParameters(NamedTuple):
    """`evidence` is the gain, in deviance and beyond chance, that a split must bring; boosting ends with none."""

    bins: int
    rounds: int
    rate: float
    evidence: float
    min_rows: int


class Feature(NamedTuple):
    values: Floats
    unordered: bool = False


def feature_edges(feature: Feature) -> Floats:
    """Midpoints between real values, so that none is stored. They are denser in the tails."""
    values, counts = np.unique(feature.values[~np.isnan(feature.values)], return_counts=True)
    most = FEATURE_BINS
    if len(values) <= most:
        cuts = np.arange(1, len(values))
    elif feature.unordered:
        cuts = np.arange(1, most)  # categories are numbered by frequency, so the rarest share a bin
    else:
        weights = np.cumsum(np.minimum(counts, np.quantile(counts, 0.9) + counts.sum() / most / 4))
        even = np.linspace(0, 1, most + 1)[1:-1]
        cuts = np.unique(np.searchsorted(weights, weights[-1] * (even + (1 - np.cos(np.pi * even)) / 2) / 2) + 1)
        cuts = cuts[cuts < len(values)]
    return values[cuts - 1] + (values[cuts] - values[cuts - 1]) / 2


def binned(columns: Sequence[Floats], edges: Sequence[Floats], rows: int) -> np.ndarray:
    codes = np.empty((rows, len(columns)), np.uint8)
    for j, (x, cuts) in enumerate(zip(columns, edges, strict=True)):
        bin_values(x, cuts, codes[:, j])
    return codes


class _Range(NamedTuple):
    """The edges at which a dichotomy's bins begin, are parted, and end."""

    low: int
    cut: int
    high: int

    @property
    def halves(self) -> tuple[tuple[int, int], tuple[int, int]]:
        return (self.low, self.cut), (self.cut, self.high)


class _Node(NamedTuple):
    bias: float
    trees: np.ndarray = np.zeros(0, TREE)
    limits: tuple[float, float] = (-np.inf, np.inf)
    explained: float = 0.0  # the share of the outcome's variance


class _Training:
    """One column's rows in the order of their bins, so that each dichotomy has a stretch of them."""

    def __init__(
        self,
        bins: np.ndarray,
        bin_edges: Floats,
        codes: np.ndarray,
        unordered: Sequence[bool],
        boosting: BoostingParameters,
        deadline: Deadline,
        location: Location | None,
    ) -> None:
        self._edges, self._codes, self._deadline, self._location = bin_edges, codes, deadline, location
        # A small table would learn nothing with the full `min_rows`.
        small_leaf = max(len(bins) // _MOST_LEAVES, _SMALLEST_LEAF)
        self._min_rows = min(boosting.min_rows, small_leaf)
        self._settings = boosting.rate, boosting.evidence, self._min_rows, boosting.rounds
        self._order = np.argsort(bins, kind="stable")
        self._firsts = np.searchsorted(bins[self._order], np.arange(len(bin_edges)))
        self._starts = np.r_[0, np.cumsum(codes.max(axis=0, initial=0).astype(np.intc) + 1)].astype(np.intc)
        self._kinds = np.array(unordered, np.uint8)

    def fit(self, parted: _Range) -> _Node:
        no_share, yes_share = np.diff(self._edges[list(parted)])
        bias = float(np.log(yes_share / no_share))
        low, cut, high = self._firsts[list(parted)]
        rarer = min(cut - low, high - cut)
        if not len(self._kinds) or rarer < 2 or self._deadline.expired:
            return _Node(bias)

        count = min(high - low, ROWS_PER_DICHOTOMY)
        picked = low + np.arange(count) * (high - low) // count
        rows, yes = self._order[picked], picked >= cut
        codes, trees = self._codes[rows], np.zeros(0, TREE)
        if self._location:
            trees = self._location.staircase(codes, rows, yes.view(np.uint8), bias)
        if len(rows) >= 2 * self._min_rows:
            offsets = bias + logits(trees, self._codes, rows)
            boosted = fit_dichotomy(codes, yes.view(np.uint8), self._starts, self._kinds, offsets, *self._settings)
            trees = np.concatenate([trees, boosted])
        if rarer < _ROWS_FOR_LIMITS:
            return _Node(bias, trees)
        scores = bias + logits(trees, self._codes, rows)
        limits = scores[yes].min() - _MARGIN, scores[~yes].max() + _MARGIN
        return _Node(bias, trees, limits, 1 - np.mean((yes - expit(scores)) ** 2) / yes.var())


@dataclass
class NestedDichotomies:
    """Dichotomy i parts two ranges of bins. branches[i] holds what follows no and yes: a dichotomy, or -1 - bin."""

    bin_edges: Floats
    branches: np.ndarray
    biases: Floats
    # A score below the first never meant yes in training, and one above the second never no. A series keeps to
    # these, since over many steps even a tiny chance of the impossible comes up.
    limits: Floats
    tree_starts: np.ndarray
    trees: np.ndarray

    @classmethod
    def fit(
        cls,
        bins: np.ndarray,
        bin_edges: Floats,
        codes: np.ndarray,
        unordered: Sequence[bool],
        boosting: BoostingParameters,
        deadline: Deadline,
        preferred: np.ndarray | None = None,
        is_optional: np.ndarray | None = None,
        location: Location | None = None,
        has_gaps: bool = False,
    ) -> "NestedDichotomies":
        """`preferred` gives, for each edge, the depth at which a dichotomy should part there.

        An edge that `is_optional` is used only below a dichotomy that its features all but settle. With
        `has_gaps`, the first bin is that of missing values, and is parted off first since it has causes of its own.
        """
        training = _Training(bins, bin_edges, codes, unordered, boosting, deadline, location)
        required = np.arange(len(bin_edges)) if is_optional is None else np.flatnonzero(~is_optional)
        ranges = [_Range(*required[list(halved)]) for halved in _halvings(bin_edges[required], preferred, has_gaps)]
        nodes: dict[_Range, _Node] = {}
        while ranges:
            nodes |= dict(zip(ranges, parallel_map(training.fit, ranges), strict=True))
            parted = {(low, high) for low, _, high in nodes}
            sharp = [half for whole in ranges if nodes[whole].explained > _SHARP for half in whole.halves]
            ranges = [_halved(bin_edges, *half) for half in sharp if half not in parted and half[1] - half[0] > 1]

        # Edges at which nothing is parted are dropped, and the bins between the others numbered afresh.
        used = np.unique([0, len(bin_edges) - 1, *(cut for _, cut, _ in nodes)])
        numbers = {(low, high): i for i, (low, _, high) in enumerate(nodes)}
        branches = [numbers.get(half, -1 - np.searchsorted(used, half[0])) for whole in nodes for half in whole.halves]
        return cls(
            bin_edges[used],
            np.array(branches, np.intp).reshape(-1, 2),
            np.array([node.bias for node in nodes.values()]),
            np.array([node.limits for node in nodes.values()]).reshape(-1, 2),
            np.cumsum([0, *(len(node.trees) for node in nodes.values())], dtype=np.intp),
            np.concatenate([np.zeros(0, TREE), *(node.trees for node in nodes.values())]),
        )

    def to_state(self) -> dict[str, np.ndarray]:
        return stored(self, "bin_edges branches biases limits tree_starts trees")

    def check(self, features: int) -> None:
        """Compiled code trusts these arrays, so a loaded model must prove that every index is in range."""
        count, used = len(self.biases), self.trees["features"] if self.trees.dtype == TREE else np.array([-1])
        follows = (self.branches > np.arange(count)[:, None]) | (self.branches < 0)
        sound = (
            self.branches.shape == (count, 2)
            and self.limits.shape == (count, 2)
            and len(self.bin_edges) == count + 2
            and (follows & (self.branches < count) & (self.branches >= -1 - count)).all()
            and len(self.tree_starts) == count + 1
            and (np.diff(self.tree_starts, prepend=0, append=len(self.trees)) >= 0).all()
            and ((used >= 0) & (used < features)).all()
        )
        if not sound:
            raise ValueError("its trees are damaged")

    def _logits(self, node: int, codes: np.ndarray, rows: np.ndarray) -> Floats:
        return self.biases[node] + logits(self.trees[self.tree_starts[node] : self.tree_starts[node + 1]], codes, rows)

    def draw(self, codes: np.ndarray, rng: np.random.Generator, calibrated: bool) -> Floats:
        """A quantile for each row. Calibrated, every dichotomy says yes at its training rate, to within a row."""
        quantiles, waiting = np.empty(len(codes)), [(0 if len(self.biases) else -1, rng.permutation(len(codes)))]
        while waiting:
            node, rows = waiting.pop()
            if node < 0:
                low, high = self.bin_edges[-1 - node], self.bin_edges[-node]
                quantiles[rows] = low + (high - low) * _stratified(len(rows), rng)
            elif len(rows):
                scores = self._logits(node, codes, rows)
                is_crowd = calibrated and len(rows) >= _LEAST_CALIBRATED
                probabilities = _at_rate(scores, expit(self.biases[node])) if is_crowd else expit(scores)
                yes = systematic_counts(probabilities, rng) > 0
                waiting += [(self.branches[node, 0], rows[~yes]), (self.branches[node, 1], rows[yes])]
        return quantiles

    def draw_singly(self, codes: np.ndarray, rng: np.random.Generator) -> Floats:
        """As an uncalibrated `draw`, and far quicker on few rows. But a rare bin may then get none by chance."""
        arrays = self.branches, self.biases, self.tree_starts, self.trees, self.bin_edges
        return draw_quantiles(*arrays, codes, _stratified(len(codes), rng))

    def draw_within(
        self, codes: np.ndarray, low: Floats, high: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """A quantile between each row's bounds, and the probability that a free draw would have fallen there."""
        quantiles, total, rows = (low + high) / 2, np.zeros(len(codes)), np.arange(len(codes))
        waiting = [(0 if len(self.biases) else -1, np.ones(len(codes)))]
        while waiting:
            node, probabilities = waiting.pop()
            first, last = self._spans[node] if node >= 0 else self.bin_edges[[-1 - node, -node]]
            start, stop = np.maximum(low, first), np.minimum(high, last)
            if not (start < stop).any():
                continue
            if node >= 0:
                yes = expit(self._logits(node, codes, rows))
                waiting += [
                    (self.branches[node, 0], probabilities * (1 - yes)),
                    (self.branches[node, 1], probabilities * yes),
                ]
            else:
                weights = probabilities * np.maximum(stop - start, 0) / (last - first)
                total += weights
                taken = rng.random(len(rows)) * total < weights  # a reservoir of one
                quantiles[taken] = (start + (stop - start) * rng.random(len(rows)))[taken]
        return quantiles, total

    @cached_property
    def _spans(self) -> Floats:
        spans = np.zeros((len(self.biases), 2))
        for node in reversed(range(len(spans))):
            no, yes = self.branches[node]
            spans[node] = (
                spans[no, 0] if no >= 0 else self.bin_edges[-1 - no],
                spans[yes, 1] if yes >= 0 else self.bin_edges[-yes],
            )
        return spans


def _stratified(n: int, rng: np.random.Generator) -> Floats:
    """Uniform numbers in random order, one in each of n equal parts of the range."""
    return (rng.permutation(n) + rng.random(n)) / max(n, 1)


def _halvings(edges: Floats, preferred: np.ndarray | None, has_gaps: bool) -> Iterator[_Range]:
    """Every dichotomy down to single bins, parents first."""
    waiting = [(0, len(edges) - 1)]
    for low, high in waiting:
        if high - low > 1:
            parted = _Range(0, 1, high) if has_gaps and low == 0 else _halved(edges, low, high, preferred)
            yield parted
            waiting += parted.halves


def _halved(edges: Floats, low: int, high: int, preferred: np.ndarray | None = None) -> _Range:
    """At the preferred edge, or else where the rows are parted most evenly."""
    inner = slice(low + 1, high)
    cost = np.abs(edges[inner] - (edges[low] + edges[high]) / 2) if preferred is None else preferred[inner]
    return _Range(low, low + 1 + int(cost.argmin()), high)


def _at_rate(scores: Floats, rate: float) -> Floats:
    """Probabilities from the scores, all shifted alike so that their mean is the rate."""
    odds = np.exp(np.clip(scores, -_CERTAIN, _CERTAIN))
    for _ in range(_NEWTON_STEPS):
        probabilities = odds / (1 + odds)
        excess = probabilities.sum() - rate * len(odds)
        if abs(excess) < _ROWS_OFF:
            break
        slope = np.sum(probabilities * (1 - probabilities)) + 1e-9
        odds *= np.exp(-np.clip(excess / slope, -_LONGEST_SHIFT, _LONGEST_SHIFT))
    return probabilities


def group_categories(x: Floats, likeness: Iterable[Floats]) -> tuple[Floats, np.ndarray, np.ndarray]:
    """Orders categories so that halving them keeps similar ones together, by their rows' mean `likeness`.

    Returns the categories, their counts, and the depth of the cut at each edge between them.
    """
    values, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    sums = [np.bincount(codes, column - column.mean()) for column in likeness]
    means = np.column_stack([np.zeros(len(values)), *sums]) / (counts[:, None] + _PRIOR_ROWS)
    order, depths, waiting = np.arange(len(values)), np.zeros(len(values) + 1), [(0, len(values), 0)]
    for low, high, depth in waiting:
        if high - low > 1:
            members = order[low:high]
            if high - low > 2:
                centred = means[members] - np.average(means[members], axis=0, weights=counts[members])
                axis = np.linalg.eigh(np.einsum("ci,c,cj->ij", centred, counts[members], centred))[1][:, -1]
                order[low:high] = members = members[np.argsort(centred @ axis, kind="stable")]
            cut = low + 1 + int(np.abs(np.cumsum(counts[members])[:-1] - counts[members].sum() / 2).argmin())
            depths[cut] = depth
            waiting += [(low, cut, depth + 1), (cut, high, depth + 1)]
    return values[order], counts[order], depths
