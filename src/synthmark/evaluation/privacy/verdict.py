"""What each check of privacy found, and the verdict that follows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from synthmark.evaluation.findings import Finding
from synthmark.evaluation.scoring import Score

Status = Literal["passed", "failed", "not assessed"]
_ROWS_LISTED = 10


class Check(NamedTuple):
    """`text` names columns, and never a real value."""

    name: str
    status: Status
    text: str
    code: str = "copy"  # of its finding, if it fails
    rows: Sequence[int] = ()  # the synthetic rows at fault

    def __str__(self) -> str:
        if not self.rows:
            return self.text
        more = f" and {len(self.rows) - _ROWS_LISTED:,} more" if len(self.rows) > _ROWS_LISTED else ""
        return f"{self.text} Counting from 0, see rows {', '.join(map(str, self.rows[:_ROWS_LISTED]))}{more}."


def worst(statuses: Iterable[Status]) -> Status:
    """A leak that was found stands, whatever else could not be checked."""
    found = set(statuses)
    if "failed" in found:
        return "failed"
    return "passed" if found == {"passed"} else "not assessed"


class PrivacyVerdict(NamedTuple):
    checks: list[Check]
    scores: dict[str, Score]

    @property
    def status(self) -> Status:
        return worst(check.status for check in self.checks)

    @property
    def findings(self) -> list[Finding]:
        return [Finding(check.code, str(check)) for check in self.checks if check.status == "failed"]

    @property
    def caveats(self) -> list[str]:
        """Why privacy was not assessed, each reason once."""
        if self.status != "not assessed":
            return []
        return list(dict.fromkeys(check.text for check in self.checks if check.status == "not assessed"))

    def to_record(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "checks": [{"check": check.name, "status": check.status, "text": str(check)} for check in self.checks],
            "copied_rows": sorted({row for check in self.checks for row in check.rows}),
        }


def over_splits(verdicts: Sequence[PrivacyVerdict]) -> list[Check]:
    """Each check as most splits have it. Half is enough to fail, as for the faults of quality."""
    by_name = defaultdict(list)
    for verdict in verdicts:
        for check in verdict.checks:
            by_name[check.name].append(check)
    agreed = []
    for checks in by_name.values():
        failed = [check for check in checks if check.status == "failed"]
        if 2 * len(failed) >= len(checks):
            agreed.append(failed[0])
        else:
            others = [check for check in checks if check.status != "failed"]
            agreed.append(next((check for check in others if check.status == "not assessed"), others[0]))
    return agreed
