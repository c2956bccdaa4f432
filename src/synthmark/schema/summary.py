"""A schema's columns in words: their grids and gaps, and what is withheld of them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from synthmark.schema.columns import Column
from synthmark.schema.keys.subjects import SubjectKeys

_NAMED = 5  # columns in a sentence; the rest are counted
HOW_TO_OVERRULE = (
    "To overrule: --role COL=category (or number) keeps a column, --subject COL says whose rows these are, and "
    "--min-subjects 1 keeps rare values."
)


def describe_column(column: Column) -> str:
    """Its grid, its released range and its gaps. It quotes no label."""
    if not column.dtype or column.role == "drop":  # it was only declared
        return ""
    if column.missing == 1:
        return "empty"
    gaps = f"; {max(column.missing, 0.001):.1%} missing" if column.missing else ""
    if column.role == "identifier":
        return ("only counts" if _is_kept(column) else "replaced by stand-ins") + gaps
    if column.role == "category":
        rare = _rare_labels([column])
        kept = _counted(len(column.categories), "stock answer" if column.free_text else "label")
        return kept + (f", and {rare:,} withheld" if rare else "") + gaps
    low, high = column.decode(np.array([column.low, column.high]))
    return (f"always {low}" if column.low == column.high else f"{low} to {high}, {_grid(column)}") + gaps


def _grid(column: Column) -> str:
    if column.role == "time":
        return "in steps of " + pd.tseries.frequencies.to_offset(pd.Timedelta(column.tick)).freqstr.replace("24h", "D")
    if column.decimals is None:
        return "unrounded"
    return _counted(column.decimals, "decimal") if column.decimals else "whole numbers"


def describe_withheld(columns: Sequence[Column], keys: SubjectKeys, min_subjects: int) -> str:
    """One sentence, or nothing if everything is kept."""
    parts = []
    if dropped := [column.name for column in columns if column.role == "drop"]:
        parts.append(f"{listed(dropped)} (dropped)")
    if identifiers := [column.name for column in columns if column.role == "identifier" and not _is_kept(column)]:
        parts.append(f"all of {listed(identifiers)}")
    if pooled := [column for column in columns if column.rare_counts]:
        parts.append(f"{_counted(_rare_labels(pooled), 'rare label')} of {listed(column.name for column in pooled)}")
    if min_subjects > 1 and any(column.role in ("number", "time") for column in columns):
        whose = f"subjects (by {listed(keys.main[0])})" if keys.main else "rows"
        parts.append(f"exact numbers and extremes that fewer than {min_subjects} {whose} share")
    return f"Withheld: {'; '.join(parts)}." if parts else ""


def listed(names: Iterable[object]) -> str:
    """Some names in quotes, and how many more there are."""
    texts = [repr(name) for name in names]
    return ", ".join(texts[:_NAMED]) + (f" and {len(texts) - _NAMED} more" if len(texts) > _NAMED else "")


def _is_kept(identifier: Column) -> bool:
    return identifier.counts_rows and identifier.origin <= 1


def _rare_labels(columns: Iterable[Column]) -> int:
    return sum(how_many for column in columns for _, how_many in column.rare_counts)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
