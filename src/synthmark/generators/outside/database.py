"""A database as plain tables, and back. The packages take only keys of one column, so rows are numbered."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from synthmark.generators.base import Generator
from synthmark.generators.outside.plain import KEY, PlainTable, from_plain, to_plain
from synthmark.generators.requests.planning import require_room
from synthmark.generators.trees.related.keys import with_keys
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema.database.inference import Database, naming
from synthmark.schema.database.keys import NULL, Tables
from synthmark.schema.schema import Dataset, Run


class _Relay(Generator):
    """Takes one table through what every method does before and after its model."""

    name = "an outside method"
    _released: Floats | None = None  # stays so where no column varies

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        self._released = data.values

    def plain(self, rows: int) -> PlainTable:
        values = np.empty((rows, 0)) if self._released is None else self._released
        table = to_plain(values, self._schema.modelled)
        table.frame[KEY] = np.arange(rows)
        return table

    def decoded(self, drawn: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        runs = [Run(0, len(drawn))]
        values = self._repaired(from_plain(drawn, self._schema.modelled))
        return self.schema_.decode(self._free.complete(values, runs, rng), runs, rng)


class PlainDatabase:
    """`tables` is for the package, parents first. It has no reference data, and only foreign keys without gaps.

    `draw_tables` takes a factor and a random generator, and gives the package's tables under the same names.
    """

    def __init__(
        self,
        database: Database,
        repair: bool,
        draw_tables: Callable[[float, np.random.Generator], dict[str, pd.DataFrame]],
    ) -> None:
        self._schema, self._draw_tables = database.schema, draw_tables
        self._reference = {name: data for name, data in database.data.items() if name in database.schema.reference}
        self._labels = {name: f"t{i}" for i, name in enumerate(database.data) if name not in self._reference}
        self._relays: dict[str, _Relay] = {}
        self._unlinked_shares: dict[tuple[str, int], float] = {}
        self.tables: dict[str, PlainTable] = {}
        for name, label in self._labels.items():
            with naming(name):
                self._relays[name] = _Relay(random_state=0, repair=repair).fit_dataset(database.data[name])
            table = self.tables[label] = self._relays[name].plain(self._schema.tables[name].rows)
            for number, link in enumerate(self._schema.tables[name].parents):
                parents = database.lineage.rows_of(link.key)
                self._unlinked_shares[name, number] = float(np.mean(parents < 0))
                if parents.min() >= 0:
                    table.frame[f"link{number}"] = parents
                    table.parents[f"link{number}"] = self._labels[link.key.parent]

    def draw(self, factor: float, rng: np.random.Generator) -> Tables:
        """The package's tables with the user's names, types and keys."""
        for name, relay in self._relays.items():
            require_room(relay.schema_, factor * self._schema.tables[name].rows)
        drawn = self._draw_tables(factor, rng) if self.tables else {}
        frames: Tables = {}
        keys: dict[str, pd.Index] = {}  # the package's keys of the rows in `frames`
        for name, table in self._schema.tables.items():
            if name in self._reference:
                data = self._reference[name]
                frames[name] = data.schema.decode(data.values, [Run(0, len(data.values))], rng)
            elif name in self._labels:
                rows, links = self._linked(name, drawn[self._labels[name]], keys, rng)
                frame = with_keys(table, self._relays[name].decoded(rows, rng), links, frames, rng)
                keys[name] = pd.Index(rows[KEY].iloc[frame.index])  # rows that would repeat a key are gone
                frames[name] = frame.reset_index(drop=True)
            else:
                frames[name] = pd.DataFrame({column: pd.Series(dtype=dtype) for column, dtype in table.dtypes.items()})
        return {name: frames[name] for name in self._schema.names}

    def _linked(
        self, name: str, rows: pd.DataFrame, keys: dict[str, pd.Index], rng: np.random.Generator
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows whose parents are still there, and the positions of those. A link that was not drawn is random."""
        parents = self._schema.tables[name].parents
        links = np.full((len(rows), len(parents)), NULL)
        is_kept = np.ones(len(rows), bool)
        for number, link in enumerate(parents):
            theirs = keys.get(link.key.parent, pd.Index([]))
            if f"link{number}" in rows:
                links[:, number] = theirs.get_indexer(rows[f"link{number}"])
                is_kept &= links[:, number] >= 0
            elif len(theirs):
                is_linked = rng.random(len(rows)) >= self._unlinked_shares[name, number]
                links[is_linked, number] = rng.integers(len(theirs), size=is_linked.sum())
        return rows[is_kept], links[is_kept]
