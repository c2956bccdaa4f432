"""The gaps between the rows of a series whose clock is not even: dropped rows, jitter, or visits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from synthmark.io.model_file import pack, stored, unpack
from synthmark.kernels.checks import Floats
from synthmark.schema.opening_hours import OpeningHours
from synthmark.schema.schedule import Schedule
from synthmark.schema.splits import MANY_ENTITIES

_ACCIDENTS = 2  # so few odd gaps are an outage or a clock change, and no habit of the data
_ALIKE = 1e-6  # gaps this near their run's step are that step
_EVEN_SHARE, _EVEN_WITHIN = 0.7, 0.12  # then each run has a step of its own, and gaps are multiples of it
_NEARER_TO_TICKS = 0.4  # a clock that drifts freely comes this much nearer only by rare chance
_STAGES = 4  # the first gaps of an entity have their own distributions, as a trial's early visits do
_GAPS_OF_A_STAGE = 30
_KNOTS = 64
_POINT_MASS = 0.02  # a gap that has this share comes back exactly
_LONGEST_RUNS = 3  # among many entities, no gap is longer than so many of them reach


@dataclass
class Spacing:
    """By stage, a quantile function through (`shares`, `gaps`). A Gaussian copula links each gap to the one before."""

    shares: list[Floats]
    gaps: list[Floats]
    is_relative: bool  # whether gaps are multiples of each run's step
    unit: float  # that gaps are whole numbers of, or 0
    persistence: float
    hours: OpeningHours | None = None  # then gaps are in operational time
    is_on_ticks: bool = False  # whether rows come back to whole steps from the start after an odd gap
    schedule: Schedule | None = None  # then gaps count its times

    @classmethod
    def fit(cls, runs: list[Floats], hours: OpeningHours | None) -> "Spacing | None":
        """Runs hold sorted, distinct times. None where their clocks are even."""
        schedule = None if hours else Schedule.find(runs)
        if schedule:
            runs = [np.unique(schedule.positions(run)) for run in runs]
        by_run = [np.diff(hours.operational(run) if hours else run) for run in runs if len(run) > 1]
        is_plain = not hours and not schedule
        if not by_run:
            return None
        ratios = [gaps / (np.quantile(gaps, 0.5, method="lower") or 1) for gaps in by_run]
        misses = np.abs(np.concatenate(ratios) - 1)
        if is_plain and np.count_nonzero(misses > _ALIKE) <= _ACCIDENTS:
            return None
        is_relative = is_plain and bool(np.mean(misses <= _EVEN_WITHIN) >= _EVEN_SHARE)
        by_run = ratios if is_relative else by_run
        gaps = np.concatenate(by_run).round(9)
        gaps = np.maximum(gaps, gaps[gaps > 0].min(initial=1.0))  # no two rows share a time
        stages = np.zeros(len(gaps), int)
        if len(by_run) >= MANY_ENTITIES:
            gaps = np.minimum(gaps, np.sort([own.max() for own in by_run])[-_LONGEST_RUNS])
            stages = np.concatenate([np.arange(len(own)) for own in by_run])
            stages = np.minimum(stages, min(int(np.sum(np.bincount(stages) >= _GAPS_OF_A_STAGE)), _STAGES) - 1)
            stages = np.maximum(stages, 0)
        knots = [_quantile_knots(np.sort(gaps[stages == stage])) for stage in range(stages.max() + 1)]
        unit = float(np.gcd.reduce(gaps.astype(np.int64))) if (gaps % 1 == 0).all() else 0.0
        follows = np.concatenate([np.arange(len(own)) > 0 for own in by_run])
        persistence = _persistence(gaps, stages, follows)
        is_on_ticks = is_relative and _returns_to_ticks(by_run)
        shares, values = map(list, zip(*knots, strict=True))
        return cls(shares, values, is_relative, unit, persistence, hours, is_on_ticks, schedule)

    def times(self, start: float, step: float, n: int, seed: list[int]) -> Floats:
        """n times from `start`. With one seed, a shorter run is the beginning of a longer one."""
        scores = np.random.default_rng([*seed, 0]).normal(size=n - 1)
        if self.persistence and n > 2:
            from scipy.signal import lfilter

            scores[1:] *= np.sqrt(1 - self.persistence**2)
            scores = lfilter([1], [1, -self.persistence], scores)
        shares, last = ndtr(scores), len(self.gaps) - 1
        gaps = np.interp(shares, self.shares[last], self.gaps[last])
        for stage in range(min(last, n - 1)):
            gaps[stage] = np.interp(shares[stage], self.shares[stage], self.gaps[stage])
        if self.unit:
            gaps = np.round(gaps / self.unit) * self.unit
        elapsed = np.r_[0, _on_ticks(gaps) if self.is_on_ticks else np.cumsum(gaps)] * (step if self.is_relative else 1)
        if self.schedule:
            return self.schedule.after(start, elapsed)
        return self.hours.times(start, elapsed, np.random.default_rng([*seed, 1])) if self.hours else start + elapsed

    def to_state(self) -> dict[str, Any]:
        return stored(self, "is_relative unit persistence is_on_ticks") | {
            "shares": pack(self.shares),
            "gaps": pack(self.gaps),
            "hours": self.hours and self.hours.to_state(),
            "schedule": self.schedule and stored(self.schedule, "times is_elapsed"),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Spacing":
        hours = state["hours"] and OpeningHours(**state["hours"])
        parts: dict[str, Any] = {"shares": unpack(state["shares"]), "gaps": unpack(state["gaps"]), "hours": hours}
        parts["schedule"] = state.get("schedule") and Schedule(**state["schedule"])
        return cls(**(state | parts))


def _returns_to_ticks(by_run: list[Floats]) -> bool:
    """Whether times lie far nearer to whole steps than they would if the same gaps came in another order."""
    rng = np.random.default_rng(0)

    def distance(runs: list[Floats]) -> float:
        times = np.concatenate([np.cumsum(gaps) for gaps in runs])
        return float(np.abs(times - times.round()).mean())

    return distance(by_run) < _NEARER_TO_TICKS * distance([rng.permutation(gaps) for gaps in by_run]) - _ALIKE


def _on_ticks(gaps: Floats) -> Floats:
    """The times after gaps in steps. Jitter does not add up, and after an extra row the next comes on time."""
    whole = gaps.round()
    is_even = (np.abs(gaps - whole) <= _EVEN_WITHIN) & (whole >= 1)
    odd_total = np.cumsum(np.where(is_even, 0, gaps))
    since_tick = odd_total - np.maximum.accumulate(np.where(is_even, odd_total, 0))
    # An even gap counts from the last tick, so it gives back the part of a step that odd gaps added.
    part = np.r_[0, since_tick[:-1].round(6) % 1]
    jitter = np.where(is_even, gaps - whole, 0) / np.sqrt(2)  # a gap holds that of two rows
    return np.cumsum(np.where(is_even, whole - part, gaps)) + jitter


def _quantile_knots(gaps: Floats) -> tuple[Floats, Floats]:
    """Knots lie between two sorted gaps, closer together in the long tail, and at both ends of each point mass."""
    n = len(gaps)
    tail = n - 2 ** np.arange(int(np.log2(max(n // _KNOTS, 1))) + 1)
    ranks = np.unique(np.r_[np.linspace(0, n, min(_KNOTS, n // 3 + 1) + 1).astype(int), tail])
    values = (gaps[np.maximum(ranks - 1, 0)] + gaps[np.minimum(ranks, n - 1)]) / 2
    distinct, firsts, counts = np.unique(gaps, return_index=True, return_counts=True)
    is_mass = counts >= max(_POINT_MASS * n, 3)
    ranks = np.r_[ranks, firsts[is_mass], (firsts + counts)[is_mass]]
    values = np.r_[values, distinct[is_mass], distinct[is_mass]]
    order = np.lexsort((values, ranks))
    return ranks[order] / n, values[order]


def _persistence(gaps: Floats, stages: np.ndarray, follows: np.ndarray) -> float:
    """The correlation of successive gaps' normal scores, or 0 within chance."""
    scores = np.empty(len(gaps))
    for stage in range(stages.max() + 1):
        own = gaps[stages == stage]
        ranked = np.sort(own)
        middles = (np.searchsorted(ranked, own, "left") + np.searchsorted(ranked, own, "right")) / 2
        scores[stages == stage] = ndtri(middles / len(own))
    scores -= scores.mean()
    pairs = int(follows.sum())
    correlation = (scores[1:] * scores[:-1])[follows[1:]].sum() / max(pairs, 1) / (scores.var() or 1)
    return float(np.clip(correlation, -0.9, 0.99)) if abs(correlation) > 3 / np.sqrt(max(pairs, 1)) else 0.0
