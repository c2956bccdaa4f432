"""A series' identifiers beside its entity key: a patient's other number, their clinic, or the doctor at a visit."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats
from synthmark.schema.columns import Column
from synthmark.schema.keys.fresh_keys import deal_keys, keys_by_column
from synthmark.schema.keys.groups import Group, find_groups, is_constant
from synthmark.schema.splits import piece_of_row

_SPELLS_OF_A_KEY = 1.1  # on average; with no more, a key's rows stand together, as a session's or a trip's do


@dataclass
class SeriesKeys:
    """Their stand-ins repeat as the real values do. An identifier that is in none of these has one for each row."""

    constant: list[Hashable] = field(default_factory=list)  # within each entity
    of_entities: list[Group] = field(default_factory=list)  # those that several entities share; sizes count entities
    of_rows: list[Group] = field(default_factory=list)  # the others that repeat
    in_spells: list[Hashable] = field(default_factory=list)  # those of the last whose rows follow each other

    @property
    def groups(self) -> list[Group]:
        return self.of_entities + self.of_rows

    @classmethod
    def find(
        cls, frame: pd.DataFrame, names: list[Hashable], columns: Sequence[Column], lengths: np.ndarray, least: int
    ) -> "SeriesKeys":
        """The frame is sorted by entity and time. Sizes are pooled among `least` keys."""
        entities, firsts = piece_of_row(lengths), np.cumsum(lengths) - lengths
        steady = [column for column in columns if is_constant(frame[column.name], entities)]
        constant = [column.name for column in steady if column.name in names]
        of_entities = find_groups(frame.iloc[firsts], steady, constant, least)
        moving = [column for column in columns if column not in steady]
        of_rows = find_groups(frame, moving, [name for name in names if name not in constant], least)
        return cls(constant, of_entities, of_rows, [group.key for group in of_rows if _has_spells(frame[group.key])])

    def deal(
        self,
        values: Mapping[Hashable, Floats],
        missing: Mapping[Hashable, float],
        entities: np.ndarray,
        rng: np.random.Generator,
    ) -> dict[Hashable, Floats]:
        """By identifier, the number of each row's stand-in, or NaN. `entities` numbers each row's run."""
        numbers = dict.fromkeys(self.constant, entities.astype(float))
        if self.of_entities:
            _, firsts, runs = np.unique(entities, return_index=True, return_inverse=True)
            at_first = {name: x[firsts] for name, x in values.items()}
            keys = deal_keys(self.of_entities, at_first, missing, len(firsts), rng)
            numbers |= keys_by_column(self.of_entities, keys[runs])
        if self.of_rows:
            keys = deal_keys(self.of_rows, values, missing, len(entities), rng, dict.fromkeys(self.in_spells, entities))
            numbers |= keys_by_column(self.of_rows, keys)
        return numbers

    def to_state(self) -> dict[str, Any]:
        groups = {name: [group.to_state() for group in getattr(self, name)] for name in ("of_entities", "of_rows")}
        return stored(self, "constant in_spells") | groups

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SeriesKeys":
        of_entities, of_rows = (list(map(Group.from_state, state[name])) for name in ("of_entities", "of_rows"))
        return cls(state["constant"], of_entities, of_rows, state["in_spells"])


def _has_spells(values: pd.Series) -> bool:
    codes = pd.factorize(values.dropna())[0]
    return bool(np.count_nonzero(np.diff(codes)) < _SPELLS_OF_A_KEY * (codes.max() + 1))
