"""The temporal augmentation module (TAM): more rare samples, from where each column's Markov chain would take them."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from synthmark import kernels
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.runtime.seeds import RandomState, rng_from
from synthmark.runtime.threads import parallel_map

FORMS = ("drawn", "likeliest")
_VALUES_PER_STATE = 64  # real values that are kept of each state, at evenly spaced ranks
_MAX_STATES = 1000  # a column's transition matrix has its square in cells


def require_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each row's index among them."""
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class ({classes[0]}), so there is no rare event to learn")
    return classes, codes


def quantile_states(x: Floats, states: int) -> tuple[Floats, Floats]:
    """Each column's edges, and some real values of each state. Drawing among those keeps point masses and tails."""
    ordered = np.array(x.T, order="C")
    parallel_map(np.ndarray.sort, list(ordered))
    edges = ordered[:, np.arange(1, states) * len(x) // states]
    ranks = (np.arange(_VALUES_PER_STATE) + 0.5) / _VALUES_PER_STATE
    values = np.empty((len(ordered), states, _VALUES_PER_STATE))
    for j, column in enumerate(ordered):
        bounds = np.r_[0, np.searchsorted(column, edges[j]), len(x)]
        positions = bounds[:-1, None] + np.diff(bounds)[:, None] * ranks
        values[j] = column[positions.astype(np.intp)]
    return edges, values


class TAM(BaseEstimator):
    """A resampler for rows in time order, as in imbalanced-learn. It adds rows to every class but the largest.

    Parameters
    ----------
    form : {"drawn", "likeliest"}
        "drawn" draws from each chain's distribution. "likeliest" is the paper's, and gives mostly duplicates.
    states : int
        The quantiles that each column is cut into.
    horizon : int
        A new row lies 1 to so many steps ahead of a rare one.
    sampling_strategy : float
        Each class's size afterwards, as a share of the largest.
    random_state : int or Generator, optional
        The same seed gives the same rows.

    Attributes
    ----------
    edges_, values_, transitions_ : ndarray
        For each column: the edges of its states, some real values of each state, and its transition matrix.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(100, 2)).cumsum(axis=0)
    >>> more_x, more_y = TAM(random_state=0).fit_resample(x, np.arange(100) >= 90)
    >>> np.bincount(more_y).tolist()
    [90, 90]
    """

    def __init__(
        self,
        form: str = "drawn",
        *,
        states: int = 20,
        horizon: int = 1,
        sampling_strategy: float = 1.0,
        random_state: RandomState = None,
    ) -> None:
        self.form = form
        self.states = states
        self.horizon = horizon
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None, entities: ArrayLike | None = None) -> Self:
        """Learns each column's states and chain.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            In time order.
        y : ignored
            For scikit-learn's pipelines.
        entities : array-like of shape (rows,), optional
            A label for each row. No move counts from one entity to another.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If an option is out of range, X is not finite, or `entities` has another length.
        """
        if self.form not in FORMS:
            raise ValueError(f"form must be 'drawn' or 'likeliest'; got {self.form!r}")
        x = validate_data(self, X, dtype=np.float64)
        states = checks.whole(self.states, "states", 2, _MAX_STATES)
        if entities is not None:
            labels = pd.factorize(pd.Series(entities), use_na_sentinel=False)[0]
            if len(labels) != len(x):
                raise ValueError(
                    f"entities must have one label for each of the {len(x):,} rows; it has {len(labels):,}"
                )
            order = np.argsort(labels, kind="stable")  # entities may take turns in a log
            x, entities = x[order], labels[order]
        self.edges_, self.values_ = quantile_states(x, states)
        self.transitions_ = kernels.transition_matrix(kernels.bin_states(x, self.edges_), states, entities=entities)
        return self

    def augment(self, rows: ArrayLike, n: int, random_state: RandomState = None) -> Floats:
        """Moves rows ahead along the fitted chains.

        Parameters
        ----------
        rows : array-like of shape (rows, columns)
            They are taken in turn.
        n : int
            How many new rows.
        random_state : int or Generator, optional
            The same seed gives the same rows.

        Returns
        -------
        ndarray of shape (n, columns)
        """
        chains = (self.edges_, self.transitions_, self.values_)
        return kernels.augment(
            rows, *chains, n, horizon=self.horizon, likeliest=self.form == "likeliest", random_state=random_state
        )

    def fit_resample(self, X: Any, y: Any, entities: ArrayLike | None = None) -> tuple[Any, Any]:
        """Fits, and adds rows to every class but the largest.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            In time order.
        y : array-like of shape (rows,)
            The classes.
        entities : array-like of shape (rows,), optional
            As in `fit`.

        Returns
        -------
        X, y
            What was given, and then the new rows and labels, in the same kind of container.

        Raises
        ------
        ValueError
            If y has one class, or as `fit` does.
        """
        if not 0 < checks.non_negative(self.sampling_strategy, "sampling_strategy") <= 1:
            raise ValueError(f"sampling_strategy must be above 0 and at most 1; got {self.sampling_strategy}")
        self.fit(X, entities=entities)
        x, labels = validate_data(self, X, y, dtype=np.float64, reset=False)
        classes, codes = require_classes(labels)
        counts = np.bincount(codes)
        added = np.maximum(int(self.sampling_strategy * counts.max()) - counts, 0)
        rng, parts = rng_from(self.random_state), [x]
        for code in np.flatnonzero(added):
            parts.append(self.augment(rng.permutation(x[codes == code]), added[code], rng))
        rows, labels = np.concatenate(parts), np.concatenate([labels, np.repeat(classes, added)])
        if isinstance(X, pd.DataFrame):
            rows = pd.DataFrame(rows, columns=X.columns).astype(X.dtypes)
        if isinstance(y, pd.Series):
            labels = pd.Series(labels, name=y.name, dtype=y.dtype)
        return rows, labels
