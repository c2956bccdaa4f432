"""A table as networks take it, and back: real numbers, and categories as codes."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from synthmark.generators.marginal import Marginal, is_discrete
from synthmark.generators.requests.quotas import level_of
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import standard_deviation
from synthmark.runtime.threads import single_threaded_blas
from synthmark.schema.columns import Column
from synthmark.schema.time_parts import Field, TimeParts

MAX_LEVELS = 256
FEW_VALUES = 10  # a number with no more than this is held as a category
MODES, _LEAST_MODE, _HEAP_SHARE, _MIXTURE_ROWS = 10, 0.005, 0.1, 1500
_TAIL = 1e-6


class Coded(NamedTuple):
    """Each holds a column for each real number, or for each category."""

    numbers: list[np.ndarray]
    codes: list[np.ndarray]


@dataclass
class OneHot:
    """The commonest values have a level each. Past MAX_LEVELS, the rest share one and are drawn by frequency."""

    values: Floats  # commonest first
    counts: np.ndarray

    @classmethod
    def fit(cls, x: Floats) -> "OneHot":
        values, counts = np.unique(x, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        return cls(values[order], counts[order])

    @property
    def shape(self) -> tuple[int, list[int]]:
        return 0, [min(len(self.values), MAX_LEVELS)]

    def encode(self, x: Floats, rng: np.random.Generator) -> Coded:
        return Coded([], [np.minimum(level_of(self.values, x), MAX_LEVELS - 1)])

    def decode(self, coded: Coded, rng: np.random.Generator) -> Floats:
        x, rare = self.values[coded.codes[0]], self.counts[MAX_LEVELS - 1 :]
        if len(rare):
            pooled = coded.codes[0] == MAX_LEVELS - 1
            x[pooled] = rng.choice(self.values[MAX_LEVELS - 1 :], pooled.sum(), p=rare / rare.sum())
        return x


@dataclass
class Quantile(Marginal):
    """The normal score of a value's rank. Rows that share a value are spread over all its ranks."""

    @property
    def shape(self) -> tuple[int, list[int]]:
        return 1, []

    def _places(self, x: Floats, rng: np.random.Generator) -> Floats:
        first, last = self.span_of(x)
        return first + (last - first) * rng.random(len(x))

    def encode(self, x: Floats, rng: np.random.Generator) -> Coded:
        return Coded([ndtri(np.clip(self._places(x, rng), 0.5 / len(x), 1 - 0.5 / len(x)))], [])

    def decode(self, coded: Coded, rng: np.random.Generator) -> Floats:
        return self.values_at(ndtr(coded.numbers[0]))


@dataclass
class Periodic(Quantile):
    """The sine and cosine of a value's rank, so that the last value lies next to the first."""

    @property
    def shape(self) -> tuple[int, list[int]]:
        return 2, []

    def encode(self, x: Floats, rng: np.random.Generator) -> Coded:
        angles = 2 * np.pi * self._places(x, rng)
        return Coded([np.sin(angles), np.cos(angles)], [])

    def decode(self, coded: Coded, rng: np.random.Generator) -> Floats:
        return self.values_at(np.arctan2(coded.numbers[0], coded.numbers[1]) / (2 * np.pi) % 1)


@dataclass
class Modes:
    """CTGAN's mode-specific normalisation: a mode of a Gaussian mixture, and the distance from it in 4 spreads.

    A value that a tenth of the rows share is a mode of no spread, so that it comes back exactly.
    """

    weights: Floats
    means: Floats
    spreads: Floats

    @classmethod
    def fit(cls, x: Floats) -> "Modes":
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import BayesianGaussianMixture

        values, counts = np.unique(x, return_counts=True)
        heaps = values[counts >= max(_HEAP_SHARE * len(x), 3)]
        rest = np.sort(x[~np.isin(x, heaps)])
        # Evenly spaced ranks hold all that a mixture of one column can learn.
        rest = rest[np.linspace(0, len(rest) - 1, min(len(rest), _MIXTURE_ROWS)).round().astype(int)]
        parts = [np.array([np.ones(len(heaps)), heaps, np.zeros(len(heaps))])]
        spread = standard_deviation(rest) if len(rest) else 0.0
        components = min(MODES, len(np.unique(rest)), len(rest) // 5)
        if components > 1:
            mixture = BayesianGaussianMixture(
                n_components=components, covariance_type="diag", weight_concentration_prior=1e-3, random_state=0
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), single_threaded_blas():
                mixture.fit(((rest - rest.mean()) / spread)[:, None])
            means, spreads = rest.mean() + spread * mixture.means_, spread * np.sqrt(mixture.covariances_)
            parts.append(np.array([mixture.weights_, means[:, 0], spreads[:, 0]])[:, mixture.weights_ > _LEAST_MODE])
        elif len(rest):
            parts.append(np.array([[1.0], [rest.mean()], [spread or _TAIL * np.ptp(x)]]))
        return cls(*np.hstack(parts))

    @property
    def shape(self) -> tuple[int, list[int]]:
        return 1, [len(self.means)]

    def encode(self, x: Floats, rng: np.random.Generator) -> Coded:
        is_heap = self.spreads == 0
        spreads = np.where(is_heap, 1, self.spreads)
        # Distances from a heap are only compared with zero, and their squares could overflow.
        distances = np.where(is_heap, x[:, None] != self.means, (x[:, None] - self.means) / spreads)
        scores = np.log(self.weights / spreads) - distances**2 / 2 + rng.gumbel(size=distances.shape)
        scores[:, is_heap] = np.where(distances[:, is_heap] == 0, np.inf, -np.inf)
        modes = scores.argmax(axis=1)
        return Coded([np.clip(distances[np.arange(len(x)), modes] / 4, -0.99, 0.99)], [modes])

    def decode(self, coded: Coded, rng: np.random.Generator) -> Floats:
        modes = coded.codes[0]
        return self.means[modes] + 4 * self.spreads[modes] * np.clip(coded.numbers[0], -1, 1)


Encoder = OneHot | Quantile | Modes
_ENCODERS: dict[str, type[Encoder]] = {kind.__name__: kind for kind in (OneHot, Quantile, Periodic, Modes)}


def _fit_encoder(x: Floats, field: Field, by_mode: bool) -> Encoder:
    distinct = len(np.unique(x))
    if field.unordered or distinct <= max(min(FEW_VALUES, len(x) // 10), 1):
        return OneHot.fit(x)
    if by_mode and not field.periodic:
        return Modes.fit(x)
    marginal = Marginal.of_numbers(x, discrete=is_discrete(x, field.decimals))
    return (Periodic if field.periodic else Quantile)(**asdict(marginal))


def flags_at_rate(scores: Floats, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Marks the highest scores, so that missing values keep their real rate however well a network has learned it."""
    flags = np.zeros(len(scores), bool)
    flags[np.argsort(-scores)[: int(rate * len(scores) + rng.random())]] = True
    return flags


@dataclass
class TableEncoder:
    """An encoder for each of the time parts. A part with gaps also has a flag, among the last codes."""

    times: TimeParts
    encoders: list[Encoder]
    missing: Floats

    @classmethod
    def fit(cls, values: Floats, columns: list[Column], periodic: Sequence[int], by_mode: bool) -> "TableEncoder":
        times = TimeParts.find(values, columns)
        parts, encoders = times.split(values), []
        for j, (x, field) in enumerate(zip(parts.T, times.fields, strict=True)):
            encoders.append(
                _fit_encoder(x[~np.isnan(x)], field._replace(periodic=True) if j in periodic else field, by_mode)
            )
        return cls(times, encoders, np.isnan(parts).mean(axis=0) * (np.arange(parts.shape[1]) < len(columns)))

    @property
    def numbers(self) -> int:
        return sum(encoder.shape[0] for encoder in self.encoders)

    @property
    def sizes(self) -> list[int]:
        """The levels of each code."""
        return [size for e in self.encoders for size in e.shape[1]] + [2] * int(np.count_nonzero(self.missing))

    @property
    def categories(self) -> dict[int, int]:
        """For each part that is held as a category, the place of its code."""
        places = np.cumsum([len(encoder.shape[1]) for encoder in self.encoders]) - 1
        return {j: int(places[j]) for j, encoder in enumerate(self.encoders) if isinstance(encoder, OneHot)}

    def encode(self, values: Floats, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Numbers as float32 and codes as int64. A gap holds a random value of its column."""
        parts, coded = self.times.split(values), Coded([], [])
        absent = np.isnan(parts)
        for x, gaps, encoder in zip(parts.T, absent.T, self.encoders, strict=True):
            x[gaps] = rng.choice(x[~gaps], gaps.sum())
            for whole, piece in zip(coded, encoder.encode(x, rng), strict=True):
                whole += piece
        coded.codes.extend(absent[:, self.missing > 0].T)
        numbers, codes = (np.array(side).reshape(len(side), len(values)).T for side in coded)
        return np.ascontiguousarray(numbers, np.float32), np.ascontiguousarray(codes, np.int64)

    def decode(self, numbers: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> Floats:
        number, code = iter(numbers.T.astype(float)), iter(codes.T)
        parts = np.empty((len(numbers), len(self.encoders)), order="F")
        for j, encoder in enumerate(self.encoders):
            count, sizes = encoder.shape
            parts[:, j] = encoder.decode(Coded([next(number) for _ in range(count)], [next(code) for _ in sizes]), rng)
        ties = rng.random(len(parts))  # shared, so that columns which go missing together still do
        for j in np.flatnonzero(self.missing).tolist():
            parts[flags_at_rate(next(code) + ties, self.missing[j], rng), j] = np.nan
        return self.times.join(self.times.reconcile(parts))

    def to_state(self) -> dict[str, Any]:
        encoders = [[type(encoder).__name__, asdict(encoder)] for encoder in self.encoders]
        return {"durations": self.times.to_state(), "encoders": encoders, "missing": self.missing}

    @classmethod
    def from_state(cls, state: dict[str, Any], columns: list[Column]) -> "TableEncoder":
        encoders = [_ENCODERS[kind](**fields) for kind, fields in state["encoders"]]
        return cls(TimeParts.from_state(state["durations"], columns), encoders, state["missing"])
