"""TabularARGN, from MOSTLY AI's engine. A child table, or a series, is a sequence under each row of one parent."""

from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from synthmark.generators.outside.base import SEQUENCE, TABLE, Outside
from synthmark.generators.outside.plain import KEY, PlainTable
from synthmark.runtime.deadline import Deadline

_ENCODINGS = {"number": "TABULAR_NUMERIC_AUTO", "time": "TABULAR_DATETIME", "category": "TABULAR_CATEGORICAL"}
_LEAST_SECONDS = 0.01  # the engine would take a limit of zero for none
_FILLER = "filler"  # a constant, since the engine needs a column to model


class MostlyAi(Outside):
    name = "mostlyai"
    kinds = ("table", "series", "database")
    takes_databases = True

    def _fit_tables(self, tables: dict[str, PlainTable], seed: int, deadline: Deadline) -> None:
        self._models: dict[str, Any] = {}
        self._sizes = {name: len(table.frame) for name, table in tables.items()}
        # The engine takes one parent: that with the most rows, and so with the shortest sequences.
        self._links = {
            name: max(table.parents.items(), key=lambda link: self._sizes[link[1]])
            for name, table in tables.items()
            if table.parents
        }
        for position, (name, table) in enumerate(tables.items()):
            column, parent = self._links.get(name, (None, ""))
            share = deadline.share(len(tables) - position)
            self._models[name] = self._fitted(table, column, tables.get(parent), seed, share)

    def _fitted(
        self, table: PlainTable, link: str | None, parent: PlainTable | None, seed: int, deadline: Deadline
    ) -> Any:
        kinds = table.kinds or {_FILLER: "category"}
        keywords: dict[str, Any] = {"random_state": seed % 2**31, "tgt_encoding_types": _encodings(kinds)}
        if self.time_limit is not None:
            keywords["max_training_time"] = max(deadline.remaining, _LEAST_SECONDS) / 60
        if parent is not None:
            # Rare values are withheld already. Its own rule counts sequences, and flattens data that has only a few.
            keywords["value_protection"] = False
            keywords |= {"tgt_context_key": link, "ctx_primary_key": KEY}
            keywords |= {"ctx_data": parent.frame[[KEY, *parent.kinds]], "ctx_encoding_types": _encodings(parent.kinds)}
        model = resolve_name("mostlyai.engine:TabularARGN")(**keywords | dict(self.settings))
        model.fit(table.frame.assign(**{_FILLER: _FILLER})[[*kinds, *filter(None, [link])]])
        return model

    def _sample(self, name: str, **request: Any) -> pd.DataFrame:
        # By default it writes "_RARE_" for rare labels, which would give every such row away.
        return self._models[name].sample(**request, rare_category_replacement_method="SAMPLE")

    def _draw_rows(self, rows: int) -> pd.DataFrame:
        return self._sample(TABLE, n_samples=rows)

    def _draw_tables(self, factor: float) -> dict[str, pd.DataFrame]:
        drawn: dict[str, pd.DataFrame] = {}
        for name in self._models:
            if name in self._links:
                column, parent = self._links[name]
                frame = self._sample(name, ctx_data=drawn[parent]).astype({column: int})
            else:
                frame = self._sample(name, n_samples=max(round(factor * self._sizes[name]), 1))
            drawn[name] = frame.assign(**{KEY: np.arange(len(frame))})
        return drawn

    def _fit_sequences(self, table: PlainTable, context: pd.DataFrame, seed: int, deadline: Deadline) -> None:
        pieces = PlainTable(context, dict.fromkeys(context.columns.drop(KEY), "number"))
        self._models = {TABLE: self._fitted(table, SEQUENCE, pieces, seed, deadline)}

    def _draw_sequences(self, context: pd.DataFrame) -> pd.DataFrame:
        return self._sample(TABLE, ctx_data=context)


def _encodings(kinds: dict[str, Any]) -> dict[str, str]:
    return {name: _ENCODINGS[kind] for name, kind in kinds.items()}
