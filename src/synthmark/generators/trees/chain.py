"""Independent rows: a chain of columns, each modelled given the ones before it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from synthmark.generators.marginal import Marginal, is_discrete
from synthmark.generators.requests.conditions import Bounds
from synthmark.generators.requests.quotas import level_of, rank_within
from synthmark.generators.trees.conditional import Conditional, is_hurried
from synthmark.generators.trees.dependence import column_order, mutual_information
from synthmark.generators.trees.dichotomies import BoostingParameters, Feature, binned, feature_edges
from synthmark.generators.trees.link import ChainRows, Link
from synthmark.generators.trees.regression import Parents, Prediction, Regression
from synthmark.generators.trees.staircase import Location
from synthmark.generators.trees.ties import Ties
from synthmark.generators.trees.weekdays import onto_weekdays, weekday_shares
from synthmark.kernels.checks import Floats
from synthmark.kernels.sampling import systematic_counts
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress
from synthmark.schema.rules.relations import FunctionalDependency, tied_columns
from synthmark.schema.splits import at_most
from synthmark.schema.time_parts import Field

MAX_PARENTS = 40
_MEAN = Prediction._fields.index("mean")  # its place among the features that follow the parents
_MOST_TIES = 3  # earlier columns whose value a number may take over
_HURRIED_PARENTS = 2  # where the time limit is too short for more
_DEPENDENCE_SHARE = 5  # measuring the dependence may take a fifth of a time limit
_REGRESSION_ROWS = 3500  # more would hardly move a few dozen weights
_LIKENESS_COLUMNS, _LIKENESS_LEVELS = 60, 6  # categories are grouped by so many columns, and so many levels of a parent
LEAST_BATCH = 300  # calibration needs a crowd, so a small sample is cut from a larger one
_LEAST_POOL, _LARGEST_POOL = 2000, 1 << 18  # beginnings of rows, from which those with a rare level are picked
_POOL_MARGIN = 4  # a pool is expected to hold this many times the rows that are wanted
_WEIGHT_CAP = 1.5  # times the weight of a typical picked row
# A column is modelled as a residual where the regression leaves so little of its variance that bins would blur it,
# and where it has no big point mass, which a residual would blur.
_MOST_UNEXPLAINED, _BIGGEST_POINT_MASS = 0.1, 0.15
_LEAST_RESIDUAL_ROWS = 30
_NO_WIDTH, _NEIGHBOURHOOD = 1e-9, 1e-3  # in quantiles
_LARGEST_SCORE = 9  # stands for the infinite normal scores of the quantiles 0 and 1
_HALF_STEP = 0.499  # what rounds to a value on the grid
# A split that fits noise tells of the few rows in its leaves, and in a small table those add up to who was in it.
# So there a split needs at least so much evidence, by its subjects.
_SMALL_TABLE_EVIDENCE, _SMALL_TABLE_ROWS = (8, 4, 1.5), (500, 1000, 3000)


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
        inputs: Mapping[int, Sequence[int]] | None = None,
        subjects: int | None = None,
    ) -> "Chain":
        """The first `known` columns are given when drawing. A column that one of `lookups` settles has no model.

        `inputs` has, for a column that a rule will mend, the columns that it is mended from. `subjects` is how
        many the rows are about, if that is fewer than the rows.
        """
        least = float(np.interp(subjects or len(values), _SMALL_TABLE_ROWS, _SMALL_TABLE_EVIDENCE, right=0))
        boosting = boosting._replace(evidence=max(boosting.evidence, least))
        settled = _usable_lookups(values, known, lookups)
        unordered = [described.unordered for described in fields]
        information = mutual_information(values, unordered, deadline.share(_DEPENDENCE_SHARE))
        keys = {column: lookup.key for column, lookup in settled.items()}
        order = column_order(values, unordered, known, inputs or {}, keys)
        ties = tied_columns(values, [j for j in order if not unordered[j]])
        chain, rows = cls([]), ChainRows(len(values), len(order), real=[values[:, j] for j in order])
        with Progress("Fitting trees", len(order)) as progress:
            for position, column in enumerate(order):
                x, decimals = values[:, column], fields[column].decimals
                discrete = is_discrete(x, decimals)
                link = Link(column, unordered[column], decimals, np.zeros(0), _marginal(x, unordered[column], discrete))
                link.edges = feature_edges(Feature(link.feature(x), link.unordered))
                rows.encode(position, link)
                if column in settled:
                    link.lookup = settled[column]
                elif position >= known:
                    share = deadline.share(len(order) - position)
                    strongest = np.argsort(-information[column, order[:position]], kind="stable")
                    link.parents = sorted(strongest[: _HURRIED_PARENTS if is_hurried(share) else MAX_PARENTS].tolist())
                    sources = [order.index(j) for j in ties.get(column, [])[:_MOST_TIES]]
                    chain._fit_link(link, rows, sources, discrete, boosting, share)
                    link.weekdays = weekday_shares(x, link.marginal) if fields[column].is_day else None
                chain.links.append(link)
                progress.advance()
        return chain

    def _fit_link(
        self,
        link: Link,
        rows: ChainRows,
        sources: list[int],
        discrete: bool,
        boosting: BoostingParameters,
        deadline: Deadline,
    ) -> None:
        """`sources` are the earlier links whose value this one often has."""
        position = len(self.links)
        x, scores = rows.column(position), rows.scores[:, position]
        unordered = [self.links[p].unordered for p in link.parents]
        choices = Ties.choices(x, [rows.column(p) for p in sources]) if sources else np.zeros(len(x), np.int8)
        is_own = (choices == 0) | choices.all()
        present = np.flatnonzero(is_own & ~np.isnan(x))
        if link.parents and not link.unordered and len(present) and not deadline.expired:
            picked = present[at_most(len(present), _REGRESSION_ROWS, np.random.default_rng(0))]
            parents = self._parents(link, rows, picked)
            link.regression = Regression.fit(x[picked], link.marginal, parents, unordered, boosting.evidence)
        if prediction := self._predict(link, rows):
            link.prediction_edges = [feature_edges(Feature(part)) for part in prediction]
            unordered += [False] * len(prediction)
            link.residual = not (discrete or sources) and _suits_a_residual(
                link.marginal, scores[present], prediction.mean[present]
            )
            if link.residual:
                x = np.where(np.isnan(x), np.nan, (scores - prediction.mean) / prediction.scale)
        likeness = islice(self._likeness(rows, link.parents), _LIKENESS_COLUMNS) if link.unordered else None
        codes = self._codes(link, rows, prediction)
        if sources:
            link.ties = Ties.fit(sources, choices, codes, unordered, boosting, deadline)
            x, codes = x[is_own], codes[is_own]
        location = None
        if prediction and not link.residual:
            location = Location.of(len(link.parents) + _MEAN, scores[is_own], prediction.mean[is_own])
        link.model = Conditional.fit(
            x,
            codes,
            unordered,
            boosting,
            deadline,
            likeness=likeness,
            discrete=discrete,
            refines=True,
            location=location,
        )

    def _likeness(self, rows: ChainRows, parents: list[int]) -> Iterator[Floats]:
        for p in parents:
            if self.links[p].unordered:
                yield from (2.0 * (rows.codes[:, p] == level + 1) for level in range(_LIKENESS_LEVELS))
            else:
                yield rows.scores[:, p]

    def _parents(self, link: Link, rows: ChainRows, picked: np.ndarray | slice) -> Parents:
        def values(i: int) -> Floats:
            position = link.parents[i]
            return self.links[position].marginal.filled(rows.column(position)[picked])

        scores = [(rows.codes if self.links[p].unordered else rows.scores)[picked, p] for p in link.parents]
        return Parents(values, scores, len(scores[0]))

    def _predict(self, link: Link, rows: ChainRows) -> Prediction | None:
        if link.regression is None:
            return None
        return link.regression.predict(link.marginal, self._parents(link, rows, slice(None)))

    @staticmethod
    def _codes(link: Link, rows: ChainRows, prediction: Prediction | None) -> np.ndarray:
        predicted = binned(prediction or [], link.prediction_edges, len(rows.codes))
        return np.ascontiguousarray(np.hstack([rows.codes[:, link.parents], predicted]))

    def draw(self, n: int, rng: np.random.Generator, known: Floats | None = None) -> Floats:
        """n rows. With no known columns, each column's distribution is matched to the training one."""
        if known is None:
            return self._in_order(self._begin(n, len(self.links), rng))
        rows = ChainRows(n, len(self.links))
        for position, link in enumerate(self.links):
            is_known = position < known.shape[1]
            rows.set(position, link, known[:, position] if is_known else self._draw_link(link, rows, rng, False))
        return self._in_order(rows)

    def _in_order(self, rows: ChainRows) -> Floats:
        return rows.values[:, np.argsort([link.column for link in self.links])]

    def _draw_link(self, link: Link, rows: ChainRows, rng: np.random.Generator, calibrated: bool) -> Floats:
        if link.lookup is not None:
            return link.lookup.value_for(rows.values[:, [other.column for other in self.links].index(link.lookup.key)])
        prediction = self._predict(link, rows)
        codes = self._codes(link, rows, prediction)
        if link.ties:
            x = link.ties.draw(rows.values, codes, rng, calibrated)
            is_own = ~link.marginal.covers(x)
            x[is_own] = link.draw_own(codes[is_own], rng, calibrated)
            return link.rounded(x)
        x = link.draw_own(codes, rng, calibrated)
        if prediction and link.residual:
            scores = prediction.mean + prediction.scale * x
            quantiles = ndtr(scores)
            if calibrated:  # only the order of the scores is kept
                ranked = np.argsort(scores)[: np.count_nonzero(~np.isnan(x))]
                stratified = (np.arange(len(ranked)) + rng.random(len(ranked))) / max(len(ranked), 1)
                quantiles[ranked] = link.marginal.missing + (1 - link.marginal.missing) * stratified
            x = link.marginal.present_at(quantiles)
        x = link.rounded(x)
        return x if link.weekdays is None else onto_weekdays(x, link.weekdays, link.marginal, rng)

    def draw_given(
        self, n: int, bounds: Mapping[int, tuple[float, float]], most: int, rng: np.random.Generator
    ) -> Floats:
        """Up to about `most` rows within the bounds, from n proposals.

        A bounded column is drawn within its bounds, and the chance of that becomes the row's weight. Rows are then
        picked by weight, so the columns before it follow the condition too; only those picked are completed.
        """
        rows, weights = ChainRows(n, len(self.links)), np.ones(n)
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
                cap = max(np.sum(weights**2) / weights.sum() * _WEIGHT_CAP, weights.sum() / most)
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
        sizes = np.clip(_POOL_MARGIN * lacking * len(groups) // np.maximum(seen, 1), _LEAST_POOL, _LARGEST_POOL)
        pool = self._begin(sizes.max(), position, rng)
        for i in np.flatnonzero(lacking):
            rows = pool.take(rng.choice(sizes.max(), sizes[i], replace=False))
            rows.values[:, position], weights = self._draw_link_within(link, rows, levels[i], levels[i], rng)
            if weights.any():
                parts.append(rows.values[_picks(weights * (lacking[i] / weights.sum()), rng)])
        begun = rng.permutation(np.concatenate(parts))
        return self.draw(len(begun), rng, begun[:, : position + 1])

    def _begin(self, n: int, length: int, rng: np.random.Generator) -> ChainRows:
        rows = ChainRows(n, len(self.links))
        for position, link in enumerate(self.links[:length]):
            rows.set(position, link, self._draw_link(link, rows, rng, True))
        return rows

    def _draw_link_within(
        self, link: Link, rows: ChainRows, low: float, high: float, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        if link.model is None:
            x = self._draw_link(link, rows, rng, False)
            return x, Bounds(low, high).holds(x).astype(float)
        prediction = self._predict(link, rows)
        residual_of = prediction if link.residual else None
        is_residual_range = residual_of is not None and not np.isnan(low)  # NaN bounds ask for missing values

        half = 0 if link.decimals is None or link.unordered else _HALF_STEP * 10.0**-link.decimals
        marginal = link.marginal if is_residual_range else link.model.marginal
        starts, stops = marginal.span_of(np.array([low - half, high + half]))
        span = np.array([starts[0], stops[1]])
        if span[1] - span[0] < _NO_WIDTH:  # one value that is no point mass: its neighbours speak for it
            span = np.clip(span + np.array([-_NEIGHBOURHOOD, _NEIGHBOURHOOD]), 0, 1)
        first, last = np.repeat(span[:, None], len(rows.codes), axis=1)
        if residual_of and is_residual_range:
            ends = np.clip(ndtri(span), -_LARGEST_SCORE, _LARGEST_SCORE)
            first, last = (link.model.marginal.span_of((end - residual_of.mean) / residual_of.scale)[0] for end in ends)

        codes = self._codes(link, rows, prediction)
        quantiles, probabilities = link.model.dichotomies.draw_within(codes, first, last, rng)
        x = link.model.marginal.values_at(quantiles)
        if residual_of:
            x = link.marginal.present_at(ndtr(residual_of.mean + residual_of.scale * x))
        if link.ties:
            x, probabilities = link.ties.within(rows.values, codes, Bounds(low, high), x, probabilities, rng)
        return np.clip(link.rounded(x), low, high), probabilities

    def to_state(self) -> dict[str, Any]:
        return {"links": [link.to_state() for link in self.links]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Chain":
        return cls([Link.from_state(link) for link in state["links"]])


def _usable_lookups(
    values: Floats, known: int, lookups: Sequence[FunctionalDependency]
) -> dict[int, FunctionalDependency]:
    """By the column that each settles. A key is known, or is the finer of the two, so they form no circle."""

    def precedence(column: int) -> tuple[bool, int, int]:
        return column >= known, -len(np.unique(values[:, column])), column

    usable: dict[int, FunctionalDependency] = {}
    for lookup in lookups:
        has_gaps = np.isnan(values[:, lookup.key]).any()
        if lookup.value >= known and not has_gaps and precedence(lookup.key) < precedence(lookup.value):
            usable.setdefault(lookup.value, lookup)
    return usable


def _suits_a_residual(marginal: Marginal, scores: Floats, expected: Floats) -> bool:
    shares = np.diff(marginal.ends, prepend=0)[~np.isnan(marginal.lows)]
    is_smooth = shares.max() < _BIGGEST_POINT_MASS * shares.sum()
    is_tight = np.var(scores - expected) < _MOST_UNEXPLAINED * np.var(scores)
    return bool(is_smooth and is_tight and len(scores) >= _LEAST_RESIDUAL_ROWS)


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
