"""The slow course of a series: whether it trends or wanders, and its profile over a cycle of the calendar."""

from typing import NamedTuple

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.metrics.columns import present
from synthmark.metrics.estimates import block_means
from synthmark.schema.splits import piece_of_row, same_piece

# A run's course is its means over this many stretches of equal length.
STRETCHES = 12
# The mean change between stretches, in standard errors, that a random walk passes under once in 100 times.
DRIFT_T = 3.2
# Or a line explains this share of a course of twice as many stretches, and what is left is no more persistent than
# this. Noise leaves an autocorrelation of about 0, and a random walk about 0.7.
LINE_SHARE, LINE_RESIDUAL_CORRELATION = 0.75, 0.3
# A drift of less than this many standard deviations from end to end is too slight to matter.
LEAST_DRIFT = 0.3
# A random walk's changes over k steps have k times the variance of single ones. Within these factors, so has a price.
VARIANCE_RATIOS = (0.25, 3.0)
# The longest span that is tried goes this many times into a run, so that its variance is known well enough.
_SPANS_IN_A_RUN = 10
_SHORTEST_SPAN = 4
# A flag or a setting that seldom changes has a random walk's variance ratios too.
_FEWEST_LEVELS = 20


def stretch_of_row(lengths: np.ndarray, stretches: int = STRETCHES) -> np.ndarray:
    """Which of its run's equal stretches each row is in."""
    positions = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return positions * stretches // np.repeat(lengths, lengths)


def course(x: Floats, lengths: np.ndarray, size: int = STRETCHES) -> Floats:
    """The mean in each stretch, over all runs. NaN where a stretch has no value."""
    known, stretches = ~np.isnan(x), stretch_of_row(lengths, size)
    counts = np.bincount(stretches[known], minlength=size)
    return np.bincount(stretches[known], x[known], size) / np.where(counts > 0, counts, np.nan)


def slope(means: Floats) -> float:
    """Of the least-squares line through a course, from end to end."""
    return float(np.polyfit(np.linspace(0, 1, len(means)), means, 1)[0])


def trends(x: Floats, lengths: np.ndarray) -> bool:
    """Whether the level moves one way more steadily than a random walk does, by equal amounts or by equal factors."""
    scales = [x, np.log(x)] if (present(x) > 0).all() else [x]
    return any(_trends(values, lengths) for values in scales)


def _trends(x: Floats, lengths: np.ndarray) -> bool:
    means = course(x, lengths)
    if np.isnan(means).any() or abs(slope(means)) <= LEAST_DRIFT * np.nanstd(x) or np.ptp(present(x)) == 0:
        return False
    changes = np.diff(means)
    if abs(changes.mean()) * np.sqrt(len(changes)) > DRIFT_T * changes.std(ddof=1):
        return True
    means = course(x, lengths, 2 * STRETCHES)
    if np.isnan(means).any():
        return False
    residuals = means - means.mean() - slope(means) * np.linspace(-0.5, 0.5, len(means))
    is_line = residuals.var() < (1 - LINE_SHARE) * means.var()
    return bool(is_line and residuals[1:] @ residuals[:-1] < LINE_RESIDUAL_CORRELATION * (residuals @ residuals))


def wanders(x: Floats, lengths: np.ndarray) -> bool:
    """Whether it moves like a price: changes add up, and nothing draws it back to a level."""
    longest, known = int(np.median(lengths)) // _SPANS_IN_A_RUN, present(x)
    if longest < _SHORTEST_SPAN or len(np.unique(known)) < _FEWEST_LEVELS:
        return False
    x = np.log(x) if known.min() > 0 else x

    def variance_per_step(span: int) -> float:
        changes = present((x[span:] - x[:-span])[same_piece(lengths, span)])
        return float(np.mean(changes**2) / span) if len(changes) else np.nan

    single, (low, high) = variance_per_step(1), VARIANCE_RATIOS
    spans = np.geomspace(_SHORTEST_SPAN, longest, 4).astype(int)
    return all(low * single < variance_per_step(span) < high * single for span in spans)


class Profile(NamedTuple):
    """By phase of a cycle, such as the hour: the mean deviation from the cycle's own level."""

    means: Floats
    variances: Floats  # of those means
    rows: Floats


def cycle_profile(x: Floats, phases: np.ndarray, lengths: np.ndarray, blocks: np.ndarray, size: int) -> Profile:
    """Each pass through the `size` phases has its own mean taken off, so that a trend is no part of the profile."""
    passes = np.cumsum(np.diff(phases, prepend=0) < 0) + piece_of_row(lengths)
    known = ~np.isnan(x)
    levels = np.bincount(passes, np.where(known, x, 0)) / np.maximum(np.bincount(passes, known), 1)
    return Profile(*block_means(x - levels[passes], phases, blocks, size))


class ProfileGap(NamedTuple):
    """Root mean squares, over the phases that both sides have."""

    difference: float
    real: float
    synthetic: float
    chance: float  # the difference that two samples of the real source would have


def profile_gap(real: Profile, synthetic: Profile) -> ProfileGap:
    shared = ~np.isnan(real.variances + synthetic.means)
    if np.count_nonzero(shared) < 2:
        return ProfileGap(np.nan, np.nan, np.nan, np.nan)
    weights = real.rows[shared] / real.rows[shared].sum()
    first, second = (side.means[shared] - weights @ side.means[shared] for side in (real, synthetic))
    chance = real.variances[shared] * (1 + real.rows[shared] / synthetic.rows[shared])
    return ProfileGap(*np.sqrt(np.array([(first - second) ** 2, first**2, second**2, chance]) @ weights))
