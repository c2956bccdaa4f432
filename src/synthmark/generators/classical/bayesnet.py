"""A Bayesian network over binned columns: a Chow-Liu tree, and then further parents where they predict better.

Links are weighed by leave-one-out likelihood, since mutual information favours columns with many levels. A
combination of bins is kept only if enough subjects share it. Its rows otherwise back off to one parent fewer.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.generators.classical.quantile_table import QuantileTable
from synthmark.generators.marginal import Marginal
from synthmark.io.model_file import pack, unpack
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema.schema import Dataset
from synthmark.schema.splits import at_most

MAX_PARENTS = 3  # with a million levels each, the number of a combination still fits in 64 bits
_MOST_BINS = 40
_COARSE_BINS = 4  # of a number that is a second or third parent, where fine bins would leave most combinations empty
_FEWEST_ROWS = 3  # of a combination that is kept, even where `min_subjects` is 1: rarer ones are mostly chance
_CANDIDATES = 12  # the earlier columns, closest first, among which further parents are looked for
_SEARCH_ROWS = 20_000
_SEARCH_CELLS = 100_000_000  # rows times pairs of columns: a few seconds
_BACK_OFF = -1  # in place of a bin: ask the table with one parent fewer


class _Table(NamedTuple):
    """Rows by context and bin, sorted by context. A context numbers a combination of the parents' bins."""

    contexts: np.ndarray
    bins: np.ndarray
    counts: np.ndarray

    def draw(self, contexts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A bin for each context, or _BACK_OFF."""
        totals = np.r_[0, np.cumsum(self.counts)]
        first = totals[np.searchsorted(self.contexts, contexts, "left")]
        last = totals[np.searchsorted(self.contexts, contexts, "right")]
        entries = np.searchsorted(totals[1:], first + rng.random(len(contexts)) * (last - first), "right")
        return np.where(last > first, np.r_[self.bins, _BACK_OFF][entries], _BACK_OFF)


class _Node(NamedTuple):
    column: int
    parents: list[int]
    tables: list[_Table]  # given no parent, the first, the first two, and so on


@dataclass(kw_only=True, eq=False)
class BayesNet(QuantileTable):
    """A Bayesian network. Each column is drawn given a few earlier ones.

    Parameters
    ----------
    parents : int, default 3
        The most that a column may have, from 1 to 3. With 1, the network is a Chow-Liu tree.
    bins : int, optional
        For each number. By default the cube root of the number of rows, and at most 40.

    Examples
    --------
    >>> import numpy as np, synthmark as sm
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> fake = sm.generator("bayesnet", random_state=0).fit(np.c_[x, abs(x)]).sample()
    >>> bool(np.corrcoef(abs(fake[:, 0]), fake[:, 1])[0, 1] > 0.7)
    True
    """

    name = "bayesnet"

    parents: int = MAX_PARENTS
    bins: int | None = None

    def _check_options(self) -> None:
        checks.whole(self.parents, "parents", 1, MAX_PARENTS)
        if self.bins is not None:
            checks.whole(self.bins, "bins", 2, 1000)

    def _join(
        self,
        pieces: list[np.ndarray],
        categorical: list[bool],
        data: Dataset,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        rows, width = len(data.values), len(pieces)
        bins = self.bins or min(int(np.cbrt(rows)) + 1, _MOST_BINS)
        binned, self._edges = [], []
        for own, marginal, is_category in zip(pieces, self._marginals, categorical, strict=True):
            bin_of_piece = np.arange(len(marginal.ends)) if is_category else _bin_of_piece(marginal, bins)
            binned.append(bin_of_piece[own])
            self._edges.append(np.r_[0, marginal.ends[np.diff(bin_of_piece, append=-1) != 0]])
        self._unordered = categorical

        searched = at_most(rows, min(_SEARCH_ROWS, _SEARCH_CELLS // width**2 + 200), rng)
        sample = [own[searched] for own in binned]
        order, gains = _chow_liu_order(sample, deadline)
        self._nodes = []
        for position, column in enumerate(order):
            closest = sorted(order[:position], key=lambda earlier: -gains[earlier, column])[:_CANDIDATES]
            is_linked = bool(closest) and gains[closest[0], column] > 0
            parents = self._choose_parents(column, closest, sample, deadline) if is_linked else []
            tables = _count(binned[column], self._contexts(parents, binned, rows), data)
            self._nodes.append(_Node(column, parents, tables))

    def _choose_parents(
        self, column: int, candidates: list[int], binned: list[np.ndarray], deadline: Deadline
    ) -> list[int]:
        """The closest candidate, and then whichever predicts the column best beside those, while any helps."""
        child, parents = binned[column], candidates[:1]

        def likelihoods(chosen: list[int], fallback: Floats) -> Floats:
            return _left_out_likelihoods(child, self._contexts(chosen, binned, len(child))[-1], fallback)

        current = likelihoods(parents, _shares(child))
        while len(parents) < min(self.parents, len(candidates)) and not deadline.expired:
            trials = {j: likelihoods([*parents, j], current) for j in candidates if j not in parents}
            best = max(trials, key=lambda j: np.log(trials[j]).sum())
            if np.log(trials[best] / current).sum() <= 0:
                break
            parents.append(best)
            current = trials[best]
        return parents

    def _contexts(self, parents: list[int], binned: Any, rows: int) -> list[np.ndarray]:
        """Each row's context under no parent, the first, the first two, and so on."""
        contexts = [np.zeros(rows, np.int64)]
        for position, parent in enumerate(parents):
            bins, count = binned[parent], len(self._edges[parent]) - 1
            if position and not self._unordered[parent]:
                merged = -(-count // _COARSE_BINS)
                bins = -(-bins // merged)  # rounded up, so that the first bin stays alone: it may be "missing" or zero
            contexts.append(contexts[-1] * count + bins)
        return contexts

    def _draw_quantiles(self, rows: int, rng: np.random.Generator) -> Floats:
        binned: dict[int, np.ndarray] = {}
        quantiles = np.empty((rows, len(self._nodes)), order="F")
        for column, parents, tables in self._nodes:
            bins = np.full(rows, _BACK_OFF)
            for table, contexts in zip(tables[::-1], self._contexts(parents, binned, rows)[::-1], strict=True):
                waiting = np.flatnonzero(bins == _BACK_OFF)
                bins[waiting] = table.draw(contexts[waiting], rng)
            edges = self._edges[column]
            unseen = np.flatnonzero(bins == _BACK_OFF)  # a context that no real row had, and nothing to back off to
            bins[unseen] = np.searchsorted(edges[1:-1], rng.random(len(unseen)), "right")
            binned[column] = bins.astype(np.int32)
            quantiles[:, column] = rng.uniform(edges[bins], edges[bins + 1])
        return quantiles

    def _state(self) -> dict[str, Any]:
        tables = [table for node in self._nodes for table in node.tables]
        return super()._state() | {
            "edges": pack(self._edges),
            "nodes": [[node.column, node.parents] for node in self._nodes],
            "tables": {key: pack([getattr(table, key) for table in tables]) for key in ("contexts", "bins", "counts")},
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._edges = unpack(state["edges"])
        self._unordered = [field.unordered for field in self._times.fields]
        arrays = [unpack(state["tables"][key]) for key in ("contexts", "bins", "counts")]
        tables = [_Table(*own) for own in zip(*arrays, strict=True)]
        self._nodes = [
            _Node(column, parents, [tables.pop(0) for _ in range(len(parents) + 1)])
            for column, parents in state["nodes"]
        ]


def _bin_of_piece(marginal: Marginal, bins: int) -> np.ndarray:
    """Neighbouring pieces make bins of about equal shares. Missing values, and each of a few values, have their own."""
    if len(marginal.ends) <= bins:
        return np.arange(len(marginal.ends))
    middles = (marginal.starts + marginal.ends) / 2
    groups = np.where(np.isnan(marginal.lows), -1, np.floor(middles * bins))
    return np.unique(groups, return_inverse=True)[1]


def _shares(bins: np.ndarray) -> Floats:
    """For each row, the share of rows in its bin."""
    return np.bincount(bins)[bins] / len(bins)


def _left_out_likelihoods(bins: np.ndarray, contexts: np.ndarray, fallback: Floats) -> Floats:
    """Each row's probability of its bin, as the other rows of its context give it.

    Rows in combinations that are too rare to be kept, and one imagined row, vote as `fallback` does.
    """
    context = pd.factorize(contexts)[0]
    cell = pd.factorize(context * (int(bins.max()) + 1) + bins)[0]
    in_cell = np.bincount(cell)[cell]
    kept = np.where(in_cell >= _FEWEST_ROWS, in_cell, 0)
    kept_without = np.where(in_cell > _FEWEST_ROWS, in_cell - 1, 0)
    in_context = np.bincount(context)[context]
    kept_in_context = np.bincount(context, kept > 0)[context] - kept + kept_without
    return (kept_without + (in_context - kept_in_context) * fallback) / in_context


def _chow_liu_order(binned: list[np.ndarray], deadline: Deadline) -> tuple[list[int], Floats]:
    """The columns as Prim's algorithm adds them to a maximum spanning tree, and what each tells of each later one."""
    shares = [_shares(bins) for bins in binned]
    gains = np.zeros((len(binned), len(binned)))
    order, waiting = [0], list(range(1, len(binned)))
    strongest = np.full(len(binned), -np.inf)
    while waiting and not deadline.expired:
        newest = order[-1]
        for j in waiting:
            gains[newest, j] = np.log(_left_out_likelihoods(binned[j], binned[newest], shares[j]) / shares[j]).mean()
        strongest = np.maximum(strongest, gains[newest])
        order.append(waiting.pop(int(np.argmax(strongest[waiting]))))
    return order + waiting, gains


def _count(bins: np.ndarray, contexts: list[np.ndarray], data: Dataset) -> list[_Table]:
    """A table for each number of parents. Each row counts in the fullest one that may keep its combination."""
    tables = []
    rows = np.arange(len(bins))
    for context in contexts[:0:-1]:
        cell = pd.factorize(pd.factorize(context[rows])[0] * (int(bins.max()) + 1) + bins[rows])[0]
        sharers = data.sharing.take(rows).count(cell.astype(float))[2]
        is_kept = (sharers[cell] >= data.schema.min_subjects) & (np.bincount(cell)[cell] >= _FEWEST_ROWS)
        is_listed = np.isin(context[rows], context[rows[is_kept]])
        tables.append(_tabulate(context[rows[is_listed]], np.where(is_kept, bins[rows], _BACK_OFF)[is_listed]))
        rows = rows[~is_kept]
    tables.append(_tabulate(contexts[0][rows], bins[rows]))
    return tables[::-1]


def _tabulate(contexts: np.ndarray, bins: np.ndarray) -> _Table:
    counts = pd.DataFrame({"context": contexts, "bin": bins}).groupby(["context", "bin"]).size()
    keys = (counts.index.get_level_values(level).to_numpy(np.int64) for level in ("context", "bin"))
    return _Table(next(keys), next(keys), counts.to_numpy(np.int64))
