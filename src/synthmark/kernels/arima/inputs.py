"""A series and its regressors, checked against each other."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from synthmark.kernels import checks
from synthmark.kernels._ext.arima import MAX_REGRESSORS
from synthmark.kernels.checks import Floats

_LARGEST_VALUE = 1e300  # leaves room for differences
_ROUNDING_ULPS = 8  # the error of a few differences, in units of the last place


class Observations(NamedTuple):
    """A model's own copy of its data."""

    x: Floats  # NaN is a gap
    X: Floats  # (n, k), where k may be 0; finite wherever x is
    names: tuple[str, ...]  # of X's columns
    is_named: bool  # whether those came with X, and so must come with any later X that has names
    rounding: float  # the size below which a difference is only x's rounding error

    @classmethod
    def read(cls, x: ArrayLike, X: ArrayLike | None, like: "Observations | None" = None) -> "Observations":
        """With `like`, X must have the same columns as there."""
        series = checks.floats(x, "x", (1,))
        largest = float(np.fmax.reduce(np.abs(series)))
        if math.isnan(largest):
            raise ValueError("x has only gaps")
        if largest > _LARGEST_VALUE:
            checks.require_finite_or_nan(series, "x")
            raise ValueError(f"x has values beyond ±{_LARGEST_VALUE:g}")
        rounding = _ROUNDING_ULPS * math.ulp(largest)
        if X is None and like is None:
            return cls(series.copy(), np.empty((len(series), 0)), (), False, rounding)

        matrix = _matrix(X, len(series), "x") if like is None else like.matching(X, len(series), "x")
        _require_same_index(x, X)
        _require_values(matrix, ~np.isnan(series))
        if like is not None:
            return like._replace(x=series.copy(), X=matrix, rounding=rounding)
        names = _names(X)
        numbered = tuple(f"x{number + 1}" for number in range(matrix.shape[1]))
        return cls(series.copy(), matrix, names or numbered, names is not None, rounding)

    def ahead(self, X: ArrayLike | None, rows: int, source: str) -> Floats:
        """Regressors for points that are yet to come."""
        matrix = self.matching(X, rows, source)
        _require_values(matrix, np.ones(rows, bool))
        return matrix

    def matching(self, X: ArrayLike | None, rows: int, source: str) -> Floats:
        """Other rows of the same regressors. Named columns may come in any order."""
        if X is None:
            if self.names:
                raise ValueError(f"the model has regressors ({', '.join(self.names)}), so X must give {rows:,} row(s)")
            return np.empty((rows, 0))
        matrix, names = _matrix(X, rows, source), _names(X)
        if self.is_named and names is not None:
            if set(names) != set(self.names):
                raise ValueError(f"X has the columns {list(names)}, but the model was fitted on {list(self.names)}")
            return matrix[:, [names.index(name) for name in self.names]]
        if matrix.shape[1] != len(self.names):
            raise ValueError(f"X has {matrix.shape[1]} column(s), but the model was fitted on {len(self.names)}")
        return matrix


def pair_up(batch: Sequence[Any], X: Any) -> list[tuple[Any, Any]]:
    """Each series of a batch with its regressors: its own from a list or a 3-D array, or else those of all."""
    is_list = isinstance(X, list | tuple) and any(item is None or hasattr(item, "__len__") for item in X[:1])
    if is_list and len(X) != len(batch) and np.ndim(X[0]) == 1 and len(X) == len(batch[0]):
        is_list = False  # one matrix, written as a list of its rows
    if not is_list and getattr(X, "ndim", 0) != 3:
        return [(series, X) for series in batch]
    if len(X) != len(batch):
        raise ValueError(f"X has regressors for {len(X):,} series, but x has {len(batch):,}")
    return list(zip(batch, X, strict=True))


def _matrix(X: Any, rows: int, source: str) -> Floats:
    matrix = checks.floats(X, "X", (1, 2), allow_empty=True)
    if len(matrix) != rows:
        raise ValueError(f"X has {len(matrix):,} row(s), but {source} needs {rows:,}: one for each point")
    matrix = matrix.reshape(rows, -1).copy()
    if matrix.shape[1] > MAX_REGRESSORS:
        raise ValueError(f"X has {matrix.shape[1]:,} columns; the limit is {MAX_REGRESSORS}")
    return matrix


def _names(X: Any) -> tuple[str, ...] | None:
    """A data frame's column names, unless they only number the columns."""
    labels = list(getattr(X, "columns", ()))
    if labels == list(range(len(labels))):
        return None
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        raise ValueError(f"X has two columns of one name: {list(names)}")
    return names


def _require_values(matrix: Floats, is_needed: np.ndarray) -> None:
    is_bad = ~(np.abs(matrix) <= _LARGEST_VALUE) & (is_needed[:, None] | ~np.isnan(matrix))
    if is_bad.any():
        row, column = np.argwhere(is_bad)[0]
        raise ValueError(
            f"X[{row}, {column}] is {matrix[row, column]}; X must hold finite numbers within ±{_LARGEST_VALUE:g}, "
            "and may be NaN only where x is"
        )


def _require_same_index(x: Any, X: Any) -> None:
    """Rows are paired by position, so two pandas indexes that differ would pair the wrong ones."""
    ours, theirs = getattr(x, "index", None), getattr(X, "index", None)
    if hasattr(ours, "equals") and hasattr(theirs, "equals") and not ours.equals(theirs):  # type: ignore[union-attr]
        raise ValueError("x and X have different indexes, so their rows are not aligned; reindex X, or pass arrays")
