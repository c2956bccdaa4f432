"""What is wrong with a synthetic database: in its keys, in its links, in any one table, or in what it gives away."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from synthmark.evaluation.databases.scores import Likeness
from synthmark.evaluation.databases.side import Side, scored_columns
from synthmark.evaluation.findings import Finding, listed
from synthmark.evaluation.findings.across_rows import Breach, broken_across_rows, broken_in_parent
from synthmark.evaluation.privacy.verdict import Check
from synthmark.schema.database.inference import naming, with_parent_rows
from synthmark.schema.database.keys import ORPHAN, count_repeats
from synthmark.schema.database.schema import TableSchema

# The least that matters of each difference. What chance gives at the data's size is allowed on top.
_CARDINALITY_TOLERANCE = 0.1  # in Kolmogorov-Smirnov distance
_CORRELATION_TOLERANCE = 0.3
_CHANCE_KS, _CHANCE_DEVIATIONS = 1.95, 4  # the critical value at 0.1%; and standard errors, for many pairs
_DETECTED_AUC = 0.9  # aggregates show a detector far more than single rows do
_ORPHAN_TOLERANCE = 2  # times the real share
_SUBJECT = "(subject)"


def structural_findings(real: Side, synthetic: Side, likeness: Likeness) -> Iterator[Finding]:
    """The faults that no single table shows."""
    schema = real.schema
    for name, key in schema.primary_keys.items():
        if repeats := count_repeats(synthetic.tables[name], key):
            yield Finding("keys", f"In {name!r}, {repeats:,} row(s) repeat the primary key {key}.")
    for link in schema.foreign_keys:
        theirs, ours = (side.lineage.rows_of(link) == ORPHAN for side in (real, synthetic))
        expected = theirs.sum() * len(ours) / max(len(theirs), 1)
        if ours.sum() > _ORPHAN_TOLERANCE * expected + _CHANCE_DEVIATIONS * np.sqrt(expected):
            yield Finding("keys", f"{link} has {ours.sum():,} orphan(s), and the real data {theirs.sum():,}.")
        counts = [side.children(link) for side in (real, synthetic)]
        chance = _CHANCE_KS * np.sqrt(sum(1 / max(len(side), 1) for side in counts))
        is_comparable = link.parent not in schema.reference  # its children grow with the sample, and it does not
        if is_comparable and 1 - likeness.cardinality[str(link)] > _CARDINALITY_TOLERANCE + chance:
            real_counts, new_counts = (_describe_counts(side) for side in counts)
            yield Finding("cardinality", f"By {link}, a parent has {new_counts}; a real one has {real_counts}.")
    for name, table in schema.tables.items():
        if breaches := sorted(_breaches(table, synthetic), reverse=True):
            yield Finding("invalid", f"Over the rows of {name!r}: {listed(text for _, text in breaches)}.")
    for trend in likeness.trends:
        changes = 2 * np.where(trend.are_numbers, np.nan_to_num(trend.errors), 0)
        if changes.max(initial=0) > _CORRELATION_TOLERANCE + _CHANCE_DEVIATIONS * np.sqrt(2 / max(trend.units, 1)):
            i, j = np.unravel_index(changes.argmax(), changes.shape)
            pair = f"{trend.names[0][i]!r} and {trend.names[1][j]!r}"
            yield Finding("joins", f"Once joined, the correlation of {pair} is off by {changes.max():.2f}.")
    for name, auc in likeness.detectors.items():
        if auc > _DETECTED_AUC:
            text = f"A detector tells the rows of {name!r}, with their children's aggregates, from real ones"
            yield Finding("detected", f"{text} (AUC {auc:.2f}).")


def _breaches(table: TableSchema, side: Side) -> Iterator[Breach]:
    """Of the rules that span a parent's children."""
    if table.schema is None:
        return
    parents = {link.column: side.lineage.rows_of(link.key) for link in table.parents}
    rows = with_parent_rows(side.tables[table.name], parents)
    yield from broken_across_rows(table.schema, rows)
    for link, rule in product(table.parents, table.schema.aggregates):
        if rule.in_parent and rule.key == [link.column] and (theirs := side.schema.tables[link.key.parent].schema):
            column = theirs.column(rule.target, "target")
            yield from broken_in_parent(rule, rows, table.schema, side.tables[link.key.parent], column)


def _describe_counts(counts: np.ndarray) -> str:
    return f"{counts.mean():.1f} ± {counts.std():.1f} children" if len(counts) else "no row"


def judge_tables(sides: dict[str, Side], evaluate: Any, seed: int) -> tuple[list[Finding], list[Check]]:
    """Gives each table to `evaluate`, and then the subjects with their children's aggregates.

    `sides` has "real", "synthetic", and perhaps "holdout". Returns the faults of quality, and the checks of privacy.
    """
    real = sides["real"]
    schema, findings, checks = real.schema, [], []
    for name, table in schema.tables.items():
        is_split = real.lineage.ancestors(name, str(schema.subject)) is not None
        frames = {
            label: _own_frame(side, table, label) for label, side in sides.items() if is_split or label != "holdout"
        }
        if not len(frames["real"]) or not len(frames["synthetic"]):
            continue
        if table.is_reference or not scored_columns(table):
            checks += _kept_identifiers(table, frames["real"], frames["synthetic"])
            continue
        assert table.schema is not None
        roles = {column: table.roles.get(column, "identifier") for column in frames["real"].columns}
        rules = [str(rule) for rule in table.schema.rules if set(rule.names) <= set(roles)]
        subject = _SUBJECT if _SUBJECT in roles else table.schema.subject
        with naming(name):
            result = _evaluated(evaluate, frames, real, seed, roles=roles, rules=rules, subject=subject)
        private = {finding.text for finding in result.findings if finding.code in ("copy", "memorised")}
        findings += [Finding(f.code, f"In {name!r}: {f.text}") for f in result.findings if f.text not in private]
        # A table of things that both sides have whole cannot be attacked, and holds no subject. Copies still count.
        must_pass = is_split or name in real.lineage.people
        checks += [check for check in _checks(result, name) if must_pass or check.status != "not assessed"]
    if schema.subject and any(key.parent == schema.subject for key in schema.foreign_keys):
        checks += _judge_families(sides, schema.subject, evaluate, seed)
    return findings, checks


def _judge_families(sides: dict[str, Side], subject: str, evaluate: Any, seed: int) -> list[Check]:
    """A subject's children may give it away together, though none does alone."""
    matrices = {label: side.with_aggregates(subject) for label, side in sides.items()}
    names = matrices["real"].names
    frames = {label: pd.DataFrame(matrix.values, columns=names) for label, matrix in matrices.items()}
    if not len(frames["synthetic"]):
        return []
    kinds = ["category" if is_category else "number" for is_category in matrices["real"].categorical]
    result = _evaluated(evaluate, frames, sides["real"], seed, roles=dict(zip(names, kinds, strict=True)))
    return _checks(result, f"{subject} with their children")


def _evaluated(evaluate: Any, frames: dict[str, pd.DataFrame], real: Side, seed: int, **keywords: Any) -> Any:
    holdout = frames.get("holdout")
    sides = frames["real"], frames["synthetic"], holdout if holdout is not None and len(holdout) else None
    return evaluate(*sides, kind="table", min_subjects=real.schema.min_subjects, random_state=seed, **keywords)


def _checks(result: Any, name: str) -> list[Check]:
    rows = result.privacy_checks.itertuples()
    return [Check(f"{name}: {check}", status, f"In {name!r}: {text}") for check, status, text in rows]


def _own_frame(side: Side, table: TableSchema, label: str) -> pd.DataFrame:
    """The table's own columns, and a key for its subjects that is different on each side."""
    frame = side.tables[table.name][[name for name, role in table.roles.items() if role != "drop"]]
    if not table.counted_by:
        return frame
    rows = side.lineage.ancestors(table.name, table.counted_by[0])
    assert rows is not None
    keys = pd.Series([f"{label}-{row}" for row in rows], dtype=object).mask(rows < 0)
    return frame.assign(**{_SUBJECT: keys})


def _kept_identifiers(table: TableSchema, real: pd.DataFrame, synthetic: pd.DataFrame) -> list[Check]:
    """For a table that has nothing else to judge: whether its names, addresses or numbers are real ones."""
    columns = table.schema.columns if table.schema else []
    names = [c.name for c in columns if c.role == "identifier" and c.name in table.dtypes and not c.counts_rows]
    if kept := [repr(name) for name in names if synthetic[name].dropna().isin(real[name]).any()]:
        return [Check(f"{table.name}: identifiers", "failed", f"In {table.name!r}: {', '.join(kept)} has real values.")]
    return [Check(f"{table.name}: identifiers", "passed", f"In {table.name!r}: none is a real one.")] if names else []
