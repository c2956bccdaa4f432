"""Faults in a series as a whole: its trend, and its daily, weekly and yearly profiles."""

from collections.abc import Iterator

import numpy as np

from synthmark.evaluation.findings.evidence import Evidence, Finding, listed
from synthmark.kernels.checks import Floats
from synthmark.metrics import trends
from synthmark.metrics.trends import ProfileGap
from synthmark.schema.clock import DAY

# A trend is wrong if it is this many times too shallow or too steep.
SLOPE_FACTOR = 2.0
# A slope under this share of the real one is called level, whichever way it goes.
LEVEL_SHARE = 0.25
# A slow course, or a profile, may be off by this share of its own size.
COURSE_TOLERANCE, PROFILE_TOLERANCE = 0.4, 0.2
# A profile that is off by less than this many of the column's standard deviations does not matter.
LEAST_PROFILE_GAP = 0.1
# A root mean square over several phases passes this many times its expected value far less often than one mean does.
PROFILE_CHANCE = 2.2
# Over so many days the seasons show. A smooth course that holds this share of the variance is then theirs, not chance.
_SEASON_DAYS, _SEASON_SHARE, _SMOOTH_COURSE = 120, 0.4, 0.5
_PROFILE_NAMES = {"hour": "daily", "weekday": "weekly", "season": "yearly"}
# Entities have a course only if a typical one has so many rows.
_ENTITY_STRETCHES = 4


def trend(evidence: Evidence) -> Iterator[Finding]:
    featurizer = evidence.featurizer
    if not featurizer.is_series or not evidence.has_enough_rows:
        return
    if evidence.on_other_dates:
        fault_of = _reversed_trend
    else:
        fault_of = _trend_fault if featurizer.is_long_series else _entity_course_fault
    faults = {j: fault_of(evidence, j) for j in featurizer.numeric}
    if found := [f"{evidence.name(j)} {fault}" for j, fault in faults.items() if fault]:
        yield Finding("trend", f"Its trend is wrong: {listed(found)}.")


def _reversed_trend(evidence: Evidence, j: int) -> str | None:
    """Other dates may have another course, but a trend of years does not turn into its opposite."""
    sides = [(side.values[:, j], side.lengths) for side in evidence.sides]
    if "season" not in evidence.featurizer.cycles or not all(trends.trends(*side) for side in sides):
        return None
    wanted, got = (trends.slope(trends.course(*side)) for side in sides)
    return _opposite(wanted) if wanted * got < 0 else None


def _opposite(real_slope: float) -> str:
    return "falls where the real one rises" if real_slope > 0 else "rises where the real one falls"


def _trend_fault(evidence: Evidence, j: int) -> str | None:
    (real, real_lengths), (fake, fake_lengths) = _same_span(evidence, j)
    wanted, got = trends.course(real, real_lengths), trends.course(fake, fake_lengths)
    if np.isnan(wanted + got).any():
        return None
    has_trend, wanders = trends.trends(real, real_lengths), evidence.featurizer.wanders(j)
    if has_trend:
        ratio = trends.slope(got) / trends.slope(wanted)
        if ratio < -LEVEL_SHARE:
            return _opposite(trends.slope(wanted))
        if ratio < 1 / SLOPE_FACTOR or (ratio > SLOPE_FACTOR and not wanders):
            verb = "rises" if trends.slope(wanted) > 0 else "falls"
            return f"{verb} {max(ratio, 0):.1f} times as fast as the real one"
    # The real course may swing by itself, so a new trend must be larger than all of that.
    is_steeper = abs(trends.slope(got) - trends.slope(wanted)) > SLOPE_FACTOR * np.ptp(wanted)
    if not has_trend and not wanders and is_steeper and trends.trends(fake, fake_lengths):
        return f"{'rises' if trends.slope(got) > 0 else 'falls'} where the real one has no trend"
    if not wanders and (has_trend or _follows_seasons(evidence, real, wanted)):
        noise = np.sqrt(np.mean(np.diff(wanted, 2) ** 2) / 3)  # of a difference of two means, if they were independent
        if np.sqrt(np.mean((got - wanted) ** 2)) > COURSE_TOLERANCE * wanted.std() + PROFILE_CHANCE * noise:
            return "is high and low at other times than the real one"
    return None


def _same_span(evidence: Evidence, j: int) -> list[tuple[Floats, np.ndarray]]:
    """Each side's values and run lengths. A single run is cut to the time, or the steps, that the other covers."""
    columns, sides = evidence.featurizer.scaled(j, *evidence.sides), evidence.sides
    if any(len(side.lengths) > 1 for side in sides):
        return [(x, side.lengths) for x, side in zip(columns, sides, strict=True)]
    clocks = [np.arange(len(side)) if side.stamps is None else side.stamps for side in sides]
    first, last = max(clock[0] for clock in clocks), min(clock[-1] for clock in clocks)
    cut = [x[(clock >= first) & (clock <= last)] for x, clock in zip(columns, clocks, strict=True)]
    return [(x, np.array([len(x)])) for x in cut]


def _follows_seasons(evidence: Evidence, real: Floats, means: Floats) -> bool:
    stamps = evidence.real.stamps
    if not evidence.featurizer.is_dated or stamps is None or np.ptp(stamps) < _SEASON_DAYS * DAY:
        return False
    deviations = means - means.mean()
    is_smooth = deviations[1:] @ deviations[:-1] > _SMOOTH_COURSE * (deviations @ deviations)
    return bool(is_smooth and means.var() > _SEASON_SHARE * np.nanvar(real))


def _entity_course_fault(evidence: Evidence, j: int) -> str | None:
    """Many entities have a typical course from their first row to their last."""
    typical = int(np.median(evidence.real.lengths))
    if typical < _ENTITY_STRETCHES:
        return None
    size, columns = min(typical, trends.STRETCHES), evidence.featurizer.scaled(j, *evidence.sides)
    real, fake = (
        trends.cycle_profile(x, trends.stretch_of_row(side.lengths, size), side.lengths, blocks, size)
        for x, side, blocks in zip(columns, evidence.sides, evidence.blocks, strict=True)
    )
    if _is_off(trends.profile_gap(real, fake), evidence):
        return "takes another course within an entity"
    return None


def profiles(evidence: Evidence) -> Iterator[Finding]:
    featurizer = evidence.featurizer
    for cycle in featurizer.cycles if evidence.has_enough_rows else []:
        gaps = evidence.scorer.measures.profile_gaps(cycle, *evidence.sides)
        off = [f"{evidence.name(j)} ({_profile_fault(gap)})" for j, gap in enumerate(gaps) if _is_off(gap, evidence)]
        if off:
            yield Finding("profile", f"Its {_PROFILE_NAMES[cycle]} profile is off in {listed(off)}.")


def _is_off(gap: ProfileGap, evidence: Evidence) -> bool:
    tolerance = max(PROFILE_TOLERANCE * max(gap.real, gap.synthetic), LEAST_PROFILE_GAP)
    return bool(gap.difference > evidence.allowance * (tolerance + PROFILE_CHANCE * gap.chance))


def _profile_fault(gap: ProfileGap) -> str:
    if abs(gap.real - gap.synthetic) < gap.difference / 2:
        return "it peaks at other times"
    return "too weak" if gap.synthetic < gap.real else "too strong"
