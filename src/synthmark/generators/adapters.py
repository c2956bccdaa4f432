"""Other people's generators: any object with `fit(frame)` and `sample(n)`."""

import copy
import inspect
import random
import sys
from typing import Any, Self

import numpy as np
import pandas as pd


class Adapter:
    """Gives a fresh copy of the object our calls. Its output is neither repaired nor rounded."""

    def __init__(self, original: Any, random_state: int = 0, time_limit: float | None = None) -> None:
        if not all(callable(getattr(original, verb, None)) for verb in ("fit", "sample")) or isinstance(original, type):
            raise ValueError(f"a method must be a name, or an object with fit and sample; got {original!r}")
        self._original, self._seed, self._time_limit = original, random_state, time_limit

    def fit(self, frame: pd.DataFrame, **layout: Any) -> Self:
        """`kind`, `time`, `entity` and `roles` are passed on where its `fit` names them."""
        self._model, self._real = copy.deepcopy(self._original), frame
        for name, value in (("random_state", self._seed), ("time_limit", self._time_limit)):
            if getattr(self._model, name, False) is None:
                setattr(self._model, name, value)
        random.seed(self._seed)
        np.random.seed(self._seed % 2**32)  # noqa: NPY002
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(self._seed)
        keywords = {
            name: value for name, value in layout.items() if name in inspect.signature(self._model.fit).parameters
        }
        self._columns = frame.columns
        self._model.fit(frame.copy(), **keywords)
        return self

    def sample(self) -> pd.DataFrame:
        rows = self._model.sample(len(self._real))
        if not isinstance(rows, pd.DataFrame):
            if not isinstance(rows, np.ndarray) or rows.size != len(rows) * len(self._columns):
                raise ValueError(
                    f"its sample must be a DataFrame, or an array of {len(self._columns)} columns; got a "
                    f"{type(rows).__name__}"
                )
            rows = pd.DataFrame(rows.reshape(len(rows), -1), columns=self._columns).infer_objects()
        if lacking := [name for name in self._columns if name not in rows.columns]:
            raise ValueError(f"its sample lacks the column {lacking[0]!r}")
        return rows.reset_index(drop=True)
