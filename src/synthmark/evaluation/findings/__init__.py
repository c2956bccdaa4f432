"""Looks for the faults of quality that scores can hide, and says of each what it is and in which columns.

A check compares a statistic of both sides. It reports a difference that passes a named tolerance, which is the least
that matters, plus what chance gives at this size. `python -m bench.accuracy.verdicts` measures how often that errs.
"""

from typing import NamedTuple

from synthmark.evaluation.findings import clock, course, distributions, groups, links, rules, texture
from synthmark.evaluation.findings.detector import judge_detector
from synthmark.evaluation.findings.evidence import Evidence, Finding, listed

__all__ = ["Evidence", "Finding", "QualityVerdict", "judge_quality", "listed"]

# The gravest first.
CHECKS = [
    distributions.collapse,
    distributions.flat_lines,
    course.trend,
    texture.counters,
    texture.time_order,
    texture.steps,
    groups.entities,
    groups.keys,
    links.links,
    course.profiles,
    clock.clock,
    distributions.lost_classes,
    distributions.shapes,
    distributions.gaps,
    rules.broken_rules,
    texture.memory,
    texture.forecasts,
]
# These findings are about what happened, not how the series moves. A weekend or a later year has them too, so on
# other dates they can neither fail the data nor let it pass.
_OF_THE_DATES = ("shape", "memory", "constant")


class QualityVerdict(NamedTuple):
    """`doubt` says why the data cannot pass even without a finding, or is empty."""

    findings: list[Finding]
    doubt: str

    @property
    def status(self) -> str:
        if self.findings:
            return "failed"
        return "not assessed" if self.doubt else "passed"


def judge_quality(evidence: Evidence) -> QualityVerdict:
    """Runs every check that applies."""
    findings = [*clock.clock(evidence)]
    if evidence.featurizer.features:
        findings = [finding for check in CHECKS for finding in check(evidence)]
    detected, doubt = judge_detector(evidence)
    findings += [*detected, *rules.changed_constants(evidence)]
    if evidence.on_other_dates and (unsure := [f for f in findings if f.code in _OF_THE_DATES]):
        findings = [finding for finding in findings if finding not in unsure]
        doubt = f"{unsure[0].text} That may only be since it covers other dates."
    return QualityVerdict(findings, doubt)
