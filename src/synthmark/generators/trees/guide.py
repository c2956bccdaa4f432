"""A slow path for a long run to follow.

A model that looks only a few steps back drifts, and forgets. So in training a column also sees where the part that
its trend, calendar and drivers leave is heading, and in sampling a guide stands in for that future. The guide has the
spectra, cross-spectra and distributions of that part's local means, with random phases.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.fft import irfft, rfft

from synthmark.generators.marginal import Marginal
from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import in_units, safe_unit
from synthmark.schema.disclosure.noise import secret_rng

STRIDE = 12  # rows in one local mean: a little more than the steps that the trees look back
MIN_ROWS = 24 * STRIDE  # fewer means have no spectrum to speak of
_BANDS, _CORRECTIONS = 11, 6
_OVERLAP = 4  # means over which one stretch fades into the next
_SLOW = 0.4  # the autocorrelation of local means above which a column can drift


def local_means(x: Floats) -> Floats:
    count = len(x) // STRIDE
    return x[: count * STRIDE].reshape(count, STRIDE, *x.shape[1:]).mean(axis=1)


def ahead(means: Floats, n: int) -> Floats:
    """For each of n rows, the mean of about the next stride."""
    return np.interp(np.arange(n) / STRIDE, np.arange(len(means)), means)


def is_slow(means: Floats) -> bool:
    """Whether a local mean says much about the next two. A column that forgets quickly needs no guide."""
    means = (means - means.mean()) / safe_unit(means)
    return any(means[lag:] @ means[:-lag] > _SLOW * means @ means for lag in (1, 2))


def _turned(spectrum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return spectrum * np.exp(2j * np.pi * rng.random((len(spectrum), 1)))


def _bands(count: int) -> np.ndarray:
    """The half octave of each frequency but zero, from the fastest down. All slow ones share the last."""
    return np.minimum(2 * np.log2(count / 2 / np.arange(1, count // 2 + 1)), _BANDS - 1).astype(int)


def _band_powers(x: Floats, marginals: list[Marginal]) -> Floats:
    x = in_units(x, np.array([safe_unit(marginal.highs) for marginal in marginals]))
    power = np.abs(rfft(x - x.mean(axis=0), axis=0)[1:] / len(x)) ** 2
    return np.column_stack([np.bincount(_bands(len(x)), column, _BANDS) for column in power.T])


@dataclass
class Guide:
    spectrum: np.ndarray  # already turned at random, so the real path cannot be had back from it
    marginals: list[Marginal]
    powers: Floats  # of the real means, by band and column

    @classmethod
    def fit(cls, means: Floats) -> "Guide":
        """From local means, with a column for each path."""
        marginals = [Marginal.of_numbers(column) for column in means.T]
        scores = np.column_stack([m.normal_scores(column) for m, column in zip(marginals, means.T, strict=True)])
        scores -= scores.mean(axis=0)
        # Mirrored, so that the end does not jump back to the start.
        spectrum = rfft(np.concatenate([scores, scores[::-1]]), axis=0)
        return cls(_turned(spectrum, secret_rng(means)), marginals, _band_powers(means, marginals))

    def count_for(self, rows: int) -> int:
        """How many means to draw. Fewer than were fitted would be stretched over the whole real distribution."""
        return max(rows // STRIDE, len(self.spectrum) - 1) + 1

    def draw(self, count: int, rng: np.random.Generator, offsets: Floats | float = 0.0) -> Floats:
        """Local means. `offsets` are added to their normal scores."""
        scores = np.zeros((count, len(self.marginals))) + offsets
        stretch = 2 * (len(self.spectrum) - 1)
        fade = np.sin(np.pi / 2 * (np.arange(_OVERLAP)[:, None] + 0.5) / _OVERLAP)  # keeps the variance
        for start in range(-_OVERLAP, count, stretch - _OVERLAP):
            path = irfft(_turned(self.spectrum, rng), stretch, axis=0)
            path[:_OVERLAP] *= fade
            path[-_OVERLAP:] *= fade[::-1]
            scores[max(start, 0) : start + stretch] += path[max(-start, 0) : count - start]
        # Mapping onto a skewed distribution moves power between bands, so the scores are filtered to make up for it.
        for _ in range(_CORRECTIONS):
            got = _band_powers(self._by_rank(scores), self.marginals)
            ratios = np.divide(self.powers, got, out=np.ones_like(got), where=(got > 0) & (self.powers > 0))
            spectrum = rfft(scores, axis=0)
            spectrum[1:] *= np.sqrt(np.clip(ratios, 0.25, 4))[_bands(count)]
            scores = irfft(spectrum, count, axis=0)
        return self._by_rank(scores)

    def _by_rank(self, scores: Floats) -> Floats:
        quantiles = (np.argsort(np.argsort(scores, axis=0), axis=0) + 0.5) / len(scores)
        return np.column_stack([m.values_at(column) for m, column in zip(self.marginals, quantiles.T, strict=True)])

    def to_state(self) -> dict[str, Any]:
        return stored(self, "spectrum powers") | {"marginals": [stored(m, "ends lows highs") for m in self.marginals]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Guide":
        return cls(state["spectrum"], [Marginal(**marginal) for marginal in state["marginals"]], state["powers"])
