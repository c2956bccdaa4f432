"""A table as networks take it, and back: real numbers, and categories as codes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from synthmark.generators.marginal import Marginal
from synthmark.generators.requests.quotas import level_of
from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import standard_deviation
from synthmark.runtime.threads import single_threaded_blas
from synthmark.schema.columns import Column
from synthmark.schema.time_parts import Field, TimeParts

MAX_LEVELS = 256  # of one category; each costs a network an input and an output
FEW_VALUES = 10  # a number with no more than this is held as a category
_ROWS_PER_VALUE = 10  # a number's values count as discrete only if they repeat so often
# The mixture of CTGAN's mode-specific normalisation.
MODES = 10
_LEAST_WEIGHT = 0.005  # a lighter mode is dropped
_ROWS_PER_MODE = 5  # with fewer, a mode has no variance to speak of
_MIXTURE_ROWS = 1500  # evenly spaced ranks, which hold all that a mixture of one column can learn
_DEVIATIONS_PER_UNIT = 4  # so that nearly all distances from a mode lie in the range of tanh
_TANH_BOUND = 0.99  # which it can reach with a gradient left
_POINT_MASS_SHARE, _POINT_MASS_ROWS = 0.1, 3  # a value that so many rows share is a mode of its own
_NARROWEST = 1e-6  # of the column's range: the deviation of a lone value that is no point mass


class Coded(NamedTuple):
    """Each holds a column for each real number, or for each category.

    An encoder's `shape` says what it gives: how many numbers, and the levels of each code.
    """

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

    def to_state(self) -> dict[str, Any]:
        return stored(self, "values counts")


@dataclass
class Quantile(Marginal):
    """The normal score of a value's rank. Rows that share a value are spread over all its ranks."""

    @property
    def shape(self) -> tuple[int, list[int]]:
        return 1, []

    def _quantiles(self, x: Floats, rng: np.random.Generator) -> Floats:
        first, last = self.span_of(x)
        return first + (last - first) * rng.random(len(x))

    def encode(self, x: Floats, rng: np.random.Generator) -> Coded:
        margin = 0.5 / len(x)  # 0 and 1 have no finite score
        return Coded([ndtri(np.clip(self._quantiles(x, rng), margin, 1 - margin))], [])

    def decode(self, coded: Coded, rng: np.random.Generator) -> Floats:
        return self.values_at(ndtr(coded.numbers[0]))

    def to_state(self) -> dict[str, Any]:
        return stored(self, "ends lows highs")


@dataclass
class Periodic(Quantile):
    """The sine and cosine of a value's rank, so that the last value lies next to the first."""

    @property
    def shape(self) -> tuple[int, list[int]]:
        return 2, []

    def encode(self, x: Floats, rng: np.random.Generator) -> Coded:
        angles = 2 * np.pi * self._quantiles(x, rng)
        return Coded([np.sin(angles), np.cos(angles)], [])

    def decode(self, coded: Coded, rng: np.random.Generator) -> Floats:
        return self.values_at(np.arctan2(coded.numbers[0], coded.numbers[1]) / (2 * np.pi) % 1)


@dataclass
class Modes:
    """CTGAN's mode-specific normalisation: a mode of a Gaussian mixture, and the scaled distance from it.

    A point mass is a mode with a standard deviation of 0, so that it comes back exactly.
    """

    weights: Floats
    means: Floats
    deviations: Floats

    @classmethod
    def fit(cls, x: Floats) -> "Modes":
        values, counts = np.unique(x, return_counts=True)
        point_masses = values[counts >= max(_POINT_MASS_SHARE * len(x), _POINT_MASS_ROWS)]
        modes = [(1.0, value, 0.0) for value in point_masses]
        rest = np.sort(x[~np.isin(x, point_masses)])
        rest = rest[np.linspace(0, len(rest) - 1, min(len(rest), _MIXTURE_ROWS)).round().astype(int)]
        components = min(MODES, len(np.unique(rest)), len(rest) // _ROWS_PER_MODE)
        if components > 1:
            modes += _mixture(rest, components)
        elif len(rest):
            modes.append((1.0, rest.mean(), standard_deviation(rest) or _NARROWEST * np.ptp(x)))
        weights, means, deviations = np.array(modes).T.copy()
        return cls(weights, means, deviations)

    @property
    def shape(self) -> tuple[int, list[int]]:
        return 1, [len(self.means)]

    def encode(self, x: Floats, rng: np.random.Generator) -> Coded:
        is_point_mass = self.deviations == 0
        deviations = np.where(is_point_mass, 1, self.deviations)
        # Distances from a point mass are only compared with zero, and their squares could overflow.
        distances = np.where(is_point_mass, x[:, None] != self.means, (x[:, None] - self.means) / deviations)
        # With Gumbel noise, the largest log density is a draw from the modes' posterior.
        scores = np.log(self.weights / deviations) - distances**2 / 2 + rng.gumbel(size=distances.shape)
        scores[:, is_point_mass] = np.where(distances[:, is_point_mass] == 0, np.inf, -np.inf)
        modes = scores.argmax(axis=1)
        scaled = distances[np.arange(len(x)), modes] / _DEVIATIONS_PER_UNIT
        return Coded([np.clip(scaled, -_TANH_BOUND, _TANH_BOUND)], [modes])

    def decode(self, coded: Coded, rng: np.random.Generator) -> Floats:
        modes = coded.codes[0]
        return self.means[modes] + _DEVIATIONS_PER_UNIT * self.deviations[modes] * np.clip(coded.numbers[0], -1, 1)

    def to_state(self) -> dict[str, Any]:
        return stored(self, "weights means deviations")


def _mixture(x: Floats, components: int) -> list[tuple[float, float, float]]:
    """The weight, mean and standard deviation of each mode that a variational Gaussian mixture keeps."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    mixture = BayesianGaussianMixture(
        n_components=components, covariance_type="diag", weight_concentration_prior=1e-3, random_state=0
    )
    centre, scale = x.mean(), standard_deviation(x)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), single_threaded_blas():
        mixture.fit(((x - centre) / scale)[:, None])
    means = centre + scale * mixture.means_[:, 0]
    deviations = scale * np.sqrt(mixture.covariances_[:, 0])
    return [mode for mode in zip(mixture.weights_, means, deviations, strict=True) if mode[0] > _LEAST_WEIGHT]


Encoder = OneHot | Quantile | Modes
_ENCODERS: dict[str, type[Encoder]] = {kind.__name__: kind for kind in (OneHot, Quantile, Periodic, Modes)}


def _fit_encoder(x: Floats, field: Field, by_mode: bool) -> Encoder:
    distinct = len(np.unique(x))
    if field.unordered or distinct <= max(min(FEW_VALUES, len(x) // _ROWS_PER_VALUE), 1):
        return OneHot.fit(x)
    if by_mode and not field.periodic:
        return Modes.fit(x)
    is_discrete = field.decimals == 0 and distinct <= len(x) // _ROWS_PER_VALUE
    marginal = Marginal.of_numbers(x, discrete=is_discrete)
    return (Periodic if field.periodic else Quantile)(marginal.ends, marginal.lows, marginal.highs)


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
            described = field._replace(periodic=True) if j in periodic else field
            encoders.append(_fit_encoder(x[~np.isnan(x)], described, by_mode))
        missing = np.isnan(parts).mean(axis=0)
        missing[len(columns) :] = 0  # a time's further parts are missing with the time itself
        return cls(times, encoders, missing)

    @property
    def numbers(self) -> int:
        return sum(encoder.shape[0] for encoder in self.encoders)

    @property
    def sizes(self) -> list[int]:
        """The levels of each code."""
        return [size for e in self.encoders for size in e.shape[1]] + [2] * int(np.count_nonzero(self.missing))

    @property
    def categories(self) -> dict[int, int]:
        """For each part that is held as a category, the index of its code."""
        indices = np.cumsum([len(encoder.shape[1]) for encoder in self.encoders]) - 1
        return {j: int(indices[j]) for j, encoder in enumerate(self.encoders) if isinstance(encoder, OneHot)}

    def encode(self, values: Floats, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Numbers as float32 and codes as int64. A gap holds a random value of its column."""
        parts, coded = self.times.split(values), Coded([], [])
        absent = np.isnan(parts)
        for x, gaps, encoder in zip(parts.T, absent.T, self.encoders, strict=True):
            x[gaps] = rng.choice(x[~gaps], gaps.sum())
            piece = encoder.encode(x, rng)
            coded.numbers.extend(piece.numbers)
            coded.codes.extend(piece.codes)
        coded.codes.extend(absent[:, self.missing > 0].T)
        numbers, codes = (np.array(side).reshape(len(side), len(values)).T for side in coded)
        return np.ascontiguousarray(numbers, np.float32), np.ascontiguousarray(codes, np.int64)

    def decode(self, numbers: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> Floats:
        number, code = iter(numbers.T.astype(float)), iter(codes.T)
        parts = np.empty((len(numbers), len(self.encoders)), order="F")
        for j, encoder in enumerate(self.encoders):
            count, sizes = encoder.shape
            coded = Coded([next(number) for _ in range(count)], [next(code) for _ in sizes])
            parts[:, j] = encoder.decode(coded, rng)
        ties = rng.random(len(parts))  # shared, so that columns which go missing together still do
        for j in np.flatnonzero(self.missing).tolist():
            parts[flags_at_rate(next(code) + ties, self.missing[j], rng), j] = np.nan
        return self.times.join(self.times.reconcile(parts))

    def to_state(self) -> dict[str, Any]:
        encoders = [[type(encoder).__name__, encoder.to_state()] for encoder in self.encoders]
        return {"durations": self.times.to_state(), "encoders": encoders, "missing": self.missing}

    @classmethod
    def from_state(cls, state: dict[str, Any], columns: list[Column]) -> "TableEncoder":
        encoders = [_ENCODERS[kind](**fields) for kind, fields in state["encoders"]]
        return cls(TimeParts.from_state(state["durations"], columns), encoders, state["missing"])
