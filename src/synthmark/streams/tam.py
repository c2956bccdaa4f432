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
_VALUES = 64


def require_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each row's place among them."""
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class ({classes[0]}), so there is no rare event to learn")
    return classes, codes


def quantile_states(x: Floats, states: int) -> tuple[Floats, Floats]:
    """Each column's edges, and some real values of each state. Drawing among those keeps heaps, voids and tails."""
    ordered = np.array(x.T, order="C")
    parallel_map(np.ndarray.sort, list(ordered))
    edges = ordered[:, np.arange(1, states) * len(x) // states]
    firsts = np.array(
        [np.r_[0, np.searchsorted(column, own), len(x)] for column, own in zip(ordered, edges, strict=True)]
    )
    places = firsts[:, :-1, None] + np.diff(firsts)[..., None] * (np.arange(_VALUES) + 0.5) / _VALUES
    return edges, ordered[np.arange(len(ordered))[:, None, None], places.astype(np.intp)]


class TAM(BaseEstimator):
    """A resampler for rows in time order, as in imbalanced-learn. It adds rows to every class but the largest.

    `form="likeliest"` is the paper's, and gives mostly duplicates; "drawn" draws from the chain's distribution.
    `sampling_strategy` is each class's size afterwards, as a share of the largest.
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
        """Learns each column's states and chain. `entities` labels the rows: no move counts from one to another."""
        if self.form not in FORMS:
            raise ValueError(f"form must be 'drawn' or 'likeliest'; got {self.form!r}")
        x, states = validate_data(self, X, dtype=np.float64), checks.whole(self.states, "states", 2, 1000)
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
        """n new rows, from the given ones in turn."""
        chains = (self.edges_, self.transitions_, self.values_)
        return kernels.augment(
            rows, *chains, n, horizon=self.horizon, likeliest=self.form == "likeliest", random_state=random_state
        )

    def fit_resample(self, X: Any, y: Any, entities: ArrayLike | None = None) -> tuple[Any, Any]:
        """The rows and labels that were given, and then the new ones, in the same kind of container."""
        if not 0 < checks.non_negative(self.sampling_strategy, "sampling_strategy") <= 1:
            raise ValueError(f"sampling_strategy must be above 0 and at most 1; got {self.sampling_strategy}")
        x, labels = validate_data(self.fit(X, entities=entities), X, y, dtype=np.float64, reset=False)
        (classes, codes), rng = require_classes(labels), rng_from(self.random_state)
        counts = np.bincount(codes)
        added = np.maximum(int(self.sampling_strategy * counts.max()) - counts, 0)
        rows = np.concatenate(
            [x, *(self.augment(rng.permutation(x[codes == c]), n, rng) for c, n in enumerate(added) if n)]
        )
        labels = np.concatenate([labels, np.repeat(classes, added)])
        return (
            pd.DataFrame(rows, columns=X.columns).astype(X.dtypes) if isinstance(X, pd.DataFrame) else rows,
            pd.Series(labels, name=y.name, dtype=y.dtype) if isinstance(y, pd.Series) else labels,
        )
