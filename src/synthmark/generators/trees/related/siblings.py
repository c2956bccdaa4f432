"""Columns of child rows, each row given what is known of it and given the sibling before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from synthmark.generators.trees.chain import LEAST_BATCH, Chain
from synthmark.generators.trees.dichotomies import BoostingParameters
from synthmark.generators.trees.related.association import SCREENED_ROWS, associations, most_telling
from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import rng_from, seed_from
from synthmark.runtime.threads import parallel_map, spans
from synthmark.schema.rules.relations import FunctionalDependency
from synthmark.schema.splits import at_most
from synthmark.schema.time_parts import Field

_LONGEST_RUN = 32  # siblings are drawn one after another, so a large family starts afresh after so many
_TRAINING_ROWS = 20_000  # for each chain of children; more cost time and hardly change the scores
_FEWEST_FIRSTS = 200  # with fewer first children, their chain learns from all children
_FEWEST_LATERS = 50  # with fewer later children, nothing is learned about siblings
_MOST_LAGS = 12  # columns of the previous sibling that the next one sees
_CLOSE = 0.5  # a difference with this share of a column's standard deviation is modelled in the column's place
_BROKEN_BY_CHANCE = 0.1  # an order between two columns counts if pairing the wrong rows breaks it this often
_FEW_VALUES = 32  # trees learn a floor with so few values by themselves
_BATCH = 1 << 15  # rows drawn at once


class Training(NamedTuple):
    """What every fit of a chain takes."""

    boosting: BoostingParameters
    rng: np.random.Generator
    deadline: Deadline

    def share(self, parts_left: float) -> "Training":
        return self._replace(deadline=self.deadline.share(parts_left))


class Block(NamedTuple):
    """Some columns, with how each is held."""

    values: Floats
    fields: list[Field]

    def columns(self, positions: Sequence[int]) -> "Block":
        return Block(self.values[:, list(positions)], [self.fields[j] for j in positions])

    def rows(self, rows: np.ndarray) -> "Block":
        """Row -1 is all missing."""
        values = np.full((len(rows), len(self.fields)), np.nan)
        values[rows >= 0] = self.values[rows[rows >= 0]]
        return Block(values, self.fields)

    @staticmethod
    def joined(*blocks: "Block") -> "Block":
        return Block(np.hstack([b.values for b in blocks]), [field for b in blocks for field in b.fields])


@dataclass
class ChildChain:
    """A chain with known columns. A column that follows a known one is drawn as its difference from it."""

    chain: Chain
    followers: list[int]
    leaders: list[int]  # for each follower, its known column: an order's date for a delivery's, or the last reading

    @classmethod
    def fit(
        cls, known: Block, targets: Block, training: Training, lookups: Sequence[FunctionalDependency]
    ) -> "ChildChain":
        width = len(known.fields)
        in_lookups = {j - width for lookup in lookups for j in (lookup.key, lookup.value)}
        found = {j: _leader(known, targets, j) for j in range(len(targets.fields)) if j not in in_lookups}
        followers = [j for j, leader in found.items() if leader >= 0]
        leaders = [found[j] for j in followers]
        values, fields = Block.joined(known, targets)
        values = np.asfortranarray(values)
        values[:, [width + j for j in followers]] = (targets.values[:, followers] - known.values[:, leaders]).round(9)
        return cls(Chain.fit(values, fields, *training, known=width, lookups=lookups), followers, leaders)

    def draw(self, known: Floats, rng: np.random.Generator) -> Floats:
        rows, width = known.shape
        seed, drawn = seed_from(rng), np.empty((rows, len(self.chain.links) - width))

        def fill(span: slice) -> None:
            size, stream = span.stop - span.start, rng_from(seed, span.start)
            if width:
                drawn[span] = self.chain.draw(size, stream, known[span])[:, width:]
            else:
                drawn[span] = self.chain.draw(max(size, LEAST_BATCH), stream)[:size]

        parallel_map(fill, spans(rows, _BATCH))
        drawn[:, self.followers] = (drawn[:, self.followers] + known[:, self.leaders]).round(9)
        return drawn

    def to_state(self) -> dict[str, Any]:
        return {"chain": self.chain.to_state(), **stored(self, "followers leaders")}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "ChildChain":
        return cls(Chain.from_state(state["chain"]), state["followers"], state["leaders"])


@dataclass
class SiblingChains:
    """One chain for each family's first child, and one for the later children. Rows come family by family."""

    first: ChildChain
    later: ChildChain | None
    lags: list[int]  # the columns of the previous sibling that `later` is given

    @classmethod
    def fit(
        cls,
        known: Block,
        targets: Block,
        positions: np.ndarray,
        training: Training,
        lookups: Sequence[FunctionalDependency] = (),
    ) -> "SiblingChains":
        """`positions` counts each row's place in its family from 0. Lookups count the known columns first."""
        is_later = positions % _LONGEST_RUN > 0
        firsts, laters = np.flatnonzero(~is_later), np.flatnonzero(is_later)
        if len(firsts) < _FEWEST_FIRSTS or len(laters) < _FEWEST_LATERS:
            firsts = np.arange(len(positions))
        firsts = _training_rows(firsts, training.rng) if known.fields else firsts
        has_laters = len(laters) >= _FEWEST_LATERS
        first = ChildChain.fit(known.rows(firsts), targets.rows(firsts), training.share(1 + has_laters), lookups)
        if not has_laters:
            return cls(first, None, [])

        laters = _training_rows(laters, training.rng)
        previous, current = targets.rows(laters - 1), targets.rows(laters)
        strengths = associations(
            previous.values[:SCREENED_ROWS], previous.fields, current.values[:SCREENED_ROWS], current.fields
        )
        lags = sorted(most_telling(strengths, _MOST_LAGS))
        width = len(known.fields)

        def moved(j: int) -> int:
            return j if j < width else j + len(lags)

        lookups = [replace(lookup, key=moved(lookup.key), value=moved(lookup.value)) for lookup in lookups]
        given = Block.joined(known.rows(laters), previous.columns(lags))
        return cls(first, ChildChain.fit(given, current, training, lookups), lags)

    def draw(self, known: Floats, positions: np.ndarray, rng: np.random.Generator) -> Floats:
        """The columns of every row: all first children at once, then all second children, and so on."""
        if self.later is None:
            return self.first.draw(known, rng)
        turns = positions % _LONGEST_RUN
        drawn = np.empty((len(known), len(self.first.chain.links) - known.shape[1]))
        drawn[turns == 0] = self.first.draw(known[turns == 0], rng)
        for turn in range(1, turns.max(initial=0) + 1):
            rows = np.flatnonzero(turns == turn)
            drawn[rows] = self.later.draw(np.hstack([known[rows], drawn[rows - 1][:, self.lags]]), rng)
        return drawn

    def to_state(self) -> dict[str, Any]:
        return {"first": self.first.to_state(), "later": self.later and self.later.to_state(), "lags": self.lags}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SiblingChains":
        later = state["later"] and ChildChain.from_state(state["later"])
        return cls(ChildChain.from_state(state["first"]), later, state["lags"])


def _training_rows(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In random order, since a chain screens its features on the first rows."""
    return rng.permutation(rows[at_most(len(rows), _TRAINING_ROWS, rng)])


def _leader(known: Block, targets: Block, j: int) -> int:
    """The known column that a number stays close to, or never falls below; -1 if there is none."""
    field = targets.fields[j]
    rows = np.flatnonzero(~np.isnan(targets.values[:, j]))
    if field.unordered or field.periodic or len(rows) < _FEWEST_LATERS:
        return -1
    x, best, tightest = targets.values[rows, j], -1, np.inf
    for i, other in enumerate(known.fields):
        is_on_grid = field.decimals is None or (other.decimals is not None and other.decimals <= field.decimals)
        if other.unordered or other.periodic or not is_on_grid:
            continue
        leader = known.values[rows, i]
        spread = np.std(x - leader)  # NaN where the leader has gaps, and then it fails both tests
        is_close = spread < _CLOSE * np.std(x)
        is_floor = (x >= leader).all() and np.mean(x < leader[::-1]) > _BROKEN_BY_CHANCE
        if (is_close or (is_floor and len(np.unique(leader)) > _FEW_VALUES)) and spread < tightest:
            best, tightest = i, spread
    return best
