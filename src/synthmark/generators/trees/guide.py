"""A slow path for a long run to follow.

A chain that only looks a few steps back drifts: its columns wander apart and stick at their limits. So in training
each column also sees where its own mean is heading, and in sampling a guide stands in for that future. The guide has
the real block means' spectra, cross-spectra, daily cycle and distribution, with random phases.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.fft import irfft, rfft

from synthmark.generators.marginal import Marginal
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import in_units, safe_unit

BLOCK = 12
MIN_ROWS = 24 * BLOCK
_BANDS, _CORRECTIONS = 11, 6
_OVERLAP = 4  # blocks over which one stretch fades into the next


def block_means(x: Floats) -> Floats:
    blocks = len(x) // BLOCK
    return x[: blocks * BLOCK].reshape(blocks, BLOCK, x.shape[1]).mean(axis=1)


def ahead(means: Floats, out: Floats) -> None:
    """Fills each row of `out` with the mean of about the next block."""
    blocks = np.arange(len(out)) / BLOCK
    for j, column in enumerate(means.T):
        out[:, j] = np.interp(blocks, np.arange(len(means)), column)


def is_slow(x: Floats) -> bool:
    """Whether a block's mean says much about the next two.

    A column that forgets quickly cannot drift, and needs no guide.
    """
    means = block_means(x[:, None])[:, 0]
    means = (means - means.mean()) / safe_unit(means)
    return any(means[lag:] @ means[:-lag] > 0.4 * means @ means for lag in (1, 2))


def _turned(spectrum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return spectrum * np.exp(2j * np.pi * rng.random((len(spectrum), 1)))


def _bands(blocks: int) -> np.ndarray:
    """The half octave of each frequency but zero, from the fastest down. All slow ones share the last."""
    return np.minimum(2 * np.log2(blocks / 2 / np.arange(1, blocks // 2 + 1)), _BANDS - 1).astype(int)


def _band_powers(x: Floats, marginals: list[Marginal]) -> Floats:
    units = np.array([safe_unit(marginal.highs) for marginal in marginals])
    x = in_units(x, units)
    power = np.abs(rfft(x - x.mean(axis=0), axis=0)[1:] / len(x)) ** 2
    return np.column_stack([np.bincount(_bands(len(x)), column, _BANDS) for column in power.T])


@dataclass
class Guide:
    spectrum: np.ndarray  # already turned at random, so the real path cannot be had back from it
    cycle: Floats  # weights on the calendar's waves
    marginals: list[Marginal]
    powers: Floats  # of the real block means, by band and column

    @classmethod
    def fit(cls, x: Floats, waves: Floats, rng: np.random.Generator) -> "Guide":
        means, regressors = block_means(x), block_means(waves)
        marginals = [Marginal.of_numbers(column) for column in means.T]
        scores = np.column_stack([m.normal_scores(column) for m, column in zip(marginals, means.T, strict=True)])
        scores -= scores.mean(axis=0)
        centred = regressors - regressors.mean(axis=0)
        cycle = np.linalg.solve(centred.T @ centred + np.eye(centred.shape[1]), centred.T @ scores)
        rest = scores - centred @ cycle
        # Mirrored, so that a trend does not look like a jump from the end back to the start.
        spectrum = rfft(np.concatenate([rest, rest[::-1]]), axis=0)
        return cls(_turned(spectrum, rng), cycle, marginals, _band_powers(means, marginals))

    @property
    def rows(self) -> int:
        return (len(self.spectrum) - 1) * BLOCK

    def draw(self, waves: Floats, rng: np.random.Generator) -> Floats:
        """Block means for the rows of `waves`, which must be at least as many as were fitted."""
        scores = block_means(waves) @ self.cycle
        stretch, blocks = 2 * (len(self.spectrum) - 1), len(scores)
        fade = np.sin(np.pi / 2 * (np.arange(_OVERLAP)[:, None] + 0.5) / _OVERLAP)  # keeps the variance
        for start in range(-_OVERLAP, blocks, stretch - _OVERLAP):
            path = irfft(_turned(self.spectrum, rng), stretch, axis=0)
            path[:_OVERLAP] *= fade
            path[-_OVERLAP:] *= fade[::-1]
            scores[max(start, 0) : start + stretch] += path[max(-start, 0) : blocks - start]
        # Mapping onto a skewed distribution moves power between bands, so the scores are filtered to make up for it.
        for _ in range(_CORRECTIONS):
            got = _band_powers(self._by_rank(scores), self.marginals)
            ratios = np.divide(self.powers, got, out=np.ones_like(got), where=(got > 0) & (self.powers > 0))
            spectrum = rfft(scores, axis=0)
            spectrum[1:] *= np.sqrt(np.clip(ratios, 0.25, 4))[_bands(blocks)]
            scores = irfft(spectrum, blocks, axis=0)
        return self._by_rank(scores)

    def _by_rank(self, scores: Floats) -> Floats:
        places = (np.argsort(np.argsort(scores, axis=0), axis=0) + 0.5) / len(scores)
        return np.column_stack(
            [marginal.values_at(column) for marginal, column in zip(self.marginals, places.T, strict=True)]
        )

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Guide":
        return cls(
            state["spectrum"],
            state["cycle"],
            [Marginal(**marginal) for marginal in state["marginals"]],
            state["powers"],
        )
