"""Independent rows: a chain of columns, each modelled given the ones before it."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from synthmark.generators.marginal import Marginal, is_discrete
from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.requests.quotas import level_of, rank_within
from synthmark.generators.trees.conditional import Conditional, is_hurried, ridge, ridge_rows
from synthmark.generators.trees.dichotomies import BoostingParameters, Feature, binned, feature_edges
from synthmark.kernels._ext.boosting import bin_values
from synthmark.kernels.checks import Floats
from synthmark.kernels.sampling import systematic_counts
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress
from synthmark.runtime.threads import spans
from synthmark.schema.rules.relations import FunctionalDependency
from synthmark.schema.time_parts import Field

MAX_PARENTS = 40
_HURRIED_PARENTS = 2  # where the time limit is too short for more
_SCREENED_ROWS = 2000  # enough to tell which columns are correlated
_LIKENESS_COLUMNS, _LIKENESS_LEVELS = 60, 6  # categories are grouped by so many columns, and so many levels of a parent
LEAST_BATCH = 300  # calibration needs a crowd, so a small sample is cut from a larger one
_LEAST_POOL, _LARGEST_POOL = 2000, 1 << 18
NEARLY_LINEAR = 0.8  # R² in normal scores
_BIGGEST_POINT_MASS_OF_A_LINE = 0.15
_EDGE = 1e-9
_ROWS_AT_ONCE = 1 << 16  # keeps temporary arrays small beside the table


@dataclass
class Link:
    """One column of the chain. A known column is only a feature, and has neither `model` nor `lookup`."""

    column: int
    unordered: bool
    decimals: int | None
    edges: Floats  # bin it as a feature
    marginal: Marginal  # of a category: its values, most frequent first
    parents: list[int] = field(default_factory=list)  # positions in the chain
    lines: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # see Chain._predictions
    line_edges: list[Floats] = field(default_factory=list)
    residual: bool = False  # whether `model` is of the normal score less its prediction
    model: Conditional | None = None
    lookup: FunctionalDependency | None = None

    def feature(self, x: Floats) -> Floats:
        if not self.unordered:
            return x
        return np.searchsorted(self.marginal.ends[:-1], np.mean(self.marginal.span_of(x), axis=0)).astype(float)


class _Rows:
    """The columns so far, in the three forms that later columns use."""

    def __init__(self, n: int, width: int, real: Sequence[Floats] = ()) -> None:
        """`real` holds the columns of a fit, which are read where they are."""
        self.values = np.empty((n, 0 if real else width), order="F")
        self.scores, self.codes = np.zeros((n, width), order="F"), np.empty((n, width), np.uint8, order="F")
        self._real = real

    def column(self, position: int) -> Floats:
        return self._real[position] if self._real else self.values[:, position]

    def set(self, position: int, link: Link, x: Floats) -> None:
        self.values[:, position] = x
        self.encode(position, link)

    def encode(self, position: int, link: Link) -> None:
        """Works out a column's codes and scores from its values."""
        for span in spans(len(self.codes), _ROWS_AT_ONCE):
            x = self.column(position)[span]
            bin_values(link.feature(x), link.edges, self.codes[span, position])
            if not link.unordered:
                self.scores[span, position] = link.marginal.normal_scores(x)

    def take(self, rows: np.ndarray) -> "_Rows":
        taken = copy.copy(self)
        taken.values, taken.scores, taken.codes = (
            np.asfortranarray(a[rows]) for a in (self.values, self.scores, self.codes)
        )
        return taken


@dataclass
class Chain:
    links: list[Link]

    @classmethod
    def fit(
        cls,
        values: Floats,
        fields: Sequence[Field],
        boosting: BoostingParameters,
        rng: np.random.Generator,
        deadline: Deadline,
        *,
        known: int = 0,
        lookups: Sequence[FunctionalDependency] = (),
    ) -> "Chain":
        """The first `known` columns are given when drawing. The rest go from most to fewest distinct values."""
        distinct = [len(np.unique(x)) for x in values.T]
        order = [*range(known), *sorted(range(known, len(fields)), key=lambda j: -distinct[j])]
        chain, rows = cls([]), _Rows(len(values), len(order), real=[values[:, j] for j in order])
        directions = np.zeros((len(order), min(len(values), _SCREENED_ROWS)), np.float32)
        with Progress("Fitting trees", len(order)) as progress:
            for position, column in enumerate(order):
                x, (unordered, decimals, _) = values[:, column], fields[column]
                discrete = is_discrete(x, decimals)
                link = Link(column, unordered, decimals, np.zeros(0), _marginal(x, unordered, discrete))
                link.edges = feature_edges(Feature(link.feature(x), unordered))
                rows.encode(position, link)
                directions[position] = _unit_vector(rows.codes[:_SCREENED_ROWS, position])
                settling = [r for r in lookups if r.value == column and r.key in order[:position]]
                if settling and not np.isnan(values[:, settling[0].key]).any():
                    link.lookup = settling[0]
                elif position >= known:
                    share = deadline.share(len(order) - position)
                    link.parents = chain._strongest(directions, _HURRIED_PARENTS if is_hurried(share) else MAX_PARENTS)
                    chain._fit_link(link, rows, discrete, boosting, rng, share)
                chain.links.append(link)
                progress.advance()
        return chain

    def _fit_link(
        self,
        link: Link,
        rows: _Rows,
        discrete: bool,
        boosting: BoostingParameters,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        position = len(self.links)
        x, score = rows.column(position), rows.scores[:, position]
        numeric = [p for p in link.parents if not self.links[p].unordered]
        predictions: list[Floats] = []
        if numeric and not link.unordered and link.marginal.missing < 1:
            # One line in raw values, for sums; one in normal scores, for monotone links, which may use the first.
            there = ~np.isnan(x)
            picked = ridge_rows(np.flatnonzero(there))
            link.lines = np.zeros((2, len(numeric) + 2))
            inputs = np.column_stack([self.links[p].marginal.filled(rows.column(p)[picked]) for p in numeric])
            link.lines[0, :-2], link.lines[0, -1] = ridge(inputs, x[picked], 1e-7)
            raw = self._predictions(link, rows)[0][picked]
            inputs = np.column_stack([rows.scores[picked[:, None], numeric], link.marginal.normal_scores(raw)])
            link.lines[1, :-1], link.lines[1, -1] = ridge(inputs, score[picked])
            predictions = self._predictions(link, rows)
            link.line_edges = [feature_edges(Feature(prediction)) for prediction in predictions]
            shares = np.diff(link.marginal.ends, prepend=0)[~np.isnan(link.marginal.lows)]
            smooth = not discrete and shares.max() < _BIGGEST_POINT_MASS_OF_A_LINE * shares.sum()
            unexplained = np.var((score - predictions[1])[there]) / (np.var(score[there]) or 1)
            link.residual = bool(smooth and there.sum() > 3 * len(numeric) + 10 and unexplained < 1 - NEARLY_LINEAR)
        if link.residual:
            x = np.where(np.isnan(x), np.nan, score - predictions[1])
        unordered = [self.links[p].unordered for p in link.parents] + [False] * len(predictions)
        likeness = islice(self._likeness(rows, link.parents), _LIKENESS_COLUMNS) if link.unordered else None
        codes = self._codes(link, rows, predictions)
        link.model = Conditional.fit(
            x, codes, unordered, boosting, deadline, likeness=likeness, discrete=discrete and not link.residual
        )

    def _strongest(self, directions: np.ndarray, most: int) -> list[int]:
        """All earlier columns, or in a wide table those most correlated with the next, so that cost stays linear."""
        position = len(self.links)
        usable = [p for p, link in enumerate(self.links) if link.lookup is None or not link.unordered]
        strength = np.abs(directions[:position] @ directions[position])[usable]
        return sorted(usable[i] for i in np.argsort(-strength, kind="stable")[:most])

    def _likeness(self, rows: _Rows, parents: list[int]) -> Iterator[Floats]:
        for p in parents:
            if self.links[p].unordered:
                yield from (2.0 * (rows.codes[:, p] == level + 1) for level in range(_LIKENESS_LEVELS))
            else:
                yield rows.scores[:, p]

    def _predictions(self, link: Link, rows: _Rows) -> list[Floats]:
        """The linear prediction of the raw value, and of the normal score."""
        if not link.lines.size:
            return []
        raw, score = (np.full(len(rows.values), intercept) for intercept in link.lines[:, -1])
        for i, p in enumerate(p for p in link.parents if not self.links[p].unordered):
            raw += link.lines[0, i] * self.links[p].marginal.filled(rows.column(p))
            score += link.lines[1, i] * rows.scores[:, p]
        return [raw, score + link.lines[1, -2] * link.marginal.normal_scores(raw)]

    @staticmethod
    def _codes(link: Link, rows: _Rows, predictions: list[Floats]) -> np.ndarray:
        return np.ascontiguousarray(
            np.hstack([rows.codes[:, link.parents], binned(predictions, link.line_edges, len(rows.codes))])
        )

    def draw(self, n: int, rng: np.random.Generator, known: Floats | None = None) -> Floats:
        """n rows. With no known columns, each column's distribution is matched to the training one."""
        if known is None:
            return self._in_order(self._begin(n, len(self.links), rng))
        rows = _Rows(n, len(self.links))
        for position, link in enumerate(self.links):
            rows.set(
                position,
                link,
                known[:, position] if position < known.shape[1] else self._draw_link(link, rows, rng, False),
            )
        return self._in_order(rows)

    def _in_order(self, rows: _Rows) -> Floats:
        return rows.values[:, np.argsort([link.column for link in self.links])]

    def _draw_link(self, link: Link, rows: _Rows, rng: np.random.Generator, calibrated: bool) -> Floats:
        if link.lookup is not None:
            return link.lookup.value_for(rows.values[:, [other.column for other in self.links].index(link.lookup.key)])
        assert link.model is not None
        predictions = self._predictions(link, rows)
        x = link.model.marginal.values_at(
            link.model.dichotomies.draw(self._codes(link, rows, predictions), rng, calibrated)
        )
        if link.residual:
            quantiles = ndtr(x + predictions[1])
            if calibrated:
                ranked = np.argsort(x + predictions[1])[: np.count_nonzero(~np.isnan(x))]
                stratified = (np.arange(len(ranked)) + rng.random(len(ranked))) / max(len(ranked), 1)
                quantiles[ranked] = link.marginal.missing + (1 - link.marginal.missing) * stratified
            x = link.marginal.present_at(quantiles)
        return x if link.decimals is None else np.round(x, link.decimals)

    def draw_given(
        self, n: int, bounds: Mapping[int, tuple[float, float]], most: int, rng: np.random.Generator
    ) -> Floats:
        """Up to about `most` rows within the bounds, from n proposals.

        A bounded column is drawn within its bounds, and the chance of that becomes the row's weight. Rows are then
        picked by weight, so the columns before it follow the condition too; only those picked are completed.
        """
        rows, weights = _Rows(n, len(self.links)), np.ones(n)
        last = max(position for position, link in enumerate(self.links) if link.column in bounds)
        for position, link in enumerate(self.links):
            if link.column in bounds:
                x, probabilities = self._draw_link_within(link, rows, *bounds[link.column], rng)
                weights *= probabilities
            else:
                x = self._draw_link(link, rows, rng, False)
            rows.set(position, link, x)
            if position == last:
                if not weights.any():
                    return np.empty((0, len(self.links)))
                # A row whose weight is the cap is taken once; the few above it, more than once.
                cap = max(np.sum(weights**2) / weights.sum() * 1.5, weights.sum() / most)
                rows = rows.take(_picks(weights / cap, rng))
        return self._in_order(rows)

    def draw_counts(self, column: int, levels: Floats, counts: np.ndarray, rng: np.random.Generator) -> Floats:
        """Rows that have each level of the column so many times.

        A free draw up to that column supplies most of their beginnings. What a level still lacks is drawn given it,
        as in `draw_given`. Only then are the rows completed.
        """
        position = [link.column for link in self.links].index(column)
        link, starts = self.links[position], self._begin(max(counts.sum(), LEAST_BATCH), position + 1, rng)
        groups = level_of(levels, starts.values[:, position])
        parts = [starts.values[rank_within(groups) < np.append(counts, 0)[groups]]]
        seen = np.bincount(groups[groups >= 0], minlength=len(counts))
        lacking = np.maximum(counts - seen, 0)
        sizes = np.clip(4 * lacking * len(groups) // np.maximum(seen, 1), _LEAST_POOL, _LARGEST_POOL)
        pool = self._begin(sizes.max(), position, rng)
        for i in np.flatnonzero(lacking):
            rows = pool.take(rng.choice(sizes.max(), sizes[i], replace=False))
            rows.values[:, position], weights = self._draw_link_within(link, rows, levels[i], levels[i], rng)
            if weights.any():
                parts.append(rows.values[_picks(weights * (lacking[i] / weights.sum()), rng)])
        begun = rng.permutation(np.concatenate(parts))
        return self.draw(len(begun), rng, begun[:, : position + 1])

    def _begin(self, n: int, length: int, rng: np.random.Generator) -> _Rows:
        rows = _Rows(n, len(self.links))
        for position, link in enumerate(self.links[:length]):
            rows.set(position, link, self._draw_link(link, rows, rng, True))
        return rows

    def _draw_link_within(
        self, link: Link, rows: _Rows, low: float, high: float, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        if link.model is None:
            x = self._draw_link(link, rows, rng, False)
            return x, Bounds(low, high).holds(x).astype(float)
        half = 0 if link.decimals is None or link.unordered else 0.499 * 10.0**-link.decimals
        predictions, marginal = (
            self._predictions(link, rows),
            link.marginal if link.residual and not np.isnan(low) else link.model.marginal,
        )
        starts, stops = marginal.span_of(np.array([low - half, high + half]))
        first, last = starts[0], stops[1]
        if last - first < _EDGE:  # a value that is no point mass: its neighbours speak for it
            first, last = max(first - 1e-3, 0), min(last + 1e-3, 1)
        if link.residual and not np.isnan(low):
            first, last = (
                link.model.marginal.span_of(np.clip(ndtri(end), -9, 9) - predictions[1])[0] for end in (first, last)
            )
        ones = np.ones(len(rows.codes))
        quantiles, probabilities = link.model.dichotomies.draw_within(
            self._codes(link, rows, predictions), first * ones, last * ones, rng
        )
        x = link.model.marginal.values_at(quantiles)
        if link.residual:
            x = link.marginal.present_at(ndtr(x + predictions[1]))
        return np.clip(x if link.decimals is None else np.round(x, link.decimals), low, high), probabilities

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Chain":
        links = []
        for saved in state["links"]:
            features = len(saved["parents"]) + len(saved["line_edges"])
            parts: dict[str, Any] = {
                "marginal": Marginal(**saved["marginal"]),
                "model": saved["model"] and Conditional.from_state(saved["model"], features),
                "lookup": saved["lookup"] and FunctionalDependency(**saved["lookup"]),
            }
            links.append(Link(**(saved | parts)))
        return cls(links)


def _unit_vector(codes: np.ndarray) -> Floats:
    """Centred, so that the product of two is their correlation."""
    centred = codes - codes.mean()
    return centred / (np.linalg.norm(centred) or 1)


def _picks(expected: Floats, rng: np.random.Generator) -> np.ndarray:
    """Rows in random order, each about as often as expected, by systematic sampling."""
    copies = systematic_counts(expected, rng)
    return rng.permutation(np.repeat(np.arange(len(expected)), copies))


def _marginal(x: Floats, unordered: bool, discrete: bool) -> Marginal:
    if not unordered:
        return Marginal.of_numbers(x, discrete=discrete)
    values, counts = np.unique(x, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return Marginal.of_categories(values[order], counts[order])
