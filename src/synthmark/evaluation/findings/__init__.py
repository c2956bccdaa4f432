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
    return QualityVerdict([*findings, *detected, *rules.changed_constants(evidence)], doubt)
