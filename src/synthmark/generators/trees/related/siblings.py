"""Columns of child rows, each row given what is known of it and given the sibling before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.generators.marginal import is_discrete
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
_WEAK = 0.02  # in chi-squared per row: about a correlation of 0.15
_MOST_LAGS = 12  # columns of the previous sibling that the next one sees
_COMMON_LABEL = 0.03  # of rows; a rarer label comes back too seldom for that to be learned
_CLOSE = 0.5  # a difference with this share of a column's standard deviation is modelled in the column's place
_BROKEN_BY_CHANCE = 0.1  # an order between two columns counts if pairing the wrong rows breaks it this often
_FEW_VALUES = 32  # trees learn a floor with so few values by themselves
_SPARSE = 10  # steps of their grid between two codes, on average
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
        return Block(np.hstack([b.values for b in blocks]), [own for b in blocks for own in b.fields])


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
        fields = [own._replace(is_day=False) if j - width in followers else own for j, own in enumerate(fields)]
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
    """The columns of rows that come family by family.

    Those that follow the previous sibling have one chain for first children and one for later ones. The rest are then
    drawn for all rows at once, by a chain that has learned from all.
    """

    serial: list[int]  # the columns that follow the previous sibling
    lags: list[int]  # those of them, by their position there, that `later` sees of it
    chains: dict[str, ChildChain]  # "first" and "later" if there are such columns, and "rest" if there are others
    # Labels whose share among the earlier siblings `later` knows, each after its column's position in `serial`.
    remembered: list[list[float]] = field(default_factory=list)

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
        is_later, width = positions % _LONGEST_RUN > 0, len(known.fields)
        laters = _training_rows(np.flatnonzero(is_later), training.rng)
        everyone = _training_rows(np.arange(len(positions)), training.rng) if width else np.arange(len(positions))
        model = cls(*_serial_columns(targets, laters[:SCREENED_ROWS]), {})
        serial, rest = targets.columns(model.serial), model._rest(len(targets.fields))

        def lookups_among(columns: list[int], start: int) -> list[FunctionalDependency]:
            at = {j: j for j in range(width)} | {width + j: start + i for i, j in enumerate(columns)}
            return [replace(r, key=at[r.key], value=at[r.value]) for r in lookups if r.key in at and r.value in at]

        if model.serial:
            # First children learn from all children, unless they are many and of another kind.
            rows = everyone[:SCREENED_ROWS]
            differ = associations(is_later[rows, None].astype(float), [Field(True)], *serial.rows(rows)).max() > _WEAK
            firsts = np.flatnonzero(~is_later)
            firsts = _training_rows(firsts, training.rng) if differ and len(firsts) >= _FEWEST_FIRSTS else everyone
            model.chains["first"] = ChildChain.fit(
                known.rows(firsts), serial.rows(firsts), training.share(3), lookups_among(model.serial, width)
            )
            model.remembered = _common_labels(serial)
            totals = pd.DataFrame(model._has_labels(serial.values)).groupby(np.cumsum(~is_later)).cumsum()
            shares = totals.to_numpy() / (positions % _LONGEST_RUN + 1)[:, None]
            memory = Block(shares, [Field(False)] * len(model.remembered))
            before = Block.joined(serial.columns(model.lags), memory)
            given = Block.joined(known.rows(laters), before.rows(laters - 1))
            model.chains["later"] = ChildChain.fit(
                given,
                serial.rows(laters),
                training.share(1 + bool(rest)),
                lookups_among(model.serial, len(given.fields)),
            )
        if rest:
            given = Block.joined(known.rows(everyone), serial.rows(everyone))
            settling = [r for r in lookups_among(model.serial + rest, width) if r.value >= len(given.fields)]
            model.chains["rest"] = ChildChain.fit(given, targets.columns(rest).rows(everyone), training, settling)
        return model

    def _has_labels(self, serial: Floats) -> Floats:
        columns, labels = np.reshape(self.remembered, (-1, 2)).T
        return (serial[:, columns.astype(np.intp)] == labels).astype(float)

    def _rest(self, columns: int) -> list[int]:
        return [j for j in range(columns) if j not in self.serial]

    def draw(self, known: Floats, positions: np.ndarray, rng: np.random.Generator) -> Floats:
        """The columns of every row: all first children at once, then all second children, and so on."""
        serial, rest = np.empty((len(known), len(self.serial))), np.empty((len(known), 0))
        if self.serial:
            turns = positions % _LONGEST_RUN
            serial[turns == 0] = self.chains["first"].draw(known[turns == 0], rng)
            totals = np.zeros((len(known), len(self.remembered)))  # over the siblings before each row
            for turn in range(1, turns.max(initial=0) + 1):
                rows = np.flatnonzero(turns == turn)
                previous = serial[rows - 1]
                totals[rows] = totals[rows - 1] + self._has_labels(previous)
                given = np.hstack([known[rows], previous[:, self.lags], totals[rows] / turn])
                serial[rows] = self.chains["later"].draw(given, rng)
        if "rest" in self.chains:
            rest = self.chains["rest"].draw(np.hstack([known, serial]), rng)
        drawn = np.hstack([serial, rest])
        return drawn[:, np.argsort(self.serial + self._rest(drawn.shape[1]))]

    def to_state(self) -> dict[str, Any]:
        chains = {name: chain.to_state() for name, chain in self.chains.items()}
        return stored(self, "serial lags remembered") | {"chains": chains}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SiblingChains":
        chains = {name: ChildChain.from_state(chain) for name, chain in state["chains"].items()}
        return cls(state["serial"], state["lags"], chains, state.get("remembered", []))


def _serial_columns(targets: Block, laters: np.ndarray) -> tuple[list[int], list[int]]:
    """The columns that go with their own value in the previous sibling; and which of those are worth seeing."""
    if len(laters) < _FEWEST_LATERS:
        return [], []
    strengths = associations(*targets.rows(laters - 1), *targets.rows(laters))
    serial = [int(j) for j in np.flatnonzero(np.diagonal(strengths) > _WEAK)]
    return serial, sorted(most_telling(strengths[serial][:, serial], _MOST_LAGS))


def _common_labels(serial: Block) -> list[list[float]]:
    """Each with its column. A family keeps to a few labels for longer than the previous sibling shows."""
    shares = []
    for j in (j for j, described in enumerate(serial.fields) if described.unordered):
        labels, counts = np.unique(serial.values[:, j], return_counts=True)
        if len(labels) > 2:
            shares += [(count / counts.sum(), j, float(label)) for label, count in zip(labels, counts, strict=True)]
    return [[j, label] for share, j, label in sorted(shares, reverse=True)[:_MOST_LAGS] if share >= _COMMON_LABEL]


def _training_rows(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In random order, since a chain screens its features on the first rows."""
    return rng.permutation(rows[at_most(len(rows), _TRAINING_ROWS, rng)])


def _leader(known: Block, targets: Block, j: int) -> int:
    """The known column that a number stays close to, or never falls below; -1 if there is none."""
    own = targets.fields[j]
    rows = np.flatnonzero(~np.isnan(targets.values[:, j]))
    if own.unordered or own.periodic or len(rows) < _FEWEST_LATERS:
        return -1
    x, best, tightest = targets.values[rows, j], -1, np.inf
    if _are_codes(x, own):
        return -1
    for i, other in enumerate(known.fields):
        is_on_grid = own.decimals is None or (other.decimals is not None and other.decimals <= own.decimals)
        if other.unordered or other.periodic or not is_on_grid:
            continue
        leader = known.values[rows, i]
        spread = np.std(x - leader)  # NaN where the leader has gaps, and then it fails both tests
        is_close = spread < _CLOSE * np.std(x)
        is_floor = (x >= leader).all() and np.mean(x < leader[::-1]) > _BROKEN_BY_CHANCE
        if (is_close or (is_floor and len(np.unique(leader)) > _FEW_VALUES)) and spread < tightest:
            best, tightest = i, spread
    return best


def _are_codes(x: Floats, field: Field) -> bool:
    """Whether whole numbers repeat, and lie far apart at uneven steps. Adding differences would invent others."""
    if field.is_day or not is_discrete(x, field.decimals):
        return False
    steps = np.diff(np.unique(x)).astype(np.int64)
    return bool(len(steps) and steps.mean() > _SPARSE * np.gcd.reduce(steps))
