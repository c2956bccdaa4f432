"""Attacks by someone who holds the synthetic rows and knows a real subject's.

Each is run on members, whose rows the generator saw, and on non-members, whose rows it did not. What works as well
on non-members is knowledge of the population, and no leak.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from synthmark.kernels.checks import Floats
from synthmark.metrics.applicability import require
from synthmark.metrics.copies import Points, nearest
from synthmark.metrics.learners import area_under_curve

CONFIDENCE = 0.95
# With fewer subjects on a side, the most unusual tenth is one subject or none.
MIN_ATTACKED = 20
UNUSUAL_SHARE = 0.1
# The population's density is taken from this many neighbours, since one alone is noisy.
_DENSITY_NEIGHBOURS = 5
# Keeps the logarithm of a distance finite. Distances are in standard deviations.
_LEAST_DISTANCE = 1e-6


class Estimate(NamedTuple):
    """A value, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


class Targets(NamedTuple):
    """Points to attack, and the subject of each, numbered from 0 with no gap."""

    points: Floats
    subjects: np.ndarray

    @property
    def subject_count(self) -> int:
        return int(self.subjects.max(initial=-1)) + 1


def mean_by_subject(values: Floats, subjects: np.ndarray) -> Floats:
    return np.bincount(subjects, values) / np.bincount(subjects)


def _normal_quantile(tests: int) -> float:
    """The half-width, in standard errors, of intervals that hold all at once (Bonferroni)."""
    return float(ndtri(1 - (1 - CONFIDENCE) / 2 / tests))


def auc_with_interval(is_member: np.ndarray, scores: Floats, tests: int = 1) -> Estimate:
    """The AUC, with a score interval from Hanley and McNeil's variance, which stays wide at an AUC of 1."""
    auc = area_under_curve(is_member, scores)
    members = np.count_nonzero(is_member)
    others = len(scores) - members
    true = np.linspace(0, 1, 2001)
    shared = (len(scores) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    variance = true * (1 - true) * (1 + shared) / (members * others)
    plausible = np.append(true[(true - auc) ** 2 <= _normal_quantile(tests) ** 2 * variance], auc)
    return Estimate(auc, float(plausible.min()), float(plausible.max()))


class MembershipAttack:
    """Guesses which subjects a generator was fitted on. It is set up once, for any number of synthetic sets.

    The distance attack picks the subjects with a synthetic point nearby. The density-ratio attack weighs that distance
    against the distance to other real subjects, since everyone has a point nearby where the population is dense.

    Parameters
    ----------
    members, non_members : Targets
    seed : int

    Raises
    ------
    NotApplicable
        If a side has under 20 subjects.
    """

    def __init__(self, members: Targets, non_members: Targets, seed: int = 0) -> None:
        sizes = [members.subject_count, non_members.subject_count]
        require(min(sizes) >= MIN_ATTACKED, f"each side needs {MIN_ATTACKED} subjects, and one has {min(sizes)}")
        self._points = np.vstack([members.points, non_members.points])
        self._subjects = np.concatenate([members.subjects, non_members.subjects + sizes[0]])
        self._is_member = np.arange(sum(sizes)) < sizes[0]
        self._isolation = self._distance_to_population(np.random.default_rng(seed))
        self._unusual = np.concatenate([self._most_unusual(self._is_member), self._most_unusual(~self._is_member)])

    def run(self, synthetic: Points) -> tuple[Estimate, Estimate]:
        """The AUC of the stronger attack: on all subjects, and on the most unusual tenth."""
        distance = self._log_by_subject(nearest(self._points, synthetic, 1)[0][:, 0])
        attacks = [-distance, self._isolation - distance]

        def stronger(subjects: np.ndarray | slice) -> Estimate:
            return max(auc_with_interval(self._is_member[subjects], s[subjects], len(attacks)) for s in attacks)

        return stronger(slice(None)), stronger(self._unusual)

    def _log_by_subject(self, distances: Floats) -> Floats:
        return mean_by_subject(np.log(distances + _LEAST_DISTANCE), self._subjects)

    def _distance_to_population(self, rng: np.random.Generator) -> Floats:
        """Each random half of the subjects is measured against the other, so nobody is their own neighbour."""
        in_first = (rng.permutation(len(self._is_member)) % 2 == 0)[self._subjects]
        distances = np.empty(len(self._points))
        for half in (in_first, ~in_first):
            distances[half] = nearest(self._points[half], self._points[~half], _DENSITY_NEIGHBOURS)[0].mean(axis=1)
        return self._log_by_subject(distances)

    def _most_unusual(self, side: np.ndarray) -> np.ndarray:
        subjects = np.flatnonzero(side)
        order = np.argsort(-self._isolation[subjects], kind="stable")
        return subjects[order[: round(UNUSUAL_SHARE * len(subjects))]]


def membership_auc(training: Floats, holdout: Floats, synthetic: Floats, seed: int = 0) -> tuple[Estimate, Estimate]:
    """How well the synthetic rows tell training rows from held-out ones: 0.5 is not at all.

    Parameters
    ----------
    training, holdout, synthetic : ndarray of shape (rows, columns)
        Finite, with the columns scaled alike. Each row is one subject.
    seed : int

    Returns
    -------
    all_rows, unusual_rows : Estimate
        The AUC and its 95% interval, on all rows and on the most unusual tenth.

    Raises
    ------
    NotApplicable
        If `training` or `holdout` has under 20 rows.
    """
    members, non_members = (Targets(side, np.arange(len(side))) for side in (training, holdout))
    return MembershipAttack(members, non_members, seed).run(synthetic)


def guessed_right(truth: Floats, guesses: Floats, tolerances: Sequence[float]) -> np.ndarray:
    """For each cell, whether the guess is within its column's tolerance, or both are missing."""
    return (np.abs(truth - guesses) <= np.asarray(tolerances)) | (np.isnan(truth) & np.isnan(guesses))


def mean_with_interval(shares: Floats, tests: int = 1) -> Estimate:
    """The mean of values from 0 to 1. As in Agresti and Coull's interval, a 0 and a 1 keep its width above zero."""
    error = np.append(shares, [0, 1]).std(ddof=1) / np.sqrt(len(shares))
    mean, margin = float(shares.mean()), float(_normal_quantile(tests) * error)
    return Estimate(mean, max(mean - margin, 0.0), min(mean + margin, 1.0))


def advantage(members: Floats, non_members: Floats, tests: int = 1) -> Estimate:
    """How much more often an attack is right about members than about non-members, from each subject's share."""
    first, second = mean_with_interval(members, tests), mean_with_interval(non_members, tests)
    difference = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Estimate(difference, float(difference - below), float(difference + above))
