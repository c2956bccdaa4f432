"""Related tables as plain ones, and back. The packages take only keys of one column, so rows are numbered."""

from collections.abc import Hashable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synthmark.generators.base import Generator
from synthmark.generators.outside.plain import KEY, PlainTable, from_plain, to_plain
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema.columns import Role
from synthmark.schema.schema import Dataset, Run


class _Link(NamedTuple):
    child: str
    columns: list[Hashable]
    parent: str
    parent_columns: list[Hashable]


class _Relay(Generator):
    """Takes one table through the steps that all methods share: `values` is what is released, or is to be decoded."""

    name = "a table"
    kinds = ("table",)
    values: Floats

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        self.values = data.values[np.argsort(data.rows)]

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        return self.values


class PlainDatabase:
    """`tables` is for the package, parents first. It holds the foreign keys that every row has, to other tables."""

    def __init__(
        self,
        frames: Mapping[str, pd.DataFrame],
        *,
        primary_keys: Mapping[str, Sequence[Hashable]] | None = None,
        foreign_keys: Sequence[tuple[str, Sequence[Hashable], str, Sequence[Hashable]]] | None = None,
        min_subjects: int | None = None,
        repair: bool = True,
    ) -> None:
        if foreign_keys is None:
            raise ValueError("an outside method needs foreign_keys=[(child, [columns], parent, [columns]), ...]")
        self._links = [_Link(child, list(own), parent, list(theirs)) for child, own, parent, theirs in foreign_keys]
        keys = [(name, list(columns)) for name, columns in (primary_keys or {}).items()]
        keys += [(link.parent, link.parent_columns) for link in self._links]
        references = [(link.child, link.columns) for link in self._links]
        for name, columns in keys + references:
            if name not in frames or not set(columns) <= set(frames[name].columns):
                raise ValueError(f"a key names the columns {columns} of {name!r}, and the data has no such thing")
        identifiers = references + [(name, columns) for name, columns in keys if len(columns) == 1]

        self._given_order = list(frames)
        self._labels = {name: f"t{i}" for i, name in enumerate(_parents_first(frames, self._links))}
        self._relays: dict[str, _Relay] = {}
        self.tables: dict[str, PlainTable] = {}
        for name, label in self._labels.items():
            roles: dict[Hashable, Role] = {c: "identifier" for own, key in identifiers if own == name for c in key}
            relay = self._relays[name] = _Relay(repair=repair)
            relay.values = np.empty((len(frames[name]), 0))
            relay.fit(frames[name], "table", roles=roles, min_subjects=min_subjects)
            self.tables[label] = to_plain(relay.values, relay.schema_.modelled)
            self.tables[label].frame[KEY] = np.arange(len(frames[name]))

        self._unlinked_shares = []
        for number, link in enumerate(self._links):
            parents = _parent_rows(frames[link.child], frames[link.parent], link)
            self._unlinked_shares.append(np.mean(parents < 0))
            if link.child != link.parent and parents.min() >= 0:
                table = self.tables[self._labels[link.child]]
                table.frame[f"link{number}"] = parents
                table.parents[f"link{number}"] = self._labels[link.parent]

    def decode(self, drawn: dict[str, pd.DataFrame], rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """The package's tables with the user's names, types and keys."""
        frames = {}
        for name, label in self._labels.items():
            relay, rows = self._relays[name], len(drawn[label])
            relay.values = from_plain(drawn[label], relay.schema_.modelled)
            frames[name] = relay.sample(rows, random_state=rng)
            for number, link in enumerate(self._links):
                if link.child != name:
                    continue
                keys = pd.Index(drawn[self._labels[link.parent]][KEY])
                if f"link{number}" in drawn[label]:
                    parents = keys.get_indexer(drawn[label][f"link{number}"])
                else:
                    is_linked = rng.random(rows) >= self._unlinked_shares[number]
                    parents = np.where(is_linked, np.floor(rng.random(rows) * len(keys)), -1).astype(int)
                for own, theirs in zip(link.columns, link.parent_columns, strict=True):
                    values = frames[link.parent][theirs].reindex(parents).reset_index(drop=True)
                    frames[name][own] = _as_type(values, frames[name][own].dtype)
        return {name: frames[name] for name in self._given_order}


def _as_type(keys: pd.Series, dtype: Any) -> pd.Series:
    """A parent's keys in the type of the column that refers to them, if it can hold them."""
    has_no_gaps = isinstance(dtype, np.dtype) and dtype.kind in "iub"
    if isinstance(dtype, pd.CategoricalDtype) or (has_no_gaps and keys.hasnans):
        return keys
    return keys.astype(dtype)


def _parents_first(frames: Mapping[str, pd.DataFrame], links: list[_Link]) -> list[str]:
    parents = {name: [link.parent for link in links if link.child == name != link.parent] for name in frames}
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise ValueError(f"an outside method takes no circle of foreign keys, such as {error.args[1]}") from None


def _parent_rows(child: pd.DataFrame, parent: pd.DataFrame, link: _Link) -> np.ndarray:
    """The position of each row's parent, or -1 where it has none."""
    keys = pd.MultiIndex.from_frame(parent[link.parent_columns])
    if not keys.is_unique:
        raise ValueError(f"{link.child!r} refers to {link.parent_columns} of {link.parent!r}, whose values repeat")
    return keys.get_indexer(pd.MultiIndex.from_frame(child[link.columns]))
