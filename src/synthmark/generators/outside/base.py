"""What the outside methods share. They get what ours get: released values going in, and the repair coming out."""

import io
import random
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from synthmark.generators.base import Generator
from synthmark.generators.outside.database import PlainDatabase
from synthmark.generators.outside.plain import KEY, PlainTable, from_plain, to_plain
from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import seed_from
from synthmark.schema.clock import calendar_parts
from synthmark.schema.database.inference import Database
from synthmark.schema.schema import Dataset, Run
from synthmark.schema.splits import piece_of_row

TABLE = "rows"  # the name of a table that is alone
SEQUENCE = "sequence"  # the column that says which piece of a series a row is in
_LONGEST_SEQUENCE = 200  # the packages are made for many short sequences, so a longer run is cut into pieces
_SHORTEST_PIECE, _PIECES_WANTED = 48, 50  # one short series is cut finer, so that there are sequences to learn from
_FEWEST_PIECES = 20  # MOSTLY AI's engine validates on a tenth of them, and fails with fewer than two


@dataclass(kw_only=True, eq=False)
class Outside(Generator):
    """A method that hands plain tables to another package.

    Parameters
    ----------
    settings : dict, optional
        Keywords for the package's own class, such as {"epochs": 50}.
    """

    holds_real_data = True  # or may, for all we know; and the packages save their models as pickles

    settings: Mapping[str, Any] = field(default_factory=dict)

    def _check_options(self) -> None:
        if not isinstance(self.settings, Mapping):
            raise ValueError(f"settings must be a dict of the package's own keywords; got {self.settings!r}")

    def _of_suitable_kind(self, understood: Callable[..., Dataset], kind: str) -> Dataset:
        if self.kinds == ("database",):
            raise ValueError(f"{self.name} needs a database, {{name: DataFrame}}, and the data is one table")
        return super()._of_suitable_kind(understood, kind)

    def _fit(self, data: Dataset, seed: int, deadline: Deadline) -> None:
        table = to_plain(data.values, data.schema.modelled)
        with self._package_at_work(seed):
            if not data.schema.is_series:
                self._fit_tables({TABLE: table}, seed, deadline)
                return
            context = self._pieces(data.lengths, data.stamps)
            table.frame[SEQUENCE] = piece_of_row(context["length"].to_numpy())
            self._fit_sequences(table, context, seed, deadline)

    def _draw(self, runs: Sequence[Run], rng: np.random.Generator) -> Floats:
        schema = self._schema
        if not schema.is_series:
            with self._package_at_work(seed_from(rng)):
                return from_plain(self._draw_rows(runs[0].length), schema.modelled)
        stamps = None if schema.time_column is None else schema.stamps(runs)
        context = self._pieces(np.array([run.length for run in runs]), stamps)
        with self._package_at_work(seed_from(rng)):
            drawn = self._draw_sequences(context)
        return from_plain(drawn, schema.modelled)[_rows_of_pieces(drawn[SEQUENCE], context["length"], rng)]

    def _fit_database(self, database: Database, seed: int, deadline: Deadline) -> PlainDatabase:
        plain = PlainDatabase(database, self.repair, self._draw_database)
        if plain.tables:
            with self._package_at_work(seed):
                self._fit_tables(plain.tables, seed, deadline)
        return plain

    def _draw_database(self, factor: float, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        with self._package_at_work(seed_from(rng)):
            return self._draw_tables(factor)

    def to_state(self) -> dict[str, Any]:
        raise ValueError(f"{self.name} cannot be saved: its package keeps models as pickles, which may hold real data")

    def _pieces(self, lengths: np.ndarray, stamps: Floats | None) -> pd.DataFrame:
        """A row for each piece of a series: its KEY, its length, and where in the calendar it starts."""
        longest = _LONGEST_SEQUENCE
        if len(self._schema.lengths) == 1:
            longest = int(np.clip(self._schema.lengths[0] // _PIECES_WANTED, _SHORTEST_PIECE, longest))
        if np.ceil(self._schema.lengths / longest).sum() < _FEWEST_PIECES:
            longest = max(int(self._schema.lengths.sum()) // _FEWEST_PIECES, 2)
        edges = [np.linspace(0, n, -(-n // longest) + 1).astype(int) for n in lengths]
        sizes = np.concatenate([np.diff(own) for own in edges])
        context = pd.DataFrame({KEY: np.arange(len(sizes)), "length": sizes})
        clock = self._schema.time_column
        if stamps is not None and clock is not None and clock.role == "time" and not clock.is_duration:
            parts = calendar_parts(clock, stamps[np.cumsum(sizes) - sizes])
            context = context.assign(**{name: parts[name] for name in ("hour", "weekday", "season")})
        return context

    @contextmanager
    def _package_at_work(self, seed: int) -> Iterator[None]:
        """The packages draw from the global streams, and print and warn as they go. The caller notices none of it."""
        import torch

        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        unread = io.StringIO()
        try:
            with torch.random.fork_rng(), warnings.catch_warnings(action="ignore"):
                random.seed(seed)
                np.random.seed(seed % 2**32)  # noqa: NPY002
                torch.manual_seed(seed % 2**32)
                with redirect_stdout(unread), redirect_stderr(unread):
                    yield
        except Exception as error:  # each package has classes of its own
            raise RuntimeError(f"{self.name} stopped with {type(error).__name__}: {error}") from error
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002

    # What a method supplies, for each kind of data that it takes.

    def _fit_tables(self, tables: dict[str, PlainTable], seed: int, deadline: Deadline) -> None:
        """Parents come before their children."""
        raise NotImplementedError

    def _draw_rows(self, rows: int) -> pd.DataFrame:
        """Of a table that was fitted alone."""
        raise NotImplementedError

    def _draw_tables(self, factor: float) -> dict[str, pd.DataFrame]:
        """A foreign key that is left out is filled with parents at random."""
        raise NotImplementedError

    def _fit_sequences(self, table: PlainTable, context: pd.DataFrame, seed: int, deadline: Deadline) -> None:
        raise NotImplementedError

    def _draw_sequences(self, context: pd.DataFrame) -> pd.DataFrame:
        """Rows whose SEQUENCE is a KEY of the context, about as many for each as its length."""
        raise NotImplementedError


def _rows_of_pieces(sequences: pd.Series, lengths: pd.Series, rng: np.random.Generator) -> np.ndarray:
    """The drawn rows that fill each piece. A sequence of another length is stretched, and a missing one borrowed."""
    by_key = sequences.groupby(sequences.to_numpy(int)).indices
    spares = list(by_key.values())
    rows = []
    for key, length in enumerate(lengths):
        own = by_key.get(key, spares[rng.integers(len(spares))])
        rows.append(own[np.linspace(0, len(own) - 1, length).round().astype(int)])
    return np.concatenate(rows)
