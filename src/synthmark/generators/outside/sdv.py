"""The synthesizers of SDV, the Synthetic Data Vault, through the public API of its version 2."""

import time
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from synthmark.generators.outside.base import SEQUENCE, TABLE, Outside
from synthmark.generators.outside.plain import KEY, PlainTable
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import rng_from

_SDTYPES = {"number": "numerical", "time": "datetime", "category": "categorical"}
_TRIAL_EPOCHS = 3  # enough to time an epoch by


class _Sdv(Outside):
    synthesizer: ClassVar[str]  # as module:Class
    usual_epochs: ClassVar[int | None] = None  # SDV's default, where it trains a network

    def _fit_tables(self, tables: dict[str, PlainTable], seed: int, deadline: Deadline) -> None:
        metadata = {
            "tables": {name: _describe(table) for name, table in tables.items()},
            "relationships": [
                {
                    "parent_table_name": parent,
                    "parent_primary_key": KEY,
                    "child_table_name": name,
                    "child_foreign_key": column,
                }
                for name, table in tables.items()
                for column, parent in table.parents.items()
            ],
        }
        self._train(metadata, {name: table.frame for name, table in tables.items()}, deadline)

    def _train(
        self, metadata: dict[str, Any], frames: dict[str, pd.DataFrame], deadline: Deadline, **keywords: Any
    ) -> None:
        def fitted(**epochs: int) -> Any:
            described = resolve_name("sdv.metadata:Metadata").load_from_dict(metadata)
            model = resolve_name(self.synthesizer)(described, **keywords, **epochs, **self.settings)
            model.fit(frames)
            return model

        if self.usual_epochs is None or self.time_limit is None or "epochs" in self.settings:
            self._model = fitted()
        else:
            self._model = _fitted_in_time(fitted, self.usual_epochs, deadline)

    def _draw_rows(self, rows: int) -> pd.DataFrame:
        return self._model.sample(rows)[TABLE]


class SdvCopula(_Sdv):
    name = "sdv.copula"
    kinds = ("table",)
    synthesizer = "sdv.single_table:GaussianCopulaSynthesizer"


class SdvCtgan(_Sdv):
    name = "sdv.ctgan"
    kinds = ("table",)
    synthesizer = "sdv.single_table:CTGANSynthesizer"
    usual_epochs = 300


class SdvTvae(_Sdv):
    name = "sdv.tvae"
    kinds = ("table",)
    synthesizer = "sdv.single_table:TVAESynthesizer"
    usual_epochs = 300


class SdvHma(_Sdv):
    name = "sdv.hma"
    kinds = ("database",)
    takes_databases = True
    synthesizer = "sdv.multi_table:HMASynthesizer"

    def _draw_tables(self, factor: float) -> dict[str, pd.DataFrame]:
        return self._model.sample_scale(factor)


class SdvPar(_Sdv):
    name = "sdv.par"
    kinds = ("series",)
    synthesizer = "sdv.sequential:PARSynthesizer"
    usual_epochs = 128

    def _fit_sequences(self, table: PlainTable, context: pd.DataFrame, seed: int, deadline: Deadline) -> None:
        self._context_range = context.drop(columns=KEY).agg(["min", "max"])
        # SDV fails when every context column is given, so there is one more, of noise, for it to draw.
        context = context.assign(noise=rng_from(seed).normal(size=len(context)))
        given = list(context.columns.drop(KEY))
        frame = table.frame.join(context[given], on=SEQUENCE)
        described = _describe(PlainTable(frame, table.kinds | dict.fromkeys(given, "number")))
        metadata = {"tables": {TABLE: described | {"sequence_key": SEQUENCE}}}
        self._train(metadata, {TABLE: frame}, deadline, context_columns=given)

    def _draw_sequences(self, context: pd.DataFrame) -> pd.DataFrame:
        drawn = []
        for length, pieces in context.groupby("length"):
            lowest, highest = self._context_range.to_numpy()  # it refuses a context outside these
            given = pieces.drop(columns=KEY).clip(lowest, highest, axis=1).astype(pieces.dtypes.drop(KEY))
            rows = self._model.sample_sequential_columns(given.reset_index(drop=True), int(length))[TABLE]
            # It makes up keys of its own, and keeps the order.
            drawn.append(rows.assign(**{SEQUENCE: pieces[KEY].to_numpy()[pd.factorize(rows[SEQUENCE])[0]]}))
        return pd.concat(drawn)


def _describe(table: PlainTable) -> dict[str, Any]:
    """SDV's metadata of one table. The columns that are not modelled are keys."""
    columns = {name: {"sdtype": _SDTYPES[table.kinds[name]] if name in table.kinds else "id"} for name in table.frame}
    return {"columns": columns} | ({"primary_key": KEY} if KEY in columns else {})


def _fitted_in_time(fitted: Callable[..., Any], usual_epochs: int, deadline: Deadline) -> Any:
    """SDV has no time limit, so a short trial tells how many epochs there is time for."""
    from torch.optim.optimizer import register_optimizer_step_post_hook

    steps: list[float] = []
    started = time.monotonic()
    with register_optimizer_step_post_hook(lambda *_: steps.append(time.monotonic())):
        trial = fitted(epochs=_TRIAL_EPOCHS)
    training = np.mean(np.diff(steps)) * len(steps)
    preparation = time.monotonic() - started - training
    epochs = int(min((deadline.remaining - preparation) / training * _TRIAL_EPOCHS, usual_epochs))
    return fitted(epochs=epochs) if epochs > _TRIAL_EPOCHS else trial
