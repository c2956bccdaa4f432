"""The privacy verdict: checks for copies, real identifiers and replays, and attacks that need a holdout."""

from synthmark.evaluation.privacy.audit import QUICK, Audit
from synthmark.evaluation.privacy.verdict import PrivacyVerdict, over_splits

__all__ = ["QUICK", "Audit", "PrivacyVerdict", "over_splits"]
