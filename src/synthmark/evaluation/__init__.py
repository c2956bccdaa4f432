"""Scores, findings and verdicts: `evaluate` and `compare`."""
