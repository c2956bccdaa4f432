"""The dynamic separation network as a scikit-learn classifier. Only fitting needs torch."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score
from sklearn.utils.validation import check_is_fitted, validate_data

from synthmark.io.files import FilePath
from synthmark.io.model_file import save_state
from synthmark.kernels import checks
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import standard_deviation
from synthmark.nn.availability import require_torch
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.seeds import RandomState, rng_from, seed_from
from synthmark.runtime.threads import spans
from synthmark.streams.tam import TAM, require_classes

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "tam": "likeliest",
        "horizon": 10,
        "real_share": 0.0,
        "separation": 1.0,
        "optimizer": "sgd",
        "learning_rate": 0.001,
        "batch_size": 20,
        "steps": 5000,
        "dropout": 0.0,
        "sparsity": 0.0,
    }
}
STEPS_PER_ENTRY = 20  # in `history_`
RECENT_ROWS, OLDER_RARE_ROWS = 20_000, 5000  # what partial_fit remembers
_MOST_VERSIONS = 50  # augmented versions of one rare row
_AUGMENTED_CELLS = 20_000_000  # of one class: 160 MB
_ROWS_PER_UPDATE = 50  # partial_fit takes one step for so many new rows
_UPDATE_RATE = 0.1  # of the learning rate, so that an update refines what was learned
_PREDICTED_AT_ONCE = 1024  # rows whose layers stay in the cache


class Schedule(NamedTuple):
    """How long the network trains, and how much holds it back."""

    steps: int
    dropout: float
    sparsity: float


# A noisy stream needs the first, against columns that only drift. One with a sharp pattern needs the second.
SPARING, THOROUGH = Schedule(400, 0.1, 0.03), Schedule(3000, 0.0, 0.0)
_TRIAL_STEPS = 800  # of the thorough schedule show whether it suits, in a quarter of its time
_VALIDATION_SHARE = 0.25  # the last rows, on which the two are compared
_FEWEST_RARE_ROWS = 50  # in each part; with fewer, the comparison is noise


class _Rows(NamedTuple):
    x: Floats
    codes: np.ndarray
    entities: np.ndarray


class DSNClassifier(ClassifierMixin, BaseEstimator):
    """For rare events in rows that are in time order. The largest class is the normal one.

    Parameters
    ----------
    tam : {"drawn", "likeliest"} or None
        The form of the temporal augmentation. None removes it.
    vdm : bool
        False fixes the variance factor at 1.
    separation : float
        The weight of the separation loss beside the cross-entropy. 0 removes it.
    coefficient : float
        The paper's λ, which the variance is divided by.
    states, horizon : int
        As in `TAM`.
    real_share : float
        Of a batch's rare rows, those that are not augmented.
    balance : bool
        True gives the probabilities of equally common classes, which suits balanced accuracy; False the real rates.
    hidden : sequence of int
        The layers' widths.
    dropout : float, optional
        On the inputs. By default it is chosen by validation on the last rows, as are `steps` and `sparsity`.
    steps : int, optional
        Of the training.
    batch_size : int
        The rows in a step.
    optimizer : {"adam", "sgd"}
        Adam's learning rate falls to zero, and SGD's stays.
    learning_rate, weight_decay : float
        Of the optimiser. Only Adam has weight decay.
    sparsity : float, optional
        The weight of a group lasso on each input.
    time_limit : float, optional
        In seconds, for each fit.
    device : str
        "auto", "cpu" or "cuda".
    random_state : int or Generator, optional
        The same seed gives the same model.

    Attributes
    ----------
    classes_ : ndarray
        In the order of `predict_proba`'s columns.
    schedule_ : Schedule
        The `steps`, `dropout` and `sparsity` that it was trained with.
    history_ : dict
        Each loss's course in the last fit.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = DSNClassifier(steps=50, hidden=(16,), learning_rate=0.03, random_state=0).fit(x, x[:, 0] > 1.5)
    >>> model.predict([[-1.0, 0.0], [2.5, 0.0]]).tolist()
    [False, True]
    """

    n_samples_seen_: int
    history_: dict[str, list[float]]
    _learned: np.ndarray  # by class: whether the network has been trained on it
    _rows_at_start: int

    def __init__(
        self,
        *,
        tam: str | None = "drawn",
        vdm: bool = True,
        separation: float = 0.003,
        coefficient: float = 10.0,
        states: int = 20,
        horizon: int = 1,
        real_share: float = 0.8,
        balance: bool = True,
        hidden: Sequence[int] = (64, 128, 256),
        dropout: float | None = None,
        steps: int | None = None,
        batch_size: int = 256,
        optimizer: str = "adam",
        learning_rate: float = 5e-3,
        weight_decay: float = 1e-3,
        sparsity: float | None = None,
        time_limit: float | None = None,
        device: str = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.tam = tam
        self.vdm = vdm
        self.separation = separation
        self.coefficient = coefficient
        self.states = states
        self.horizon = horizon
        self.real_share = real_share
        self.balance = balance
        self.hidden = hidden
        self.dropout = dropout
        self.steps = steps
        self.batch_size = batch_size
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.sparsity = sparsity
        self.time_limit = time_limit
        self.device = device
        self.random_state = random_state

    @classmethod
    def from_preset(cls, name: str, **options: Any) -> Self:
        """A classifier with a named set of options.

        Parameters
        ----------
        name : {"paper"}
            The settings that the paper gives.
        **options
            Any parameter of the class, in place of the preset's.

        Returns
        -------
        DSNClassifier

        Raises
        ------
        ValueError
            If there is no such preset.
        """
        if name not in PRESETS:
            raise ValueError(f"there is no preset {name!r}; the presets are {', '.join(PRESETS)}")
        return cls(**PRESETS[name] | options)

    def fit(self, X: ArrayLike, y: ArrayLike, entities: ArrayLike | None = None) -> Self:
        """Learns from a stream, afresh.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            In time order.
        y : array-like of shape (rows,)
            The classes.
        entities : array-like of shape (rows,), optional
            A label for each row, so that TAM counts no move from one entity to another.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If an option is out of range, X is not finite, or y has one class.
        ImportError
            If PyTorch is not installed.
        """
        x, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = require_classes(labels)
        self._start()
        rows = _Rows(x, codes, _labels(entities, len(x)))
        deadline = Deadline(self.time_limit)
        self.schedule_ = self._choose_schedule(rows, deadline.share(3))
        self._learn(rows, deadline, from_scratch=True)
        self._remember(rows)
        return self

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None, entities: ArrayLike | None = None
    ) -> Self:
        """Learns from the stream's next rows. Recent and rare rows are kept in memory, and replayed with them.

        So a batch without a rare event makes it forget none. It only remembers until it holds two classes.

        Parameters
        ----------
        X, y, entities : array-like
            As in `fit`.
        classes : array-like, optional
            Every class that will come. The first call needs it, unless it follows `fit`.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If `classes` is lacking or has changed, or y has another class.
        """
        is_first = not hasattr(self, "classes_")
        x, labels = validate_data(self, X, y, dtype=np.float64, reset=is_first)
        if is_first:
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit")
            self.classes_ = require_classes(np.asarray(classes))[0]
            self._start()
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} is not the same as on the first call: {self.classes_!r}")
        if not np.isin(labels, self.classes_).all():
            raise ValueError(
                f"y has {np.setdiff1d(labels, self.classes_)[0]!r}, which is not among the classes {self.classes_}"
            )
        rows = self._remember(_Rows(x, np.searchsorted(self.classes_, labels), _labels(entities, len(x))))
        counts = np.bincount(rows.codes, minlength=len(self.classes_))
        if np.count_nonzero(counts) > 1 and counts[self._learned].all():
            # While the memory still holds the whole stream, each doubling of it is worth a fresh start.
            is_young = self.n_samples_seen_ <= RECENT_ROWS and self.n_samples_seen_ == len(rows.x)
            has_doubled = len(rows.x) >= 2 * self._rows_at_start
            from_scratch = not self._learned.any() or (is_young and has_doubled)
            self._learn(rows, Deadline(self.time_limit), from_scratch, new_rows=len(x))
        elif not self._learned.any():  # until it can learn, it answers with the classes' counts so far
            self.layers_ = [(np.zeros((x.shape[1], len(counts))), np.log(counts + 1.0))]
            self.centre_, self.scale_ = np.zeros(x.shape[1]), np.ones(x.shape[1])
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's probability. It needs no PyTorch.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            With the columns that it was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)

        Raises
        ------
        ValueError
            If it is not fitted, or X has other columns or is not finite.
        """
        x = self._checked(X)
        if len(x) <= _PREDICTED_AT_ONCE:
            return self._probabilities(x)
        return np.concatenate([self._probabilities(x[span]) for span in spans(len(x), _PREDICTED_AT_ONCE)])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest class of each row.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            As in `predict_proba`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def save(self, path: FilePath) -> None:
        """Writes a model file for `synthmark.load`, without the remembered rows.

        Parameters
        ----------
        path : path
            By custom it ends in .synth.

        Raises
        ------
        ValueError
            If it is not fitted.
        """
        check_is_fitted(self)
        options = {name: value for name, value in self.get_params().items() if name not in ("random_state", "device")}
        options |= self.schedule_._asdict()
        model = {
            "classes": self.classes_.tolist(),
            "columns": getattr(self, "feature_names_in_", np.zeros(0)).tolist(),
            "learned": self._learned,
            "seen": self.n_samples_seen_,
            "centre": self.centre_,
            "scale": self.scale_,
            "layers": self.layers_,
            "history": self.history_,
        }
        save_state({"method": "dsn", "options": options, "model": model}, path)

    def restore(self, state: dict[str, Any]) -> Self:
        """Takes on a saved model. `synthmark.load` calls it.

        Parameters
        ----------
        state : dict
            The contents of a model file.

        Returns
        -------
        self
        """
        model = state["model"]
        self.classes_, self.n_features_in_ = np.array(model["classes"]), len(model["centre"])
        self._start()
        self.centre_, self.scale_ = model["centre"], model["scale"]
        self.layers_, self.history_ = model["layers"], model["history"]
        self._learned, self.n_samples_seen_ = model["learned"], model["seen"]
        if model["columns"]:
            self.feature_names_in_ = np.array(model["columns"], object)
        if self._probabilities(self.centre_[None]).shape != (1, len(self.classes_)):
            raise ValueError("its weights do not fit its classes")
        return self

    def _checked(self, X: Any) -> Floats:
        """scikit-learn's checks take ten times as long as scoring one row, so plainly sound input skips them."""
        names, x = getattr(self, "feature_names_in_", None), X
        if type(X) is pd.DataFrame and names is not None and X.columns.tolist() == names.tolist():
            x, names = X.to_numpy(), None
        is_plain = names is None and type(x) is np.ndarray and x.dtype.kind == "f" and hasattr(self, "layers_")
        if is_plain and x.shape[1:] == (self.n_features_in_,) and len(x) and np.isfinite(x).all():
            return x
        check_is_fitted(self, "layers_")
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _standardised(self, x: Floats) -> Floats:
        """Squashed as well, since a rare event's columns can be hundreds of standard deviations out."""
        return np.arcsinh((x - self.centre_) / self.scale_)

    def _probabilities(self, x: Floats) -> Floats:
        x = self._standardised(x)
        for weights, biases in self.layers_[:-1]:
            x = np.maximum(x @ weights + biases, 0)
        logits = x @ self.layers_[-1][0] + self.layers_[-1][1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def _start(self) -> None:
        self.schedule_ = self._overruled(SPARING)
        for name in ("separation", "coefficient", "real_share", "learning_rate", "weight_decay"):
            checks.non_negative(getattr(self, name), name)
        checks.non_negative(self.schedule_.sparsity, "sparsity")
        if self.coefficient == 0 or self.real_share > 1 or checks.non_negative(self.schedule_.dropout, "dropout") >= 1:
            raise ValueError("coefficient must be above 0, real_share at most 1, and dropout below 1")
        if self.tam not in (None, "drawn", "likeliest") or self.optimizer not in ("adam", "sgd"):
            raise ValueError("tam must be 'drawn', 'likeliest' or None, and optimizer 'adam' or 'sgd'")
        checks.widths(self.hidden, "hidden")
        checks.whole(self.schedule_.steps, "steps", 1)
        checks.whole(self.batch_size, "batch_size", 2, 2**14)
        self._rng, self._learned = rng_from(self.random_state), np.zeros(len(self.classes_), bool)
        self._memory = _Rows(np.empty((0, self.n_features_in_)), np.empty(0, np.intp), np.empty(0, object))
        self.n_samples_seen_ = self._rows_at_start = 0
        self.history_ = {}

    def _overruled(self, schedule: Schedule) -> Schedule:
        """With the options that were given."""
        given = {name: value for name in Schedule._fields if (value := getattr(self, name)) is not None}
        return schedule._replace(**given)

    def _choose_schedule(self, rows: _Rows, deadline: Deadline) -> Schedule:
        """The one whose trial on the earlier rows ranks the rare ones among the later rows best."""
        schedules = [self._overruled(SPARING), self._overruled(THOROUGH)]
        cut, normal = int((1 - _VALIDATION_SHARE) * len(rows.x)), np.bincount(rows.codes).argmax()
        is_rare = rows.codes != normal
        fewest = min(np.count_nonzero(part == value) for part in np.split(is_rare, [cut]) for value in (False, True))
        if self.steps is not None or fewest < _FEWEST_RARE_ROWS:
            return schedules[0]
        precisions = []
        for done, schedule in enumerate(schedules):
            self.schedule_ = schedule._replace(steps=min(schedule.steps, _TRIAL_STEPS))
            self._learn(_Rows(*(part[:cut] for part in rows)), deadline.share(2 - done), from_scratch=True)
            precisions.append(average_precision_score(is_rare[cut:], 1 - self._probabilities(rows.x[cut:])[:, normal]))
        return schedules[int(np.argmax(precisions))]

    def _remember(self, new: _Rows) -> _Rows:
        """Returns all that was remembered with the new rows, and then forgets the oldest."""
        rows = _Rows(*(np.concatenate(parts) for parts in zip(self._memory, new, strict=True)))
        older = np.arange(max(len(rows.x) - RECENT_ROWS, 0))
        normal = np.bincount(rows.codes).argmax()
        rare = older[rows.codes[older] != normal][-OLDER_RARE_ROWS:]
        kept = np.r_[rare, len(older) : len(rows.x)]
        self._memory = _Rows(rows.x[kept], rows.codes[kept], rows.entities[kept])
        self._memory.entities[: len(rare)] = [f"older row {i}" for i in range(len(rare))]  # they follow no other row
        self.n_samples_seen_ += len(new.x)
        return rows

    def _samples(self, rows: _Rows, steps: int) -> Any:
        from synthmark.nn.separation import Samples

        counts = np.bincount(rows.codes)
        normal, *rare = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        tam = self.tam and TAM(self.tam, states=self.states, horizon=self.horizon).fit(rows.x, entities=rows.entities)
        pools = []
        for code in rare:
            pool = rows.x[rows.codes == code]
            drawn_per_row = steps * self.batch_size // len(pool)  # more versions than that would never be seen
            versions = max(min(drawn_per_row, _AUGMENTED_CELLS // pool.size, _MOST_VERSIONS), 1)
            parts = [pool, tam.augment(pool, versions * len(pool), self._rng)] if tam else [pool]
            pools.append(self._standardised(np.concatenate(parts)).reshape(-1, *pool.shape))
        return Samples(self._standardised(rows.x[rows.codes == normal]), pools, [normal, *rare])

    def _learn(self, rows: _Rows, deadline: Deadline, from_scratch: bool, new_rows: int = 0) -> None:
        require_torch("DSNClassifier")
        import torch

        from synthmark.nn.devices import pick_device, seeded
        from synthmark.nn.separation import Dsn
        from synthmark.nn.training import train

        device, (steps, dropout, sparsity) = pick_device(self.device), self.schedule_
        steps = steps if from_scratch else min(new_rows // _ROWS_PER_UPDATE + 1, steps)
        if from_scratch:
            normal = rows.x[rows.codes == np.bincount(rows.codes).argmax()]
            # The scale is the normal rows', or all rows' for a column that varies only in rare ones.
            deviations = np.where(np.ptp(normal, axis=0) > 0, standard_deviation(normal), standard_deviation(rows.x))
            self.centre_ = normal.mean(axis=0)
            self.scale_ = np.where(np.ptp(rows.x, axis=0) > 0, deviations, 1.0)
            self._rows_at_start = len(rows.x)
        with seeded(seed_from(self._rng), device, threads=1):  # at this size a second thread gains nothing
            network = Dsn(rows.x.shape[1], self.hidden, len(self.classes_), dropout).to(device)
            if not from_scratch:
                for layer, (weights, biases) in zip(network.linear_layers, self.layers_, strict=True):
                    layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(biases)})
            shared = ("batch_size", "optimizer", "weight_decay", "balance", "real_share", "separation")
            phase = network.phase(
                self._samples(rows, steps),
                steps=steps,
                sparsity=sparsity,
                steps_per_entry=STEPS_PER_ENTRY,
                learning_rate=self.learning_rate * (1 if from_scratch else _UPDATE_RATE),
                coefficient=self.coefficient if self.vdm else None,
                **{name: getattr(self, name) for name in shared},
            )
            self.history_ = train(network, [phase], deadline)
        self.layers_ = [
            (np.array(layer.weight.numpy(force=True).T, float, order="C"), layer.bias.numpy(force=True).astype(float))
            for layer in network.linear_layers
        ]
        self._learned[rows.codes] = True


def _labels(entities: ArrayLike | None, rows: int) -> np.ndarray:
    labels = np.zeros(rows, object) if entities is None else np.asarray(entities, object)
    if labels.shape != (rows,):
        raise ValueError(f"entities must have one label for each of the {rows:,} rows; its shape is {labels.shape}")
    return labels
