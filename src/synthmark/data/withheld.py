"""Says in words what a schema keeps out of the output."""

from collections.abc import Iterable

from synthmark.data.schema import Schema

_NAMED = 5  # columns; the rest are counted


def describe_withheld(schema: Schema) -> list[str]:
    """A line on what is withheld and one on how to overrule it, or none if everything is kept."""
    parts = []
    if dropped := [c.name for c in schema.columns if c.role == "drop"]:
        parts.append(f"{_listed(dropped)} (dropped)")
    if keys := [c.name for c in schema.columns if c.role == "identifier" and not (c.counts_rows and c.origin <= 1)]:
        parts.append(f"all of {_listed(keys)}")
    if pooled := [c for c in schema.columns if c.rare_counts]:
        labels = sum(how_many for c in pooled for _, how_many in c.rare_counts)
        parts.append(f"{labels:,} rare label{'s' * (labels > 1)} of {_listed(c.name for c in pooled)}")
    if schema.min_subjects > 1 and any(c.role in ("number", "time") for c in schema.columns):
        whose = "rows" if schema.subject is None else f"subjects (by {_listed(schema.subject_keys.main[0])})"
        parts.append(f"exact numbers and extremes that fewer than {schema.min_subjects} {whose} share")
    if not parts:
        return []
    return [
        f"Withheld: {'; '.join(parts)}.",
        "To overrule: --role COL=category (or number) keeps a column, --subject COL says whose rows these are, and "
        "--min-subjects 1 keeps rare values.",
    ]


def _listed(names: Iterable[object]) -> str:
    texts = [repr(name) for name in names]
    return ", ".join(texts[:_NAMED]) + (f" and {len(texts) - _NAMED} more" if len(texts) > _NAMED else "")
