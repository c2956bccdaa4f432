"""Whether a synthetic series replays the changes of a real one, at any shift, level and scale.

Any faithful series follows the real trend and cycles. So the trend and the strongest cycle are filtered out first, and
a match counts only if it is far better than that with other parts of the real series, which share any further cycles.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, stats

from synthmark.kernels.checks import Floats
from synthmark.metrics.matches import RATIO_LEVELS, distance_ratios, excess_matches
from synthmark.schema import splits
from synthmark.schema.gaps import interpolate

# The share of what other shifts leave unexplained that the best shift must explain. Below a half, the
# synthetic changes are mostly fresh ones.
REPLAY_SHARE = 0.5
# Where other shifts explain nearly all, what is left is too little to judge by.
REPLAY_GAP = 0.15
# The correlation must pass that gap by this many standard errors, since it is the best of thousands of shifts.
REPLAY_MARGIN = 4.0
# A correlation of fewer changes says too little.
MIN_CHANGES = 30
# What changes more slowly than over a 45th of the series is its trend, which may be kept.
MIN_SPANS = 45
# Changes over several steps that are typically under this share of the series' standard deviation are only what the
# filters leave of a smooth trend. Single steps count however small they are.
LEAST_SLOW_CHANGE = 0.004

# An autoregression of this order predicts, and so removes, a smooth trend and a slow cycle.
_ORDER = 3
# The slope of the trend is the mean of the changes over this many spans.
_DRIFT_SPANS = 9
# Shifts must keep this share of the shorter series, which allows one period of a cycle that comes twice.
_MIN_OVERLAP = 0.4
# Means over many steps change slowly, so four points to a span find their best shift.
_POINTS_PER_SPAN = 4
# Changes this small beside the values are rounding errors.
_ROUNDING = 1e-9
# The changes in a stretch, at most and at least. Shorter stretches match by chance.
_LONGEST_STRETCH, _SHORTEST_STRETCH = 24, 8
# The most stretches that are looked up from a side.
STRETCHES = 300


class Replay(NamedTuple):
    """The rank correlation of changes over `span` steps at the best shift, and the highest at any other."""

    correlation: float
    elsewhere: float
    span: int
    shift: int


def find_replay(real: list[Floats], synthetic: list[Floats]) -> Replay | None:
    """Looks for one shift at which a column's changes follow the real ones, from single steps up to long spans.

    Parameters
    ----------
    real, synthetic : list of ndarray
        The column in each run, with NaN for missing.

    Returns
    -------
    Replay or None
        The shortest span at which it does.
    """
    real, synthetic = _scaled(real), _scaled(synthetic)
    period, least = _period(real, synthetic), LEAST_SLOW_CHANGE * np.concatenate(real).std()
    real, synthetic = ([_without_cycle(run, period) for run in runs] for runs in (real, synthetic))
    sides = [real, synthetic, *([_other_runs(real)] if len(real) > 1 else [])]
    joined = [_joined(runs) for runs in sides]
    for span in _spans(min(len(values) for values, _ in joined)):
        own = _innovations(*joined[0], span, least if span > 1 else 0.0)
        replay = _replay_at(span, own, *(_innovations(values, lengths, span) for values, lengths in joined[1:]))
        if replay is not None:
            return replay
    return None


def _scaled(runs: list[Floats]) -> list[Floats]:
    """Without gaps, and within ±1, so that no square overflows and rounding errors have a known size."""
    runs = [interpolate(run) for run in runs]
    largest = max(np.abs(run).max() for run in runs) or 1.0
    return [run / largest for run in runs]


def _joined(runs: list[Floats]) -> tuple[Floats, np.ndarray]:
    return np.concatenate(runs), np.array([len(run) for run in runs])


def _period(real: list[Floats], synthetic: list[Floats]) -> int:
    """The shift at which the real changes best repeat, or 0 if they have no cycle that comes three times."""
    longest = min(np.median([len(run) for run in runs]) for runs in (real, synthetic)) / 3
    innovations = _innovations(*_joined(real), span=1)
    if not innovations.any():
        return 0
    shifts, correlations, overlaps = _cross_correlation(innovations, innovations)
    evidence = np.where((shifts > 1) & (shifts <= longest), correlations * np.sqrt(overlaps), 0)
    best = np.argmax(evidence)
    return int(shifts[best]) if evidence[best] > REPLAY_MARGIN / np.sqrt(len(innovations)) else 0


def _without_cycle(run: Floats, period: int) -> Floats:
    """The seasonal differences. A run too short to have any is one zero."""
    if not period:
        return run
    return run[period:] - run[:-period] if len(run) > period else np.zeros(1)


def _spans(steps: int) -> Iterator[int]:
    yield 1
    span = 2
    while steps // span >= MIN_SPANS:
        yield span
        span *= 2


def _stride(span: int) -> int:
    return max(span // _POINTS_PER_SPAN, 1)


def _other_runs(runs: list[Floats]) -> list[Floats]:
    """In each run's place, the next in length, stretched to fit: it has the shape that all runs share."""
    order = np.argsort([len(run) for run in runs], kind="stable")
    partner = np.empty(len(runs), np.intp)
    partner[order] = np.append(order[1:], order[-2])
    return [
        runs[other][np.linspace(0, len(runs[other]) - 1, len(run)).round().astype(np.intp)]
        for run, other in zip(runs, partner, strict=True)
    ]


def _innovations(values: Floats, lengths: np.ndarray, span: int, least: float = 0.0) -> Floats:
    """The centred ranks of the changes between means over `span` steps, less what earlier changes predict.

    They are zero where nothing changes, and where they would reach across two runs. They all are if their
    median size is under `least`.
    """
    reach = (_ORDER + 2) * span
    starts = np.arange(0, max(len(values) - reach + 1, 0), _stride(span))
    innovations = np.zeros(len(starts))
    sums = np.concatenate([[0], np.cumsum(values - values.mean())])
    means = np.diff(sums[starts[:, None] + span * np.arange(_ORDER + 3)], axis=1) / span
    changes = np.diff(means, axis=1)
    runs = splits.piece_of_row(lengths)
    usable = (runs[starts] == runs[starts + reach - 1]) & (np.abs(changes[:, -1]) > _ROUNDING)
    if np.count_nonzero(usable) < MIN_CHANGES:
        return innovations
    changes = _without_drift(changes[usable], _DRIFT_SPANS * span // _stride(span))
    earlier, last = changes[:, :-1], changes[:, -1]
    residuals = last - earlier @ np.linalg.lstsq(earlier, last)[0]
    if residuals.std() > _ROUNDING and np.median(np.abs(residuals)) >= least:
        innovations[usable] = stats.rankdata(residuals) / (len(residuals) + 1) - 0.5
    return innovations


def _without_drift(changes: Floats, points: int) -> Floats:
    """Less their moving mean, which is the slope of the trend."""
    return changes - ndimage.uniform_filter1d(changes, points, axis=0)


def _replay_at(span: int, real: Floats, synthetic: Floats, other_runs: Floats | None = None) -> Replay | None:
    points_per_change = span / _stride(span)
    changes = min(np.count_nonzero(real), np.count_nonzero(synthetic)) / points_per_change
    if changes < MIN_CHANGES:
        return None
    shifts, correlations, overlaps = _cross_correlation(real, synthetic)
    # Short overlaps correlate more by chance, so the best shift is the one with most evidence.
    best = int(np.argmax(correlations * np.sqrt(overlaps)))
    rivals = correlations[np.abs(shifts - shifts[best]) > 2 * points_per_change]
    elsewhere = float(rivals.max(initial=0))
    if other_runs is not None:
        elsewhere = max(elsewhere, float(_cross_correlation(other_runs, synthetic)[1].max()))
    # Fisher's transform gives a correlation the same standard error at any value.
    error = 1 / np.sqrt(changes * overlaps[best])
    at_least = np.tanh(np.arctanh(min(correlations[best], 1 - _ROUNDING)) - REPLAY_MARGIN * error)
    explains_more = correlations[best] - elsewhere > max(REPLAY_SHARE * (1 - elsewhere), REPLAY_GAP)
    if not (explains_more and at_least > REPLAY_GAP):
        return None
    return Replay(float(correlations[best]), elsewhere, span, int(shifts[best]) * _stride(span))


def _cross_correlation(real: Floats, synthetic: Floats) -> tuple[np.ndarray, Floats, Floats]:
    """Each shift, the correlation of real[t + shift] with synthetic[t], and the share of the shorter that overlaps."""
    shorter = min(len(real), len(synthetic))
    least = int(np.ceil(_MIN_OVERLAP * shorter))
    shifts = np.arange(least - len(synthetic), len(real) - least + 1)
    size = fft.next_fast_len(len(real) + len(synthetic), real=True)
    products = fft.irfft(fft.rfft(real, size) * fft.rfft(synthetic, size).conj(), size)[shifts]
    first, stop = np.maximum(shifts, 0), np.minimum(shifts + len(synthetic), len(real))
    real_sums, synthetic_sums = (np.concatenate([[0], np.cumsum(side**2)]) for side in (real, synthetic))
    energies = (real_sums[stop] - real_sums[first]) * (synthetic_sums[stop - shifts] - synthetic_sums[first - shifts])
    correlations = np.divide(products, np.sqrt(energies), out=np.zeros(len(shifts)), where=energies > _ROUNDING)
    return shifts, correlations, (stop - first) / shorter


class _Stretches:
    """Stretches of a column's changes as points of mean 0 and length 1, built a slice at a time."""

    def __init__(self, runs: list[Floats], length: int, step: int) -> None:
        values, lengths = _joined(_scaled(runs))
        self._changes, self._length = np.diff(values), length
        starts = splits.window_starts(lengths, length + 1)[::step]
        # A stretch that mostly stands still, or runs straight, looks like many others.
        bends = np.abs(np.diff(self._changes)) > _ROUNDING
        bends_so_far = np.concatenate([[0], np.cumsum(bends)])
        self._starts = starts[bends_so_far[starts + length - 1] - bends_so_far[starts] > length / 2]

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, rows: slice | np.ndarray) -> Floats:
        points = self._changes[self._starts[rows, None] + np.arange(self._length)]
        points -= points.mean(axis=1, keepdims=True)
        return points / np.linalg.norm(points, axis=1, keepdims=True)


class StretchIndex:
    """Finds short stretches of a real column's changes, replayed in any order.

    Parameters
    ----------
    real : list of ndarray
        The column in each run, with NaN for missing.
    limit : int
        The most stretches that are looked up from a side.
    seed : int
    """

    def __init__(self, real: list[Floats], limit: int = STRETCHES, seed: int = 0) -> None:
        typical = int(np.median([len(run) for run in real]))
        self.length = int(np.clip(typical // 2, _SHORTEST_STRETCH, _LONGEST_STRETCH))
        self._limit, self._seed = limit, seed
        self._runs = real  # its stretches are built when needed, since every column has an index at once
        own = self._sample(real)
        self._chance = distance_ratios(self._real, own, own_rows=True).distances if len(own) > 3 else None

    @property
    def _real(self) -> _Stretches:
        return _Stretches(self._runs, self.length, step=1)

    def replayed_share(self, synthetic: list[Floats]) -> float:
        """The share of stretches that replay real ones, or 0 if there are no more than chance gives."""
        stretches = self._sample(synthetic)
        if self._chance is None or not len(stretches):
            return 0.0
        excess = excess_matches(distance_ratios(self._real, stretches), self._chance, np.empty(0), RATIO_LEVELS)
        return 0.0 if excess is None else len(excess.rows) / len(stretches)

    def _sample(self, runs: list[Floats]) -> Floats:
        """Stretches that do not overlap, so that each is evidence of its own."""
        stretches = _Stretches(runs, self.length, step=self.length)
        return stretches[splits.at_most(len(stretches), self._limit, np.random.default_rng(self._seed))]
